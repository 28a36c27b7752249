"""The stage that explains findings: it profiles them in pairs of their own, after the timing."""

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from itertools import count

from benchduet.diff.changes import Diff
from benchduet.explain.causes import Cause, Causes, moved_alike, time_moved
from benchduet.explain.costs import has_sources
from benchduet.explain.evidence import explain
from benchduet.explain.parallelism import with_parallelism
from benchduet.explain.sampled_deltas import is_explained, with_sampled
from benchduet.explain.sampling.collect import open_to_sampling
from benchduet.ids.canonical import without_parameters
from benchduet.judge.paired import PERIOD
from benchduet.measure.allocation import in_turn, profile_seconds
from benchduet.measure.case import Case
from benchduet.measure.slots import Round, Slots
from benchduet.measure.trials.trial import Trial, run_trial
from benchduet.measure.workers.launcher import Launcher
from benchduet.measure.workers.pair import ROLES, Pair
from benchduet.measure.workers.remote import Worker
from benchduet.model import FINDINGS, Evidence, Flame, Row, Verdict
from benchduet.notes import Note, NoteCode, notes_of, with_notes
from benchduet.sides.progress import Progress

# A profile aims at this many seconds of calls, and may take the longer time to fit in one period.
_USUAL_SECONDS = 0.1
_LONGEST_SECONDS = 0.3
# Calls come in whole periods, so that a cost in every 20th call falls on both sides alike.
_MOST_CALLS = 200
# A profile costs several calls' time, so a call of more seconds is left to a quicker variant.
_SLOW_CALL = 0.5


@dataclass(frozen=True, kw_only=True)
class Explanation:
    """The fields of a row that come from profiles."""

    evidence: tuple[Evidence, ...] = ()
    profile: str | None = None
    flame: Flame | None = None
    notes: tuple[Note, ...] = ()

    def applied_to(self, row: Row) -> Row:
        evidence = with_parallelism(row, self.evidence)
        row = replace(row, evidence=evidence, profile=self.profile, flame=self.flame)
        return with_notes(row, [*notes_of(row), *self.notes])


def explain_rows(
    cases: Mapping[str, Case],
    rows: Iterable[Row],
    slots: Slots,
    cost: Callable[[Case], float],
    progress: Progress,
    keep: Callable[[dict[str, Explanation]], None] = lambda so_far: None,
) -> dict[str, Explanation]:
    """An explanation, by id, for each of `rows` that is a finding or likely to be one.

    `cost` gives the seconds of a case's trial. `keep` is given all the explanations so far
    whenever one is made, so that they outlast an interruption or the end of the budget.
    """
    budget = slots.first.budget
    wanting = [row for row in rows if _wants_evidence(row, cases[row.id])]
    stand_ins = _stand_ins(wanting)
    own = (row for row in wanting if row.id not in stand_ins)
    findings = _in_order(own, hurried=not math.isinf(budget.seconds))
    profiler = _Profiler(slots.first.launcher, findings, stand_ins, cost, progress, keep)
    try:
        if findings and budget.left() > slots.next_start:
            waiting = [cases[row.id] for row in findings]
            slots.run(Round(waiting, profiler.visit, lambda case: profile_seconds(cost(case))))
    finally:
        keep(profiler.explanations())
    return profiler.explanations()


def _wants_evidence(row: Row, case: Case) -> bool:
    """A metric whose readings name their sources needs no profile."""
    sourced = {name for name, pairs in case.metric_readings.items() if has_sources(pairs)}
    verdicts = {row.verdict, *(it.verdict for it in row.numbers if it.name not in sourced)}
    is_timed = row.base and row.head and row.ratio
    return bool(is_timed and (row.likely or verdicts & FINDINGS))


def _stand_ins(rows: Iterable[Row]) -> dict[str, Row]:
    """By a slow row's id, the slowest of the variants that are profiled and have its findings."""
    profiled: list[Row] = []
    stand_ins = {}
    for row in sorted(rows, key=_seconds_of_call):
        others = profiled if _seconds_of_call(row) > _SLOW_CALL else []
        if alike := [it for it in others if moved_alike(row, it) and _moved(row) <= _moved(it)]:
            stand_ins[row.id] = alike[-1]
        else:
            profiled.append(row)
    return stand_ins


def _moved(row: Row) -> set[tuple[str, Verdict]]:
    """Its findings in memory and other metrics."""
    return {(it.name, it.verdict) for it in row.numbers if it.verdict in FINDINGS}


def _seconds_of_call(row: Row) -> float:
    assert row.base and row.head
    return max(row.base.mean, row.head.mean)


def _in_order(rows: Iterable[Row], *, hurried: bool) -> list[Row]:
    """The largest change first.

    A test's variants follow each other, since they often share their set-up. If time may run out,
    each test has its turn before any has a second.
    """
    tests: dict[str, list[Row]] = defaultdict(list)
    for row in sorted(rows, key=lambda row: -abs(math.log(row.ratio or 1))):
        tests[without_parameters(row.id)].append(row)
    if hurried:
        return in_turn(tests.values())
    return [row for variants in tests.values() for row in variants]


