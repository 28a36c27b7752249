"""Flags that several commands take, and the step from parsed flags to typed options."""

import argparse
import os
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import msgspec

from benchduet.config import Settings, load_settings
from benchduet.errors import BenchduetError

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

_Options = TypeVar("_Options", bound="DataclassInstance")


def typed(kind: type[_Options], args: argparse.Namespace) -> _Options:
    """The flags that are fields of `kind`. One that the command lacks keeps its default."""
    return kind(**{it.name: getattr(args, it.name) for it in fields(kind) if it.name in args})


@dataclass(frozen=True, kw_only=True)
class SettingFlags:
    """The flags that win over the setting of the same name."""

    threshold: float | None = None
    title: str | None = None
    budget: str | None = None
    timeout: str | None = None
    benchmarks_from: str | None = None
    tests: bool | None = None
    tests_budget: str | None = None

    def given(self) -> dict[str, object]:
        return {name: it for name, it in asdict(self).items() if it not in (None, "")}

    def settings(self) -> Settings:
        return msgspec.structs.replace(load_settings(Path.cwd()), **self.given())


def percent(text: str) -> float:
    """It is checked as the setting is, so the two have one bound."""
    try:
        return msgspec.convert({"threshold": float(text.removesuffix("%"))}, Settings).threshold
    except (ValueError, msgspec.ValidationError) as error:
        raise BenchduetError(
            f"--threshold: {text!r} is not a percentage of 0 or more, up to a million. "
            "Write it as 5."
        ) from error


def add_threshold(parser: argparse._ActionsContainer) -> None:
    meaning = "the smallest change worth reporting (default: 5)"
    parser.add_argument("--threshold", type=percent, metavar="PERCENT", help=meaning)


def check_writable(option: str, path: Path | None, *, make_folder: bool = True) -> None:
    """Finds now what would otherwise show only after a long run."""
    if path is None:
        return
    try:
        nearest = next(place for place in (path, *path.absolute().parents) if place.exists())
    except OSError as error:
        raise BenchduetError(f"{option} {path}: {error.strerror}. Choose another place.") from error
    if path.is_dir():
        raise BenchduetError(f"{option} {path} is a folder. Name a file.")
    nearest = nearest if make_folder or nearest == path else path.parent
    if nearest != path and not nearest.is_dir():
        raise BenchduetError(f"{option} {path}: {nearest} is not a folder. Choose another place.")
    if not os.access(nearest, os.W_OK):
        raise BenchduetError(f"{option} {path}: {nearest} is not writable. Choose another place.")
