"""The Python half of a profile: calls, times and peak memory by function."""

from __future__ import annotations

import cProfile
import re
import sys
import time
import tracemalloc
from types import CodeType, FrameType
from typing import Any

from .. import cuda
from ..instruments.memory import steady_collector, tracing_allocations
from ..workload import Prepared
from .figures import Function
from .places import is_worker, locate, qualified_name, scrub

# Whether these run in a frame of their own depends on the Python version.
_INLINE = re.compile(r"(\.<locals>)?(\.<(listcomp|setcomp|dictcomp|genexpr)>)+$")
_METHOD = re.compile(r"<method '(\w+)' of '(?:[\w.]+\.)?(\w+)' objects>")
_FUNCTION = re.compile(r"<built-in (?:method|function) (?:builtins\.)?([\w.]+)")
_CLOCK = re.compile(r"\btime\.(time|perf_counter|monotonic)|method (utc)?now\b")
_PEAKS_SECONDS = 5.0
_PEAK_WORTH_KEEPING = 1 << 14


def profile_functions(prepared: Prepared, batches: list[int], root: str) -> dict[str, Function]:
    profiled = [(cProfile.Profile(), size) for size in batches]
    for profiler, size in profiled:
        for _ in range(size):
            with prepared() as call:
                cuda.synchronise()
                profiler.runcall(call)
    return functions_in(profiled, root)


def functions_in(profiled: list[tuple[cProfile.Profile, int]], root: str) -> dict[str, Function]:
    """Each batch has its profiler, and its number of calls."""
    functions: dict[str, Function] = {}
    batches = [size for _, size in profiled]
    for batch, (profiler, size) in enumerate(profiled):
        for entry in profiler.getstats():
            if _is_ours(entry.code):
                continue
            key, fresh, inline = _identify(entry.code, root, len(batches))
            record = functions.setdefault(key, fresh)
            record.own[batch] += entry.inlinetime / size
            if not inline:
                record.line = fresh.line
                record.calls[batch] += entry.callcount / size
                record.total[batch] += entry.totaltime / size
            for edge in entry.calls or ():
                callee, _, inline = _identify(edge.code, root)
                if not inline and not _is_ours(edge.code):
                    calls, each = record.callees.get(callee, (0.0, edge.totaltime))
                    each = min(each, edge.totaltime / max(1, edge.callcount))
                    record.callees[callee] = (calls + edge.callcount / sum(batches), each)
    return functions


def count_clock_reads(prepared: Prepared) -> int:
    """Of the wall clock, in one call."""
    profiler = cProfile.Profile(subcalls=False)
    with prepared() as call:
        profiler.runcall(call)
    builtins = (entry for entry in profiler.getstats() if isinstance(entry.code, str))
    return sum(entry.callcount for entry in builtins if _CLOCK.search(str(entry.code)))


def _is_ours(code: CodeType | str) -> bool:
    return "_lsprof" in code if isinstance(code, str) else is_worker(code.co_filename)


def _identify(code: CodeType | str, root: str, batches: int = 0) -> tuple[str, Function, bool]:
    """A key that is alike on both sides, an empty record, and whether it is a comprehension."""
    fresh = Function([0.0] * batches, [0.0] * batches, [0.0] * batches)
    if isinstance(code, str):
        found = _METHOD.match(code) or _FUNCTION.match(code)
        name = ".".join(reversed(found.groups())) if found else scrub(code).strip("<>")
        fresh.name = re.sub(r"^_?TensorBase\.", "Tensor.", name)
        return fresh.name, fresh, False
    file, fresh.project = locate(code.co_filename, root)
    fresh.name, inline = _INLINE.subn("", qualified_name(code))
    fresh.file, fresh.line = file, code.co_firstlineno
    # One side may be a checkout with a `src` folder, and the other an installed release.
    return f"{file.removeprefix('src/')}::{fresh.name}", fresh, bool(inline)


def peaks_by_function(prepared: Prepared, root: str) -> dict[str, int] | None:
    """How far each of the project's functions raised Python's memory; None if it takes too long."""
    tracer = _PeakTracer(root)
    previous = sys.gettrace()
    with prepared() as call, steady_collector(), tracing_allocations():
        sys.settrace(tracer.enter)
        try:
            call()
        finally:
            sys.settrace(previous)
    if tracer.gave_up:
        return None
    peaks: dict[str, int] = {}
    for code, peak in tracer.peaks.items():
        key = _identify(code, root)[0]
        if peak >= max(_PEAK_WORTH_KEEPING, peaks.get(key, 0)):
            peaks[key] = peak
    return peaks


class _PeakTracer:
    def __init__(self, root: str) -> None:
        self.peaks: dict[CodeType, int] = {}
        self.gave_up = False
        self._root = root
        self._deadline = time.process_time() + _PEAKS_SECONDS
        self._open: list[list[int]] = [[0, 0]]
        """For each running function, the bytes held at its entry and the most held since."""

    def enter(self, frame: FrameType, event: str, argument: Any) -> Any:
        if not locate(frame.f_code.co_filename, self._root)[1]:
            return None
        if time.process_time() > self._deadline:
            self.gave_up = True
            sys.settrace(None)
            tracemalloc.stop()
            return None
        held = self._note_peak()
        self._open.append([held, held])
        frame.f_trace_lines = False
        return self._leave

    def _leave(self, frame: FrameType, event: str, argument: Any) -> Any:
        if event == "return" and len(self._open) > 1:
            self._note_peak()
            start, most = self._open.pop()
            self._open[-1][1] = max(self._open[-1][1], most)
            self.peaks[frame.f_code] = max(self.peaks.get(frame.f_code, 0), most - start)
        return self._leave

    def _note_peak(self) -> int:
        held, most = tracemalloc.get_traced_memory()
        self._open[-1][1] = max(self._open[-1][1], most)
        tracemalloc.reset_peak()
        return held
