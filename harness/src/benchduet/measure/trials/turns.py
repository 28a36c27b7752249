"""Has workers that are ready take turns, and collects the slices that they time."""

import os
import random
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from benchduet.judge.paired import PERIOD, slices_suffice
from benchduet.measure.trials.time_slicing import can_weave, stood_still, weave
from benchduet.measure.workers.remote import Worker, await_replies
from benchduet.model import PairTiming
from benchduet.sides.budget import Budget
from benchduet.sides.processes import children_of, cpu_seconds
from benchduet.worker.messages import CountClockReads, Observed, Ready, Slice, TimeRounds

# The machine's speed drifts over seconds, and turns this short cancel that.
_SLICE = 0.0015
# A side that has a core of its own, or a card, has let it go cold between its turns.
_UNPINNED_SLICE = 0.004
# Long enough for background work to run as it would undisturbed.
_LONG_SLICE = 0.1
_ON_LINUX = sys.platform == "linux"
_SURELY_SLOW = 1.0
_WORTH_A_CHECK = 0.025
_MANY_CLOCK_READS = 300
# Calls that take longer are made by both sides at once, on one core.
_SHARED_CALL = 0.005
_LEAST_SLICES = 3
_MOST_UNTIMED = 10
_MOST_ROUNDS = 10**7
_MOST_FOR_ROUNDS = 3.0
_BUSY_SHARE = 0.05
_BUSY_SECONDS = 0.002
_TICKS = 0.025  # Other processes' time is counted in steps of 10 ms.
_TO_WATCH_CHILDREN = 2.0


class Crowded(Exception):
    """The benchmark works on other cores too, so it cannot be timed beside other lanes."""


@dataclass(frozen=True)
class Sampling:
    seconds: float
    """At most, unless its least calls take longer."""
    threshold: float
    calls: int = PERIOD
    """At least, as long as that takes no more than a few seconds."""
    may_share: bool | None = None
    """Whether its calls can overlap. `None` until that has had to be looked into."""


def _is_threaded(reply: Slice) -> bool:
    return reply.cpu_elsewhere > max(_BUSY_SHARE * reply.wall, 1e-4)


def _are_long(replies: dict[str, Slice]) -> bool:
    return len(replies) == 2 and min(reply.seconds for reply in replies.values()) > _SHARED_CALL


@dataclass
class Slices:
    """Seconds per call in each slice, by side."""

    calls: int = 1
    times: dict[str, list[float]] = field(default_factory=dict)
    time_sliced: bool = False

    def __len__(self) -> int:
        return min(map(len, self.times.values()), default=0)

    def suffice(self, threshold: float) -> bool:
        return len(self.times) < 2 or slices_suffice(self.paired(), threshold=threshold)

    def differ(self) -> bool:
        """By so little that an error in sharing a core could matter."""
        ratio = sum(self.times["head"]) / (sum(self.times["base"]) or 1)
        return abs(ratio - 1) > _WORTH_A_CHECK and 1 / 3 < ratio < 3

    def paired(self) -> PairTiming:
        base, head = (tuple(self.times[role][: len(self)]) for role in ("base", "head"))
        return PairTiming(calls=self.calls, base=base, head=head, time_sliced=self.time_sliced)


