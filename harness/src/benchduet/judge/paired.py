"""Decides a benchmark from its pairs of processes, and says why where it cannot."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from benchduet.judge import rule
from benchduet.judge.luck import Luck, jump_in
from benchduet.judge.slices import DRIFT, PairRatio, read_pair
from benchduet.model import PairTiming, PastVariance, Timing, Verdict
from benchduet.notes import Note, NoteCode
from benchduet.stats import thin

_SAMPLES = 200
_LEAST_SLICES = 8
PERIOD = 20
"""The calls that a pair makes at least, to see a cost that comes every 20th call."""
_LEAST_TIME = 1e-12  # `Timing.ops` divides by the mean.


@dataclass(frozen=True, kw_only=True)
class Judgement:
    verdict: Verdict | None
    """`None` asks for another pair."""
    ratio: float | None = None
    interval: tuple[float, float] | None = None
    ratios: tuple[float, ...] = ()
    """The ratio that each pair gave."""
    notes: tuple[Note, ...] = ()
    promise: float = 0.0
    """From 0 to 1: how likely more pairs are to give a verdict. A finding counts double."""
    pairs_wanted: int = 1
    """About how many more that takes."""
    pairs_expected: float = 1
    """The same, allowing that a first impression mostly fades."""
    likely: bool = False
    """It is undecided, but every pair shows a large change."""
    even: bool = False
    """Its pairs have shown no rare cost, so further ones may make fewer calls."""
    fit: Sequence[float] = ()
    jump: float = 0
    """With `fit`, what it adds to the suite's `Luck`."""


def judge_pairs(
    pairs: Sequence[PairTiming],
    *,
    threshold: float,
    benchmarks: int,
    luck: Luck = Luck(),  # noqa: B008
    past: PastVariance | None = None,
    final: bool = False,
) -> Judgement:
    """Call it after each pair. `benchmarks` counts the whole run's, in all of its shards.

    `final` says that no further pair will come, so there is always a verdict.
    """
    readings = _readings(pairs)
    if not readings:
        return _without_times(len(pairs), final)
    found = rule.estimate(readings, luck, past)
    capped = len(pairs) >= rule.last_look(benchmarks)
    verdict, notes, promise = None, _drift_notes(readings), 0.0
    if rule.is_finding(found, threshold, benchmarks):
        verdict = Verdict.WORSENED if found.change > 0 else Verdict.IMPROVED
        notes += _rare_cost_notes(found, readings, threshold)
    elif rule.is_cleared(found, threshold):
        # One pair cannot tell a benchmark's own drift from the machine's.
        unconfirmed = len(pairs) == 1 and any(map(_direction, readings[0].drifts))
        verdict = None if unconfirmed and not final else Verdict.UNCHANGED
    elif capped or rule.is_hopeless(found, threshold, benchmarks):
        verdict = Verdict.INCONCLUSIVE
        notes.append(_too_noisy(found, threshold))
    elif final:
        verdict = Verdict.INCONCLUSIVE
        notes.append(_cut_short(found, threshold))
    else:
        finding = rule.chance_of_finding(found, threshold, benchmarks)
        promise = min(finding + rule.chance_of_clearing(found, threshold) / 2, 1.0)
    return Judgement(
        verdict=verdict,
        ratio=math.exp(found.change),
        interval=(math.exp(found.change - found.margin), math.exp(found.change + found.margin)),
        ratios=tuple(map(math.exp, found.changes)),
        notes=tuple(notes),
        promise=promise,
        pairs_wanted=1 if verdict else rule.pairs_wanted(found, threshold, benchmarks),
        pairs_expected=1 if verdict else rule.pairs_expected(found, threshold, benchmarks),
        likely=verdict in (None, Verdict.INCONCLUSIVE) and rule.is_likely(found, threshold),
        even=rule.is_even(readings),
        fit=found.fit if found.pairs > 1 or past else (),
        jump=jump_in(found.changes, found.errors),
    )


