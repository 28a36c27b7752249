"""Finds out whether a row that was timed with one of torch's threads may go on that way.

Such pairs are far quieter, and run beside other slots. Their ratio holds for a plain run only if
the sides gain nothing from more threads, or gain alike, so a pair with all threads has to show it.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean

from benchduet.judge.rule import Prior, estimate
from benchduet.judge.slices import read_sample
from benchduet.measure.case import Case
from benchduet.model import PairTiming
from benchduet.stats import log_limits

# On identical TorchRL code, the cores that the two sides keep busy differ by up to 7%.
_MOST_CORES_APART = 1.1
# Sides that have not agreed after so many pairs with all threads must do so beyond their noise, by
# a one-sided bound with this tail. Else a slower side would agree by chance, sooner or later.
_PAIRS_WITHOUT_BOUND = 3
_TAIL = 0.05


def with_thread_gain(before: Case, after: Case) -> Case:
    """`after` is what one more trial has made of `before`."""
    earlier, readings = before.readings.timings, after.readings
    if after.traits.limited or len(readings.timings) <= len(earlier):
        return after
    if before.traits.limited and earlier:
        if not after.traits.calls.threaded:  # They gain nothing, so all of its pairs count.
            return replace(after, traits=replace(after.traits, gains_alike=True))
        readings = replace(readings, timings=readings.timings[-1:], on_one_thread=earlier)
        after = replace(after, readings=readings)
    if not (readings.on_one_thread and _gain_alike(after)):
        return after
    return replace(
        after,
        traits=replace(after.traits, gains_alike=True, limited=True, alone=False),
        readings=replace(readings, timings=readings.on_one_thread, on_one_thread=()),
    )


def _gain_alike(case: Case) -> bool:
    """They keep as many cores busy, and not by spinning.

    That is so if they do the same work, or else if their ratio is about what it was on one thread.
    """
    readings, conditions = case.readings, case.traits.conditions
    calls = case.traits.calls
    if calls.starved or not (calls.native_threads and conditions and conditions.cores):
        return False
    if max(conditions.cores) > _MOST_CORES_APART * min(conditions.cores):
        return False
    if case.traits.same_operators:
        return True
    apart = abs(_change(readings.timings) - _change(readings.on_one_thread))
    if len(changes := read_sample(readings.timings).changes) > _PAIRS_WITHOUT_BOUND:
        apart += estimate(changes, Prior()).margin(_TAIL)
    return apart <= log_limits(case.threshold)[1]


def _change(pairs: Sequence[PairTiming]) -> float:
    return fmean(read_sample(pairs).changes or [math.inf])
