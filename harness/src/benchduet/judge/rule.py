"""The decision rule: a group-sequential, moderated t test on one log ratio for each pair.

It judges times, metrics and the overall change alike. docs/method.md states it.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from statistics import fmean

from benchduet.model import Verdict
from benchduet.stats import (
    Variance,
    fit_prior,
    log_limits,
    pooled,
    sample_variance,
    t_quantile,
)

LOOKS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32)
"""The numbers of pairs at which the rule looks. Each look gets an equal share of both budgets."""

# The first budget: 3% of runs of identical code have a finding. It has three parts.
_ALARMS_BY_ROWS = 0.015
_ALARMS_BY_STREAKS = 0.01
_ALARMS_BY_OVERALL = 0.005
# The second: 2% of changes of twice the threshold are called unchanged.
_FALSE_UNCHANGED = 0.02

# The suite's prior counts for at most so many pairs, so that a row's own soon outweigh it.
_MOST_PRIOR_DF = 10
_LEAST_ROWS_FOR_PRIOR = 5

# What `_outlasts_streaks` assumes: at most so many rows have two speeds, at most so far apart.
_TWO_SPEED_ROWS = 20
_TWO_SPEED_GAP = math.log(4)

# Stopping at the first look that decides costs an interval up to two points of coverage, so the 95%
# interval is computed at 97%.
_INTERVAL_TAIL = 0.015

LARGE = math.log(1.5)
"""A log ratio that ordinary noise does not reach, even in one pair."""

FIRST_FUTILITY_LOOK = 8
"""Before this look, too little is known of a row to give it up."""


@dataclass(frozen=True, kw_only=True)
class Criteria:
    threshold: float
    """In percent."""
    tests: float = 1
    """How many times and metrics the whole run judges, in all of its shards."""
    alarms: float = _ALARMS_BY_ROWS
    """The part of the budget for false alarms that those tests share."""

    @classmethod
    def overall(cls, threshold: float) -> "Criteria":
        return cls(threshold=threshold, alarms=_ALARMS_BY_OVERALL)

    @property
    def finding_tail(self) -> float:
        return self.alarms / self.tests / len(LOOKS) / 2


@dataclass(frozen=True, kw_only=True)
class Prior:
    """What is known of a row apart from its own pairs."""

    suite: Variance = Variance()
    """Of one pair's log ratio, from all the rows."""
    past: Variance = Variance()
    """The same, from this row's earlier runs."""
    untouched: bool = False
    """Its trace shows that it runs nothing that the diff touches."""


@dataclass(frozen=True, kw_only=True)
class Estimate:
    change: float
    """The logarithm of the head's value over the base's."""
    pairs: int
    variance: Variance
    """Of one pair's log ratio."""
    past_df: float = 0

    @property
    def error(self) -> float:
        return math.sqrt(self.variance.value / self.pairs)

    def margin(self, tail: float) -> float:
        df = self.variance.df
        return t_quantile(tail, df) * self.error if df else math.inf

    @property
    def interval(self) -> tuple[float, float] | None:
        """The 95% interval of the ratio, if anything is known of the variance."""
        margin = self.margin(_INTERVAL_TAIL)
        if abs(self.change) + margin > math.log(1e40):
            return None
        return math.exp(self.change - margin), math.exp(self.change + margin)

    def after(self, pairs: int) -> "Estimate":
        """What it would be after more pairs like these."""
        variance = Variance(self.variance.value, self.variance.df + pairs - self.pairs)
        return replace(self, pairs=pairs, variance=variance)


def estimate(changes: Sequence[float], prior: Prior) -> Estimate:
    return Estimate(
        change=fmean(changes),
        pairs=len(changes),
        variance=pooled(sample_variance(changes), prior.suite, prior.past),
        past_df=prior.past.df,
    )


def suite_prior(rows: Iterable[tuple[Sequence[float], Prior]]) -> Variance:
    """Fitted to one estimate of each row's variance, which the row's stopping did not select."""
    estimates = [it for changes, prior in rows if (it := _unselected_variance(changes, prior)).df]
    if len(estimates) < _LEAST_ROWS_FOR_PRIOR:
        return Variance()
    return fit_prior(estimates, _MOST_PRIOR_DF)


def _unselected_variance(changes: Sequence[float], prior: Prior) -> Variance:
    if prior.past.df:
        return prior.past
    if prior.untouched and changes:  # It may get no second pair, and its mean is taken to be 0.
        return Variance(changes[0] ** 2, 1)
    return sample_variance(changes[:2])


