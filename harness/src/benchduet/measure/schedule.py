"""Gives fresh pairs to the benchmarks that are still undecided, round by round."""

import math
from collections.abc import Collection, Sequence
from dataclasses import replace

from benchduet.judge.luck import learn_luck
from benchduet.judge.overall import judge_overall
from benchduet.judge.paired import PERIOD
from benchduet.measure.allocation import Costs, worth_a_pair
from benchduet.measure.case import Case
from benchduet.measure.rows import row_of
from benchduet.measure.slots import Round, Slots
from benchduet.measure.trials.adapt import learn
from benchduet.measure.trials.trial import run_trial
from benchduet.measure.trials.turns import Sampling
from benchduet.measure.workers.pair import ROLES, Pair
from benchduet.model import Verdict
from benchduet.notes import Note, NoteCode
from benchduet.sides.budget import OutOfBudget
from benchduet.sides.progress import Progress

_SAMPLING = 0.25
_LEAST_SAMPLING = 0.03
# Starting a pair costs the same however few benchmarks are left, so those few sample longer.
_SHARE_OF_START = 0.5
_MOST_SAMPLING = 1.0
_USUAL_PAIRS = 3  # For a row that its first pair leaves undecided.
_MOST_FOR_PROFILES = 0.25
_ESTIMATE_EVERY = 0.25
# Under a budget, a benchmark's first trial waits for the others' if it takes so many fair shares.
_DEAR = 4
_MOST_OF_REST = 0.25
# Decided rows get more pairs for the overall verdict's sake only in a suite this large.
_ROWS_FOR_OVERALL = 5
_PAIRS_FOR_OVERALL = 8


