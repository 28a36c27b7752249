"""The pytest plug-in: reports what it collected, then runs the benchmarks that it is told to."""

from __future__ import annotations

import contextlib
import gc
import hashlib
import json
import re
import reprlib
import sys
import threading
import time
from collections.abc import Callable, Generator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import pytest
from _pytest.mark.expression import Expression

from . import cuda
from .benchmark_loop import BenchmarkLoop
from .failures import failure, last_line, quotable, skip_reason
from .instruments.compiling import hook_dynamo
from .instruments.imports import project_imports, watch_imports
from .instruments.openmp import limit_torch_to_one_thread
from .instruments.startup import StartupWatch
from .isolation import run_isolated
from .kinds import KINDS
from .kinds.kind import Host, Kind, Script, add_scripts
from .libraries import Libraries
from .masking import mask, masker
from .messages import Begin, Channel, Done, Importing, Item, Launch, Listing, Loaded, Metric, Trace
from .origins import Imports
from .recording.recorder import Recorder
from .workload import Labels, Workload

# Parameters are compared by a digest of this much of their text.
_BRIEF = reprlib.Repr()
vars(_BRIEF).update(dict.fromkeys(("maxlist", "maxtuple", "maxdict", "maxset"), 30))
_BRIEF.maxstring = _BRIEF.maxother = 300
_BRIEF.maxlevel = 3
_MANY_MODULES = 50  # So many new imports are worth freezing too.
_WHILE_IMPORTING = 10**7  # Imports make little garbage, and looking for it slows every start.
# Threads that a benchmark left are at work if, in so many seconds, they use so many.
_WATCH_THREADS = 0.05
_BUSY_THREADS = 0.002


def _plain(value: Any) -> Any:
    """NumPy's and torch's scalars stay numbers."""
    return value.item() if getattr(value, "shape", None) == () else str(value)


def _as_json(extra_info: Any) -> Any:
    try:
        text = json.dumps(extra_info, default=_plain, skipkeys=True)
    except (ValueError, RecursionError):
        return {}
    return _masked(json.loads(text, parse_constant=str), masker())


