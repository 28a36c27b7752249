"""Finds the files that hold benchmarks, by asking each kind of suite."""

from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import PurePosixPath
from typing import TYPE_CHECKING, Any

from benchduet.git import Repository

if TYPE_CHECKING:
    from benchduet.worker.kinds.kind import Kind, Read


def _is_hidden(name: str) -> bool:
    path = f"/{name}"
    return "/." in path or "/site-packages/" in path or "/node_modules/" in path


def kinds(*, in_tests: bool | None = None) -> "list[type[Kind]]":
    from benchduet.worker.kinds import KINDS  # It imports pytest, which few commands need.

    return [kind for kind in KINDS if in_tests in (None, kind.IN_TESTS)]


def is_within(name: str, places: Iterable[str]) -> bool:
    return any(place in (".", name) or name.startswith(f"{place}/") for place in places)


def held_by(
    kind: "type[Kind]", names: Iterable[str], read: "Read", places: Sequence[str] | None = None
) -> dict[str, Any]:
    """A kind's files in `places`, or without any, among the files of its usual names."""
    hidden = [place for place in places or () if place != "." and _is_hidden(place)]
    names = [name for name in names if not _is_hidden(name) or is_within(name, hidden)]
    code = (name for name in names if name.endswith(".py"))
    wanted = [n for n in code if (kind.USUAL.search(n) if places is None else is_within(n, places))]
    return kind.find(names, wanted, read)


def find_benchmarks(
    repository: Repository,
    commit: str | None,
    names: Iterable[str],
    *,
    in_tests: bool | None = None,
) -> list[str]:
    """The files and folders among `names` that some kind of suite takes for its own."""
    names, read = list(names), partial(repository.read_all, commit)
    found = {
        kind.place_of(PurePosixPath(name), detail)
        for kind in kinds(in_tests=in_tests)
        for name, detail in held_by(kind, names, read).items()
    }
    return sorted(found)


def shows_benchmarks(text: bytes) -> bool:
    return any(kind.SIGN.search(text) for kind in kinds())


def what_is_looked_for() -> str:
    *most, last = (kind.LOOKS_FOR for kind in kinds())
    return f"{', '.join(most)}, and {last}"
