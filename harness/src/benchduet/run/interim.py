"""Saves the report as rows are decided, since a run that is killed cannot."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from benchduet.errors import BenchduetError
from benchduet.formats.report import write_report
from benchduet.model import Report

# Between two saves: so many seconds at least, and so many times as long as the last one took.
_LEAST_PAUSE = 1.0
_PAUSE_PER_WORK = 50


@contextmanager
def saving(path: Path, state: Callable[[], object], report: Callable[[], Report]) -> Iterator[None]:
    """Writes `report()` at once, and again whenever `state()` has changed."""
    over = threading.Event()

    def save() -> None:
        saved: object = None
        pause = 0.0
        while not over.wait(pause):
            began, now = time.thread_time(), state()
            if now != saved:
                with suppress(BenchduetError, OSError):  # The last save says what is wrong.
                    write_report(report(), path)
                saved = now
            pause = max(_LEAST_PAUSE, _PAUSE_PER_WORK * (time.thread_time() - began))

    thread = threading.Thread(target=save, daemon=True)
    if path.is_file() or not path.exists():  # A pipe takes one document.
        thread.start()
    try:
        yield
    finally:
        over.set()
        if thread.ident:
            thread.join()
