"""The rule for saved results, where the machine's drift between runs hides small changes.

Errors are on the log of the ratio.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean, median, median_low, variance

from benchduet.model import Timing, Verdict
from benchduet.notes import Note, NoteCode
from benchduet.stats import log_limits, shrink, t_quantile

FEWEST_ROUNDS = 3
FEWEST_ROWS = 8
"""With fewer, the spread of the rows' ratios says too little about the drift."""

ALPHA = 0.05
"""The chance of a false finding among all rows, and of an interval that misses."""

_MOST_FREEDOM = 8
"""Of the drift's t distribution. Drift comes in bursts, so its tails are not normal."""
_MAD_EFFICIENCY = 0.37
"""The degrees of freedom that each row gives a median absolute deviation."""
_BORROWED = 4
"""The degrees of freedom that a row's variance takes from the other rows."""
_MANY_ROUNDS = 10
"""With fewer, the fastest round and the median are themselves unsteady."""
_WIDEST = math.log(1e6)
"""Keeps an interval within what a report may hold."""
_MOST_DRIFT = math.log(3)
"""Load and the choice of runner move identical code by less than this, so more is a real change."""

Runs = Sequence[Timing]
"""One benchmark on one side: a timing from each saved run."""


@dataclass(frozen=True, kw_only=True)
class Drift:
    """How far the rows' ratios move when the code does not change."""

    rows: int
    shift: float = 0.0
    """The median row's log ratio."""
    spread: float | None = None
    """Its scale across rows, or None where there are too few."""
    run_variance: float | None = None
    """A typical row's variance from run to run, where runs were repeated."""
    assumed: float = 0.0
    """What is allowed for when single runs cannot show it: a shift of all rows together."""

    def bound(self, alpha: float) -> float:
        if self.spread is None:
            return self.assumed
        freedom = min(_MOST_FREEDOM, _MAD_EFFICIENCY * self.rows)
        scale = self.spread / t_quantile(0.25, freedom)
        return max(self.assumed, min(t_quantile(alpha / 2, freedom) * scale, _MOST_DRIFT))


@dataclass(frozen=True, kw_only=True)
class Decision:
    verdict: Verdict
    ratio: float
    interval: tuple[float, float] | None = None
    notes: tuple[Note, ...] = ()


def centre(runs: Runs) -> float:
    """The geometric mean, which one slow run moves less than it does the plain one."""
    return runs[0].mean if len(runs) == 1 else math.exp(fmean(_logs(runs)))


def has_enough_rounds(runs: Runs) -> bool:
    return sum(FEWEST_ROUNDS if run.rounds is None else run.rounds for run in runs) >= FEWEST_ROUNDS


def estimate_drift(rows: Sequence[tuple[Runs, Runs]], threshold: float) -> Drift:
    changes = [math.log(centre(head) / centre(base)) for base, head in rows]
    shift = median(changes) if changes else 0.0
    spread = None
    if len(rows) >= FEWEST_ROWS:
        # When half of the rows really changed, the median lies between the two groups.
        spread = min(median(abs(it - shift) for it in changes), median_low(map(abs, changes)))
    # The median of sample variances is below the true one, by Wilson and Hilferty's factor.
    variances = [
        _pooled_variance(base, head) / (1 - 2 / (9 * freedom)) ** 3
        for base, head in rows
        if (freedom := len(base) + len(head) - 2)
    ]
    return Drift(
        rows=len(rows),
        shift=shift,
        spread=spread,
        run_variance=median(variances) if variances else None,
        assumed=log_limits(threshold)[0],
    )


