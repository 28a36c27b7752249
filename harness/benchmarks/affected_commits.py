"""What `--affected` would have cost on a project's real commits, as a share of two plain runs.

    python harness/benchmarks/affected_commits.py CLONE REPORT --plain-seconds S

REPORT is a whole run of the code at CLONE's HEAD. The commits that end there are each taken
as a pull request against their parent. A project that stores every push has a record of each
parent; here one record stands in for them all. So that this cannot flatter the result, a commit
counts as a whole run if it changes a module that is gone by the record's commit.
"""

import argparse
import statistics
import sys
import time
from functools import partial
from pathlib import Path

from benchduet.affected.selection import Selection, find_affected
from benchduet.config import Settings
from benchduet.diff.outline import outline
from benchduet.formats.report import read_report
from benchduet.git import Repository
from benchduet.model import RecordedRun
from benchduet.sides.environments.dependency_diff import same_to_a_run
from benchduet.sides.environments.interpreters import inspect_python

PYTHON = inspect_python(sys.executable)


def select(repository, reach, base, head, suite):
    """The selection if `reach` had been stored at `base`."""
    return find_affected(
        repository,
        base=base,
        head=head,
        runs=[RecordedRun(commit=base, started=None, durations={}, reach=reach)],
        holds=lambda _: True,
        settings=Settings(),
        suite_paths=suite,
        same_manifest=partial(same_to_a_run, python=PYTHON),
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("clone", type=Path)
    parser.add_argument("report", type=Path)
    parser.add_argument("--plain-seconds", type=float, required=True, help="of two plain runs")
    parser.add_argument("--commits", type=int, default=30)
    parser.add_argument("--suite", nargs="*", default=[], help="its paths, if it is in the clone")
    args = parser.parse_args()

    repository, report = Repository.open(args.clone), read_report(args.report)
    # Starting workers and collecting cost the same, however few benchmarks follow.
    fixed = report.time_spent["build"] + report.time_spent["start"]
    # Rows that ran beside each other add up to more than the run took.
    scale = (report.seconds - fixed) / sum(row.seconds or 0.0 for row in report.benchmarks)
    durations = {row.id: scale * (row.seconds or 0.0) for row in report.benchmarks}
    recorded = set(repository.files("HEAD"))
    packages = {path.partition("/")[0] for path in report.reach.files if path.endswith(".py")}
    history = repository.text("rev-list", "--first-parent", f"-{args.commits}", "HEAD")

    shares, choices = [], []
    print("commit      rows  choosing  seconds  share  subject")
    for commit in reversed(history.split()):
        parent = repository.resolve(f"{commit}^")
        outline.cache_clear()  # A real run has parsed nothing yet.
        start = time.perf_counter()
        selection = select(repository, report.reach, parent, commit, args.suite)
        choices.append(choosing := time.perf_counter() - start)
        for path in repository.changed_files(parent, commit):
            if path.endswith(".py") and path.partition("/")[0] in packages and path not in recorded:
                selection = Selection(notices=(f"The record cannot speak for `{path}`.",))
        chosen = [id for id in durations if not (selection.nothing or selection.skipped.get(id))]
        seconds = choosing + (0 if selection.nothing else fixed + sum(map(durations.get, chosen)))
        shares.append(seconds / args.plain_seconds)
        subject = repository.text("log", "-1", "--format=%s", commit)[:60]
        print(
            f"{commit[:10]}  {len(chosen):4}  {choosing:8.1f}  {seconds:7.0f}  {shares[-1]:5.3f}  "
            + subject,
            flush=True,
        )
        if len(chosen) == len(durations):
            print(" " * 12 + " ".join(selection.notices))

    print(f"Choosing: median {statistics.median(choices):.1f} s, longest {max(choices):.1f} s")
    print("sorted:", " ".join(f"{share:.3f}" for share in sorted(shares)))
    print(
        f"{len(shares)} commits: median {statistics.median(shares):.3f}, mean "
        f"{statistics.fmean(shares):.3f}, {sum(share <= 0.1 for share in shares)} at or under 0.1"
    )


if __name__ == "__main__":
    main()
