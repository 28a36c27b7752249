"""Gives fresh pairs to the benchmarks that are still undecided, within the budget."""

import math
from collections.abc import Mapping, Sequence

from benchduet.runner.case import FINDINGS, Case
from benchduet.runner.pair import Pair
from benchduet.runner.progress import Progress
from benchduet.runner.trial import run_trial

_SAMPLING = 0.25
_LEAST_SAMPLING = 0.03
# Starting a pair costs the same however few benchmarks are left, so those few sample longer.
_SHARE_OF_START = 0.5
_MOST_SAMPLING = 1.0
_USUAL_PAIRS = 3  # For a row that its first pair leaves undecided.
_MARGIN = 2
_MOST_FOR_PROFILES = 0.25


def worth_a_pair(cases: Sequence[Case], seconds: float, start_seconds: float) -> list[Case]:
    """Those of `cases` whose verdicts the time left can most likely change, in their order."""

    def pairs_needed(case: Case) -> int:
        return case.judgement.pairs_wanted

    def value(case: Case) -> float:
        promise = case.judgement.promise if case.wants_timing else 1
        return promise / max(case.last_seconds * pairs_needed(case), 1e-3)

    chosen: set[str] = set()
    cost, rounds = 0.0, 1
    for case in sorted(cases, key=value, reverse=True):
        for needed in (pairs_needed(case), 1) if not chosen else (pairs_needed(case),):
            more = cost + case.last_seconds * needed
            if more + start_seconds * max(rounds, needed) <= seconds:
                chosen.add(case.id)
                cost, rounds = more, max(rounds, needed)
                break
    return [case for case in cases if case.id in chosen]


class Schedule:
    def __init__(self, pair: Pair, progress: Progress, durations: Mapping[str, float]) -> None:
        self._pair, self._progress, self._durations = pair, progress, durations
        self._number = 0

    def measure(self, cases: Sequence[Case], *, head_only: bool = False) -> None:
        """Unless `head_only`, the first pair is already running."""
        pair, running = self._pair, not head_only
        while pending := [case for case in cases if case.pending]:
            if any(case.seconds for case in pending):
                left = pair.budget.left() - self._kept_for_profiles(cases)
                pending = worth_a_pair(pending, left, pair.start_seconds)
            if not pending:
                return
            self._number += 1
            self._visit(pending, running, head_only)
            running = False

    def _kept_for_profiles(self, cases: Sequence[Case]) -> float:
        """Saying why a finding is one is worth more than a last look at a doubtful row."""
        findings = [case.last_seconds for case in cases if case.judgement.verdict in FINDINGS]
        if not (findings and self._pair.plan.diagnose):
            return 0
        wanted = _MARGIN * (self._pair.start_seconds + sum(findings))
        return min(wanted, _MOST_FOR_PROFILES * (self._pair.plan.budget or 0))

    def _visit(self, cases: Sequence[Case], running: bool, head_only: bool) -> None:
        pair = self._pair
        first = not any(case.seconds for case in cases)
        for index, case in enumerate(cases):
            rest = cases[index:]
            self._progress.measuring(
                case.item.name,
                pair=self._number,
                done=index,
                total=len(cases),
                left=self._time_left(cases, index),
            )
            if not running:
                pair.start(
                    {each.item.file for each in rest},
                    record=first and pair.plan.diagnose,
                    roles=["head"] if head_only else ["base", "head"],
                )
                running = True
            if case.id not in pair.collected["head"].items:
                case.notes.append("A fresh process did not collect it again under the same id.")
                case.closed = True
                continue
            following = rest[1].id if len(rest) > 1 else None
            trial = run_trial(pair, case.order(following, self._sampling(len(cases), len(rest))))
            for done in trial.done.values():
                done["message"] = pair.portable(done.get("message", ""))
            case.take(trial, self._why_not_on_base(case))
            running = not trial.spoilt

    def _why_not_on_base(self, case: Case) -> str:
        error = self._pair.collected["base"].error_in(case.item.file)
        if error:
            return self._pair.portable(f"The base cannot import its module: `{error}`.")
        return "The base has no version of it that runs there."

    def _sampling(self, in_pair: int, remaining: int) -> float:
        pair = self._pair
        generous = min(_SHARE_OF_START * pair.start_seconds / in_pair, _MOST_SAMPLING)
        # Under a tight budget, every benchmark gets a look and later pairs still fit.
        affordable = pair.budget.left() / (remaining * _USUAL_PAIRS * 2)
        return max(min(max(_SAMPLING, generous), affordable), _LEAST_SAMPLING)

    def _time_left(self, cases: Sequence[Case], index: int) -> float | None:
        """This pair's rest, and a few more for the share of benchmarks that stays undecided."""
        done, rest = cases[:index], cases[index:]
        typical = sum(case.last_seconds for case in done) / index if index else math.nan
        this = sum(c.last_seconds or self._durations.get(c.id, typical) for c in rest)
        if math.isnan(this):
            return None
        undecided = sum(case.last_seconds for case in done if case.pending)
        later = undecided * len(cases) / index + self._pair.start_seconds if undecided else 0
        return max(0, min(this + _USUAL_PAIRS * later, self._pair.budget.left()))