class Schedule:
    """It keeps `cases` up to date, so that a run which is cut short has all that was measured."""

    def __init__(
        self, cases: dict[str, Case], slots: Slots, progress: Progress, costs: Costs, diagnose: bool
    ) -> None:
        self._cases, self._slots, self._progress = cases, slots, progress
        self._launcher, self._budget = slots.first.launcher, slots.first.budget
        self._costs, self._diagnose = costs, diagnose
        self._number = self._visited = self._in_round = 0
        self._estimated = -math.inf
        self._end: float | None = None

    def measure(self, ids: Collection[str], roles: Sequence[str] = ROLES) -> None:
        first = True
        while chosen := self._choose([id for id in self._cases if id in ids], first):
            self._number += 1
            self._visited, self._in_round, self._first = 0, len(chosen), first
            record = self._diagnose and any(not case.readings.trials for case in chosen)
            self._slots.run(Round(chosen, self._visit, self._costs, record, roles))
            self._learn_luck()
            first = False

    def _choose(self, ids: list[str], first: bool) -> list[Case]:
        cases, start = [self._cases[id] for id in ids], self._slots.next_start
        if first:
            return cases
        if not any(case.pending for case in cases):
            cases = self._for_overall(cases)
        profiles = self._costs.of_profiles(cases) if self._diagnose else 0
        # Saying why a finding is one is worth more than a last look at a doubtful row.
        kept = min(profiles and start + profiles, _MOST_FOR_PROFILES * self._budget.seconds)
        pending = [case for case in cases if case.pending]

        def cost(case: Case) -> float:
            return self._costs(case) / (1 if case.traits.alone else self._slots.width)

        return worth_a_pair(pending, cost, self._budget.left() - kept, start)

    def _learn_luck(self) -> None:
        judged = [case.judgement for case in self._cases.values()]
        luck = learn_luck((each.fit, each.jump) for each in judged if each.fit)
        for id, case in self._cases.items():
            # What is learnt may reopen a finding. Reopening a cleared row would only cost time.
            if case.judgement.verdict is not Verdict.UNCHANGED:
                self._cases[id] = replace(case, luck=luck)

    def _for_overall(self, cases: list[Case]) -> list[Case]:
        """Asks for another pair of the rows that have fewest, while the whole is undecided."""
        timed = [case for case in cases if case.readings.timings and not case.closed]
        rows = [row_of(case) for case in timed]
        overall = judge_overall(rows, self._launcher.settings.overall_threshold)
        if len(rows) < _ROWS_FOR_OVERALL or not self._diagnose:
            return cases
        if not overall or overall.verdict is not Verdict.INCONCLUSIVE:
            return cases
        # A dear row adds no more to the mean than a cheap one.
        dear = _DEAR * sorted(map(self._costs, timed))[len(timed) // 2]
        cheap = [case for case in timed if self._costs(case) <= dear and not case.settled]
        pairs = 1 + min((len(case.readings.timings) for case in cheap), default=math.inf)
        for case in cheap if pairs <= _PAIRS_FOR_OVERALL else ():
            self._cases[case.id] = replace(case, min_pairs=max(case.min_pairs, int(pairs)))
        return [self._cases[case.id] for case in cases]

    def _visit(self, pair: Pair, case: Case, following: Case | None) -> bool:
        rest = self._in_round - self._visited
        self._show(case)
        patience = self._patience(rest) if self._first and rest > 1 else math.inf
        if self._costs(case) > patience:
            return True
        if any(case.id not in pair.collected[role].items for role in self._roles_of(case, pair)):
            return self._not_collected(pair, case)
        sampling = self._sampling(case, rest) if case.wants_timing else None
        try:
            with self._budget.limited(max(patience, _MOST_OF_REST * self._budget.left())):
                trial = run_trial(pair, case, following, sampling=sampling)
        except OutOfBudget:
            if self._budget.left() <= 0:
                raise
            spent = max(patience, _MOST_OF_REST * self._budget.left())
            self._keep(replace(case, readings=replace(case.readings, seconds=(spent,))))
            return False
        if pair.forked and "failed" in map(trial.outcome, ROLES):
            self._keep(replace(case, traits=replace(case.traits, fresh=True)))
            return not trial.tainted
        self._keep(learn(case, trial, self._why_not_on_base(pair, case)))
        if (self._cases[case.id].pending or rest > _USUAL_PAIRS) and pair.core is None:
            self._slots.prepare_forks()
        return not trial.tainted

    def _keep(self, case: Case) -> None:
        self._cases[case.id] = case
        self._costs.note(case)

    def _roles_of(self, case: Case, pair: Pair) -> Sequence[str]:
        """Those that must have collected it. Only a fresh, lone pair shows that a side cannot."""
        return ROLES if case.compared or pair.forked or pair.core is not None else ["head"]

    def _not_collected(self, pair: Pair, case: Case) -> bool:
        if pair.core is not None or pair.forked:
            self._cases[case.id] = replace(case, traits=replace(case.traits, fresh=True))
        else:
            self._cases[case.id] = replace(
                case, notes=(*case.notes, NoteCode.ID_VARIES()), closed=True
            )
        return True

    def _why_not_on_base(self, pair: Pair, case: Case) -> Note:
        if error := pair.collected["base"].error_in(case.item.file):
            return NoteCode.CANNOT_IMPORT(
                side="base", which="its", error=self._launcher.portable(error)
            )
        return NoteCode.NOT_ON_BASE()

    def _patience(self, rest: int) -> float:
        return _DEAR * self._budget.left() * self._slots.width / rest

    def _sampling(self, case: Case, rest: int) -> Sampling:
        generous = min(_SHARE_OF_START * self._slots.next_start / self._in_round, _MOST_SAMPLING)
        # Under a tight budget, every benchmark gets a look and later pairs still fit.
        affordable = self._budget.left() * self._slots.width / (max(rest, 1) * _USUAL_PAIRS * 2)
        seconds = max(min(max(_SAMPLING, generous), affordable), _LEAST_SAMPLING)
        calls = 1 if case.judgement.even else PERIOD
        return Sampling(seconds, case.threshold, calls, case.traits.may_share)

    def _show(self, case: Case) -> None:
        slots, now = self._slots, self._budget.spent()
        if (self._visited or self._number > 1) and now > self._estimated + _ESTIMATE_EVERY:
            cases = list(self._cases.values())
            self._estimated = now
            self._end = now + self._costs.to_finish(cases, slots.next_start, slots.width)
        left = None if self._end is None else max(0, min(self._end - now, self._budget.left()))
        done = min(self._visited, self._in_round - 1)
        self._progress.measuring(
            case.item.name, pair=self._number, done=done, total=self._in_round, left=left
        )
        self._visited += 1
