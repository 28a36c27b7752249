"""What a benchmark costs once: the time and memory of its set-up, and its first call."""

from __future__ import annotations

import gc
import inspect
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from ..messages import Metric, Source
from ..profiling.places import locate
from ..workload import Workload
from .imports import take_imports
from .memory import held_memory
from .stopwatch import elapsed

FIRST_CALL = "first call"
_THRESHOLD = 50.0  # In percent. A process gives one reading, so only a large change can be told.
# Smaller differences come of cold caches and of buffers that an earlier benchmark left.
_FIRST_CALL_FLOOR = 0.03
_SET_UP_FLOOR = 0.1
_MEMORY_FLOOR = 8 << 20
# A first call that changes by less than this many later calls may only follow the row's own time.
_LATER_CALLS = 2


def _imports() -> list[Source]:
    seconds: dict[str, float] = defaultdict(float)
    for imported in take_imports():
        seconds[imported.chain()[0]] += imported.seconds
    return [Source(f"The import of `{name}`", name, value) for name, value in seconds.items()]


class StartupWatch:
    """Follows one test from before its fixtures."""

    def __init__(self, root: str, test: object) -> None:
        self._root = root
        self._test = self._source("The set-up in", test)
        self._times: list[Source] = []
        self._sizes: list[Source] = []
        self._metrics: list[Metric] = []
        take_imports()
        self._held_at_first = held_memory()
        self._began = elapsed()
        self._set_up_imports: list[Source] = []
        self._held_when_set_up = self._held_at_first
        self._round_began = self._began

    def _source(self, what: str, function: object, name: str = "") -> Source:
        if not (name or inspect.isroutine(function)):
            return Source(f"{what} the benchmark", "the benchmark", 0)
        name = name or str(getattr(function, "__qualname__", ""))
        label = f"{what} `{name}`"
        function = function.__func__ if inspect.ismethod(function) else function
        if not inspect.isfunction(function):
            return Source(label, name, 0)
        file, _ = locate(function.__code__.co_filename, self._root)
        return Source(label, name, 0, file, function.__code__.co_firstlineno)

    @contextmanager
    def fixture(self, name: str, function: object) -> Iterator[None]:
        held, began = held_memory(), elapsed()
        yield
        seconds = elapsed() - began
        source = self._source("The fixture", function, name)
        self._times.append(replace(source, value=seconds))
        self._sizes.append(replace(source, value=held_memory() - held))

    def set_up_ends(self) -> None:
        rest = elapsed() - self._began - sum(it.value for it in self._times)
        self._times.append(replace(self._test, value=rest))
        self._set_up_imports = _imports()
        self._held_when_set_up = held_memory()
        self._round_began = elapsed()

    def first_round_ends(self, workload: Workload, first: float | None) -> None:
        """`first` is the seconds of its calls, if it was run."""
        imports = _imports()
        if first is not None and not (workload.timer or workload.repeat):
            sources = [*imports, replace(self._call(workload), value=first)]
            self._metrics.append(_metric(FIRST_CALL, first, "s", _FIRST_CALL_FLOOR, sources))
            if workload.setup:
                rest = elapsed() - self._round_began - first
                source = self._source("The set-up in", workload.setup)
                self._times.append(replace(source, value=rest))
        seconds = max(sum(it.value for it in self._times), 0)
        sources = [*self._set_up_imports, *self._times]
        self._metrics.append(_metric("set-up time", seconds, "s", _SET_UP_FLOOR, sources))

    def _call(self, workload: Workload) -> Source:
        return self._source("The first call of", workload.target)

    def warm_up_ends(self, workload: Workload) -> int:
        """Returns the bytes that the process holds."""
        call = self._call(workload)
        gc.collect()
        held = held_memory()
        total = max(held - self._held_at_first, 0)
        by_call = max(held - self._held_when_set_up, 0)
        by_test = total - by_call - sum(it.value for it in self._sizes)
        sources = [*self._sizes, replace(self._test, value=by_test), replace(call, value=by_call)]
        self._metrics.append(_metric("set-up memory", total, "B", _MEMORY_FLOOR, sources))
        return held

    def metrics(self, later_call: float) -> list[Metric]:
        """`later_call` is the seconds of one that was timed."""
        least = _LATER_CALLS * later_call
        return [
            replace(it, floor=max(it.floor or 0, least)) if it.name == FIRST_CALL else it
            for it in self._metrics
        ]


def _metric(name: str, value: float, unit: str, floor: float, sources: list[Source]) -> Metric:
    return Metric(
        name, value, unit, floor=floor, threshold=_THRESHOLD, startup=True, sources=sources
    )
