"""How soon benchduet decides, beside two plain pytest-benchmark runs of the same benchmarks.

    python harness/benchmarks/speed.py SCENARIO... [--runs N]

same      the 95 eager benchmarks across a harmless edit, another one in each run
executed  the same, across a harmless edit of functions that most of them run, and then another
slowed    the same, with 32 of them 20% slower and 3 by 12%
again     12 of them, one 20% slower, run twice
all       all 149 across a harmless edit that a few of them run, from an empty compile cache
releases  the 32 step_mdp rows, torchrl 0.14.1 against 0.15.0, with --budget 45s
small     20 pure-Python rows 2% slower beside 20 unchanged, with --threshold 1
files     one row, without and with 20,000 unrelated files that git tracks
noisy     60 pure-Python rows, half 10% slower, each with a speed of its own in each process
"""

import argparse
import json
import statistics
import sys
import tempfile
import time
from collections import Counter
from functools import partial
from pathlib import Path

from benchduet.resources import suites_folder
from peer_trials import commit, execute, git, run_benchduet, run_reference
from planted_causes import insert
from torchrl_suite import EAGER, WRAPPER, copy_torchrl

TWELVE = "step_mdp_speed[True-True or dqn_speed[False or td0_return or gae_speed[generalized"
EDITED = ("envs/utils.py", "objectives/common.py", "objectives/value/functional.py")
EXECUTED = {
    "envs/utils.py": ["step_mdp"],
    "objectives/utils.py": ["distance_loss"],
    "objectives/value/functional.py": ["td0_return_estimate", "vec_generalized_advantage_estimate"],
    "data/replay_buffers/storages/tensor.py": ["TensorStorage.get"],
}
RUN_BY_FEW = {
    "objectives/value/functional.py": ["td1_return_estimate", "td_lambda_return_estimate"]
}
WORK = """
def work(steps):
    x = 0
    for _ in range(steps):
        x = (x + 7) % 101
"""


# Each row draws its speed when the module is imported, which each worker does for itself.
NOISY = """
import math, random
dice = random.SystemRandom()
steps = [2000 * math.exp(dice.gauss(0, noise / 100)) for noise in {noises} * 60][:60]

def same(row):
    work(round(steps[row]))

def slower(row):
    work(round(steps[row] * {ratio}))
"""


def slowed(percents):
    """Each share is in a function, so that the change is to code that only its rows run."""
    return WRAPPER + "".join(
        f"def extra_{n}():\n    return {percent / 100}\nslow({owner}, extra_{n})\n"
        for n, (owner, percent) in enumerate(percents.items())
    )


def planted(folder, percents):
    """Both sides have the wrappers, and only the head's spin."""
    (folder / "torchrl/_planted.py").write_text(slowed(dict.fromkeys(percents, 0)))
    base = commit(folder)
    (folder / "torchrl/_planted.py").write_text(slowed(percents))
    return base, commit(folder)


def harmless(folder, number):
    """Adds a function that nothing calls, which moves what is allocated after it."""
    base = git(folder, "rev-parse", "HEAD")
    with (folder / "torchrl" / EDITED[number % len(EDITED)]).open("a") as file:
        file.write(f"\n\ndef _unused_{number}():\n    return {list(range(7 * number))}\n")
    return base, commit(folder)


def executed(folder, number, functions=EXECUTED):
    """Gives functions that the benchmarks run a local that nothing reads."""
    base = git(folder, "rev-parse", "HEAD")
    for file, names in functions.items():
        for name in names:
            insert(folder / "torchrl" / file, name, f"_unused_{number} = {number}")
    return base, commit(folder)


def measure(folder, changes, keyword, output, *, references):
    """Each change is two revisions. A later one finds what the earlier runs left in the cache.

    The reference runs once for each selection, since it takes as long whatever the change is.
    """
    selection = ["-k", keyword] if keyword else []
    figures = {}
    with tempfile.TemporaryDirectory() as cache:
        for name, (base, head) in zip(("first", "second"), changes, strict=False):
            report = output.with_stem(f"{output.stem}-{name}")
            arguments = ["torchrl", "--base", base, "--head", head, *selection]
            ours = run_benchduet(folder, arguments, save=report, cache=cache)
            figures[name] = {"seconds": round(ours.seconds, 1), **summary(report)}
    if references is None:
        return figures
    if keyword not in references:
        theirs = run_reference(folder, [suites_folder(), *selection], revisions=changes[0])
        flagged = sum(call.verdict != "unchanged" for call in theirs.calls.values())
        references[keyword] = {"seconds": round(theirs.seconds, 1), "flagged": flagged}
    return {**figures, "reference": references[keyword]}


def ratios(runs):
    """The median time over the reference's."""
    reference = runs[0]["reference"]["seconds"]
    return {
        name: round(statistics.median(run[name]["seconds"] for run in runs) / reference, 2)
        for name in ("first", "second")
        if name in runs[0]
    }


def summary(output):
    report = json.loads(output.read_bytes())
    rows = report["benchmarks"]
    pairs = [len(row["pairs"]) for row in rows if row["verdict"] in ("worsened", "improved")]
    return {
        "verdicts": dict(Counter(row["verdict"] for row in rows)),
        "pairs a finding": round(statistics.fmean(pairs), 1) if pairs else None,
        "with evidence": sum(bool(row["evidence"]) for row in rows),
        "other findings": [
            f"{row.get('name', 'project')}: {it['name']}"
            for row in (report, *rows)
            for it in (*row.get("metrics", ()), *row.get("startup", ()), *_memory_of(row))
            if it["verdict"] in ("worsened", "improved")
        ],
        "status": report["status"],
        "overall": report["overall"]["verdict"],
        "time_spent": report["time_spent"],
    }


