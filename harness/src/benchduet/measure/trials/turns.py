"""The steps that the timing strategies are made of. A turn is one slice on each side."""

import math
import os
import random
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from typing import Any

from benchduet.judge.paired import PERIOD
from benchduet.measure.traits import Calls, Traits
from benchduet.measure.trials.conditions import Conditions, counts_cpu_time, is_pinned
from benchduet.measure.trials.sampling import Slices
from benchduet.measure.trials.usage import BUSY_SHARE, Usage, is_starved
from benchduet.measure.workers.remote import Worker, await_replies, suspended
from benchduet.model import RunConditions
from benchduet.sides.budget import Budget
from benchduet.sides.processes import children_of, cpu_seconds, queued_seconds
from benchduet.worker.messages import Observed, Ready, Request, Slice, TimeRounds

# The seconds of a slice. The machine's speed drifts over seconds, and turns this short cancel that.
_PINNED_SLICE = 0.0015
# A side that has a core of its own, or a GPU, has let it go cold between its turns.
_UNPINNED_SLICE = 0.004
# Native threads take some milliseconds of each slice to get going again.
_NATIVE_THREADS_SLICE = 0.025
# Long enough for background work to run as it would undisturbed.
BLOCK = 0.1

_LONGEST_STALL = 0.5  # A slice of more seconds than this was slow by itself.
_MOST_GROWTH = 30  # Of the rounds, from one step of calibration to the next.
_MOST_ROUNDS = 10**7  # What is still quick at this many reports a time for work it does not do.
_MOST_UNTIMED = 10  # A slice may take this many times as long as the suite's own clock says.
_MOST_PUSHED_ASIDE = 3  # Neighbours may stretch a slice this many times before it is shortened.

# Work between slices counts once it takes more seconds, in all, than the clocks' own error.
_BUSY_BETWEEN_SLICES = 0.002
_BUSY_IN_CHILDREN = 0.025  # Other processes' time is counted in steps of 10 ms.

_PAUSE_FOR_THREADS = 0.002  # The seconds in which idle threads stop spinning.
_LEAST_PLAIN_ROUNDS = 5  # pytest-benchmark makes so many, however long they take.
_LEAST_COLLECTIONS = 3  # Fewer full collections than this may fall on one side by chance.
_TIME_TO_FINISH = 0.1  # The seconds that sampling leaves for the teardown.

Turn = dict[str, Slice]
"""Each side's reply."""


@dataclass(frozen=True)
class Calibration:
    rounds: int = 1
    """So many fill the slower side's slice."""
    turn_seconds: float = 0
    turns: tuple[Turn, ...] = ()
    """The turns that it took, if a slice is a single round. Those are too slow to throw away."""


