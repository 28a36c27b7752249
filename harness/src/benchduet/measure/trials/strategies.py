"""The ways in which two sides can take turns, and which one a benchmark gets.

A new strategy is a class with `fits` and `measure`, and a line in `STRATEGIES`.
"""

import math
from collections.abc import Callable, Collection
from dataclasses import replace
from typing import Protocol

from benchduet.measure.traits import Traits
from benchduet.measure.trials.conditions import Conditions, is_pinned
from benchduet.measure.trials.rare_costs import search_for_rare_costs
from benchduet.measure.trials.sampling import Sampling, Slices
from benchduet.measure.trials.time_slicing import time_slice
from benchduet.measure.trials.turns import BLOCK, Turn, Turns
from benchduet.worker.messages import CountClockReads, DigestOperators

_LEAST_SLICES = 3  # The fewest among which one can be told for a stall.
_MOST_FOR_LEAST_CALLS = 3.0  # The seconds that a pair may spend on `Sampling.calls`.
_WITH_CHILDREN = 2.0  # The seconds that it may sample calls to other processes, which vary more.
_WITH_NATIVE_THREADS = 1.0  # The same for native threads, whose slices are long.
_FOR_BUSY_CORES = 0.4  # The same where all that is wanted is how many cores they keep busy.

# A call that spins until a time of day seems to take half as long while it runs half the time.
_LEAST_OF_WHOLE_TURN = 0.7
# Spinning in a part of a call shrinks a change. That matters only between these ratios.
_LEAST_CHANGE_TO_CHECK = 1.025
_MOST_CHANGE_TO_CHECK = 3
_SPINNING_CLOCK_READS = 300  # In one call. Code that only logs its times makes fewer.


class Strategy(Protocol):
    NAME: str
    """As a report gives it."""

    def fits(self, traits: Traits, conditions: Conditions) -> bool: ...

    def measure(self, turns: Turns, sampling: Sampling) -> Slices | None:
        """`None` if the attempt showed that it does not fit after all."""


