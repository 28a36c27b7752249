"""The settings under `[tool.benchduet]`."""

import datetime
import difflib
import json
import re
import sys
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec

from benchduet.errors import BenchduetError
from benchduet.formats.decoding import as_text
from benchduet.ids.canonical import without_parameters
from benchduet.model import DEFAULT_THRESHOLD, OVERALL_THRESHOLD

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

MAX_BYTES = 4 << 20

_Text = Annotated[str, msgspec.Meta(pattern=r"\S")]
_Percent = Annotated[float, msgspec.Meta(ge=0, le=1e6)]
_SECONDS = {"": 1, "s": 1, "m": 60, "h": 3600}
_AMOUNT = r"(\d{1,9}(?:\.\d+)?)\s*"
_DURATIONS = ("budget", "timeout", "tests-budget")
_EXPECTED = {
    "suite": 'a list of paths, such as ["benchmarks"]',
    "pytest-args": 'a list of arguments, such as ["--ignore", "slow"]',
    "dependency-files": 'a list of paths, such as ["requirements.txt"]',
    "data": 'a list of paths, such as ["samples"]',
    "share": 'a list of paths, such as ["samples"]',
    "leave-out": 'a list of paths, such as ["checkpoints"]',
    "env": 'a table of names and texts, such as { MODE = "fast" }',
    "threshold": "a number of percent, 0 or more, such as 5",
    "up-to": "a number of percent, 0 or more, such as 20",
    "until": "a date, such as 2027-03-01",
    "budget": 'a time, such as "20m"',
    "timeout": 'a time, such as "10m"',
    "benchmarks-from": '"head", "base" or "each"',
    "pin": "true or false",
    "fork": "true or false",
    "threads": "a whole number, 1 or more",
    "jobs": "a whole number, 1 or more",
    "overall-threshold": "a number of percent, 0 or more, such as 2",
    "overall-gate": "true or false",
    "startup-gate": "true or false",
    "tests": "true or false",
    "tests-budget": 'a time, such as "5m"',
    "tests-threshold": "a number of percent, 0 or more, such as 25",
    "tests-gate": "true or false",
    "override": "tables, each under [[tool.benchduet.override]]",
    "accept": "tables, each under [[tool.benchduet.accept]]",
    "command": "tables, each under [[tool.benchduet.command]]",
    "metric": "tables, each under [[tool.benchduet.metric]]",
    "better": '"higher" or "lower"',
}


class _Table(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, rename="kebab"):
    pass


class Override(_Table, frozen=True, kw_only=True):
    match: _Text
    threshold: _Percent


class Accept(_Table, frozen=True, kw_only=True):
    match: _Text
    reason: _Text
    up_to: _Percent | None = None
    until: datetime.date | None = None


class Command(_Table, frozen=True, kw_only=True):
    name: _Text
    run: _Text
    prepare: _Text | None = None


class MetricRule(_Table, frozen=True, kw_only=True):
    name: _Text
    better: Literal["higher", "lower"]
    unit: str | None = None
    threshold: _Percent | None = None


_LISTS: dict[str, type[_Table]] = {
    "override": Override,
    "accept": Accept,
    "command": Command,
    "metric": MetricRule,
}


class Settings(_Table, frozen=True, kw_only=True):
    suite: tuple[_Text, ...] = ()
    pytest_args: tuple[str, ...] = ()
    env: dict[Annotated[str, msgspec.Meta(pattern=r"^[^=\x00]+$")], str] = {}
    build: str | None = None
    install: str | None = None
    dependency_files: tuple[_Text, ...] = ()
    data: tuple[_Text, ...] = ()
    share: tuple[_Text, ...] = ()
    leave_out: tuple[_Text, ...] = ()
    threshold: _Percent = DEFAULT_THRESHOLD
    title: _Text | None = None
    budget: str | None = None
    timeout: str = "10m"
    benchmarks_from: Literal["head", "base", "each"] = "head"
    pin: bool = True
    threads: Annotated[int, msgspec.Meta(ge=1, le=4096)] | None = None
    fork: bool = True
    jobs: Annotated[int, msgspec.Meta(ge=1, le=4096)] | None = None
    overall_threshold: _Percent = OVERALL_THRESHOLD
    overall_gate: bool = False
    startup_gate: bool = False
    tests: bool = False
    tests_budget: str = "2m"
    tests_threshold: _Percent = 25.0
    tests_gate: bool = False
    store: _Text = "results"
    override: tuple[Override, ...] = ()
    accept: tuple[Accept, ...] = ()
    command: tuple[Command, ...] = ()
    metric: tuple[MetricRule, ...] = ()

    def metric_for(self, *names: str) -> MetricRule | None:
        """The last that has one of these names: a number's own, or that of a row with no time."""
        rules = reversed(self.metric)
        return next((it for it in rules if any(matches(it.name, n, n) for n in names)), None)

    def threshold_for(self, id: str, name: str) -> float:
        """The last override that matches, else the general threshold."""
        for rule in reversed(self.override):
            if matches(rule.match, id, name):
                return rule.threshold
        return self.threshold


def matches(pattern: str, id: str, name: str) -> bool:
    """`*` and `?` are wildcards and brackets are not. A bare name covers all its parameters."""
    glob = pattern.replace("[", "[[]")
    texts = (name, id, id.partition("::")[2])
    return any(
        fnmatchcase(text, glob) or fnmatchcase(without_parameters(text), glob) for text in texts
    )


