"""Starts a worker, or a fork server: `python -m <copy of this package>.start SOCKET`."""

from __future__ import annotations

import atexit
import contextlib
import ctypes
import faulthandler
import os
import signal
import sys
import tempfile  # noqa: F401  # `fork_server.py` resets it.
import traceback

from .fork_server import serve_forks
from .libraries import Libraries
from .messages import Channel, Launch
from .profiling.sampler_wait import await_sampler
from .recording.recorder import Recorder
from .recording.untraced import UntracedWork
from .redirecting import redirect_imports

_PR_SET_PDEATHSIG = 1
_PR_SET_PTRACER = 0x59616D61


def _die_with_parent() -> None:
    """Even a hung worker must not outlive a killed runner."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)


def _main() -> int:
    channel = Channel(int(sys.argv.pop()))
    _die_with_parent()
    faulthandler.enable()
    job, untraced = channel.receive(), None
    if forked := not isinstance(job, Launch):
        untraced = UntracedWork()
        serve_forks(channel)
        _die_with_parent()
        job = channel.receive()
    assert isinstance(job, Launch)
    if sys.platform == "linux":  # Most systems let only a process's ancestors sample it.
        ctypes.CDLL(None).prctl(_PR_SET_PTRACER, ctypes.c_ulong(job.runner), 0, 0, 0)
    os.register_at_fork(after_in_child=await_sampler)
    redirect_imports(job.root, job.homes)
    libraries = Libraries(job.packages, job.overlays, forked)

    import pytest  # Only now, since the project may be one of pytest's own dependencies.

    from .options import PlainOptions
    from .session import Session
    from .unit_tests.session import UnitTestSession

    recorder = Recorder(job.root, untraced) if job.record else None
    if recorder and job.follow:
        recorder.trace_children(job.follow)
    if recorder:
        recorder.start()
    # The fork server imported the plug-ins, so pytest is too late to rewrite their assertions.
    quiet = ["-W", "ignore::pytest.PytestAssertRewriteWarning"] if forked else []
    if job.unit_tests:
        session: Session = UnitTestSession(job, job.unit_tests, channel, libraries)
    else:
        session = Session(job, channel, recorder, libraries)
    options = PlainOptions(job.tests, benchmarks=not job.unit_tests)
    return int(pytest.main([*quiet, *job.arguments], [options, session]))


if __name__ == "__main__":
    try:
        code = _main()
    except Exception:
        traceback.print_exc()
        code = 1
    # A normal exit waits for the benchmarks' threads, and takes a second to unload torch.
    atexit._run_exitfuncs()
    with contextlib.suppress(OSError, ValueError):
        sys.stdout.flush()
        sys.stderr.flush()
    os._exit(code)
