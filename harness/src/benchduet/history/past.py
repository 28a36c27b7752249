"""What earlier paired runs know that lets a later one spend less."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field

from benchduet.history.records import Run
from benchduet.model import Machine, PastVariance

RUNS = 20
"""The newest that count."""
_MOST_FREEDOM = 12


@dataclass(frozen=True)
class Past:
    """By benchmark."""

    costs: dict[str, float] = field(default_factory=dict)
    """The wall time of one pair's trial."""
    scatters: dict[str, PastVariance] = field(default_factory=dict)


def past_of(runs: Iterable[Run], machine: Machine) -> Past:
    """`runs` come newest first. Noise carries over only from the same kind of machine."""
    costs: dict[str, float] = {}
    sums: dict[str, tuple[float, float]] = {}
    for run in {(run.started, run.ids): run for run in runs}.values():
        for id, seconds, pairs in zip(run.ids, run.durations, run.pairs, strict=False):
            if seconds and pairs:
                costs.setdefault(id, seconds / pairs)
        theirs = run.head.machine or Machine()
        if (theirs.cpu, theirs.cores) != (machine.cpu, machine.cores):
            continue
        columns = run.ids, run.spreads, run.pairs, run.verdicts
        for id, spread, pairs, verdict in zip(*columns, strict=False):
            squares, freedom = sums.get(id, (0, 0))
            if spread is not None and pairs and freedom < _MOST_FREEDOM:
                more = pairs - (verdict != "unchanged")
                sums[id] = squares + more * spread**2, freedom + more
    return Past(costs, {id: PastVariance(math.sqrt(s / n), n) for id, (s, n) in sums.items() if n})
