"""Finds a project's dependency files and reads each, whatever its format."""

import ast
import configparser
import posixpath
import re
import shlex
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from fnmatch import fnmatchcase
from typing import Any

from packaging.errors import ExceptionGroup
from packaging.pylock import PylockValidationError

from benchduet.config import Settings, parse_toml
from benchduet.errors import BenchduetError
from benchduet.formats.decoding import as_text
from benchduet.sides.cache import digest
from benchduet.sides.environments import lock_files
from benchduet.sides.environments.declared import (
    ALWAYS,
    UNREAD,
    Declared,
    Place,
    declare,
    direct_reference,
    parse_requirement,
    without_credentials,
)
from benchduet.sides.environments.pyproject_files import Indexes, in_pyproject

Read = Callable[[str], bytes | None]
"""A file's content by its name, relative to the project. `None` if there is no such file."""

_USUAL = re.compile(
    r"(\w*[-_]?requirements|constraints)([^/]*|/[^/]+)\.(txt|in)|(uv|poetry|pdm|pixi|Pipfile)\.lock"
    r"|pylock.*\.toml|environment\.ya?ml|pyproject\.toml|setup\.(py|cfg)"
)
_FOREIGN = re.compile(r"(pixi|Pipfile)\.lock$|\.ya?ml$")
_LOCK_READERS = {
    "uv.lock": lock_files.in_uv_lock,
    "poetry.lock": lock_files.in_poetry_lock,
    "pdm.lock": lock_files.in_pdm_lock,
    "pylock*.toml": lock_files.in_pylock,
}
# What a file of the wrong shape makes its reader raise.
_MALFORMED = (
    AttributeError,
    BenchduetError,
    ExceptionGroup,
    LookupError,
    PylockValidationError,
    SyntaxError,
    TypeError,
    ValueError,
    configparser.Error,
)

_INCLUDE = re.compile(r"(?:-[rc]|--requirement|--constraint)[\s=]*(.+)")
_OPTION = re.compile(r"-[if]|--(no-index|find-links|(extra-)?index-url|pre|trusted-host)\b")
_EDITABLE = re.compile(r"^(-e|--editable)[\s=]*")
_NAME_IN_URL = re.compile(r"[#&]egg=([\w.-]+(?:\[[\w,-]*\])?)|([\w.]+)-\d[^/]*\.whl(?:#|$)")
_LOCATION = re.compile(r"[\w+]+://|[./]|\S+\.(whl|zip|tar\.gz)$")


def dependency_files(names: Iterable[str], settings: Settings) -> list[str]:
    """Those of `names`, relative to the project, that the settings list, or else the usual ones."""
    listed = [pattern.removeprefix("./") for pattern in settings.dependency_files]
    if listed:
        return sorted(name for name in names if any(fnmatchcase(name, p) for p in listed))
    return sorted(name for name in names if _USUAL.fullmatch(name))


def is_foreign(file: str) -> bool:
    """Whether it is another package manager's, whose packages uv cannot install."""
    return bool(_FOREIGN.search(file))


def is_lock(file: str) -> bool:
    return any(fnmatchcase(posixpath.basename(file), it) for it in _LOCK_READERS)


def declared_in(file: str, content: bytes | None, read: Read = lambda _: None) -> list[Declared]:
    """A file that cannot be read gives one entry, with that problem. `read` gives other files."""
    if not content:
        return []
    problem = "it is another package manager's"
    if not is_foreign(file):
        try:
            return list(_entries(file, content, read))
        except _MALFORMED as error:
            cause = error.exceptions[0] if isinstance(error, ExceptionGroup) else error
            # Only the start, since the rest may quote a line that holds a password.
            said = re.split(r""": ['"]|\n""", str(cause))[0]
            problem = f"it cannot be read (`{said}`)"
    return [Declared("", digest(content), file, UNREAD, problem=problem)]


def _entries(file: str, content: bytes, read: Read) -> Iterable[Declared]:
    folder, name = posixpath.split(file)
    for pattern, reader in _LOCK_READERS.items():
        if fnmatchcase(name, pattern):
            return reader(_toml(content, file), file, _indexes_in(folder, read))
    if name.endswith(".toml"):
        return in_pyproject(_toml(content, file), file)
    if name == "setup.py":
        return _in_setup_py(content, file)
    if name == "setup.cfg":
        return _in_setup_cfg(as_text(content, file), file)
    return _in_requirements(file, content, read)


