"""The pytest plug-in: reports what it collected, then runs the benchmarks that it is told to."""

from __future__ import annotations

import contextlib
import gc
import json
import sys
import threading
import time
import traceback
from collections.abc import Generator
from pathlib import Path
from typing import Any

import pytest

from . import cuda
from .channel import Channel, Message
from .fixture import take_over
from .origins import Imports
from .reach import Recorder
from .turns import Turns
from .workload import Workload

_LONGEST_MESSAGE = 300
_MANY_MODULES = 50
_WHILE_IMPORTING = 10**7  # Imports make little garbage, and looking for it slows every start.


def _quotable(text: str) -> str:
    """One short line that can stand between backticks in a note."""
    return text.strip().partition("\n")[0][:_LONGEST_MESSAGE].replace("`", "'")


def _last_line(error: BaseException) -> str:
    """The error's type and the first line of its text, which is where a traceback ends."""
    if type(error).__name__ in ("CollectError", "ConftestImportFailure"):
        error = error.__cause__ or error.__context__ or error
    lines = traceback.format_exception_only(type(error), error)
    text = next((line for line in lines if not line.startswith(" ")), lines[-1])
    return _quotable(text)


def _skip_reason(report: Any) -> str:
    if hasattr(report, "wasxfail"):
        return _quotable(f"expected to fail {report.wasxfail}")
    reason = report.longrepr[2] if isinstance(report.longrepr, tuple) else report.longrepr
    return _quotable(str(reason).removeprefix("Skipped: "))


def _as_json(extra_info: Any) -> Any:
    try:
        text = json.dumps(extra_info, default=str, skipkeys=True)
    except (ValueError, RecursionError):
        return {}
    return json.loads(text, parse_constant=str)


def _threads_keep_working(before: int) -> bool:
    if threading.active_count() <= before:
        return False
    used = time.process_time()
    time.sleep(0.05)
    return time.process_time() - used > 0.002


class Session:
    def __init__(self, job: Message, channel: Channel, recorder: Recorder | None) -> None:
        self._root = job["root"]
        self._only = None if job["files"] is None else set(job["files"])
        self._deadly: dict[str, str] = job["deadly"]
        self._channel, self._recorder = channel, recorder
        self._imports = Imports(job["root"], job["checkout"], job["packages"])
        self._broken: dict[str, str] = {}
        self._skipped: dict[str, str] = {}
        self._modules: set[str] = set()
        self._frozen_modules = 0
        self._gc_threshold = gc.get_threshold()[0]
        gc.set_threshold(_WHILE_IMPORTING)
        self._outcome: Message = {}
        self._fixture: Any = None
        self._turns: Turns | None = None
        self._previous: pytest.Item | None = None
        self._expected: pytest.Item | None = None

    def _name(self, path: Path) -> str:
        """Relative to the side's root, unless the suite lives outside it."""
        return str(path.relative_to(self._root) if path.is_relative_to(self._root) else path)

    def pytest_sessionstart(self, session: pytest.Session) -> None:
        session.config.option.continue_on_collection_errors = True
        take_over(session.config, self._measure)

    def pytest_ignore_collect(self, collection_path: Path) -> bool | None:
        if self._only is None or collection_path.suffix != ".py":
            return None
        unwanted = self._name(collection_path) not in self._only
        return (unwanted and collection_path.name != "__init__.py") or None

    @pytest.hookimpl(hookwrapper=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> Generator[None, Any, None]:
        name = self._name(collector.path)
        if isinstance(collector, pytest.Module):
            self._modules.add(name)
            if name in self._deadly:
                self._broken[name] = self._deadly[name]
                collector.collect = list  # type: ignore[method-assign]
            self._channel.send("importing", file=name)
        report = (yield).get_result()
        if report.failed:
            self._broken[name] = _last_line(report.call.excinfo.value)
        elif report.skipped:
            self._skipped[name] = _skip_reason(report)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_fixture_setup(self, fixturedef: Any) -> Generator[None, None, None]:
        shared = self._recorder if fixturedef.scope != "function" else None
        with shared.shared() if shared else contextlib.nullcontext():
            yield

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, call: Any) -> Generator[None, Any, None]:
        report = (yield).get_result()
        if report.passed or self._outcome["outcome"] == "failed":
            return
        if report.skipped:
            self._outcome = {"outcome": "skipped", "message": _skip_reason(report)}
        elif call.excinfo is None:  # A strict xfail that passed.
            self._outcome = {"outcome": "failed", "message": str(report.longrepr)}
        else:
            self._fail(call.excinfo.value)

    def _fail(self, error: BaseException) -> None:
        self._outcome = {
            "outcome": "failed",
            "message": _last_line(error),
            "out_of_gpu_memory": cuda.is_out_of_memory(error),
        }

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        items = [item for item in session.items if "benchmark" in getattr(item, "fixturenames", ())]
        plugins = session.config.pluginmanager.get_plugins()
        files = [Path(getattr(plugin, "__file__", None) or "") for plugin in plugins]
        reach = self._take_reach()
        self._collect_garbage()
        if gc.get_threshold()[0] == _WHILE_IMPORTING:
            gc.set_threshold(self._gc_threshold)
        self._channel.send(
            "collected",
            items=[[item.nodeid, item.name, self._name(item.path)] for item in items],
            modules=sorted(self._modules),
            conftests=[self._name(file) for file in files if file.name == "conftest.py"],
            broken=self._broken,
            skipped=self._skipped,
            reach=reach,
            **self._imports.news(),
        )
        while (order := self._channel.receive())["op"] == "run":
            following = None if order["next"] is None else items[order["next"]]
            self._run(items[order["index"]], following, order)
        return True

    def _run(self, item: pytest.Item, following: pytest.Item | None, order: Message) -> None:
        self._outcome, self._fixture = {"outcome": "passed"}, None
        if self._previous and self._expected not in (None, item):
            # Fixtures were kept for an item that is not coming. Their errors are not this one's.
            with contextlib.suppress(Exception):
                item.session._setupstate.teardown_exact(item)
        self._previous, self._expected = item, following
        threads = threading.active_count()
        self._turns = Turns(self._channel, self._root, self._recorder, order)
        if self._recorder:
            self._recorder.start()
        spoilt = False
        try:
            item.ihook.pytest_runtest_protocol(item=item, nextitem=following)
        except (KeyboardInterrupt, pytest.exit.Exception) as error:
            self._fail(error)
            spoilt = True
        reach = self._take_reach()
        self._turns.close()
        used = self._fixture
        self._turns = self._fixture = None
        self._collect_garbage()
        cuda.release()
        self._channel.send(
            "done",
            **self._outcome,
            used=used is not None,
            group=str(used.group) if used and used.group is not None else None,
            extra_info=_as_json(used.extra_info) if used else {},
            spoilt=spoilt or _threads_keep_working(threads),
            reach=reach,
            gpu=cuda.describe() if cuda.in_use() else {},
            **self._imports.news(),
        )

    def _measure(self, fixture: Any, workload: Workload) -> list[float]:
        assert self._turns
        self._fixture = fixture
        return self._turns.serve(workload)

    def _take_reach(self) -> Message | None:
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
