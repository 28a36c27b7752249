"""Gives each side its own version of the dependencies that differ between the sides."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path, PurePosixPath
from typing import Any

from packaging.markers import InvalidMarker, UndefinedComparison, UndefinedEnvironmentName
from packaging.utils import canonicalize_name

from benchduet.config import Settings, parse_toml
from benchduet.errors import BenchduetError, SideError
from benchduet.notices import Notice, listing, unmeasured
from benchduet.sides.budget import Budget
from benchduet.sides.cache import Cache
from benchduet.sides.environments.declared import (
    ALWAYS,
    LOCK,
    UNREAD,
    Declared,
    without_credentials,
)
from benchduet.sides.environments.dependencies import declared_in, dependency_files, is_lock
from benchduet.sides.environments.installing import InstallRequest, with_requirements
from benchduet.sides.environments.interpreters import Interpreter
from benchduet.sides.progress import Progress

_MANIFEST = "pyproject.toml"
_NO_EFFECT_ON_A_RUN = {
    "project": {"authors", "classifiers", "description", "keywords", "license", "license-files"}
    | {"maintainers", "optional-dependencies", "readme", "urls"},
    "tool": {"black", "codespell", "coverage", "flake8", "isort", "mypy", "pydocstyle", "pylint"}
    | {"pyright", "ruff", "towncrier", "tox", "ty", "typos", "ufmt", "usort", "cibuildwheel"},
}
_MISSING = re.compile(r"No module named '(\w+)")
_UNLIKE_THEIR_MODULES = {
    "attr": "attrs",
    "bs4": "beautifulsoup4",
    "cv2": "opencv-python",
    "pil": "pillow",
    "skimage": "scikit-image",
    "sklearn": "scikit-learn",
}
_DEFAULT_INDEX = re.compile(r"(?:^| )(?:-i|--index-url)[ =]?(\S+)")
_OWN_FOLDER = re.compile(r"(\S+ @ )?\./?(\[.*\])?")
_LONGEST_CAUSE = 600
"""Characters of an installer's output in a notice."""


@dataclass(frozen=True)
class OwnDependencies:
    pythons: dict[str, Interpreter]
    """By role."""
    notices: tuple[Notice, ...]


@dataclass(frozen=True)
class _Change:
    """A package that the sides want differently."""

    wanted: dict[str, Declared]
    """By role. A side that does not want the package is left out."""

    @property
    def blocked(self) -> Declared | None:
        return next((it for it in reversed(self.wanted.values()) if it.problem), None)

    @property
    def source_differs(self) -> bool:
        """Then an installed package of the right version may still be the other side's."""
        wanted = self.wanted.values()
        return any("@" in it.text for it in wanted) or len({*map(_source, wanted)}) > 1


def own_dependencies(
    sides: Mapping[str, tuple[Path, Sequence[str]]],
    project: PurePosixPath,
    python: Interpreter,
    settings: Settings,
    cache: Cache,
    budget: Budget,
    progress: Progress,
) -> OwnDependencies:
    """`sides` has each role's tree and the names of its files. Both start from `python`.

    A difference that cannot be installed gets a notice, and the sides share that package.
    """
    homes = {role: tree / project for role, (tree, _) in sides.items()}
    read = {
        role: _read(homes[role], _files_of(project, names, settings))
        for role, (_, names) in sides.items()
    }
    # What one side's file says is no change where the other side's cannot be read.
    unread = {it.file for own in read.values() for it in own if it.place == UNREAD}
    declared = {
        role: _by_package([it for it in own if it.place == UNREAD or it.file not in unread], python)
        for role, own in read.items()
    }
    changes = list(_changes(declared["base"], declared["head"], python))
    notices = _not_measured([it.blocked for it in changes if it.blocked])
    changes = [it for it in changes if not it.blocked]

    def install(role: str) -> Interpreter:
        progress.step(f"Giving the {role} its own dependencies")
        home = homes[role]
        known = {name: _request(_narrowest(it), home) for name, it in declared[role].items()}
        requests = [
            _request(it.wanted[role], home, force=it.source_differs)
            for it in changes
            if role in it.wanted
        ]
        return with_requirements(python, requests, cache, budget, known)

    pythons = dict.fromkeys(sides, python)
    try:
        if changes:
            pythons = {role: install(role) for role in sides}
    except SideError as error:
        cause = without_credentials(" ".join(str(error).split())).replace("`", "'")
        notices.append(
            unmeasured(
                "The sides' dependencies differ, and that change was not measured: both ran in "
                f"one environment. `{cause[:_LONGEST_CAUSE]}`"
            )
        )
    return OwnDependencies(pythons, tuple(notices))


