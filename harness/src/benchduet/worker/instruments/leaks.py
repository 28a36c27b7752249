"""Memory that each call leaves behind, once the caches are full."""

from __future__ import annotations

import gc
import tracemalloc
from collections import Counter
from dataclasses import dataclass

from ..messages import Metric, Source, Stack
from ..profiling.places import is_worker, locate
from ..workload import Workload
from .clock import perf_counter
from .memory import held_memory

LEAK = "leaked memory"
_THRESHOLD = 50.0  # In percent, where both sides leak.
_FLOOR = 1024  # Bytes in a call. A list of results or of log lines grows by less.
_NOISE = 32 << 10  # The bytes by which a process that keeps nothing may differ between readings.

# A cache is taken to be full after so many calls and so many seconds of them, or at this size.
_CALLS_TO_FILL = 2000
_SECONDS_TO_FILL = 2.0
_MOST_BYTES = 1 << 30
# The most seconds of further calls: in a first look, and where the sides differed in that.
_FIRST_LOOK = 0.25
_CLOSER_LOOK = 35.0
# Each batch has this share of the calls so far, so a cache is seen to be full soon after it is.
_BATCH_SHARE = 0.25
_LEAST_BATCH = 2 * _NOISE // _FLOOR  # Enough to show the smallest leak.
# So many calls are traced to find where the memory comes from, with so many frames of each stack.
_TRACED_CALLS = 4
_TRACED_FRAMES = 30


@dataclass(frozen=True)
class Growth:
    """What the process has kept of some calls."""

    size: int
    calls: int

    @classmethod
    def of(cls, workload: Workload, held_before: int, calls: int) -> Growth:
        return cls(_held_after_calls(workload) - held_before, calls)

    @property
    def rate(self) -> float:
        """Bytes in a call, or 0 if they are too few to tell."""
        is_clear = self.calls and self.size > max(_NOISE, _FLOOR * self.calls)
        return self.size / self.calls if is_clear else 0


def _held_after_calls(workload: Workload) -> int:
    workload.result = None
    gc.collect()
    return held_memory()


def leak(workload: Workload, timed: Growth, root: str, closely: bool) -> Metric:
    """`timed` is of the calls so far.

    More are made only if memory grew, or if an earlier pair gave cause to look `closely`.
    """
    rate = timed.rate
    if rate or closely:
        rate = _lasting_rate(workload, timed, _CLOSER_LOOK if closely else _FIRST_LOOK)
    sources = _allocations(workload, root, rate) if rate and closely else []
    return Metric(LEAK, round(rate), "B", floor=_FLOOR, threshold=_THRESHOLD, sources=sources)


def _call(workload: Workload, calls: int) -> None:
    for _ in range(calls):
        with workload.prepared() as call:
            call()


def _lasting_rate(workload: Workload, timed: Growth, seconds: float) -> float:
    """Makes batches of calls until one leaves nothing behind, or any cache would be full."""
    began = perf_counter()
    rate, size, calls = timed.rate, timed.size, timed.calls
    while True:
        held = _held_after_calls(workload)
        wanted = max(_LEAST_BATCH, calls * _BATCH_SHARE)
        room = (_MOST_BYTES - size) / (rate or 1)
        made = 0
        while made < min(wanted, room) and perf_counter() < began + seconds:
            _call(workload, 1)
            made += 1
        if made < wanted and made * rate < 2 * _NOISE:  # Cut too short to show the leak again.
            return rate
        latest = Growth.of(workload, held, made)
        rate = latest.rate
        size += latest.size
        calls += made
        if not rate or (calls > _CALLS_TO_FILL and perf_counter() > began + _SECONDS_TO_FILL):
            return rate


def _allocations(workload: Workload, root: str, rate: float) -> list[Source]:
    """The project's lines whose objects outlive the calls, the largest first.

    tracemalloc sees a tensor's Python object and not its storage or its graph. So the lines share
    the whole leak in proportion to what it does see.
    """
    if tracemalloc.is_tracing():
        return []
    tracemalloc.start(_TRACED_FRAMES)
    try:
        _call(workload, 1)  # What one call keeps until the next is in both snapshots.
        before = _live_by_stack(root)
        _call(workload, _TRACED_CALLS)
        kept = _live_by_stack(root) - before
    finally:
        tracemalloc.stop()
    total = sum(kept.values())
    sources = []
    for stack, size in kept.most_common():
        file, line = stack[0]
        share = rate * size / total
        sources.append(
            Source("What is allocated", f"{file}:{line}", share, file, line, stack=stack)
        )
    return sources


def _live_by_stack(root: str) -> Counter[Stack]:
    gc.collect()
    sizes: Counter[Stack] = Counter()
    for group in tracemalloc.take_snapshot().statistics("traceback"):
        stack = []
        for frame in reversed(group.traceback):
            if is_worker(frame.filename):
                break
            file, is_projects = locate(frame.filename, root)
            if is_projects:
                stack.append((file, frame.lineno))
        if stack:
            sizes[tuple(stack)] += group.size
    return sizes