class FixedRounds:
    """Runs just the rounds that `benchmark.pedantic` states, for a target that fails after them."""

    NAME = "fixed rounds"
    SLICES = 50  # More stated rounds than this are timed several to a slice.

    def fits(self, traits: Traits, conditions: Conditions) -> bool:
        return traits.exact and traits.calls.stated_rounds > 0

    def measure(self, turns: Turns, sampling: Sampling) -> Slices:
        stated = turns.traits.calls.stated_rounds
        rounds = max(1, stated // self.SLICES)
        slices = turns.no_slices(rounds)
        for _ in range(stated // rounds):
            turns.keep(slices, turns.take(rounds), rounds)
        return slices


class Blocks:
    """Long slices with the other side suspended, for work that goes on between calls."""

    NAME = "blocks"
    BLOCKS = 20  # It may sample for as long as this many take.

    def fits(self, traits: Traits, conditions: Conditions) -> bool:
        return traits.background

    def measure(self, turns: Turns, sampling: Sampling) -> Slices:
        turns.calibrate()
        slices = _slices_of_calibration(turns)
        with turns.placed():
            _sample(turns, slices, _at_least(self.BLOCKS * BLOCK, sampling), turns.take)
        return slices


class SharedCore:
    """Both sides make a call at once, and the kernel has them take turns on their one core.

    Each counts its own CPU time, so this is of no use for a call that waits for anything.
    """

    NAME = "shared core"
    LEAST_SECONDS = 0.005  # Whole turns of shorter calls cancel the machine's drift as well.

    def fits(self, traits: Traits, conditions: Conditions) -> bool:
        long = traits.calls.seconds > self.LEAST_SECONDS
        return long and is_pinned(traits, conditions) and _may_overlap(traits, conditions)

    def measure(self, turns: Turns, sampling: Sampling) -> Slices | None:
        with turns.placed():
            first = self._call_at_once(turns)
            if not (first and _stood_still(first, turns)):
                return None
            slices = turns.no_slices(1, time_sliced=True)
            turns.keep(slices, first, 1)
            _sample(turns, slices, sampling, lambda _: self._call_at_once(turns) or turns.take(1))
        if turns.traits.background or _finds_spinning(turns, slices):
            return None
        return slices

    def _call_at_once(self, turns: Turns) -> Turn | None:
        turn = turns.take_at_once(1)
        return turn if turns.pinned and all(reply.computed for reply in turn.values()) else None


class TimeSliced:
    """Both sides make a long call, and are suspended in turn inside it."""

    NAME = "time slicing"
    LEAST_SECONDS = 0.25  # Enough for a dozen windows.
    # A sleep goes on while its process is suspended. So a call must keep a core busy all along,
    # and neither side may keep fewer busy than the other, as a new sleep among threads would.
    LEAST_LOAD = 0.95
    MOST_LOAD_APART = 1.07

    def fits(self, traits: Traits, conditions: Conditions) -> bool:
        calls = traits.calls
        # A GPU and the suite's own clock both go on while a process is suspended.
        if calls.seconds < self.LEAST_SECONDS or calls.on_gpu or calls.own_clock:
            return False
        # The runner times the windows, which it cannot do well while it serves other slots.
        if conditions.core is not None or not _may_overlap(traits, conditions):
            return False
        least, most = min(calls.loads), max(calls.loads)
        return least > self.LEAST_LOAD and most < self.MOST_LOAD_APART * least

    def measure(self, turns: Turns, sampling: Sampling) -> Slices | None:
        slices = turns.no_slices(1, time_sliced=True)
        with turns.placed(), turns.suspended():
            while len(slices) < _least_slices(turns, sampling, 1) and turns.has_time_for_a_turn():
                turn = time_slice(
                    turns.shuffled(), turns.budget, replace(turns.request(1), cpu_time=False)
                )
                turns.rounds_made += 1
                if not slices and not _stood_still(turn, turns):
                    return None
                turns.keep(slices, turn, 1)
        return slices if slices and not _finds_spinning(turns, slices) else None


class Alternating:
    """Short slices, one side after the other. It fits anything."""

    NAME = "alternating"

    def fits(self, traits: Traits, conditions: Conditions) -> bool:
        return True

    def measure(self, turns: Turns, sampling: Sampling) -> Slices | None:
        if turns.has_children:
            sampling = _at_least(_WITH_CHILDREN, sampling)
        elif turns.traits.calls.native_threads:
            only_cores = sampling.checks_threads and turns.traits.same_operators
            sampling = _at_least(_FOR_BUSY_CORES if only_cores else _WITH_NATIVE_THREADS, sampling)
        slices = _slices_of_calibration(turns)
        with turns.placed():
            _sample(turns, slices, sampling, turns.take)
        return None if turns.traits.background else slices


STRATEGIES: tuple[Strategy, ...] = (
    FixedRounds(),
    Blocks(),
    SharedCore(),
    TimeSliced(),
    Alternating(),
)


def choose(traits: Traits, conditions: Conditions, failed: Collection[Strategy] = ()) -> Strategy:
    """The first that fits. `Alternating` fails only on background work, which `Blocks` takes."""
    return next(it for it in STRATEGIES if it not in failed and it.fits(traits, conditions))


def take_slices(turns: Turns, sampling: Sampling) -> Slices:
    if isinstance(choose(turns.traits, turns.conditions), Alternating):
        turns.calibrate()  # Nothing known so far decides it, so see how the calls behave.
        _compare_operators(turns, sampling)
    failed: list[Strategy] = []
    while True:
        strategy, before = choose(turns.traits, turns.conditions, failed), _needs(turns)
        slices = strategy.measure(turns, sampling)
        if _needs(turns) != before and not isinstance(strategy, FixedRounds | Blocks):
            turns.calibrate()  # A later call wanted more cores than these slices had.
        elif slices is None:
            failed.append(strategy)
        else:
            turns.observe_conditions(strategy.NAME)
            search_for_rare_costs(turns, slices, sampling)
            return slices


def _compare_operators(turns: Turns, sampling: Sampling) -> None:
    traits = turns.traits
    is_open = traits.same_operators is None and turns.conditions.both_sides
    if is_open and sampling.checks_threads and traits.calls.native_threads:
        base, head = (it.operators for it in turns.ask_both(DigestOperators()))
        turns.observe(same_operators=base is not None and base == head)


def _needs(turns: Turns) -> tuple[bool, bool]:
    """Whether the calls use other threads, and whether they wait where that rules out pinning."""
    calls = turns.traits.calls
    return calls.threaded, calls.waits and not (calls.threaded or turns.conditions.threads)


def _at_least(seconds: float, sampling: Sampling) -> Sampling:
    return replace(sampling, seconds=max(sampling.seconds, seconds))


def _slices_of_calibration(turns: Turns) -> Slices:
    slices = turns.no_slices(turns.calibration.rounds)
    for turn in turns.calibration.turns:
        turns.keep(slices, turn, 1)
    return slices


def _least_slices(turns: Turns, sampling: Sampling, calls: int) -> int:
    """Enough for so many `calls`, if those are quick, and for a plain run's if it wants those."""
    rounds = turns.calibration.rounds
    for_calls = math.ceil(calls / rounds)
    is_quick = for_calls * turns.calibration.turn_seconds <= _MOST_FOR_LEAST_CALLS
    for_plain_run = math.ceil(turns.plain_rounds() / rounds) if sampling.whole else 0
    return max(_LEAST_SLICES, for_calls if is_quick else 0, for_plain_run)


def _sample(turns: Turns, slices: Slices, sampling: Sampling, take: Callable[[int], Turn]) -> None:
    """Adds turns until the ratio is precise enough, time is up, or other threads' work shows."""
    rounds = turns.calibration.rounds
    was_threaded = turns.traits.calls.threaded or turns.traits.background
    while not slices or turns.has_time_for_a_turn():
        # Asked anew, since a stall in calibration makes a plain run's calls look few.
        least = _least_slices(turns, sampling, sampling.calls)
        if len(slices) >= least and turns.spent() >= sampling.seconds:
            return
        turns.keep(slices, take(rounds), rounds)
        if turns.traits.calls.threaded and not was_threaded:
            return
        if turns.works_out_of_turn():
            turns.observe(background=True)
            return
        # Looking costs about as much as a short turn, so it is done after every other.
        may_stop = len(slices) >= least and len(slices) % 2 == 0 and turns.has_watched_children()
        if may_stop and slices.suffice(sampling.threshold):
            return


def _may_overlap(traits: Traits, conditions: Conditions) -> bool:
    return conditions.on_linux and conditions.both_sides and traits.may_share is not False


def _stood_still(overlapped: Turn, turns: Turns) -> bool:
    """Whether calls made no progress while the other side ran, going by a whole turn of theirs."""
    whole = turns.calibration.turns[-1]
    return all(
        reply.seconds > _LEAST_OF_WHOLE_TURN * whole[role].seconds
        for role, reply in overlapped.items()
    )


def _finds_spinning(turns: Turns, slices: Slices) -> bool:
    """Counts a call's reads of the clock, once, where spinning could change the verdict."""
    shorter, longer = sorted(sum(times) for times in slices.times.values())
    matters = _LEAST_CHANGE_TO_CHECK * shorter < longer < _MOST_CHANGE_TO_CHECK * shorter
    if turns.traits.may_share is None and matters:
        reads = [it.value for seen in turns.ask_both(CountClockReads()) for it in seen.metrics]
        turns.observe(may_share=max(reads, default=0) <= _SPINNING_CLOCK_READS)
    return turns.traits.may_share is False