def parse_settings(data: bytes, origin: str) -> Settings:
    """Reads the bytes of a `pyproject.toml`; `origin` names it in errors."""
    tool = parse_toml(data, origin).get("tool")
    table = tool.get("benchduet", {}) if isinstance(tool, dict) else {}
    if not isinstance(table, dict):
        raise BenchduetError(f"{origin}: tool.benchduet is not a table. Write [tool.benchduet].")
    table = _loosened(table)
    _check_keys(table, Settings, f"{origin}: [tool.benchduet]")
    for key, kind in _LISTS.items():
        rules = table.get(key)
        for number, rule in enumerate(rules if isinstance(rules, list) else (), 1):
            if isinstance(rule, dict):
                _check_keys(rule, kind, f"{origin}: [[tool.benchduet.{key}]] number {number}")
    settings = msgspec.convert(table, Settings, strict=False)
    names = [command.name for command in settings.command]
    if twice := next((name for name in names if names.count(name) > 1), None):
        raise BenchduetError(f"{origin}: two commands are named `{twice}`. Rename one.")
    for key in _DURATIONS:
        if (text := getattr(settings, key.replace("-", "_"))) is not None:
            parse_duration(text, f"{origin}: `{key}` in [tool.benchduet]")
    return settings


def find_settings(directory: Path) -> Path | None:
    """The nearest `pyproject.toml` at or above `directory`, within its repository."""
    directory = directory.absolute()
    for folder in (directory, *directory.parents):
        if (folder / "pyproject.toml").is_file():
            return folder / "pyproject.toml"
        if (folder / ".git").exists():
            break
    return None


def load_settings(directory: Path) -> Settings:
    file = find_settings(directory)
    if file is None:
        return Settings()
    try:
        with file.open("rb") as stream:
            return parse_settings(stream.read(MAX_BYTES + 1), str(file))
    except OSError as error:
        raise BenchduetError(
            f"{file} cannot be read: {error.strerror}. Check its permissions."
        ) from error


def parse_duration(text: str, option: str) -> float:
    """Seconds in `90s`, `20m`, `1h30m` or a bare number."""
    plain = text.strip().lower()
    if re.fullmatch(rf"{_AMOUNT}|(?:{_AMOUNT}[smh]\s*)+", plain):
        parts = re.findall(rf"{_AMOUNT}([smh]?)", plain)
        if seconds := sum(float(amount) * _SECONDS[unit] for amount, unit in parts):
            return seconds
    raise BenchduetError(f"{option}: {text!r} is not a time. Write it as 90s, 20m or 1h.")


def parse_toml(data: bytes, origin: str, limit: int = MAX_BYTES) -> dict[str, Any]:
    if len(data) > limit:
        raise BenchduetError(f"{origin} is over the limit of {MAX_BYTES >> 20} MiB. Shorten it.")
    text = re.sub(r"\r(?:\r?\n)?", "\n", as_text(data, origin))
    try:
        return tomllib.loads(text)
    except RecursionError as error:
        raise BenchduetError(f"{origin} is nested too deeply. Flatten it.") from error
    except ValueError as error:
        # Escapes show a pasted no-break space or curly quote for what it is.
        found = re.search(r"at line (\d+)", str(error))
        line = ": " + ascii(text.split("\n")[int(found[1]) - 1][:120]) if found else ""
        raise BenchduetError(f"{origin} is not valid TOML: {error}{line}. Correct it.") from error


def _loosened(table: dict[str, Any]) -> dict[str, Any]:
    """Takes the short forms that can mean only one thing."""
    table = dict(table)
    for key in ("suite", "dependency-files", "data", "share", "leave-out"):
        if isinstance(table.get(key), str):
            table[key] = [table[key]]
    for key in _DURATIONS:
        if type(table.get(key)) in (int, float):
            table[key] = str(table[key])
    if isinstance(env := table.get("env"), dict):
        table["env"] = {name: str(it) if type(it) is int else it for name, it in env.items()}
    if table.get("pin") is True:  # Pinning whatever the benchmark does leaves room for one thread.
        table.setdefault("threads", 1)
    return table


def _check_keys(table: dict[str, Any], kind: type[_Table], place: str) -> None:
    fields = {field.encode_name: field for field in msgspec.structs.fields(kind)}
    for key, value in table.items():
        if key not in fields:
            raise BenchduetError(f"{place} has an unknown key `{key}`. {_hint(key, kind)}")
        try:
            if key in _LISTS:  # Each is checked by itself, to name its place.
                msgspec.convert(value, list[dict[str, Any]])
            else:
                msgspec.convert(value, fields[key].type, strict=False)
        except msgspec.ValidationError as error:
            shown = json.dumps(value, default=str, ensure_ascii=False)[:80]
            expected = _EXPECTED.get(key, "text in quotes, and not empty")
            raise BenchduetError(f"{place}: `{key}` is {shown}. Make it {expected}.") from error
    for key, field in fields.items():
        if field.required and key not in table:
            raise BenchduetError(f"{place} has no `{key}`. Add one.")


def _hint(key: str, kind: type[_Table]) -> str:
    known = kind.__struct_encode_fields__
    if key in Settings.__struct_encode_fields__:
        return "In TOML a key belongs to the header above it: move it up, under [tool.benchduet]."
    if nearest := difflib.get_close_matches(key.lower(), known, n=1):
        return f"Did you mean `{nearest[0]}`?"
    return f"The keys are {', '.join(known)}."