def _toml(content: bytes, file: str) -> dict[str, Any]:
    return parse_toml(content, file, limit=len(content))


def _indexes_in(folder: str, read: Read) -> Indexes:
    manifest, own = (posixpath.join(folder, name) for name in ("pyproject.toml", "uv.toml"))
    if settings := read(own):  # uv then ignores its table in pyproject.toml.
        return Indexes({"tool": {"uv": _toml(settings, own)}})
    return Indexes(_toml(read(manifest) or b"", manifest))


def _in_setup_cfg(text: str, file: str) -> Iterator[Declared]:
    parser = configparser.ConfigParser(interpolation=None, inline_comment_prefixes=["#"])
    parser.read_string(text)
    lists = {ALWAYS: parser.get("options", "install_requires", fallback="")}
    if parser.has_section("options.extras_require"):
        lists |= {Place("extra", name): it for name, it in parser.items("options.extras_require")}
    for place, lines in lists.items():
        yield from (declare(line, file, place) for line in lines.splitlines() if line)


def _in_setup_py(content: bytes, file: str) -> Iterator[Declared]:
    """It is never run. Where its lists are computed, each string that limits a version counts."""
    lists: dict[Place, list[str]] = {}
    nodes = list(ast.walk(ast.parse(content)))
    for node in (it for it in nodes if isinstance(it, ast.keyword)):
        with suppress(ValueError, TypeError, AttributeError):
            if node.arg == "install_requires":
                lists[ALWAYS] = _lines(ast.literal_eval(node.value))
            elif node.arg == "extras_require":
                for name, texts in ast.literal_eval(node.value).items():
                    lists[Place("extra", name)] = _lines(texts)
    placed = {text for texts in lists.values() for text in texts}
    strings = (it.value for it in nodes if isinstance(it, ast.Constant))
    for text in (line for it in strings if isinstance(it, str) for line in _lines(it)):
        found = parse_requirement(text)
        if found and (found.specifier or "://" in (found.url or "")) and text not in placed:
            lists.setdefault(Place("file", file), []).append(text)
    return (declare(text, file, place) for place, texts in lists.items() for text in texts)


def _lines(texts: str | Iterable[str]) -> list[str]:
    lines = texts.splitlines() if isinstance(texts, str) else texts
    return [line.strip() for line in lines if line.strip()]


def _in_requirements(file: str, content: bytes, read: Read) -> Iterator[Declared]:
    """As in pip, the options of the file and of those that it includes hold for them all."""
    place = ALWAYS if file == "requirements.txt" else Place("file", file)
    entries: list[tuple[str, Place]] = []
    options: list[str] = []
    files = {file: place}
    waiting = [file]
    for name in waiting:
        text = as_text(content if name == file else read(name) or b"", name)
        for line in _lines(re.sub(r"\\\r?\n|(?m:(^|\s)#.*)|--hash[= ]\S+", " ", text)):
            if included := _INCLUDE.fullmatch(line):
                other = posixpath.normpath(posixpath.join(posixpath.dirname(name), included[1]))
                if other not in files:
                    constrains = line.startswith(("-c", "--constraint"))
                    files[other] = Place("file", other) if constrains else files[name]
                    waiting.append(other)
            elif _OPTION.match(line):
                options += shlex.split(line)
            elif not line.startswith("-") or _EDITABLE.match(line):
                entries.append((_EDITABLE.sub("", line).partition(" --")[0].strip(), files[name]))
    for line, place in entries:
        yield replace(_requirement_line(line, file, place), options=tuple(options))


def _requirement_line(line: str, file: str, place: Place) -> Declared:
    if not _LOCATION.match(line):
        return declare(line, file, place)
    location, marker = (re.split(r"\s*;\s+|\s+;", line, maxsplit=1) + [""])[:2]
    if not (named := _NAME_IN_URL.search(location)):
        problem = f"`{without_credentials(location)}` does not name its package with `#egg=`"
        return Declared("", location, file, place, marker, problem=problem)
    location = re.sub(r"(?<=#)egg=[^&]*&|#egg=[^&]*$|&egg=[^&]*", "", location)
    text = (named[1] or named[2]) + direct_reference(location)
    return declare(text, file, place, marker=marker)
