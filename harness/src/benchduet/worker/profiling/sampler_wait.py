"""Lets the sampler reach the Python processes that a benchmark starts.

Each of them imports this, so it imports next to nothing.
"""

# ruff: noqa: PTH110, PTH123
from __future__ import annotations

import os
import sys
import time

TRACER = "tracer"
"""A file in a slot's folder, with the id of the process that may sample."""
WAITS = "waits"
"""Another, which exists only during the sampling. Each child writes there how long it waited."""

_FOLDER = "BENCHDUET_RUN"
_PR_SET_PTRACER = 0x59616D61
_SLEEP_SECONDS = 0.005
_LONGEST_WAIT = 0.4


def await_sampler() -> None:
    """py-spy looks for new processes ten times a second, and would miss their first 100 ms."""
    folder = os.environ.get(_FOLDER)
    if not (folder and sys.platform == "linux" and os.path.exists(folder + TRACER)):
        return
    began = time.perf_counter()
    try:
        import ctypes

        with open(folder + TRACER) as file:  # Most systems let only its ancestors sample a process.
            ctypes.CDLL(None).prctl(_PR_SET_PTRACER, ctypes.c_ulong(int(file.read())), 0, 0, 0)
        while os.path.exists(folder + WAITS) and time.perf_counter() < began + _LONGEST_WAIT:
            if _is_being_sampled():
                break
        with open(os.open(folder + WAITS, os.O_WRONLY | os.O_APPEND), "w") as file:
            file.write(f"{os.getpid()} {began} {time.perf_counter()}\n")
    except (ImportError, OSError, ValueError):
        pass


def _is_being_sampled() -> bool:
    """A sleep gives up the processor once, and each sample makes that twice more."""
    import resource

    before = resource.getrusage(resource.RUSAGE_SELF).ru_nvcsw
    time.sleep(_SLEEP_SECONDS)
    return resource.getrusage(resource.RUSAGE_SELF).ru_nvcsw - before > 2
