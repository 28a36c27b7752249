"""Gives fresh pairs to the benchmarks that are still undecided, round by round.

It chooses who gets the next pair, and never what it takes to get a verdict.
"""

import math
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace

from benchduet.judge.overall import judge_overall
from benchduet.judge.paired import PERIOD
from benchduet.judge.rule import LARGE
from benchduet.measure.allocation import DEAR, Costs, is_capped, worth_a_pair
from benchduet.measure.case import Case
from benchduet.measure.priors import with_priors
from benchduet.measure.rows import row_of
from benchduet.measure.slots import Round, Slots
from benchduet.measure.thread_gain import with_thread_gain
from benchduet.measure.trials.adapt import learn
from benchduet.measure.trials.sampling import Sampling
from benchduet.measure.trials.trial import run_trial
from benchduet.measure.workers.pair import ROLES, Pair
from benchduet.model import Verdict
from benchduet.notes import Note, NoteCode
from benchduet.sides.budget import OutOfBudget
from benchduet.sides.progress import Progress

# The seconds for which a pair samples one benchmark at most: usually, and under a tight budget.
_SAMPLING = 0.25
_LEAST_SAMPLING = 0.03
# Starting a pair costs the same however few benchmarks are left, so those few sample longer: for
# this share of a start together, and for so many seconds each at most.
_SHARE_OF_START = 0.5
_MOST_SAMPLING = 1.0
# The seconds that a round's first pairs share, to look for rare costs.
_FIRST_SEARCHES = 4.0
# A tight budget leaves each benchmark time for so many samplings.
_SAMPLINGS_KEPT = 6
# Saying why a finding is one is worth more than a last look at a doubtful row, up to this share.
_MOST_FOR_PROFILES = 0.25
# A first trial may always take this share of what is left of the budget.
_MOST_OF_REST = 0.25
# Decided rows get more pairs for the overall verdict's sake, in a suite this large, up to so many.
_ROWS_FOR_OVERALL = 5
_PAIRS_FOR_OVERALL = 8

FindUntouched = Callable[[Sequence[Case]], Collection[str]]
"""Of cases with traces, the ids of those that run nothing that the diff touches."""


