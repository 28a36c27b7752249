"""Gives each of some benchmarks a trial, in as many pairs at once as the machine allows.

A slot is a core on which pairs run, one after another.
"""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import NamedTuple

from benchduet.config import Settings
from benchduet.measure.case import Case
from benchduet.measure.cores import allowed_cores, quiet_cores
from benchduet.measure.machine import available_memory, memory_held_by
from benchduet.measure.work_queue import WorkQueue
from benchduet.measure.workers.pair import ROLES, Pair

# Another slot has to start a pair of its own. So each running slot must have this many starts'
# worth of work waiting, and at least this many seconds.
_WORK_PER_START = 2
_LEAST_WORK = 1.5
# The seconds of waiting work from which it pays to find out how many cores are quiet.
_LEAST_TO_CALIBRATE = 3
# Later benchmarks may hold this many times the memory that the first pair holds now.
_MEMORY_MARGIN = 3
# Forks share their server's hash seed and addresses, so it is replaced this often.
_ROUNDS_PER_FORK_SERVER = 11
# Until a fork has been timed, it is taken to cost this share of a fresh start.
_FORK_SHARE = 0.2


@dataclass(frozen=True)
class Round:
    cases: Sequence[Case]
    visit: Callable[[Pair, Case, Case | None], bool]
    """Given the case that may follow. It returns whether the pair can go on."""
    cost: Callable[[Case], float]
    record: bool = False
    roles: Sequence[str] = ROLES
    interrupt: Callable[[], bool] | None = None
    """Asked after each visit, on its slot's thread. Once it is true, no slot takes another case."""


def may_run_several(settings: Settings, device: str) -> bool:
    """Whether pairs may run at once. On a GPU they would time each other's work."""
    if device != "cpu":
        return False
    if settings.jobs:
        return settings.jobs > 1
    # Unasked, only where each pair keeps to a core of its own.
    return settings.pin and (settings.threads or 1) == 1


class _Batch:
    """The cases of a round that can share their workers, and the slots that work on them."""

    def __init__(self, round: Round, cases: Sequence[Case], first: Pair, forking: bool) -> None:
        self.round = round
        self.queue = WorkQueue(cases)
        self.files = {case.item.file for case in cases}
        self.pairs = [first]
        self.forking = forking

    def seconds_waiting(self) -> float:
        return sum(map(self.round.cost, self.queue.left()))


class _Needs(NamedTuple):
    """Cases that differ in these cannot share their workers."""

    fresh: bool
    alone: bool
    all_threads: bool


def _needs(case: Case) -> _Needs:
    traits = case.traits
    all_threads = traits.torch and not case.may_use_one_thread
    return _Needs(traits.fresh, traits.fresh or traits.alone, all_threads)


