"""Gives each of some benchmarks a trial, in as many pairs at once as the machine allows."""

import math
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import psutil

from benchduet.measure.case import Case
from benchduet.measure.cores import allowed_cores, quiet_cores
from benchduet.measure.work_queue import WorkQueue
from benchduet.measure.workers.pair import ROLES, Pair

# Another lane has to start its own pair, so it needs so many times that in work.
_WORK_PER_START = 2
_LEAST_WORK = 1.5
_LEAST_TO_CALIBRATE = 6
_MEMORY_MARGIN = 3
_FORKS_PER_PARENT = 11
_FORK_SHARE = 0.2


@dataclass(frozen=True)
class Round:
    cases: Sequence[Case]
    visit: Callable[[Pair, Case, Case | None], bool]
    """Given the case that may follow. It returns whether the pair can go on."""
    cost: Callable[[Case], float]
    record: bool = False
    roles: Sequence[str] = ROLES


def _kind(case: Case) -> tuple[bool, bool]:
    return case.traits.fresh, case.traits.fresh or case.traits.alone


class Slots:
    """The first lane is the calling thread's. It adds others while there is work for them."""

    def __init__(self, first: Pair) -> None:
        self.first, self._launcher = first, first.launcher
        self._forked_rounds = 0
        self._forking = self._has_forked = False
        self.start_seconds = first.start_seconds
        settings = self._launcher.settings
        single = (settings.threads or 1) == 1 and self._launcher.scope.device == "cpu"
        self._possible = settings.pin and single and len(allowed_cores()) > 1

    @cached_property
    def _cores(self) -> list[int]:
        return quiet_cores(self._launcher.settings.jobs)

    @property
    def width(self) -> int:
        """How many there can be, as far as is known."""
        return len(vars(self).get("_cores", [0]))

    @property
    def next_start(self) -> float:
        """About how long the next pair takes to start."""
        first_fork = self._launcher.parent.usable and not self._has_forked
        return self.start_seconds * (_FORK_SHARE if first_fork else 1)

    def run(self, round: Round) -> None:
        """If the first lane's pair is running, it is used. None is left running."""
        for kind in sorted({_kind(case) for case in round.cases}):
            fresh, alone = kind
            queue = WorkQueue(case for case in round.cases if _kind(case) == kind)
            self._forking = not (fresh or self.first.workers) and self._parent_is_ready()
            self._drain(queue, round, widen=self._possible and not alone)
            self.first.stop()

    def prepare_forks(self) -> None:
        """On a spare core, while the first lane measures."""
        if len(allowed_cores()) > 1:
            self._launcher.parent.poll()

    def _parent_is_ready(self) -> bool:
        self._forked_rounds += 1
        if self._forked_rounds % _FORKS_PER_PARENT == 0:
            self._launcher.renew_parent()
        with self.first.budget.spending("start"):
            return self._launcher.parent.ready(self.first.budget)

    def _drain(self, queue: WorkQueue, round: Round, widen: bool) -> None:
        first, budget = self.first, self.first.budget
        others: list[Future[None]] = []
        pairs, files = [first], {case.item.file for case in queue.left()}

        def add_slots() -> None:
            for failed in (other for other in others if other.done()):
                failed.result()
            while widen and self._wants_another(len(pairs), sum(map(round.cost, queue.left()))):
                if len(pairs) == 1 and not self._forking:
                    if not self._launcher.parent.poll():
                        return
                    self._forking = self._launcher.parent.usable
                pairs.append(Pair(self._launcher, len(pairs)))
                for pair, core in zip(pairs, self._cores, strict=False):
                    pair.core, pair.crowded = core, 2 * len(pairs) > len(allowed_cores())
                others.append(threads.submit(self._follow, pairs[-1], queue, round, files))

        with ThreadPoolExecutor(len(allowed_cores()) or 1) as threads:
            try:
                self._work(first, queue, round, files, add_slots)
                for other in others:
                    other.result()
            except BaseException:
                # The other lanes stop where they next wait, as if the budget had ended.
                seconds, budget.seconds = budget.seconds, -math.inf
                threads.shutdown()
                budget.seconds = seconds
                raise
            finally:
                if others:
                    first.stop()
                    first.core, first.crowded = None, False
                    self._launcher.sweep()

    def _wants_another(self, running: int, work: float) -> bool:
        if work < running * max(_WORK_PER_START * self.next_start, _LEAST_WORK):
            return False
        if self.width == 1 and work < _LEAST_TO_CALIBRATE and not self._launcher.settings.jobs:
            return False
        if running >= len(self._cores):
            return False
        held = 0
        for worker in self.first.workers.values():
            with suppress(psutil.Error):
                held += psutil.Process(worker.pid).memory_info().rss
        return bool(psutil.virtual_memory().available > _MEMORY_MARGIN * held * running)

    def _follow(self, pair: Pair, queue: WorkQueue, round: Round, files: set[str]) -> None:
        try:
            self._work(pair, queue, round, files, lambda: None)
        finally:
            pair.stop()

    def _work(
        self,
        pair: Pair,
        queue: WorkQueue,
        round: Round,
        files: set[str],
        between: Callable[[], None],
    ) -> None:
        while queue.left():
            between()
            if not pair.workers:
                pair.start(files, record=round.record, fork=self._forking, roles=round.roles)
                self._has_forked |= pair.forked
                # Beside other lanes a start takes longer, but no more work.
                self.start_seconds = pair.start_seconds / (2 if pair.crowded else 1)
            if not (taken := queue.take(pair.slot)):  # Another lane took the last.
                return
            if not round.visit(pair, *taken):
                pair.stop()
