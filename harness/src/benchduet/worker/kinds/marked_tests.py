"""pytest-codspeed's marked tests, in which the whole test is timed but not its fixtures."""

from __future__ import annotations

import importlib.metadata
import inspect
import random
import re
from functools import cache
from pathlib import Path

import pytest

from ..workload import Labels, Workload
from .kind import Kind

# pytest-benchmark has a marker of the same name, which only configures its fixture.
_OPTIONS = {"group", "min_time", "max_time", "max_rounds"}


@cache
def is_for_codspeed(module: Path) -> bool:
    """Both tools have a `benchmark` fixture, so go by the environment and the module's text."""
    installed = any(importlib.metadata.distributions(name="pytest-codspeed"))
    return installed or bool(re.search(rb"pytest_codspeed|codspeed_benchmark", module.read_bytes()))


def as_under_codspeed(workload: Workload) -> Workload:
    random.seed(0)
    workload.disable_gc = True
    return workload


class MarkedTests(Kind):
    NAME = "pytest-codspeed"
    NEEDS = ("pytest-benchmark",)
    STAND_INS = dict.fromkeys(
        ("pytest_codspeed/__init__.py", "pytest_codspeed/plugin.py"),
        "from pytest_benchmark.fixture import BenchmarkFixture\n",
    )
    LOOKS_FOR = "tests marked `benchmark`"
    SIGN = re.compile(rb"\bmark\.(codspeed_)?benchmark\b")

    def pytest_configure(self) -> None:
        self.config.addinivalue_line("markers", "codspeed_benchmark: time the whole test")

    @pytest.fixture
    def codspeed_benchmark(self, benchmark: object) -> object:
        return benchmark

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        if mark := item.get_closest_marker("benchmark"):  # pytest-benchmark refuses this one.
            mark.kwargs.pop("max_rounds", None)  # type: ignore[attr-defined]

    def claims(self, item: pytest.Item) -> bool:
        mark = item.get_closest_marker("codspeed_benchmark") or item.get_closest_marker("benchmark")
        if mark is None or not _OPTIONS.issuperset(mark.kwargs):
            return False
        labels = Labels(mark.kwargs.get("group"))
        runtest = item.runtest

        def measured() -> None:
            workload = Workload(runtest, labels=labels)
            # Straight to the function where no plug-in has to run it: pytest's hooks take time.
            if type(item) is pytest.Function and not inspect.iscoroutinefunction(item.obj):
                workload.target = item.obj
                workload.kwargs = {name: item.funcargs[name] for name in item._fixtureinfo.argnames}
            self.host.measure(as_under_codspeed(workload))

        item.runtest = measured  # type: ignore[method-assign]
        return True
