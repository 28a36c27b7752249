"""Reads the dependencies and the indexes in a `pyproject.toml`: standard, uv, Poetry and PDM."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from packaging.dependency_groups import resolve_dependency_groups
from packaging.utils import canonicalize_name

from benchduet.sides.environments.declared import (
    ALWAYS,
    Declared,
    Index,
    Place,
    declare,
    direct_reference,
)

_UNKNOWN_INDEX = "the project has an index of its own, and no lock says what comes from it"


def table_at(tables: Any, *path: str) -> dict[str, Any]:
    """Empty if there is none."""
    for key in path:
        tables = tables.get(key) if isinstance(tables, dict) else None
    return tables if isinstance(tables, dict) else {}


class Indexes:
    """The indexes that a project's tool is told of."""

    def __init__(self, tables: dict[str, Any]) -> None:
        uv = table_at(tables, "tool", "uv")
        entries = [
            *uv.get("index", []),
            *table_at(tables, "tool", "poetry").get("source", []),
            *table_at(tables, "tool", "pdm").get("source", []),
        ]
        entries = [it for it in entries if "url" in it]
        self._all = [_index(it) for it in entries]
        self._all += [Index(url, flat=True) for url in uv.get("find-links", [])]
        explicit = (it.get("explicit") or it.get("priority") == "explicit" for it in entries)
        self.problem = "" if all(explicit) else _UNKNOWN_INDEX
        """Why a package that is tied to no index cannot be installed.

        Each tool searches in an order of its own, and the wrong index may hold a namesake.
        """

    def at(self, url: str, name: str = "") -> Index:
        """A lock leaves out an index's credentials, which the project may give."""
        bare = Index(url, name)
        return next((it for it in self._all if it.address == bare.address), bare)

    def named(self, name: str) -> Index | None:
        return next((it for it in self._all if it.name == name), None)


def _index(entry: dict[str, Any]) -> Index:
    flat = entry.get("format") == "flat" or entry.get("type") == "find_links"
    return Index(entry["url"], entry.get("name", ""), flat)


def in_pyproject(tables: dict[str, Any], file: str) -> Iterator[Declared]:
    indexes = Indexes(tables)
    sources = table_at(tables, "tool", "uv", "sources")
    sources = {canonicalize_name(name): _as_list(it) for name, it in sources.items()}
    for text, place in _requirements(tables, file):
        it = declare(text.removeprefix("-e "), file, place)
        for source in sources.get(canonicalize_name(it.name), [{}]):
            yield _with_source(it, source, indexes)
    for name, wanted, place in _poetry_requirements(tables):
        text = name + from_poetry(wanted.get("version", "*"))
        marker = " and ".join(filter(None, [wanted.get("markers"), _poetry_python(wanted)]))
        it = declare(text, file, place, marker=marker)
        yield _with_source(it, wanted, indexes)


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _requirements(tables: dict[str, Any], file: str) -> Iterator[tuple[str, Place]]:
    uv, groups = table_at(tables, "tool", "uv"), table_at(tables, "dependency-groups")
    lists = [(ALWAYS, table_at(tables, "project").get("dependencies", []))]
    for name, texts in table_at(tables, "project", "optional-dependencies").items():
        lists.append((Place("extra", name), texts))
    lists += [(Place("group", name), resolve_dependency_groups(groups, name)) for name in groups]
    for name, texts in table_at(tables, "tool", "pdm", "dev-dependencies").items():
        lists.append((Place("group", name), texts))
    lists.append((Place("group", "dev"), uv.get("dev-dependencies", [])))
    for key in ("constraint-dependencies", "override-dependencies"):
        lists.append((Place("file", file), uv.get(key, [])))
    return ((text, place) for place, texts in lists for text in texts)


def _with_source(it: Declared, source: dict[str, Any], indexes: Indexes) -> Declared:
    """uv and Poetry say where a package comes from with nearly the same keys."""
    marker = " and ".join(f"({part})" for part in (it.marker, source.get("marker")) if part)
    it = replace(it, marker=marker)
    if source.get("workspace"):
        return replace(it, problem=f"`{it.name}` is a member of the workspace")
    if name := source.get("index") or source.get("source"):
        index = indexes.named(name)
        if not index and name.lower() != "pypi":  # Poetry knows that one with no address.
            return replace(it, problem=f"the file does not give the address of the index `{name}`")
        return replace(it, index=index)
    if location := source.get("git") or source.get("url") or source.get("path"):
        reference = direct_reference(
            location,
            vcs="git" if "git" in source else "",
            revision=source.get("rev") or source.get("tag") or source.get("branch"),
            subdirectory=source.get("subdirectory"),
        )
        it = declare(it.name + reference, it.file, it.place, marker=marker)
    return replace(it, problem=it.problem or indexes.problem)


def _poetry_requirements(tables: dict[str, Any]) -> Iterator[tuple[str, dict[str, Any], Place]]:
    poetry = table_at(tables, "tool", "poetry")
    lists = [(ALWAYS, table_at(poetry, "dependencies"))]
    lists.append((Place("group", "dev"), table_at(poetry, "dev-dependencies")))
    for name, group in table_at(poetry, "group").items():
        lists.append((Place("group", name), table_at(group, "dependencies")))
    extras = [
        (canonicalize_name(name), Place("extra", extra))
        for extra, names in table_at(poetry, "extras").items()
        for name in names
    ]
    for place, packages in lists:
        for name in sorted(packages.keys() - {"python"}):
            optional = [extra for member, extra in extras if member == canonicalize_name(name)]
            for wanted in _as_list(packages[name]):
                details = {"version": wanted} if isinstance(wanted, str) else wanted
                for each in optional if optional and place == ALWAYS else [place]:
                    yield name, details, each


def _poetry_python(wanted: dict[str, Any]) -> str:
    """A dependency's `python` key, as a marker."""
    choices = []
    for choice in wanted.get("python", "").split("||"):
        limits = re.findall(r"([<>=!~]+)\s*([\d.*]+)", from_poetry(choice))
        choices.append(" and ".join(f"python_full_version {op} '{to}'" for op, to in limits))
    return f"({' or '.join(choices)})" if all(choices) else ""


def from_poetry(version: str) -> str:
    """Poetry's `^1.2`, `~1.2`, `1.2` and `*` as standard specifiers."""
    version = version.strip()
    if version[:1].isdigit():
        return f"=={version}"
    if version[:1] not in ("^", "~") or version.startswith("~=") or "||" in version:
        return "" if version == "*" else version
    lowest, *others = version[1:].split(",")
    parts = [int(part) for part in re.findall(r"\d+", lowest)[:3]]
    first_nonzero = next((n for n, part in enumerate(parts) if part), len(parts) - 1)
    raised = first_nonzero if version[0] == "^" else min(1, len(parts) - 1)
    limit = ".".join(map(str, [*parts[:raised], parts[raised] + 1]))
    return ",".join([f">={lowest}", f"<{limit}", *others])