class Slots:
    """The first slot is the calling thread's. It adds others while there is work for them."""

    def __init__(self, first: Pair) -> None:
        self.first = first
        self.start_seconds = first.start_seconds
        self._launcher = first.launcher
        self._jobs = first.launcher.settings.jobs
        self._cores: list[int] = []
        """Empty until a second slot is first wanted."""
        self._forked_rounds = 0
        self._has_forked = False
        self._interrupted = threading.Event()
        allowed = may_run_several(first.launcher.settings, first.launcher.scope.device)
        self._may_run_several = allowed and len(allowed_cores()) > 1

    @property
    def width(self) -> int:
        """How many there can be, as far as is known."""
        return len(self._cores) or 1

    @property
    def next_start(self) -> float:
        """About how long the next pair takes to start."""
        first_fork = self._launcher.fork_server.usable and not self._has_forked
        return self.start_seconds * (_FORK_SHARE if first_fork else 1)

    def run(self, round: Round) -> None:
        """If the first slot's pair is running, it is used. None is left running."""
        self._interrupted.clear()
        for needs in sorted(set(map(_needs, round.cases))):
            cases = [case for case in round.cases if _needs(case) == needs]
            forking = not (needs.fresh or self.first.workers) and self._await_fork_server()
            batch = _Batch(round, cases, self.first, forking)
            if self._may_run_several and not needs.alone:
                self._work_in_parallel(batch)
            else:
                self._work(self.first, batch)
            self.first.stop()
            if self._interrupted.is_set():
                return

    def prepare_forks(self) -> None:
        """On a spare core, while the first slot measures."""
        if len(allowed_cores()) > 1:
            self._launcher.fork_server.poll()

    def _await_fork_server(self) -> bool:
        """Whether it can fork."""
        self._forked_rounds += 1
        if self._forked_rounds % _ROUNDS_PER_FORK_SERVER == 0:
            self._launcher.renew_fork_server()
        with self.first.budget.spending("start"):
            return self._launcher.fork_server.ready(self.first.budget)

    def _work(self, pair: Pair, batch: _Batch, between: Callable[[], None] = lambda: None) -> None:
        round = batch.round
        while batch.queue.left():
            with self.first.lock.shared():
                between()
                if not pair.workers:
                    self._start(pair, batch)
                taken = batch.queue.take(pair.slot)
                if not taken:  # Another slot took the last, or interrupted the round.
                    return
                can_go_on = round.visit(pair, *taken)
            if round.interrupt and round.interrupt():
                self._interrupted.set()
                batch.queue.clear()
            if not can_go_on:
                pair.stop()

    def _start(self, pair: Pair, batch: _Batch) -> None:
        round = batch.round
        pair.start(batch.files, record=round.record, fork=batch.forking, roles=round.roles)
        self._has_forked |= pair.forked
        # With no spare core the two sides start in turn, which takes longer but is no more work.
        self.start_seconds = pair.start_seconds / (2 if pair.crowded else 1)

    def _work_in_parallel(self, batch: _Batch) -> None:
        first = self.first
        others: list[Future[None]] = []

        def add_slots() -> None:
            for ended in filter(Future.done, others):
                ended.result()  # Raises what that slot raised.
            while self._wants_another(batch) and self._can_start_another(batch):
                others.append(threads.submit(self._work_and_stop, self._add_pair(batch), batch))

        with ThreadPoolExecutor(len(allowed_cores())) as threads:
            try:
                self._work(first, batch, add_slots)
                for other in others:
                    other.result()
            except BaseException:
                self._cancel(threads)
                raise
            finally:
                if others:
                    first.stop()
                    first.core = None
                    first.crowded = False
                    self._launcher.sweep()

    def _work_and_stop(self, pair: Pair, batch: _Batch) -> None:
        try:
            self._work(pair, batch)
        finally:
            pair.stop()

    def _cancel(self, threads: ThreadPoolExecutor) -> None:
        """The other slots stop where they next wait."""
        cancelled = self.first.budget.cancelled
        cancelled.set()
        try:
            threads.shutdown()
        finally:
            cancelled.clear()

    def _wants_another(self, batch: _Batch) -> bool:
        running = len(batch.pairs)
        work = batch.seconds_waiting()
        if work < running * max(_WORK_PER_START * self.next_start, _LEAST_WORK):
            return False
        if not self._cores and (self._jobs or work >= _LEAST_TO_CALIBRATE):
            self._cores = quiet_cores(self._jobs)
        if running >= self.width:
            return False
        held = memory_held_by(worker.pid for worker in self.first.workers.values())
        return available_memory() > _MEMORY_MARGIN * held * running

    def _can_start_another(self, batch: _Batch) -> bool:
        """A second slot waits for the fork server, since a fresh start would cost it more."""
        if len(batch.pairs) > 1 or batch.forking:
            return True
        if not self._launcher.fork_server.poll():
            return False
        batch.forking = self._launcher.fork_server.usable
        return True

    def _add_pair(self, batch: _Batch) -> Pair:
        batch.pairs.append(Pair(self._launcher, len(batch.pairs)))
        for pair, core in zip(batch.pairs, self._cores, strict=False):
            pair.core = core
            pair.lock = self.first.lock
            pair.crowded = len(ROLES) * len(batch.pairs) > len(allowed_cores())
        return batch.pairs[-1]
