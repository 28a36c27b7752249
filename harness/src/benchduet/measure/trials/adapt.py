"""What a trial adds to its case: readings, another way to measure it, or the end of it."""

import statistics
from dataclasses import replace

from benchduet.judge.paired import summarise
from benchduet.measure.case import Case
from benchduet.measure.first_calls import FirstCall
from benchduet.measure.rows import bare_row
from benchduet.measure.trials.reported import with_numbers
from benchduet.measure.trials.trial import Trial
from benchduet.measure.workers.pair import ROLES
from benchduet.model import PairTiming, Verdict
from benchduet.notes import Note, NoteCode, with_notes

_MOST_EMPTY_TRIALS = 8
_ONE_SHOT = 5
_FEW_ROUNDS = 5


def learn(case: Case, trial: Trial, missing_on_base: Note) -> Case:
    trial = _with_swallowed_errors(case, trial)
    head, known = trial.done["head"], case.readings
    about, traits = head if head.used else known.about, case.traits
    failed = "failed" in map(trial.outcome, ROLES)
    alone = traits.alone or trial.solitary or failed
    traits = traits if trial.may_share is None else replace(traits, may_share=trial.may_share)
    if all(trial.outcome(role) == "passed" for role in ROLES):
        traces = {role: done.trace for role, done in trial.done.items() if done.trace}
        known = replace(known, traces=traces | known.traces)
    case = replace(
        case,
        traits=replace(traits, background=traits.background or trial.background, alone=alone),
        readings=replace(
            known, seconds=(*known.seconds, trial.seconds), about=about, trials=known.trials + 1
        ),
    )
    if failed and trial.in_company:  # The neighbours may have been in its way.
        return case
    case, again = _another_way(case, trial)
    if again:
        return case
    if head.outcome == "passed" and not head.used:
        if "base" not in trial.done or not trial.done["base"].used:
            return replace(case, unused=True)
        row = replace(bare_row(case, Verdict.REMOVED), ran_on_base=True)
        return replace(case, settled=with_notes(row, [NoteCode.NOT_CALLED()]))
    if head.outcome == trial.outcome("base") == "passed":
        if head.value and trial.done["base"].value:
            untimed = replace(case.traits, timed=False, instruments=False)
            return with_numbers(replace(case, traits=untimed), trial)
        if len(trial.ready) == len(ROLES):
            return with_numbers(_measured(case, trial), trial)
    if not case.wants_timing:  # Only the instruments were left to confirm.
        return replace(case, closed=True)
    return _not_compared(case, trial, missing_on_base)


def _raise_alike(trial: Trial) -> bool:
    dones = trial.done.values()
    return len(dones) == 2 and all(done.outcome == "passed" and done.raised for done in dones)


def _with_swallowed_errors(case: Case, trial: Trial) -> Trial:
    """A target that raises on one side has failed there, even if its test catches that."""
    if _raise_alike(trial) and not case.traits.catching:
        return trial
    done = {
        role: replace(it, outcome="failed", message=it.raised)
        if it.raised and it.outcome == "passed"
        else it
        for role, it in trial.done.items()
    }
    return replace(trial, done=done)


def _without_instruments(case: Case, trial: Trial) -> Case:
    notes = (*case.notes, *(NoteCode.NO_MEMORY(error=error) for error in trial.errors[:1]))
    return replace(case, traits=replace(case.traits, instruments=False), notes=notes)


def _needs_reset(trial: Trial) -> str | None:
    """What to make afresh, if a side's first call differs from later ones, or only those fail."""
    readies = trial.ready.items()
    troubled = (it for role, it in readies if it.wants_reset or trial.outcome(role) == "failed")
    return next((it.can_reset for it in troubled if it.can_reset and not trial.tainted), None)


