"""Tests that use pytest-benchmark's fixture. Every use of its private parts is in this file."""

from __future__ import annotations

import inspect
import re
import time
from collections.abc import Callable, Generator
from functools import partial
from statistics import fmean
from types import CodeType, FunctionType
from typing import Any

import pytest

from ..resetting import restoring
from ..workload import Workload
from .kind import Kind
from .marked_tests import as_under_codspeed, is_for_codspeed

_NEEDED = ("_raw", "_raw_pedantic", "_make_stats")
_WALL_CLOCKS = (time.perf_counter, time.monotonic, time.time)


class BenchmarkFixture(Kind):
    NAME = "pytest-benchmark"
    NEEDS = ("pytest-benchmark",)
    LOOKS_FOR = "tests that use the `benchmark` fixture"
    SIGN = re.compile(
        rb"def \w+\s*\((?:[^()]|\([^()]*\))*?\b(codspeed_|aio_)?benchmark\w*\s*[,):]"
        rb"|(getfixturevalue|usefixtures)\([\"']benchmark"
    )

    def claims(self, item: pytest.Item) -> bool:
        names = getattr(item, "fixturenames", ())
        if "benchmark" in names or "request" not in names:
            return "benchmark" in names
        fixtures = getattr(getattr(item, "_fixtureinfo", None), "name2fixturedefs", {}).values()
        functions = [getattr(item, "function", None), *(it[-1].func for it in fixtures if it)]
        return any(map(_asks_late, functions))

    def pytest_collection(self) -> None:
        if not hasattr(self.config, "_benchmarksession"):
            raise pytest.UsageError(
                "pytest-benchmark is not loaded. Install it in this environment, and do not "
                "disable it."
            )
        from pytest_benchmark import __version__, fixture

        self._session: Any = vars(self.config)["_benchmarksession"]
        self._session.only = False  # It would skip the tests that do not name its fixture.
        theirs = fixture.BenchmarkFixture
        if missing := [name for name in _NEEDED if not hasattr(theirs, name)]:
            raise pytest.UsageError(
                f"pytest-benchmark {__version__} has no {missing[0]}, which benchduet relies on. "
                "Install a version from 4.0.0 to 5.3.1."
            )
        theirs._raw = lambda it, call, /, *args, **more: self._run(it, _plain(call, args, more))
        theirs._raw_pedantic = lambda it, *args, **more: self._run(it, _pedantic(*args, **more))

    def pytest_make_parametrize_id(self, val: object) -> str | None:
        """pytest would name a parameter that is a path by the side's own folder."""
        name = self.portable(val) if isinstance(val, str) else val
        return name if isinstance(name, str) and name != val else None

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        self._module = item.path

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None, Any, None]:
        """A test that fills in the statistics itself is run again for each further timing."""
        runtest, made = item.runtest, self._session.benchmarks

        def repeat(calls: int) -> float:
            seconds = 0.0
            for _ in range(calls):
                made.clear()
                runtest()
                seconds += fmean(made[-1].stats.data)
            return seconds

        def measured() -> None:
            made.clear()
            runtest()
            if made and made[-1].stats.data:
                self.host.measure(Workload.timing_itself(repeat, labels=made[-1].fixture))
            made.clear()

        item.runtest = measured  # type: ignore[method-assign]
        yield
        item.runtest = runtest  # type: ignore[method-assign]

    def _run(self, fixture: Any, workload: Workload) -> Any:
        workload.labels, workload.disable_gc = fixture, bool(fixture._disable_gc)
        workload.plain_seconds = float(fixture._max_time)
        workload.timer = None if fixture._timer in _WALL_CLOCKS else fixture._timer
        codspeed = is_for_codspeed(self._module)
        if setup := workload.setup:
            workload.setup = _with_arguments(setup, workload, codspeed)
        rounds = self.host.measure(as_under_codspeed(workload) if codspeed else workload)
        # Tests may read as many rounds from `benchmark.stats` as they asked for.
        stats = fixture._make_stats(workload.iterations)
        count = workload.stated_rounds or max(len(rounds), fixture._min_rounds)
        for number in range(count):
            stats.update(rounds[number * len(rounds) // count])
        self._session.benchmarks.clear()  # No table is wanted at the end.
        if workload.loop is None:
            return workload.result
        workload.loop.close()
        return _awaitable(workload.result)


def _with_arguments(setup: Callable[..., Any], work: Workload, codspeed: bool) -> Callable[[], Any]:
    """pytest-codspeed gives `setup` the target's arguments, and pytest-benchmark gives it none."""

    def takes(call: partial[Any]) -> bool:
        try:
            inspect.signature(setup).bind(*call.args, **call.keywords)
        except (TypeError, ValueError):
            return False
        return True

    given, bare = partial(setup, *work.args, **work.kwargs), partial(setup)
    return given if takes(given) and (codspeed or not takes(bare)) else setup


async def _awaitable(result: Any) -> Any:
    """pytest-benchmark gives the test a coroutine, which it may await."""
    return result


def _asks_late(function: Any, depth: int = 2) -> bool:
    """Whether it, or a function that it names, asks `request` for the fixture."""
    function = getattr(function, "__func__", function)
    if not isinstance(function, FunctionType):
        return False
    codes = [function.__code__]
    for code in codes:
        codes += [it for it in code.co_consts if isinstance(it, CodeType)]
    names = {name for code in codes for name in code.co_names}
    texts = {it for code in codes for it in code.co_consts if isinstance(it, str)}
    if "getfixturevalue" in names and texts & {"benchmark", "codspeed_benchmark"}:
        return True
    others = [*map(function.__globals__.get, names), getattr(function, "__wrapped__", None)]
    return depth > 0 and any(_asks_late(it, depth - 1) for it in others)


def _plain(target: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Workload:
    given = [*args, *kwargs.values(), getattr(target, "__self__", None)]
    return Workload(target, args, kwargs, reset=restoring(given))


def _pedantic(
    target: Callable[..., Any],
    args: tuple[Any, ...] = (),
    kwargs: dict[str, Any] | None = None,
    rounds: int = 1,
    **options: Any,
) -> Workload:
    work = Workload(target, args, kwargs or {}, stated_rounds=rounds, **options)
    counts = {"rounds": (rounds, 1), "iterations": (work.iterations, 1)}
    for name, (value, least) in {**counts, "warmup_rounds": (work.warmup_rounds, 0)}.items():
        if not isinstance(value, int) or value < least:
            raise ValueError(f"`{name}` must be a whole number, at least {least}.")
    if work.setup and work.iterations > 1:
        raise ValueError("With a `setup` function, `iterations` must be 1.")
    return work
