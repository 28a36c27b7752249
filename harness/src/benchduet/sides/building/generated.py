"""Which of the checkout's ignored files may be made from the sources, and whether a side used one.

Both sides get the same copy of such a file. If they use it, a change to what makes it is hidden.
"""

import os
import re
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path, PurePosixPath

from benchduet.sides.copying import Entry

_NATIVE_SOURCE = re.compile(
    r"(\.(c|cc|cpp|cxx|h|hh|hpp|hxx|cu|cuh|pyx|pxd|pxi|rs|f|f90|m|mm|s|zig|go|cmake)"
    r"|CMakeLists\.txt|Cargo\.(toml|lock)|meson\.build)$",
    re.IGNORECASE,
)
_EXTENSION = re.compile(r"\.(so(\.\d+)*|dylib)$")
_OTHER_CODE = re.compile(r"\.(pyc?|[oa]|jar|wasm)$")
# Python's packaging tools write to these. CMake and Ninja leave a mark in theirs.
_BUILD_FOLDER = re.compile(r"(^|/)(build|dist)(/|$)")
_BUILD_FOLDER_MARKS = ("/CMakeCache.txt", "/build.ninja")
# What an install leaves behind to name the project and its version.
METADATA = re.compile(r"\.(egg|dist)-info(/|$)|(^|/)_*(scm_)?version_*\.py$")
_LONG_AGO = 10**9  # Seconds since 1970: older than any file that a side makes or reads.


def is_extension(name: str) -> bool:
    return bool(_EXTENSION.search(name))


def native_sources(names: Iterable[str], extensions: Collection[str] = ()) -> list[str]:
    """With the Python files that one of `extensions` was compiled from, as mypyc leaves them."""
    compiled = {re.sub(r"\.[^/]*$", ".py", name) for name in extensions}
    return [name for name in names if name in compiled or _NATIVE_SOURCE.search(name)]


def generated_among(ignored: Sequence[Entry], tracked: Iterable[str]) -> set[str]:
    """Code and programs, and whatever lies in a build folder or in one of the packages."""
    marks = (it.name for it in ignored if it.name.endswith(_BUILD_FOLDER_MARKS))
    inits = (name for name in tracked if name.endswith("/__init__.py"))
    folders = {PurePosixPath(name).parent for name in (*marks, *inits)}
    patterns = _OTHER_CODE, _EXTENSION, _NATIVE_SOURCE, _BUILD_FOLDER, METADATA
    return {
        name
        for name, source, _, size in ignored
        if any(it.search(name) for it in patterns)
        or (size and os.access(source, os.X_OK))
        or not folders.isdisjoint((PurePosixPath(name), *PurePosixPath(name).parents))
    }


def forget_reads(tree: Path, names: Iterable[str]) -> None:
    """Backdates the files. The next read renews the access time, and `make` takes them for old."""
    for name in names:
        os.utime(tree / name, (_LONG_AGO, _LONG_AGO))


def untouched(tree: Path, names: Iterable[str]) -> list[str]:
    """Those that nothing has written to since `forget_reads`."""
    return [
        it for it in names if (tree / it).is_file() and (tree / it).stat().st_mtime == _LONG_AGO
    ]


def read_among(tree: Path, names: Collection[str]) -> list[str]:
    """Those that any process has read or run since `forget_reads`. All, where that is unknown."""
    probe = tree.with_name("probe")
    probe.write_bytes(b".")
    forget_reads(probe.parent, [probe.name])
    probe.read_bytes()
    known = probe.stat().st_atime != _LONG_AGO
    probe.unlink()
    unread = {
        it for it in names if (tree / it).is_file() and (tree / it).stat().st_atime == _LONG_AGO
    }
    return [name for name in names if not (known and name in unread)]