def _another_way(case: Case, trial: Trial) -> tuple[Case, bool]:
    """Also whether the trouble may be of our making, so that the next pair should avoid it."""
    traits, failures = (
        case.traits,
        [done for done in trial.done.values() if done.outcome == "failed"],
    )
    if not traits.resetting and (what := _needs_reset(trial)):
        afresh = replace(case.readings, timings=(), first_calls=())
        notes = (*case.notes, *[NoteCode.RESTORED()] * (what == "arguments"))
        return replace(
            case, traits=replace(traits, resetting=True), readings=afresh, notes=notes
        ), True
    if traits.resetting is None and trial.ready:
        traits = replace(traits, resetting=False)
        case = replace(case, traits=traits)
    if _raise_alike(trial):
        return replace(case, traits=replace(traits, catching=trial.done["head"].raised)), True
    if trial.collects_differently and not traits.gc_unfrozen:
        afresh = replace(case.readings, timings=(), first_calls=())
        return replace(case, traits=replace(traits, gc_unfrozen=True), readings=afresh), True
    if failures and trial.errors and case.wants_instruments:
        return _without_instruments(case, trial), True
    if any(done.out_of_gpu_memory for done in failures):
        return case, False
    if any(done.clash for done in failures) and len(trial.done) == 2 and not traits.apart:
        return replace(case, traits=replace(traits, apart=True)), True
    readies = trial.ready.values()
    if traits.exact or not case.wants_timing or not any(each.stated_rounds for each in readies):
        return case, False
    # With a few rounds and no set-up, its author may count on there being no more.
    few = all(0 < (each.stated_rounds or 0) <= _FEW_ROUNDS and not each.resets for each in readies)
    # One slow first call may be a stall, or the cost of recording its reach.
    excess = min((first.excess for first in _first_calls(trial)), default=0)
    one_shots = traits.one_shots + 1 if few and excess > _ONE_SHOT else 0
    traits = replace(
        traits, one_shots=one_shots, rerun=few and any(r.uses_up_input for r in readies)
    )
    if (
        traits.rerun
        or one_shots > 1
        or any(trial.outcome(role) == "failed" for role in trial.ready)
    ):
        traits, afresh = (
            replace(traits, exact=True, instruments=False, alone=True),
            replace(case.readings, timings=(), first_calls=()),
        )
        return replace(case, traits=traits, readings=afresh), True
    return replace(case, traits=traits), one_shots > 0


def _measured(case: Case, trial: Trial) -> Case:
    known = case.readings
    if len(trial.slices.times) == 2:
        known = replace(known, timings=(*known.timings, trial.slices.paired()))
        if not case.traits.exact and (firsts := _first_calls(trial)):
            known = replace(known, first_calls=(*known.first_calls, (firsts[0], firsts[1])))
    elif case.wants_timing and known.trials > len(known.timings) + _MOST_EMPTY_TRIALS:
        return replace(case, notes=(*case.notes, NoteCode.NEVER_TIMED()), closed=True)
    bases, heads = ({m.name: m for m in trial.metrics.get(role, ())} for role in ROLES)
    more = {n: (*known.metrics.get(n, ()), (bases[n], heads[n])) for n in heads if n in bases}
    if case.wants_instruments and not more:
        case = _without_instruments(case, trial)
    return replace(case, readings=replace(known, metrics=known.metrics | more))


def _not_compared(case: Case, trial: Trial, missing_on_base: Note) -> Case:
    base, head = trial.done.get("base"), trial.done["head"]
    row = bare_row(case, Verdict.FAILED)
    if starved := [done for done in trial.done.values() if done.out_of_gpu_memory]:
        notes = [NoteCode.GPU_MEMORY(error=starved[0].message), NoteCode.SHARED_CARD()]
        row = row if head.outcome == "failed" else replace(row, verdict=Verdict.INCONCLUSIVE)
    elif head.outcome == "failed":
        notes = [NoteCode.FAILS(side="head", error=head.message)]
        notes += [NoteCode.FAILS_ON_BOTH()] if trial.outcome("base") == "failed" else []
    elif head.outcome == "skipped":
        notes = [NoteCode.SKIPPED(reason=head.message)]
        ran = bool(base and base.outcome == "passed" and base.used)
        row = replace(row, verdict=Verdict.SKIPPED, ran_on_base=ran)
    else:
        notes = [missing_on_base]
        if base and base.outcome == "failed":
            notes = [NoteCode.FAILS(side="base", error=base.message)]
        elif base and base.outcome == "skipped":
            notes = [NoteCode.SKIPPED_ON_BASE(reason=base.message)]
        if case.compared:
            return replace(
                case, notes=(*case.notes, NoteCode.LATER_PAIR(note=notes[0])), closed=True
            )
        times = tuple(trial.slices.times.get("head", ()))
        alone = [PairTiming(calls=trial.slices.calls, base=times, head=times)]
        row = replace(row, verdict=Verdict.NEW, head=summarise(alone, "head") if times else None)
    return replace(case, settled=with_notes(row, notes))


def _first_calls(trial: Trial) -> list[FirstCall]:
    """Both sides', or none where a dear first call is only to be expected."""
    firsts = []
    for role in ROLES:
        ready, times = trial.ready.get(role), trial.slices.times.get(role)
        if (
            not (ready and ready.first and times)
            or ready.compiled
            or ready.warmup_rounds
            or ready.cuda
            or ready.own_clock
        ):
            return []
        firsts.append(FirstCall(ready.first, statistics.median(times) * ready.iterations))
    return firsts
