"""Counts the time inside chosen functions, with what they call.

A generator or a coroutine is timed only while it runs, and a lazy result is charged to the function
that made it. Garbage collections and imports are left out, since chance decides who meets them, and
so is the time for which other programs pushed the thread aside.
"""

from __future__ import annotations

import cProfile
import functools
import inspect
import itertools
import math
import resource
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator
from time import thread_time
from types import GeneratorType
from typing import Any

from ..instruments.clock import HAS_CPU_TIME, perf_counter
from ..messages import ANY_FUNCTION, TimeInside

Function = Callable[..., Any]

_OF_ITERTOOLS = (it for it in vars(itertools).values() if isinstance(it, type))
# Iterators that do work as they are read. Those of containers only hand on what is there.
_LAZY = frozenset({GeneratorType, map, filter, zip, enumerate, *_OF_ITERTOOLS})
_CALIBRATING_CALLS = 300
_CALIBRATIONS = 5
# The kernel's counters are slow to read, and in fewer seconds than these little can have been lost.
_BETWEEN_CHECKS = 2e-4


class _Thread(threading.local):
    def __init__(self) -> None:
        self.running: set[str] = set()
        self.overhead = 0.0
        """The timer's own seconds so far."""
        self._left_out = 0.0
        self.pauses = 0
        self._checked = -math.inf
        self._cpu = 0.0
        self._waits: int | None = None

    def clock(self) -> float:
        """Wall time, less what is left out."""
        if perf_counter() - self._checked > _BETWEEN_CHECKS:
            self.check()
        return perf_counter() - self._left_out

    def check(self) -> None:
        """A thread that never waited for anything was pushed aside whenever it did not run."""
        # This may start a garbage collection, which checks too. So the rest is read after it.
        waits = resource.getrusage(resource.RUSAGE_THREAD).ru_nvcsw if HAS_CPU_TIME else None
        cpu = thread_time()
        now = perf_counter()
        if self.pauses:
            self._left_out += now - self._checked
        elif waits is not None and waits == self._waits:
            self._left_out += now - self._checked - (cpu - self._cpu)
        self._checked = now
        self._cpu = cpu
        self._waits = waits


