"""Judges the time inside an edited function, as unit tests gave it. docs/edited.md states how."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import fmean, geometric_mean

from benchduet.judge import rule
from benchduet.judge.rule import Criteria, Prior
from benchduet.model import FINDINGS, SHORTEST, Edited, Verdict
from benchduet.stats import log_limits
from benchduet.worker.messages import ANY_FUNCTION, TimeInside, UnitTestTimes

PairOfRuns = tuple[Mapping[str, UnitTestTimes], Mapping[str, UnitTestTimes]]
"""The base's and the head's times, by test."""

FLOOR = 1e-4
"""Seconds. Less than this cannot be judged, and a smaller difference is no change."""
# Both times are raised by so many floors, so that a rise of 25% must exceed one floor as well.
_PADDING = 4
# Work has moved if at least this share of a change is undone around it, in this share of the pairs.
_UNDONE = 0.5
_PAIRS_UNDONE = 7 / 8
# Fewer calls than these, more or less, say nothing of where a function's work went.
_LEAST_CALLS = 5
# A finding waits for so many pairs. It waits for the larger number while it looks like work that
# moved, or while the standard error of its size is above this.
_LEAST_PAIRS = 4
_PAIRS_IN_DOUBT = 8
_ROUGH = 0.05

_BRIEF = "its tests spend too little time in it"
_ONE_SIDED = "its tests call it on one side only"
_MOVED = "work only moved between it and the code around it"
_UNSURE = "the pairs that there was time for did not settle it"


@dataclass(frozen=True)
class Sample:
    """One function's time in some of its tests, for each pair that ran them all."""

    function: str
    tests: tuple[str, ...]
    pairs: Sequence[PairOfRuns]
    with_waiting: bool = False

    def _total(self, run: Mapping[str, UnitTestTimes]) -> TimeInside:
        each = [run[test].inside.get(self.function, TimeInside()) for test in self.tests]
        waiting = sum(it.waiting for it in each)
        seconds = sum(it.seconds for it in each) + (waiting if self.with_waiting else 0)
        return TimeInside(seconds, sum(it.overhead for it in each), waiting)

    @cached_property
    def times(self) -> list[tuple[TimeInside, TimeInside]]:
        return [(self._total(base), self._total(head)) for base, head in self.pairs]

    @property
    def differences(self) -> list[float]:
        return [head.seconds - base.seconds for base, head in self.times]

    @property
    def is_brief(self) -> bool:
        """On both sides it is below the floor, or below the timer's own cost."""
        return all(
            min(it.seconds for it in side) < max(FLOOR, min(it.overhead for it in side))
            for side in zip(*self.times, strict=True)
        )

    @property
    def is_one_sided(self) -> bool:
        """A side never calls it, so any change is in a caller or in a cache."""
        return not all(
            any(self.function in run[test].inside for run in side for test in self.tests)
            for side in zip(*self.pairs, strict=True)
        )

    @property
    def waits(self) -> bool:
        """On a side, it always spends longer in `await` than it runs."""
        return any(
            all(it.waiting > max(FLOOR, it.seconds) for it in side)
            for side in zip(*self.times, strict=True)
        )

    @cached_property
    def changes(self) -> list[float]:
        """The timer's cost is known only roughly, so where it differs it raises the floor."""
        changes = []
        for base, head in self.times:
            padding = _PADDING * (FLOOR + abs(head.overhead - base.overhead))
            changes.append(math.log((head.seconds + padding) / (base.seconds + padding)))
        return changes

    @property
    def parts(self) -> list["Sample"]:
        """One for each test that can be judged alone. A change may show only on some inputs."""
        parts = [replace(self, tests=(test,)) for test in self.tests]
        return [it for it in parts if len(parts) > 1 and not (it.is_brief or it.is_one_sided)]

    def share_undone(self, whole: "Sample") -> float:
        """The share of pairs in which its change is undone around it.

        That is in the rest of `whole`, in the other edited functions, or elsewhere in its tests.
        """
        in_tests = [
            sum(head[test].seconds - base[test].seconds for test in self.tests)
            for base, head in self.pairs
        ]
        around = whole.differences, replace(self, function=ANY_FUNCTION).differences, in_tests
        change = fmean(self.differences)
        return max(
            fmean(
                (own - wider) * change > _UNDONE * change**2
                for own, wider in zip(self.differences, differences, strict=True)
            )
            for differences in around
        )


