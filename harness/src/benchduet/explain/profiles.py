"""Profiles the findings in a pair of their own, after every verdict is in."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import count

from benchduet.explain.edits import Sources
from benchduet.explain.evidence import explain
from benchduet.explain.sampled_clues import is_explained
from benchduet.explain.sampling.flames import Flames
from benchduet.explain.sampling.watching import open_to_sampling
from benchduet.ids.canonical import without_parameters
from benchduet.measure.allocation import Costs
from benchduet.measure.case import Case
from benchduet.measure.rows import row_of
from benchduet.measure.slots import Round, Slots
from benchduet.measure.trials.trial import Trial, run_trial
from benchduet.measure.workers.launcher import Launcher
from benchduet.measure.workers.pair import ROLES, Pair
from benchduet.measure.workers.remote import Worker
from benchduet.model import FINDINGS, Row
from benchduet.notes import NoteCode
from benchduet.sides.progress import Progress

_PROFILED_SECONDS = 0.1
_MOST_CALLS = 200
# A whole number of these, so that a cost in every 20th call falls on both sides alike.
_PERIOD = 20


def _calls(seconds: float) -> int:
    if seconds * _PERIOD > 3 * _PROFILED_SECONDS:
        return max(1, round(3 * _PROFILED_SECONDS / seconds))
    return min(_MOST_CALLS, _PERIOD * max(1, round(_PROFILED_SECONDS / seconds / _PERIOD)))


def explain_findings(
    cases: dict[str, Case], ids: Collection[str], slots: Slots, costs: Costs, progress: Progress
) -> None:
    rows = {id: row_of(case) for id, case in cases.items() if id in ids}
    rows = {id: row for id, row in rows.items() if row.base and row.head and row.ratio}
    moved = [id for id, row in rows.items() if row.likely or FINDINGS.intersection(row.verdicts)]
    # If time is short, each test is explained once before any has its variants explained.
    variants: dict[str, Iterator[int]] = defaultdict(count)
    turn = {id: next(variants[without_parameters(id)]) for id in moved}
    if not math.isinf(slots.first.budget.seconds):
        moved.sort(key=turn.__getitem__)
    findings, number = [cases[id] for id in moved], count(1)
    for case in findings:
        cases[case.id] = replace(case, notes=(*case.notes, NoteCode.NO_TIME_TO_PROFILE()))

    launcher = slots.first.launcher

    def sources(path: str) -> tuple[bytes | None, bytes | None]:
        return launcher.sides["base"].read(path), launcher.sides["head"].read(path)

    def visit(pair: Pair, case: Case, following: Case | None) -> bool:
        row, explained = rows[case.id], None
        assert row.base and row.head
        if pair.budget.left() < costs(case):
            return True
        progress.step(f"Profiling {row.name} ({next(number)} of {len(findings)})")

        def look(workers: dict[str, Worker], trial: Trial) -> None:
            nonlocal explained
            if len(trial.profiles) == len(ROLES):
                explained = cases[case.id] = _explained(case, row, trial, launcher, sources)
            if workers.keys() <= trial.profiles.keys():
                evidence = explained.evidence if explained else ()
                if (cause := flames.cause_of(row, evidence)).row is row:
                    flames.sample(pair, case, cause, is_explained(evidence), workers, trial)

        calls = 1 if case.traits.exact else _calls(max(row.base.mean, row.head.mean))
        with open_to_sampling(launcher.slot_folder(pair.slot)):
            trial = run_trial(pair, case, following, profile_calls=calls, look=look)
        cases[case.id] = case = explained or _explained(case, row, trial, launcher, sources)
        if len(trial.profiles) == len(ROLES):
            try:
                if (cause := flames.cause_of(row, case.evidence)).row is row:
                    with pair.budget.spending("evidence"):
                        flames.draw(cause, trial)
            except Exception as error:  # As below.
                cases[case.id] = replace(
                    case, notes=(*case.notes, NoteCode.ODD_PROFILE(error=error))
                )
        return not trial.tainted

    if findings and slots.first.budget.left() > slots.next_start:
        flames = Flames(launcher, sources)
        try:
            slots.run(Round(findings, visit, lambda case: costs.of_profiles([case])))
        finally:
            cases.update({id: flames.given_to(cases[id]) for id in moved})


def _explained(case: Case, row: Row, trial: Trial, launcher: Launcher, sources: Sources) -> Case:
    assert row.base and row.ratio
    if len(trial.profiles) < len(ROLES):
        causes = [*trial.errors, *(done.message for done in trial.done.values()), "it did not run"]
        note = NoteCode.NO_PROFILE(error=launcher.portable(next(filter(None, causes))))
        return replace(case, notes=(*case.notes, note))
    base, head = trial.profiles["base"], trial.profiles["head"]
    try:
        evidence = explain(base, head, ratio=row.ratio, seconds=row.base.mean, sources=sources)
    except Exception as error:  # An odd profile must not cost the verdicts of a long run.
        return replace(case, notes=(*case.notes, NoteCode.ODD_PROFILE(error=error)))
    lack = head.incomplete or base.incomplete
    notes = [NoteCode.PART_OF_PROFILE(error=launcher.portable(lack))] if lack else []
    return replace(case, evidence=evidence, notes=(*case.notes, *notes))
