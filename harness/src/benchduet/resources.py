"""Finds the templates and the suites, in a wheel or in a checkout."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent


def _folder(name: str) -> Path:
    shipped = _PACKAGE / name
    return shipped if shipped.is_dir() else _PACKAGE.parents[2] / name


def templates_folder() -> Path:
    return _folder("templates")


def suites_folder() -> Path:
    return _folder("suites")