class Turns:
    def __init__(
        self,
        workers: dict[str, Worker],
        budget: Budget,
        chance: random.Random,
        background: bool,
        core: int | None = None,
    ) -> None:
        """`core` is this lane's, if there are others."""
        self._workers, self._budget, self._chance, self._core = workers, budget, chance, core
        self._replies = self._waits = 0
        self.may_share: bool | None = None
        self._collections, self._rounds = dict.fromkeys(workers, 0), 0
        self._iterations = {role: each.expect(Ready).iterations for role, each in workers.items()}
        self._own_clock = any(each.expect(Ready).own_clock for each in workers.values())
        self._children = {role: children_of(worker.pid) for role, worker in workers.items()}
        self._out_of_turn = dict.fromkeys(workers, 0.0)
        self._on_one_core = False
        self.threaded = any(self._children.values())
        """It works in other threads or processes too, so one core would be too few."""
        self.background = background
        """It works outside its turn, so the side that waits must be suspended."""

    @property
    def waits(self) -> bool:
        """It sleeps or reads, so what else runs on its core counts in its time."""
        return self._waits * 2 > self._replies

    @property
    def collect_differently(self) -> bool:
        """One side runs full collections far more often, which frozen objects make cheap."""
        fewer, more = min(self._collections.values()), max(self._collections.values())
        return more >= max(3, 2 * fewer + 1, self._rounds / PERIOD)

    def measure(self, sampling: Sampling, *, pin: bool) -> Slices:
        """Raises `Crowded` if it needs more than its lane's core."""
        if any(self._children.values()):
            sampling = replace(sampling, seconds=max(sampling.seconds, _TO_WATCH_CHILDREN))
        self.may_share = sampling.may_share
        if not self.background:
            slices = self._measure(sampling, pin)
            if slices.time_sliced and self.may_share is None and slices.differ():
                self.may_share = not self._spins()
                slices = slices if self.may_share else self._measure(sampling, pin)
            if not self.background:
                return slices
        self._require_room()
        longer = replace(sampling, seconds=max(sampling.seconds, 20 * _LONG_SLICE))
        return self._measure(longer, pin=False)

    def _length(self, reply: Slice) -> float:
        """Of a slice with its set-up, and without what neighbours took."""
        length = reply.cpu if reply.computed and reply.wall < 3 * reply.cpu else reply.wall
        # What times itself may set up once for all of a slice's calls, and then wants many.
        return (
            min(max(reply.seconds, length / _MOST_UNTIMED), length) if self._own_clock else length
        )

    def _spins(self) -> bool:
        """A call that spins until a time of day does less of it while the other side runs."""
        for worker in self._workers.values():
            worker.ask(CountClockReads())
        await_replies(self._workers.values(), self._budget)
        replies = (worker.expect(Observed) for worker in self._workers.values())
        return any(it.value > _MANY_CLOCK_READS for reply in replies for it in reply.metrics)

    def _require_room(self) -> None:
        if self._core is not None and (self.threaded or self.background):
            raise Crowded

    def measure_exactly(self, stated: int) -> Slices:
        """For a target that works only for the rounds that it asked for."""
        rounds = max(1, stated // 50)
        slices = self._empty(rounds)
        for _ in range(stated // rounds):
            self._keep(slices, self._turn(rounds), rounds)
        return slices

    def _measure(self, sampling: Sampling, pin: bool) -> Slices:
        with self._suspended(self.background):
            watching, seconds = not self.background, sampling.seconds
            began, used = time.monotonic(), self._children_cpu()
            with self._pinned(pin and not self.threaded):
                rounds, turn, singles = self._calibrate()
            if self.threaded and pin and not any(self._children.values()):
                self._require_room()
                rounds, turn, singles = self._calibrate()  # One core was too few.
            self._require_room()
            slices = self._empty(rounds)
            for replies in singles if rounds == 1 else ():  # Too slow to throw away.
                self._keep(slices, replies, rounds)
            least = max(_LEAST_SLICES, -(-sampling.calls // rounds))
            if least * turn > _MOST_FOR_ROUNDS:
                least = _LEAST_SLICES
            with self._pinned(pin and not self.threaded):
                plain, overlapping = singles[-1], pin and watching and self.may_share is not False
                weavable = overlapping and _ON_LINUX and self._core is None and can_weave(plain)
                weavable &= not self._own_clock
                sharing = overlapping and self._on_one_core and rounds == 1 and _are_long(plain)
                if sharing and (shared := self._share()) and stood_still(shared, plain):
                    # Whole turns are far noisier, and worth keeping only to see a rare cost.
                    slices = replace(slices if least > 10 else self._empty(1), time_sliced=True)
                    self._keep(slices, shared, 1)
                elif weavable and (time_sliced := self._weave(plain, turn)):
                    return time_sliced
                while not self._done(slices, time.monotonic() - began, turn, seconds, least):
                    shared = self._share() if slices.time_sliced else None
                    self._keep(slices, shared or self._turn(rounds), rounds)
                    spent = time.monotonic() - began
                    if watching and self._works_out_of_turn(spent, used):
                        self.background = True
                        break
                    looking = len(slices) >= least and len(slices) % 2 == 0
                    if looking and slices.suffice(sampling.threshold):
                        break
        return slices

    def _share(self) -> dict[str, Slice] | None:
        """Both sides make one call at once, and the kernel has them take turns on their core.

        Each counts its own processor time, so a call that waited for anything is of no use.
        """
        workers = self._chance.sample(list(self._workers.values()), len(self._workers))
        for worker in workers:
            worker.ask(TimeRounds(1, pinned=True))
        await_replies(workers, self._budget)
        replies = {role: worker.expect(Slice) for role, worker in self._workers.items()}
        usable = all(reply.computed and not _is_threaded(reply) for reply in replies.values())
        return replies if usable else None

    def _weave(self, plain: dict[str, Slice], turn: float) -> Slices | None:
        slices = self._empty(1)
        slices.time_sliced = True
        with self._suspended(True):
            while len(slices) < _LEAST_SLICES and self._has_time_for(turn):
                replies = weave(self._workers, self._budget, self._chance)
                if not (slices or stood_still(replies, plain)):
                    return None
                self._keep(slices, replies, 1)
        return slices

    def _has_time_for(self, turn: float) -> bool:
        """Sampling must not be what takes a benchmark past --timeout or the run past --budget."""
        left = min(self._budget.left(), *(worker.time_left() for worker in self._workers.values()))
        return left > 2 * turn + 0.1

    def _done(self, slices: Slices, spent: float, turn: float, seconds: float, least: int) -> bool:
        enough = len(slices) >= least and spent >= seconds
        return bool(slices) and (enough or not self._has_time_for(turn))

    def _calibrate(self) -> tuple[int, float, list[dict[str, Slice]]]:
        """The rounds that fill the slower side's slice, a turn's seconds, and the 1-round turns."""
        short = _SLICE if self._on_one_core else _UNPINNED_SLICE
        target, rounds = _LONG_SLICE if self.background else short, 1
        singles = []
        while True:
            turns = [self._turn(rounds)]
            longest = max(map(self._length, turns[0].values()))
            # One stall must not pass for a slow call: single quick calls time only the clock.
            if target < longest * 2 < _SURELY_SLOW and not all(
                it.computed for it in turns[0].values()
            ):
                turns.append(self._turn(rounds))
            walls = [min(self._length(turn[role]) for turn in turns) for role in self._workers]
            singles += turns if rounds == 1 else []
            if max(walls) * 2 > target:
                chosen = max(1, round(rounds * target / max(walls)))
                return chosen, sum(walls) * chosen / rounds, singles
            if rounds > _MOST_ROUNDS:  # It reports a time for work that it does not do.
                return rounds, sum(walls), singles
            rounds = max(rounds + 1, round(rounds * min(target / max(*walls, 1e-9), 30)))

    def _turn(self, rounds: int) -> dict[str, Slice]:
        replies = {}
        for role in self._chance.sample(list(self._workers), len(self._workers)):
            worker, children = self._workers[role], self._children[role]
            if self.background:
                worker.suspend(False)
            before = cpu_seconds(children)
            worker.ask(TimeRounds(rounds, self._on_one_core))
            await_replies([worker], self._budget)
            reply = worker.expect(Slice)
            if self.background:
                worker.suspend(True)
            by_children = cpu_seconds(children) - before
            replies[role] = replace(reply, cpu=reply.cpu + by_children)
            self._out_of_turn[role] += reply.cpu_out_of_turn - by_children
            self.threaded |= _is_threaded(reply)
            self._replies += self._on_one_core
            self._waits += self._on_one_core and not reply.computed
        return replies

    def _children_cpu(self) -> dict[str, float]:
        return {role: cpu_seconds(children) for role, children in self._children.items()}

    def _works_out_of_turn(self, spent: float, used: dict[str, float]) -> bool:
        """Children's time in all, less what fell in their side's turns, plus its threads'."""
        return len(self._workers) > 1 and any(
            self._out_of_turn[role] + now - used[role]
            > max(_BUSY_SHARE * spent, _TICKS if self._children[role] else _BUSY_SECONDS)
            for role, now in self._children_cpu().items()
        )

    def _empty(self, rounds: int) -> Slices:
        calls = rounds * max(self._iterations.values())
        return Slices(calls, {role: [] for role in self._workers})

    def _keep(self, slices: Slices, replies: dict[str, Slice], rounds: int) -> None:
        self._rounds += rounds
        for role, reply in replies.items():
            self._collections[role] += reply.collections
            slices.times[role].append(reply.seconds / (rounds * self._iterations[role]))

    @contextmanager
    def _suspended(self, suspend: bool) -> Iterator[None]:
        workers = list(self._workers.values()) if suspend else []
        try:
            for worker in workers:
                worker.suspend(True)
            yield
        finally:
            for worker in workers:
                worker.suspend(False)

    @contextmanager
    def _pinned(self, pin: bool) -> Iterator[None]:
        """Two cores differ in speed from moment to moment, so both sides get the same one."""
        if not (pin and _ON_LINUX):
            yield
            return
        allowed = os.sched_getaffinity(0)
        core = self._chance.choice(sorted(allowed)) if self._core is None else self._core
        try:
            for worker in self._workers.values():
                worker.pin({core})
            self._on_one_core = True
            yield
        finally:
            self._on_one_core = False
            for worker in self._workers.values():
                worker.pin(allowed)
