"""The decision rule, on log ratios. docs/method.md explains it, and test_rule.py calibrates it.

Its constants are checked against recorded timings by harness/benchmarks/replay.py.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from benchduet.judge.luck import SPREADS, Luck, believed, fit_of_scatter, fits
from benchduet.judge.slices import Means, PairRatio
from benchduet.model import PastVariance
from benchduet.stats import chance_above, normal_quantile, pool, shrink, t_quantile

MAX_PAIRS = 48

# Clearing and the interval count a row's likely luck, up to this much, as so many pairs' scatter.
_MOST_LUCK = 0.04
_LUCK_FREEDOM = 4

# Two-sided levels for the whole run, shared equally among its benchmarks. The last look gets the
# most, as noisy rows end there.
_EARLY_LOOK = 0.0025
_LAST_LOOK = 0.018
# A row whose pairs agree this well gets more, since chance seldom takes it past the threshold.
_STEADY = 0.04
_STEADY_LOOK = 0.025
_STEADY_SUITE = 30
_STREAK = 0.012  # See `outlasts_streaks`.
# So many standard errors past the threshold, until there are so many pairs. Otherwise a small,
# real change would be a finding whenever its first pairs ran high.
_PAST_THRESHOLD = 1.3
_SETTLED_SIZE = 8

# One-sided levels for ruling out twice the threshold, by number of pairs. The first are stricter,
# because they lean on the likely luck.
_CLEARING = (0.004, 0.007, 0.01, 0.01, 0.02)

# Each further pair costs a start-up, so a row is given up from the first of these if it is going
# nowhere, and from the second unless it may yet be a finding.
_FIRST_GIVING_UP = 6
_PATIENCE = 13
_LEAST_HOPE = 0.09
_MORE = (1, 2, 3, 4, 6, 9, 14)

# An excess that moves a pair's ratio by less is not worth following.
_LEAST_EXCESS = 0.015
_LEAST_SPIKES = 0.05


@dataclass(frozen=True, kw_only=True)
class Estimate:
    """The log of the head's time over the base's, from all pairs so far."""

    change: float
    changes: tuple[float, ...]
    errors: tuple[float, ...]
    weights: tuple[float, ...]
    luck: Luck
    past: PastVariance | None
    fit: Sequence[float]
    """How well each amount of luck fits this row's scatter."""
    means: Means
    """Averaged over the pairs with the weights of `change`, so that the two agree."""
    observed: float
    """The variance of `change` that the pairs' scatter shows."""
    expected: float
    """The variance of `change` that their slices and their likely luck predict."""
    pending: float
    """What the last pair's excess would add, if the next pair shows that it is no stall."""
    recurring: int
    """1 or -1 if an excess keeps coming back on the head or the base, and so counts; else 0."""

    @property
    def pairs(self) -> int:
        return len(self.changes)

    @property
    def error(self) -> float:
        """The standard error for the interval and for clearing, which leans on the prediction."""
        return self.error_after(self.pairs)

    def error_after(self, pairs: int) -> float:
        """What it would be after more pairs like these. A scatter of under 3 foretells little."""
        freedom = (pairs if self.pairs >= 3 else self.pairs) - 1
        variance = shrink(self.observed, freedom, self.expected, _LUCK_FREEDOM)
        return math.sqrt(variance * self.pairs / pairs)

    def chance_of(self, size: float, pairs: int) -> float:
        """That luck alone gives a change of this size, after so many pairs like these."""
        more, shared = pairs - self.pairs, sum(weight**2 for weight in self.weights)
        own = sum((w * error) ** 2 for w, error in zip(self.weights, self.errors, strict=True))
        variances = [own / shared + spread**2 for spread in SPREADS]
        usual = self.error**2 * self.pairs
        fit = [f + fit_of_scatter(usual, more, v) for f, v in zip(self.fit, variances, strict=True)]
        return sum(
            belief * 2 * chance_above(size, 0, math.sqrt(variance * shared * self.pairs / pairs))
            for belief, variance in zip(believed(self.luck.shares, fit), variances, strict=True)
        )

    @property
    def margin(self) -> float:
        """Half of the 95% interval."""
        return t_quantile(0.025, self.pairs - 1 + _LUCK_FREEDOM) * self.error


