"""Counts the time inside chosen functions, with what they call.

A generator or a coroutine is timed only while it runs, and a lazy result is charged to the function
that made it. Garbage collections and imports are left out, since chance decides who meets them.
"""

from __future__ import annotations

import cProfile
import functools
import inspect
import itertools
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator
from types import GeneratorType
from typing import Any

from ..instruments.clock import perf_counter
from ..messages import ANY_FUNCTION, TimeInside

Function = Callable[..., Any]

_OF_ITERTOOLS = (it for it in vars(itertools).values() if isinstance(it, type))
# Iterators that do work as they are read. Those of containers only hand on what is there.
_LAZY = frozenset({GeneratorType, map, filter, zip, enumerate, *_OF_ITERTOOLS})
_CALIBRATING_CALLS = 300
_CALIBRATIONS = 5


class _Thread(threading.local):
    def __init__(self) -> None:
        self.running: set[str] = set()
        self.overhead = 0.0
        """The timer's own seconds so far."""
        self.left_out = 0.0
        self.pauses = 0
        self.paused_at = 0.0


class FunctionTimer:
    def __init__(self) -> None:
        self.profiler: cProfile.Profile | None = None
        """It runs inside the functions that are decorated from now on."""
        self._thread = _Thread()
        self._totals: dict[str, list[float]] = defaultdict(lambda: [0.0, 0.0])
        """Seconds as the clock gave them, and the timer's own part of those."""
        self._own_cost = self._callers_cost = self._recursion_cost = 0.0
        self._calibrate()

    def take(self) -> dict[str, TimeInside]:
        """What was counted since the last take."""
        totals = self._totals.copy()
        self._totals.clear()
        return {
            name: TimeInside(max(seconds - overhead, 0), overhead)
            for name, (seconds, overhead) in totals.items()
        }

    def pause(self) -> None:
        """The time until the matching `resume` counts for no function of this thread."""
        thread = self._thread
        if not thread.pauses:
            thread.paused_at = perf_counter()
        thread.pauses += 1

    def resume(self) -> None:
        thread = self._thread
        thread.pauses -= 1
        if not thread.pauses:
            thread.left_out += perf_counter() - thread.paused_at

    def decorate(self, name: str, function: Function) -> Function:
        """A function of the same kind, since callers ask whether it is a coroutine function."""
        began = perf_counter()
        if inspect.isgeneratorfunction(function):
            wrapper = _generator_function(function, self._timed(name, _call))
        elif inspect.iscoroutinefunction(function):
            wrapper = _coroutine_function(function, self._timed(name, _call))
        elif inspect.isasyncgenfunction(function):
            wrapper = _async_generator_function(function, self._timed(name, _call))
        else:
            wrapper = self._timed(name, function, lazy=True)
        functools.update_wrapper(wrapper, function)
        self._thread.overhead += perf_counter() - began  # A nested function comes here each time.
        return wrapper

    def _timed(self, name: str, function: Function, *, lazy: bool = False) -> Function:
        thread, totals = self._thread, self._totals
        outermost = functools.partial(_profiled, self.profiler, function) if self.profiler else None

        def timed(*args: Any, **kwargs: Any) -> Any:
            running = thread.running
            if name in running or thread.pauses:
                thread.overhead += self._recursion_cost
                return function(*args, **kwargs)
            running.add(name)
            overhead = thread.overhead
            began = perf_counter() - thread.left_out
            try:
                result = (outermost or function)(*args, **kwargs)
            finally:
                seconds = perf_counter() - thread.left_out - began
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


def _coroutine_function(function: Function, step: Function) -> Function:
    async def timed(*args: Any, **kwargs: Any) -> Any:
        return await _Steps(function(*args, **kwargs), step)

    return timed


def _async_generator_function(function: Function, step: Function) -> Function:
    async def timed(*args: Any, **kwargs: Any) -> Any:
        inner = function(*args, **kwargs)
        advance = inner.asend(None)
        while True:
            try:
                value = await _Steps(advance, step)
            except StopAsyncIteration:
                return
            try:
                advance = inner.asend((yield value))
            except BaseException as error:
                advance = inner.athrow(error)

    return timed
