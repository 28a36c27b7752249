"""One benchmark's target, run a given number of rounds at a time."""

from __future__ import annotations

import gc
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import repeat
from time import perf_counter
from typing import Any

from . import cuda, preemption


@dataclass
class Workload:
    """A round is `iterations` calls, between one set-up and one teardown."""

    target: Callable[..., Any]
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    disable_gc: bool = False
    setup: Callable[[], Any] | None = None
    teardown: Callable[..., Any] | None = None
    iterations: int = 1
    warmup_rounds: int = 0
    stated_rounds: int | None = None
    """What `benchmark.pedantic` asked for."""
    discount_neighbours: bool = False
    """Right only where all its work is in this thread, and only strangers preempt it."""
    result: Any = None
    rounds_run: int = 0
    ended: float = 0
    """The clock at the end of the last timed call."""

    def inputs(self) -> list[int | None]:
        """The sizes of the containers that every round is given; `None` for an iterator."""
        given = [*self.args, *self.kwargs.values(), getattr(self.target, "__self__", None)]
        return [
            None if isinstance(value, Iterator) else len(value)
            for value in given
            if isinstance(value, (Iterator, list, dict, set, deque, bytearray))
        ]

    def run(self, rounds: int) -> float:
        """Seconds spent in the target."""
        self.rounds_run += rounds
        if not (self.setup or self.teardown):
            return self._time(rounds * self.iterations, self.args, self.kwargs)
        seconds = 0.0
        for _ in range(rounds):
            with self._round() as (args, kwargs):
                seconds += self._time(self.iterations, args, kwargs)
        return seconds

    @contextmanager
    def prepared(self) -> Iterator[Callable[[], object]]:
        """One call, ready to be made under a profiler."""
        with self._round() as (args, kwargs):
            before_call = cuda.begin_call_hook()
            if before_call:
                before_call()

            def call() -> None:
                self.result = self.target(*args, **kwargs)

            yield call

    @contextmanager
    def _round(self) -> Iterator[tuple[tuple[Any, ...], dict[str, Any]]]:
        self.result = None
        args, kwargs = self.args, self.kwargs
        made = self.setup() if self.setup else None
        if made:
            if args or kwargs:
                raise TypeError("`setup` returned arguments, so `args` and `kwargs` must be empty.")
            args, kwargs = made
        yield args, kwargs
        if self.teardown:
            self.teardown(*args, **kwargs)

    def _time(self, calls: int, args: tuple[Any, ...], kwargs: dict[str, Any]) -> float:
        target, all_but_last = self.target, repeat(None, calls - 1)
        before_call = cuda.begin_call_hook()
        if before_call:
            target = _after(before_call, target)
        collecting = gc.isenabled()
        if self.disable_gc:
            gc.disable()
        try:
            cuda.synchronise()
            discounting = self.discount_neighbours and preemption.CAN_TELL
            mark = preemption.mark() if discounting else None
            start = perf_counter()
            self.result = None  # Freeing a result is part of a call's cost.
            for _ in all_but_last:
                target(*args, **kwargs)
            self.result = target(*args, **kwargs)
            cuda.synchronise()
            self.ended = perf_counter()
            seconds = self.ended - start
            return preemption.without_preemption(seconds, mark) if mark else seconds
        finally:
            if collecting:
                gc.enable()


def _after(first: Callable[[], None], target: Callable[..., Any]) -> Callable[..., Any]:
    def call(*args: Any, **kwargs: Any) -> Any:
        first()
        return target(*args, **kwargs)

    return call
