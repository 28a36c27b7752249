"""The time that a run has left, and where it went."""

import math
import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager


class OutOfBudget(Exception):
    """`--budget` ended while something was being waited for."""


class Budget:
    def __init__(self, seconds: float | None, reserve: float = 0) -> None:
        """`reserve` is the part of the `seconds` that is kept for closing the run."""
        self._reserve = reserve
        self._started = self._counted = time.monotonic()
        self.seconds = math.inf if seconds is None else seconds - reserve
        self.spent_on: dict[str, float] = defaultdict(float)
        self._doing: dict[int, list[str]] = defaultdict(list)
        self._ends: dict[int, float] = {}
        self._lock = threading.Lock()
        self.cancelled = threading.Event()
        """While it is set no time is left, so every thread stops where it next waits."""

    def spent(self) -> float:
        return time.monotonic() - self._started

    def left(self) -> float:
        if self.cancelled.is_set():
            return 0.0
        return min(self.seconds, self._ends.get(threading.get_ident(), math.inf)) - self.spent()

    def check(self, *, with_reserve: bool = False) -> None:
        if self.left() + with_reserve * self._reserve <= 0:
            raise OutOfBudget

    def timeout(self) -> float | None:
        """What is left, as `subprocess` takes it."""
        return None if math.isinf(left := self.left()) else max(left, 0)

    @contextmanager
    def limited(self, seconds: float) -> Iterator[None]:
        """For this thread alone."""
        self._ends[threading.get_ident()] = self.spent() + seconds
        try:
            yield
        finally:
            del self._ends[threading.get_ident()]

    @contextmanager
    def spending(self, phase: str) -> Iterator[None]:
        """The innermost phase counts. Threads that run at once share the wall time equally."""
        with self._lock:
            self._count()
            own = self._doing[threading.get_ident()]
            own.append(phase)
        try:
            yield
        finally:
            with self._lock:
                self._count()
                own.pop()

    def _count(self) -> None:
        now, phases = time.monotonic(), [own[-1] for own in self._doing.values() if own]
        for phase in phases:
            self.spent_on[phase] += (now - self._counted) / len(phases)
        self._counted = now