def decide(base: Runs, head: Runs, drift: Drift, threshold: float) -> Decision:
    """Swapping the sides turns `worsened` into `improved`, and changes no other verdict."""
    ratio = centre(head) / centre(base)
    below, above = _errors(base, head, drift, ALPHA)
    interval = ratio / math.exp(below), ratio * math.exp(above)

    def decided(verdict: Verdict, *notes: Note) -> Decision:
        return Decision(verdict=verdict, ratio=ratio, interval=interval, notes=notes)

    once, twice = log_limits(threshold)
    slower, faster = (head, base) if ratio > 1 else (base, head)
    size = math.log(centre(slower) / centre(faster))
    if size <= once or math.isclose(size, once):
        if all(abs(math.log(end)) < twice for end in interval):
            return decided(Verdict.UNCHANGED)
        return decided(Verdict.INCONCLUSIVE, NoteCode.NOT_RULED_OUT(percent=2 * threshold))
    if _stalled(slower, centre(faster) * math.exp(once)):
        note = NoteCode.ONE_SLOW_ROUND(side="head" if ratio > 1 else "base")
        return decided(Verdict.INCONCLUSIVE, note)
    alpha = ALPHA / max(drift.rows, 1)
    noise = _errors(faster, slower, drift, alpha)[0]
    shifted = min(size, _shift_of_every_round(slower, faster)) > drift.bound(alpha) + once
    if size <= noise and not shifted:
        return decided(Verdict.INCONCLUSIVE, NoteCode.WITHIN_NOISE())
    verdict = Verdict.WORSENED if ratio > 1 else Verdict.IMPROVED
    slow, fast = slower[-1].median, faster[-1].median
    if slow and fast and math.log(slow / fast) < once / 2:
        return decided(verdict, NoteCode.SLOWEST_ROUNDS())
    return decided(verdict)


def _errors(base: Runs, head: Runs, drift: Drift, alpha: float) -> tuple[float, float]:
    """How far the true log ratio may lie below and above the estimate."""
    if freedom := len(base) + len(head) - 2:
        own = _pooled_variance(base, head)
        borrowed = min(_BORROWED, freedom * (drift.rows - 1))
        blended = shrink(own, freedom, drift.run_variance or 0, borrowed)
        # Runs that agree by chance are still no more exact than their own rounds.
        inner = median(_inner_error(run) for run in (*base, *head)) ** 2
        error = math.sqrt(max(own, blended, inner) * (1 / len(base) + 1 / len(head)))
        margin = min(_WIDEST, t_quantile(alpha / 2, freedom + borrowed) * error)
        return margin, margin
    # A side that saved only its mean is taken to be as unsteady as the other.
    base_below, base_above = _inner_errors(base[0] if _has_spread(base[0]) else head[0], alpha)
    head_below, head_above = _inner_errors(head[0] if _has_spread(head[0]) else base[0], alpha)
    between = drift.bound(alpha)

    def combined(down: float, up: float) -> float:
        # Past a halving, stalls make the error, and a sum of squares would drown the drift in it.
        stalls = down > math.log(2)
        error = down + math.hypot(between, up) if stalls else math.hypot(between, down, up)
        return min(_WIDEST, error)

    return combined(head_below, base_above), combined(base_below, head_above)


def _has_spread(run: Timing) -> bool:
    return run.stddev is not None or run.max is not None


def _rounds(run: Timing) -> float:
    """Where they were not saved: pytest-benchmark's default of one second, and five at least."""
    return run.rounds or max(5, 1 / run.mean)


def _inner_error(run: Timing) -> float:
    """The mean's relative standard error, or else what the slowest round alone adds to it."""
    if run.stddev is not None:
        return run.stddev / run.mean / math.sqrt(_rounds(run))
    return max(0, (run.max or 0) / run.mean - 1) / _rounds(run)


def _inner_errors(run: Timing, alpha: float) -> tuple[float, float]:
    """A few stalls can raise a mean manyfold, so the truth may lie much further below it."""
    error = t_quantile(alpha / 2, max(_rounds(run) - 1, 2)) * _inner_error(run)
    fastest = min(0.5, (run.min or run.mean / 100) / run.mean)
    return -math.log(max(1 - error, fastest)), math.log1p(error)


def _shift_of_every_round(slower: Runs, faster: Runs) -> float:
    """The fastest slow round against the typical fast one, which stalls leave alone."""
    slow, fast = slower[0], faster[0]
    if len(slower) + len(faster) > 2 or min(slow.rounds or 0, fast.rounds or 0) < _MANY_ROUNDS:
        return 0.0
    return math.log(slow.min / fast.median) if slow.min and fast.median else 0.0


def _stalled(runs: Runs, limit: float) -> bool:
    """Whether a single run's mean, without its slowest round, is within the limit."""
    run = runs[0]
    if len(runs) > 1 or not run.max or run.max < 2 * run.mean:
        return False
    rounds = _rounds(run)
    return rounds > 1 and (run.mean * rounds - run.max) / (rounds - 1) <= limit


def _logs(runs: Runs) -> list[float]:
    return [math.log(run.mean) for run in runs]


def _pooled_variance(base: Runs, head: Runs) -> float:
    squares = sum(variance(_logs(runs)) * (len(runs) - 1) for runs in (base, head) if len(runs) > 1)
    return squares / (len(base) + len(head) - 2)
