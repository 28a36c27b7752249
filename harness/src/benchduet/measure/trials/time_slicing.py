"""Turns inside one long call: both sides make it, and only one at a time is left running.

The machine's speed changes within a second, so whole long calls, one after the other, differ by
far more than short slices do.
"""

import select
import time
from collections.abc import Mapping
from dataclasses import replace

from benchduet.measure.workers.remote import Worker
from benchduet.sides.budget import Budget, OutOfBudget
from benchduet.worker.messages import Slice, TimeRounds

_WINDOW = 0.02  # The seconds for which one side runs before the other does.

Window = tuple[float, float]
"""Its start and its end, by the clock that all processes share."""


def running_time(timed: Window, windows: list[Window]) -> float:
    return sum(max(0, min(timed[1], end) - max(timed[0], start)) for start, end in windows)


def time_slice(
    workers: Mapping[str, Worker], budget: Budget, request: TimeRounds
) -> dict[str, Slice]:
    """One slice on each of these suspended workers. A reply's `seconds` are those that it ran."""
    windows: dict[str, list[Window]] = {role: [] for role in workers}
    for worker in workers.values():
        worker.ask(request)
    while waiting := [role for role in workers if workers[role].busy]:
        if budget.left() <= 0:
            raise OutOfBudget
        for role in waiting:
            worker = workers[role]
            start = time.perf_counter()
            worker.suspend(False)
            readable, _, _ = select.select([worker], [], [], _WINDOW)
            worker.suspend(True)
            windows[role].append((start, time.perf_counter()))
            worker.listen(bool(readable))
    replies = {role: worker.expect(Slice) for role, worker in workers.items()}
    # On Linux, every process reads the same clock.
    return {
        role: replace(it, seconds=running_time((it.ended - it.seconds, it.ended), windows[role]))
        for role, it in replies.items()
    }