class Schedule:
    """It alone changes the cases, and keeps them up to date, since a run may be cut short."""

    def __init__(
        self,
        cases: Iterable[Case],
        slots: Slots,
        costs: Costs,
        progress: Progress,
        *,
        benchmarks: int,
        find_untouched: FindUntouched,
        diagnose: bool,
    ) -> None:
        """`benchmarks` counts those of all shards."""
        self._cases = {case.id: case for case in cases}
        self.slots = slots
        self.costs = costs
        self._progress = progress
        self._benchmarks = benchmarks
        self._find_untouched = find_untouched
        self._diagnose = diagnose
        self._launcher = slots.first.launcher
        self._budget = slots.first.budget
        self._unseen: set[str] = set()
        """Those that have not been offered a first trial."""
        self._confirm_from = 0.0
        self._has_followed = False
        self._rounds = self._visited = self._in_round = 0

    def cases(self, ids: Collection[str] | None = None) -> list[Case]:
        """As they stand, in the suite's order. Any thread may ask."""
        return [case for case in list(self._cases.values()) if ids is None or case.id in ids]

    def update(self, cases: Iterable[Case]) -> None:
        self._cases.update({case.id: case for case in cases})

    def measure(self, ids: Collection[str], roles: Sequence[str] = ROLES) -> None:
        self._unseen = {case.id for case in self.cases(ids)}
        while self._unseen:
            cases = sorted(self.cases(self._unseen), key=lambda case: case.was_unaffected)
            self._run(cases, roles, interrupt=self._must_confirm)
            if self._unseen:
                self._confirm_large(roles)
        while chosen := self._choose(ids):
            self._run(chosen, roles)

    def _run(
        self, cases: list[Case], roles: Sequence[str], interrupt: Callable[[], bool] | None = None
    ) -> None:
        self._rounds += 1
        self._visited, self._in_round = 0, len(cases)
        untraced = {case.id for case in cases if not case.readings.traces}
        record = self._diagnose and any(not case.readings.trials for case in cases)
        try:
            self.slots.run(Round(cases, self._visit, self.costs, record, roles, interrupt))
        except OutOfBudget:
            self._learn_from_suite(untraced)
            raise
        self._learn_from_suite(untraced)

    def _learn_from_suite(self, untraced: Collection[str]) -> None:
        traced = [case for case in self.cases(untraced) if case.readings.traces]
        untouched = self.cases(self._find_untouched(traced)) if traced else []
        self.update(replace(it, prior=replace(it.prior, untouched=True)) for it in untouched)
        self.update(with_priors(self.cases(), self._benchmarks))

    def _large(self) -> list[Case]:
        return [
            case
            for case in self.cases()
            if (found := case.judgement).likely
            and found.estimate
            and found.estimate.change > LARGE
            and case.pending
            and case.undecided
        ]

    def _must_confirm(self) -> bool:
        """Whether a large slowdown could be lost, were the other benchmarks to go first."""
        if math.isinf(self._budget.seconds) or self._budget.spent() < self._confirm_from:
            return False
        if not self._large():
            return False
        rest = self.costs.to_finish(self.cases(), self.slots.next_start, self.slots.width)
        return 2 * rest > self._budget.left()  # The estimate may well be out by a factor of two.

    def _confirm_large(self, roles: Sequence[str]) -> None:
        began = self._budget.spent()
        while chosen := self._affordable(self._large(), self._budget.left()):
            self._run(chosen, roles)
        # The others now get as long, so that many large changes cannot starve them.
        self._confirm_from = 2 * self._budget.spent() - began

    def _choose(self, ids: Collection[str]) -> list[Case]:
        if not self._waiting(ids):
            self.update(self._wanted_for_overall(self.cases(ids)))
        cases, reserve = self.cases(ids), 0.0
        if self._diagnose and (profiles := self.costs.of_profiles(cases)):
            most = _MOST_FOR_PROFILES * self._budget.seconds
            reserve = min(self.slots.next_start + profiles, most)
        return self._affordable(self._waiting(ids), self._budget.left() - reserve)

    def _waiting(self, ids: Collection[str]) -> list[Case]:
        """Those that want another pair. Without a budget, the dear ones each have a cap."""
        dear = self.costs.dear(self.cases()) if math.isinf(self._budget.seconds) else set()
        pending = (case for case in self.cases(ids) if case.pending)
        return [case for case in pending if not (case.id in dear and is_capped(case))]

    def _affordable(self, cases: list[Case], seconds: float) -> list[Case]:
        def cost(case: Case) -> float:
            return self.costs(case) / (1 if case.traits.alone else self.slots.width)

        return worth_a_pair(cases, cost, seconds, self.slots.next_start)

    def _wanted_for_overall(self, cases: list[Case]) -> list[Case]:
        """The rows that have fewest pairs, each wanting another, while the whole is undecided."""
        timed = [it for it in cases if it.readings.timings and not (it.closed or it.settled)]
        if len(timed) < _ROWS_FOR_OVERALL or not self._diagnose:
            return []
        overall = judge_overall([*map(row_of, timed)], self._launcher.settings.overall_threshold)
        if not overall or overall.verdict is not Verdict.INCONCLUSIVE:
            return []
        dear = self.costs.dear(timed)  # Such a row adds no more to the mean than a cheap one.
        cheap = [case for case in timed if case.id not in dear]
        pairs = 1 + min(len(case.readings.timings) for case in cheap)
        if pairs > _PAIRS_FOR_OVERALL:
            return []
        return [replace(case, min_pairs=max(case.min_pairs, pairs)) for case in cheap]

    def _visit(self, pair: Pair, case: Case, following: Case | None) -> bool:
        """Returns whether the pair can go on."""
        waiting = self._in_round - self._visited
        self._show(case)
        limit = math.inf
        if case.id in self._unseen and waiting > 1:  # A dear first trial waits for the others'.
            limit = DEAR * self._budget.left() * self.slots.width / waiting
        self._unseen.discard(case.id)
        if self.costs(case) > limit:
            return True
        if any(case.id not in pair.collected[role].items for role in _roles_of(case, pair)):
            self.update([_not_collected(case, pair)])
            return True
        limit = max(limit, _MOST_OF_REST * self._budget.left())
        sampling = self._sampling(case, waiting) if case.wants_timing else None
        try:
            with self._budget.limited(limit):
                trial = run_trial(pair, case, following, sampling=sampling)
        except OutOfBudget:
            if self._budget.left() <= 0:
                raise
            self._keep(replace(case, readings=replace(case.readings, seconds=(limit,))))
            return False
        if pair.forked and "failed" in map(trial.outcome, ROLES):
            case = replace(case, traits=replace(case.traits, fresh=True))
        else:
            errors = tuple(it.message for it in trial.done.values() if it.outcome == "failed")
            learnt = learn(replace(case, errors=errors), trial, self._why_not_on_base(pair, case))
            case = with_thread_gain(case, learnt)
        self._keep(case)
        if case.pending and pair.core is None:
            self.slots.prepare_forks()
        self._follow_the_diff_early(case)
        return not trial.tainted

    def _follow_the_diff_early(self, case: Case) -> None:
        """The first time is slow, and must not fall after the end of the budget."""
        if case.readings.traces and not (self._has_followed or math.isinf(self._budget.seconds)):
            self._has_followed = True
            self._find_untouched([case])

    def _keep(self, case: Case) -> None:
        self.update([case])
        self.costs.note(case)

    def _why_not_on_base(self, pair: Pair, case: Case) -> Note:
        if error := pair.collected["base"].error_in(case.item.file):
            error = self._launcher.portable(error)
            return NoteCode.CANNOT_IMPORT(side="base", which="its", error=error)
        return NoteCode.NOT_ON_BASE()

    def _sampling(self, case: Case, waiting: int) -> Sampling:
        generous = min(_SHARE_OF_START * self.slots.next_start / self._in_round, _MOST_SAMPLING)
        affordable = self._budget.left() * self.slots.width / max(waiting, 1) / _SAMPLINGS_KEPT
        seconds = max(min(max(_SAMPLING, generous), affordable), _LEAST_SAMPLING)
        even = case.judgement.even
        return Sampling(
            seconds,
            case.threshold,
            calls=1 if even else PERIOD,
            whole=case.traits.rare_cost and not even,
            search_seconds=self._search_seconds(case, hurried=affordable < _SAMPLING),
            checks_threads=case.traits.limited and not case.may_use_one_thread,
        )

    def _search_seconds(self, case: Case, *, hurried: bool) -> float | None:
        """A first pair searches too, since edited code that seldom runs is missing from a trace."""
        if case.traits.enough_calls or case.prior.untouched:
            return None
        if not case.readings.timings:
            return None if hurried else _FIRST_SEARCHES / self._in_round
        return None if hurried and case.judgement.likely else math.inf

    def _show(self, case: Case) -> None:
        done = min(self._visited, self._in_round - 1)
        self._progress.measuring(case.item.name, pair=self._rounds, done=done, total=self._in_round)
        self._visited += 1


def _is_fresh_and_alone(pair: Pair) -> bool:
    """Only such a pair shows that a side cannot collect a benchmark."""
    return not pair.forked and pair.core is None


def _roles_of(case: Case, pair: Pair) -> Sequence[str]:
    """Those that must have collected it."""
    return ["head"] if _is_fresh_and_alone(pair) and not case.compared else ROLES


def _not_collected(case: Case, pair: Pair) -> Case:
    if _is_fresh_and_alone(pair):
        return replace(case, notes=(*case.notes, NoteCode.ID_VARIES()), closed=True)
    return replace(case, traits=replace(case.traits, fresh=True))
