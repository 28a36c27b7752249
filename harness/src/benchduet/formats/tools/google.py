"""Reads what Google Benchmark writes with `--benchmark_out` or `--benchmark_format=json`."""

import re
from dataclasses import replace
from typing import Any

import msgspec

from benchduet.formats.document import check_rows, decode_document
from benchduet.formats.measured import Measured, Result
from benchduet.formats.tools import fields
from benchduet.model import LONGEST, Side, Timing

_Entry = dict[str, Any]

_SECONDS = {"ns": 1e-9, "us": 1e-6, "ms": 1e-3, "s": 1.0}
_OLD_AGGREGATE = re.compile(r"(.+)_(mean|median|stddev|BigO|RMS)")
_NO_COUNTERS = {
    *("name", "run_name", "run_type", "family_index", "per_family_instance_index", "threads"),
    *("repetitions", "repetition_index", "iterations", "real_time", "cpu_time", "label"),
}
_FEWEST_REPETITIONS = 3
"""With fewer, they say nothing of their spread."""


class _Document(msgspec.Struct):
    benchmarks: list[_Entry]
    context: dict[str, Any] = {}


def read_google(text: str, origin: str, label: str) -> Result:
    document = decode_document(text, origin, _Document)
    check_rows(len(document.benchmarks), origin)
    names = {fields.text(entry.get("name")) for entry in document.benchmarks}
    groups: dict[tuple[str, object, object], dict[str, list[_Entry]]] = {}
    for entry in document.benchmarks:
        name, aggregate = _named(entry, names)
        if aggregate not in ("BigO", "RMS"):  # A fit to the other rows, and no measurement.
            family, instance = entry.get("family_index"), entry.get("per_family_instance_index")
            key = name, fields.count(family), fields.count(instance)
            groups.setdefault(key, {}).setdefault(aggregate, []).append(entry)
    context = document.context
    return Result(
        tool="Google Benchmark",
        side=Side(label=label, machine=fields.machine(cores=context.get("num_cpus"))),
        started=_date(fields.text(context.get("date"))),
        benchmarks=tuple(_measured(name, group) for (name, *_), group in groups.items()),
    )


def _date(text: str | None) -> str | None:
    """The first releases wrote `2015/03/17-18:40:25`."""
    return text and re.sub(r"^(\d{4})/(\d\d)/(\d\d)[- ]", r"\1-\2-\3 ", text)


def _named(entry: _Entry, names: set[str | None]) -> tuple[str, str]:
    """Its benchmark, and which aggregate it is, if any. Before 1.5, only a suffix says so."""
    name = fields.text(entry.get("name")) or ""
    aggregate = fields.text(entry.get("aggregate_name"))
    if aggregate or entry.get("run_type") == "iteration":
        return fields.text(entry.get("run_name")) or name, aggregate or ""
    old = _OLD_AGGREGATE.fullmatch(name)
    if old and (f"{old[1]}_stddev" in names or f"{old[1]}_RMS" in names):
        return old[1], old[2]
    return name, ""


def _measured(name: str, group: dict[str, list[_Entry]]) -> Measured:
    row = Measured(id=name, name=name)
    repetitions = group.get("", [])
    for entry in repetitions:
        if entry.get("error_occurred") is True:
            return replace(row, failure=fields.text(entry.get("error_message")) or "no message")
        if entry.get("skipped") is True:
            return replace(row, skip=fields.text(entry.get("skip_message")) or "no message")
    timing = _of_repetitions(repetitions) if repetitions else _of_aggregates(group)
    return replace(
        row,
        extra_info=_counters(repetitions or group.get("mean", [])),
        timing=timing,
        problem=None if timing else fields.NO_TIME,
    )


def _seconds(entry: _Entry, key: str = "real_time") -> float | None:
    value, unit = fields.number(entry.get(key)), _SECONDS.get(str(entry.get("time_unit", "ns")))
    return None if value is None or not unit else value * unit


def _of_repetitions(entries: list[_Entry]) -> Timing | None:
    iterations = fields.count(entries[0].get("iterations"))
    timing = fields.timing_of([_seconds(entry) for entry in entries], iterations)
    if not timing or len(entries) >= _FEWEST_REPETITIONS:
        return timing
    # The default: the mean of many calls, with nothing on their spread.
    return Timing(mean=timing.mean, rounds=iterations and iterations * len(entries))


def _of_aggregates(group: dict[str, list[_Entry]]) -> Timing | None:
    """All that `--benchmark_report_aggregates_only` leaves."""
    mean, median, stddev = (group.get(kind, [{}])[0] for kind in ("mean", "median", "stddev"))
    if not (seconds := fields.seconds(_seconds(mean))):
        return None
    rounds = fields.count(mean.get("repetitions"))
    if (rounds or 0) < _FEWEST_REPETITIONS:
        return Timing(mean=seconds)
    spread = fields.number(_seconds(stddev), 0, LONGEST)
    return Timing(
        mean=seconds, median=fields.seconds(_seconds(median)), stddev=spread, rounds=rounds
    )


def _counters(entries: list[_Entry]) -> dict[str, float]:
    """With the CPU's seconds, since only the wall's are a row's time."""
    values: dict[str, list[object]] = {"cpu_time": [_seconds(it, "cpu_time") for it in entries]}
    for entry in entries:
        for name, value in entry.items():
            if name not in _NO_COUNTERS:
                values.setdefault(name, []).append(value)
    return fields.medians(values)
