"""Takes out of a timing what other programs took from it.

A thread that never waited for anything was either running or pushed aside, so its own CPU time is
the time that it would have taken alone. One that slept, or read from a disk, keeps the wall time.
"""

from __future__ import annotations

import sys
from time import thread_time

if sys.platform == "linux":  # No other system counts the waits of a single thread.
    import resource


def _clock_is_exact() -> bool:
    """Some sandboxes count CPU time in ticks of 10 ms, and no context switches."""
    steps = [-thread_time() + thread_time() for _ in range(9)]
    return all(step > 0 for step in steps) and min(steps) < 1e-5


CAN_TELL = sys.platform == "linux" and _clock_is_exact()


def _waits() -> int:
    return resource.getrusage(resource.RUSAGE_THREAD).ru_nvcsw


def mark() -> tuple[int, float]:
    return _waits(), thread_time()


def computed_since(since: tuple[int, float]) -> float | None:
    """The thread's CPU time, or `None` if it waited."""
    used = thread_time() - since[1]
    return used if _waits() == since[0] else None
