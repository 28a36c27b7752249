"""What `torch.compile` did for a benchmark.

Each compilation in the process is recorded. A benchmark is charged with those since its set-up
began, and with the earlier ones whose code it runs, so it does not matter which row came first.
"""

from __future__ import annotations

import cProfile
import functools
import re
import sys
import weakref
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from types import CodeType
from typing import Any

from ..messages import Metric, Source
from ..profiling.figures import Compilation, Frame, GraphBreak
from ..profiling.places import locate, qualified_name, scrub
from ..workload import Prepared
from .imports import cpu_without_imports

# One reading of processor time is this noisy: in percent, and in seconds. The counts are exact.
_TIME_THRESHOLD = 50.0
_TIME_FLOOR = 0.25


@dataclass(eq=False)
class _Compiled:
    """One compilation of one frame. It must keep no compiled code alive."""

    original: weakref.ref[CodeType]
    file: str
    function: str
    line: int
    result: weakref.ref[CodeType] | None = None
    """`None` where dynamo gave up, and the original runs."""
    seconds: float = 0
    """Of tracing. The back end is left out, since its time depends on its caches on disk."""
    graphs: int = 0
    breaks: list[tuple[str, list[Any]]] = field(default_factory=list)
    """Each with its reason and the user's stack."""
    guard: str = ""
    """What kept dynamo from using its earlier work on this code."""


_history: list[_Compiled] = []
_under_way: list[_Compiled] = []


def compilations() -> int:
    """How many frames dynamo has compiled in this process."""
    return len(_history)


def _records(name: str) -> Any:
    return getattr(sys.modules.get("torch._dynamo.utils"), name, None) or {}


def _first_line(message: object) -> str:
    lines = [line.strip() for line in str(message).splitlines() if line.strip()] or ["unknown"]
    return scrub(lines[0]).replace("`", "")[:160]


