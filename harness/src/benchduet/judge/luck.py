"""How far the ratios of two processes stray by luck alone, learnt from a suite's own rows.

A row's few pairs say little about its luck, but the rows together show which amounts are common.
The chance of a false ratio is averaged over the amounts that fit both.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise

from benchduet.model import PastVariance

SPREADS = (0.002, 0.004, 0.008, 0.016, 0.032, 0.064, 0.13, 0.26, 0.52)
"""The amounts that are told apart: the standard deviation of a pair's log ratio, sampling aside."""
# What is assumed of a suite that has shown nothing yet, and how many rows that counts for.
_USUAL = (0.06, 0.12, 0.24, 0.3, 0.16, 0.06, 0.03, 0.02, 0.01)
_USUAL_ROWS = 4
_ROUNDS = 6
_LEAST_JUMP = 0.06


@dataclass(frozen=True)
class Luck:
    shares: tuple[float, ...] = _USUAL
    """Of the rows, for each of `SPREADS`."""
    jumps: tuple[float, ...] = ()
    """For each row whose processes seem to run at two speeds, how far its pairs lie apart."""


def fits(
    changes: Sequence[float], errors: Sequence[float], past: PastVariance | None
) -> list[float]:
    """The log likelihood of each of `SPREADS`, from the scatter alone: the mean may be anything."""
    found = []
    for spread in SPREADS:
        precisions = [1 / (error**2 + spread**2) for error in errors]
        total = sum(precisions)
        mean = sum(p * change for p, change in zip(precisions, changes, strict=True)) / total
        squares = sum(
            p * (change - mean) ** 2 for p, change in zip(precisions, changes, strict=True)
        )
        fit = (sum(map(math.log, precisions)) - math.log(total) - squares) / 2
        if past:
            fit += fit_of_scatter(past.spread**2, past.freedom, len(errors) / total)
        found.append(fit)
    return found


def fit_of_scatter(observed: float, freedom: float, variance: float) -> float:
    return -freedom * (math.log(variance) + observed / variance) / 2


def believed(shares: Sequence[float], fit: Sequence[float]) -> list[float]:
    """The probability of each of `SPREADS`, for one row."""
    best = max(fit)
    weights = [share * math.exp(each - best) for share, each in zip(shares, fit, strict=True)]
    total = sum(weights)
    return [weight / total for weight in weights]


def jump_in(changes: Sequence[float], errors: Sequence[float]) -> float:
    """The widest gap between the pairs, if they lie in tight clusters: at most three, far apart."""
    gaps = sorted(b - a for a, b in pairwise(sorted(changes)))
    if not gaps or gaps[-1] < max(_LEAST_JUMP, 6 * math.hypot(max(errors), SPREADS[3])):
        return 0.0
    between = [gap for gap in gaps[-2:] if gap > 0.7 * gaps[-1]]
    return gaps[-1] if sum(gaps[: -len(between)]) < gaps[-1] / 3 else 0.0


def learn_luck(rows: Iterable[tuple[Sequence[float], float]]) -> Luck:
    """From the `fits` and the jump of each row that has a scatter, by expectation maximisation."""
    rows = list(rows)
    shares: Sequence[float] = _USUAL
    for _ in range(_ROUNDS if rows else 0):
        counts = zip(*(believed(shares, fit) for fit, _ in rows), strict=True)
        shares = [
            (sum(count) + _USUAL_ROWS * usual) / (len(rows) + _USUAL_ROWS)
            for count, usual in zip(counts, _USUAL, strict=True)
        ]
    return Luck(tuple(shares), tuple(jump for _, jump in rows if jump))
