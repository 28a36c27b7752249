"""Inside one benchmark: warms it up, then does what the runner asks until told to finish."""

from __future__ import annotations

import gc
import os
import resource
from contextlib import AbstractContextManager, nullcontext
from inspect import iscoroutine, iscoroutinefunction
from statistics import median
from time import process_time, thread_time

from . import cuda
from .failures import last_line
from .instruments import INSTRUMENTS
from .instruments.clock import Clock, cpu_in_python_threads, perf_counter
from .instruments.compiling import CompileWatch
from .instruments.leaks import LEAK, Growth, leak
from .instruments.openmp import openmp_threads_apart
from .instruments.startup import StartupWatch
from .instruments.torch_events import digest_of_operators
from .messages import (
    Begin,
    Channel,
    CountClockReads,
    DigestOperators,
    Finish,
    Metric,
    Observed,
    ReadInstruments,
    Ready,
    Request,
    Slice,
    TakeProfile,
    TimeRounds,
)
from .profiling.functions import count_clock_reads
from .profiling.profile import profile_calls
from .recording.recorder import Recorder
from .resetting import needs_reset
from .workload import Workload

# At least one round runs after the timing, to record paths that the first skips.
_LATER_SECONDS = 0.02
_LATER_ROUNDS = 1024


def _cpu_elsewhere() -> float:
    """Seconds used so far by our other threads and by children that have ended."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return process_time() - thread_time() + children.ru_utime + children.ru_stime


def _full_collections() -> int:
    return int(gc.get_stats()[-1]["collections"])


class BenchmarkLoop:
    def __init__(
        self,
        channel: Channel,
        root: str,
        recorder: Recorder | None,
        request: Begin,
        startup: StartupWatch,
        one_thread: bool,
    ) -> None:
        self._channel = channel
        self._root = root
        self._recorder = recorder
        self._exact = request.exact
        self._resetting = request.resetting
        self._one_thread = one_thread
        self._idle_since = 0.0
        self.startup = startup
        self._compiling = CompileWatch(root)
        self._held_when_warm = self._rounds_when_warm = 0
        self._rounds: list[float] = []

    def serve(self, workload: Workload) -> list[float]:
        """Returns the seconds of a round in each slice."""
        self.startup.set_up_ends()
        clock = Clock(workload)
        exact = self._exact and workload.stated_rounds is not None
        self._channel.send(self._warm_up(workload, clock, exact))
        self._idle_since = _cpu_elsewhere()
        while not isinstance(request := self._channel.receive(), Finish):
            if isinstance(request, TimeRounds):
                self._channel.send(self._time(clock, request))
            else:
                self._channel.send(self._observe(workload, clock, request))
        self._wind_down(workload, clock, exact)
        if self._recorder:
            self._recorder.start()
        return self._rounds

    def _time(self, clock: Clock, request: TimeRounds) -> Slice:
        in_python_before = cpu_in_python_threads()
        began = perf_counter()
        elsewhere_before = _cpu_elsewhere()
        own_before = thread_time()
        collections_before = _full_collections()
        with openmp_threads_apart() if request.threads_apart else nullcontext():
            seconds = clock.run(request.rounds, cpu_time=request.cpu_time)
        collections = _full_collections() - collections_before
        wall = perf_counter() - began
        elsewhere = _cpu_elsewhere() - elsewhere_before
        out_of_turn = elsewhere_before - self._idle_since
        self._idle_since = elsewhere_before + elsewhere
        self._rounds.append(seconds / request.rounds)
        return Slice(
            seconds=seconds,
            wall=wall,
            ended=clock.ended,
            cpu=thread_time() - own_before + elsewhere,
            cpu_elsewhere=elsewhere,
            cpu_in_python_threads=cpu_in_python_threads() - in_python_before,
            cpu_out_of_turn=out_of_turn,
            computed=clock.computed,
            collections=collections,
        )

    def _warm_up(self, workload: Workload, clock: Clock, exact: bool) -> Ready:
        rounds = workload.warmup_rounds if exact else max(workload.warmup_rounds, 1)
        inputs, reset = workload.inputs(), workload.reset
        if iscoroutinefunction(workload.target):
            workload.await_calls()
        if reset and self._resetting:
            workload.setup, reset = reset.undo, None
        first = self._first_round(workload, clock, exact) if rounds else None
        if iscoroutine(workload.result):
            workload.result.close()
            workload.await_calls()
            first = self._first_round(workload, clock, exact)
        self.startup.first_round_ends(workload, first)
        if self._recorder:
            self._recorder.stop()
            if first is None:
                self._recorder.missed_the_calls()
        uses_up_input = None in inputs or inputs != workload.inputs()
        probing = self._resetting is None and first is not None
        if rounds > 1:
            clock.run(rounds - 1)
        self._compiling.timing_starts()
        # A call's result counts in its peak. It can go, since another call is sure to follow.
        if not exact:
            workload.result = None
        self._held_when_warm = self.startup.warm_up_ends(workload)
        self._rounds_when_warm = clock.rounds_run
        return Ready(
            first=first,
            compiled=self._compiling.has_compiled,
            one_thread=self._one_thread,
            cuda=cuda.in_use(),
            iterations=workload.iterations * workload.inner_loops,
            warmup_rounds=workload.warmup_rounds,
            uses_up_input=uses_up_input,
            resets=workload.setup is not None,
            stated_rounds=workload.stated_rounds,
            plain_seconds=workload.plain_seconds,
            own_clock=bool(workload.timer or workload.repeat),
            can_reset=reset is not None,
            pid=os.getpid(),
            wants_reset=bool(reset and probing and needs_reset(reset, clock, first or 0)),
        )

    def _first_round(self, workload: Workload, clock: Clock, exact: bool) -> float:
        """What only this round runs is never timed. It stands in where no later one is recorded."""
        with self._recording_calls(workload) if exact else nullcontext():
            return clock.run(1, cpu_time=True)  # The other side is setting up at the same time.

    def _wind_down(self, workload: Workload, clock: Clock, exact: bool) -> None:
        if exact:
            owed = workload.warmup_rounds + (workload.stated_rounds or 0) - clock.rounds_run
            if owed > 0:
                self._rounds.append(clock.run(owed) / owed)
        elif not self._rounds:
            self._rounds.append(clock.run(1))
        if self._recorder and not exact:
            self._recorder.start()
            end = perf_counter() + _LATER_SECONDS
            with self._recording_calls(workload):
                for _ in range(_LATER_ROUNDS):
                    clock.run(1)
                    if perf_counter() > end:
                        break

    def _recording_calls(self, workload: Workload) -> AbstractContextManager[None]:
        return self._recorder.timed(workload) if self._recorder else nullcontext()

    def _observe(self, workload: Workload, clock: Clock, request: Request) -> Observed:
        """A look at the workload that goes wrong must not fail the benchmark."""
        try:
            if isinstance(request, CountClockReads):
                return Observed([Metric("clock reads", count_clock_reads(workload.prepared))])
            if isinstance(request, DigestOperators):
                return Observed(operators=self._digest_of_operators(workload))
            if isinstance(request, ReadInstruments):
                return Observed(self._read_instruments(workload, clock, request))
            assert isinstance(request, TakeProfile)
            calls = max(1, request.calls // workload.inner_loops)
            profile = profile_calls(workload.prepared, calls, self._root)
            profile.compilation = self._compiling.summary(workload.prepared)
            return Observed(profile=profile)
        except Exception as error:
            return Observed(error=last_line(error))

    def _digest_of_operators(self, workload: Workload) -> str | None:
        """A compiled kernel is no operator, so there they do not say what work is done."""
        is_usual = workload.instruments is None
        if is_usual and not self._compiling.runs_compiled_code(workload.prepared):
            return digest_of_operators(workload.prepared)
        return None

    def _read_instruments(
        self, workload: Workload, clock: Clock, request: ReadInstruments
    ) -> list[Metric]:
        prepared = workload.prepared
        if workload.instruments is not None:
            return [each for read in workload.instruments for each in read(prepared)]
        calls = (clock.rounds_run - self._rounds_when_warm) * workload.iterations
        growth = Growth.of(workload, self._held_when_warm, calls)
        metrics = self._compiling.metrics(prepared)
        # A compiled benchmark's start-up depends on which side filled the compiler's caches.
        if not any(it.value for it in metrics):
            metrics += self.startup.metrics(later_call=median(self._rounds or [0]))
        metrics.append(leak(workload, growth, self._root, closely=LEAK in request.suspected))
        # These come last, so that the test gets the result of a call: a look for leaks drops it.
        return metrics + [each for read in INSTRUMENTS for each in read(prepared)]
