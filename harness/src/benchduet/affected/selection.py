"""Chooses the benchmarks that a change can reach, from stored records. In doubt, it measures."""

import operator
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice

from benchduet.affected.assess import Alike, assess
from benchduet.config import Settings
from benchduet.git import Repository
from benchduet.ids.canonical import without_parameters
from benchduet.model import Reach, RecordedRun, merge_reach
from benchduet.notes import Note, NoteCode

# Runs made with --affected each hold a few rows. Looking further back costs more than it saves.
_RUNS_READ = 200
_COMMITS_USED = 12


@dataclass(frozen=True, kw_only=True)
class Selection:
    nothing: bool = False
    """No benchmark, recorded or not, can be affected, so no worker need start."""
    known: tuple[str, ...] = ()
    skipped: Mapping[str, Note] = field(default_factory=dict)
    """Any other benchmark must be measured, known or not."""
    notices: tuple[str, ...] = ()


def find_affected(
    repository: Repository,
    *,
    base: str,
    head: str | None,
    runs: Iterable[RecordedRun],
    holds: Callable[[Reach], bool],
    settings: Settings,
    suite_paths: Sequence[str],
    same_manifest: Alike = operator.eq,
) -> Selection:
    """`head` is `None` for the working tree. `runs` come newest first.

    `holds` says whether a record is of these settings and this environment.
    """
    stored = [run for run in islice(runs, _RUNS_READ) if run.commit and run.reach]
    alike = [run for run in stored if run.reach and holds(run.reach)]
    records = list(_records(repository, base, alike))
    if not records:
        return _everything(_why_no_record(stored, alike))

    known: dict[str, None] = {}
    skipped: dict[str, Note] = {}
    stale: set[str] = set()
    nothing, outdated = True, None
    for commit, reach in records:
        # The record says what each benchmark ran then. One that has changed since may run more.
        since = assess(repository, commit, base, reach, settings, suite_paths, same_manifest)
        loaded = replace(reach, files=(*reach.files, *since.loaded))
        change = assess(repository, base, head, loaded, settings, suite_paths, same_manifest)
        if change.everything:
            return _everything(change.everything)
        nothing = nothing and not change.code
        outdated = outdated or since.everything
        for id in reach.rows:
            if id in known or (since.suite and not _still_defined(repository, base, id, reach)):
                continue
            known[id] = None
            if change.code and (since.everything or id in since.rows) and id not in change.rows:
                stale.add(id)
            elif id not in change.rows:
                skipped[id] = NoteCode.UNAFFECTED(commit=commit)

    skipped = {id: why for id, why in skipped.items() if not _is_command(id)}
    nothing, notices = nothing and not settings.command, []
    if nothing:
        notices.append("The change touches no code or data that the benchmarks use.")
    elif stale := stale - {id for _, reach in records for id in reach.doubts}:
        cause = f" ({outdated})" if outdated else ""
        notices.append(
            f"`--affected` measures {len(stale)} more because commits since their stored run "
            f"reach them{cause}. Store a run of the base with `benchduet history add`."
        )
    return Selection(nothing=nothing, known=tuple(known), skipped=skipped, notices=tuple(notices))


def untouched(
    repository: Repository,
    base: str,
    head: str | None,
    reach: Reach,
    settings: Settings,
    suite_paths: Sequence[str],
    same_manifest: Alike = operator.eq,
) -> frozenset[str]:
    """The rows that surely run and read nothing that the diff touches.

    `reach` is from this very run, as `reach_of_both` makes it. `head` is `None` for the working
    tree.
    """
    change = assess(repository, base, head, reach, settings, suite_paths, same_manifest)
    if change.everything:
        return frozenset()
    sure = reach.rows.keys() - reach.doubts.keys() - change.rows
    return frozenset(id for id in sure if not _is_command(id))


def _is_command(id: str) -> bool:
    """Nothing records what a command reads."""
    return "pyproject.toml::" in id


def _everything(reason: str) -> Selection:
    return Selection(notices=(f"`--affected` leaves nothing out: {reason}.",))


def _why_no_record(stored: Sequence[RecordedRun], alike: Sequence[RecordedRun]) -> str:
    if alike:
        return (
            "no stored run is of the base or of an ancestor in this clone. Store one with "
            "`benchduet history add`, and fetch the whole history if the clone is shallow"
        )
    if stored:
        return "the stored runs had other settings, arguments or dependencies. Store a new one"
    return (
        "there is no earlier run of a commit. Run once without it, or use `benchduet history add`"
    )


def _records(
    repository: Repository, base: str, runs: Sequence[RecordedRun]
) -> Iterator[tuple[str, Reach]]:
    """One record for each commit that knows a benchmark which no nearer commit knows."""
    if not runs:
        return
    by_commit: dict[str, list[Reach]] = {}
    for run in runs:
        if run.commit and run.reach:
            by_commit.setdefault(run.commit, []).append(run.reach)
    ancestry = repository.text("rev-list", "--topo-order", "--max-count=20000", base, "--").split()
    seen: set[str] = set()
    used = 0
    for commit in ancestry:
        reach = merge_reach(by_commit.get(commit, ()))
        if reach and reach.rows.keys() - seen and used < _COMMITS_USED:
            seen.update(reach.rows)
            used += 1
            yield commit, reach


def _still_defined(repository: Repository, base: str, id: str, reach: Reach) -> bool:
    """False for a benchmark that was deleted after its run was stored."""
    name = without_parameters(id).rpartition("::")[2].rpartition(".")[2]
    own = [reach.functions[index].rpartition("::") for index in reach.rows[id]]
    files = [path for path, _, function in own if function.rpartition(".")[2] == name]
    return not files or any(name.encode() in (repository.read(base, p) or b"") for p in files)
