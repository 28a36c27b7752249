"""The geometry of the page's charts, in percent of their width and height."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from benchduet.model import Row, Timing
from benchduet.render import units
from benchduet.render.numbers import Number

_BINS = 48
_TICKS = (0, 25, 50, 75, 100)
# One stall would otherwise squeeze all other samples into a single bar.
_TAIL = 0.02
# A row's interval is drawn up to this many thresholds either way.
_REACH = 6


@dataclass(frozen=True, kw_only=True)
class Histogram:
    side: str
    bars: tuple[tuple[float, float], ...]
    """The left edge and the height of each bin that holds samples."""
    bar_width: float
    mean: float
    mean_at: float
    samples: int


@dataclass(frozen=True, kw_only=True)
class Distributions:
    """Both sides on one logarithmic axis. Samples beyond it count in its outermost bins."""

    sides: tuple[Histogram, ...]
    ticks: tuple[tuple[int, str], ...]


@dataclass(frozen=True, kw_only=True)
class Whisker:
    low: float
    point: float
    high: float
    beyond: tuple[bool, bool]
    """Whether it runs off the scale, on the left and on the right."""


def distributions(row: Row) -> Distributions | None:
    if not (row.base and row.head):
        return None
    sides = {"base": row.base, "head": row.head}
    logs = {name: _logs(timing) for name, timing in sides.items()}
    if not all(logs[name] and units.usable(timing.mean) for name, timing in sides.items()):
        return None
    ends = [math.log(timing.mean) for timing in sides.values()]
    for values in logs.values():
        tail = int(len(values) * _TAIL)
        ends += [values[tail], values[-1 - tail]]
    margin = max((max(ends) - min(ends)) * 0.08, 0.005)
    low, width = min(ends) - margin, max(ends) - min(ends) + 2 * margin
    return Distributions(
        sides=tuple(
            _histogram(name, timing, logs[name], low, width) for name, timing in sides.items()
        ),
        ticks=tuple((at, units.seconds(math.exp(low + width * at / 100), 3)) for at in _TICKS),
    )


def scale_end(threshold: float) -> float:
    """The ratio at which the whiskers' axis ends."""
    return (1 + min(max(1, threshold), 100) / 100) ** _REACH


def whisker(number: Number, threshold: float) -> Whisker | None:
    """The ratio and its interval on an axis that all rows share: no change at 50, worse beyond."""
    ratio, interval = number.ratio, number.ends
    if ratio is None or not units.usable(ratio):
        return None
    sign = -1 if number.higher_is_better else 1
    ends = interval if interval and all(map(units.usable, interval)) else (ratio,)
    point, *places = (sign * math.log(it, scale_end(threshold)) for it in (ratio, *ends))

    def at(place: float) -> float:
        return round(50 + 50 * min(1, max(-1, place)), 1)

    low, high = min(places), max(places)
    return Whisker(low=at(low), point=at(point), high=at(high), beyond=(low < -1, high > 1))


def shares(base: float | None, head: float | None) -> tuple[float, float] | None:
    """The lengths of two bars, of which the longer is full."""
    if base is None or head is None or min(base, head) < 0 or not units.usable(max(base, head)):
        return None
    longer = max(base, head)
    return round(100 * base / longer, 1), round(100 * head / longer, 1)


def _logs(timing: Timing) -> list[float]:
    return sorted(math.log(sample) for sample in timing.samples if units.usable(sample))


def _histogram(
    side: str, timing: Timing, logs: Sequence[float], low: float, width: float
) -> Histogram:
    counts = [0] * _BINS
    for value in logs:
        counts[min(_BINS - 1, max(0, int((value - low) / width * _BINS)))] += 1
    tallest = max(counts)
    return Histogram(
        side=side,
        bars=tuple(
            (round(100 * index / _BINS, 2), round(max(3, 100 * count / tallest), 1))
            for index, count in enumerate(counts)
            if count
        ),
        bar_width=round(100 / _BINS * 0.86, 2),
        mean=timing.mean,
        mean_at=round(100 * (math.log(timing.mean) - low) / width, 2),
        samples=len(logs),
    )
