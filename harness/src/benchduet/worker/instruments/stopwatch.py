"""A clock for what happens once in a process, while the other side is doing the same."""

from __future__ import annotations

import threading
from time import thread_time

from . import clock


class _Stopwatch(threading.local):
    def __init__(self) -> None:
        self.total = 0.0
        self.last: tuple[float, float, int | None] = (0.0, 0.0, None)


_stopwatch = _Stopwatch()


def elapsed() -> float:
    """Seconds since some moment. Only a difference between two readings of one thread counts.

    As in a slice, a stretch between readings in which the thread never waited counts its
    processor time, since the rest went to other programs.
    """
    wall_before, cpu_before, waits_before = _stopwatch.last
    waits = clock._waits() if clock.HAS_CPU_TIME else None
    wall, cpu, _ = _stopwatch.last = clock.perf_counter(), thread_time(), waits
    computed = waits is not None and waits == waits_before
    _stopwatch.total += cpu - cpu_before if computed else wall - wall_before
    return _stopwatch.total
