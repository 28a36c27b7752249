"""From the slices that pairs of processes timed to one log ratio for each pair."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from benchduet.model import PairTiming

# A slice that is out of line by under a tenth of a usual one is plain noise, and is left alone.
_LEAST_STALL = 0.1
# An excess that moves a pair's log ratio by less is not followed from pair to pair.
_LEAST_EXCESS = 0.015
# A mean this far from the median slice's shows a rare cost that fell in several slices.
_LEAST_SKEW = 0.05
# A rare cost must show this many times as often on one side as on the other.
_ONE_SIDED = 4
# A time drifts if its middle lies between its ends, this factor away from both.
_GRADUAL = 1.1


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

    @property
    def spiked(self) -> int:
        """1 or -1 if a few slow slices weigh on the head or on the base; else 0."""
        skew = self.steady.change - self.typical
        excess = skew if abs(skew) > _LEAST_SKEW else self.excess
        return (excess > _LEAST_EXCESS) - (excess < -_LEAST_EXCESS)


@dataclass(frozen=True)
class Sample:
    """A benchmark's pairs, as the rule takes them."""

    ratios: tuple[PairRatio, ...]
    rare_cost: int
    """1 or -1 if slow slices keep coming back on the head or on the base, and so count; else 0."""

    @property
    def means(self) -> list[Means]:
        return [it.total if self.rare_cost else it.steady for it in self.ratios]

    @property
    def changes(self) -> list[float]:
        return [it.change for it in self.means]

    @property
    def unsettled_excess(self) -> float:
        """What the last pair's cut slice would add to the mean, if it proves to be no stall."""
        return 0.0 if self.rare_cost else self.ratios[-1].excess / len(self.ratios)


def read_sample(pairs: Sequence[PairTiming]) -> Sample:
    """Stalls hit either side now and then. A real cost comes back on one, in half of the pairs."""
    ratios = tuple(ratio for ratio in map(read_pair, pairs) if ratio)
    spikes = [it.spiked for it in ratios]
    for side in (1, -1):
        own = spikes.count(side)
        if own >= max(2, len(ratios) / 2) and own > _ONE_SIDED * spikes.count(-side):
            return Sample(ratios, side)
    return Sample(ratios, 0)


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
    error = math.sqrt(squares / max(count - 1, 1) / count)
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
    return late / early if low > 0 and _GRADUAL * low < middle < high / _GRADUAL else 1.0