def estimate(readings: Sequence[PairRatio], luck: Luck, past: PastVariance | None) -> Estimate:
    count = len(readings)
    recurring = _recurring(readings)
    means = [reading.total if recurring else reading.steady for reading in readings]
    changes = tuple(pair.change for pair in means)
    errors = [reading.error for reading in readings]
    # A pair that holds a rare cost looks noisy, and must not count less for it.
    errors = [sum(errors) / count] * count if recurring else errors
    fit = fits(changes, errors, past)
    beliefs = zip(believed(luck.shares, fit), SPREADS, strict=True)
    likely = math.sqrt(sum(belief * min(spread, _MOST_LUCK) ** 2 for belief, spread in beliefs))
    pooled = pool(changes, errors, likely)
    base = math.exp(sum(w * math.log(m.base) for w, m in zip(pooled.weights, means, strict=True)))
    return Estimate(
        change=pooled.mean,
        changes=changes,
        errors=tuple(errors),
        weights=pooled.weights,
        luck=luck,
        past=past,
        fit=fit,
        means=Means(base=base, head=base * math.exp(pooled.mean)),
        observed=pooled.observed,
        expected=pooled.expected,
        pending=0.0 if recurring else readings[-1].excess / count,
        recurring=recurring,
    )


def _excesses(readings: Sequence[PairRatio]) -> list[float]:
    # A cost that fell in two slices of a pair was not cut, and is as much a sign of one.
    uncut = [reading.steady.change - reading.typical for reading in readings]
    return [
        spikes if abs(spikes) > _LEAST_SPIKES else reading.excess
        for spikes, reading in zip(uncut, readings, strict=True)
    ]


def is_even(readings: Sequence[PairRatio]) -> bool:
    return all(abs(excess) <= _LEAST_EXCESS for excess in _excesses(readings[:1]))


def _recurring(readings: Sequence[PairRatio]) -> int:
    """Stalls hit either side now and then. A real cost comes back on one."""
    excesses = _excesses(readings)
    on_head = sum(excess > _LEAST_EXCESS for excess in excesses)
    on_base = sum(excess < -_LEAST_EXCESS for excess in excesses)
    most, fewest = max(on_head, on_base), min(on_head, on_base)
    if most >= max(2, len(readings) / 2) and most > 4 * fewest:
        return 1 if on_head > on_base else -1
    return 0


def last_look(benchmarks: int) -> int:
    """The cap on pairs. Among more benchmarks a finding needs more evidence, so it gets more."""
    return min(32 + round(16 * math.log10(max(benchmarks / 150, 1))), MAX_PAIRS)


def limits(threshold: float) -> tuple[float, float]:
    """The threshold and twice it, as log ratios: swapping the sides mirrors the verdict."""
    return math.log1p(threshold / 100), math.log1p(threshold / 50)


def _clearing_quantile(pairs: int) -> float:
    tail = _CLEARING[min(pairs, len(_CLEARING)) - 1]
    return normal_quantile(tail) if pairs == 1 else t_quantile(tail, pairs - 1 + _LUCK_FREEDOM)


def _level(found: Estimate, pairs: int, benchmarks: int) -> float:
    level = _LAST_LOOK if pairs == last_look(benchmarks) else _EARLY_LOOK
    spread = math.sqrt(max(found.observed, found.expected) * found.pairs)
    steady = spread < _STEADY and abs(found.change) > 2 * spread
    if steady:  # A small suite shows too little of its luck for that.
        return max(_STEADY_LOOK / max(benchmarks, _STEADY_SUITE), level / max(benchmarks, 1))
    return level / max(benchmarks, 1)


def _last_quantile(benchmarks: int) -> float:
    """About the standard errors between a finding and no change, at the last look."""
    return t_quantile(_LAST_LOOK / 2 / max(benchmarks, 1), last_look(benchmarks) - 1)


def outlasts_streaks(pairs: int, suspects: float) -> bool:
    """Where a process is simply fast or slow, one pair in four repeats the same false ratio.

    A streak of those has no scatter, so a change counts only once a streak is unlikely in any of
    the run's `suspects`: the rows that may be of that kind.
    """
    return suspects * 2 * 0.25**pairs <= _STREAK


def _suspects(found: Estimate, benchmarks: int) -> float:
    """How many rows may have two speeds that lie as far apart as this row's change."""
    size = abs(found.change)
    # A suite may hide one. They are mostly a quarter to 3 times apart, and hardly ever beyond 4.
    usual = math.log(1.27) < size < math.log(3.2) or benchmarks < _STEADY_SUITE
    hidden = 0.09 if size > math.log(4) else 1 if usual else 0.35
    # Under half of those that there are show themselves, by a jump of their gap or of twice it.
    shown = sum(size / 1.5 < jump < 2.5 * size for jump in found.luck.jumps)
    steady = found.past.freedom if found.past and found.past.spread < size / 4 else 0
    return (hidden + 2.5 * shown) * 0.5**steady


