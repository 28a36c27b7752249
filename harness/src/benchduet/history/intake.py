"""Turns reports, saved results and `data.js` into runs for the store."""

import math
import statistics
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

import msgspec

from benchduet.config import Settings
from benchduet.errors import BenchduetError
from benchduet.formats.datajs import decode_datajs
from benchduet.formats.document import read_bytes
from benchduet.formats.report import decode_report
from benchduet.formats.results import (
    MAX_BYTES,
    NotAResultError,
    Result,
    decode_result,
    result_files,
)
from benchduet.history.records import EPOCH, STORE_VERSION, Column, MetricColumns, Run
from benchduet.ids.canonical import name_in
from benchduet.judge.saved.numbers import numbers_of
from benchduet.model import JudgedMetric, Reach, Report, Row, Side, Verdict
from benchduet.secrets import without_secrets
from benchduet.worker.masking import mask, masker
from benchduet.worker.messages import Metric

_Number = TypeVar("_Number", Metric, JudgedMetric)
_Kind = tuple[str, str, str]
"""A metric's name, unit and better direction."""


@dataclass(frozen=True)
class Intake:
    runs: list[tuple[Run, Reach | None]]
    notices: list[str]


@dataclass(frozen=True)
class Unrecorded:
    """What the user says of results that do not say it themselves."""

    device: str | None = None
    commit: str | None = None
    committed: str | None = None


def read_runs(path: Path, settings: Settings, given: Unrecorded) -> Intake:
    """In a folder, a bad file costs only itself."""
    if not path.is_dir():
        return _read_file(path, path.name, settings, given)
    found, faults = Intake([], []), []
    for file in (*result_files(path), *sorted(path.rglob("data.js"))):
        label = (Path(path.resolve().name) / file.relative_to(path)).as_posix()
        try:
            part = _read_file(file, label, settings, given)
        except BenchduetError as error:
            faults.append(str(error))
        else:
            found.runs.extend(part.runs)
            found.notices.extend(part.notices)
    if not found.runs and not found.notices:
        cause = faults[0] if faults else "Name one with reports, results or a data.js."
        raise BenchduetError(f"The folder {path} holds no run. {cause}")
    found.notices.extend(f"A file was passed over: {fault}" for fault in faults)
    return found


def _read_file(path: Path, label: str, settings: Settings, given: Unrecorded) -> Intake:
    data = read_bytes(path, MAX_BYTES)
    if history := decode_datajs(data, str(path)):
        repository = history.repository and mask(history.repository)
        runs = [
            msgspec.structs.replace(run, source=mask(chart), repository=repository)
            for chart, results in history.charts.items()
            for run in (run_of_result(result, settings, given.device) for result in results)
        ]
        return Intake([(run, None) for run in runs], list(history.notices))
    try:
        result = decode_result(data, str(path), label, path)
    except NotAResultError:
        report = without_secrets(decode_report(data, str(path)))
        run, reach = run_of_report(report), report.reach
        notices = []
    else:
        run, reach = run_of_result(result, settings, given.device), None
        notices = [notice.text for notice in result.notices]
    if given.commit and not (run.head.commit or run.base):
        head = replace(run.head, commit=given.commit, committed=given.committed)
        run = msgspec.structs.replace(run, head=head)
    elif given.commit and not given.commit.startswith(run.head.commit or "?"):
        notices.append(f"{path} says itself what it measured, so --commit does not apply to it.")
    if not run.ids:
        return Intake([], [*notices, f"{path} holds no measurement, so it was not added."])
    return Intake([(run, reach)], [*notices, *_doubts(run, path)])


def _doubts(run: Run, path: Path) -> Iterator[str]:
    if run.head.dirty:
        yield f"{path} measured uncommitted changes, so no commit is blamed for what it shows."
    if run.date == EPOCH and not run.head.commit:
        yield (
            f"{path} has no date and no commit, so it has no place among the other runs. "
            "Add it with --commit REV."
        )