def _memory_of(row):
    return [{"name": "memory", **row["memory"]}] if row.get("memory") else []


def small(folder, output):
    git(folder, "init", "--quiet")
    tests = (
        f"def test_{kind}_{n}(benchmark):\n    benchmark(lib.work, lib.{kind} * {n + 1})\n"
        for kind in ("slower", "same")
        for n in range(20)
    )
    (folder / "test_small.py").write_text("import lib\n" + "".join(tests))
    for steps in (1000, 1020):
        (folder / "lib.py").write_text(f"{WORK}\nsame, slower = 1000, {steps}\n")
        commit(folder)
    trial = run_benchduet(folder, ["--base", "HEAD^", "--threshold", "1"], save=output)
    calls = Counter(f"{name.split('_')[1]} {it.verdict}" for name, it in trial.calls.items())
    return {"seconds": round(trial.seconds, 1), **calls}


def noisy(folder, output, noises):
    """`noises` are percent for each process, dealt out to the rows in turn."""
    git(folder, "init", "--quiet")
    kinds = ["slower"] * 30 + ["same"] * 30
    tests = (
        f"def test_{kind}_{row}(benchmark):\n    benchmark(lib.{kind}, {row})\n"
        for row, kind in enumerate(kinds)
    )
    (folder / "test_noisy.py").write_text("import lib\n" + "".join(tests))
    for ratio in (1, 1.1):
        (folder / "lib.py").write_text(WORK + NOISY.format(noises=noises, ratio=ratio))
        commit(folder)
    trial = run_benchduet(folder, ["--base", "HEAD^"], save=output)
    calls = Counter(f"{name.split('_')[1]} {it.verdict}" for name, it in trial.calls.items())
    return {"seconds": round(trial.seconds, 1), **calls}


def files(folder, output):
    git(folder, "init", "--quiet")
    (folder / "lib.py").write_text(WORK)
    (folder / "test_a.py").write_text("import lib\ndef test_a(benchmark): benchmark(lib.work, 99)")
    seconds = {}
    for count in (0, 20_000):
        for number in range(count):
            file = folder / f"other/{number // 20}/{number}.{'py' if number % 2 else 'txt'}"
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(f"number = {number}\n" * 50)
        commit(folder)
        with (folder / "lib.py").open("a") as library:
            library.write(f"\n\ndef unused_{count}():\n    pass\n")
        for head in ("the working tree", "a commit"):
            time.sleep(10)  # The last run's copies may still be being deleted.
            sides = ["--base", "HEAD^", "--head", commit(folder)] if head == "a commit" else []
            trial = run_benchduet(folder, ["test_a.py", *sides], save=output)
            seconds[f"{count} files, {head}"] = round(trial.seconds, 1)
    return seconds


def releases(folder, output):
    sides = ["--base", "pip:torchrl==0.14.1", "--head", "pip:torchrl==0.15.0"]
    command = [sys.executable, "-m", "benchduet", "run", "torchrl", *sides, "--save", output]
    cache = {"BENCHDUET_CACHE": str(folder / "cache")}
    # The install is not what the budget is for here.
    execute([*command, "-k", "gae_speed[generalized"], folder, cache)
    seconds = execute([*command, "-k", "step_mdp", "--budget", "45s"], folder, cache)[1]
    return {"seconds": round(seconds, 1), **summary(output)}


def scenario(name, folder, number, output, args):
    if name == "noisy":
        return noisy(folder, output, args.noise)
    if own := {"small": small, "files": files, "releases": releases}.get(name):
        return own(folder, output)
    copy_torchrl(folder, args.package)
    run = partial(measure, folder, output=output, references=args.references)
    if name == "same":
        return run([harmless(folder, number)], EAGER)
    if name == "executed":
        return run([executed(folder, 2 * number + it) for it in (0, 1)], EAGER)
    if name == "all":
        return run([executed(folder, number, RUN_BY_FEW)], None)
    if name == "again":
        revisions = planted(folder, {"functional, 'generalized_advantage_estimate'": 20})
        return run([revisions, revisions], TWELVE)
    loops = ("td1_return_estimate", "td_lambda_return_estimate", "vec_td1_return_estimate")
    percents = {"utils, 'step_mdp'": 20, **{f"functional, {name!r}": 12 for name in loops}}
    return run([planted(folder, percents)], EAGER)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    names = ["same", "executed", "slowed", "again", "all", "releases", "small", "files", "noisy"]
    parser.add_argument("scenarios", nargs="+", choices=names)
    parser.add_argument("--noise", type=float, nargs="+", default=[3.5], help="percent, for noisy")
    parser.add_argument("--no-reference", dest="reference", action="store_false")
    parser.add_argument("--package", type=Path, help="a built torchrl, in place of the installed")
    parser.add_argument("--runs", type=int, default=1)
    parser.add_argument("--output", type=Path, default=Path("speed"), help="for the reports")
    args = parser.parse_args()
    args.references = {} if args.reference else None
    for name in args.scenarios:
        runs = []
        for number in range(1, args.runs + 1):
            with tempfile.TemporaryDirectory() as folder:
                output = args.output.resolve() / f"{name}-{number}.json"
                runs.append(scenario(name, Path(folder), number, output, args))
                print(name, json.dumps(runs[-1]), flush=True)
        if "reference" in runs[0]:
            print(name, "over the reference:", json.dumps(ratios(runs)), flush=True)


if __name__ == "__main__":
    main()