def _recording_frames(compile_frame: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(compile_frame)
    def wrapper(code: CodeType, *args: Any, **kwargs: Any) -> Any:
        record = _Compiled(
            weakref.ref(code), code.co_filename, qualified_name(code), code.co_firstlineno
        )
        _under_way.append(record)
        breaks_before = len(_records("graph_break_reasons"))
        began = cpu_without_imports()
        try:
            result = compile_frame(code, *args, **kwargs)
        except Exception as error:
            if stack := getattr(error, "real_stack", None):  # A break that it cannot resume after.
                record.breaks.append((_first_line(error), list(stack)))
            raise
        finally:
            record.seconds += cpu_without_imports() - began
            _history.append(_under_way.pop())
            breaks = list(_records("graph_break_reasons"))[breaks_before:]
            record.breaks += [(_first_line(it.reason), list(it.user_stack)) for it in breaks]
            if failures := _records("guard_failures").get(code):
                # A reason reads "0/1: the guard  # the source line".
                record.guard = re.sub(r"^\d+/\d+: |\s+#.*", "", _first_line(failures[-1]))
        compiled = getattr(getattr(result, "guarded_code", result), "code", None)
        record.result = weakref.ref(compiled) if isinstance(compiled, CodeType) else None
        return result

    return wrapper


def _recording_graphs(call_backend: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(call_backend)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        began = cpu_without_imports()
        try:
            return call_backend(*args, **kwargs)
        finally:
            for record in _under_way[-1:]:
                record.graphs += 1
                record.seconds -= cpu_without_imports() - began

    return wrapper


@functools.cache
def _hook_once() -> None:
    """Both names are private to torch. If either moves, no compilation is recorded."""
    frames: Any = sys.modules["torch._dynamo.convert_frame"]
    with suppress(AttributeError, KeyError):
        graph: Any = sys.modules["torch._dynamo.output_graph"].OutputGraph
        graph.call_user_compiler = _recording_graphs(graph.call_user_compiler)
        frames._compile = _recording_frames(frames._compile)


def hook_dynamo() -> None:
    """Does nothing until the suite has imported dynamo, so it is called after each import."""
    if hasattr(sys.modules.get("torch._dynamo.convert_frame"), "_compile"):
        _hook_once()


def _run_by(prepared: Prepared, records: Iterable[_Compiled]) -> list[_Compiled]:
    """Those whose code one call runs. dynamo would try to compile a tracer written in Python."""
    alive = [(it, code) for it in records if (code := (it.result or it.original)())]
    if not alive or sys.getprofile():
        return []
    profiler = cProfile.Profile(builtins=False)
    with prepared() as call:
        profiler.runcall(call)
    stats: list[Any] = profiler.getstats()
    ran = {id(it.code): it.code for it in stats if isinstance(it.code, CodeType)}
    through_dynamo = any(it.co_filename.endswith("_dynamo/eval_frame.py") for it in ran.values())
    return [it for it, code in alive if through_dynamo and id(code) in ran]


def _recompilations(records: list[_Compiled]) -> list[_Compiled]:
    first = {it.original: it for it in reversed(records)}
    return [it for it in records if it.guard and it is not first[it.original]]


class CompileWatch:
    """Follows one test from before its set-up."""

    def __init__(self, root: str) -> None:
        hook_dynamo()
        self._root = root
        self._first = self._warm = compilations()

    @property
    def has_compiled(self) -> bool:
        return compilations() > self._first

    def timing_starts(self) -> None:
        self._warm = compilations()

    def _charged(self, prepared: Prepared) -> list[_Compiled]:
        return _run_by(prepared, _history[: self._first]) + _history[self._first :]

    def runs_compiled_code(self, prepared: Prepared) -> bool:
        return bool(self._charged(prepared))

    def metrics(self, prepared: Prepared) -> list[Metric]:
        """They are all 0 for a benchmark that runs nothing compiled."""
        records = self._charged(prepared)
        times = [self._source(it, max(it.seconds, 0), "Tracing ") for it in records]
        graphs = [self._source(it, it.graphs) for it in records]
        again = [self._source(it, 1, reason=it.guard) for it in _recompilations(records)]
        breaks = [*map(_break_source, self._graph_breaks(records))]
        return [
            _total("compile time", times, "s", _TIME_FLOOR, _TIME_THRESHOLD),
            _total("graphs", graphs),
            _total("graph breaks", breaks),
            _total("recompilations", again),
        ]

    def summary(self, prepared: Prepared) -> Compilation:
        """For a profile, which has to explain the time of the calls."""
        records, late = self._charged(prepared), _history[self._warm :]
        return Compilation(
            frames=len(records),
            breaks=self._graph_breaks(records),
            recompilations=len(late),
            guards=list(dict.fromkeys(it.guard for it in late if it.guard))[:3],
        )

    def _source(self, record: _Compiled, value: float, verb: str = "", reason: str = "") -> Source:
        file, _ = locate(record.file, self._root)
        label = f"{verb}`{record.function}`"
        return Source(label, record.function, value, file, record.line, reason)

    def _graph_breaks(self, records: list[_Compiled]) -> list[GraphBreak]:
        # A break deep in a call is met again by each frame above it, at the same place but
        # not always in the same words.
        found: dict[tuple[Any, ...], GraphBreak] = {}
        for reason, frames in (each for record in records for each in record.breaks):
            stack = [
                Frame(*locate(frame.filename, self._root), frame.name, frame.lineno or 0)
                for frame in frames
            ]
            key = (stack[-1].file, stack[-1].line) if stack else (reason,)
            found.setdefault(key, GraphBreak(reason, stack))
        return list(found.values())


def _break_source(found: GraphBreak) -> Source:
    frames = [frame for frame in found.stack if frame.project] or found.stack
    if not frames:
        return Source("The compiled code", "torch.compile", 1, reason=found.reason)
    name = frames[-1].unresumed
    return Source(f"`{name}`", name, 1, frames[-1].file, frames[-1].line, found.reason)


def _total(
    name: str, sources: list[Source], unit: str = "", floor: float = 0, threshold: float = 0
) -> Metric:
    value = sum(it.value for it in sources)
    return Metric(name, value, unit, floor=floor, threshold=threshold, sources=sources)
