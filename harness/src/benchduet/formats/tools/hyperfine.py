"""Reads what `hyperfine --export-json` writes, in its versions 1 and 2."""

from collections import Counter
from typing import Any

import msgspec

from benchduet.formats.document import check_rows, decode_document
from benchduet.formats.measured import Measured, Result
from benchduet.formats.tools import fields
from benchduet.model import LONGEST, Side, Timing

_WALL = "time_wall_clock"


class _Summary(msgspec.Struct):
    mean: Any = None
    stddev: Any = None
    median: Any = None
    min: Any = None
    max: Any = None
    count: Any = None


class _Command(_Summary):
    command: Any = None
    parameters: dict[str, Any] = {}
    # Version 1, in which it is its own summary, and a name replaces the command.
    parameter: Any = None
    user: Any = None
    system: Any = None
    times: list[Any] | None = None
    memory_usage_byte: list[Any] | None = None
    exit_codes: list[Any] = []
    # Version 2, in which each quantity has a summary, and a value in every measurement.
    name: Any = None
    summary: dict[str, _Summary | None] = {}
    measurements: list[dict[str, Any]] = []

    @property
    def title(self) -> str:
        return fields.text(self.name) or fields.text(self.command) or ""

    def each(self, quantity: str) -> list[Any]:
        return [_value(run[quantity]) for run in self.measurements if quantity in run]


class _Document(msgspec.Struct):
    results: list[_Command]
    metadata: dict[str, Any] = {}


def read_hyperfine(text: str, origin: str, label: str) -> Result:
    document = decode_document(text, origin, _Document)
    check_rows(len(document.results), origin)
    counts = Counter(it.title for it in document.results)
    return Result(
        tool="hyperfine",
        side=Side(label=label),
        started=fields.text(document.metadata.get("start_time")),
        benchmarks=tuple(_measured(it, alike=counts[it.title] > 1) for it in document.results),
    )


def _value(given: Any) -> Any:
    return given.get("value") if isinstance(given, dict) else given


def _measured(it: _Command, *, alike: bool) -> Measured:
    """Commands are `alike` where only `--prepare` or `--setup` uses a parameter."""
    given = [f"{name}={_value(value)}" for name, value in it.parameters.items()] or [it.parameter]
    id = f"{it.title}[{', '.join(map(str, given))}]" if alike and any(given) else it.title
    # Only `--ignore-failure` lets these into the file. Without a code, a signal ended it.
    codes = [code for code in it.exit_codes + it.each("exit_code") if code not in (0, "0")]
    failure = None
    if codes:
        failure = "ended by a signal" if codes[0] is None else f"exit code {codes[0]!s:.20}"
    others = {"user": [it.user], "system": [it.system], "memory_usage_byte": it.memory_usage_byte}
    others |= {name: [own.median] for name, own in it.summary.items() if own and name != _WALL}
    timing = _timing(it.summary.get(_WALL) or it, it.times or it.each(_WALL))
    return Measured(
        id=id,
        name=id,
        extra_info=fields.medians(others),
        timing=timing,
        problem=None if timing else fields.NO_TIME,
        failure=failure,
    )


def _timing(summary: _Summary, times: list[Any]) -> Timing | None:
    """The summary comes first: with the shell's start taken off, a single time may be 0."""
    if not (mean := fields.seconds(summary.mean)):
        return fields.timing_of(times, 1) if summary.mean is None else None
    return Timing(
        mean=mean,
        min=fields.seconds(summary.min),
        max=fields.seconds(summary.max),
        median=fields.seconds(summary.median),
        stddev=fields.number(summary.stddev, 0, LONGEST),
        rounds=len(times) or fields.count(summary.count),
        iterations=1,
        samples=fields.thinned(times),
    )
