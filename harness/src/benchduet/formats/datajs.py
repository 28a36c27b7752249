"""Reads the `data.js` in which github-action-benchmark keeps its history."""

import re
from dataclasses import dataclass
from typing import Any

import msgspec

from benchduet.errors import BenchduetError
from benchduet.formats.dates import from_milliseconds
from benchduet.formats.document import decode_document, decode_or, unpacked
from benchduet.formats.results import MAX_BYTES, Measured, Result, device_named
from benchduet.formats.tools import fields
from benchduet.model import Side, Timing
from benchduet.worker.messages import Metric

_START = re.compile(r"\s*window\.BENCHMARK_DATA\s*=\s*")
_TIME = re.compile(r"(ps|ns|us|µs|μs|ms|s)(?:ec(?:ond)?s?)?(?:/(?:op|iter))?")
_RATE = re.compile(r"(?:iter|ops?)/s(?:ec)?|hz")
_PER_TIME = re.compile(r"/(?:[nuµμm]?s|sec|second|min)$")
_SECONDS = {"ps": 1e-12, "ns": 1e-9, "us": 1e-6, "µs": 1e-6, "μs": 1e-6, "ms": 1e-3, "s": 1.0}


class _Commit(msgspec.Struct):
    id: str
    timestamp: str | None = None
    url: str | None = None


class _Bench(msgspec.Struct):
    name: str
    value: Any = None
    unit: Any = None


class _Entry(msgspec.Struct):
    commit: _Commit
    benches: list[_Bench]
    date: float | None = None
    tool: Any = None


class _Data(msgspec.Struct, rename="camel"):
    entries: dict[str, list[msgspec.Raw]]
    repo_url: str | None = None


@dataclass(frozen=True)
class DataJs:
    charts: dict[str, list[Result]]
    """By the `name` that the action was given."""
    repository: str | None
    notices: tuple[str, ...]


def decode_datajs(data: bytes, origin: str) -> DataJs | None:
    """`None` for a file of another kind."""
    text = unpacked(data, origin, MAX_BYTES)
    if not (start := _START.match(text)):
        return None
    try:
        whole = decode_document(text[start.end() :].rstrip().removesuffix(";"), origin, _Data)
    except msgspec.DecodeError as error:
        raise BenchduetError(
            f"{origin} is not a data.js of github-action-benchmark: {error}. "
            "Name the file from its gh-pages branch, such as dev/bench/data.js."
        ) from error
    charts: dict[str, list[Result]] = {}
    repository, runs_lost, values_lost = whole.repo_url, 0, 0
    for chart, entries in whole.entries.items():
        for raw in entries:
            entry: _Entry | None = decode_or(raw, _Entry, None)
            if entry is None:
                runs_lost += 1
                continue
            result = _result(entry, chart)
            values_lost += len(entry.benches) - len(result.benchmarks)
            if result.benchmarks:
                charts.setdefault(chart, []).append(result)
            repository = repository or (entry.commit.url or "").rpartition("/commit/")[0] or None
    if not charts:
        raise BenchduetError(f"{origin} holds no run with a value that is a number.")
    lost = ((runs_lost, "Malformed runs"), (values_lost, "Values that are repeated or unusable"))
    notices = tuple(f"{what} in {origin} were left out: {count}." for count, what in lost if count)
    return DataJs(charts, repository, notices)


def _result(entry: _Entry, chart: str) -> Result:
    return Result(
        side=Side(
            label=chart,
            commit=fields.commit_id(entry.commit.id),
            committed=entry.commit.timestamp,
        ),
        started=from_milliseconds(entry.date),
        device=device_named(chart),
        benchmarks=tuple(_rows(entry)),
    )


def _rows(entry: _Entry) -> list[Measured]:
    """Of two values of one name, a time wins, and then the later."""
    names = {bench.name for bench in entry.benches}
    rows: dict[str, Measured] = {}
    for bench in entry.benches:
        # Go's further figures follow the unit, and newer files repeat each under its own name.
        unit, _, further = (fields.text(bench.unit) or "").strip().partition("\t")
        if further and f"{bench.name} - {unit}" in names:
            continue
        row, earlier = _row(bench, unit, entry.tool), rows.get(bench.name)
        if row and (row.timing or not (earlier and earlier.timing)):
            rows[bench.name] = row
    return list(rows.values())


def _row(bench: _Bench, unit: str, tool: object) -> Measured | None:
    if (value := fields.number(bench.value)) is None:
        return None
    if time := _TIME.fullmatch(unit.lower()):
        seconds = value * _SECONDS[time[1]]
    elif _RATE.fullmatch(unit.lower()):
        seconds = 1 / value if value else 0
    else:
        # Only the custom tools state a direction. The others' rates are known by their units.
        rate = tool != "customSmallerIsBetter" and _PER_TIME.search(unit)
        higher = tool == "customBiggerIsBetter" or rate
        number = Metric(bench.name, value, unit, "higher" if higher else "lower")
        return Measured(id=bench.name, name="", number=number)
    return Measured(id=bench.name, name="", timing=Timing(mean=seconds)) if seconds > 0 else None