def _not_measured(blocked: Sequence[Declared]) -> list[Notice]:
    files = defaultdict(set)
    for it in blocked:
        files[it.problem].add(it.file)
    return [
        unmeasured(
            f"The dependencies in {listing(sorted(names))} differ, and that change was not "
            f"measured: {problem}. Set `install` to give each side an environment of its own."
        )
        for problem, names in files.items()
    ]


def declared_by(home: Path, files: Sequence[str], settings: Settings) -> list[Declared]:
    """What a project declares outside its locks. `files` are relative to `home`."""
    chosen = _files_of(PurePosixPath(), files, settings)
    return _read(home, [name for name in chosen if not is_lock(name)])


def _files_of(project: PurePosixPath, names: Sequence[str], settings: Settings) -> list[str]:
    """The project's dependency files, relative to it. `names` are relative to the repository."""
    prefix = f"{project}/" if project.parts else ""
    inside = [name.removeprefix(prefix) for name in names if name.startswith(prefix)]
    files = sorted({*dependency_files(inside, Settings()), *dependency_files(inside, settings)})
    # The members of a uv workspace share the lock in its root.
    above = (depth for depth, it in enumerate(project.parents, 1) if str(it / "uv.lock") in names)
    if "uv.lock" not in files and (depth := next(above, None)):
        files.append("../" * depth + "uv.lock")
    return files


def _read(home: Path, files: Sequence[str]) -> list[Declared]:
    def read(name: str) -> bytes | None:
        return (home / name).read_bytes() if (home / name).is_file() else None

    return [it for name in files for it in declared_in(name, read(name), read)]


def _by_package(declared: Sequence[Declared], python: Interpreter) -> dict[str, list[Declared]]:
    """Those that hold for this Python. One with no name goes by its file."""
    may_want = lru_cache(python.may_want)
    packages = defaultdict(list)
    for it in declared:
        try:
            # A project that lists its own folder is not its own dependency.
            if _OWN_FOLDER.fullmatch(it.text) or not may_want(it.marker):
                continue
        except (InvalidMarker, UndefinedComparison, UndefinedEnvironmentName):
            it = replace(it, problem=f"the marker of `{it.name or it.text}` cannot be read")
        packages[it.name or it.file].append(it)
    return packages


def _source(it: Declared) -> str:
    """The address of its index. Empty for the user's default one."""
    if it.index:
        return it.index.address
    named = _DEFAULT_INDEX.search(" ".join(it.options))
    return without_credentials(named[1]).rstrip("/") if named else ""


def _identity(it: Declared) -> tuple[str, str]:
    return without_credentials(it.text), _source(it)


def _changes(
    base: Mapping[str, list[Declared]], head: Mapping[str, list[Declared]], python: Interpreter
) -> Iterator[_Change]:
    """Of the packages that are installed, or that the project always needs."""
    for name in sorted({*base, *head}):
        old, new = base.get(name, []), head.get(name, [])
        matters = name in python.distributions or any(
            it.place == ALWAYS or not it.name for it in (*old, *new)
        )
        if not matters or {*map(_identity, old)} == {*map(_identity, new)}:
            continue
        pairs = {"base": (old, new), "head": (new, old)}
        wanted = {role: _wanted(own, other, python) for role, (own, other) in pairs.items() if own}
        if len(wanted) == 1 or _identity(wanted["base"]) != _identity(wanted["head"]):
            yield _Change(wanted)


def _narrowest(declared: Sequence[Declared]) -> Declared:
    """A lock, else a pin, else what the project always needs; with the index that any names."""

    def rank(it: Declared) -> tuple[bool, ...]:
        exact = "==" in it.text or "@" in it.text
        return it.place == LOCK, exact, it.place == ALWAYS, bool(it.options)

    best = max(declared, key=rank)
    return best if best.place == LOCK else _with_index_of(declared, best)


