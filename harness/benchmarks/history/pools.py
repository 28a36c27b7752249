"""Steps in histories that name no machine, with and without inferring the machines.

python harness/benchmarks/history/pools.py [--histories 40] [--seed 1] [DATA_JS ...]

Simulated histories have 150 runs of 12 benchmarks with 2% noise. Real ones have no labels, so
their own steps are only counted, and changes are planted in them.
"""

import argparse
from collections import Counter
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from unittest import mock

import msgspec
import numpy as np

from benchduet.config import Settings
from benchduet.history import analysis
from benchduet.history.intake import Unrecorded, read_runs
from benchduet.history.records import Run
from benchduet.history.store import Contents
from benchduet.history.timeline import timeline_of
from simulated_runs import ids, side

RUNS, WIDTH = 150, 12
POOLS = {
    "one machine": (1, 0),
    "2 machines, drawn for each run": (2, 0),
    "4 machines, drawn for each run": (4, 0),
    "4 machines, kept for a few runs": (4, 0.7),
}
METHODS = {
    "inferred": nullcontext,
    "as one": lambda: mock.patch.object(analysis, "with_inferred_machines", lambda it, _: it),
}


def simulated(rng, machines, stays):
    paces = np.cumsum(rng.uniform(0.08, 0.3, machines))[:, None]
    speeds = paces + rng.normal(0, 0.04, (machines, WIDTH))
    drawn = rng.choice(machines, RUNS, p=rng.dirichlet([4] * machines))
    on = drawn[np.maximum.accumulate(np.arange(RUNS) * (rng.random(RUNS) >= stays))]
    times = np.exp(speeds[on] + rng.normal(0, 0.02, (RUNS, WIDTH)))
    heads = (replace(side(n), machine=None) for n in range(RUNS))
    return [
        Run(store_version=1, device="cpu", head=head, ids=ids(WIDTH), seconds=tuple(row))
        for head, row in zip(heads, times.tolist(), strict=True)
    ]


def real(path):
    """The runs of its longest chart."""
    runs = [run for run, _ in read_runs(path, Settings(), Unrecorded("cpu")).runs]
    [(chart, _)] = Counter(run.source for run in runs).most_common(1)
    return list(timeline_of([run for run in runs if run.source == chart], {}).runs)


def planted(runs, rows, start, end, factor):
    def slowed(run):
        pairs = zip(run.ids, run.seconds, strict=True)
        seconds = tuple(it and it * (factor if id in rows else 1) for id, it in pairs)
        return msgspec.structs.replace(run, seconds=seconds)

    return [*runs[:start], *map(slowed, runs[start:end]), *runs[end:]]


def steps(runs):
    tracks = analysis.analyse(Contents(runs, ()), Settings()).tracks
    return [(it.change.id, it.run, it.change.worse) for track in tracks for it in track.marks]


def trial(runs, rng):
    """For each method: the steps as it stands, then whether each planted change was found."""
    start = int(rng.integers(len(runs) // 5, len(runs) * 3 // 5))
    end = start + int(rng.integers(10, max(11, min(40, len(runs) // 3))))
    rows = set(runs[start].ids) & set(runs[end].ids)
    one = rng.choice(sorted(rows or runs[start].ids))

    def share(found, rows, at, worse):
        seen = {id for id, place, way in found if abs(place - at) <= 2 and way == worse}
        return len(seen & rows) / max(len(rows), 1)

    for method, patch in METHODS.items():
        with patch():
            row = steps(planted(runs, {one}, start, len(runs), 1.2))
            whole = steps(planted(runs, {id for run in runs for id in run.ids}, start, end, 1.5))
            ends = share(whole, rows, start, True), share(whole, rows, end, False)
            yield method, (len(steps(runs)), share(row, {one}, start, True), *ends)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, metavar="DATA_JS")
    parser.add_argument("--histories", type=int, default=40)
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    rng = np.random.default_rng(args.seed)
    kinds = {str(path): [real(path)] * args.histories for path in args.files} or {
        kind: [simulated(rng, *pool) for _ in range(args.histories)] for kind, pool in POOLS.items()
    }
    print("| history | machines | steps with nothing planted | 20% in one row found ", end="")
    print("| 50% in all rows found | its revert |\n|---|---|---|---|---|---|")
    for kind, histories in kinds.items():
        trials = [dict(trial(runs, rng)) for runs in histories]
        for method in METHODS:
            listed, *found = np.mean([it[method] for it in trials], axis=0)
            cells = " | ".join(f"{it:.0%}" for it in found)
            print(f"| {kind} | {method} | {listed:.2f} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
