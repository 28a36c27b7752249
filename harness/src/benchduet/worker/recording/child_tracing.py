"""Writes down what other threads and processes run. It slows them, so nothing is timed meanwhile.

Each process appends to a file of its own at once, since it may be killed at any moment.
"""

from __future__ import annotations

import json
import os
import sys
import threading
from collections.abc import Iterator
from pathlib import Path
from types import FrameType, SimpleNamespace
from typing import Any

_SPAWNS = ("subprocess.Popen", "os.system", "os.posix_spawn", "os.exec")
_seen: dict[int, object] = {}


def _write(folder: str, *entry: object) -> None:
    flags = os.O_WRONLY | os.O_CREAT | os.O_APPEND
    descriptor = os.open(f"{folder}/{os.getpid()}", flags)
    os.write(descriptor, json.dumps(entry).encode() + b"\n")
    os.close(descriptor)


def trace_threads(root: str, folder: str) -> Any:
    """Those that start from now on."""
    _seen.clear()

    def enter(frame: FrameType, event: str, argument: Any) -> None:
        code = frame.f_code
        if id(code) not in _seen:
            _seen[id(code)] = code
            if code.co_filename.startswith(root):
                fields = "co_filename", "co_name", "co_qualname", "co_firstlineno", "co_flags"
                _write(folder, "ran", {name: getattr(code, name, None) for name in fields})
            elif code.co_name == "_compile" and "_dynamo" in code.co_filename:
                _write(folder, "unseen", None)  # It reads functions without running them.

    threading.settrace(enter)
    return enter


def trace_process(root: str, folder: str) -> None:
    def audit(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and isinstance(arguments[0], (str, os.PathLike)):
            if (path := os.path.abspath(arguments[0])).startswith(root):  # noqa: PTH100
                _write(folder, "opened", path)
        elif event in _SPAWNS and not _is_importing(sys._getframe()):
            _write(folder, "unseen", None)

    _write(folder, "began", None)
    os.register_at_fork(after_in_child=lambda: _write(folder, "began", None))
    sys.addaudithook(audit)
    sys.settrace(trace_threads(root, folder))


def _is_importing(frame: FrameType | None) -> bool:
    """Libraries run programs on import, to probe the machine."""
    while frame and frame.f_code.co_name != "_find_and_load":
        frame = frame.f_back
    return frame is not None


def take_child_traces(folder: str) -> Iterator[tuple[int, str, Any]]:
    """All that was written so far. What lives on may work for later benchmarks, so it is kept."""
    for file in Path(folder).iterdir():
        pid = int(file.name)
        over = _is_over(pid)
        for line in file.read_bytes().split(b"\n")[:-1]:
            kind, value = json.loads(line)
            yield pid, kind, SimpleNamespace(**value) if kind == "ran" else value
        if over:
            file.unlink()


def _is_over(pid: int) -> bool:
    if pid == os.getpid() and threading.active_count() == 1:
        _seen.clear()
        return True
    try:
        os.kill(pid, 0)
    except OSError:
        return True
    return False
