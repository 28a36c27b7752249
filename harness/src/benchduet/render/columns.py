"""The columns of statistics that the classic table has, and its signed percentage."""

from collections.abc import Sequence
from dataclasses import dataclass

from benchduet.errors import BenchduetError
from benchduet.judge.saved.classic import METRICS
from benchduet.model import Report, Row, Timing
from benchduet.render import units
from benchduet.render.numbers import numbers_of

DEFAULT_COLUMNS = ("name", "max", "mean", "ops")
_TIMES = ("min", "max", "mean", "median")
_HEADINGS = {
    "name": "Name",
    "min": "Min",
    "max": "Max",
    "mean": "Mean",
    "median": "Median",
    "stddev": "StdDev",
    "ops": "Ops",
    "rounds": "Rounds",
    "iterations": "Iterations",
}


@dataclass(frozen=True)
class Column:
    key: str
    heading: str
    side: str = "head"

    def show(self, row: Row, *, classic: bool = False) -> str:
        timing: Timing | None = getattr(row, self.side)
        if row.untimed and (self.key == "mean" or self.side == "base"):
            return str(getattr(numbers_of(row)[0], self.side))
        if timing is None:
            return units.MISSING
        if self.key == "ops":
            ops = timing.ops if units.usable(timing.mean) else None
            return units.classic_ops(ops) if classic else units.ops(ops)
        value = getattr(timing, self.key)
        if self.key in ("rounds", "iterations"):
            return str(value) if units.usable(value) else units.MISSING
        return units.classic_seconds(value) if classic else units.seconds(value)


def choose_columns(report: Report, names: Sequence[str] | None = None) -> list[Column]:
    """The name always comes first: a row is of no use without it."""
    keys = [name.strip().lower() for name in names or () if name.strip()] or DEFAULT_COLUMNS
    for key in keys:
        if key not in _HEADINGS:
            raise BenchduetError(f"{key!r} is not a column. Choose from {', '.join(_HEADINGS)}.")
    columns = [Column(key, _HEADINGS[key]) for key in dict.fromkeys(("name", *keys))]
    if report.method == "single":
        return columns
    metric = metric_of(report)[0]
    return [*columns, Column(metric, f"{_HEADINGS[metric]} on Repo `HEAD`", "base")]


def metric_of(report: Report) -> tuple[str, bool]:
    """The statistic that was compared, and whether more of it is better."""
    return (report.metric, report.higher_is_better) if report.metric in METRICS else ("ops", True)


def is_classic(report: Report, style: str) -> bool:
    """Also where "slower" and "faster" would misstate what the report judged."""
    metric, higher_is_better = metric_of(report)
    about_time = higher_is_better if metric == "ops" else metric in _TIMES and not higher_is_better
    return style == "classic" or not about_time


def classic_change(report: Report, row: Row) -> tuple[str, int]:
    """The figure, and its colour: 1 for green, -1 for red, 0 for none."""
    if not (row.base and row.head and units.usable(row.base.mean) and units.usable(row.head.mean)):
        return "", 0
    metric, higher_is_better = metric_of(report)
    before, after = getattr(row.base, metric), getattr(row.head, metric)
    if not (units.usable(before) and (after == 0 or units.usable(after))):
        return "", 0
    percent = (after / before - 1) * 100
    colour = 1 if (percent > 0) == higher_is_better else -1
    return f"{percent:+.2f}", 0 if abs(percent) < 0.01 else colour
