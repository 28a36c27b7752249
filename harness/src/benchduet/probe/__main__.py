"""Starts a worker: `python -m <copy of this package> JOB`, where JOB is a JSON file."""

from __future__ import annotations

import atexit
import contextlib
import ctypes
import faulthandler
import json
import os
import signal
import sys
import traceback
from pathlib import Path

from .channel import Channel
from .origins import redirect_imports
from .reach import Recorder

_PR_SET_PDEATHSIG = 1


def _main() -> int:
    job = json.loads(Path(sys.argv.pop()).read_text(encoding="utf-8"))
    if sys.platform == "linux":  # Even a hung worker must not outlive a killed runner.
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    faulthandler.enable()
    channel = Channel(job["descriptor"])
    redirect_imports(job["root"], job["checkout"])

    import pytest  # Only now, since the project may be one of pytest's own dependencies.

    from .options import PlainOptions
    from .session import Session

    recorder = Recorder(job["root"]) if job["record"] else None
    if recorder:
        recorder.start()
    return int(pytest.main(job["arguments"], [PlainOptions(), Session(job, channel, recorder)]))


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
