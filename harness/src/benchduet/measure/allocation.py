"""Shares a short budget among the benchmarks, and says how long the rest will take."""

import math
import statistics
from collections.abc import Callable, Iterable, Mapping, Sequence

from benchduet.ids.canonical import without_parameters
from benchduet.measure.case import Case
from benchduet.model import FINDINGS

_UNKNOWN = 0.3
_USUAL_PAIRS = 1.4  # For a row that has had none.
_PROFILE = 0.3


class Costs:
    """The seconds of a benchmark's next trial: by its last, an earlier run's, or its siblings'."""

    def __init__(self, earlier: Mapping[str, float]) -> None:
        self._earlier = earlier
        self._by_test: dict[str, float] = {}
        self._seen: list[float] = []

    def note(self, case: Case) -> None:
        self._by_test[without_parameters(case.id)] = case.last_seconds
        self._seen.append(case.last_seconds)

    def __call__(self, case: Case) -> float:
        known = case.last_seconds or self._earlier.get(case.id)
        return known or self._by_test.get(without_parameters(case.id)) or self._typical()

    def _typical(self) -> float:
        return statistics.fmean(self._seen[-20:]) if self._seen else _UNKNOWN

    def of_profiles(self, cases: Iterable[Case]) -> float:
        """Of those that are findings, or look like becoming ones."""
        moving = [c for c in cases if c.judgement.verdict in FINDINGS or c.judgement.likely]
        return sum(_PROFILE + self(case) / 2 for case in moving)

    def to_finish(self, cases: Sequence[Case], start_seconds: float, slots: int) -> float:
        pairs = [
            (case.judgement.pairs_expected if case.readings.timings else _USUAL_PAIRS, self(case))
            for case in cases
            if case.pending
        ]
        profiles = self.of_profiles(cases)
        # Of many undecided rows, one takes longer than it looks.
        most = max((count + math.log10(len(pairs)) for count, _ in pairs), default=0)
        rounds = most + bool(profiles)
        work = sum(count * cost for count, cost in pairs) + profiles
        longest = max((count * cost for count, cost in pairs), default=0)
        return max(work / slots, longest) + rounds * start_seconds


def worth_a_pair(
    cases: Sequence[Case], cost_of: Callable[[Case], float], seconds: float, start_seconds: float
) -> list[Case]:
    """Those of `cases` whose verdicts the time left can most likely change, in their order."""

    def value(case: Case) -> float:
        promise = case.judgement.promise if case.wants_timing else 1
        return promise / max(cost_of(case) * case.judgement.pairs_wanted, 1e-3)

    chosen: set[str] = set()
    cost, rounds = 0.0, 1
    for case in sorted(cases, key=value, reverse=True):
        wanted = case.judgement.pairs_wanted
        for needed in (wanted,) if chosen else (wanted, 1):
            more = cost + cost_of(case) * needed
            if more + start_seconds * max(rounds, needed) <= seconds:
                chosen.add(case.id)
                cost, rounds = more, max(rounds, needed)
                break
    return [case for case in cases if case.id in chosen]
