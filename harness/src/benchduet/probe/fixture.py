"""Takes over pytest-benchmark's fixture. Every use of its private parts is in this file."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import pytest

from .workload import Workload

Measure = Callable[[Any, Workload], "list[float]"]
"""Given the fixture and its workload, runs it and returns the seconds of some rounds."""

_NEEDED = ("_raw", "_raw_pedantic", "_make_stats")


def take_over(config: pytest.Config, measure: Measure) -> None:
    if not hasattr(config, "_benchmarksession"):
        raise pytest.UsageError(
            "pytest-benchmark is not loaded. Install it in this environment, and do not disable it."
        )
    from pytest_benchmark import __version__
    from pytest_benchmark.fixture import BenchmarkFixture

    missing = [name for name in _NEEDED if not hasattr(BenchmarkFixture, name)]
    if missing:
        raise pytest.UsageError(
            f"pytest-benchmark {__version__} has no {missing[0]}, which benchduet relies on. "
            "Install a version from 4.0.0 to 5.3.1."
        )

    def run(fixture: Any, workload: Workload) -> Any:
        workload.disable_gc = bool(fixture._disable_gc)
        rounds = measure(fixture, workload)
        # Tests may read `benchmark.stats` afterwards, but no table is wanted at the end.
        stats = fixture._make_stats(workload.iterations)
        for seconds in rounds:
            stats.update(seconds)
        config._benchmarksession.benchmarks.clear()
        return workload.result

    def raw(fixture: Any, target: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        return run(fixture, Workload(target, args, kwargs))

    def raw_pedantic(
        fixture: Any,
        target: Callable[..., Any],
        args: tuple[Any, ...] = (),
        kwargs: dict[str, Any] | None = None,
        setup: Callable[[], Any] | None = None,
        teardown: Callable[..., Any] | None = None,
        rounds: int = 1,
        warmup_rounds: int = 0,
        iterations: int = 1,
    ) -> Any:
        counts = {"rounds": (rounds, 1), "iterations": (iterations, 1)}
        for name, (value, least) in {**counts, "warmup_rounds": (warmup_rounds, 0)}.items():
            if not isinstance(value, int) or value < least:
                raise ValueError(f"`{name}` must be a whole number, at least {least}.")
        if setup and iterations > 1:
            raise ValueError("With a `setup` function, `iterations` must be 1.")
        workload = Workload(
            target,
            args,
            kwargs or {},
            setup=setup,
            teardown=teardown,
            iterations=iterations,
            warmup_rounds=warmup_rounds,
            stated_rounds=rounds,
        )
        return run(fixture, workload)

    BenchmarkFixture._raw = raw
    BenchmarkFixture._raw_pedantic = raw_pedantic
