"""Judges all the rows together, so that many small changes are one finding."""

import math
from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean, median_high

from benchduet.judge import rule
from benchduet.judge.rule import Criteria, Estimate
from benchduet.model import FINDINGS, Overall, Row, Verdict
from benchduet.stats import Variance, pooled, sample_variance, summed, t_quantile

# What a pair of processes does to all of its rows at once, until the pairs show it. On the recorded
# TorchRL pairs, the mean of all rows has a standard deviation of 0.6%.
_SHARED_PRIOR = Variance(0.006**2, 10)


def judge_overall(rows: Sequence[Row], threshold: float, gate: bool = False) -> Overall | None:
    """It needs only the rows, so it holds for merged shards too."""
    compared = [row for row in rows if row.ratio and row.pairs]
    if not compared:
        return None
    criteria, found = Criteria.overall(threshold), _estimate(compared)
    # An untouched row was taken to be unchanged, so only the others can hide a change.
    touched = [row for row in compared if not row.untouched]
    share = len(touched) / len(compared)
    cleared = not touched or rule.is_equivalent(_scaled(_estimate(touched), share), criteria)
    if cleared and rule.is_within(found, criteria):
        verdict = Verdict.UNCHANGED
    elif _is_finding(found, criteria, compared):
        verdict = Verdict.WORSENED if found.change > 0 else Verdict.IMPROVED
    else:
        verdict = Verdict.INCONCLUSIVE
    return Overall(
        ratio=math.exp(found.change),
        interval=found.interval or (1e-40, 1e40),
        standard_error=found.error,
        verdict=verdict,
        threshold=threshold,
        gate=gate,
    )


def _is_finding(found: Estimate, criteria: Criteria, rows: Sequence[Row]) -> bool:
    """A row's finding has already outlasted any streak."""
    if any(row.verdict in FINDINGS for row in rows):
        return rule.is_significant(found, criteria)
    return rule.decide(found, criteria, final=True) in FINDINGS


def _estimate(rows: Sequence[Row]) -> Estimate:
    """The mean of the rows. Its variance is theirs, and what the rows of a pair share."""
    most, shared = max(len(row.pairs) for row in rows), _shared_variance(rows)
    # A row's first pair is the same two processes as the other rows' first pairs.
    weights = [fmean((len(row.pairs) > n) / len(row.pairs) for row in rows) for n in range(most)]
    parts = [Variance(it.value / len(rows) ** 2, it.df) for it in map(_own_variance, rows)]
    total = summed([*parts, Variance(shared.value * sum(w**2 for w in weights), shared.df)])
    return Estimate(
        change=fmean(math.log(row.ratio or 1) for row in rows),
        pairs=most,
        variance=Variance(total.value * most, total.df),
    )


def _scaled(found: Estimate, factor: float) -> Estimate:
    variance = Variance(found.variance.value * factor**2, found.variance.df)
    return replace(found, change=found.change * factor, variance=variance)


def _own_variance(row: Row) -> Variance:
    """Of its log ratio. Only its own pairs are counted as degrees of freedom."""
    change, df = math.log(row.ratio or 1), max(len(row.pairs) - 1, 1)
    error = row.standard_error
    if error is None and row.interval:  # As in a stored shard of an earlier release.
        error = math.log(row.interval[1] / row.interval[0]) / 2 / t_quantile(0.025, math.inf)
    # An undecided row may be on a streak, and one pair has no variance: all of it may be noise.
    if error is None or row.verdict is Verdict.INCONCLUSIVE:
        error = max(error or 0, abs(change))
    return Variance(error**2, df)


def _shared_variance(rows: Sequence[Row]) -> Variance:
    """From how the mean moved over the pairs that half of the rows have, less their own noise."""
    pairs = median_high(len(row.pairs) for row in rows)
    logs = [[*map(math.log, row.pairs[:pairs])] for row in rows if len(row.pairs) >= pairs]
    means = sample_variance([fmean(column) for column in zip(*logs, strict=True)])
    own = sum(sample_variance(row).value for row in logs) / len(logs) ** 2
    return pooled(Variance(max(means.value - own, 0), means.df), _SHARED_PRIOR)