def run_of_result(result: Result, settings: Settings, device: str | None = None) -> Run:
    result = _with_masked_names(result)
    numbers = {row.id: numbers_of(row, settings) for row in result.benchmarks}
    rows = [row for row in result.benchmarks if (row.timing or numbers[row.id]) and not row.failure]
    return Run(
        store_version=STORE_VERSION,
        device=device or result.device,
        head=replace(result.side, label=""),  # The same run under another file name is one run.
        started=result.started,
        source=result.environment,
        ids=tuple(row.id for row in rows),
        names={row.id: row.name for row in rows if row.name not in ("", name_in(row.id))},
        seconds=_column((row.timing.mean if row.timing else None for row in rows), 5),
        metrics=tuple(
            MetricColumns(*kind, (), tuple(it.value for it in found), rows=at)
            for kind, at, found in _by_kind([numbers[row.id] for row in rows])
        ),
        versions={row.id: row.version[:8] for row in rows if row.version},
    )


def _with_masked_names(result: Result) -> Result:
    """A store is published, and a command or a parameter in a name may hold a secret."""
    masked = masker()
    rows = [
        replace(
            row,
            id=masked(row.id),
            name=masked(row.name),
            number=row.number and replace(row.number, name=masked(row.number.name)),
        )
        for row in result.benchmarks
    ]
    environment = result.environment and masked(result.environment)
    return replace(result, benchmarks=tuple(rows), environment=environment)


def run_of_report(report: Report) -> Run:
    """A report on saved files is stored as its head alone, since its sides took no turns."""

    def numbers(row: Row) -> list[JudgedMetric]:
        return [it for it in row.numbers if it.verdict is not Verdict.REMOVED]

    rows = [
        row
        for row in report.benchmarks
        if not row.unaffected and (row.head or row.ratio is not None or numbers(row))
    ]
    head = report.head or Side(label="")
    paired = report.method == "paired"
    run = Run(
        store_version=STORE_VERSION,
        device="cuda" if report.device == "cuda" else "cpu",
        head=head if paired else replace(head, label=""),
        started=report.started,
        repository=report.repository,
        ids=tuple(row.id for row in rows),
        names={row.id: row.name for row in rows if row.name != name_in(row.id)},
        seconds=_column((row.head.mean if row.head else None for row in rows), 5),
        metrics=tuple(_judged(*it, paired=paired) for it in _by_kind([*map(numbers, rows)])),
    )
    if not paired:
        return run
    return msgspec.structs.replace(
        run,
        base=report.base or Side(label=""),
        suite=report.suite,
        shard=report.shard,
        threads=report.threads,
        pin=report.pin,
        overall=report.overall,
        unaffected=sum(row.unaffected for row in report.benchmarks),
        ratios=_column((row.ratio for row in rows), 5),
        lows=_column((row.interval and row.interval[0] for row in rows), 4),
        highs=_column((row.interval and row.interval[1] for row in rows), 4),
        verdicts=tuple(row.verdict.value for row in rows),
        durations=_column((row.seconds for row in rows), 3),
        pairs=tuple(len(row.pairs) for row in rows),
        variances=_noise_column(map(_variance, rows)),
        standard_errors=_noise_column(row.standard_error for row in rows),
        evidence={row.id: tuple(it.text for it in row.evidence) for row in rows if row.evidence},
    )


def _variance(row: Row) -> float | None:
    return statistics.variance(map(math.log, row.pairs)) if len(row.pairs) > 1 else None


def _noise_column(values: Iterable[float | None]) -> Column:
    """Unlike a time or a ratio, these may be zero."""
    column = tuple(None if value is None else float(f"{value:.3g}") for value in values)
    return column if any(value is not None for value in column) else ()


def _by_kind(rows: list[list[_Number]]) -> Iterator[tuple[_Kind, tuple[int, ...], list[_Number]]]:
    """Each kind with its `MetricColumns.rows`, and their numbers."""
    kinds: dict[_Kind, dict[int, _Number]] = {}
    for index, row in enumerate(rows):
        for it in row:
            kinds.setdefault((it.name, it.unit, it.better), {})[index] = it
    for kind, found in sorted(kinds.items()):
        yield kind, tuple(found) if len(found) < len(rows) else (), list(found.values())


def _judged(
    kind: _Kind, rows: tuple[int, ...], found: list[JudgedMetric], *, paired: bool
) -> MetricColumns:
    head = tuple(it.head for it in found)
    if not paired:
        return MetricColumns(*kind, (), head, rows=rows)
    base = tuple(None if it.verdict is Verdict.NEW else it.base for it in found)
    return MetricColumns(*kind, base, head, tuple(it.verdict.value for it in found), rows)


def _column(values: Iterable[float | None], digits: int) -> Column:
    column = tuple(float(f"{v:.{digits}g}") if v and 1e-30 < v < 1e30 else None for v in values)
    return column if any(column) else ()
