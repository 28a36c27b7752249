"""Finds out whether a call leaves other work for the next one, as sorting in place does."""

from __future__ import annotations

import operator
from collections import deque
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

from .instruments.clock import Clock
from .workload import Reset

_TRIES = 3  # So many more times a first call must differ from the second, to rule out a stall.
# Beside a call this long, resetting each time costs less than finding out whether to.
_SLOW = 0.1
# Any call is slower on cold caches. Each is a ratio, and the seconds from which it counts.
_UNLIKE = ((1.3, 200e-6), (5, 50e-6))
# Larger arguments are not copied, and so not put back.
_MOST_ITEMS = 10**6
_MOST_BYTES = 64 << 20


def _unlike(first: float, second: float) -> bool:
    short, long = sorted((first, second))
    return any(long > short * ratio and long - short > gap for ratio, gap in _UNLIKE)


def needs_reset(reset: Reset, clock: Clock, first: float) -> bool:
    """`first` is the seconds of the one round so far."""
    if not reset.changed():
        return False
    if first > _SLOW:
        return True
    try:
        for attempt in range(_TRIES + 1):
            if attempt:
                reset.undo()
                first = clock.run(1, cpu_time=True)
            if not _unlike(first, clock.run(1, cpu_time=True)):
                return False
    except Exception:
        reset.undo()
        clock.run(1)
    return True


def restoring(arguments: Iterable[Any]) -> Reset | None:
    """Puts back what the lists, dicts and arrays among them hold now, one level deep.

    One that grows or shrinks is left alone: its test may count on that, and its row says so.
    """
    kept = [it for it in map(_keep, arguments) if it]

    def undo() -> None:
        for _, restore in kept:
            restore()

    return Reset(undo, lambda: any(changed() for changed, _ in kept)) if kept else None


def _keep(value: Any) -> tuple[Callable[[], bool], Callable[[], None]] | None:
    if type(value) in (list, deque, dict) and len(value) <= _MOST_ITEMS:
        before = value.copy()

        def items(of: Any) -> Iterable[Any]:
            return of.values() if isinstance(of, dict) else of

        def changed() -> bool:
            same_size = len(value) == len(before)
            return same_size and not all(map(operator.is_, items(value), items(before)))

        def restore() -> None:
            value.clear()
            (value.update if isinstance(value, dict) else value.extend)(before)

        return changed, restore
    with suppress(TypeError, ValueError, BufferError), memoryview(value) as view:
        if not view.readonly and view.nbytes <= _MOST_BYTES and "O" not in view.format:
            content = view.cast("B").tobytes()

            def overwrite() -> None:
                memoryview(value).cast("B")[:] = content

            def rewritten() -> bool:
                now = memoryview(value).tobytes()
                return len(now) == len(content) and now != content

            return rewritten, overwrite
    return None
