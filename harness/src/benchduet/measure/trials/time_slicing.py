"""Turns inside one long call: both sides make it, and only one at a time is left running.

The machine's speed changes within a second, so whole long calls, one after the other, differ by
far more than short slices do.
"""

import random
import select
import time
from collections.abc import Mapping
from dataclasses import replace

from benchduet.measure.workers.remote import Worker
from benchduet.sides.budget import Budget, OutOfBudget
from benchduet.worker.messages import Slice, TimeRounds

_LONG_CALL = 0.25
_WINDOW = 0.02
# A sleep goes on while its process is suspended, so only calls that compute all along qualify.
_LEAST_LOAD = 0.95
_MOST_LOAD_APART = 1.07
# One that waits for the wall clock by spinning looks busy, and then seems to take half as long.
_LEAST_OF_PLAIN = 0.7

Window = tuple[float, float]


def can_weave(plain: Mapping[str, Slice]) -> bool:
    """By each side's reply to a plain slice of one round."""
    if len(plain) < 2 or min(reply.seconds for reply in plain.values()) < _LONG_CALL:
        return False
    loads = [reply.cpu / reply.wall for reply in plain.values()]
    return bool(min(loads) > _LEAST_LOAD and max(loads) < _MOST_LOAD_APART * min(loads))


def stood_still(time_sliced: Mapping[str, Slice], plain: Mapping[str, Slice]) -> bool:
    """Whether the calls made no progress while they were suspended."""
    return all(time_sliced[role].seconds > _LEAST_OF_PLAIN * plain[role].seconds for role in plain)


def running_time(timed: Window, windows: list[Window]) -> float:
    return sum(max(0, min(timed[1], end) - max(timed[0], start)) for start, end in windows)


def weave(workers: Mapping[str, Worker], budget: Budget, chance: random.Random) -> dict[str, Slice]:
    """One round on each of these suspended workers. A reply's `seconds` are those that it ran."""
    windows: dict[str, list[Window]] = {role: [] for role in workers}
    order = chance.sample(list(workers), len(workers))
    for worker in workers.values():
        worker.ask(TimeRounds(1, pinned=False))
    while waiting := [role for role in order if workers[role].busy]:
        if budget.left() <= 0:
            raise OutOfBudget
        for role in waiting:
            worker, start = workers[role], time.perf_counter()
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
