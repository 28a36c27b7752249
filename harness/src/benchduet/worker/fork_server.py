"""Imports the libraries that both sides share, once, and forks workers that start with them.

It never holds the project. All of a side's workers would inherit that one copy's memory layout, and
its effect on their speed would look like a change.
"""

from __future__ import annotations

import gc
import importlib
import os
import random
import sys
from pathlib import Path
from typing import Any

from . import cuda
from .messages import Channel, Fork, Forked, Preload, Preloaded, Reap

_padding: list[object] = []


class _Fence:
    """A finder that notes a library reaching for what the fork server must not hold."""

    def __init__(self) -> None:
        self.barred: set[str] = set()
        self.crossed = False

    def find_spec(self, name: str, *_: Any, **__: Any) -> None:
        if name in self.barred:
            self.crossed = True
            raise ImportError(name)


def serve_forks(channel: Channel) -> Fork:
    """Returns only in a child, which has by then taken its side's place."""
    fence, start = _Fence(), dict(os.environ)
    exported: dict[str, str] = {}
    sys.meta_path.insert(0, fence)
    gc.disable()
    while True:
        request = channel.receive()
        if isinstance(request, Preload):
            fence.barred.update(request.barred)
            channel.send(_preload(request, fence, start, exported))
            gc.freeze()
        elif isinstance(request, Reap):
            pid, status = os.waitpid(request.pid, 0 if request.wait else os.WNOHANG)
            channel.send(Forked(request.pid, os.waitstatus_to_exitcode(status) if pid else None))
        elif isinstance(request, Fork):
            descriptor = channel.receive_descriptor()
            if pid := os.fork():
                os.close(descriptor)
                channel.send(Forked(pid))
                continue
            sys.meta_path.remove(fence)
            channel.switch_to(descriptor)
            _become(request, exported)
            return request


def _preload(
    request: Preload, fence: _Fence, start: dict[str, str], exported: dict[str, str]
) -> Preloaded:
    """`exported` gathers what libraries put in the environment, as they will not do so again."""
    for name in request.names:
        if name in sys.modules:
            continue
        if name in request.environments:
            wanted = {**start, **exported, **request.environments[name]}
            _set_environment({key: value for key, value in wanted.items() if value is not None})
        before = dict(os.environ)
        try:
            importlib.import_module(name)
        except BaseException:
            fence.crossed |= "." not in name
        exported.update(os.environ.items() - before.items())
        if fence.crossed or not _can_fork():
            return Preloaded(unfit=name.partition(".")[0])
    return Preloaded()


def _can_fork() -> bool:
    """A child gets no threads, and cannot use a GPU that its parent has started."""
    if _has_threads():  # OpenBLAS ends its own before a fork, and starts them again when needed.
        if not (pid := os.fork()):
            os._exit(0)
        os.waitpid(pid, 0)
    return not (_has_threads() or cuda.in_use())


def _has_threads() -> bool:
    return len(list(Path("/proc/self/task").iterdir())) > 1


def _set_environment(wanted: dict[str, str]) -> None:
    for name in os.environ.keys() - wanted.keys():
        del os.environ[name]
    os.environ.update(wanted)


def _become(request: Fork, exported: dict[str, str]) -> None:
    os.setsid()
    with Path(request.log).open("ab") as log:
        os.dup2(log.fileno(), 1)
        os.dup2(log.fileno(), 2)
    os.chdir(request.cwd)
    _set_environment({**request.env, **exported})
    # As `python -m` would have it, in place of the fork server's own folder and PYTHONPATH.
    first = [request.cwd] if not getattr(sys.flags, "safe_path", False) else []
    first += map(os.path.normpath, request.env["PYTHONPATH"].split(os.pathsep))
    sys.path[:] = dict.fromkeys([*first, *sys.path])
    if request.python != sys.executable:
        sys.executable = request.python
        sys.prefix = sys.exec_prefix = str(Path(request.python).parents[1])
    importlib.invalidate_caches()
    vars(sys.modules["tempfile"])["tempdir"] = None
    _scatter_memory()
    gc.enable()


def _scatter_memory() -> None:
    """Forks of one server would lay a side's objects out alike, and repeat one chance speed."""
    chance = random.Random()
    for size in range(0, 512, 16):
        _padding.extend(bytes(size + 2) for _ in range(chance.randrange(64)))
    _padding.extend(bytes(chance.randrange(512, 8192)) for _ in range(chance.randrange(64)))
