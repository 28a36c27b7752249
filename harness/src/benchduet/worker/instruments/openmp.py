"""Steers OpenMP, which torch and MKL compute with, in a process that has already started it."""

from __future__ import annotations

import ctypes
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache


@cache
def _process() -> ctypes.CDLL:
    """It finds the symbols of libraries that are loaded later, too."""
    return ctypes.CDLL(None)


def limit_torch_to_one_thread() -> bool:
    """For the rest of the process: `torch.compile` would start again at each change.

    False if the suite has not loaded torch.
    """
    torch = sys.modules.get("torch")
    if not (torch and hasattr(torch, "set_num_threads")):
        return False
    torch.set_num_threads(1)
    return True


@contextmanager
def openmp_threads_apart() -> Iterator[None]:
    """Keeps OpenMP's other threads off the caller's core, whose own affinity stays as it is.

    In a plain run they spin on cores of their own. Between turns they sleep, and on a virtual
    machine Linux often wakes them on the caller's core, where they gain nothing.
    """
    can = sys.platform == "linux" and hasattr(_process(), "GOMP_parallel")
    cores = os.sched_getaffinity(0) if can else set()
    if len(cores) < 2:
        yield
        return
    _move_other_threads(cores - {_process().sched_getcpu()})
    try:
        yield
    finally:
        _move_other_threads(cores)


def _move_other_threads(cores: set[int]) -> None:
    def move(_: object) -> None:
        if _process().omp_get_thread_num():
            os.sched_setaffinity(0, cores)

    _process().GOMP_parallel(ctypes.CFUNCTYPE(None, ctypes.c_void_p)(move), None, 0, 0)
