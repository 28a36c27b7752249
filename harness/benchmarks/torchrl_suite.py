"""benchduet against two plain pytest-benchmark runs, on the shipped TorchRL suites.

    python harness/benchmarks/torchrl_suite.py [--eager] [--runs N] [--reference-runs N]
    python harness/benchmarks/torchrl_suite.py --plant 10 [--runs N]

Without --plant both sides are the installed TorchRL, and every comparison starts with an empty
compile cache. With it they are two commits of a copy, and the head does that much extra work.
"""

import argparse
import importlib.util
import shutil
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

from benchduet.resources import suites_folder
from peer_trials import commit, git, record, run_benchduet, run_reference, table

EAGER = (
    "not reduce-overhead and not extend_sample and "
    "(step_mdp or gae or values or rb_ or False-None or False-backward)"
)
# The benchmarks whose whole timed call is slowed, so that the true ratio is known.
PLANTED = f"({EAGER}) and not (backward or rb_iterate or rb_populate)"

# Both sides have the wrapper, so they differ only in the time that it spins.
WRAPPER = """
import functools
from time import perf_counter

from torchrl import data, objectives
from torchrl.envs import utils
from torchrl.objectives.value import functional

inside = False

def slow(owner, name, extra):
    function = getattr(owner, name)

    @functools.wraps(function)
    def slowed(*args, **kwargs):
        global inside
        if inside:
            return function(*args, **kwargs)
        inside, started = True, perf_counter()
        try:
            return function(*args, **kwargs)
        finally:
            inside, now = False, perf_counter()
            end = now + extra() * (now - started)
            while perf_counter() < end:
                pass

    setattr(owner, name, slowed)

"""
PLANT = """
def extra():
    return {extra}

slow(utils, "step_mdp", extra)
slow(objectives.LossModule, "__call__", extra)
for buffer in (data.TensorDictReplayBuffer, data.TensorDictPrioritizedReplayBuffer):
    slow(buffer, "sample", extra)
for name in dir(functional):
    if name.endswith("_estimate") and not name.startswith("_"):
        slow(functional, name, extra)
"""


def copy_torchrl(folder, package=None):
    """Commits the installed TorchRL or that one, with an empty module for what is planted."""
    package = package or Path(importlib.util.find_spec("torchrl").origin).parent
    shutil.copytree(package, folder / "torchrl", ignore=shutil.ignore_patterns("__pycache__"))
    with (folder / "torchrl/__init__.py").open("a") as file:
        file.write("\nimport torchrl._planted\n")
    (folder / "torchrl/_planted.py").touch()
    git(folder, "init", "--quiet", "--initial-branch=main")
    commit(folder)


def plant(folder, percent):
    """Gives the two commits."""
    copy_torchrl(folder)
    commits = []
    for extra in (0, percent / 100):
        (folder / "torchrl/_planted.py").write_text(WRAPPER + PLANT.format(extra=extra))
        commits.append(commit(folder))
    return commits


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--eager", action="store_true", help="only the 95 eager benchmarks")
    parser.add_argument("--runs", type=int, default=1, help="of benchduet")
    parser.add_argument("--reference-runs", type=int, default=1, help="each is two pytest runs")
    parser.add_argument("--plant", type=float, metavar="PERCENT", help="slow the head by this")
    parser.add_argument("-k", dest="keyword", help="narrow the selection further")
    parser.add_argument("--checkout", type=Path, help="a built TorchRL to use, at its HEAD")
    parser.add_argument("--output", type=Path, default=Path("torchrl-suite.json"))
    args = parser.parse_args()
    if not importlib.util.find_spec("torchrl"):
        parser.error("TorchRL is not installed. Run `pip install -e '.[torchrl]'`.")
    parts = [PLANTED if args.plant else EAGER if args.eager else None, args.keyword]
    keyword = " and ".join(f"({part})" for part in parts if part)
    selection = ["-k", keyword] if keyword else []
    trials = []

    def keep(trial):
        truth = dict.fromkeys(trial.calls, 1 + args.plant / 100) if args.plant else {}
        trials.append(replace(trial, planted=truth))
        record(trials, args.output, selection=keyword)

    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        revisions = plant(folder, args.plant) if args.plant else (None, None)
        same = f"python:{sys.executable}"
        if args.checkout and not args.plant:
            folder, same = args.checkout, "HEAD"
        base, head = (revision or same for revision in revisions)
        sides = ["torchrl", "--base", base, "--head", head, *selection]
        for run in range(max(args.runs, args.reference_runs)):
            if run < args.runs:
                report = args.output.resolve().with_suffix(f".report-{run + 1}.json")
                keep(run_benchduet(folder, sides, save=report))
            if run < args.reference_runs:
                # `python -m pytest` puts the folder first on the path, and so finds the copy.
                keep(run_reference(folder, [suites_folder(), *selection], revisions=revisions))
    print(table(trials))


if __name__ == "__main__":
    main()
