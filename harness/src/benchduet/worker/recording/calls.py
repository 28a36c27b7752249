"""Which code ran: through `sys.monitoring` where Python has it, and else through cProfile."""

from __future__ import annotations

import cProfile
import sys
from collections.abc import Callable
from types import CodeType, FrameType
from typing import Any

_MONITORING: Any = vars(sys).get("monitoring")
# Python reserves the other ids, and cProfile refuses to start while its own is taken.
_FREE_TOOLS = (4, 3)
_MODULE = "<module>"
SEES_EVERY_THREAD = _MONITORING is not None


def call_tracer(is_ours: Callable[[str], object]) -> _Monitored | _Profiled:
    """`is_ours` is given a file's name. `start` and `stop` say whether all could be seen."""
    return _Monitored(is_ours) if _MONITORING else _Profiled(is_ours)


class _Monitored:
    def __init__(self, is_ours: Callable[[str], object]) -> None:
        self._is_ours = is_ours
        self._tool: int | None = None
        # By identity: equal code objects may come from different files.
        self._ran: dict[int, CodeType] = {}
        self._imports: set[int] = set()
        self._imported: list[CodeType] = []

    def start(self) -> bool:
        tool = self._tool = next((it for it in _FREE_TOOLS if not _MONITORING.get_tool(it)), None)
        if tool is None:
            return False
        events = _MONITORING.events
        _MONITORING.use_tool_id(tool, "benchduet")
        _MONITORING.register_callback(tool, events.PY_START, self._enter)
        _MONITORING.register_callback(tool, events.PY_RESUME, self._enter)
        _MONITORING.register_callback(tool, events.PY_THROW, self._throw)
        _MONITORING.set_events(tool, events.PY_START | events.PY_RESUME | events.PY_THROW)
        _MONITORING.restart_events()
        return True

    def stop(self) -> bool:
        if self._tool is None or _MONITORING.get_tool(self._tool) != "benchduet":
            return False
        _MONITORING.set_events(self._tool, 0)
        _MONITORING.free_tool_id(self._tool)
        return True

    def take(self) -> tuple[list[CodeType], list[CodeType]]:
        """All that ran since the last take, and what of it ran in an import of our modules."""
        taken = list(self._ran.values()), self._imported
        self._ran, self._imports, self._imported = {}, set(), []
        return taken

    def _enter(self, code: CodeType, offset: int) -> Any:
        """Each function reports once, and then runs at full speed."""
        self._ran[id(code)] = code
        if code.co_name == _MODULE and self._is_ours(code.co_filename):
            self._imports.add(id(code))
            _MONITORING.restart_events()  # It may call functions that have reported.
            return None
        if self._imports and self._is_ours(code.co_filename):
            frame: FrameType | None = sys._getframe()
            while frame and id(frame.f_code) not in self._imports:
                frame = frame.f_back
            if frame:
                self._imported.append(code)
        return _MONITORING.DISABLE

    def _throw(self, code: CodeType, offset: int, error: BaseException) -> None:
        self._enter(code, offset)  # This event cannot be disabled.


class _Profiled:
    """It sees one thread, which has room for one profiler."""

    def __init__(self, is_ours: Callable[[str], object]) -> None:
        self._is_ours = is_ours
        self._profiler = cProfile.Profile(builtins=False)

    def start(self) -> bool:
        if sys.getprofile() is not None:
            return False
        self._profiler.enable()
        return True

    def stop(self) -> bool:
        active: object = sys.getprofile()
        if active is not self._profiler:
            return False
        self._profiler.disable()
        return True

    def take(self) -> tuple[list[CodeType], list[CodeType]]:
        stats: list[Any] = self._profiler.getstats()
        self._profiler.clear()
        entries = {id(entry.code): entry for entry in stats if isinstance(entry.code, CodeType)}
        ran, imported = [entry.code for entry in entries.values()], []
        waiting = [it for it in ran if it.co_name == _MODULE and self._is_ours(it.co_filename)]
        while waiting:
            if entry := entries.pop(id(waiting.pop()), None):
                imported.append(entry.code)
                waiting += [call.code for call in entry.calls or ()]
        return ran, imported
