"""What the kinds of evidence share: when a difference counts, and how figures are worded."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import sqrt
from statistics import fmean, variance

from benchduet.model import Evidence

Series = Sequence[float]
"""A figure per call of the benchmark, for each batch of profiled calls."""

MOST_EVIDENCE = 10
"""For one row."""

# A difference must be able to account for this much of the measured change. Times must account
# for more than counts, since they are noisy.
COUNT_SHARE = 0.1
TIME_SHARE = 0.3
# A time must differ by this factor in every batch, both as measured and after allowing for drift.
_TIME_FACTOR = 1.25
# With too few batches to show the noise, or too few functions to estimate the drift, by this one.
_TIME_FACTOR_UNSURE = 2.0
_ENOUGH_BATCHES = 3
# A count that varies between batches must differ by this many standard errors.
_COUNT_ERRORS = 4
# Memory must differ by both of these, which are half of what makes a finding.
_BYTES = 512 * 1024
_BYTES_SHARE = 0.05


@dataclass(frozen=True)
class ProfileDelta:
    """A difference between the two profiles."""

    evidence: Evidence
    weight: float
    """Roughly, the part of the finding that it accounts for."""
    predicate: str = ""
    """What its sentence says of its subject."""


@dataclass(frozen=True)
class Scale:
    """Compares a difference in profiled time with the change that the paired timing found."""

    gap: float
    """That change in the base's profiled seconds; 0 for a finding in memory alone."""
    drift: float
    """How much slower the machine ran during the head's profile."""
    drift_is_known: bool = True
    to_row: tuple[float, float] = (1.0, 1.0)
    """For each side, the row's seconds in one profiled second."""

    def quoted(self, base: Series, head: Series) -> tuple[float, float]:
        """Both sides' times as the row would show them, without the profiler's overhead."""
        return min(base) * self.to_row[0], min(head) * self.to_row[1]

    def agrees(self, was: float, now: float) -> bool:
        """Whether two times differ in the direction of the finding."""
        return self.share(now - was) > 0

    def share(self, seconds: float) -> float:
        """Negative for a difference in the wrong direction."""
        return seconds / self.gap if self.gap else 0.0

    def count_share(self, base: Series, head: Series) -> float:
        """For the calls that one side has more of. Each gives its count and the seconds of one."""
        extra = head[0] - base[0]
        return self.share(extra * (head[1] / self.drift if extra > 0 else base[1]))

    def time_share(self, base: Series, head: Series) -> float:
        """0 unless every batch shows the change, both with and without allowing for drift."""
        slower = self.gap > 0
        low, high = (max(base), min(head)) if slower else (max(head), min(base))
        margin = max(1.0, self.drift if slower else 1 / self.drift)
        sure = self.drift_is_known and min(len(base), len(head)) >= _ENOUGH_BATCHES
        factor = _TIME_FACTOR if sure else _TIME_FACTOR_UNSURE
        share = self.share(min(head) / self.drift - min(base))
        return share if high > low * margin * factor and share >= TIME_SHARE else 0.0


def count_and_cost(calls: Series, seconds: Series) -> tuple[float, float]:
    """The mean count, and the seconds of one call in the quickest batch."""
    costs = [total / count for count, total in zip(calls, seconds, strict=True) if count]
    return fmean(calls), min(costs, default=0.0)


def counts_differ(base: Series, head: Series) -> bool:
    """Counts are exact, but a random workload's still vary from batch to batch."""
    difference = abs(fmean(head) - fmean(base))
    if difference <= 1e-6:
        return False
    if not any(base) or not any(head) or min(len(base), len(head)) < 2:
        return True
    if variance(base) < 1e-12 and min(head) >= base[0] - 1e-6:
        # Work that comes every so often, on top of a steady count.
        return True
    error = sqrt(variance(base) / len(base) + variance(head) / len(head))
    return difference > _COUNT_ERRORS * error


def bytes_share(base: float, head: float) -> float:
    """The relative change, or 0 where it is too small to be behind a finding in memory."""
    change = abs(head - base)
    return change / max(base, head) if change > max(_BYTES, _BYTES_SHARE * min(base, head)) else 0.0


def number(count: float) -> str:
    return f"{count:,.0f}" if count >= 100 else f"{count:.3g}"


def counted(count: float, noun: str, plural: str = "") -> str:
    text = number(count)
    return f"{text} {noun if text == '1' else plural or noun + 's'}"


def duration(seconds: float) -> str:
    seconds = float(f"{seconds:.3g}")  # First, so that 0.9999 ms does not read "1,000 μs".
    for unit, size in (("s", 1.0), ("ms", 1e-3), ("μs", 1e-6)):
        if seconds >= size:
            return f"{number(seconds / size)} {unit}"
    return f"{number(seconds / 1e-9)} ns"


def size(count: float) -> str:
    for unit, power in (("GiB", 30), ("MiB", 20), ("KiB", 10)):
        if count >= 1 << power:
            return f"{number(count / (1 << power))} {unit}"
    return f"{count:.0f} B"
