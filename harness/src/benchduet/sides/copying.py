"""Copies files into a side, so that no relative path leads back to the user's own."""

import os
import stat
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from io import BufferedWriter, FileIO
from pathlib import Path, PurePosixPath
from subprocess import TimeoutExpired
from typing import BinaryIO, NamedTuple

from benchduet.config import Settings
from benchduet.errors import BenchduetError, SideError
from benchduet.git import GitError, Repository
from benchduet.sides.budget import Budget, OutOfBudget
from benchduet.sides.progress import Progress

# Either takes about half a minute for each side, on an ordinary disk.
MOST_BYTES = 2 << 30
MOST_FILES = 100_000
_TOOL_MARKS = ("pyvenv.cfg", "conda-meta", "CACHEDIR.TAG")
_TOOL_NAMES = {
    *(".git", ".hg", ".idea", ".vscode", ".direnv", ".pixi", ".eggs", "node_modules"),
    *("__pycache__", ".asv", ".benchmarks", ".codspeed", ".hypothesis", ".nox", ".tox"),
}
_FICLONE = 0x40049409  # Linux's request to share a file's blocks until one copy is written to.
_ZEROS = bytes(1 << 20)
_SECONDS_BETWEEN_STEPS = 2


class Entry(NamedTuple):
    name: str
    """Its place in a side."""
    source: str
    """What is copied, or for a link where it leads."""
    kind: int
    """`S_IFREG`, `S_IFDIR` or `S_IFLNK`."""
    size: int = 0


def _clone(source: BinaryIO, copy: BinaryIO) -> bool:
    if sys.platform == "linux":
        import fcntl

        with suppress(OSError):
            fcntl.ioctl(copy, _FICLONE, source.fileno())
            return True
    return False


def _create(file: str | Path) -> FileIO:
    """It replaces a link, and does not write through it."""
    try:
        return FileIO(file, "x")
    except FileExistsError:
        Path(file).unlink()
    except FileNotFoundError:
        Path(file).parent.mkdir(parents=True, exist_ok=True)
    return FileIO(file, "x")


def copy_file(source: str | Path, target: str | Path) -> None:
    """A sparse file stays sparse."""
    with FileIO(source) as old, BufferedWriter(_create(target)) as new:
        status = os.fstat(old.fileno())
        os.fchmod(new.fileno(), status.st_mode)
        if status.st_size < len(_ZEROS):
            new.write(old.readall())
        elif not _clone(old, new):
            while block := old.read(len(_ZEROS)):
                if block == _ZEROS:
                    new.seek(len(block), os.SEEK_CUR)
                else:
                    new.write(block)
            new.truncate()


def checked_out(repository: Repository, commit: str | None, tree: Path, budget: Budget) -> None:
    """Writes the tracked files of a commit or of the working tree, with their submodules."""
    root = repository.root
    if commit:
        try:
            repository.export(commit, tree, budget.timeout())
        except TimeoutExpired:
            raise OutOfBudget from None
        except GitError as error:
            remedy = "Make room in TMPDIR." if "No space" in error.said else "Fetch it first."
            raise SideError(
                f"Cannot check out {commit[:12]} of {root.name}. {remedy} {error}"
            ) from error
        for name, pinned in repository.submodules(commit).items():
            if (root / name / ".git").exists():
                checked_out(Repository(root / name), pinned, tree / name, budget)
        return
    for name in dict.fromkeys(repository.tracked()):
        budget.check()
        source = f"{root}/{name}"
        try:
            mode = os.lstat(source).st_mode
        except (FileNotFoundError, NotADirectoryError):  # Deleted, and not yet committed.
            continue
        if stat.S_ISREG(mode):
            copy_file(source, f"{tree}/{name}")
        elif stat.S_ISLNK(mode):
            (tree / name).parent.mkdir(parents=True, exist_ok=True)
            (tree / name).symlink_to((root / name).readlink())
        elif (root / name / ".git").exists():
            checked_out(Repository(root / name), None, tree / name, budget)