def _calls_to_profile(seconds: float) -> int:
    if seconds * PERIOD > _LONGEST_SECONDS:
        return max(1, round(_LONGEST_SECONDS / seconds))
    return min(_MOST_CALLS, PERIOD * max(1, round(_USUAL_SECONDS / seconds / PERIOD)))


class _Profiler:
    """Several slots call `visit` at once."""

    def __init__(
        self,
        launcher: Launcher,
        rows: Collection[Row],
        stand_ins: Mapping[str, Row],
        cost: Callable[[Case], float],
        progress: Progress,
        keep: Callable[[dict[str, Explanation]], None],
    ) -> None:
        base, head = launcher.sides["base"], launcher.sides["head"]
        self._launcher = launcher
        self._rows = {row.id: row for row in rows}
        self._stand_ins = stand_ins
        self._cost = cost
        self._progress = progress
        self._keep = keep
        self._diff = Diff(lambda it: (base.read(it), head.read(it)), [*base.files, *head.files])
        self._causes = Causes(launcher, self._diff)
        self._numbers = count(1)
        self._compared = dict.fromkeys(self._rows, _only_a_note(NoteCode.NO_TIME_TO_PROFILE()))
        """What each row's own profiles showed, without what was sampled."""

    def explanations(self) -> dict[str, Explanation]:
        return {id: self._explanation(id) for id in (*self._rows, *self._stand_ins)}

    def visit(self, pair: Pair, case: Case, following: Case | None) -> bool:
        if pair.budget.left() < self._cost(case):
            return True
        row = self._rows[case.id]
        self._progress.step(f"Profiling {row.name} ({next(self._numbers)} of {len(self._rows)})")
        cause: Cause | None = None

        def look(workers: dict[str, Worker], trial: Trial) -> None:
            """Sides that cannot be set up at once come here one after the other."""
            nonlocal cause
            if not workers.keys() <= trial.profiles.keys():
                return
            if len(trial.profiles) == len(ROLES):
                self._compared[row.id] = self._compare(row, trial)
            evidence = self._compared[row.id].evidence
            cause = cause or self._causes.cause_of(row, evidence)
            if cause.row is row:
                self._causes.sample(cause, pair, case, workers, trial, is_explained(evidence))

        calls = 1 if case.traits.exact else _calls_to_profile(_seconds_of_call(row))
        with open_to_sampling(self._launcher.slot_folder(pair.slot)):
            trial = run_trial(pair, case, following, profile_calls=calls, look=look)
        if len(trial.profiles) < len(ROLES):
            self._compared[row.id] = self._why_no_profile(trial)
        else:
            if not self._compared[row.id].evidence:
                self._compared[row.id] = self._compare(row, trial)
            with pair.budget.spending("evidence"):
                self._draw(cause, row, trial)
        self._keep(self.explanations())
        return not trial.tainted

    def _compare(self, row: Row, trial: Trial) -> Explanation:
        assert row.base and row.ratio
        base, head = trial.profiles["base"], trial.profiles["head"]
        try:
            evidence = explain(
                base,
                head,
                self._diff,
                ratio=row.ratio,
                seconds=row.base.mean,
                moved=time_moved(row),
            )
        except Exception as error:  # An odd profile must not cost the verdicts of a long run.
            return _only_a_note(NoteCode.ODD_PROFILE(error=error))
        lack = head.incomplete or base.incomplete
        notes = (NoteCode.PART_OF_PROFILE(error=self._launcher.portable(lack)),) if lack else ()
        return Explanation(evidence=evidence, notes=notes)

    def _why_no_profile(self, trial: Trial) -> Explanation:
        errors = [*trial.errors, *(done.message for done in trial.done.values()), "it did not run"]
        error = self._launcher.portable(next(filter(None, errors)))
        return _only_a_note(NoteCode.NO_PROFILE(error=error))

    def _draw(self, cause: Cause | None, row: Row, trial: Trial) -> None:
        compared = self._compared[row.id]
        try:
            cause = cause or self._causes.cause_of(row, compared.evidence)
            if cause.row is row:
                self._causes.draw(cause, trial)
        except Exception as error:  # As in `_compare`.
            notes = (*compared.notes, NoteCode.ODD_PROFILE(error=error))
            self._compared[row.id] = replace(compared, notes=notes)

    def _explanation(self, id: str) -> Explanation:
        """With its cause's flame graph, or a pointer to it, and the evidence that came of it."""
        profiled = self._stand_ins.get(id) or self._rows[id]
        compared, cause = self._compared[profiled.id], self._causes.drawn_for(profiled.id)
        evidence = _quoted(compared.evidence, profiled, id)
        if not cause:
            return replace(compared, evidence=evidence)
        return replace(
            compared,
            evidence=with_sampled(evidence, _quoted(cause.evidence, cause.row, id)),
            profile=cause.row.id,
            flame=cause.flame if cause.row.id == id else None,
        )


def _quoted(evidence: Iterable[Evidence], source: Row, id: str) -> tuple[Evidence, ...]:
    """For the row of this id. Figures that are another row's say so."""
    where = "" if source.id == id else f"In `{source.name}`, "
    return tuple(replace(it, text=where + it.text) for it in evidence)


def _only_a_note(note: Note) -> Explanation:
    return Explanation(notes=(note,))
