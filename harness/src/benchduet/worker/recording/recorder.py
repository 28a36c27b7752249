"""Records which of the project's functions run, as `path::Class.method`, outside the timing."""

from __future__ import annotations

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from inspect import CO_OPTIMIZED
from pathlib import Path
from subprocess import Popen
from types import CodeType

from .. import cuda
from ..messages import Trace
from ..origins import file_of
from ..profiling.places import qualified_name
from ..redirecting import FOLLOW
from ..workload import Workload
from .calls import SEES_EVERY_THREAD, call_tracer
from .child_tracing import take_child_traces, trace_process, trace_threads
from .dynamo import DynamoHooks
from .untraced import PROCESS, THREAD, UntracedWork

_DISPLACED = "another profiler ran during it"
_COMPILED_UNSEEN = "this version of torch does not show what it compiled"
_NO_CALL = "it allows no call besides those that are timed"
_SCRIPTED = "TorchScript compiled a module for it, from source"


class Recorder:
    def __init__(self, root: str, untraced: UntracedWork | None = None) -> None:
        self._root = Path(root).resolve()
        self._paths: dict[str, str | None] = {}
        self._modules: set[str] = set()
        self._run: set[str] = set()
        self._calls = call_tracer(self._relative)
        self._thread = threading.get_ident()
        self._on = False
        self._backward_in_other_thread = False
        self._sharing = 0
        self._timing = False
        self._child_folder: str | None = None
        self._seen = Trace()
        self._untraced = untraced or UntracedWork()
        self._untraced.is_ours = self._relative
        self._dynamo = DynamoHooks(self._paused)
        if hasattr(os, "register_at_fork"):
            # A child forked during set-up would stay profiled while it is timed.
            os.register_at_fork(after_in_child=self.stop)

    def trace_children(self, folder: str) -> None:
        """Has other threads and processes write down what they run, too."""
        root = f"{self._root}{os.sep}"
        self._child_folder = folder
        self._untraced.traced_children = []
        os.environ[FOLLOW] = folder
        trace_threads(root, folder)
        os.register_at_fork(after_in_child=lambda: trace_process(root, folder))

    def _take_child_traces(self, folder: str) -> None:
        began = set()
        for pid, kind, value in take_child_traces(folder):
            began.add(pid)
            if kind == "ran":
                names = self._names([value])
                self._seen.functions.update(names)
                self._seen.timed.update(names)  # A child does not know which phase it works for.
            elif kind == "opened":
                self._untraced.opened.add(value)
            elif kind == "unseen":
                self._seen.doubts.add(PROCESS)
        self._note_opened()
        started = self._untraced.traced_children or []
        self._untraced.traced_children = []
        # Such as another program, or a Python that skipped `site`.
        if any(isinstance(it, Popen) and getattr(it, "pid", None) not in began for it in started):
            self._seen.doubts.add(PROCESS)

    def start(self) -> None:
        if self._on:
            return
        self._dynamo.attach()
        # Only where nothing is timed: a warm-up must warm the threads that will do the work.
        if not (SEES_EVERY_THREAD or (self._child_folder and cuda.keep_backward_here())):
            self._backward_in_other_thread = True
        self._on = self._untraced.active = True
        if not self._calls.start():
            self._untraced.doubts.add(_DISPLACED)

    def stop(self) -> None:
        if not self._on:
            return
        self._on = self._untraced.active = False
        if not self._calls.stop():
            self._untraced.doubts.add(_DISPLACED)

    @contextmanager
    def shared(self) -> Iterator[None]:
        """What runs inside counts for every benchmark, since later ones reuse its result."""
        self._flush()
        self._sharing += 1
        try:
            yield
        finally:
            self._flush()
            self._sharing -= 1

    @contextmanager
    def timed(self, workload: Workload) -> Iterator[None]:
        """What runs inside counts as the timed call, except each round's set-up and teardown."""
        setup, teardown = workload.setup, workload.teardown
        if setup:
            workload.setup = self._phase(timed=False)(setup)
        if teardown:
            workload.teardown = self._phase(timed=False)(teardown)
        try:
            with self._phase(timed=True):
                yield
        finally:
            workload.setup, workload.teardown = setup, teardown

    def missed_the_calls(self) -> None:
        """For a benchmark that could spare no call to be recorded."""
        self._seen.doubts.add(_NO_CALL)

    @contextmanager
    def _phase(self, *, timed: bool) -> Iterator[None]:
        self._flush()
        before, self._timing = self._timing, timed
        try:
            yield
        finally:
            self._flush()
            self._timing = before

    def take(self) -> Trace:
        """What was seen since the last take."""
        self._flush()
        with self._paused():
            if self._child_folder:
                self._take_child_traces(self._child_folder)
            seen = replace(self._seen, isolated=self._untraced.isolated)
            self._seen = Trace()
            self._untraced.isolated = False
            seen.doubts.update(self._untraced.lingering())
            if self._dynamo.blind:
                seen.doubts.add(_COMPILED_UNSEEN)
            # Extensions, and modules that were loaded before the recorder was.
            for name in sys.modules.keys() - self._modules:
                self._modules.add(name)
                file = file_of(sys.modules.get(name))
                path = self._relative(file) if file else None
                if path:
                    seen.files.add(path)
            return seen

    @contextmanager
    def _paused(self) -> Iterator[None]:
        resume = self._on and threading.get_ident() == self._thread
        if resume:
            self.stop()
        try:
            yield
        finally:
            if resume:
                self.start()

    def _flush(self) -> None:
        with self._paused():
            executed, imported = self._calls.take()
            if any(code.co_name == "create_script_module" for code in executed):
                self._untraced.doubts.add(_SCRIPTED)
            if self._backward_in_other_thread and cuda.ran_backward(executed):
                self._untraced.doubts.add(THREAD)
            self._backward_in_other_thread = False
            names = self._names(executed + self._dynamo.take(executed))
            seen = self._seen
            (seen.shared if self._sharing else seen.functions).update(names)
            if self._timing:
                seen.timed.update(names)
            # Only the first benchmark to import a module runs it, but all that follow depend on it.
            seen.shared.update(self._names(imported))
            (seen.shared_doubts if self._sharing else seen.doubts).update(self._untraced.doubts)
            self._note_opened()
            self._untraced.doubts.clear()
            self._untraced.opened.clear()

    def _note_opened(self) -> None:
        for path in filter(None, map(self._relative, list(self._untraced.opened))):
            if "__pycache__" not in path:
                self._seen.files.add(path)
            # Python that is read and never run is data, in which even a comment counts.
            if path.endswith(".py") and path not in self._run:
                self._seen.shared.add(f"{path}::<data>")

    def _names(self, codes: list[CodeType]) -> set[str]:
        names = set()
        for code in codes:
            path = self._relative(code.co_filename)
            if not path:
                continue
            self._seen.files.add(path)
            self._run.add(path)
            # Module and class bodies are no functions; a nested function counts as its outer one.
            if code.co_flags & CO_OPTIMIZED:
                names.add(f"{path}::{qualified_name(code).partition('.<locals>')[0]}")
        return names

    def _relative(self, file: str) -> str | None:
        if file not in self._paths:
            self._paths[file] = None
            if not file.startswith("<") and "\0" not in file:
                path = Path(os.path.realpath(file))
                if self._root in path.parents and os.path.isfile(path):  # noqa: PTH113
                    inner = path.relative_to(self._root)
                    if "site-packages" not in inner.parts:
                        self._paths[file] = inner.as_posix()
        return self._paths[file]