def unless_calls_moved(
    finding: Edited, own: tuple[float, float], in_all: tuple[float, float]
) -> Edited:
    """Given each side's Python calls inside it, and inside all the edited functions.

    Counts show work that moved where the other functions' times are too noisy to.
    """
    sign = 1 if finding.verdict is Verdict.WORSENED else -1
    change, overall = (sign * (head - base) for base, head in (own, in_all))
    if change > max(_LEAST_CALLS, _UNDONE * min(own)) and change - overall > _UNDONE * change:
        return replace(finding, verdict=Verdict.INCONCLUSIVE, reason=_MOVED, evidence=())
    return finding


def judge_functions(
    samples: Iterable[tuple[Edited, Sample]], threshold: float, functions: int, *, final: bool
) -> list[Edited]:
    """One with no verdict asks for another pair. `functions` share the budget for false alarms."""
    samples = list(samples)
    timed = [it for _, whole in samples if not whole.is_brief for it in whole.parts or [whole]]
    prior = Prior(suite=rule.suite_prior((it.changes, Prior()) for it in timed))
    # Half of a function's share is for its tests together, and half for each alone.
    criteria = Criteria(threshold=threshold, tests=2 * functions)

    def judge(edited: Edited, whole: Sample) -> Edited:
        """A long wait would hide a change in a coroutine's own work, so that is judged first."""
        own = _Judge(whole, criteria, prior, final).judge(edited)
        if own.verdict in FINDINGS or not whole.waits:
            return own
        both = _Judge(replace(whole, with_waiting=True), criteria, prior, final).judge(edited)
        return own if own.verdict is None and both.verdict not in FINDINGS else both

    return [judge(*sample) for sample in samples]


@dataclass(frozen=True)
class _Judge:
    whole: Sample
    criteria: Criteria
    prior: Prior
    final: bool

    def judge(self, edited: Edited) -> Edited:
        whole, parts = self.whole, self.whole.parts
        if whole.is_brief or whole.is_one_sided:
            is_sure = self.final or len(whole.pairs) > 1
            verdict = Verdict.INCONCLUSIVE if is_sure else None
            lack = _ONE_SIDED if whole.is_one_sided else _BRIEF
            return replace(edited, tests=whole.tests, verdict=verdict, reason=lack)
        verdict, reason = self._decide(whole, self.criteria)
        if verdict in FINDINGS or reason == _MOVED:
            return self._with_figures(edited, whole, verdict, reason)
        criteria = replace(self.criteria, tests=self.criteria.tests * max(len(parts), 1))
        decided = [(part, *self._decide(part, criteria)) for part in parts]
        for finding in (Verdict.WORSENED, Verdict.IMPROVED):
            if tests := tuple(part.tests[0] for part, found, _ in decided if found is finding):
                return self._with_figures(edited, replace(whole, tests=tests), finding, None)
        for part, found, why in decided:
            estimate = rule.estimate(part.changes, self.prior)
            if why != _MOVED and rule.is_likely(estimate, part.changes, criteria):
                return self._with_figures(edited, part, verdict and found, why)
        judged = self._with_figures(edited, whole, verdict, reason)
        beyond = abs(math.log(judged.ratio or 1)) > log_limits(criteria.threshold)[0]
        if verdict is Verdict.UNCHANGED and beyond:  # Only the floor made it so.
            return replace(judged, verdict=Verdict.INCONCLUSIVE, reason=_BRIEF)
        return judged

    def _decide(self, sample: Sample, criteria: Criteria) -> tuple[Verdict | None, str | None]:
        estimate = rule.estimate(sample.changes, self.prior)
        verdict = rule.decide(estimate, criteria, final=self.final)
        if verdict not in FINDINGS:
            return verdict, None if verdict is Verdict.UNCHANGED else _UNSURE
        undone = sample.share_undone(self.whole)
        wanted = _PAIRS_IN_DOUBT if undone >= 1 / 2 or estimate.error > _ROUGH else _LEAST_PAIRS
        if len(sample.pairs) < wanted and not self.final:
            return None, None
        return (Verdict.INCONCLUSIVE, _MOVED) if undone >= _PAIRS_UNDONE else (verdict, None)

    def _with_figures(
        self, edited: Edited, sample: Sample, verdict: Verdict | None, reason: str | None
    ) -> Edited:
        """They are without the padding. No time counts as less than the timer's own cost."""
        times = [[max(it.seconds, it.overhead, SHORTEST) for it in pair] for pair in sample.times]
        estimate = rule.estimate([math.log(head / base) for base, head in times], self.prior)
        base, head = map(geometric_mean, zip(*times, strict=True))
        return replace(
            edited,
            tests=sample.tests,
            verdict=verdict,
            reason=reason,
            ratio=head / base,
            interval=estimate.interval,
            base=base,
            head=head,
        )