class FunctionTimer:
    def __init__(self) -> None:
        self.profiler: cProfile.Profile | None = None
        """It runs inside the functions that are decorated from now on."""
        self._thread = _Thread()
        self._totals: dict[str, list[float]] = defaultdict(lambda: [0.0, 0.0, 0.0])
        """Seconds as the clock gave them, the timer's own part of those, and seconds of waiting."""
        self._own_cost = self._callers_cost = self._recursion_cost = 0.0
        self._calibrate()

    def take(self) -> dict[str, TimeInside]:
        """What was counted since the last take."""
        totals = self._totals.copy()
        self._totals.clear()
        return {
            name: TimeInside(max(seconds - overhead, 0), overhead, waiting)
            for name, (seconds, overhead, waiting) in totals.items()
        }

    def pause(self) -> None:
        """The time until the matching `resume` counts for no function of this thread."""
        self._thread.check()
        self._thread.pauses += 1

    def resume(self) -> None:
        self._thread.check()
        self._thread.pauses -= 1

    def decorate(self, name: str, function: Function) -> Function:
        """A function of the same kind, since callers ask whether it is a coroutine function."""
        began = perf_counter()
        if inspect.isgeneratorfunction(function):
            wrapper = _generator_function(function, self._timed(name, _call))
        elif inspect.iscoroutinefunction(function):
            wrapper = _coroutine_function(function, functools.partial(self._awaited, name))
        elif inspect.isasyncgenfunction(function):
            wrapper = _async_generator_function(function, functools.partial(self._awaited, name))
        else:
            wrapper = self._timed(name, function, lazy=True)
        functools.update_wrapper(wrapper, function)
        self._thread.overhead += perf_counter() - began  # A nested function comes here each time.
        return wrapper

    def _timed(self, name: str, function: Function, *, lazy: bool = False) -> Function:
        thread, totals = self._thread, self._totals
        outermost = function
        if self.profiler:
            outermost = functools.partial(_profiled, self.profiler, function)

        def timed(*args: Any, **kwargs: Any) -> Any:
            running = thread.running
            if name in running or thread.pauses:
                thread.overhead += self._recursion_cost
                return function(*args, **kwargs)
            call = function if running else outermost
            running.add(name)
            overhead = thread.overhead
            began = thread.clock()
            try:
                result = call(*args, **kwargs)
            finally:
                seconds = thread.clock() - began
                overhead = thread.overhead - overhead + self._own_cost
                running.discard(name)
                for counted in (name,) if running else (name, ANY_FUNCTION):
                    totals[counted][0] += seconds
                    totals[counted][1] += overhead
                thread.overhead += self._callers_cost
            if lazy and type(result) in _LAZY and _can_be_wrapped(result):
                return _generator_function(lambda: result, self._timed(name, _call))()
            return result

        return timed

    def _awaited(self, name: str, coroutine: Any) -> _Steps:
        """Between two of its steps other tasks run, or the thread waits."""
        timed, paused_at = self._timed(name, _call), None

        def step(*args: Any) -> Any:
            nonlocal paused_at
            running = self._thread.running
            if paused_at is not None and name not in running:
                for counted in (name,) if running else (name, ANY_FUNCTION):
                    self._totals[counted][2] += max(_idle_seconds() - paused_at, 0)
            result = timed(*args)
            paused_at = _idle_seconds()
            return result

        return _Steps(coroutine, step)

    def _calibrate(self) -> None:
        """What a timed call adds: to itself, to its caller, and as a recursive call."""

        def nothing(argument: object) -> None:
            pass

        def seconds_of(function: Function) -> float:
            began = perf_counter()
            for _ in range(_CALIBRATING_CALLS):
                function(None)
            return (perf_counter() - began) / _CALIBRATING_CALLS

        timed = self._timed("nothing", nothing)
        costs = []
        for _ in range(_CALIBRATIONS):
            bare, whole = seconds_of(nothing), seconds_of(timed)
            own = self.take()["nothing"].seconds / _CALIBRATING_CALLS
            costs.append((bare, own, whole, self._timed("nothing", seconds_of)(timed)))
            self.take()
        bare, own, whole, recursive = map(min, zip(*costs))
        self._own_cost = max(own - bare, 0)
        self._callers_cost = max(whole - bare, 0)
        self._recursion_cost = max(recursive - bare, 0)


def _idle_seconds() -> float:
    return perf_counter() - thread_time()


def _call(method: Function, *args: Any) -> Any:
    return method(*args)


def _profiled(profiler: cProfile.Profile, function: Function, /, *args: Any, **kwargs: Any) -> Any:
    profiler.enable()
    try:
        return function(*args, **kwargs)
    finally:
        profiler.disable()


def _can_be_wrapped(iterator: Any) -> bool:
    """A generator that has begun may be sent a value, which a new one would refuse."""
    is_generator = isinstance(iterator, GeneratorType)
    return not is_generator or inspect.getgeneratorstate(iterator) == inspect.GEN_CREATED


class _Steps:
    """Stands for an iterator or a coroutine, and has `step` run each piece of its work."""

    def __init__(self, inner: Any, step: Function) -> None:
        self._inner, self._step = inner, step

    def __iter__(self) -> Any:
        return self

    __await__ = __iter__

    def __next__(self) -> Any:
        if isinstance(self._inner, Iterator):
            return self._step(self._inner.__next__)
        return self._step(self._inner.send, None)

    def __getattr__(self, name: str) -> Function:
        """`send`, `throw` and `close`, where it has them."""
        return functools.partial(self._step, getattr(self._inner, name))


def _generator_function(function: Function, step: Function) -> Function:
    def timed(*args: Any, **kwargs: Any) -> Any:
        return (yield from _Steps(function(*args, **kwargs), step))

    return timed


def _coroutine_function(function: Function, awaited: Function) -> Function:
    async def timed(*args: Any, **kwargs: Any) -> Any:
        return await awaited(function(*args, **kwargs))

    return timed


def _async_generator_function(function: Function, awaited: Function) -> Function:
    async def timed(*args: Any, **kwargs: Any) -> Any:
        inner = function(*args, **kwargs)
        advance = inner.asend(None)
        while True:
            try:
                value = await awaited(advance)
            except StopAsyncIteration:
                return
            try:
                advance = inner.asend((yield value))
            except BaseException as error:
                advance = inner.athrow(error)

    return timed
