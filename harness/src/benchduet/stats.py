"""Pure statistics. Nothing here knows of benchmarks, files or verdicts."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache


@lru_cache(maxsize=4096)
def t_quantile(tail: float, freedom: float) -> float:
    """The value that Student's t exceeds with probability `tail`."""
    from scipy.special import stdtrit  # A tenth of the import time of scipy.stats.

    return -float(stdtrit(freedom, tail))


def normal_quantile(tail: float) -> float:
    """The value that a standard normal variable exceeds with probability `tail`."""
    return -statistics.NormalDist().inv_cdf(tail)


def chance_above(limit: float, mean: float, deviation: float) -> float:
    """The probability that a normal variable exceeds `limit`."""
    if deviation <= 0:
        return float(mean > limit)
    return math.erfc((limit - mean) / deviation / math.sqrt(2)) / 2


def shrink(observed: float, freedom: float, prior: float, prior_freedom: float) -> float:
    """A variance pulled toward a prior one, each counted by its degrees of freedom."""
    return (freedom * observed + prior_freedom * prior) / (freedom + prior_freedom)


@dataclass(frozen=True, kw_only=True)
class Pooled:
    mean: float
    weights: tuple[float, ...]
    """They sum to 1."""
    observed: float
    """The variance of the mean that the values' scatter shows; 0 for a single value."""
    expected: float
    """The variance of the mean that their own errors and the least spread predict."""


def pool(values: Sequence[float], errors: Sequence[float], least_spread: float) -> Pooled:
    """The random-effects mean of values that each have a standard error.

    `observed` is the variance of Hartung and Knapp, which keeps a t test honest on few values.
    """
    count = len(values)
    own = [error**2 for error in errors]
    plain = sum(values) / count
    scatter = sum((value - plain) ** 2 for value in values) / max(count - 1, 1)
    between = max(scatter - sum(own) / count, least_spread**2)
    precisions = [1 / (variance + between) for variance in own]
    total = sum(precisions)
    weights = tuple(precision / total for precision in precisions)
    mean = sum(weight * value for weight, value in zip(weights, values, strict=True))
    squares = sum(w * (value - mean) ** 2 for w, value in zip(weights, values, strict=True))
    return Pooled(
        mean=mean,
        weights=weights,
        observed=squares / max(count - 1, 1),
        expected=1 / sum(1 / (variance + least_spread**2) for variance in own),
    )


def thin(values: Sequence[float], most: int) -> tuple[float, ...]:
    """At most `most` of the values, evenly spaced and in order."""
    count = min(most, len(values))
    return tuple(values[index * len(values) // count] for index in range(count))


def log_limits(threshold: float) -> tuple[float, float]:
    """A threshold in percent and twice it, as log ratios, which mirror when the sides swap."""
    return math.log1p(threshold / 100), math.log1p(threshold / 50)
