"""Looks for a cost that comes too seldom for a pair's slices, and that a plain run would meet.

A counter starts afresh in each process, so one process has to make all of the calls. They need no
partner: a slice that holds such a cost stands out from its own side's other slices.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from statistics import median

from benchduet.judge.paired import LEAST_SLICES
from benchduet.measure.trials.sampling import Sampling, Slices
from benchduet.measure.trials.turns import Turn, Turns

# A slice stands out if it takes this many times a usual one, which no drift of the machine does.
_SLOW = 3
# Later slices set what is usual only up to this factor, or a lasting step up would hide itself.
_MOST_DRIFT = 1.5


def search_for_rare_costs(turns: Turns, paired: Slices, sampling: Sampling) -> None:
    """Makes the calls that follow the `paired` ones. What they show goes into the traits."""
    is_compared = turns.conditions.both_sides or turns.traits.clashes
    if sampling.search_seconds is None or not (is_compared and paired):
        return
    if sampling.checks_threads and turns.traits.calls.native_threads:
        return
    wanted = turns.plain_rounds()
    most = sampling.search_seconds / turns.round_seconds()
    rounds = turns.calibration.rounds
    later: dict[str, list[float]] = defaultdict(list)
    take, may_pin = _way_to_search(turns, paired, sampling.threshold)
    with turns.placed(may_pin=may_pin):
        while turns.rounds_made < min(wanted, most) and turns.has_time_for_a_turn():
            for role, reply in take(rounds).items():
                later[role].append(turns.per_call(role, reply, rounds))
    excesses = (_excess(times, later[role]) for role, times in paired.times.items())
    if 100 * max(excesses) > sampling.threshold:
        turns.observe(rare_cost=True)
    # `--timeout` would stop every other pair at the same call.
    if turns.rounds_made >= wanted or turns.is_near_timeout():
        turns.observe(enough_calls=True)


def _way_to_search(
    turns: Turns, paired: Slices, threshold: float
) -> tuple[Callable[[int], Turn], bool]:
    """How to take a turn, and whether that may be pinned. The base may be left out."""
    if not turns.conditions.both_sides:
        return turns.take, True
    if turns.pinned and turns.conditions.core is None:  # Other cores are free.
        return turns.take_at_once, False
    base, head = (math.fsum(paired.times[role]) for role in ("base", "head"))
    if head > base * (1 + threshold / 100):  # The base may do the same work in batches.
        return turns.take, True
    return partial(turns.take, only="head"), True


def _excess(paired: Sequence[float], later: Sequence[float]) -> float:
    """The share by which the slices that stand out raise the mean of all."""
    usual = min(median([*paired, *later]), _MOST_DRIFT * median(paired))
    if usual <= 0:
        return 0
    slow_paired = [it for it in paired if it > _SLOW * usual]
    slow = [it for it in later if it > _SLOW * usual]
    # This pair may have met by chance what a shorter one would miss. A lone slow slice is a stall.
    if 1 < len(slow_paired) < len(paired) / LEAST_SLICES:
        slow += slow_paired
    return sum(it / usual - 1 for it in slow) / (len(paired) + len(later))
