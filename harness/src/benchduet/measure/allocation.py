"""What a benchmark's pairs cost, and which benchmarks are worth another."""

import statistics
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import zip_longest
from typing import TypeVar

from benchduet.ids.canonical import without_parameters
from benchduet.measure.case import Case
from benchduet.model import FINDINGS
from benchduet.stats import log_limits

_T = TypeVar("_T")

# The seconds of a trial, until one has been seen, and then how many of the latest are averaged.
_USUAL_TRIAL = 0.3
_LATEST = 20
# The pairs expected of a row that has had none, and of any row: a first impression mostly fades.
_USUAL_PAIRS = 2
_MOST_PAIRS_EXPECTED = 6
# The seconds that profiling adds to a benchmark's set-up.
_PROFILE = 0.3

DEAR = 4
"""A trial is dear if it takes so many times a usual one, or so many fair shares of the budget."""
# A row is never capped before it has had so many seconds, and two pairs to show its noise.
_SECONDS_BEFORE_CAP = 60
_PAIRS_BEFORE_CAP = 2
# The most pairs that a dear row's verdict may take. A finding is worth more than `unchanged`.
_CAP_TO_CLEAR = 6
_CAP_TO_FIND = 24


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
        return statistics.fmean(self._seen[-_LATEST:]) if self._seen else _USUAL_TRIAL

    def dear(self, cases: Sequence[Case]) -> set[str]:
        """The ids of those that cost far more than is usual among `cases`."""
        usual = statistics.median_low(map(self, cases)) if cases else 0
        return {case.id for case in cases if self(case) > DEAR * usual}

    def of_profiles(self, cases: Iterable[Case]) -> float:
        """Of those that are findings, or look like becoming ones."""
        moving = [c for c in cases if c.judgement.verdict in FINDINGS or c.judgement.likely]
        return sum(profile_seconds(self(case)) for case in moving)

    def to_finish(self, cases: Sequence[Case], start_seconds: float, slots: int) -> float:
        pending = [case for case in cases if case.pending]
        seconds = [_pairs_expected(case) * self(case) for case in pending]
        profiles = self.of_profiles(cases)
        rounds = max(map(_pairs_expected, pending), default=0) + bool(profiles)
        work = max((sum(seconds) + profiles) / slots, max(seconds, default=0))
        return work + rounds * start_seconds


def profile_seconds(trial_seconds: float) -> float:
    """About how long a profile takes: half of a trial is set-up, which it repeats."""
    return _PROFILE + trial_seconds / 2


def _pairs_expected(case: Case) -> int:
    if not case.readings.timings:
        return _USUAL_PAIRS
    return min(case.judgement.pairs_wanted, _MOST_PAIRS_EXPECTED)


def is_capped(case: Case) -> bool:
    """Whether a dear row's verdict is too far off to wait for. A large change never is."""
    found, pairs = case.judgement, len(case.readings.timings)
    if pairs < max(_PAIRS_BEFORE_CAP, case.min_pairs):
        return False
    if sum(case.readings.seconds) < _SECONDS_BEFORE_CAP:
        return False
    if not found.estimate or case.wants_instruments or case.wants_numbers:
        return False
    size, (once, twice) = abs(found.estimate.change), log_limits(case.threshold)
    cap = _CAP_TO_CLEAR if size <= once else _CAP_TO_FIND
    return size <= twice and pairs + found.pairs_wanted > cap


def in_turn(lists: Iterable[Iterable[_T]]) -> list[_T]:
    """The first of each, then the second of each, and so on."""
    return [it for turn in zip_longest(*lists) for it in turn if it is not None]


def worth_a_pair(
    cases: Sequence[Case], cost_of: Callable[[Case], float], seconds: float, start_seconds: float
) -> list[Case]:
    """Those of `cases` that the time left can decide, in their order.

    Likely findings have the first claim on it, and then the rows that may run edited code. Among
    equals, the verdicts that cost least go first.
    """

    def rank(case: Case) -> tuple[bool, bool, float]:
        found = case.judgement
        return not found.likely, case.prior.untouched, cost_of(case) * found.pairs_wanted

    chosen: set[str] = set()
    cost, rounds = 0.0, 1
    for case in sorted(cases, key=rank):
        wanted = case.judgement.pairs_wanted
        # The first gets a pair even if it cannot be finished, since it may need fewer after that.
        for needed in (wanted,) if chosen else (wanted, 1):
            more = cost + cost_of(case) * needed
            if more + start_seconds * max(rounds, needed) <= seconds:
                chosen.add(case.id)
                cost, rounds = more, max(rounds, needed)
                break
    return [case for case in cases if case.id in chosen]
