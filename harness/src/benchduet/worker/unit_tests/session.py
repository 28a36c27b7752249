"""The pytest plug-in for a worker that runs unit tests in place of benchmarks."""

from __future__ import annotations

import cProfile
import inspect
import random
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

import pytest

from ..instruments.clock import perf_counter
from ..libraries import Libraries
from ..messages import Begin, Channel, Done, Launch, UnitTests, UnitTestTimes
from ..profiling.figures import Profile
from ..profiling.functions import functions_in
from ..session import Session
from .hooks import install
from .timer import FunctionTimer

_SEEDERS = {"numpy.random": "seed", "torch": "manual_seed"}


class UnitTestSession(Session):
    def __init__(
        self, job: Launch, tests: UnitTests, channel: Channel, libraries: Libraries
    ) -> None:
        super().__init__(job, channel, None, libraries)
        self._tests = tests
        self._folders = {str(it) for file in job.files or () for it in Path(file).parents}
        self._timer = FunctionTimer()
        self._timer.profiler = cProfile.Profile() if tests.profile else None
        install(self._timer, job.root, tests.functions)

    def pytest_sessionstart(self, session: pytest.Session) -> None:
        session.config.option.continue_on_collection_errors = True
        self._kinds = []

    def pytest_ignore_collect(self, collection_path: Path) -> bool | None:
        """pytest is given no paths, so that the project's `testpaths` and `--ignore` hold."""
        name = self._name(collection_path)
        wanted = name in self._folders or collection_path.name == "__init__.py"
        return None if wanted or self._wants(name) else True

    @pytest.hookimpl(tryfirst=True)
    def pytest_pycollect_makeitem(self, collector: Any, name: str, obj: object) -> list[Any] | None:
        """The other tests of a module may have thousands of parameters."""
        names = self._tests.names
        return None if names is None or name in names or inspect.isclass(obj) else []

    def _runnable(self, session: pytest.Session) -> list[pytest.Item]:
        return [it for it in session.items if "benchmark" not in getattr(it, "fixturenames", ())]

    def _run_test(self, item: pytest.Item, following: pytest.Item | None, request: Begin) -> Done:
        self._tear_down_before(item, following)
        self._seed(f"{self._tests.seed} {item.nodeid}")
        self._timer.take()
        began = perf_counter()
        self._run_protocol(item, following)
        seconds = perf_counter() - began
        profiler = self._timer.profiler if following is None else None
        return replace(
            self._outcome,
            times=UnitTestTimes(seconds, self._timer.take()),
            profile=Profile(functions_in([(profiler, 1)], self._root)) if profiler else None,
            loaded=self._loaded(),
        )

    def _seed(self, text: str) -> None:
        """A test that draws its inputs draws the same on both sides."""
        random.seed(text)
        for module, function in _SEEDERS.items():
            if seed := getattr(sys.modules.get(module), function, None):
                seed(random.getrandbits(32))
