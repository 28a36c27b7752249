"""Reads a file of asv's results folder: one commit, on one machine, in one environment."""

import math
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from itertools import product
from pathlib import Path
from typing import Any

import msgspec

from benchduet.errors import BenchduetError
from benchduet.formats.dates import from_milliseconds
from benchduet.formats.document import MIB, check_rows, decode_document, read_bytes, unpacked
from benchduet.formats.measured import Measured, Result
from benchduet.formats.tools import fields
from benchduet.model import LONGEST, Side, Timing

_INDEX = "benchmarks.json"
_INDEX_BYTES = 64 * MIB
_NAMES_BYTES = 64 * MIB
_TIME = re.compile(r"time(raw)?_|Time(raw)?[A-Z_]")
_MEMORY = re.compile(r"(peak)?mem_|(Peak)?Mem[A-Z_]")
_QUARTILES = 1.349  # The standard deviations between a normal distribution's.


class _Document(msgspec.Struct):
    results: dict[str, Any]
    result_columns: list[str] | None = None
    """From the format's version 2, in asv 0.5."""
    version: Any = None
    commit_hash: Any = None
    date: Any = None
    env_name: Any = None
    params: dict[str, Any] = {}
    python: Any = None
    requirements: dict[str, Any] = {}
    started_at: dict[str, Any] = {}
    benchmark_version: dict[str, Any] = {}


def is_asv_companion(file: Path) -> bool:
    """Whether it is one of the files that describe asv's results, and hold none."""
    if file.name == _INDEX:
        return bool(_described(file))
    return file.name == "machine.json" and bool(_index(file))


def read_asv(text: str, origin: str, label: str, path: Path | None) -> Result:
    document = decode_document(text, origin, _Document, spelt=True)
    if (version := fields.number(document.version) or 0) > 2:
        raise BenchduetError(
            f"{origin} has version {version:g} of asv's format, and this benchduet reads "
            "up to 2. Upgrade benchduet."
        )
    entries = {name: _columns(document, name) for name in document.results}
    _check_size(entries, origin)
    index = _index(path) if path else {}
    rows = [row for name, it in entries.items() for row in _rows(name, it, index.get(name))]
    starts = [from_milliseconds(fields.number(it.get("started_at"))) for it in entries.values()]
    about = document.params.get
    # Of an existing environment, asv records the interpreter's path.
    python = re.fullmatch(r"(pypy)?[\d.]+t?", str(document.python))
    system = fields.first_word(about("os"))
    return Result(
        tool="asv",
        side=Side(
            label=label,
            commit=fields.commit_id(document.commit_hash),
            committed=from_milliseconds(fields.number(document.date)),
            machine=fields.machine(about("cpu"), about("num_cpu"), system, python and python[0]),
            packages={name: it for name, it in document.requirements.items() if fields.text(it)},
        ),
        started=min(filter(None, starts), default=None),
        benchmarks=tuple(rows),
        architecture=fields.text(about("arch")),
        environment=fields.text(document.env_name),
    )


def _columns(document: _Document, name: str) -> dict[str, Any]:
    """`params` is a list of lists. The others that are lists have a value for each combination."""
    entry = document.results[name]
    if document.result_columns:  # A row ends at its last value that is not null.
        columns = dict(zip(document.result_columns, _listed(entry), strict=False))
    else:
        columns = dict(entry) if isinstance(entry, dict) else {"result": entry}
        stats = [it if isinstance(it, dict) else {} for it in _listed(columns.get("stats"))]
        for key in ("q_25", "q_75", "number", "repeat"):
            columns[f"stats_{key}"] = [it.get(key) for it in stats]
        columns["version"] = document.benchmark_version.get(name)
        columns["started_at"] = document.started_at.get(name)
    params = [list(map(str, _listed(values))) for values in _listed(columns.get("params"))]
    return columns | {"params": params}


