"""Gives a benchmark a process in which no other has run, as asv and pyperf do.

That is a fork of the worker, which has only imported the suite. Where a fork is not safe, the
worker runs the benchmark itself and is then replaced.
"""

from __future__ import annotations

import ctypes
import os
import pickle
import random
import signal
import sys
import tempfile
import traceback
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NoReturn, TypeVar

import pytest

from .messages import Begin, Channel, Done, Launch

_T = TypeVar("_T")
_PR_SET_PDEATHSIG = 1
_PR_SET_CHILD_SUBREAPER = 36
_PR_SET_PTRACER = 0x59616D61
# jemalloc is made to be forked. pyarrow starts this thread of its own on import, and so pandas too.
_HARMLESS_THREAD = b"jemalloc_bg_thd\n"
_START_OVER = "it has to start over in a clean process"

_forked = False
"""Whether this process is one benchmark's fork."""


def run_isolated(
    run: Callable[[], Done],
    item: pytest.Item,
    following: pytest.Item | None,
    request: Begin,
    job: Launch,
    channel: Channel,
) -> Done:
    """Calls `run`, and keeps an item that asks for a process of its own apart from the others."""

    def as_the_fork() -> Done:
        global _forked
        _forked = True
        channel.adopt()
        _prctl(_PR_SET_PTRACER, job.runner)  # A fork does not inherit the leave to be sampled.
        return run()

    own = _asks(item)
    # While children are traced, a fork would be taken for one that the benchmark started.
    if not (own and request.fork and not job.follow and _is_safe_to_fork()):
        done = run()
        return replace(done, tainted=done.tainted or own or _asks(following))
    _prctl(_PR_SET_CHILD_SUBREAPER, 1)  # So the runner still finds what a fork leaves running.
    done = in_fork(as_the_fork)
    if done.message == _START_OVER:
        done = _with_trace_of(done, in_fork(as_the_fork))
    return replace(done, tainted=False)


def start_over() -> None:
    """After work that is done once and must leave nothing in the benchmark's own process."""
    if _forked:
        pytest.skip(_START_OVER)


def may_fork_again() -> bool:
    """Whether the running benchmark can have forks of its own."""
    return _forked and _is_safe_to_fork()


def in_fork(work: Callable[[], _T]) -> _T:
    """What `work` returns in a fork. If that dies, this process ends in the same way."""
    chance = random.getstate()  # A fork is seeded anew, and the suite may have set a seed.
    with tempfile.TemporaryFile(buffering=0) as file:
        if not (pid := os.fork()):
            try:
                own_pid = os.getpid()
                _prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
                random.setstate(chance)
                result = work()
                if os.getpid() == own_pid:  # A child of the benchmark's may come back here too.
                    pickle.dump(result, file)
                os._exit(0)
            except BaseException:
                traceback.print_exc()
            finally:
                os._exit(1)
        code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        file.seek(0)
        if code or not (pickled := file.read()):
            _end_with(code)
    returned: _T = pickle.loads(pickled)
    return returned


def _asks(item: pytest.Item | None) -> bool:
    return getattr(item, "own_process", False)


def _is_safe_to_fork() -> bool:
    """A fork gets none of the other threads, such as those that CUDA and JAX start."""
    if sys.platform != "linux":
        return False
    if _threads() > 1:  # OpenBLAS ends its threads before a fork, and starts them again on demand.
        in_fork(lambda: None)
    return _threads() == 1


def _threads() -> int:
    count = 0
    for task in Path("/proc/self/task").iterdir():
        with suppress(OSError):  # It has just ended.
            count += (task / "comm").read_bytes() != _HARMLESS_THREAD
    return count


def _prctl(option: int, value: int) -> None:
    ctypes.CDLL(None).prctl(option, ctypes.c_ulong(value), 0, 0, 0)


def _end_with(code: int) -> NoReturn:
    """The runner then tells of the crash as of any worker's."""
    if code < 0:
        with suppress(OSError):  # SIGKILL has no handler to reset.
            signal.signal(-code, signal.SIG_DFL)
        signal.raise_signal(-code)
    os._exit(code)


def _with_trace_of(earlier: Done, done: Done) -> Done:
    if earlier.trace and done.trace:
        done.trace.shared.update(earlier.trace.shared)
        done.trace.shared_doubts.update(earlier.trace.shared_doubts)
        done.trace.files.update(earlier.trace.files)
    return done
