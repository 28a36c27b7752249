"""What a report must hold beyond its types, so that no renderer divides by zero or overflows."""

from collections.abc import Iterable, Iterator

from benchduet.formats.timings import LONGEST, SHORTEST
from benchduet.model import Report, Row

_LARGEST = 1e40  # Above the longest time over the shortest, with the widest interval.
_MOST_SHARDS = 10_000

_Check = tuple[str, Iterable[float | None], float, float]
"""A field, its values, and the least and the most that each may be."""


def first_fault(report: Report) -> str | None:
    if fault := _out_of_range(_report_checks(report)):
        return fault
    for index, row in enumerate(report.benchmarks):
        if fault := _out_of_range(_row_checks(row)):
            return f"in benchmarks[{index}], {fault}"
    return None


def _out_of_range(checks: Iterable[_Check]) -> str | None:
    for name, values, least, most in checks:
        for value in values:
            if value is not None and not least <= value <= most:
                return f"{name} holds {str(value)[:30]}, which is outside {least:g} to {most:g}"
    return None


def _report_checks(report: Report) -> Iterator[_Check]:
    yield "format_version", [report.format_version], 1, _LARGEST
    yield "threshold", [report.threshold], 0, _LARGEST
    yield "seconds", [report.seconds], 0, LONGEST
    if shard := report.shard:
        yield "shard.count", [shard.count], 1, _MOST_SHARDS
        yield "shard.index", [shard.index], 1, shard.count
        yield "shard.total", [shard.total], 0, _LARGEST
    if reach := report.reach:
        for indices in (reach.shared, *reach.rows.values()):
            yield "reach", indices, 0, len(reach.functions) - 1


def _row_checks(row: Row) -> Iterator[_Check]:
    yield "ratio", [row.ratio], 1 / _LARGEST, _LARGEST
    yield "pairs", row.pairs, 1 / _LARGEST, _LARGEST
    yield "trend", row.trend, 1 / _LARGEST, _LARGEST
    yield "threshold", [row.threshold], 0, _LARGEST
    yield "seconds", [row.seconds], 0, LONGEST
    if row.interval:
        yield "interval", row.interval, 1 / _LARGEST, _LARGEST
        yield "interval", row.interval[1:], row.interval[0], _LARGEST
    for name, timing in (("base", row.base), ("head", row.head)):
        if timing:
            yield f"{name}.mean", [timing.mean], SHORTEST, LONGEST
            # A coarse clock can read zero for one round, though not for their mean.
            spread = (timing.min, timing.max, timing.median, timing.stddev, *timing.samples)
            yield name, spread, 0, LONGEST
            yield name, [timing.rounds, timing.iterations], 0, _LARGEST
    if row.accepted:
        yield "accepted.up_to", [row.accepted.up_to], 0, _LARGEST
    if memory := row.memory:
        parts = [size for sizes in memory.parts.values() for size in sizes]
        yield "memory", [memory.base, memory.head, *parts], 0, _LARGEST
    for evidence in row.evidence:
        yield "evidence", [evidence.line, evidence.base, evidence.head], -_LARGEST, _LARGEST