def _listed(value: object) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def _check_size(entries: dict[str, dict[str, Any]], origin: str) -> None:
    """A few parameters multiply to more rows than the file has bytes."""
    rows = letters = 0
    for name, columns in entries.items():
        count = int(min(1e15, math.prod(float(len(values) or 1) for values in columns["params"])))
        longest = (max(map(len, values), default=0) + 2 for values in columns["params"])
        rows, letters = rows + count, letters + count * (len(name) + sum(longest))
    check_rows(rows, origin)
    if letters > _NAMES_BYTES:
        raise BenchduetError(
            f"{origin} is too large: its benchmarks' names, with their parameters, are over the "
            f"limit of {_NAMES_BYTES // MIB} MiB. Give the parameters a shorter `repr`."
        )


def _index(path: Path) -> dict[str, dict[str, Any]]:
    """asv keeps it one folder up. Whoever copies results elsewhere puts it beside them."""
    return _described(path.parent / _INDEX) or _described(path.resolve().parent.parent / _INDEX)


def _described(file: Path) -> dict[str, dict[str, Any]]:
    """Nothing, if it is another tool's file of that name."""
    with suppress(BenchduetError):
        if file.is_file():
            return _descriptions(read_bytes(file, _INDEX_BYTES))
    return {}


@lru_cache(maxsize=2)  # A folder has one of these for thousands of results.
def _descriptions(data: bytes) -> dict[str, dict[str, Any]]:
    whole = decode_document(unpacked(data, _INDEX, _INDEX_BYTES), _INDEX, dict[str, Any])
    if isinstance(whole.get("benchmarks"), list):  # pyperf's `metadata` has a unit too.
        return {}
    return {name: it for name, it in whole.items() if isinstance(it, dict) and "unit" in it}


def _unit(name: str, columns: dict[str, Any], indexed: dict[str, Any] | None) -> str | None:
    """`None` for a time."""
    if indexed:
        unit = fields.text(indexed["unit"]) or ""
        timed = indexed.get("type") == "time" or _TIME.match(name.rpartition(".")[2])
        return None if timed and unit == "seconds" else "" if unit == "unit" else unit
    function = name.rpartition(".")[2]
    if _MEMORY.match(function):
        return "bytes"
    # `benchmark_name` may leave no prefix, and only times have statistics.
    return None if _TIME.match(function) or any(_listed(columns.get("stats_repeat"))) else ""


def _rows(name: str, columns: dict[str, Any], indexed: dict[str, Any] | None) -> Iterator[Measured]:
    unit = _unit(name, columns, indexed)
    lists = {key: _listed(value) for key, value in columns.items()}
    for at, combination in enumerate(product(*columns["params"])):
        own = {key: values[at] for key, values in lists.items() if at < len(values)}
        id = f"{name}[{', '.join(combination)}]" if combination else name
        row = Measured(id=id, name=id, version=fields.text(columns.get("version")))
        value = own.get("result")
        if value is None:
            yield replace(row, failure="asv recorded no result")
        elif value == "NaN":
            yield replace(row, skip="asv recorded a skip")
        elif unit is None:
            timing = _timing(own)
            yield replace(row, timing=timing, problem=None if timing else fields.NO_TIME)
        else:
            number = fields.metric_of(name.rpartition(".")[2], [value], unit)
            yield replace(row, number=number, problem=None if number else fields.NO_NUMBER)


def _timing(own: dict[str, Any]) -> Timing | None:
    """asv saves a median and quartiles, which stand in for the mean and the deviation."""
    if not (median := fields.seconds(own["result"])):
        return None
    low, high = (fields.number(own.get(f"stats_q_{at}"), 0, LONGEST) for at in (25, 75))
    return Timing(
        mean=median,
        median=median,
        stddev=None if low is None or high is None else abs(high - low) / _QUARTILES,
        rounds=fields.count(own.get("stats_repeat")),
        iterations=fields.count(own.get("stats_number")),
        samples=fields.thinned(_listed(own.get("samples"))),
    )
