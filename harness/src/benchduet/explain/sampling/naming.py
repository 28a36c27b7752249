"""Gives sampled frames names that are alike on both sides and reveal no absolute path."""

import os
import re
from functools import partial
from itertools import groupby
from pathlib import Path

from benchduet.diff.changes import Diff
from benchduet.explain.sampling.py_spy import SampledFrame
from benchduet.explain.stacks import Stack, python_routine
from benchduet.measure.workers.remote import PACKAGE
from benchduet.model import Routine
from benchduet.sides.building.generated import is_extension
from benchduet.sides.prepare import ReadySide
from benchduet.worker.profiling.figures import Profile
from benchduet.worker.profiling.places import locate, name_in_source

# What compilers add to a symbol: Rust's hash, and the marks of a copy or a part of a function.
_DECORATION = re.compile(
    r"(::h[0-9a-f]{16}|\.(llvm|constprop|isra|part|cold|lto_priv)[.\d]*|@.*)+$"
)
_ARGUMENTS = re.compile(r"(?<=\w)<.*>(?=::|$)")
_TAG = re.compile(r"\.(cpython|abi3|pypy)[^/]*(?=\.so$)")


def is_native(frame: SampledFrame) -> bool:
    file = frame.file or ""
    if file.startswith("<") or file.endswith(".py"):
        return False
    # Neither a script nor one of C++'s headers has a suffix.
    return "." in file.rpartition("/")[2] or "/include/" in file or not frame.line


def is_ours(frame: SampledFrame) -> bool:
    return f"/{PACKAGE}/" in (frame.file or "")


class Namer:
    def __init__(self, side: ReadySide, profile: Profile, diff: Diff, *, on_head: bool) -> None:
        self._side = side
        self._diff = diff
        self._find = partial(diff.native_routine, on_head=on_head)
        self._files = set(side.files)
        self._names = {(it.file, it.line): it.name for it in profile.functions.values()}
        self._known: dict[SampledFrame, Routine] = {}

    def __call__(self, stack: tuple[SampledFrame, ...]) -> Stack:
        """A function that calls itself, or is a wrapper of the same name, is one frame."""
        for frame in set(stack) - self._known.keys():
            self._known[frame] = (self._compiled if is_native(frame) else self._python)(frame)
        runs = groupby(map(self._known.__getitem__, stack), lambda it: (it.kind, it.name))
        return tuple(list(run)[-1] for _, run in runs)

    def _python(self, frame: SampledFrame) -> Routine:
        path, name = frame.file or "", frame.name
        if path.startswith("<frozen importlib"):
            return Routine(name="import")
        # A script's path is as it was typed.
        whole = path if path.startswith("<") else str(self._side.tree / path)
        file, project = locate(whole, str(self._side.tree))
        known = self._names.get((file, frame.line), "")
        if known.rpartition(".")[2] == name:
            name = known
        elif project and "." not in name and name != "<module>":
            name = name_in_source(whole, frame.line or 0, name)
        return python_routine(name, file, frame.line, project, self._diff)

    def _compiled(self, frame: SampledFrame) -> Routine:
        path = Path(frame.file or "")
        inside, project = locate(str(path), str(self._side.tree))
        project &= path.is_relative_to(self._side.tree)
        short = _TAG.sub("", inside if project else path.name)
        if frame.name.startswith("0x"):  # It has no symbol.
            return Routine(name=Path(short).name, kind="native", file=short, project=project)
        name = _ARGUMENTS.sub("", _DECORATION.sub("", frame.name))[:200]
        if is_extension(path.name):  # It has no debugging information.
            found = self._find(name, None, 0) if project else None
            return found or Routine(name=name, kind="native", file=short, project=project)
        # Cython's C is often deleted after the build, and its lines say nothing of the source's.
        for source, line in ((path, frame.line or 0), (path.with_suffix(".pyx"), 0)):
            file = self._in_project(source)
            if file and (found := self._find(name, file, line)):
                return found
        return Routine(name=name, kind="native", file=short)

    def _in_project(self, path: Path) -> str | None:
        """A side is built in a copy, and debugging information names the files there."""
        tails = ("/".join(path.parts[start:]) for start in range(len(path.parts)))
        name = next((tail for tail in tails if tail in self._files), None)
        if name and path.is_absolute() and os.access(path, os.R_OK):
            return name if path.read_bytes() == self._side.read(name) else None
        return name
