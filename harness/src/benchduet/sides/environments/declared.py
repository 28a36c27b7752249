"""The records of what a project's files say about its dependencies."""

import re
from dataclasses import dataclass
from typing import Literal

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name


def without_credentials(text: str) -> str:
    return re.sub(r"(?<=://)[^\s/]*@", "", text)


@dataclass(frozen=True, order=True)
class Place:
    """The part of a project that declares a dependency."""

    kind: Literal["always", "extra", "group", "file", "lock", "unread"]
    name: str = ""


ALWAYS = Place("always")
LOCK = Place("lock")
UNREAD = Place("unread")
"""Of the one entry that stands for a file that could not be read."""


@dataclass(frozen=True)
class Index:
    """The one place that a package may come from."""

    url: str = ""
    """Or a folder, relative to the file that names it."""
    name: str = ""
    """The variables that hold its credentials are named after it."""
    flat: bool = False
    """It is a plain list of files, as for `--find-links`."""
    files: tuple[str, ...] = ()
    """In place of `url`, where a lock gives only the addresses of the package's files."""

    @property
    def address(self) -> str:
        return without_credentials(" ".join(self.files) or self.url).rstrip("/").removeprefix("./")


@dataclass(frozen=True)
class Declared:
    name: str
    """Canonical. It may be empty where there is a `problem`."""
    text: str
    """A requirement without its marker."""
    file: str
    place: Place = ALWAYS
    marker: str = ""
    index: Index | None = None
    options: tuple[str, ...] = ()
    """Those of its requirements file, such as `--index-url`."""
    problem: str = ""
    """Why it cannot be installed, as the end of a sentence."""

    @property
    def requirement(self) -> Requirement | None:
        return parse_requirement(self.text) if self.name else None


def parse_requirement(text: str) -> Requirement | None:
    try:
        return Requirement(text)
    except InvalidRequirement:
        return None


def declare(
    text: str, file: str, place: Place, *, marker: str = "", index: Index | None = None
) -> Declared:
    """`marker` is for formats that keep it apart from the requirement."""
    requirement = parse_requirement(text)
    if not requirement:
        name = re.match(r"\w[\w.-]*", text)
        problem = f"`{without_credentials(text)}` is not a requirement that uv can install"
        return Declared(
            canonicalize_name(name[0]) if name else "", text, file, place, problem=problem
        )
    marker = marker or str(requirement.marker or "")
    requirement.marker = None
    requirement.name = canonicalize_name(requirement.name)
    return Declared(requirement.name, str(requirement), file, place, marker, index)


def direct_reference(
    location: str, *, vcs: str = "", revision: str | None = None, subdirectory: str | None = None
) -> str:
    """What follows a name in the requirement for a repository, a URL or a path."""
    if vcs and location.startswith("/"):
        location = f"file://{location}"
    elif vcs and "://" not in location:  # As in git@host:owner/name.
        location = "ssh://" + location.replace(":", "/", 1)
    elif "://" not in location and not location.startswith(("/", ".")):
        location = f"./{location}"
    if vcs:
        location = f"{vcs}+{location.removeprefix(f'{vcs}+')}"
    location = location.replace(" ", "%20")
    at = f"@{revision}" if revision else ""
    return f" @ {location}{at}" + (f"#subdirectory={subdirectory}" if subdirectory else "")
