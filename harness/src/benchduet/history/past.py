"""What earlier paired runs know that lets a later one spend less."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from benchduet.config import Settings
from benchduet.history.records import Run
from benchduet.model import Machine
from benchduet.stats import Variance, pooled

RUNS = 20
"""The newest that count."""
# A row's history counts for at most so many pairs, since the code has changed meanwhile.
_MOST_DF = 12


@dataclass(frozen=True)
class Past:
    """By benchmark."""

    costs: dict[str, float] = field(default_factory=dict)
    """The wall time of one pair's trial."""
    variances: dict[str, Variance] = field(default_factory=dict)
    """Of one pair's log ratio."""


def past_of(runs: Iterable[Run], machine: Machine, settings: Settings) -> Past:
    """`runs` come newest first."""
    past = Past()
    for run in {(run.started, run.ids): run for run in runs}.values():
        for id, seconds, pairs in zip(run.ids, run.durations, run.pairs, strict=False):
            if seconds and pairs:
                past.costs.setdefault(id, seconds / pairs)
        if not _has_same_noise(run, machine, settings):
            continue
        for id, variance, pairs in zip(run.ids, run.variances, run.pairs, strict=False):
            known = past.variances.get(id, Variance())
            if variance is not None and pairs and known.df < _MOST_DF:
                df = min(pairs - 1, _MOST_DF - known.df)
                past.variances[id] = pooled(known, Variance(variance, df))
    return past


def _has_same_noise(run: Run, machine: Machine, settings: Settings) -> bool:
    theirs = run.head.machine or Machine()
    same_machine = (theirs.cpu, theirs.cores) == (machine.cpu, machine.cores)
    return same_machine and (run.threads, run.pin) == (settings.threads, settings.pin)
