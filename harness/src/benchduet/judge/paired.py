"""Judges a benchmark's time from its pairs of processes, and says why where it cannot."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from benchduet.judge import rule
from benchduet.judge.rule import Criteria, Estimate, Prior
from benchduet.judge.slices import Sample, read_pair, read_sample
from benchduet.model import FINDINGS, PairTiming, Timing, Verdict
from benchduet.notes import Note, NoteCode
from benchduet.stats import log_limits, thin

PERIOD = 20
"""The calls that a pair makes at least, to see a cost that comes every 20th call."""

_SAMPLES_KEPT = 200
_LEAST_TIME = 1e-12  # `Timing.ops` divides by the mean.
# Fewer slices often agree by chance. Time slicing has many turns in each, and needs half as many.
LEAST_SLICES = 8
# A pair may end once its standard error is this share of the threshold, or of a large change.
_SHARE_OF_THRESHOLD = 0.2
_SHARE_OF_CHANGE = 1 / 12
# A benchmark drifts if its last calls differ from its first by this factor, in this share of pairs.
_DRIFT = 1.5
_MOST_PAIRS = 0.6


@dataclass(frozen=True, kw_only=True)
class Judgement:
    verdict: Verdict | None
    """`None` asks for another pair."""
    estimate: Estimate | None = None
    changes: tuple[float, ...] = ()
    """The log ratio that each pair gave."""
    notes: tuple[Note, ...] = ()
    pairs_wanted: int = 1
    """About how many more pairs a verdict takes."""
    likely: bool = False
    """It is undecided, but its pairs show a large change."""
    even: bool = False
    """Its first pair showed no rare cost, so further ones may make fewer calls."""


def judge_pairs(
    pairs: Sequence[PairTiming],
    criteria: Criteria,
    prior: Prior,
    *,
    ran_as_plain: bool = True,
    final: bool = False,
) -> Judgement:
    """`ran_as_plain` says that it has had as many cores and calls as a plain run gives it.

    `final` says that no further pair will come, so there is always a verdict.
    """
    sample = read_sample(pairs)
    if not sample.ratios:
        return _without_times(len(pairs), final)
    changes = sample.changes
    found = rule.estimate(changes, prior)
    verdict = rule.decide(found, criteria, untouched=prior.untouched, final=final)
    notes = _drift_notes(sample)
    last = final or len(pairs) >= rule.LOOKS[-1]
    if verdict is Verdict.UNCHANGED and _may_be_rare_cost(found, sample, criteria):
        verdict = Verdict.INCONCLUSIVE if last else None
        doubt = "tell whether one slow slice was a stall or a cost that comes back"
        notes += [_cut_short(found, doubt)] if last else []
    elif verdict is Verdict.UNCHANGED and not (ran_as_plain or prior.untouched):
        given_up = last or len(pairs) >= rule.FIRST_FUTILITY_LOOK
        verdict = Verdict.INCONCLUSIVE if given_up else None
        doubt = "give it a plain run's cores and calls"
        notes += [_cut_short(found, doubt)] if given_up else []
    elif verdict is Verdict.UNCHANGED and _may_drift(sample) and not last:
        verdict = None
    elif verdict in FINDINGS:
        notes += _rare_cost_notes(found, sample, criteria)
    elif verdict is Verdict.INCONCLUSIVE or (last and verdict is None):
        verdict = Verdict.INCONCLUSIVE
        notes.append(_why_inconclusive(found, criteria))
    undecided = verdict in (None, Verdict.INCONCLUSIVE)
    return Judgement(
        verdict=verdict,
        estimate=found,
        changes=tuple(changes),
        notes=tuple(notes),
        pairs_wanted=1 if verdict else rule.pairs_wanted(found, criteria),
        likely=undecided and rule.is_likely(found, changes, criteria),
        even=not sample.ratios[0].spiked,
    )


def slices_suffice(pair: PairTiming, *, threshold: float) -> bool:
    """Whether more slices would add little beside the variance between processes.

    It asks how precise the ratio is, never whether it looks unchanged: that would favour clearing.
    """
    least = LEAST_SLICES // 2 if pair.time_sliced else LEAST_SLICES
    if min(len(pair.base), len(pair.head)) < least or not (ratio := read_pair(pair)):
        return False
    wanted = max(
        _SHARE_OF_THRESHOLD * log_limits(threshold)[0], _SHARE_OF_CHANGE * abs(ratio.steady.change)
    )
    # More slices water a stall down, or show that the cost comes back.
    return math.hypot(ratio.error, ratio.excess) <= wanted


def summarise(pairs: Sequence[PairTiming], side: Literal["base", "head"]) -> Timing:
    """One side's slices. The mean is geometric over the pairs, so the sides' give the ratio."""
    times = [time for pair in pairs for time in getattr(pair, side) if 0 <= time < math.inf]
    if not times:
        return Timing(mean=_LEAST_TIME, rounds=0)
    means = [getattr(it, side) for it in read_sample(pairs).means]
    mean = statistics.geometric_mean(means) if means else statistics.fmean(times)
    return Timing(
        mean=max(mean, _LEAST_TIME),
        min=min(times),
        max=max(times),
        median=statistics.median(times),
        stddev=statistics.stdev(times) if len(times) > 1 else None,
        rounds=len(times),
        iterations=statistics.median_low(pair.calls for pair in pairs),
        samples=thin(times, _SAMPLES_KEPT),
    )


def _without_times(pairs: int, final: bool) -> Judgement:
    if not (pairs or final):
        return Judgement(verdict=None)
    note = NoteCode.NO_TIME() if pairs else NoteCode.NOT_MEASURED()
    return Judgement(verdict=Verdict.INCONCLUSIVE, notes=(note,))


def _may_be_rare_cost(found: Estimate, sample: Sample, criteria: Criteria) -> bool:
    """Whether the slice that the last pair cut could take the row past the threshold."""
    changes = sample.unsettled_excess, found.change + sample.unsettled_excess
    return not all(rule.is_within(replace(found, change=it), criteria) for it in changes)


def _may_drift(sample: Sample) -> bool:
    """One pair cannot tell a benchmark's own drift from the machine's."""
    return len(sample.ratios) == 1 and any(map(_direction, sample.ratios[0].drifts))


def _direction(drift: float) -> int:
    return (drift > _DRIFT) - (drift < 1 / _DRIFT)


def _drift_notes(sample: Sample) -> list[Note]:
    drifting = {}
    for index, side in enumerate(("base", "head")):
        drifts = [ratio.drifts[index] for ratio in sample.ratios]
        # A busy neighbour pushes either way, and not in most pairs.
        if abs(sum(map(_direction, drifts))) >= max(2, _MOST_PAIRS * len(drifts)):
            drifting[side] = statistics.median(drifts)
    if not drifting:
        return []
    side, drift = drifting.popitem()
    where = "" if drifting else f" on the {side}"
    how = "slower" if drift > 1 else "faster"
    return [NoteCode.DRIFTS(where=where, times=max(drift, 1 / drift), how=how)]


def _rare_cost_notes(found: Estimate, sample: Sample, criteria: Criteria) -> list[Note]:
    typical = replace(found, change=statistics.median(it.typical for it in sample.ratios))
    if sample.rare_cost * found.change > 0 and rule.is_within(typical, criteria):
        return [NoteCode.RARE_COST(side="head" if sample.rare_cost > 0 else "base")]
    return []


def _why_inconclusive(found: Estimate, criteria: Criteria) -> Note:
    within = rule.is_within(found, criteria)
    doubt = f"a change of {2 * criteria.threshold:g}%" if within else "chance"
    if found.pairs < rule.LOOKS[-1] and not rule.is_futile(found, criteria):
        return _cut_short(found, f"rule out {doubt}")
    return NoteCode.TOO_NOISY(
        spread=math.sqrt(found.variance.value),
        pairs=found.pairs,
        doubt=doubt,
        fitting=rule.fitting_threshold(found),
    )


def _cut_short(found: Estimate, doubt: str) -> Note:
    pairs = "1 pair" if found.pairs == 1 else f"{found.pairs} pairs"
    return NoteCode.CUT_SHORT(pairs=pairs, doubt=doubt)
