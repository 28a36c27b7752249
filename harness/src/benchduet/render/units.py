"""Figures in words. Every function takes any number: a report may come from anyone."""

import math
from collections.abc import Sequence

MISSING = "–"
TIMES = (1, "s"), (1e-3, "ms"), (1e-6, "μs"), (1e-9, "ns")
SIZES = (2**30, "GiB"), (2**20, "MiB"), (2**10, "KiB"), (1, "B")
_BARS = "▁▂▃▄▅▆▇█"
_TREND_POINTS = 20
# A trend's bars span at least this share, so that noise stays flat.
_TREND_SPAN = 0.2


def usable(number: float | None) -> bool:
    """Positive, and far enough from both ends of a float for any arithmetic here."""
    return number is not None and 1e-30 < number < 1e30


def significant(number: float, digits: int) -> str:
    if not 1e-4 <= number < 1e7:
        return f"{number:.{digits}g}"
    rounded = float(f"{number:.{digits}g}")
    return f"{number:.{max(0, digits - 1 - math.floor(math.log10(rounded)))}f}"


def _scaled(number: float | None, units: Sequence[tuple[float, str]], digits: int) -> str:
    if number == 0:
        return "0"
    if number is None or not usable(number):
        return MISSING
    size, unit = next(
        (pair for pair in units if number / pair[0] >= 1 - 0.5 / 10**digits), units[-1]
    )
    return f"{significant(number / size, digits)} {unit}"


def seconds(number: float | None, digits: int = 4) -> str:
    return _scaled(number, TIMES, digits)


def ops(number: float | None) -> str:
    return _scaled(number, ((1e6, "MOps/s"), (1e3, "KOps/s"), (1, "Ops/s")), 4)


def size(number: int) -> str:
    if 0 <= number < 1024:
        return f"{number} B"
    return _scaled(number, SIZES, 3)


def quantity(number: float, unit: str | None) -> str:
    """A metric, or a figure of a profile: a time, a size or a number with its unit."""
    if unit == "calls" and round(number, 2) == 1:
        return "1 call"
    if not abs(number) <= 1e40:
        return MISSING
    if number == 0 or usable(number):
        if unit in ("bytes", "B"):
            return size(round(number))
        if unit in ("seconds", "s"):
            return seconds(number, 3)
    rounded = round(number, 2) if abs(number) >= 1 else float(f"{number:.3g}")
    return f"{rounded:,.{12 if abs(number) < 1e12 else 4}g} {unit or ''}".strip()


def classic_seconds(number: float | None) -> str:
    if number is None or not (number == 0 or usable(number)):
        return MISSING
    if number < 1e-4:
        return f"{number * 1e6:.4f}μs"
    return f"{number * 1e3:.4f}ms" if number < 0.1 else f"{number:.4f}s"


def classic_ops(number: float | None) -> str:
    if number is None or not usable(number):
        return MISSING
    if number >= 1e6:
        return f"{number / 1e6:.4f} MOps/s"
    return f"{number / 1e3:.4f} KOps/s" if number >= 1e3 else f"{number:.4f} Ops/s"


def duration(number: float | None) -> str:
    if number is None or not usable(number):
        return MISSING
    minutes, rest = divmod(max(1, round(number)), 60)
    if minutes >= 60:
        return f"{minutes // 60} h {minutes % 60} min"
    return f"{minutes} min {rest} s" if minutes else f"{rest} s"


def sparkline(values: Sequence[float]) -> str:
    """Higher bars are slower runs."""
    recent = [value for value in values[-_TREND_POINTS:] if usable(value)]
    if len(recent) < 2:
        return ""
    low = min(recent)
    height = max(max(recent) - low, low * _TREND_SPAN)
    return "".join(_BARS[round((value - low) / height * (len(_BARS) - 1))] for value in recent)
