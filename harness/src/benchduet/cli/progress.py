"""Shows a run's progress: one changing line on a terminal, plain lines in a log."""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from benchduet.cli.log import say, say_in_place
from benchduet.sides.progress import Progress

_LOG_EVERY = 15
_BAR = 16


class _Log(Progress):
    def __init__(self) -> None:
        self._said = 0.0

    def step(self, text: str) -> None:
        say(text)

    def measuring(self, name: str, *, pair: int, done: int, total: int) -> None:
        if done == 0 or time.monotonic() - self._said > _LOG_EVERY:
            self._said = time.monotonic()
            say(f"Pair {pair}: {done + 1} of {total}: {name}")


class _Terminal(Progress):
    """It draws only between benchmarks: an animation would take the CPU during slices."""

    def step(self, text: str) -> None:
        say_in_place(text)

    def measuring(self, name: str, *, pair: int, done: int, total: int) -> None:
        bar = ("#" * (_BAR * done // total)).ljust(_BAR, "-")
        self.step(f"Pair {pair} [{bar}] {done + 1}/{total}  {name}")


@contextmanager
def showing_progress() -> Iterator[Progress]:
    if not sys.stderr.isatty() or os.environ.get("TERM") == "dumb":
        yield _Log()
        return
    terminal = _Terminal()
    try:
        yield terminal
    finally:
        terminal.step("")
