"""Inside one benchmark: warms it up, then does what the runner asks until told to finish."""

from __future__ import annotations

import resource
from collections.abc import Callable
from time import perf_counter, process_time, thread_time
from typing import Any

from . import cuda
from .channel import Channel, Message
from .compiling import CompileWatch, compilations
from .memory import measure_memory
from .profile import profile_calls
from .reach import Recorder
from .workload import Workload

# Rounds quicker than this run some more after the timing, to record paths that the first skips.
_QUICK_ROUND = 0.01
_LATER_ROUNDS = 1024


def _cpu_elsewhere() -> float:
    """Seconds used so far by our other threads and by children that have ended."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return process_time() - thread_time() + children.ru_utime + children.ru_stime


class Turns:
    def __init__(self, channel: Channel, root: str, recorder: Recorder | None, order: Message):
        self._channel, self._root, self._recorder = channel, root, recorder
        self._exact: bool = order["exact"]
        self._watch = CompileWatch(root) if order["explain"] else None
        self._compilations = compilations()
        self._rounds: list[float] = []
        if self._watch:
            self._watch.begin()

    def close(self) -> None:
        if self._watch:
            self._watch.end()

    def serve(self, workload: Workload) -> list[float]:
        """Returns the seconds of a round in each slice."""
        exact = self._exact and workload.stated_rounds is not None
        self._warm_up(workload, exact)
        idle_since = _cpu_elsewhere()
        while (order := self._channel.receive())["op"] != "finish":
            if order["op"] == "slice":
                workload.discount_neighbours = order["pinned"]
                started, before, own = perf_counter(), _cpu_elsewhere(), thread_time()
                seconds = workload.run(order["rounds"])
                wall, after = perf_counter() - started, _cpu_elsewhere()
                self._rounds.append(seconds / order["rounds"])
                self._channel.send(
                    "slice",
                    seconds=seconds,
                    wall=wall,
                    ended=workload.ended,
                    cpu=thread_time() - own + after - before,
                    cpu_elsewhere=after - before,
                    cpu_out_of_turn=before - idle_since,
                )
                idle_since = after
            elif order["op"] == "memory":
                self._observe(lambda: measure_memory(workload.prepared))
            else:
                self._observe(lambda: self._profile(workload, order["calls"]))
        self._wind_down(workload, exact)
        if self._recorder:
            self._recorder.start()
        return self._rounds

    def _warm_up(self, workload: Workload, exact: bool) -> None:
        rounds = workload.warmup_rounds if exact else max(workload.warmup_rounds, 1)
        inputs = workload.inputs()
        workload.discount_neighbours = True  # The other side is setting up at the same time.
        first = workload.run(1) if rounds else None
        workload.discount_neighbours = False
        if self._recorder:
            self._recorder.stop()
        if rounds > 1:
            workload.run(rounds - 1)
        if self._watch:
            self._watch.timing_starts()
        self._channel.send(
            "ready",
            first=first,
            compiled=compilations() > self._compilations,
            cuda=cuda.in_use(),
            iterations=workload.iterations,
            warmup_rounds=workload.warmup_rounds,
            uses_up_input=None in inputs or inputs != workload.inputs(),
            resets=workload.setup is not None,
            stated_rounds=workload.stated_rounds,
        )

    def _wind_down(self, workload: Workload, exact: bool) -> None:
        if exact:
            owed = workload.warmup_rounds + (workload.stated_rounds or 0) - workload.rounds_run
            if owed > 0:
                self._rounds.append(workload.run(owed) / owed)
        elif not self._rounds:
            self._rounds.append(workload.run(1))
        elif self._recorder and min(self._rounds) < _QUICK_ROUND:
            self._recorder.start()
            end = perf_counter() + 2 * _QUICK_ROUND
            for _ in range(_LATER_ROUNDS):
                workload.run(1)
                if perf_counter() > end:
                    break

    def _profile(self, workload: Workload, calls: int) -> dict[str, Any]:
        profile = profile_calls(workload.prepared, calls, self._root)
        return {**profile, "compile": self._watch.summary() if self._watch else {}}

    def _observe(self, look: Callable[[], dict[str, Any]]) -> None:
        """A look at the workload that goes wrong must not fail the benchmark."""
        try:
            self._channel.send("observed", seen=look())
        except Exception as error:
            self._channel.send("observed", seen=None, error=f"{type(error).__name__}: {error}")
