"""Where one call's time goes, as stacks: sampled, or worked out from the Python profile."""

import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from statistics import fmean

from benchduet.diff.changes import Diff
from benchduet.model import Routine
from benchduet.worker.profiling.figures import Profile

Stack = tuple[Routine, ...]
"""From the outermost frame."""
Stacks = Mapping[Stack, float]
"""The seconds of one call that are spent in the last frame of each."""

THREADS = Routine(name="other threads", kind="thread")
PROCESSES = Routine(name="child processes", kind="process")

_INLINE = re.compile(r"(\.<locals>)?(\.<(listcomp|setcomp|dictcomp|genexpr)>)+$")
# Frames with a smaller share of the call, or deeper than this, stay in their caller's own time.
_SMALLEST = 1e-3
_DEEPEST = 100


@dataclass(frozen=True, kw_only=True)
class Samples:
    stacks: Stacks
    count: int
    tick: float
    """The seconds that one sample stands for."""


def python_routine(
    name: str, file: str | None, line: int | None, project: bool, diff: Diff
) -> Routine:
    name = _INLINE.sub("", name)
    changed = diff.changed_line(file, name) if project and file else None
    named = file and name == "<module>" and not file.startswith("<")
    return Routine(
        name=(file if file and named else name.replace(".<locals>", ""))[:200],
        kind="python" if file else "native",
        file=file and file[-500:],
        line=changed or line,
        project=project,
        touched=changed is not None,
    )


def aligned(base: Stacks, head: Stacks) -> tuple[Stacks, Stacks]:
    """With one routine for a function, the head's, though its line or its folder has moved."""

    def identity(it: Routine) -> tuple[str, str, str]:
        # The lines of a native function may come from several files.
        file = "" if it.kind == "native" else (it.file or "").removeprefix("src/")
        return it.kind, it.name, file

    chosen: dict[tuple[str, str, str], Routine] = {}
    for side in (head, base):
        routines = dict.fromkeys(routine for stack in side for routine in stack)
        for it in sorted(routines, key=lambda it: (not it.touched, not it.line)):
            chosen.setdefault(identity(it), it)

    def renamed(side: Stacks) -> Stacks:
        stacks: dict[Stack, float] = defaultdict(float)
        for stack, seconds in side.items():
            stacks[tuple(chosen[identity(it)] for it in stack)] += seconds
        return stacks

    return renamed(base), renamed(head)


def stacks_of(profile: Profile, mean: float, diff: Diff) -> Stacks:
    """Scaled to `mean`. A function is taken to divide its time alike, whoever calls it."""
    functions = profile.functions
    stacks = defaultdict[Stack, float](float)
    routines = {
        key: python_routine(it.name, it.file, it.line, it.project, diff)
        for key, it in functions.items()
    }
    called = defaultdict[str, float](float)
    for function in functions.values():
        for key, (count, _) in function.callees.items():
            called[key] += count

    def descend(path: tuple[str, ...], seconds: float) -> None:
        key = path[-1]
        callees = functions[key].callees.items()
        parts = {to: n * each for to, (n, each) in callees if to in functions and to != key}
        whole = sum(parts.values()) + min(functions[key].own)
        own = seconds
        for callee, part in parts.items() if key not in path[:-1] and whole else ():
            share = seconds * part / whole
            if share >= _SMALLEST * mean and len(path) < _DEEPEST:
                descend((*path, callee), share)
                own -= share
        stacks[tuple(routines[it] for it in path)] += max(0.0, own)

    # What was called more often than its callers account for, the benchmark called.
    roots = {k: min(it.total) for k, it in functions.items() if fmean(it.calls) - called[k] > 0.9}
    for key, seconds in roots.items():
        if seconds > _SMALLEST * sum(roots.values()):
            descend((key,), mean * seconds / sum(roots.values()))
    return stacks
