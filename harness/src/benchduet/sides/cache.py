"""Folders that outlive a run: built sides, installed sides and compiled code."""

import hashlib
import json
import os
import re
import shutil
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from benchduet.errors import BenchduetError

_DEFAULT_CAP = "10G"
_COMPLETE = ".benchduet-complete"


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, default=repr, sort_keys=True).encode()).hexdigest()[:20]


def _size(folder: Path) -> int:
    total = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            with suppress(OSError):  # Another run may be writing here.
                total += Path(parent, name).lstat().st_size
    return total


def _parse_cap(text: str) -> int:
    found = re.fullmatch(r"(\d+(?:\.\d+)?)\s*([KMGT]?)(?:I?B)?", text.strip().upper())
    if not found:
        raise BenchduetError(f"BENCHDUET_CACHE_SIZE: {text!r} is not a size. Write 500M or 10G.")
    return int(float(found[1]) * 1024 ** " KMGT".index(found[2] or " "))


@dataclass(frozen=True)
class CacheEntry:
    path: Path
    size: int
    last_used: float
    """0 for one that was never finished."""


class Cache:
    """Entries are named by a digest of all that they depend on, so none is ever stale.

    A run holds a shared lock on each entry that it uses until it closes the cache; removing
    one takes the exclusive lock. A second lock lets only one run make an entry.
    """

    def __init__(self) -> None:
        home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
        self.root = Path(os.environ.get("BENCHDUET_CACHE") or home / "benchduet").resolve()
        self.cap = _parse_cap(os.environ.get("BENCHDUET_CACHE_SIZE") or _DEFAULT_CAP)
        self._entries = self.root / "benchduet-entries"
        self._held = ExitStack()

    def close(self) -> None:
        self._held.close()
        with suppress(OSError):
            self.shrink(self.cap)

    @contextmanager
    def _lock(self, name: str, *, shared: bool = False, wait: bool = True) -> Iterator[None]:
        try:
            self._entries.mkdir(parents=True, exist_ok=True)
            file = (self._entries / name).open("a")
        except OSError as error:
            raise BenchduetError(
                f"Cannot write to the cache in {self.root}: {error.strerror}. "
                "Set BENCHDUET_CACHE to a folder that you can write to."
            ) from error
        with file:
            with suppress(ImportError):  # Windows has none, and no runs to keep apart.
                import fcntl

                mode = fcntl.LOCK_SH if shared else fcntl.LOCK_EX
                fcntl.flock(file, mode if wait else mode | fcntl.LOCK_NB)
            yield

    def use(self, name: str, make: Callable[[Path], bool]) -> Path:
        """The entry, made first if need be. `make` returns whether later runs may reuse it."""
        path = self._entries / name
        self._held.enter_context(self._lock(f"{name}.use", shared=True))
        with self._lock(f"{name}.make"):
            if not (path / _COMPLETE).exists():
                shutil.rmtree(path, ignore_errors=True)
                path.mkdir()
                if not make(path):
                    return path
            (path / _COMPLETE).touch()
        return path

    def has(self, name: str) -> bool:
        return (self._entries / name / _COMPLETE).exists()

    def compiled_code(self) -> Path:
        """The folder for `torch.compile`, less the libraries that a killed linker left behind.

        torch takes any such file for finished. A linker writes the file's header last.
        """
        folder = self.use("compiled", lambda _: True)
        for library in folder.rglob("*.so"):
            with suppress(OSError), library.open("rb") as file:
                if not any(file.read(4)):
                    library.unlink()
        return folder

    def entries(self) -> list[CacheEntry]:
        """Least recently used first."""
        found = []
        for path in self._entries.glob("*"):
            if path.is_dir():
                marker = path / _COMPLETE
                used = marker.stat().st_mtime if marker.exists() else 0
                found.append(CacheEntry(path, _size(path), used))
        return sorted(found, key=lambda entry: entry.last_used)

    def shrink(self, cap: int) -> list[CacheEntry]:
        """Removes entries until the rest fit. Returns those that a running job kept."""
        entries = self.entries()
        total, in_use = sum(entry.size for entry in entries), []
        for entry in entries:
            if cap and total <= cap and entry.last_used:
                break
            try:
                with self._lock(f"{entry.path.name}.use", wait=False):
                    (entry.path / _COMPLETE).unlink(missing_ok=True)
                    shutil.rmtree(entry.path, ignore_errors=True)
                    total -= entry.size
            except BlockingIOError:
                in_use.append(entry)
        return in_use
