"""Reads what pytest-benchmark saves, from version 2.5 on."""

import re
from typing import Any

import msgspec

from benchduet.formats.document import decode_or
from benchduet.formats.measured import Measured, Result
from benchduet.formats.tools import fields
from benchduet.ids.canonical import name_in
from benchduet.model import LONGEST, SHORTEST, Side, Timing

MAX_EXTRA_INFO = 64 * 1024

_Fields = dict[str, msgspec.Raw]
_ABSENT = msgspec.Raw()
_NUMBER = re.compile(rb"[\[,]\s*(\d+(?:\.\d+)?(?:[eE][+-]?\d+)?)")

_Other = list[msgspec.Raw] | str | float | bool | None
"""Whatever may stand where an object should, so that one bad row does not stop the decoder."""


class _Entry(msgspec.Struct):
    name: msgspec.Raw = _ABSENT
    fullname: msgspec.Raw = _ABSENT
    group: msgspec.Raw = _ABSENT
    extra_info: msgspec.Raw = _ABSENT
    stats: _Fields | _Other = None


class PytestDocument(msgspec.Struct):
    benchmarks: list[_Entry | _Other] | None = None
    machine_info: msgspec.Raw = _ABSENT
    commit_info: msgspec.Raw = _ABSENT
    datetime: msgspec.Raw = _ABSENT
    format_version: msgspec.Raw = _ABSENT

    @property
    def recognised(self) -> bool:
        """Google Benchmark, pyperf and others have a "benchmarks" list too."""
        return any(
            (it := _measured(row, False)).id and (row.fullname or it.timing)
            for row in self.benchmarks or ()
            if isinstance(row, _Entry)
        )


def read_pytest(document: PytestDocument, label: str, *, samples: bool) -> Result:
    entries = (row if isinstance(row, _Entry) else _Entry() for row in document.benchmarks or ())
    machine = decode_or(document.machine_info, dict[str, Any], {})
    commit = decode_or(document.commit_info, dict[str, Any], {})
    cpu = machine["cpu"] if isinstance(machine.get("cpu"), dict) else {}
    # py-cpuinfo renamed `brand` in version 6. The clock speed beside it changes from run to run.
    brand = cpu.get("brand_raw") or cpu.get("brand") or machine.get("cpu")
    about = map(machine.get, ("system", "python_version", "gpu"))
    return Result(
        side=Side(
            label=label,
            commit=fields.commit_id(commit.get("id")),
            dirty=commit.get("dirty") is True,
            committed=fields.utc(commit.get("time")),
            machine=fields.machine(brand, cpu.get("count"), *about),
        ),
        started=decode_or(document.datetime, str, ""),
        benchmarks=tuple(_measured(entry, samples) for entry in entries),
        architecture=fields.text(machine.get("machine")),
    )


def _measured(entry: _Entry, samples: bool) -> Measured:
    name = decode_or(entry.name, str, "")
    id = decode_or(entry.fullname, str, "") or name
    stats = entry.stats if isinstance(entry.stats, dict) else {}
    timing, extra = _timing(stats, samples), entry.extra_info
    return Measured(
        id=id,
        name=name or name_in(id),
        group=decode_or(entry.group, str, "") or None,
        extra_info=decode_or(extra, dict[str, Any], {}) if len(extra) <= MAX_EXTRA_INFO else {},
        timing=timing,
        problem=None if timing else fields.NO_TIME if stats else "it has no statistics",
    )


def _timing(stats: _Fields, samples: bool) -> Timing | None:
    def value(key: str) -> object:
        return decode_or(stats.get(key, _ABSENT), object, None)

    mean = fields.seconds(value("mean"))
    if "mean" not in stats and (ops := fields.number(value("ops"), 1 / LONGEST, 1 / SHORTEST)):
        mean = 1 / ops
    if mean is None:
        return None
    return Timing(
        mean=mean,
        min=fields.seconds(value("min")),
        max=fields.seconds(value("max")),
        median=fields.seconds(value("median")),
        stddev=fields.number(value("stddev"), 0, LONGEST),
        rounds=fields.count(value("rounds")),
        iterations=fields.count(value("iterations")),
        samples=_thinned(stats.get("data", _ABSENT)) if samples else (),
    )


def _thinned(raw: msgspec.Raw) -> tuple[float, ...]:
    """Picks samples at even steps through the text: parsing them all is most of a file's cost."""
    text = memoryview(raw)
    samples: list[float] = []
    position, step = 0, len(text) // fields.SAMPLES + 1
    while found := _NUMBER.search(text, position):
        position = found.start() + step
        if SHORTEST <= (sample := float(found[1])) <= LONGEST:
            samples.append(sample)
    return tuple(samples)