def is_cleared(found: Estimate, threshold: float, *, if_stall: bool = False) -> bool:
    """Within the threshold, whether or not a pending excess is real, and twice it ruled out."""
    once, twice = limits(threshold)
    if not if_stall and max(abs(found.pending), abs(found.change + found.pending)) > once:
        return False
    size = abs(found.change)
    return size <= once and size + _clearing_quantile(found.pairs) * found.error < twice


def is_finding(found: Estimate, threshold: float, benchmarks: int) -> bool:
    """Beyond the threshold, and no change ruled out."""
    return found.pairs > 1 and _shows(found, found.pairs, threshold, benchmarks)


def _shows(found: Estimate, pairs: int, threshold: float, benchmarks: int) -> bool:
    size, error = abs(found.change), found.error_after(pairs)
    room = _PAST_THRESHOLD * error * (pairs < _SETTLED_SIZE)
    return (
        size > max(limits(threshold)[0] + room, found.margin * error / found.error)
        and outlasts_streaks(pairs, _suspects(found, benchmarks))
        and found.chance_of(size, pairs) < _level(found, pairs, benchmarks)
    )


def is_likely(found: Estimate, threshold: float) -> bool:
    """Large, and beyond the threshold in every pair, though too few to be sure."""
    once, twice = limits(threshold)
    size, sign = abs(found.change), math.copysign(1, found.change)
    agree = all(sign * change > once for change in found.changes)
    agree |= found.pairs > 3 and size - found.margin > once
    wild = found.past is not None and found.past.spread > size / 2
    return agree and size > max(twice, found.margin) and not wild


def pairs_wanted(found: Estimate, threshold: float, benchmarks: int) -> int:
    """How many more pairs like these it takes to make a finding, or to clear the row."""
    once, twice = limits(threshold)
    size, last = abs(found.change), last_look(benchmarks)
    for pairs in (found.pairs + more for more in _MORE if found.pairs + more < last):
        error = found.error_after(pairs)
        if size <= once:
            decided = size + _clearing_quantile(pairs) * error < twice
        else:
            decided = _shows(found, pairs, threshold, benchmarks)
        if decided:
            return pairs - found.pairs
    return max(last - found.pairs, 1)


def pairs_expected(found: Estimate, threshold: float, benchmarks: int) -> float:
    """A large change is soon proven. A small one is mostly chance, and fades."""
    if is_likely(found, threshold):
        return min(pairs_wanted(found, threshold, benchmarks), max(4 - found.pairs, 1)) + 0.2
    real = 1 - 2 * chance_above(abs(found.change), 0, 2 * found.error)
    faded = replace(found, change=found.change * real**4)
    return min(pairs_wanted(faded, threshold, benchmarks), _FIRST_GIVING_UP) + 0.2


def chance_of_finding(found: Estimate, threshold: float, benchmarks: int) -> float:
    """The probability that the row is a finding by the last look, were it measured until then."""
    last = last_look(benchmarks)
    share = min(found.pairs / last, 1)
    error = found.error if found.pairs < 3 else max(found.error, math.sqrt(found.observed))
    needed = _last_quantile(benchmarks) * error * math.sqrt(share)
    size = max(abs(found.change), abs(found.change + found.pending))
    return chance_above(max(needed, limits(threshold)[0]), size, error * math.sqrt(1 - share))


def chance_of_clearing(found: Estimate, threshold: float) -> float:
    """The probability that the row is unchanged before patience runs out, or at the next pair."""
    once, twice = limits(threshold)
    pairs = max(_PATIENCE, found.pairs + 1)
    error = found.error_after(pairs)
    room = min(once, twice - _clearing_quantile(pairs) * error)
    return 1 - chance_above(room, abs(found.change), error * math.sqrt(pairs / found.pairs - 1))


def is_hopeless(found: Estimate, threshold: float, benchmarks: int) -> bool:
    if found.pairs < _FIRST_GIVING_UP:
        return False
    if chance_of_finding(found, threshold, benchmarks) >= _LEAST_HOPE:
        return False
    return found.pairs >= _PATIENCE or chance_of_clearing(found, threshold) < 0.4


def detectable(spread: float, benchmarks: int) -> float:
    """The log ratio that is found 9 times in 10 by the last look, given one pair's spread."""
    last = last_look(benchmarks)
    errors = _last_quantile(benchmarks) + normal_quantile(0.05)  # Some give up.
    return errors * max(spread, SPREADS[3]) / math.sqrt(last)


def fitting_threshold(spread: float) -> int:
    """The least whole threshold at which identical code is usually cleared in good time."""
    twice = (_clearing_quantile(_PATIENCE) + 1) * spread / math.sqrt(_PATIENCE)
    return math.ceil(50 * math.expm1(twice))
