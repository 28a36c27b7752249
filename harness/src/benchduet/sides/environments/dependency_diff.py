"""Which dependencies differ between the sides, and which the workers lack."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from benchduet.config import Settings, parse_toml
from benchduet.errors import BenchduetError
from benchduet.sides.environments.dependencies import Declared, declared_in, dependency_files
from benchduet.sides.environments.installing import InstallRequest
from benchduet.sides.environments.interpreters import Interpreter

_MANIFEST = "pyproject.toml"
_IDLE = {
    "project": {"authors", "classifiers", "description", "keywords", "license", "license-files"}
    | {"maintainers", "optional-dependencies", "readme", "urls"},
    "tool": {"black", "codespell", "coverage", "flake8", "isort", "mypy", "pydocstyle", "pylint"}
    | {"pyright", "ruff", "towncrier", "tox", "ty", "typos", "ufmt", "usort", "cibuildwheel"},
}
_MISSING = re.compile(r"No module named '(\w+)")


def declared_by(home: Path, files: Sequence[str], settings: Settings) -> list[Declared]:
    """`files` are relative to `home`."""
    chosen = {*dependency_files(files, Settings()), *dependency_files(files, settings)}
    present = (name for name in sorted(chosen) if (home / name).is_file())
    return [it for name in present for it in declared_in(name, (home / name).read_bytes())]


def bumped(sides: Mapping[str, Sequence[Declared]], python: Interpreter) -> set[str]:
    """The packages that the sides declare differently, of those that a run could import."""
    base, head = ({(it.name, it.text) for it in side} for side in sides.values())
    always = {it.name for side in sides.values() for it in side if not it.place}
    return {name for name, _ in base ^ head} & (always | python.distributions.keys())


def same_to_a_run(old: bytes, new: bytes, python: Interpreter) -> bool:
    """Whether two `pyproject.toml`s differ only in prose, linters and packages that it lacks."""

    def kept(text: bytes) -> dict[str, Any]:
        tables = parse_toml(text, _MANIFEST)
        own = {
            name: {key: it for key, it in tables.get(name, {}).items() if key not in idle}
            for name, idle in _IDLE.items()
        }
        return {**tables, **own, "dependency-groups": None}

    with suppress(BenchduetError, AttributeError):
        declared = {"base": declared_in(_MANIFEST, old), "head": declared_in(_MANIFEST, new)}
        return kept(old) == kept(new) and not bumped(declared, python)
    return False


def requests_of(
    declared: Sequence[Declared], names: set[str], home: Path, python: Interpreter
) -> tuple[list[InstallRequest], list[str]]:
    """What a side wants of these packages, and the versions that it locks."""
    apt = [it for it in declared if python.wants(Requirement(it.text))]
    # The narrowest statement of each: a lock, else a pin, else what the project always needs.
    apt.sort(key=lambda it: (it.locked, "==" in it.text, not it.place))
    chosen = {it.name: it for it in apt}
    requests = [
        InstallRequest(it.text, (home / it.file).parent, it.options)
        for name, it in sorted(chosen.items())
        if name in names
    ]
    return requests, [it.text for it in chosen.values() if it.locked and "@" not in it.text]


def advice_on(
    errors: Sequence[str], declared: Sequence[Declared], own: frozenset[str]
) -> list[str]:
    """A sentence for each package that an import lacked."""
    said = []
    for module in sorted({name for error in errors for name in _MISSING.findall(error)} - own):
        name = canonicalize_name(module)
        alike = (name, f"py{name}", f"python-{name}", f"{name}-python")
        found = [it for it in declared if it.name in alike and not it.locked]
        if not found:
            said.append(f"The workers lack `{module}`, and the project declares none of that name.")
            continue
        it = min(found, key=lambda it: bool(it.place))
        where = f"{it.place} of " * it.place.startswith("the") + f"`{it.file}`"
        said.append(
            f"The workers lack `{module}`. The project declares `{it.text}` in {where}: "
            "install that in their environment."
        )
    return said
