"""Finds the project that has the benchmarks, and reads its files."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePosixPath
from typing import Any

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from benchduet.config import parse_toml
from benchduet.formats.decoding import as_text
from benchduet.git import Repository
from benchduet.sides.discovery import find_benchmarks, kinds
from benchduet.sides.environments.pyproject_files import from_poetry, table_at

FOR_BENCHMARKS = re.compile(r"bench|(?<![a-z])perf|codspeed|(?<![a-z])asv", re.IGNORECASE)
MANIFESTS = ("pyproject.toml", "setup.py", "setup.cfg")
_VERSION_FILES = (".python-version", ".python-version-default", ".tool-versions")
_PINNED = re.compile(r"^(?:python\s+|cpython[-@])?(pypy)?(3\.\d+)(?:\.\d+)?(t?)\b", re.MULTILINE)
_PYTHONS = ("3.12", "3.13", "3.14", "3.11", "3.10", "3.9", "3.15")
"""In order of preference. Packages are likeliest to have wheels for the first."""
_COLLECTED = re.compile(r"^test_|_test$")


@dataclass(frozen=True)
class Project:
    repository: Repository
    folder: PurePosixPath
    """The project's, in the repository. All other names are relative to it."""
    found: tuple[str, ...]
    """The files and folders that hold its benchmarks."""
    others: tuple[str, ...] = ()
    """The folders of other projects that have some."""
    unit_tests: bool = False
    """They are to run too."""

    @cached_property
    def files(self) -> list[str]:
        return _below(self.folder, self.repository.files(None))

    def read(self, name: str) -> bytes:
        return self.repository.read(None, str(self.folder / name)) or b""

    def text(self, name: str) -> str:
        return as_text(self.read(name), name)

    def nearest(self, name: str) -> str | None:
        """A file in the project's folder or above it, as in a workspace."""
        paths = ("../" * depth + name for depth in range(len(self.folder.parts) + 1))
        return next(
            (path for path in paths if (self.repository.root / self.folder / path).is_file()),
            None,
        )

    @cached_property
    def _pyproject(self) -> dict[str, Any]:
        return parse_toml(self.read("pyproject.toml"), "pyproject.toml")

    def table(self, *path: str) -> dict[str, Any]:
        """A table of `pyproject.toml`; empty if there is none."""
        return table_at(self._pyproject, *path)

    @cached_property
    def folders(self) -> set[PurePosixPath]:
        """The benchmarks' paths, and all that are above them."""
        return {it for path in map(PurePosixPath, self.found) for it in (path, *path.parents)}

    @property
    def has_tests(self) -> bool:
        """Whether pytest's tests are among its benchmarks."""
        return any(map(self._is_test, self.found))

    def _is_test(self, name: str) -> bool:
        signs = [kind.SIGN for kind in kinds(in_tests=True)]
        paths = [it for it in self.files if PurePosixPath(it).is_relative_to(name)]
        texts = (self.read(path) for path in paths if path.endswith(".py"))
        return any(sign.search(text) for text in texts for sign in signs)

    @property
    def suite(self) -> list[str]:
        """The test modules, or their folders if made for them. Other kinds are left to `run`."""
        if not all(map(self._is_test, self.found)):
            return []
        named = set()
        for path in map(PurePosixPath, self.found):
            homes = [it for it in path.parents if FOR_BENCHMARKS.search(it.name)]
            named.add(str(homes[0] if homes and _COLLECTED.search(path.stem) else path))
        return sorted(it for it in named if not named & set(map(str, PurePosixPath(it).parents)))

    @property
    def python(self) -> str:
        for file in filter(None, map(self.nearest, _VERSION_FILES)):
            if pinned := _PINNED.search(self.text(file)):
                return "".join(pinned.groups(""))
        allowed = self._allowed_pythons()
        for minor in _PYTHONS:
            patches = list(allowed.filter(f"{minor}.{patch}" for patch in range(40)))
            if patches:  # A runner takes the newest patch of a version that names none.
                return minor if patches[-1] == f"{minor}.39" else patches[-1]
        return _PYTHONS[0]

    def _allowed_pythons(self) -> SpecifierSet:
        poetry = self.table("tool", "poetry", "dependencies").get("python")
        setup = self.text("setup.cfg") + self.text("setup.py")
        in_setup = re.search(r"python_requires\s*=\s*[\"']?([^\"'\r\n]+)", setup)
        try:
            return SpecifierSet(
                str(self.table("project").get("requires-python") or "")
                or (from_poetry(str(poetry).split("||")[-1].strip()) if poetry else "")
                or (in_setup[1] if in_setup else "")
            )
        except InvalidSpecifier:
            return SpecifierSet()


def _below(folder: PurePosixPath, names: Sequence[str]) -> list[str]:
    paths = (path for path in map(PurePosixPath, names) if path.is_relative_to(folder))
    return [str(path.relative_to(folder)) for path in paths]


def find_project(repository: Repository, here: PurePosixPath, named: Sequence[str] = ()) -> Project:
    """Of the project around `here`, or of the one below it that has the benchmarks.

    `here` and the `named` suites are relative to the repository.
    """
    files = repository.files(None)
    homes = {path.parent for path in map(PurePosixPath, files) if path.name in MANIFESTS}

    def home_of(name: str | PurePosixPath) -> PurePosixPath:
        path = PurePosixPath(name)
        return next((it for it in (path, *path.parents) if it in homes), PurePosixPath())

    start = home_of(here)
    asked = [PurePosixPath(name) for name in named] or [start]
    every = find_benchmarks(repository, None, files)
    found = [it for it in every if any(map(PurePosixPath(it).is_relative_to, asked))] or list(named)
    # A suite with a manifest of its own still measures the project around it.
    homes = {it for it in homes if it == start or not FOR_BENCHMARKS.search(it.name)}
    owners = Counter(map(home_of, found))
    folder = start if start in owners or not owners else owners.most_common(1)[0][0]
    own = [name for name in found if home_of(name) == folder]
    others = sorted(str(owner) for owner in owners if owner != folder)
    return Project(repository, folder, tuple(_below(folder, own)), tuple(others))
