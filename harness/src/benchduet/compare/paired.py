"""Decides a benchmark from its pairs of processes."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from benchduet.model import PairTiming, Timing, Verdict

MAX_PAIRS = 16


@dataclass(frozen=True, kw_only=True)
class Judgement:
    verdict: Verdict | None
    """`None` asks for another pair."""
    ratio: float | None = None
    interval: tuple[float, float] | None = None
    ratios: tuple[float, ...] = ()
    notes: tuple[str, ...] = ()
    promise: float = 0.0


def judge_pairs(
    pairs: Sequence[PairTiming], *, threshold: float, benchmarks: int, final: bool = False
) -> Judgement:
    from scipy.special import stdtrit

    logs = [math.log(sum(p.head) / sum(p.base)) for p in pairs if sum(p.base) and sum(p.head)]
    n = len(logs)
    if not n:
        return Judgement(verdict=Verdict.INCONCLUSIVE if final or pairs else None)
    mean, limit = statistics.fmean(logs), math.log1p(threshold / 100)
    error = math.sqrt((4 * 0.025**2 + sum((d - mean) ** 2 for d in logs)) / (n + 3) / n)
    verdict = Verdict.INCONCLUSIVE if final or len(pairs) >= MAX_PAIRS else None
    if abs(mean) < limit and abs(mean) + stdtrit(n + 3, 0.98) * error < 2 * limit:
        verdict = Verdict.UNCHANGED
    elif n > 2 and abs(mean) > max(limit, -stdtrit(n + 3, 0.01 / benchmarks) * error):
        verdict = Verdict.WORSENED if mean > 0 else Verdict.IMPROVED
    half = stdtrit(n + 3, 0.975) * error
    return Judgement(
        verdict=verdict,
        ratio=math.exp(mean),
        interval=(math.exp(mean - half), math.exp(mean + half)),
        ratios=tuple(map(math.exp, logs)),
        promise=0.5,
    )


def slices_suffice(pair: PairTiming, *, threshold: float) -> bool:
    return len(pair.base) >= 16


def summarise(pairs: Sequence[PairTiming], side: Literal["base", "head"]) -> Timing:
    times = [time for pair in pairs for time in getattr(pair, side)]
    return Timing(mean=statistics.fmean(times), min=min(times), max=max(times))
