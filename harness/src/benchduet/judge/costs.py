"""Judges the metrics that have a floor: the costs of compiling, of leaks and of start-up.

Every row has several, so one pair that shows no difference worth telling clears each of them.
"""

from dataclasses import replace

from benchduet.judge.metrics import MetricJudgement, MetricReadings, judge_metric
from benchduet.judge.rule import Criteria, Prior
from benchduet.model import FINDINGS, JudgedMetric, Verdict

# A difference that the pairs have not settled by then is left inconclusive.
_MOST_PAIRS_FOR_TIMES = 12
_MOST_PAIRS_FOR_COUNTS = 4


def _floor(pairs: MetricReadings) -> float:
    return max(reading.floor or 0 for pair in pairs for reading in pair)


def is_trifle(pairs: MetricReadings) -> bool:
    """No reading is above its floor, so it cannot give a false alarm."""
    has_floor = pairs[0][0].floor is not None
    return has_floor and max(it.value for pair in pairs for it in pair) <= _floor(pairs)


def judge_cost(
    pairs: MetricReadings, criteria: Criteria, prior: Prior, *, final: bool = False
) -> MetricJudgement:
    """Noise only adds to a cost, so it is unchanged if the sides' lowest readings agree."""
    latest, floor = pairs[-1][1], _floor(pairs)
    is_time = latest.unit == "s"
    final = final or len(pairs) >= (_MOST_PAIRS_FOR_TIMES if is_time else _MOST_PAIRS_FOR_COUNTS)
    if latest.startup and is_time:
        # The first pair meets cold caches and is traced, so it only shows where to look.
        pairs = pairs[1:] or pairs
    bases, heads = (sorted(it.value for it in side) for side in zip(*pairs, strict=True))

    def exceeds(larger: float, smaller: float) -> bool:
        return larger - smaller > max(floor, smaller * criteria.threshold / 100)

    lowest = JudgedMetric(
        name=latest.name,
        base=bases[0],
        head=heads[0],
        verdict=Verdict.UNCHANGED,
        unit=latest.unit,
        ratio=heads[0] / bases[0] if bases[0] and heads[0] else None,
        threshold=criteria.threshold,
    )
    if not (exceeds(heads[0], bases[0]) or exceeds(bases[0], heads[0])):
        return MetricJudgement(lowest, pending=False)
    if is_time:
        tested = judge_metric(raised_to_floor(pairs), criteria, prior, final=final).metric
        is_finding = tested.verdict in FINDINGS and len(pairs) > 1
    else:  # Counts and bytes all but repeat, so two pairs that are far apart settle them.
        apart = exceeds(heads[0], bases[-1]) or exceeds(bases[0], heads[-1])
        is_finding = apart and len(pairs) > 1
    if not is_finding:
        return MetricJudgement(replace(lowest, verdict=Verdict.INCONCLUSIVE), pending=not final)
    verdict = Verdict.WORSENED if heads[0] > bases[0] else Verdict.IMPROVED
    return MetricJudgement(replace(lowest, verdict=verdict), pending=False)


def raised_to_floor(pairs: MetricReadings) -> MetricReadings:
    """A reading far below the floor is mostly noise, which a ratio would magnify."""
    least = _floor(pairs) / 2
    if not least:
        return pairs
    return [
        (replace(base, value=max(base.value, least)), replace(head, value=max(head.value, least)))
        for base, head in pairs
    ]
