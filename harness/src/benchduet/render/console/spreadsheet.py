"""A report as CSV: a line a benchmark, in seconds and bytes."""

import csv
import io
from collections.abc import Iterable

from benchduet.model import JudgedMetric, Report, Row, Verdict
from benchduet.render.numbers import BUILT_IN
from benchduet.render.text import defuse, plain

_STATISTICS = ("mean", "min", "max", "median", "stddev", "rounds")
HEADER = (
    *("id", "name", "group", "verdict", "ratio", "ratio_low", "ratio_high", "threshold"),
    *(f"{side}_{name}" for side in ("base", "head") for name in _STATISTICS),
    *("base_memory", "head_memory", "memory_verdict", "accepted", "notes", "evidence"),
)


def render_csv(report: Report) -> str:
    """Metrics come last, numbered: by name, each of asv's `track_` rows would add columns."""
    lines = [_further(row, report) for row in report.benchmarks]
    further = sorted({name: None for line in lines for name in line}, key=_section)
    return csv_table(
        [*HEADER, *further],
        (
            [*_values(row, report), *map(line.get, further)]
            for row, line in zip(report.benchmarks, lines, strict=True)
        ),
    )


def _section(column: str) -> tuple[bool, bool]:
    return not column.startswith("metric_"), not column.startswith("startup_")


def csv_table(header: Iterable[str], rows: Iterable[Iterable[object]]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(header)
    writer.writerows(map(_as_text, row) for row in rows)
    return defuse(text.getvalue())


def _values(row: Row, report: Report) -> tuple[object, ...]:
    memory = row.memory
    metrics = (*row.metrics, *row.startup, *report.startup)
    evidence = (*row.evidence, *(each for it in metrics for each in it.evidence))
    return (
        *(row.id, row.name, row.group, row.verdict.value, row.ratio),
        *(row.interval or (None, None)),
        row.threshold,
        *(getattr(side, name, None) for side in (row.base, row.head) for name in _STATISTICS),
        *((memory.base, memory.head, memory.verdict.value) if memory else (None, None, None)),
        row.accepted and row.accepted.reason,
        row.notes,
        " ".join(dict.fromkeys(it.text for it in evidence)),
    )


def _further(row: Row, report: Report) -> dict[str, object]:
    """The columns that not every report has. Each line repeats the project's start-up."""
    cells: dict[str, object] = {}
    # The suite's own metrics keep their numbers, whichever built-in ones a row has.
    metrics = sorted(row.metrics, key=lambda it: it.name in BUILT_IN)
    for prefix, listed in (("metric", metrics), ("startup", [*report.startup, *row.startup])):
        for number, metric in enumerate(listed, 1):
            cells |= {f"{prefix}_{number}_{name}": it for name, it in _metric(metric, row).items()}
    if it := row.conditions:
        cells |= {"strategy": it.strategy, "threads": it.threads, "pinned": it.pinned}
        cells["base_cores"], cells["head_cores"] = it.cores or (None, None)
    return cells


def _metric(it: JudgedMetric, row: Row) -> dict[str, object]:
    verdicts = it.verdict, row.verdict
    low, high = it.interval or (None, None)
    return {
        "name": it.name,
        "unit": it.unit,
        "better": it.better,
        "base": None if Verdict.NEW in verdicts else it.base,
        "head": None if Verdict.REMOVED in verdicts else it.head,
        "ratio": it.ratio,
        "ratio_low": low,
        "ratio_high": high,
        "verdict": it.verdict.value,
    }


def _as_text(value: object) -> object:
    """A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first."""
    if not isinstance(value, str | tuple):
        return value
    text = plain(value if isinstance(value, str) else " ".join(value))
    return f"'{text}" if text.lstrip().startswith(tuple("=+-@＝＋－＠")) else text
