"""What a benchmark calls, whatever its kind of suite."""

from __future__ import annotations

import sys
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from typing import Any

from . import cuda
from .messages import Metric

Prepared = Callable[[], AbstractContextManager[Callable[[], object]]]
"""Gives a context in which one call may be made; set-up and teardown are outside it."""
Instrument = Callable[[Prepared], list[Metric]]


@dataclass(frozen=True)
class Reset:
    """Puts a call's arguments back. It is used only where later calls would do other work."""

    undo: Callable[[], None]
    changed: Callable[[], bool]
    """Whether there may be anything to undo."""


@dataclass
class Labels:
    """Read when the benchmark is over, so it may fill them in after its calls."""

    group: object = None
    extra_info: dict[str, Any] = field(default_factory=dict)


@dataclass
class Workload:
    """A round is `iterations` calls, between one set-up and one teardown."""

    target: Callable[..., Any]
    args: tuple[Any, ...] = ()
    kwargs: dict[str, Any] = field(default_factory=dict)
    labels: Labels = field(default_factory=Labels)
    disable_gc: bool = False
    setup: Callable[[], Any] | None = None
    teardown: Callable[..., Any] | None = None
    iterations: int = 1
    warmup_rounds: int = 0
    stated_rounds: int | None = None
    """What `benchmark.pedantic` asked for."""
    plain_seconds: float = 1.0
    """For how long a plain run repeats it, unless it states its rounds."""
    timer: Callable[[], float] | None = None
    """The suite's own, which need not follow the wall clock."""
    repeat: Callable[[int], float] | None = None
    """For one that times itself: makes so many calls, and returns their seconds."""
    inner_loops: int = 1
    """Its time is reported for so small a part of a call."""
    reset: Reset | None = None
    instruments: list[Instrument] | None = None
    """In place of the usual ones, which see only this process."""
    loop: Any = None
    """The event loop on which its calls are awaited."""
    result: Any = None
    gives_jax_arrays: bool | None = None
    """`None` until it has been called with JAX loaded."""

    @classmethod
    def timing_itself(cls, repeat: Callable[[int], float], **more: Any) -> Workload:
        return cls(repeat, (1,), repeat=repeat, **more)

    def inputs(self) -> list[int | None]:
        """The sizes of the containers that every round is given; `None` for an iterator."""
        given = [*self.args, *self.kwargs.values(), getattr(self.target, "__self__", None)]
        return [
            None if isinstance(value, Iterator) else len(value)
            for value in given
            if isinstance(value, (Iterator, list, dict, set, deque, bytearray))
        ]

    def waiting_target(self) -> Callable[..., Any]:
        """The target, made to wait for the JAX arrays that it returns before they are computed."""
        target, jax = self.target, sys.modules.get("jax")
        if jax is None or self.gives_jax_arrays is False:
            return target

        def call(*args: Any, **kwargs: Any) -> Any:
            result = target(*args, **kwargs)
            if self.gives_jax_arrays is None:  # Once, since walking a large result is slow.
                self.gives_jax_arrays = _holds_arrays(jax, result)
            return jax.block_until_ready(result) if self.gives_jax_arrays else result

        return call

    def await_calls(self) -> None:
        """Times what a coroutine does, not only the making of it. All calls share one loop."""
        import asyncio

        target = self.target
        self.gives_jax_arrays = None
        self.loop = loop = asyncio.new_event_loop()

        def call(*args: Any, **kwargs: Any) -> Any:
            outer = asyncio._get_running_loop()
            asyncio._set_running_loop(None)  # An async test's own loop stands still meanwhile.
            try:
                return loop.run_until_complete(target(*args, **kwargs))
            finally:
                asyncio._set_running_loop(outer)

        self.target = call

    @contextmanager
    def catching(self) -> Iterator[None]:
        """For a target that is meant to raise: its error is held back until the end."""
        target = self.target
        caught: list[Exception] = []

        def call(*args: Any, **kwargs: Any) -> Any:
            try:
                return target(*args, **kwargs)
            except Exception as error:
                caught[:] = [error]

        self.target = call
        yield
        if caught:
            raise caught[0]

    @contextmanager
    def prepared(self) -> Iterator[Callable[[], object]]:
        """One call, ready to be made under an instrument or a profiler."""
        with self.round() as (args, kwargs):
            target = self.waiting_target()

            def call() -> None:
                self.result = target(*args, **kwargs)

            yield call

    @contextmanager
    def round(self) -> Iterator[tuple[tuple[Any, ...], dict[str, Any]]]:
        self.result = None
        # A new CUDA-graph step frees the last one's outputs, so it must come before the set-up.
        if begin_step := cuda.begin_call_hook():
            begin_step()
        args, kwargs = self.args, self.kwargs
        made = self.setup() if self.setup else None
        if made:
            if args or kwargs:
                raise TypeError("`setup` returned arguments, so `args` and `kwargs` must be empty.")
            args, kwargs = made
            if self.gives_jax_arrays:  # Or the call would wait for its set-up's work.
                sys.modules["jax"].block_until_ready(made)
        yield args, kwargs
        if self.teardown:
            self.teardown(*args, **kwargs)


def _holds_arrays(jax: Any, result: object) -> bool:
    try:
        return any(isinstance(leaf, jax.Array) for leaf in jax.tree_util.tree_leaves(result))
    except Exception:  # It is no pytree, as a dict whose keys cannot be sorted is not.
        return False
