"""Carries the project's compiled modules from one run's copies to the next's."""

import hashlib
import os
import struct
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec

from benchduet.formats.atomic import write_atomically
from benchduet.sides.prepare import ReadySide

_Kept = list[tuple[str, bytes, bytes]]
"""Each .pyc's path in a side, the digest of its source, and its content."""
_MOST_BYTES = 100 << 20


def _source_of(compiled: Path) -> Path:
    return compiled.parent.with_name(f"{compiled.name.partition('.')[0]}.py")


def _stamp(source: Path) -> bytes:
    """The part of a .pyc's header by which Python knows that it is of this file."""
    status = source.stat()
    return struct.pack("<III", 0, int(status.st_mtime) & 0xFFFFFFFF, status.st_size & 0xFFFFFFFF)


@contextmanager
def carried_bytecode(file: Path, sides: Collection[ReadySide]) -> Iterator[None]:
    """Only that of git's files: an ignored or generated module may hold a secret."""
    trees = [side.tree for side in sides]
    _restore(file, trees)
    try:
        yield
    finally:
        _keep(file, trees, {name for side in sides for name in side.files})


def _restore(file: Path, trees: Iterable[Path]) -> None:
    kept: _Kept = []
    with suppress(OSError, msgspec.DecodeError):
        kept = msgspec.msgpack.decode(file.read_bytes(), type=_Kept)
    for tree in trees:
        for name, digest, data in kept:
            compiled = tree / name
            with suppress(OSError):
                source = _source_of(compiled)
                ours = compiled.resolve().is_relative_to(tree)
                if ours and hashlib.sha256(source.read_bytes()).digest() == digest:
                    compiled.parent.mkdir(exist_ok=True)
                    compiled.write_bytes(data[:4] + _stamp(source) + data[16:])


def _keep(file: Path, trees: Iterable[Path], names: Collection[str]) -> None:
    kept = {}
    for tree in trees:
        folders = (Path(folder) for folder, _, _ in os.walk(tree) if folder.endswith("__pycache__"))
        # pytest's own hold the path that they were compiled at.
        for compiled in (it for f in folders for it in f.glob("*.pyc") if "pytest" not in it.name):
            with suppress(OSError):
                source, data = _source_of(compiled), compiled.read_bytes()
                if str(source.relative_to(tree)) in names and data[4:16] == _stamp(source):
                    digest = hashlib.sha256(source.read_bytes()).digest()
                    kept[str(compiled.relative_to(tree)), digest] = data
    if 0 < sum(map(len, kept.values())) < _MOST_BYTES:
        with suppress(OSError, UnicodeError):
            write_atomically(file, msgspec.msgpack.encode([(*key, it) for key, it in kept.items()]))
