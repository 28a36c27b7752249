"""Notices what a profiler of one thread cannot see: opened files, other threads, other processes.

An audit hook would be simpler, but it cannot be removed, and it would slow every `id()` of the
timed calls. These wrappers cost only calls that go to the kernel anyway.
"""

from __future__ import annotations

import _thread
import builtins
import functools
import io
import multiprocessing.process
import os
import pathlib
import re
import subprocess
import sys
import threading
import weakref
from collections.abc import Callable
from types import FrameType
from typing import Any

PROCESS = "it works in another process"
THREAD = "it works in another thread"

# Their threads and processes compile, draw progress bars or keep books, and run no project code.
_HOUSEKEEPING = (
    "torch._inductor",
    "torch._dynamo",
    "tqdm",
    "ctypes.util",
    "platform",
    "pytest_benchmark.utils",
    "cpuinfo",
)


class _Hooked:
    """Unlike a function, and like the built-in that it stands for, it binds to no class."""

    def __init__(self, original: Any, notice: Callable[..., None]) -> None:
        functools.update_wrapper(self, original)
        self._original, self._notice = original, notice

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        self._notice(args[0] if args else kwargs.get("file"))
        return self._original(*args, **kwargs)

    def __reduce__(self) -> str:
        return str(self._original.__name__)


class UntracedWork:
    """Made before libraries are imported, since some keep the functions that it replaces."""

    def __init__(self) -> None:
        self.is_ours: Callable[[str], object] = bool
        self.active = False
        self.opened: set[str] = set()
        self.doubts: set[str] = set()
        self._started: list[tuple[weakref.ref[Any], str]] = []
        self.isolated = False
        self.traced_children: list[Any] | None = None
        """If children write down what they run: those started, which are no cause for doubt yet."""

        hooked: Any = _Hooked(builtins.open, self._open)
        hooked.__module__ = "builtins"
        builtins.open = io.open = hooked
        if sys.version_info[:2] == (3, 10):
            vars(pathlib)["_NormalAccessor"].open = hooked
        for name in ("system", "fork", "forkpty", "posix_spawn", "posix_spawnp"):
            if hasattr(os, name):
                spawn = _Hooked(
                    getattr(os, name), self._forked if "fork" in name else self._spawned
                )
                spawn.__module__ = "os"
                setattr(os, name, spawn)
        # `threading` has kept the original, so this is only for those who bypass it.
        vars(_thread)["start_new_thread"] = _Hooked(_thread.start_new_thread, self._bare_thread)
        self._hook(subprocess.Popen, "__init__", PROCESS)
        self._hook(multiprocessing.process.BaseProcess, "start", PROCESS)
        self._hook(threading.Thread, "start", THREAD)

    def lingering(self) -> set[str]:
        """A pool that was started earlier can work for any later benchmark."""
        self._started = [entry for entry in self._started if _is_alive(entry[0]())]
        return {reason for _, reason in self._started}

    def _hook(self, owner: Any, name: str, reason: str) -> None:
        original = getattr(owner, name)

        @functools.wraps(original)
        def start(instance: Any, *args: Any, **kwargs: Any) -> Any:
            self._start(instance, reason)
            if owner is subprocess.Popen and self.active:
                self.isolated |= _is_isolated(
                    args[0] if args else kwargs["args"], kwargs.get("env")
                )
            return original(instance, *args, **kwargs)

        setattr(owner, name, start)

    def _open(self, file: Any) -> None:
        if self.active and isinstance(file, (str, bytes, os.PathLike)):
            try:
                self.opened.add(os.path.abspath(os.fsdecode(file)))  # noqa: PTH100
            except (OSError, TypeError, ValueError):
                return  # The real `open` says what is wrong.

    def _forked(self, _: Any) -> None:
        if self.traced_children is None:
            self._start(None, PROCESS)

    def _spawned(self, _: Any) -> None:
        self._start(None, PROCESS)

    def _bare_thread(self, _: Any) -> None:
        self._start(None, THREAD)

    def _start(self, instance: Any, reason: str) -> None:
        if self.active and not self._is_housekeeping(sys._getframe(2)):
            if self.traced_children is not None and instance is not None:
                if reason == PROCESS:
                    self.traced_children.append(instance)
                return
            self.doubts.add(reason)
            if instance is not None:
                self._started.append((weakref.ref(instance), reason))

    def _is_housekeeping(self, frame: FrameType | None) -> bool:
        """Whether a library does this for itself, such as to probe the machine on import."""
        if threading.current_thread() is not threading.main_thread():
            return True  # Whatever started this thread has been judged already.
        while frame and not self.is_ours(frame.f_code.co_filename):
            module = str(frame.f_globals.get("__name__"))
            if frame.f_code.co_name == "_find_and_load" or any(
                module == name or module.startswith(name + ".") for name in _HOUSEKEEPING
            ):
                return True
            frame = frame.f_back
        return False


def _is_isolated(command: Any, env: Any) -> bool:
    """Whether it is a Python, or one of its scripts, that will not read our variables."""
    words = command if isinstance(command, (list, tuple)) else [command]
    text = " ".join(map(str, words))
    if "python" not in text.partition(" ")[0] and not text.startswith(sys.prefix):
        return False
    hidden = env is not None and env.get("PYTHONPATH", "").find(os.environ["PYTHONPATH"]) < 0
    return hidden or bool(re.match(r"\S+( -\w+)*? -[a-zA-Z]*[IE]", text))


def _is_alive(worker: Any) -> bool:
    try:
        return bool(worker.poll() is None if hasattr(worker, "poll") else worker.is_alive())
    except (AttributeError, AssertionError, ValueError):
        return False  # Collected, closed or never started.
