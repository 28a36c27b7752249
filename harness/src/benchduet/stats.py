"""Pure statistics. Nothing here knows of benchmarks, files or verdicts."""

import importlib
import math
import statistics
import threading
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache

# A variance of exactly 0, from a coarse clock or a fake one, has no logarithm and divides nothing.
LEAST_VARIANCE = 1e-12


@dataclass(frozen=True)
class Variance:
    """An estimate, and the degrees of freedom that it rests on. With none, nothing is known."""

    value: float = 0.0
    df: float = 0.0


def sample_variance(values: Sequence[float]) -> Variance:
    if len(values) < 2:
        return Variance()
    mean, df = statistics.fmean(values), len(values) - 1
    return Variance(sum((value - mean) ** 2 for value in values) / df, df)


def pooled(*estimates: Variance) -> Variance:
    """Several estimates of one variance, each weighted by its degrees of freedom."""
    df = sum(it.df for it in estimates)
    return Variance(sum(it.value * it.df for it in estimates) / df, df) if df else Variance()


def summed(parts: Iterable[Variance]) -> Variance:
    """The variance of a sum of independent terms, with Satterthwaite's degrees of freedom."""
    values = [(max(it.value, LEAST_VARIANCE), it.df) for it in parts]
    total = sum(value for value, _ in values)
    return Variance(total, total**2 / sum(value**2 / df for value, df in values))


def import_scipy_early() -> None:
    """In the background. It takes half a second, for which a first verdict would have to wait."""
    threading.Thread(target=importlib.import_module, args=["scipy.special"]).start()


def fit_prior(estimates: Sequence[Variance], most_df: float) -> Variance:
    """The scaled inverse chi-squared distribution from which the true variances were drawn.

    It matches the mean and variance of their logarithms, as in Smyth (2004), "Linear models and
    empirical Bayes methods", section 6.2. The error of the fitted scale is added to the spread,
    so that a few estimates give a weak prior.
    """
    from scipy.special import digamma, polygamma

    def bias(df: float) -> float:
        return float(digamma(df / 2)) - math.log(df / 2)

    @lru_cache
    def trigamma(df: float) -> float:
        return float(polygamma(1, df / 2))

    logs = [math.log(max(it.value, LEAST_VARIANCE)) - bias(it.df) for it in estimates]
    by_chance = statistics.fmean(trigamma(it.df) for it in estimates)
    between = max(sample_variance(logs).value - by_chance, trigamma(most_df))
    spread = between + (between + by_chance) / len(logs)
    low, high = 0.0, most_df
    while high - low > 0.01:  # Bisection, which spares importing scipy.optimize.
        middle = (low + high) / 2
        low, high = (middle, high) if trigamma(middle) > spread else (low, middle)
    return Variance(math.exp(statistics.fmean(logs) + bias(high)), high)


def shrink(observed: float, df: float, prior: float, prior_df: float) -> float:
    """A variance pulled toward a prior one, each counted by its degrees of freedom."""
    return (df * observed + prior_df * prior) / (df + prior_df)


@lru_cache(maxsize=4096)
def t_quantile(tail: float, df: float) -> float:
    """The value that Student's t exceeds with probability `tail`."""
    from scipy.special import stdtrit  # A tenth of the import time of scipy.stats.

    return -float(stdtrit(df, tail))


def normal_quantile(tail: float) -> float:
    """The value that a standard normal variable exceeds with probability `tail`."""
    return -statistics.NormalDist().inv_cdf(tail)


def log_limits(threshold: float) -> tuple[float, float]:
    """A threshold in percent and twice it, as log ratios, which mirror when the sides swap."""
    return math.log1p(threshold / 100), math.log1p(threshold / 50)


def thin(values: Sequence[float], most: int) -> tuple[float, ...]:
    """At most `most` of the values, evenly spaced and in order."""
    count = min(most, len(values))
    return tuple(values[index * len(values) // count] for index in range(count))
