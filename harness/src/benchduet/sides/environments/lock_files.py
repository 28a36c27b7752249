"""Reads the lock files of uv, Poetry and PDM, and the standard `pylock.toml`.

A package comes from the index that its lock names, and else from the user's default index.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any
from urllib.parse import parse_qs, urlsplit

from packaging.pylock import PackageSdist, PackageWheel, Pylock

from benchduet.sides.environments.declared import LOCK, Declared, Index, declare, direct_reference
from benchduet.sides.environments.pyproject_files import Indexes


def in_uv_lock(tables: dict[str, Any], file: str, indexes: Indexes) -> Iterator[Declared]:
    for package in tables.get("package", []):
        source, index = package.get("source", {}), None
        if "git" in source:  # As in URL?subdirectory=FOLDER&tag=TAG#COMMIT.
            url = urlsplit(source["git"])
            wanted = direct_reference(
                source["git"].partition("#")[0].partition("?")[0],
                vcs="git",
                revision=url.fragment,
                subdirectory=parse_qs(url.query).get("subdirectory", [None])[0],
            )
        elif keys := source.keys() & {"url", "path", "directory", "editable", "virtual"}:
            wanted = direct_reference(source[keys.pop()], subdirectory=source.get("subdirectory"))
        else:
            wanted = f"=={package['version']}"
            index = indexes.at(source["registry"]) if source else None
        marker = _either(package.get("resolution-markers", []))
        yield declare(package["name"] + wanted, file, LOCK, marker=marker, index=index)


def in_poetry_lock(tables: dict[str, Any], file: str, indexes: Indexes) -> Iterator[Declared]:
    for package in tables.get("package", []):
        source, index = package.get("source"), None
        wanted = f"=={package['version']}"
        if source and source["type"] == "legacy":  # Poetry's word for any index but PyPI.
            index = indexes.at(source["url"], source.get("reference", ""))
        elif source:
            wanted = direct_reference(
                source["url"],
                vcs="git" if source["type"] == "git" else "",
                revision=source.get("resolved_reference") or source.get("reference"),
                subdirectory=source.get("subdirectory"),
            )
        marker = package.get("markers", "")
        if isinstance(marker, dict):  # By group. A group that is left out always needs it.
            marker = _either([marker.get(group, "") for group in package.get("groups", marker)])
        yield declare(package["name"] + wanted, file, LOCK, marker=marker, index=index)


def in_pdm_lock(tables: dict[str, Any], file: str, indexes: Indexes) -> Iterator[Declared]:
    """It never names an index, though the project may have some."""
    for package in tables.get("package", []):
        vcs = next((it for it in ("git", "hg", "svn", "bzr") if it in package), "")
        if location := package.get(vcs) or package.get("url") or package.get("path"):
            wanted = direct_reference(
                location.replace("file:///${PROJECT_ROOT}", "."),
                vcs=vcs,
                revision=package.get("revision") or package.get("ref"),
                subdirectory=package.get("subdirectory"),
            )
        else:
            wanted = f"=={package['version']}"
        it = declare(package["name"] + wanted, file, LOCK, marker=package.get("marker", ""))
        yield replace(it, problem=it.problem or indexes.problem)


def in_pylock(tables: dict[str, Any], file: str, indexes: Indexes) -> Iterator[Declared]:
    for package in Pylock.from_dict(tables).packages:
        index = None
        if vcs := package.vcs:
            wanted = direct_reference(
                vcs.url or vcs.path or "",
                vcs=vcs.type,
                revision=vcs.commit_id,
                subdirectory=vcs.subdirectory,
            )
        elif other := package.archive or package.directory:
            location = getattr(other, "url", None) or other.path or ""
            wanted = direct_reference(location, subdirectory=other.subdirectory)
        else:
            wanted = f"=={package.version}" if package.version else ""
            if package.index and package.version:
                index = indexes.at(package.index)
            else:
                files: list[PackageWheel | PackageSdist | None] = [package.sdist]
                files += package.wheels or ()
                index = Index(files=tuple(it.path or it.url or "" for it in files if it))
        marker = str(package.marker or "")
        yield declare(package.name + wanted, file, LOCK, marker=marker, index=index)


def _either(markers: list[str]) -> str:
    return " or ".join(f"({it})" for it in markers) if all(markers) else ""
