"""Reads the slices of one pair of processes: its ratio, how sure that is, a stall, a drift."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from benchduet.model import PairTiming
from benchduet.stats import shrink

DRIFT = 1.5

# A few slices often agree by chance, so their spread is pulled toward a shared machine's.
_SLICE_SPREAD = 0.08
_WOVEN_SPREAD = 0.03
_SLICE_FREEDOM = 2
# A slice that is out of line by under a tenth of a usual one is plain noise, and is left alone.
_LEAST_STALL = 0.1


@dataclass(frozen=True, kw_only=True)
class Means:
    """Both sides' seconds per call."""

    base: float
    head: float

    @property
    def change(self) -> float:
        return math.log(self.head / self.base)


@dataclass(frozen=True, kw_only=True)
class PairRatio:
    total: Means
    steady: Means
    """With the slice that is most out of line cut back to the next."""
    typical: float
    """The change in the median slice, which no rare cost touches."""
    error: float
    """The standard error of `steady.change`, from the slices alone."""
    drifts: tuple[float, float]
    """Late over early time on the base and the head; 1 where it does not move all along."""

    @property
    def excess(self) -> float:
        """What that one slice adds to the change: a stall, or a cost that comes now and then."""
        return self.total.change - self.steady.change


@lru_cache(maxsize=1 << 15)  # Each look at a benchmark reads its earlier pairs again.
def read_pair(pair: PairTiming) -> PairRatio | None:
    """`None` if a side has no time to divide by."""
    count = min(len(pair.base), len(pair.head))
    base, head = list(pair.base[:count]), list(pair.head[:count])
    if not (0 < sum(base) < math.inf and 0 < sum(head) < math.inf) or min(base + head) < 0:
        return None
    total = Means(base=sum(base) / count, head=sum(head) / count)
    drifts = _drift(base), _drift(head)
    typical = total.change
    if count >= 3 and statistics.median_low(base) > 0 and statistics.median_low(head) > 0:
        typical = statistics.median(
            math.log(h / b) for b, h in zip(base, head, strict=True) if b and h
        )
        _cut_stall(base, head, math.exp(typical))
    steady = Means(base=sum(base) / count, head=sum(head) / count)
    squares = sum((h / steady.head - b / steady.base) ** 2 for b, h in zip(base, head, strict=True))
    spread = _WOVEN_SPREAD if pair.time_sliced else _SLICE_SPREAD
    variance = shrink(squares / max(count - 1, 1), count - 1, spread**2, _SLICE_FREEDOM)
    error = math.sqrt(variance / count)
    return PairRatio(total=total, steady=steady, typical=typical, error=error, drifts=drifts)


def _cut_stall(base: list[float], head: list[float], ratio: float) -> None:
    """Cuts one slice back in place. A cost that shows in two slices or more stays as it is.

    Slices are held against the pair's own ratio: holding them against 1 would shrink real changes.
    """
    gaps = [h - ratio * b for b, h in zip(base, head, strict=True)]
    *_, second, worst = sorted(range(len(gaps)), key=lambda index: abs(gaps[index]))
    usual = math.sqrt(statistics.median(head) * ratio * statistics.median(base))
    allowed = max(abs(gaps[second]), _LEAST_STALL * usual)
    if gaps[worst] > allowed:
        head[worst] = ratio * base[worst] + allowed
    elif gaps[worst] < -allowed:
        base[worst] = (head[worst] + allowed) / ratio


def _drift(times: Sequence[float]) -> float:
    """A neighbour that starts or stops makes one step, so the middle must lie between the ends."""
    if len(times) < 3:
        return 1.0
    quarter = max(len(times) // 4, 1)
    parts = times[:quarter], times[quarter:-quarter], times[-quarter:]
    early, middle, late = (statistics.median(part) for part in parts)
    low, high = sorted((early, late))
    return late / early if low > 0 and 1.1 * low < middle < high / 1.1 else 1.0
