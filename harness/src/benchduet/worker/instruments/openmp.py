"""Limits OpenMP, which torch and MKL compute with, in a process that has already started it."""

from __future__ import annotations

import ctypes
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache


@cache
def _process() -> ctypes.CDLL:
    """It finds the symbols of libraries that are loaded later, too."""
    return ctypes.CDLL(None)


@contextmanager
def one_openmp_thread() -> Iterator[None]:
    """Where OpenMP's symbols are not global, as torch makes them, this does nothing."""
    set_threads = getattr(_process(), "omp_set_num_threads", None)
    if set_threads is None:
        yield
        return
    before = _process().omp_get_max_threads()
    set_threads(1)
    try:
        yield
    finally:
        set_threads(before)
