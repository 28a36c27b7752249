"""Keeps what a build made in the cache, and puts it back in another side's folder."""

import hashlib
import os
import stat
import sys
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

import msgspec

from benchduet.sides.copying import copy_file, scan

_MANIFEST = "manifest"


class Outputs(msgspec.Struct):
    """What a build changed below a side's folder."""

    folder: bytes
    """Where that was. Editable installs, scripts and library paths point there."""
    removed: list[str] = []
    folders: list[str] = []
    links: dict[str, str] = {}
    copies: dict[str, str] = {}
    """Files that are just as a source file is, and its name. The cache does not hold these."""
    files: list[str] = []


def _digest_of(file: Path) -> str:
    content = os.fsencode(file.readlink()) if file.is_symlink() else file.read_bytes()
    return hashlib.sha256(content).hexdigest()


def file_digests(root: Path, without: Collection[str] = ()) -> dict[str, str]:
    kinds = ((name, stat.S_IFMT(it.st_mode)) for name, it in scan(root).items())
    names = (name for name, kind in kinds if kind in (stat.S_IFREG, stat.S_IFLNK))
    return {name: _digest_of(root / name) for name in names if name not in without}


def outputs_since(
    before: Mapping[str, os.stat_result], sources: Mapping[str, str], folder: Path
) -> Outputs:
    """`before` is an earlier `scan` of the folder, and `sources` its digests then."""
    after = scan(folder)

    def is_new(name: str) -> bool:
        old, new = before.get(name), after.get(name)
        return not (old and new) or old.st_ctime_ns != new.st_ctime_ns or old.st_size != new.st_size

    intact = {it: name for name, it in sources.items() if not is_new(name) and after[name].st_size}
    made = Outputs(os.fsencode(folder), removed=[name for name in sources if name not in after])
    # Object files and bytecode are large, and nothing needs them once the build is over.
    for name in (it for it in after if is_new(it) and not it.endswith((".o", ".pyc"))):
        kind, path = stat.S_IFMT(after[name].st_mode), folder / name
        if kind == stat.S_IFDIR and name not in before:
            made.folders.append(name)
        elif kind == stat.S_IFLNK:
            made.links[name] = str(path.readlink())
        elif kind == stat.S_IFREG:
            content = _digest_of(path)
            source = name if sources.get(name) == content else intact.get(content)
            if source and not (before[source].st_mode ^ after[name].st_mode) & stat.S_IXUSR:
                made.copies[name] = source
            else:
                made.files.append(name)
    return made


def can_be_kept(made: Outputs, folder: Path, secrets: Iterable[str]) -> bool:
    """Not if it holds a secret. On macOS, moving a file that names its folder voids a signature."""
    barred = [*map(os.fsencode, secrets), *([made.folder] if sys.platform == "darwin" else [])]
    contents = ((folder / name).read_bytes() for name in made.files)
    return not barred or not any(it in content for content in contents for it in barred)


def save(made: Outputs, folder: Path, entry: Path) -> bool:
    for name in made.files:
        copy_file(folder / name, entry / "files" / name)
    (entry / _MANIFEST).write_bytes(msgspec.msgpack.encode(made))
    return True


def restore(entry: Path, folder: Path) -> bool:
    """The old folder's path is replaced by the new, as conda does. They must be equally long."""
    if not (entry / _MANIFEST).exists():  # Another run has just evicted it.
        return False
    made = msgspec.msgpack.decode((entry / _MANIFEST).read_bytes(), type=Outputs)
    for name in (*made.removed, *made.links):
        (folder / name).unlink(missing_ok=True)
    for name in made.folders:
        (folder / name).mkdir(parents=True, exist_ok=True)
    for name, text in made.links.items():
        (folder / name).symlink_to(text.replace(os.fsdecode(made.folder), str(folder)))
    for name, source in made.copies.items():
        if name != source:
            copy_file(folder / source, folder / name)
    for name in made.files:
        file = folder / name
        copy_file(entry / "files" / name, file)
        if made.folder in (content := file.read_bytes()):
            file.chmod(file.stat().st_mode | stat.S_IWUSR)
            file.write_bytes(content.replace(made.folder, os.fsencode(folder)))
    return True
