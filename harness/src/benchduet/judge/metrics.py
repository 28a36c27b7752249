"""Judges a number that each process gives once, such as a count."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean, geometric_mean

from benchduet.judge import rule
from benchduet.judge.rule import Criteria, Prior
from benchduet.model import FINDINGS, JudgedMetric, Verdict
from benchduet.worker.messages import Metric

MetricReadings = Sequence[tuple[Metric, Metric]]
"""The base's and the head's, in each pair."""


@dataclass(frozen=True)
class MetricJudgement:
    metric: JudgedMetric
    pending: bool
    """It asks for another pair, and is inconclusive meanwhile."""


def judge_metric(
    pairs: MetricReadings, criteria: Criteria, prior: Prior, *, final: bool = False
) -> MetricJudgement:
    """A number that repeats exactly on both sides has no noise, and two pairs decide it."""
    bases, heads = _values(pairs)
    found = rule.estimate(log_ratios(pairs), prior)
    exact = len(set(bases)) == len(set(heads)) == 1
    verdict: Verdict | None
    if exact and len(pairs) > 1:
        verdict = Verdict.UNCHANGED if rule.is_within(found, criteria) else Verdict.WORSENED
    else:
        verdict = rule.decide(found, criteria, untouched=prior.untouched, final=final)

    latest, positive = pairs[-1][1], min(bases + heads) > 0
    if verdict in FINDINGS:
        better = (found.change > 0) == (latest.better == "higher")
        verdict = Verdict.IMPROVED if better else Verdict.WORSENED
    # The geometric means give the ratio that was judged.
    mean = geometric_mean if positive else fmean
    base, head = (bases[0], heads[0]) if exact else (mean(bases), mean(heads))
    metric = JudgedMetric(
        name=latest.name,
        base=base,
        head=head,
        verdict=verdict or Verdict.INCONCLUSIVE,
        unit=latest.unit,
        better=latest.better,
        ratio=head / base if positive else None,
        interval=found.interval if positive and not exact else None,
        threshold=criteria.threshold,
    )
    return MetricJudgement(metric, pending=verdict is None)


def log_ratios(pairs: MetricReadings) -> list[float]:
    """Where a value is not positive there is no ratio, so differences count against the largest."""
    bases, heads = _values(pairs)
    if min(bases + heads) > 0:
        return [math.log(head) - math.log(base) for base, head in zip(bases, heads, strict=True)]
    largest = max(map(abs, bases + heads)) or 1
    return [(head - base) / largest for base, head in zip(bases, heads, strict=True)]


def _values(pairs: MetricReadings) -> tuple[list[float], list[float]]:
    return [base.value for base, _ in pairs], [head.value for _, head in pairs]