class Turns:
    """Workers that are ready to time a benchmark. What their slices show goes into `traits`."""

    def __init__(
        self,
        workers: dict[str, Worker],
        traits: Traits,
        conditions: Conditions,
        budget: Budget,
        chance: random.Random,
        exclude_others: Callable[[], None],
    ) -> None:
        """`exclude_others` gives this pair the machine to itself, for the rest of its timing."""
        self.workers = workers
        self.conditions = conditions
        self.budget = budget
        self.calibration = Calibration()
        self._chance = chance
        self._exclude_others = exclude_others
        self._has_room = False
        self._ready = {role: worker.expect(Ready) for role, worker in workers.items()}
        self._children = {role: children_of(worker.pid) for role, worker in workers.items()}
        self._cpu_time = False
        self._suspended = False
        self._usage = {role: Usage() for role in workers}
        self._round_seconds = dict.fromkeys(workers, math.inf)
        self._waited: list[bool] = []
        self._collections = Counter[str]()
        self._rounds_kept = 0
        self._restart_clock()
        readies = self._ready.values()
        self.rounds_made = max(1, min(it.warmup_rounds for it in readies))
        calls = Calls(
            on_gpu=traits.calls.on_gpu or any(it.cuda for it in readies),
            own_clock=any(it.own_clock for it in readies),
            stated_rounds=min(it.stated_rounds or 0 for it in readies),
            threaded=self.has_children,
        )
        limited = any(it.one_thread for it in readies)
        self.traits = replace(traits, calls=calls, limited=limited, torch=traits.torch or limited)

    @property
    def has_children(self) -> bool:
        return any(self._children.values())

    @property
    def pinned(self) -> bool:
        return is_pinned(self.traits, self.conditions)

    def round_seconds(self) -> float:
        """Of the slower side's quickest round so far, with its set-up."""
        return max(*self._round_seconds.values(), 1 / _MOST_ROUNDS)

    def plain_rounds(self) -> int:
        """About how many a plain run would make."""
        seconds = max(it.plain_seconds for it in self._ready.values())
        fitting = max(_LEAST_PLAIN_ROUNDS, math.ceil(seconds / self.round_seconds()))
        return self.traits.calls.stated_rounds or fitting

    def observe_conditions(self, strategy: str) -> None:
        """Of the turns since the last calibration."""
        cores = None
        if self.traits.calls.threaded and self.conditions.both_sides:
            cores = self._usage["base"].cores, self._usage["head"].cores
            self._observe_calls(starved=self._is_starved())
        pinned = self.pinned and not self.traits.exact
        threads = 1 if self.traits.limited else self.conditions.threads
        found = RunConditions(strategy=strategy, threads=threads, pinned=pinned, cores=cores)
        self.observe(conditions=found)

    def _queued(self, role: str) -> float:
        return queued_seconds([self.workers[role].pid, *(it.pid for it in self._children[role])])

    def _is_starved(self) -> bool:
        if not self.conditions.on_linux:
            return False
        sides = (
            replace(usage, queued=self._queued(role) - self._queued_before[role])
            for role, usage in self._usage.items()
        )
        return is_starved(sides, len(os.sched_getaffinity(0)))

    def observe(self, **traits: Any) -> None:
        self.traits = replace(self.traits, **traits)

    def _observe_calls(self, **facts: Any) -> None:
        self.observe(calls=replace(self.traits.calls, **facts))

    def final_traits(self) -> Traits:
        """With what only all of the slices together can show."""
        traits = self.traits
        # What else runs on its core counts in the time of a call that sleeps or reads.
        mostly_waits = sum(self._waited) > len(self._waited) / 2
        fewer, more = (pick(self._collections.values(), default=0) for pick in (min, max))
        often = more >= max(_LEAST_COLLECTIONS, self._rounds_kept / PERIOD)
        return replace(
            traits,
            alone=any((traits.alone, traits.calls.threaded, traits.background, mostly_waits)),
            collects_differently=traits.collects_differently or (often and more > 2 * fewer),
        )

    def shuffled(self) -> dict[str, Worker]:
        return dict(self._chance.sample(list(self.workers.items()), len(self.workers)))

    def request(self, rounds: int) -> TimeRounds:
        """For a slice under the present conditions."""
        # Only threads that exist are moved: a pool that we started would hang a benchmark's forks.
        apart = self.traits.calls.native_threads and self.traits.torch and not self.traits.limited
        return TimeRounds(rounds, self._cpu_time, apart)

    def take(self, rounds: int, only: str | None = None) -> Turn:
        """One side after the other, in random order."""
        self.rounds_made += rounds
        return {role: self._slice(role, rounds) for role in ([only] if only else self.shuffled())}

    def take_at_once(self, rounds: int) -> Turn:
        """Each side counts its own CPU time, unless it waits."""
        self.rounds_made += rounds
        workers = self.shuffled()
        for worker in workers.values():
            worker.ask(replace(self.request(rounds), cpu_time=True))
        await_replies(workers.values(), self.budget)
        turn = {role: worker.expect(Slice) for role, worker in workers.items()}
        for role, reply in turn.items():
            # The time that it spent pushed aside by the other is no waiting of its own.
            self._note_usage(role, replace(reply, wall=reply.cpu - reply.cpu_elsewhere))
        return turn

    def ask_both(self, request: Request) -> list[Observed]:
        for worker in self.workers.values():
            worker.ask(request)
        await_replies(self.workers.values(), self.budget)
        return [worker.expect(Observed) for worker in self.workers.values()]

    def _note_usage(self, role: str, reply: Slice) -> None:
        usage, calls = self._usage[role], self.traits.calls
        usage.add(reply)
        if not calls.threaded and usage.matters(usage.elsewhere):
            native = not (calls.on_gpu or usage.matters(usage.in_python_threads))
            self._observe_calls(threaded=True, native_threads=native)
        if not calls.waits and usage.matters(usage.waiting):
            self._observe_calls(waits=True)

    def _slice(self, role: str, rounds: int) -> Slice:
        worker, children = self.workers[role], self._children[role]
        if self._suspended:
            worker.suspend(False)
        before, began = cpu_seconds(children), time.monotonic()
        worker.ask(self.request(rounds))
        await_replies([worker], self.budget)
        reply = worker.expect(Slice)
        if self._suspended:
            worker.suspend(True)
        seconds = max(time.monotonic() - began, reply.seconds)
        self._round_seconds[role] = min(self._round_seconds[role], seconds / rounds)
        by_children = cpu_seconds(children) - before
        self._out_of_turn[role] += reply.cpu_out_of_turn - by_children
        reply = replace(reply, cpu=reply.cpu + by_children)
        self._note_usage(role, reply)
        # Only the CPU clock knows of every wait. Without it, go by how busy the side was.
        self._waited.append(not reply.computed if self._cpu_time else reply.cpu < reply.wall / 2)
        return reply

    def no_slices(self, rounds: int, *, time_sliced: bool = False) -> Slices:
        calls = rounds * max(it.iterations for it in self._ready.values())
        return Slices(calls, {role: [] for role in self.workers}, time_sliced)

    def keep(self, slices: Slices, turn: Turn, rounds: int) -> None:
        self._rounds_kept += rounds
        for role, reply in turn.items():
            self._collections[role] += reply.collections
            slices.times[role].append(self.per_call(role, reply, rounds))

    def per_call(self, role: str, reply: Slice, rounds: int) -> float:
        return reply.seconds / (rounds * self._ready[role].iterations)

    def calibrate(self) -> None:
        """Sizes the slices, and finds out how the calls behave on the cores of a plain run."""
        if not self.traits.calls.threaded:
            self._calibrate_once()
        if self.traits.calls.threaded:
            self._calibrate_once()
        if self.calibration.turns:
            last = self.calibration.turns[-1].values()
            self._observe_calls(
                seconds=min(reply.seconds for reply in last),
                loads=tuple(reply.cpu / reply.wall for reply in last),
            )

    def _calibrate_once(self) -> None:
        self._make_room()
        time.sleep(_PAUSE_FOR_THREADS)
        self._restart_clock()
        self._usage = {role: Usage() for role in self.workers}
        target = _PINNED_SLICE if self.pinned else _UNPINNED_SLICE
        if self.traits.calls.native_threads:
            target = _NATIVE_THREADS_SLICE
        with self.placed(may_pin=self.conditions.threads == 1):
            self.calibration = self._fill(BLOCK if self.traits.background else target)

    def _make_room(self) -> None:
        if not self._has_room and (self.traits.calls.threaded or self.traits.background):
            self._exclude_others()
            self._has_room = True
            self.conditions = replace(self.conditions, core=None)

    def _fill(self, target: float) -> Calibration:
        """Raises the rounds until the slower side takes over half of `target` seconds."""
        rounds = 1
        singles: list[Turn] = []
        was_threaded = self.traits.calls.threaded
        while True:
            turns = [self.take(rounds)]
            if self.traits.calls.threaded and not was_threaded:  # It is calibrated anew for that.
                return Calibration()
            if self._may_have_stalled(turns[0], target):
                turns.append(self.take(rounds))
            if rounds == 1:
                singles += turns
            lengths = [min(self._length(turn[role]) for turn in turns) for role in self.workers]
            if max(lengths) > target / 2:
                chosen = max(1, round(rounds * target / max(lengths)))
                kept = tuple(singles) if chosen == 1 else ()
                wall = min(sum(reply.wall for reply in turn.values()) for turn in turns)
                return Calibration(chosen, wall * chosen / rounds, kept)
            if rounds > _MOST_ROUNDS:
                return Calibration(rounds, sum(lengths))
            growth = target / max(*lengths, target / _MOST_GROWTH)
            rounds = round(rounds * growth)

    def _may_have_stalled(self, turn: Turn, target: float) -> bool:
        """A stall must not pass for a slow call, since a single quick call times only the clock."""
        if all(reply.computed for reply in turn.values()):
            return False
        return target / 2 < max(map(self._length, turn.values())) < _LONGEST_STALL

    def _length(self, reply: Slice) -> float:
        """Of a slice with its set-up, and without what neighbours took."""
        length = reply.wall
        if reply.computed and reply.wall < _MOST_PUSHED_ASIDE * reply.cpu:
            length = reply.cpu
        if self.traits.calls.own_clock:
            # It may set up once for all of a slice's calls, and then needs many.
            return min(max(reply.seconds, length / _MOST_UNTIMED), length)
        return length

    def _restart_clock(self) -> None:
        self._began = time.monotonic()
        self._queued_before = {role: self._queued(role) for role in self.workers}
        # Children's time so far is taken off, and so will be what they use in their side's turns.
        self._out_of_turn = {role: -cpu_seconds(it) for role, it in self._children.items()}

    def spent(self) -> float:
        """The seconds since calibration began."""
        return time.monotonic() - self._began

    def has_time_for_a_turn(self) -> bool:
        """Sampling must not be what takes a benchmark past --timeout or the run past --budget."""
        return self._fits_a_turn(self.budget.left()) and not self.is_near_timeout()

    def is_near_timeout(self) -> bool:
        return not all(self._fits_a_turn(worker.time_left()) for worker in self.workers.values())

    def _fits_a_turn(self, seconds: float) -> bool:
        return seconds > 2 * self.calibration.turn_seconds + _TIME_TO_FINISH

    def has_watched_children(self) -> bool:
        """Whether their coarse clock has run long enough to show work out of turn."""
        return not self.has_children or self.spent() > _BUSY_IN_CHILDREN / BUSY_SHARE

    def works_out_of_turn(self) -> bool:
        """Whether a side's threads or children have been working while it was not its turn."""
        # Native threads only spin, and are suspended for that. One side disturbs nobody.
        if self._suspended or self.traits.calls.native_threads or not self.conditions.both_sides:
            return False
        for role, children in self._children.items():
            least = _BUSY_IN_CHILDREN if children else _BUSY_BETWEEN_SLICES
            used = self._out_of_turn[role] + cpu_seconds(children)
            if used > max(BUSY_SHARE * self.spent(), least):
                return True
        return False

    @contextmanager
    def placed(self, *, may_pin: bool = True) -> Iterator[None]:
        """Sets the core and the clock of the turns inside it, and suspends sides that work on."""
        pinned = may_pin and self.pinned
        restless = self.traits.background or self.traits.calls.native_threads
        self._cpu_time = counts_cpu_time(self.traits, self.conditions)
        try:
            if pinned:
                self._pin(self._core())
            with self.suspended() if restless else nullcontext():
                yield
        finally:
            self._cpu_time = False
            if pinned:
                self._pin(None)

    def _core(self) -> int:
        if self.conditions.core is not None:
            return self.conditions.core
        return self._chance.choice(sorted(os.sched_getaffinity(0)))

    def _pin(self, core: int | None) -> None:
        for worker in self.workers.values():
            worker.pin(core)

    @contextmanager
    def suspended(self) -> Iterator[None]:
        """Each side runs only in its own turns."""
        try:
            self._suspended = True
            with suspended(self.workers.values()):
                yield
        finally:
            self._suspended = False
