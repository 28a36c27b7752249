"""Reads the wall times that `pytest --codspeed` saves in `.codspeed/`."""

import re
from typing import Any

import msgspec

from benchduet.errors import BenchduetError
from benchduet.formats.dates import from_milliseconds
from benchduet.formats.document import decode_document
from benchduet.formats.measured import Measured, Result
from benchduet.formats.tools import fields
from benchduet.ids.canonical import name_in
from benchduet.model import LONGEST, Side, Timing

_FILE_NAME = re.compile(r"results_(\d{13})\.json")
"""Its milliseconds are the run's only date."""


class _Benchmark(msgspec.Struct):
    uri: Any = None
    name: Any = None
    stats: Any = None


class _Python(msgspec.Struct):
    sysconfig: dict[str, Any] = {}
    dependencies: dict[str, Any] = {}


class _Document(msgspec.Struct):
    benchmarks: list[_Benchmark] | None = None
    python: _Python = msgspec.field(default_factory=_Python)


def read_codspeed(text: str, origin: str, label: str) -> Result:
    document = decode_document(text, origin, _Document)
    if document.benchmarks is None:
        raise BenchduetError(
            f"{origin} holds no timings: pytest-codspeed saves them in one mode only. "
            "Run it with `--codspeed --codspeed-mode walltime`."
        )
    python, dated = document.python, _FILE_NAME.search(label)
    return Result(
        tool="pytest-codspeed",
        side=Side(
            label=label,
            machine=fields.machine(python=python.sysconfig.get("py_version")),
            packages={name: it for name, it in python.dependencies.items() if fields.text(it)},
        ),
        started=from_milliseconds(int(dated[1])) if dated else None,
        benchmarks=tuple(map(_measured, document.benchmarks)),
    )


def _measured(it: _Benchmark) -> Measured:
    id = fields.text(it.uri) or fields.text(it.name) or ""
    timing = _timing(it.stats) if isinstance(it.stats, dict) else None
    problem = None if timing else fields.NO_TIME
    return Measured(id=id, name=name_in(id), timing=timing, problem=problem)


def _timing(stats: dict[str, Any]) -> Timing | None:
    def seconds(name: str) -> float | None:
        """They are per call, and not per round."""
        nanoseconds = fields.number(stats.get(f"{name}_ns"))
        return None if nanoseconds is None else nanoseconds / 1e9

    if not (mean := fields.seconds(seconds("mean"))):
        return None
    return Timing(
        mean=mean,
        min=fields.seconds(seconds("min")),
        max=fields.seconds(seconds("max")),
        median=fields.seconds(seconds("median")),
        stddev=fields.number(seconds("stdev"), 0, LONGEST),
        rounds=fields.count(stats.get("rounds")),
        iterations=fields.count(stats.get("iter_per_round")),
    )