def _with_index_of(others: Sequence[Declared], it: Declared) -> Declared:
    """A file that names no index, such as an export of the lock, still means the private one."""
    if it.index or it.options or "@" in it.text:
        return it
    model = max(others, key=lambda it: (bool(it.index), bool(it.options), bool(it.problem)))
    if not (model.index or model.options):
        return replace(it, problem=it.problem or model.problem)
    return replace(it, file=model.file, index=model.index, options=model.options)


def _version(it: Declared) -> str | None:
    pinned = re.search(r"==([\w.+!-]+)$", it.text)
    return pinned[1] if pinned else None


def _wanted(own: list[Declared], other: list[Declared], python: Interpreter) -> Declared:
    """What one side wants of a package. An edit counts even where the lock was not renewed."""
    theirs = set(map(_identity, other))
    changed = [it for it in own if _identity(it) not in theirs]
    best = _narrowest(own)
    if best.place == LOCK:
        best = _among_locked([it for it in own if it.place == LOCK], changed, python)
    if best in changed or not (edits := [it for it in changed if it.place != LOCK]):
        return best
    edit, version = _narrowest(edits), _version(best)
    requirement = edit.requirement
    if not requirement or requirement.url:
        return edit
    # A repository or a folder is never swapped for a namesake from an index.
    fits = "@" in best.text or (version and requirement.specifier.contains(version, True))
    return best if fits else _with_index_of(own, edit)


def _among_locked(locked: list[Declared], changed: list[Declared], python: Interpreter) -> Declared:
    """Locks may hold several versions, as for extras that exclude each other."""
    have = python.distributions.get(locked[0].name)
    for it in locked:
        in_use = have and _version(it) == have.version
        if in_use and it not in changed and sum(at.file == it.file for at in locked) > 1:
            return it
    candidates = {_identity(it): it for it in [it for it in locked if it in changed] or locked}
    first = candidates[min(candidates)]
    if len(candidates) == 1:
        return first
    return replace(first, problem=f"several versions of `{first.name}` are locked for this Python")


def _request(it: Declared, home: Path, *, force: bool = False) -> InstallRequest:
    folder = (home / it.file).parent
    locked = it.place == LOCK
    return InstallRequest(it.text, folder, it.options, it.index, locked, force, it.problem)


def same_to_a_run(old: bytes, new: bytes, python: Interpreter) -> bool:
    """Whether two `pyproject.toml`s differ only in prose, linters and packages that it lacks."""

    def kept(text: bytes) -> dict[str, Any]:
        tables = parse_toml(text, _MANIFEST)
        own = {
            name: {key: it for key, it in tables.get(name, {}).items() if key not in idle}
            for name, idle in _NO_EFFECT_ON_A_RUN.items()
        }
        return {**tables, **own, "dependency-groups": None}

    with suppress(BenchduetError, AttributeError):
        base, head = (_by_package(declared_in(_MANIFEST, it), python) for it in (old, new))
        return kept(old) == kept(new) and not any(_changes(base, head, python))
    return False


def distribution_names(module: str) -> set[str]:
    """What the distribution of a module may be called."""
    name = canonicalize_name(module)
    usual = {name, f"py{name}", f"python-{name}", f"{name}-python"}
    return usual | {_UNLIKE_THEIR_MODULES.get(name, name)}


def advice_on(
    errors: Sequence[str], declared: Sequence[Declared], own: frozenset[str]
) -> list[str]:
    """A sentence for each package that an import lacked."""
    said = []
    for module in sorted({name for error in errors for name in _MISSING.findall(error)} - own):
        names = distribution_names(module)
        found = [it for it in declared if it.name in names and it.place != LOCK]
        if not found:
            said.append(f"The workers lack `{module}`, and the project declares none of that name.")
            continue
        it = min(found, key=lambda it: it.place != ALWAYS)
        where = f"`{it.file}`"
        if it.place.kind in ("extra", "group"):
            where = f"the {it.place.kind} `{it.place.name}` of {where}"
        said.append(
            f"The workers lack `{module}`. The project declares `{without_credentials(it.text)}` "
            f"in {where}: install that in their environment."
        )
    return said
