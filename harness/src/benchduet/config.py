"""The settings under `[tool.benchduet]`."""

import datetime
import re
import sys
from fnmatch import fnmatchcase
from pathlib import Path

import msgspec

from benchduet.errors import BenchduetError
from benchduet.model import DEFAULT_THRESHOLD

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib


class _Table(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, rename="kebab"):
    pass


class Override(_Table, frozen=True, kw_only=True):
    match: str
    threshold: float


class Accept(_Table, frozen=True, kw_only=True):
    match: str
    reason: str
    up_to: float | None = None
    until: datetime.date | None = None


class Settings(_Table, frozen=True, kw_only=True):
    suite: tuple[str, ...] = ()
    pytest_args: tuple[str, ...] = ()
    env: dict[str, str] = {}
    build: str | None = None
    install: str | None = None
    dependency_files: tuple[str, ...] = ()
    threshold: float = DEFAULT_THRESHOLD
    title: str | None = None
    budget: str | None = None
    timeout: str = "10m"
    benchmarks_from: str = "head"
    pin: bool = True
    threads: int | None = None
    store: str = "results"
    override: tuple[Override, ...] = ()
    accept: tuple[Accept, ...] = ()

    def threshold_for(self, id: str, name: str) -> float:
        """The last override that matches, else the general threshold."""
        for rule in reversed(self.override):
            if matches(rule.match, id, name):
                return rule.threshold
        return self.threshold


def matches(pattern: str, id: str, name: str) -> bool:
    return any(text == pattern or fnmatchcase(text, pattern) for text in (id, name))


def parse_settings(data: bytes, origin: str) -> Settings:
    """Reads the bytes of a `pyproject.toml`; `origin` names it in errors."""
    try:
        table = tomllib.loads(data.decode("utf-8-sig")).get("tool", {}).get("benchduet", {})
        return msgspec.convert(table, Settings)
    except (ValueError, msgspec.ValidationError) as error:
        raise BenchduetError(f"{origin}: {error}. Correct [tool.benchduet].") from error


def find_settings(directory: Path) -> Path | None:
    """The nearest `pyproject.toml` at or above `directory`, within its repository."""
    for folder in (directory, *directory.parents):
        if (folder / "pyproject.toml").is_file():
            return folder / "pyproject.toml"
        if (folder / ".git").exists():
            break
    return None


def load_settings(directory: Path) -> Settings:
    file = find_settings(directory)
    return parse_settings(file.read_bytes(), str(file)) if file else Settings()


def parse_duration(text: str, option: str) -> float:
    """Seconds in `90s`, `20m` or `1h`."""
    found = re.fullmatch(r"(\d+(?:\.\d+)?)\s*([smh]?)", text.strip())
    if not found or float(found[1]) <= 0:
        raise BenchduetError(f"{option}: {text!r} is not a time. Write it as 90s, 20m or 1h.")
    return float(found[1]) * {"": 1, "s": 1, "m": 60, "h": 3600}[found[2]]
