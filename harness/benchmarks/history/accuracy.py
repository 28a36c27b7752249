"""Steps found and steps invented on simulated histories with 2% noise, beside ruptures.

python harness/benchmarks/history/accuracy.py [--histories 10] [--seed 1]
"""

import argparse
import importlib.util
from collections import Counter

import numpy as np

from benchduet.config import Settings
from benchduet.history.analysis import analyse
from benchduet.history.store import Contents
from simulated_runs import commit, ids, paired_run, plain_runs

RUNS, WIDTH = 100, 100
PLACES = {commit(index): index for index in range(RUNS)}
COLUMNS = {id: column for column, id in enumerate(ids(WIDTH))}

KINDS = {
    "one machine": lambda levels, rng: plain_runs(levels, rng),
    "one machine, 1% odd values": lambda levels, rng: plain_runs(levels, rng, odd=0.01),
    "four machines": lambda levels, rng: plain_runs(levels, rng, machines=4),
    "four machines, 1% odd values": lambda lv, rng: plain_runs(lv, rng, machines=4, odd=0.01),
    "paired, against an anchor": lambda lv, rng: [
        paired_run(lv, 0, n, rng) for n in range(1, RUNS)
    ],
    "paired, parent and every 7th anchor": lambda levels, rng: [
        *(paired_run(levels, n - 1, n, rng) for n in range(1, RUNS)),
        *(paired_run(levels, 0, n, rng) for n in range(8, RUNS, 7)),
    ],
}


def by_benchduet(runs):
    history = analyse(Contents(runs, ()), Settings())
    steps = [(COLUMNS[change.id], PLACES[change.after]) for change in history.changes]
    return steps, {COLUMNS[creep.id] for creep in history.creep}


def by_ruptures(runs):
    """PELT on each machine's runs, after a running median, with the true noise and a 5% floor."""
    import ruptures
    from scipy.ndimage import median_filter

    found = []
    for machine in {run.head.machine for run in runs}:
        own = [run for run in runs if run.head.machine == machine]
        for column, times in enumerate(np.log([run.seconds for run in own]).T):
            if len(times) >= 4:
                times = median_filter(times, 3, mode="mirror")
                search = ruptures.KernelCPD(kernel="linear", min_size=2).fit(times / 0.02)
                edges = [0, *search.predict(pen=20)]
                found += [
                    (column, PLACES[own[k].head.commit], PLACES[own[k - 1].head.commit])
                    for a, k, b in zip(edges, edges[1:], edges[2:], strict=False)
                    if abs(times[k:b].mean() - times[a:k].mean()) > 0.049
                ]
    steps = []
    for column, place, previous in sorted(found):
        if not (steps and steps[-1][0] == column and previous < steps[-1][1]):
            steps.append((column, place))
    return steps, set()


def measure(make, finders, histories, rng):
    counts = {name: Counter() for name in finders}
    time = np.arange(RUNS)[:, None]
    for _ in range(histories):
        at = rng.integers(5, RUNS - 15, WIDTH)
        flat = make(np.zeros((RUNS, WIDTH)), rng)
        stepped = make((time >= at) * np.log(1.1) * rng.choice([-1, 1], WIDTH), rng)
        creeping = make(np.clip(time - at, 0, 10) * np.log(1.02), rng)
        for name, find in finders.items():
            count = counts[name]
            steps, creep = find(flat)
            count.update(invented=len(steps), false_creep=len(creep))
            count["found"] += len({c for c, place in find(stepped)[0] if abs(place - at[c]) <= 1})
            count["creep"] += len(find(creeping)[1])
    return counts


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--histories", type=int, default=10)
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    rng, total = np.random.default_rng(args.seed), args.histories * WIDTH
    peer = {"ruptures": by_ruptures} if importlib.util.find_spec("ruptures") else {}
    print(f"{total:,} series of {RUNS} runs a cell. Invented counts are per 100 benchmarks.\n")
    print("| history | method | 10% steps found within one commit | steps invented ", end="")
    print("| ten 2% steps listed as creep | creep invented |\n|---|---|---|---|---|---|")
    for kind, make in KINDS.items():
        finders = {"benchduet": by_benchduet, **({} if kind.startswith("paired") else peer)}
        for name, count in measure(make, finders, args.histories, rng).items():
            cells = [f"{count['found'] / total:.1%}", f"{100 * count['invented'] / total:.2f}"]
            creep = [f"{count['creep'] / total:.1%}", f"{100 * count['false_creep'] / total:.2f}"]
            cells += creep if name == "benchduet" else ["-", "-"]
            print(f"| {kind} | {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