def _masked(value: Any, masked: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {masked(key): _masked(each, masked) for key, each in value.items()}
    if isinstance(value, list):
        return [_masked(each, masked) for each in value]
    return masked(value) if isinstance(value, str) else value


def _parameters(item: pytest.Item) -> str:
    try:
        text = _BRIEF.repr(getattr(getattr(item, "callspec", None), "params", {}))
    except Exception:
        return ""
    return hashlib.sha256(re.sub(r"0x\w+", "", text).encode(errors="replace")).hexdigest()[:12]


def _is_expression(keyword: str) -> bool:
    try:
        Expression.compile(keyword).evaluate(lambda name: False)  # type: ignore[arg-type]
    except Exception:  # Its type depends on pytest's version.
        return False
    return True


def _threads_keep_working(before: int) -> bool:
    if threading.active_count() <= before:
        return False
    used = time.process_time()
    time.sleep(_WATCH_THREADS)
    return time.process_time() - used > _BUSY_THREADS


class Session:
    def __init__(
        self, job: Launch, channel: Channel, recorder: Recorder | None, libraries: Libraries
    ) -> None:
        self._job, self._libraries = job, libraries
        self._root = job.root
        self._only = None if job.files is None else set(job.files)
        self._held = {Path(job.top, name) for files in job.held.values() for name in files}
        self._deadly: dict[str, str] = job.deadly
        self._channel, self._recorder = channel, recorder
        self._imports = Imports(job.root, job.homes, job.packages)
        self._broken: dict[str, str] = {}
        self._skipped: dict[str, str] = {}
        self._modules: set[str] = set()
        self._plain_keyword = ""
        self._frozen_modules = 0
        self._gc_threshold = gc.get_threshold()[0]
        gc.set_threshold(_WHILE_IMPORTING)
        self._outcome = Done()
        self._labels: Labels | None = None
        self._value: Metric | None = None
        self._loop: BenchmarkLoop | None = None
        self._catching = False
        self._one_thread = False
        self._raised: str | None = None
        self._previous: pytest.Item | None = None
        self._expected: pytest.Item | None = None
        hook_dynamo()
        watch_imports(after_each=hook_dynamo)

    def _name(self, path: Path) -> str:
        """Relative to the side's tree, or to its copy of a suite from outside."""
        for top in (self._root, self._job.top):
            if path.is_relative_to(top):
                return str(path.relative_to(top))
        return str(path)

    def pytest_sessionstart(self, session: pytest.Session) -> None:
        option = session.config.option
        option.continue_on_collection_errors = True
        # pytest would refuse a name such as `nested * 4`, and has no way to quote one.
        if not _is_expression(option.keyword):
            self._plain_keyword = option.keyword.lower()
            option.keyword = ""
        job = self._job
        shared = self._recorder.shared if self._recorder else contextlib.nullcontext
        host = Host(job, self._measure, self._report, shared)
        wanted = (it for it in KINDS if (job.tests if it.IN_TESTS else it.NAME in job.held))
        self._kinds = [kind(session.config, host) for kind in wanted]
        for kind in self._kinds:
            session.config.pluginmanager.register(kind)

    def _wants(self, name: str) -> bool:
        return self._only is None or name in self._only

    def pytest_ignore_collect(self, collection_path: Path) -> bool | None:
        if collection_path.suffix != ".py" or collection_path.name == "__init__.py":
            return None
        script = collection_path in self._held and not self._holds_tests(collection_path)
        return script or not self._wants(self._name(collection_path)) or None

    def _holds_tests(self, path: Path) -> bool:
        text = path.read_bytes()
        signs = (kind.SIGN for kind in self._kinds if kind.IN_TESTS)
        return b"def test" in text and any(sign.search(text) for sign in signs)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_collect_file(self, file_path: Path, parent: Any) -> Generator[None, Any, None]:
        """A file such as `bench_cart.py` is a test module too, if it holds a benchmark."""
        found, name = (yield).get_result(), file_path.name
        if found or file_path.suffix != ".py" or name in ("conftest.py", "__init__.py"):
            return
        if Kind.USUAL.search(name) and self._holds_tests(file_path):
            found.append(pytest.Module.from_parent(parent, path=file_path))

    @pytest.hookimpl(hookwrapper=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> Generator[None, Any, None]:
        name = self._name(collector.path)
        if isinstance(collector, (pytest.Module, Script)) and name.endswith(".py"):
            self._modules.add(name)
            if name in self._deadly:
                self._broken[name] = self._deadly[name]
                collector.collect = list  # type: ignore[method-assign]
            self._channel.send(Importing(name))
        report = (yield).get_result()
        if report.failed:
            self._broken[name] = last_line(report.call.excinfo.value)
        elif report.skipped:
            self._skipped[name] = skip_reason(report)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_fixture_setup(self, fixturedef: Any) -> Generator[None, None, None]:
        shared = self._recorder if fixturedef.scope != "function" else None
        with contextlib.ExitStack() as stack:
            if shared:
                stack.enter_context(shared.shared())
            if self._loop:
                stack.enter_context(self._loop.startup.fixture(fixturedef.argname, fixturedef.func))
            yield

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, call: Any) -> Generator[None, Any, None]:
        report = (yield).get_result()
        if report.passed or self._outcome.outcome == "failed":
            return
        if report.skipped:
            self._outcome = Done("skipped", skip_reason(report))
        elif call.excinfo is None:  # A strict xfail that passed.
            self._outcome = Done("failed", quotable(str(report.longrepr)))
        else:
            self._outcome = failure(call.excinfo.value)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        items = self._runnable(session)
        plugins = session.config.pluginmanager.get_plugins()
        files = [Path(getattr(plugin, "__file__", None) or "") for plugin in plugins]
        trace = self._take()
        self._collect_garbage()
        if gc.get_threshold()[0] == _WHILE_IMPORTING:
            gc.set_threshold(self._gc_threshold)
        listed = self._listed(items)
        own = [*self._modules, *(self._name(f) for f in files if f.name == "conftest.py")]
        loaded = self._loaded()
        imports = project_imports(self._root, self._job.packages, suite=own)
        self._channel.send(
            Listing(listed, own, self._broken, self._skipped, trace, loaded, imports)
        )
        while isinstance(request := self._channel.receive(), Begin):
            following = None if request.following is None else items[request.following]
            item = items[request.index]
            run = partial(self._run_test, item, following, request)
            done = run_isolated(run, item, following, request, self._job, self._channel)
            self._channel.send(done)
        return True

    def _runnable(self, session: pytest.Session) -> list[pytest.Item]:
        items = [item for item in session.items if any(kind.claims(item) for kind in self._kinds)]
        items += add_scripts(session, self._kinds, lambda path: self._wants(self._name(path)))
        return [item for item in items if self._plain_keyword in item.nodeid.lower()]

    def _listed(self, items: list[pytest.Item]) -> list[Item]:
        masked = masker()
        return [
            Item(
                id=masked(it.nodeid),
                name=masked(it.name),
                file=self._name(it.path),
                parameters=_parameters(it),
                timeout=vars(it).get("timeout"),
            )
            for it in items
        ]

    def _tear_down_before(self, item: pytest.Item, following: pytest.Item | None) -> None:
        if self._previous and self._expected not in (None, item):
            # Fixtures were kept for an item that is not coming. Their errors are not this one's.
            with contextlib.suppress(Exception):
                item.session._setupstate.teardown_exact(item)
        self._previous, self._expected = item, following

    def _run_protocol(self, item: pytest.Item, following: pytest.Item | None) -> None:
        self._outcome = Done()
        try:
            item.ihook.pytest_runtest_protocol(item=item, nextitem=following)
        except (KeyboardInterrupt, pytest.exit.Exception) as error:
            self._outcome = replace(failure(error), tainted=True)

    def _run_test(self, item: pytest.Item, following: pytest.Item | None, request: Begin) -> Done:
        self._catching = request.catching
        self._raised = None
        if request.gc_unfrozen:
            gc.unfreeze()
            self._frozen_modules = 1
        self._tear_down_before(item, following)
        if request.one_thread and not self._one_thread:
            self._one_thread = limit_torch_to_one_thread()
        threads = threading.active_count()
        startup = StartupWatch(self._root, getattr(item, "function", None))
        self._loop = BenchmarkLoop(
            self._channel, self._root, self._recorder, request, startup, self._one_thread
        )
        if self._recorder:
            self._recorder.start()
        self._run_protocol(item, following)
        trace = self._take()
        labels = self._labels
        value = self._value
        gpu = None
        self._loop = self._labels = self._value = None
        self._collect_garbage()
        try:
            cuda.release()
            gpu = cuda.describe()
        except Exception as error:  # A device assert ruins CUDA for the rest of the process.
            known = self._outcome if self._outcome.outcome == "failed" else failure(error)
            self._outcome = replace(known, tainted=True)
        return replace(
            self._outcome,
            raised=self._raised,
            used=bool(labels or value),
            value=value,
            group=mask(str(labels.group)) if labels and labels.group is not None else None,
            extra_info=_as_json(labels.extra_info) if labels else {},
            tainted=self._outcome.tainted or _threads_keep_working(threads),
            trace=trace,
            gpu=gpu,
            loaded=self._loaded(),
        )

    def _loaded(self) -> Loaded:
        libraries = self._libraries
        return replace(self._imports.news(), imports=libraries.news(), absent=libraries.absent())

    def _measure(self, workload: Workload) -> list[float]:
        assert self._loop
        if self._labels is not None:  # The runner has left it. No `except Exception` hides this.
            pytest.fail("it measures more than once. Give each measurement a test of its own.")
        self._labels = workload.labels
        with workload.catching() if self._catching else contextlib.nullcontext():
            try:
                return self._loop.serve(workload)
            except Exception as error:
                self._raised = last_line(error)
                raise

    def _report(self, value: Metric) -> None:
        self._value = value

    def _take(self) -> Trace | None:
        if not self._recorder:
            return None
        self._recorder.stop()
        return self._recorder.take()

    def _collect_garbage(self) -> None:
        """Keeps imported code out of the collector's way: walking torch stalls a slice."""
        for name in ("last_exc", "last_value", "last_traceback"):  # pytest keeps failures here.
            vars(sys).pop(name, None)
        if self._frozen_modules:
            gc.collect()
        if len(sys.modules) > self._frozen_modules + _MANY_MODULES:
            gc.freeze()
            self._frozen_modules = len(sys.modules)
