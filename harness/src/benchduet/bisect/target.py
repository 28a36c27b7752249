"""The one number that a bisection follows: a benchmark's time, its memory or a metric."""

import math
from dataclasses import dataclass

from benchduet.errors import BenchduetError
from benchduet.judge import peaks
from benchduet.model import FINDINGS, JudgedMetric, Report, Row, Verdict

_ONE_SIDED = (Verdict.NEW, Verdict.REMOVED)


class Unmeasurable(Exception):
    """A commit does not build, or the benchmark does not run on it."""


@dataclass(frozen=True)
class Span:
    """The change from `old` to `new` with its interval, on a scale where changes add up."""

    old: str
    new: str
    size: float
    low: float
    high: float
    flagged: bool = False
    """The run called it `worsened` or `improved`."""
    start: float = 0
    """A metric's value at `old`, on that scale."""


@dataclass(frozen=True)
class Target:
    """As the run of the two ends measured it."""

    row: Row
    metric: JudgedMetric | None = None

    def __str__(self) -> str:
        own = f"`{self.metric.name}` of " if self.metric and not self.row.untimed else ""
        return f"{own}`{self.row.name}`"

    @property
    def verdict(self) -> Verdict:
        return (self.metric or self.row).verdict

    @property
    def threshold(self) -> str:
        if self.metric and self.metric not in self.row.metrics:
            return f"{peaks.MIN_RATIO - 1:.0%} and {peaks.MIN_BYTES >> 20} MiB"
        return f"{(self.metric or self.row).threshold:g}%"

    def span(self, old: str, new: str, row: Row) -> Span:
        """What another run's row says of it."""
        if not self.metric:
            if not row.ratio:
                raise Unmeasurable(_why_not(row))
            low, high = map(math.log, row.interval or (row.ratio, row.ratio))
            return Span(old, new, math.log(row.ratio), low, high, row.verdict in FINDINGS)
        for it in row.numbers:
            if it.name == self.metric.name and it.verdict not in _ONE_SIDED:
                start, end = (math.asinh(value / self._knee) for value in (it.base, it.head))
                size = end - start
                half = math.log(it.interval[1] / it.interval[0]) / 2 if it.interval else 0
                return Span(old, new, size, size - half, size + half, it.verdict in FINDINGS, start)
        raise Unmeasurable(f"It gives no `{self.metric.name}`. {_why_not(row)}")

    def numbers(self, span: Span) -> tuple[float, float]:
        """A metric's value at each end."""
        ends = (round(end, 10) for end in (span.start, span.start + span.size))
        old, new = (float(f"{self._knee * math.sinh(end):.8g}") or 0.0 for end in ends)
        return old, new

    def worded(self, span: Span) -> str:
        if not self.metric:
            return f"{math.expm1(span.size):+.1%}"
        old, new = self.numbers(span)
        return f"{new / old - 1:+.1%}" if min(old, new) > 0 else f"{new - old:+,.6g}"

    @property
    def _knee(self) -> float:
        """The scale is straight below it and logarithmic above, so that zero has a place."""
        assert self.metric
        ends = self.metric.base, self.metric.head
        return min(ends) / 1000 if min(ends) > 1e-30 else max(*map(abs, ends), 1e-30)


def targets_in(report: Report, name: str | None) -> list[Target]:
    """All that both ends measured, or what has this name, the clearest change first."""
    found = [Target(row) for row in report.benchmarks if row.ratio and not row.untimed]
    for row in report.benchmarks:
        found += [Target(row, it) for it in row.numbers if it.verdict not in _ONE_SIDED]
    if not found:
        causes = map(_why_not, report.benchmarks[:3])
        remedy = "Choose other ends, or another -k."
        raise BenchduetError(" ".join(["No benchmark ran on both ends.", *causes, remedy]))
    names = [it.metric.name if it.metric else "time" for it in found]
    if name and name not in names:
        known = ", ".join(f"`{it}`" for it in sorted(set(names)))
        raise BenchduetError(f"--metric: the two ends give no `{name}`. They give {known}.")
    wanted = (it for it, own in zip(found, names, strict=True) if own == (name or own))
    return sorted(wanted, key=_clarity, reverse=True)


def _clarity(target: Target) -> tuple[bool, bool, bool, bool, float]:
    """Regressions, then gains; of those a time before a metric; then the surely largest."""
    change, verdict = target.span("", "", target.row), target.verdict
    sure = max(change.low, -change.high) if change.flagged else abs(change.size)
    timed = target.metric is None
    return verdict is Verdict.WORSENED, change.flagged, verdict != Verdict.UNCHANGED, timed, sure


def _why_not(row: Row) -> str:
    return " ".join([f"`{row.name}` is {row.verdict.value}.", *row.notes])
