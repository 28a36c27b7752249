"""Times a workload's rounds.

It can leave out what other programs took. A thread that never waited for anything was either
running or pushed aside, so its own CPU time is the time that it would have taken alone. One that
slept, or read from a disk, keeps the wall time.
"""

from __future__ import annotations

import gc
import os
import sys
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from itertools import repeat
from time import thread_time
from typing import Any

from .. import cuda
from ..workload import Workload

with suppress(ImportError):  # Windows lacks it, and `benchduet init` imports this module there.
    import resource

# freezegun replaces the real function in every module that holds it, but does not see this.
perf_counter = partial(time.perf_counter)
_NEARLY_ALL = 0.9  # A suite's own figure covers its whole call from this share of the wall time.
_COARSEST_STEP = 1e-5  # Of a clock that is exact enough, in seconds.
_THREAD_CPU_CLOCK = 6  # The low bits of Linux's id for the clock of one thread's CPU time.


def _cpu_clock_is_exact() -> bool:
    """Some sandboxes count CPU time in ticks of 10 ms, and no context switches."""
    steps = [-thread_time() + thread_time() for _ in range(9)]
    return 0 < min(steps) < _COARSEST_STEP


# Only Linux counts the waits of a single thread.
HAS_CPU_TIME = sys.platform == "linux" and _cpu_clock_is_exact()


def _waits() -> int:
    return resource.getrusage(resource.RUSAGE_THREAD).ru_nvcsw


def _computed_since(waits: int, cpu_seconds: float) -> float | None:
    """The thread's CPU time since it had these figures, or `None` if it has waited."""
    used = thread_time() - cpu_seconds
    return used if _waits() == waits else None


def _cpu_in_threads(ids: Iterable[int]) -> float:
    seconds = 0.0
    for id in ids:
        # `pthread_getcpuclockid` gives the same clock, but may crash if the thread has ended.
        with suppress(OSError):
            seconds += time.clock_gettime(~id << 3 | _THREAD_CPU_CLOCK)
    return seconds


def cpu_in_python_threads() -> float:
    """The seconds used so far by the other Python threads that are alive. Only Linux tells."""
    threads = threading.enumerate() if sys.platform == "linux" else []
    ids = {thread.native_id for thread in threads} - {threading.get_native_id()}
    return _cpu_in_threads(filter(None, ids))


def _update_process_clock() -> None:
    """It lacks a running thread's time since the last tick, until that thread's clock is read."""
    with suppress(OSError):
        _cpu_in_threads(map(int, os.listdir("/proc/self/task")))  # noqa: PTH208


class Clock:
    def __init__(self, workload: Workload) -> None:
        self._workload = workload
        self.rounds_run = 0
        self.ended = 0.0
        self.computed = False
        """The last run never waited, and gave its CPU time."""
        self._beyond_the_wall = False

    def run(self, rounds: int, *, cpu_time: bool = False) -> float:
        """Seconds spent in the target. With `cpu_time`, less what other programs took."""
        work = self._workload
        self.rounds_run += rounds
        self.computed = cpu_time = cpu_time and HAS_CPU_TIME
        if work.setup or work.teardown:
            seconds = 0.0
            for _ in range(rounds):
                with work.round() as (args, kwargs):
                    seconds += self._time(work.iterations, args, kwargs, cpu_time)
        else:
            seconds = self._time(rounds * work.iterations, work.args, work.kwargs, cpu_time)
        if cpu_time:  # That is right only if no other thread worked, which the runner checks.
            _update_process_clock()
        return seconds

    def _time(self, calls: int, args: Any, kwargs: Any, cpu_time: bool) -> float:
        work = self._workload
        target, all_but_last = work.waiting_target(), repeat(None, calls - 1)
        # A round with a set-up began its step before that.
        if (before_call := cuda.begin_call_hook()) and not (work.setup and calls == 1):
            target = _after(before_call, target)
        timer = work.timer or perf_counter
        collecting = gc.isenabled()
        if work.disable_gc:
            gc.disable()
        try:
            cuda.synchronise()
            mark = (_waits(), thread_time()) if cpu_time else None
            began, start = perf_counter(), timer()
            if work.repeat:
                seconds = float(work.repeat(calls))
            else:
                work.result = None  # Freeing a result is part of a call's cost.
                for _ in all_but_last:
                    target(*args, **kwargs)
                work.result = target(*args, **kwargs)
                cuda.synchronise()
                seconds = timer() - start
            self.ended = perf_counter()
            used = _computed_since(*mark) if mark and not work.timer else None
            if work.repeat:
                used = self._part_of_own_figure(used, seconds, self.ended - began)
            self.computed &= used is not None
            return seconds if used is None else min(seconds, used)
        finally:
            if collecting:
                gc.enable()

    def _part_of_own_figure(self, used: float | None, figure: float, wall: float) -> float | None:
        """Other programs took their share of a suite's own figure, if that covers its whole call.

        A figure that has ever been longer than its call matches the wall clock only by chance.
        """
        self._beyond_the_wall |= figure > wall
        if used is None or figure <= _NEARLY_ALL * wall or self._beyond_the_wall:
            return None
        return used * figure / wall


def _after(first: Callable[[], None], target: Callable[..., Any]) -> Callable[..., Any]:
    def call(*args: Any, **kwargs: Any) -> Any:
        first()
        return target(*args, **kwargs)

    return call
