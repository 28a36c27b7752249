"""The rule for saved results, where the machine's drift between runs hides small changes.

Errors are on the log of the ratio. Nothing here imports scipy, which would cost `compare` more
time than reading two 40 MB files does.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist, fmean, median, median_low, variance

from benchduet.model import Timing, Verdict
from benchduet.notes import Note, NoteCode

FEWEST_ROUNDS = 3
FEWEST_ROWS = 8
"""With fewer, the spread of the rows' ratios says too little about the drift."""

_ALPHA = 0.05
_TAIL = 8  # Degrees of freedom at most: drift comes in bursts, so its tails are not normal.
_MAD_EFFICIENCY = 0.37
_BORROWED = 4  # Degrees of freedom that a row's variance takes from the other rows.
_MANY_ROUNDS = 10
_WIDEST = math.log(1e6)
_MOST_DRIFT = math.log(3)
"""Identical code has been seen to move 1.9 times on one shared machine, and 2.4 times within a pool
of hosted runners. Rows that spread further than that really changed."""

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
        freedom = min(_TAIL, _MAD_EFFICIENCY * self.rows)
        scale = self.spread / critical_t(0.5, freedom)
        return max(self.assumed, min(critical_t(alpha, freedom) * scale, _MOST_DRIFT))


@dataclass(frozen=True, kw_only=True)
class Decision:
    verdict: Verdict
    ratio: float
    interval: tuple[float, float] | None = None
    notes: tuple[Note, ...] = ()


def critical_t(alpha: float, freedom: float) -> float:
    """Student's two-sided quantile, by Wallace's approximation, which is wide in the far tail."""
    if freedom == 1:
        return 1 / math.tan(math.pi * alpha / 2)
    if freedom == 2:
        return (1 - alpha) * math.sqrt(2 / (alpha * (2 - alpha)))
    z = -NormalDist().inv_cdf(alpha / 2) * (8 * freedom + 3) / (8 * freedom + 1)
    return math.sqrt(freedom * math.expm1(z * z / freedom))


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
        assumed=math.log1p(threshold / 100),
    )


def decide(base: Runs, head: Runs, drift: Drift, threshold: float) -> Decision:
    ratio = centre(head) / centre(base)
    below, above = _errors(base, head, drift, _ALPHA)
    low, high = ratio / math.exp(below), ratio * math.exp(above)
    limit = threshold / 100

    def decided(verdict: Verdict, *notes: Note) -> Decision:
        return Decision(verdict=verdict, ratio=ratio, interval=(low, high), notes=notes)

    if abs(ratio - 1) <= limit:
        if low > 1 - 2 * limit and high < 1 + 2 * limit:
            return decided(Verdict.UNCHANGED)
        return decided(Verdict.INCONCLUSIVE, NoteCode.NOT_RULED_OUT(percent=2 * threshold))
    slower, faster = (head, base) if ratio > 1 else (base, head)
    if _stalled(slower, centre(faster) * (1 + limit)):
        note = NoteCode.ONE_SLOW_ROUND(side="head" if ratio > 1 else "base")
        return decided(Verdict.INCONCLUSIVE, note)
    alpha = _ALPHA / max(drift.rows, 1)
    below, above = _errors(base, head, drift, alpha)
    size = abs(math.log(ratio))
    shifted = min(size, _shift_of_every_round(slower, faster)) > drift.bound(alpha) + limit
    if shifted or size > (below if ratio > 1 else above):
        verdict = Verdict.WORSENED if ratio > 1 else Verdict.IMPROVED
        slow, fast = slower[-1].median, faster[-1].median
        if slow and fast and slow < fast * (1 + limit / 2):
            return decided(verdict, NoteCode.SLOWEST_ROUNDS())
        return decided(verdict)
    return decided(Verdict.INCONCLUSIVE, NoteCode.WITHIN_NOISE())


def _errors(base: Runs, head: Runs, drift: Drift, alpha: float) -> tuple[float, float]:
    """How far the true log ratio may lie below and above the estimate."""
    if freedom := len(base) + len(head) - 2:
        own = _pooled_variance(base, head)
        borrowed = min(_BORROWED, freedom * (drift.rows - 1))
        blended = (freedom * own + borrowed * (drift.run_variance or 0)) / (freedom + borrowed)
        # Runs that agree by chance are still no more exact than their own rounds.
        inner = median(_inner_error(run) for run in (*base, *head)) ** 2
        error = math.sqrt(max(own, blended, inner) * (1 / len(base) + 1 / len(head)))
        return (min(_WIDEST, critical_t(alpha, freedom + borrowed) * error),) * 2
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
    error = critical_t(alpha, max(_rounds(run) - 1, 2)) * _inner_error(run)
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