@dataclass(frozen=True, kw_only=True)
class Copier:
    """Copies what git does not track, from below `root`."""

    root: Path
    home: Path
    """The folder of the settings, whose paths are relative to it."""
    settings: Settings
    scratch: Path
    """A folder on the sides' file system."""
    ours: Sequence[Path] = ()
    """benchduet's own folders, which may lie in the checkout."""
    progress: Progress = field(default_factory=Progress)
    budget: Budget = field(default_factory=lambda: Budget(None))
    unreadable: set[str] = field(default_factory=set)

    def covers(self, setting: Sequence[str], name: str) -> bool:
        """Whether one of its patterns matches this path, or a folder that holds it."""
        patterns = (os.path.relpath(self.home / it, self.root) for it in setting)
        return any(fnmatchcase(name, it) or fnmatchcase(name, f"{it}/*") for it in patterns)

    def entries(self, names: Iterable[str], links: Path | None = None) -> list[Entry]:
        """All that is at these paths, or an error as soon as that is too much.

        With `links`, the paths are those of links in that side.
        """
        found: dict[str, Entry] = {}
        places = {self.root: "."}
        size = count = 0
        clones = False
        for name in (it.removesuffix("/") for it in names):
            if links:
                entries = self._follow(name, self.root / name, (links / name).readlink(), places)
            elif any(self._is_tools(self.root / it) for it in Path(name).parents[:-1]):
                continue
            else:
                entries = self._walk(name, self.root / name, places)
            for entry in (it for it in entries if it.name not in found):
                found[entry.name] = entry
                if not self.covers(self.settings.data, entry.name):
                    size += entry.size
                    count += 1
                clones = clones or (size > MOST_BYTES and self._can_clone(entry.source))
                if count > MOST_FILES or (size > MOST_BYTES and not clones):
                    raise self._too_large(found.values(), by_count=count > MOST_FILES)
        return list(found.values())

    def _too_large(self, entries: Iterable[Entry], by_count: bool) -> BenchduetError:
        """It names the largest of the topmost paths."""
        tops: Counter[str] = Counter()
        top = None
        for entry in entries:
            if not entry.name.startswith(f"{top}/"):
                top = entry.name
            tops[str(top)] += 1 if by_count else entry.size
        largest = os.path.relpath(self.root / tops.most_common(1)[0][0], self.home)
        limit = f"{MOST_FILES:,} files" if by_count else f"{MOST_BYTES >> 30} GiB"
        return BenchduetError(
            f"Each side gets a copy of the files that git does not track, and with `{largest}` "
            f"those are over {limit}. Under [tool.benchduet], name it in `leave-out` if no "
            "benchmark needs it, in `share` if none writes to it, or in `data` to have it copied "
            f'all the same, as in `share = ["{largest}"]`.'
        )

    def _is_tools(self, folder: Path) -> bool:
        """Whether it is a virtual environment, a tool's cache or benchduet's."""
        marked = any(os.path.lexists(folder / mark) for mark in _TOOL_MARKS)
        return marked or folder.name in _TOOL_NAMES or folder in self.ours

    def _walk(self, name: str, path: Path, places: dict[Path, str]) -> Iterator[Entry]:
        """Sockets, pipes and devices are passed over: they hold nothing to copy."""
        try:
            status = path.lstat()
            if self.covers(self.settings.leave_out, name) or path.name == ".git":
                return
            if self.covers(self.settings.share, name):
                yield Entry(name, str(path), stat.S_IFLNK)
            elif stat.S_ISLNK(status.st_mode):
                yield from self._follow(name, path, path.readlink(), places)
            elif not os.access(path, os.R_OK):
                self.unreadable.add(name)
            elif stat.S_ISREG(status.st_mode):
                yield Entry(name, str(path), stat.S_IFREG, status.st_size)
            elif path == self.root:
                yield from self._follow(name, path, path, places)
            elif path.is_dir() and (
                self.covers(self.settings.data, name) or not self._is_tools(path)
            ):
                yield Entry(name, str(path), stat.S_IFDIR)
                for inner in sorted(path.iterdir()):
                    yield from self._walk(f"{name}/{inner.name}", inner, places)
        except PermissionError:
            self.unreadable.add(name)
        except FileNotFoundError:  # A link to nothing, or a file that has just gone.
            pass

    def _follow(
        self, name: str, link: Path, text: Path, places: dict[Path, str]
    ) -> Iterator[Entry]:
        """A link leads to the side's own file. One that leaves the checkout becomes a copy.

        `places` says where in the side each folder that is copied goes, which also ends loops.
        """
        goal = Path(os.path.normpath(link.parent / text))
        real = Path(os.path.realpath(link.parent / text))
        for path in (goal, Path(os.path.realpath(goal.parent), goal.name), real):
            if home := next(filter(path.is_relative_to, places), None):
                own = PurePosixPath("/", places[home], path.relative_to(home))
                yield Entry(name, os.path.relpath(own, Path("/", name).parent), stat.S_IFLNK)
                return
        if real.is_relative_to("/dev") and real.is_char_device():
            yield Entry(name, str(real), stat.S_IFLNK)
        else:
            places[real] = name
            yield from self._walk(name, real, places)

    def _can_clone(self, source: str) -> bool:
        with Path(source).open("rb") as old, tempfile.TemporaryFile(dir=self.scratch) as new:
            return _clone(old, new)

    def copy(self, entries: Sequence[Entry], tree: Path) -> list[str]:
        """Adds those that the tree lacks, and returns the names of the files among them."""
        copied = []
        done = 0
        said = time.monotonic()
        total = sum(entry.size for entry in entries)
        for name, source, kind, size in entries:
            target = tree / name
            self.budget.check()
            if time.monotonic() - said > _SECONDS_BETWEEN_STEPS or size > MOST_BYTES / 10:
                said = time.monotonic()
                self.progress.step(f"Copying untracked data: {done >> 20} of {total >> 20} MiB")
            done += size
            if os.path.lexists(target):
                continue
            # The side may have a file where the checkout has a folder, and the source may be gone.
            with suppress(FileExistsError, NotADirectoryError, FileNotFoundError):
                if kind == stat.S_IFREG:
                    copy_file(source, target)
                    copied.append(name)
                elif kind == stat.S_IFDIR:
                    target.mkdir(parents=True)
                else:
                    target.parent.mkdir(parents=True, exist_ok=True)
                    target.symlink_to(source)
        return copied

    def keep_links_inside(self, tree: Path) -> None:
        links = [name for name, it in _below(tree) if it.is_symlink()]
        entries = self.entries(links, links=tree)
        for name in links:
            (tree / name).unlink()
        self.copy(entries, tree)


def _below(folder: Path) -> Iterator[tuple[str, os.DirEntry[str]]]:
    """All that is there, apart from git's own files. No link is followed."""
    waiting = [""]
    for above in waiting:
        for entry in list(os.scandir(folder / above)):
            if entry.name != ".git":
                yield above + entry.name, entry
                if entry.is_dir(follow_symlinks=False):
                    waiting.append(f"{above}{entry.name}/")


def scan(folder: Path) -> dict[str, os.stat_result]:
    return {name: entry.stat(follow_symlinks=False) for name, entry in _below(folder)}