def slices_suffice(pair: PairTiming, *, threshold: float) -> bool:
    """Whether more slices would add little beside the luck of this pair's processes.

    It asks how precise the ratio is, never whether it looks unchanged: that would favour clearing.
    """
    slices = min(len(pair.base), len(pair.head))
    if slices < (_LEAST_SLICES // 2 if pair.time_sliced else _LEAST_SLICES):
        return False
    reading = read_pair(pair)
    if reading is None:
        return False
    wanted = max(0.3 * rule.limits(threshold)[0], abs(reading.steady.change) / 12)
    # More slices water a stall down, or show that the cost comes back.
    return math.hypot(reading.error, reading.excess) <= wanted


def summarise(
    pairs: Sequence[PairTiming],
    side: Literal["base", "head"],
    luck: Luck = Luck(),  # noqa: B008
    past: PastVariance | None = None,
) -> Timing:
    """One side's slices. The mean is the verdict's own, so the two sides' give its ratio."""
    times = [time for pair in pairs for time in getattr(pair, side) if 0 <= time < math.inf]
    if not times:
        return Timing(mean=_LEAST_TIME, rounds=0)
    readings = _readings(pairs)
    means = rule.estimate(readings, luck, past).means if readings else None
    mean = getattr(means, side) if means else statistics.fmean(times)
    return Timing(
        mean=max(mean, _LEAST_TIME),
        min=min(times),
        max=max(times),
        median=statistics.median(times),
        stddev=statistics.stdev(times) if len(times) > 1 else None,
        rounds=len(times),
        iterations=statistics.median_low(pair.calls for pair in pairs),
        samples=thin(times, _SAMPLES),
    )


def _readings(pairs: Sequence[PairTiming]) -> list[PairRatio]:
    return [reading for reading in map(read_pair, pairs) if reading]


def _without_times(pairs: int, final: bool) -> Judgement:
    if not (pairs or final):
        return Judgement(verdict=None, promise=1.0)
    note = NoteCode.NO_TIME() if pairs else NoteCode.NOT_MEASURED()
    return Judgement(verdict=Verdict.INCONCLUSIVE, notes=(note,))


def _direction(drift: float) -> int:
    return (drift > DRIFT) - (drift < 1 / DRIFT)


def _drift_notes(readings: Sequence[PairRatio]) -> list[Note]:
    drifting = {}
    for index, side in enumerate(("base", "head")):
        drifts = [reading.drifts[index] for reading in readings]
        # A busy neighbour pushes either way, and not in most pairs.
        if abs(sum(map(_direction, drifts))) >= max(2, 0.6 * len(drifts)):
            drifting[side] = statistics.median(drifts)
    if not drifting:
        return []
    side, drift = drifting.popitem()
    where, how = "" if drifting else f" on the {side}", "slower" if drift > 1 else "faster"
    return [NoteCode.DRIFTS(where=where, times=max(drift, 1 / drift), how=how)]


def _rare_cost_notes(
    found: rule.Estimate, readings: Sequence[PairRatio], threshold: float
) -> list[Note]:
    steady = statistics.median(reading.typical for reading in readings)
    if found.recurring * found.change <= 0 or abs(steady) > rule.limits(threshold)[0]:
        return []
    return [NoteCode.RARE_COST(side="head" if found.recurring > 0 else "base")]


def _too_noisy(found: rule.Estimate, threshold: float) -> Note:
    spread = found.error * math.sqrt(found.pairs)
    within = abs(found.change) <= rule.limits(threshold)[0]
    doubt = f"a change of {2 * threshold:g}%" if within else "chance"
    fitting = max(rule.fitting_threshold(spread), math.floor(threshold) + 1)
    fitting = max(fitting, math.ceil(50 * math.expm1(abs(found.change) + found.margin)))
    return NoteCode.TOO_NOISY(spread=spread, pairs=found.pairs, doubt=doubt, fitting=fitting)


def _cut_short(found: rule.Estimate, threshold: float) -> Note:
    if rule.is_cleared(found, threshold, if_stall=True):
        doubt = "tell whether one slow slice was a stall or a cost that comes back"
    elif abs(found.change) > rule.limits(threshold)[0]:
        doubt = "rule out chance"
    else:
        doubt = f"rule out a change of {2 * threshold:g}%"
    return NoteCode.CUT_SHORT(
        pairs="1 pair" if found.pairs == 1 else f"{found.pairs} pairs", doubt=doubt
    )
