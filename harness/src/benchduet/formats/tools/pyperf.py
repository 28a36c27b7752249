"""Reads what pyperf and pyperformance write with `--output`."""

from typing import Any

import msgspec

from benchduet.errors import BenchduetError
from benchduet.formats.document import check_rows, decode_document
from benchduet.formats.measured import Measured, Result
from benchduet.formats.tools import fields
from benchduet.model import Side

_UNITS = {"byte": "bytes", "integer": ""}


class _Process(msgspec.Struct):
    """One that only calibrates has warm-ups and no values."""

    metadata: dict[str, Any] = {}
    values: list[Any] = []
    samples: list[Any] = []
    """The name of `values` in the format's version 5."""


class _Benchmark(msgspec.Struct):
    runs: list[_Process] = []
    metadata: dict[str, Any] = {}
    common_metadata: dict[str, Any] = {}


class _Document(msgspec.Struct):
    benchmarks: list[_Benchmark]
    metadata: dict[str, Any] | None = None
    version: Any = "1.0"


def read_pyperf(text: str, origin: str, label: str) -> Result:
    document = decode_document(text, origin, _Document)
    if document.version not in ("1.0", 1, 6, 5):
        raise BenchduetError(
            f"{origin} has version {document.version!r:.20} of pyperf's format, and this benchduet "
            "reads 1.0, 6 and 5."
        )
    check_rows(len(document.benchmarks), origin)

    def about(key: str, benchmark: _Benchmark, process: int = -1) -> object:
        """pyperf moves a value up to the highest level at which all share it."""
        own = benchmark.runs[process].metadata if benchmark.runs else {}
        levels = own, benchmark.metadata, benchmark.common_metadata, document.metadata or {}
        return next((level[key] for level in levels if key in level), None)

    rows = []
    for it in document.benchmarks:
        name, unit = fields.text(about("name", it)) or "", fields.text(about("unit", it))
        values = [value for run in it.runs for value in run.values or run.samples]
        if unit in (None, "second"):
            loops, inner = (fields.count(about(key, it)) or 1 for key in ("loops", "inner_loops"))
            timing = fields.timing_of(values, fields.count(loops * inner))
            problem = None if timing else fields.NO_TIME if values else "it has no values"
            rows.append(Measured(id=name, name=name, timing=timing, problem=problem))
        else:
            rows.append(_counted(name, values, _UNITS.get(unit or "", unit or "")))
    first = document.benchmarks[0]
    machine = fields.machine(
        about("cpu_model_name", first),
        about("cpu_count", first),
        fields.first_word(about("platform", first)),
        fields.first_word(about("python_version", first)),
    )
    return Result(
        tool="pyperf",
        side=Side(
            label=label,
            commit=fields.commit_id(about("commit_id", first)),
            committed=fields.utc(about("commit_date", first)),
            machine=machine,
        ),
        started=fields.text(about("date", first, 0)),
        benchmarks=tuple(rows),
    )


def _counted(name: str, values: list[Any], unit: str) -> Measured:
    if not (number := fields.metric_of(name, values, unit)):
        return Measured(id=name, name=name, problem=fields.NO_NUMBER)
    shares = [(fields.number(it) or 0) / (number.value or 1) for it in values]
    return Measured(id=name, name=name, number=number, scatter=fields.timing_of(shares))
