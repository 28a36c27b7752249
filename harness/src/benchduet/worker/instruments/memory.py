"""The memory that the process holds, and how far one call raises it at its peak."""

from __future__ import annotations

import ctypes
import functools
import gc
import sys
import tracemalloc
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Callable

from .. import cuda
from ..messages import Metric
from ..workload import Prepared
from .torch_events import torch_events

MEMORY = "peak memory"
_NEVER = 2**30  # A threshold that the collector does not reach.
_SMALL_OBJECT = 64  # Python counts its small objects and not their bytes. This is a usual size.


class _MallocInfo(ctypes.Structure):
    """glibc's `struct mallinfo2`."""

    _fields_ = tuple(
        (name, ctypes.c_size_t)
        for name in (
            *("arena", "ordblks", "smblks", "hblks", "hblkhd"),
            *("usmblks", "fsmblks", "uordblks", "fordblks", "keepcost"),
        )
    )


@functools.cache
def _mallinfo() -> Callable[[], _MallocInfo] | None:
    function = getattr(ctypes.CDLL(None), "mallinfo2", None)
    if function:
        function.restype = _MallocInfo
    return function


def held_memory() -> int:
    """Bytes in use, by Python, by native libraries such as torch, and on the GPU.

    It needs no tracing. Without glibc 2.33, the process's peak resident size has to stand in.
    """
    on_gpus = sum(sys.modules["torch"].cuda.memory_allocated(index) for index in cuda.devices())
    if mallinfo := _mallinfo():
        info = mallinfo()
        return int(info.uordblks + info.hblkhd + _SMALL_OBJECT * sys.getallocatedblocks() + on_gpus)
    import resource  # Windows lacks it, and `benchduet init` imports this module there.

    unit = 1 if sys.platform == "darwin" else 1024
    return int(unit * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss + on_gpus)


def peak_memory(prepared: Prepared) -> list[Metric]:
    """Bytes by allocator, from a single call. An allocator that cannot be read is left out."""
    peaks: dict[str, int] = {}
    with prepared() as call, steady_collector(), _on_gpus(peaks), _in_tensors(peaks):
        peaks["python"] = _python_peak(call)
    return [Metric(MEMORY, sum(peaks.values()), "bytes", parts=peaks)]


def _python_peak(call: Callable[[], object]) -> int:
    with tracing_allocations():
        held = tracemalloc.get_traced_memory()[0]
        call()
        return max(0, tracemalloc.get_traced_memory()[1] - held)


@contextmanager
def tracing_allocations() -> Iterator[None]:
    ours = not tracemalloc.is_tracing()
    if ours:
        tracemalloc.start(1)
    tracemalloc.reset_peak()
    try:
        yield
    finally:
        if ours:
            tracemalloc.stop()


@contextmanager
def steady_collector() -> Iterator[None]:
    """Makes the collector run at the same points of a call, whatever came before it.

    The young generations start empty. A full collection is held off instead of forced:
    one takes longer than most calls.
    """
    thresholds = gc.get_threshold()
    gc.collect(1)
    gc.set_threshold(thresholds[0], thresholds[1], _NEVER)
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)


@contextmanager
def _on_gpus(peaks: dict[str, int]) -> Iterator[None]:
    torch: Any = sys.modules.get("torch")
    cuda.synchronise()
    held = {index: torch.cuda.memory_allocated(index) for index in cuda.devices()}
    for index in held:
        torch.cuda.reset_peak_memory_stats(index)
    yield
    cuda.synchronise()
    peaks["cuda"] = sum(
        max(0, torch.cuda.max_memory_allocated(index) - size) for index, size in held.items()
    )


@contextmanager
def _in_tensors(peaks: dict[str, int]) -> Iterator[None]:
    """torch's CPU allocator keeps no statistics, and reports only to a profiler."""
    is_loaded = "torch" in sys.modules
    with torch_events(memory=True) as threads:
        yield
    if threads or not is_loaded:
        peaks["torch"] = sum(_peak_of(it.cpu_memory_usage() for it in own) for own in threads)


def _peak_of(changes: Iterator[int]) -> int:
    live: Counter[int] = Counter()
    held = peak = 0
    for change in changes:
        if change > 0:
            live[change] += 1
            held += change
            peak = max(peak, held)
        elif live[-change]:
            # Any other release is of an older block, which torch reports only now and then.
            live[-change] -= 1
            held += change
    return peak