def decide(
    found: Estimate, criteria: Criteria, *, untouched: bool = False, final: bool = False
) -> Verdict | None:
    """`None` asks for another pair. `WORSENED` is a rise.

    Where no pair will follow, `final` spends the next look's share now.
    """
    if found.pairs not in LOOKS and found.pairs < LOOKS[-1] and not final:
        return None
    if untouched and found.pairs == 1 and is_within(found, criteria):
        return Verdict.UNCHANGED
    if verdict := _verdict(found, criteria):
        return verdict
    over = final or found.pairs >= LOOKS[-1] or is_futile(found, criteria)
    return Verdict.INCONCLUSIVE if over else None


def _verdict(found: Estimate, criteria: Criteria) -> Verdict | None:
    # One pair says nothing of its own variance, and the suite's prior alone must not clear it.
    if is_equivalent(found, criteria) and (found.pairs > 1 or found.past_df):
        return Verdict.UNCHANGED
    if is_significant(found, criteria) and _outlasts_streaks(found, criteria):
        return Verdict.WORSENED if found.change > 0 else Verdict.IMPROVED
    return None


def is_within(found: Estimate, criteria: Criteria) -> bool:
    return abs(found.change) <= log_limits(criteria.threshold)[0]


def is_equivalent(found: Estimate, criteria: Criteria) -> bool:
    """The estimate is within the threshold, and a one-sided bound rules out twice that."""
    bound = abs(found.change) + found.margin(_FALSE_UNCHANGED / len(LOOKS))
    return is_within(found, criteria) and bound <= log_limits(criteria.threshold)[1]


def is_significant(found: Estimate, criteria: Criteria) -> bool:
    """The estimate is beyond the threshold, and no change is ruled out."""
    beyond = not is_within(found, criteria)
    return beyond and found.pairs > 1 and abs(found.change) > found.margin(criteria.finding_tail)


def _outlasts_streaks(found: Estimate, criteria: Criteria) -> bool:
    """Whether a row whose processes run at one of two speeds is unlikely to have got this far.

    One pair in four of such a row gives the same false ratio, and a streak of those has no
    variance for the t test to see. A pair of an earlier run counts half, since it misses the two
    speeds one time in two.
    """
    if abs(found.change) > _TWO_SPEED_GAP:
        return True
    suspects = min(criteria.tests, _TWO_SPEED_ROWS)
    chance = 2 * math.pow(0.25, found.pairs) * math.pow(0.5, found.past_df)
    return suspects * chance <= _ALARMS_BY_STREAKS


def is_futile(found: Estimate, criteria: Criteria) -> bool:
    """Not even the last look would decide it, were the estimate off by a standard error."""
    if found.pairs < FIRST_FUTILITY_LOOK:
        return False
    last, size = found.after(max(LOOKS[-1], found.pairs)), abs(found.change)
    ends = max(size - found.error, 0), size + found.error
    return not any(_verdict(replace(last, change=end), criteria) for end in ends)


def is_likely(found: Estimate, changes: Sequence[float], criteria: Criteria) -> bool:
    """Over twice the threshold, and beyond it in every pair or in all of the 95% interval."""
    once, twice = log_limits(criteria.threshold)
    size, sign = abs(found.change), math.copysign(1, found.change)
    # With nothing known of its variance, one pair is taken at its word if it is far enough out.
    margin = found.margin(_INTERVAL_TAIL) if found.variance.df else LARGE
    agree = all(sign * change > once for change in changes)
    return size > twice and (size - margin > once or (agree and size > margin))


def pairs_wanted(found: Estimate, criteria: Criteria) -> int:
    """How many more pairs like these it takes to get a verdict, or to reach the last look."""
    later = [look for look in LOOKS if look > found.pairs] or [found.pairs + 1]
    deciding = (look for look in later if _verdict(found.after(look), criteria))
    return next(deciding, later[-1]) - found.pairs


def detectable(deviation: float, tests: int) -> float:
    """The log ratio that is found 9 times in 10 by the last look, given one pair's deviation."""
    df = LOOKS[-1] - 1
    tail = Criteria(threshold=0, tests=max(tests, 1)).finding_tail
    return (t_quantile(tail, df) + t_quantile(0.1, df)) * deviation / math.sqrt(LOOKS[-1])


def fitting_threshold(found: Estimate) -> int:
    """The least whole threshold at which these pairs would have been called unchanged."""
    size = abs(found.change)
    bound = size + found.margin(_FALSE_UNCHANGED / len(LOOKS))
    return math.ceil(max(100 * math.expm1(size), 50 * math.expm1(min(bound, 20))))
