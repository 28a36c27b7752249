"""What a trial adds to its case: readings, traits that call for another trial, or its end."""

import statistics
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from benchduet.judge.paired import summarise
from benchduet.measure.case import Case
from benchduet.measure.first_calls import FirstCall
from benchduet.measure.rows import bare_row
from benchduet.measure.trials.reported import with_numbers
from benchduet.measure.trials.trial import Trial
from benchduet.measure.workers.pair import ROLES
from benchduet.model import PairTiming, Verdict
from benchduet.notes import Note, NoteCode, with_notes
from benchduet.worker.messages import Done

_MOST_EMPTY_TRIALS = 8  # So many may pass without a timing before the benchmark is given up.
_FEW_ROUNDS = 5  # An author who states no more than this may count on there being no more.
# A first call does all the work if it takes this many times as long as a later one, in so many
# trials in a row. Once, it may be a stall, or the cost of tracing.
_ONE_SHOT_EXCESS = 5
_ONE_SHOT_TRIALS = 2


def learn(case: Case, trial: Trial, missing_on_base: Note) -> Case:
    trial = _with_swallowed_errors(case, trial)
    case = _with_trial_noted(case, trial)
    if trial.failures and trial.in_company:  # The neighbours may have been in its way.
        return case
    for remedy in _REMEDIES:
        if to_try_again := remedy(case, trial):
            return to_try_again
    case = _with_traits(case, one_shots=0)
    head, base = trial.done["head"], trial.done.get("base")
    if head.outcome == "passed" and not head.used:
        return _no_longer_called(case) if base and base.used else replace(case, unused=True)
    if base and head.outcome == base.outcome == "passed":
        if head.value and base.value:
            return with_numbers(_with_traits(case, timed=False, instruments=False), trial)
        if len(trial.ready) == len(ROLES):
            return with_numbers(_measured(case, trial), trial)
    if not case.wants_timing:  # Only the instruments were left to confirm.
        return replace(case, closed=True)
    return _not_compared(case, trial, missing_on_base)


def _with_traits(case: Case, **traits: Any) -> Case:
    return replace(case, traits=replace(case.traits, **traits))


def _with_note(case: Case, note: Note) -> Case:
    return replace(case, notes=(*case.notes, note))


def _without_timings(case: Case) -> Case:
    """They were taken in a way that has proved wrong for it."""
    return replace(
        case, readings=replace(case.readings, timings=(), on_one_thread=(), first_calls=())
    )


def _without_instruments(case: Case, trial: Trial) -> Case:
    if trial.errors:
        case = _with_note(case, NoteCode.NO_MEMORY(error=trial.errors[0]))
    return _with_traits(case, instruments=False)


def _raise_alike(trial: Trial) -> bool:
    raising = [done for done in trial.done.values() if done.outcome == "passed" and done.raised]
    return len(raising) == len(ROLES)


def _with_swallowed_errors(case: Case, trial: Trial) -> Trial:
    """A target that raises on one side has failed there, even if its test catches that."""
    if _raise_alike(trial) and not case.traits.raises:
        return trial
    failed = {
        role: replace(done, outcome="failed", message=done.raised)
        for role, done in trial.done.items()
        if done.raised and done.outcome == "passed"
    }
    return replace(trial, done=trial.done | failed)


def _with_trial_noted(case: Case, trial: Trial) -> Case:
    """What counts whether or not the trial's timings do."""
    known, head = case.readings, trial.done["head"]
    traces = {}
    if all(trial.outcome(role) == "passed" for role in ROLES):
        traces = {role: done.trace for role, done in trial.done.items() if done.trace}
    readings = replace(
        known,
        seconds=(*known.seconds, trial.seconds),
        trials=known.trials + 1,
        about=head if head.used else known.about,
        traces=traces | known.traces,
    )
    traits = replace(
        trial.traits,
        alone=trial.traits.alone or bool(trial.failures),
        collects_differently=case.traits.collects_differently,  # Its remedy sets it.
        rare_cost=case.traits.rare_cost,  # Likewise.
    )
    looked = trial.ready and not trial.failures
    if traits.changes_input is None and looked and not _needs_reset(trial):
        traits = replace(traits, changes_input=False)
    return replace(case, traits=traits, readings=readings)


def _needs_reset(trial: Trial) -> bool:
    """Whether a side's first call differs from later ones, or only those fail."""
    for role, ready in trial.ready.items():
        troubled = ready.wants_reset or trial.outcome(role) == "failed"
        if ready.can_reset and troubled and not trial.tainted:
            return True
    return False


def _reset_input(case: Case, trial: Trial) -> Case | None:
    if case.traits.changes_input or not _needs_reset(trial):
        return None
    case = _with_note(case, NoteCode.RESTORED())
    return _with_traits(_without_timings(case), changes_input=True)


def _expect_error(case: Case, trial: Trial) -> Case | None:
    return _with_traits(case, raises=trial.done["head"].raised) if _raise_alike(trial) else None


def _unfreeze_gc(case: Case, trial: Trial) -> Case | None:
    """Frozen objects make a full collection cheap, which would hide what more of them cost."""
    if case.traits.collects_differently or not trial.traits.collects_differently:
        return None
    return _with_traits(_without_timings(case), collects_differently=True)


def _lengthen_pairs(case: Case, trial: Trial) -> Case | None:
    """Pairs that end before a rare cost comes leave it out of the mean."""
    if case.traits.rare_cost or not trial.traits.rare_cost:
        return None
    return _with_traits(_without_timings(case), rare_cost=True, enough_calls=False)


def _drop_instruments(case: Case, trial: Trial) -> Case | None:
    to_blame = trial.failures and trial.errors and case.wants_instruments
    return _without_instruments(case, trial) if to_blame else None


def _out_of_gpu_memory(trial: Trial) -> list[Done]:
    return [done for done in trial.done.values() if done.out_of_gpu_memory]


def _set_up_in_turn(case: Case, trial: Trial) -> Case | None:
    if case.traits.clashes or len(trial.done) < len(ROLES) or _out_of_gpu_memory(trial):
        return None
    return _with_traits(case, clashes=True) if any(it.clash for it in trial.failures) else None


def _keep_to_stated_rounds(case: Case, trial: Trial) -> Case | None:
    """For a target that fails after its stated rounds, or has nothing left to do."""
    readies = trial.ready.values()
    if case.traits.exact or not case.wants_timing or _out_of_gpu_memory(trial):
        return None
    if not any(ready.stated_rounds for ready in readies):
        return None
    few = all(0 < (it.stated_rounds or 0) <= _FEW_ROUNDS and not it.resets for it in readies)
    uses_up_input = few and any(ready.uses_up_input for ready in readies)
    excess = min((first.excess for first in _first_calls(trial)), default=0)
    one_shots = case.traits.one_shots + 1 if few and excess > _ONE_SHOT_EXCESS else 0
    failed_after_first_call = any(trial.outcome(role) == "failed" for role in trial.ready)
    if uses_up_input or failed_after_first_call or one_shots >= _ONE_SHOT_TRIALS:
        case = _with_traits(case, exact=True, uses_up_input=uses_up_input)
        # An instrument would need a call beyond the stated ones.
        return _with_traits(_without_timings(case), instruments=False, alone=True)
    return _with_traits(case, one_shots=one_shots) if one_shots else None


_REMEDIES: tuple[Callable[[Case, Trial], Case | None], ...] = (
    _reset_input,
    _expect_error,
    _unfreeze_gc,
    _drop_instruments,
    _set_up_in_turn,
    _keep_to_stated_rounds,
    _lengthen_pairs,
)
"""For trouble that may be of our making. The first that applies gives the case to try again."""


def _measured(case: Case, trial: Trial) -> Case:
    known = case.readings
    if len(trial.slices.times) == len(ROLES):
        known = replace(known, timings=(*known.timings, trial.slices.paired()))
        if not case.traits.exact and (firsts := _first_calls(trial)):
            known = replace(known, first_calls=(*known.first_calls, (firsts[0], firsts[1])))
    elif case.wants_timing and known.trials > len(known.timings) + _MOST_EMPTY_TRIALS:
        return replace(_with_note(case, NoteCode.NEVER_TIMED()), closed=True)
    base, head = ({it.name: it for it in trial.metrics.get(role, ())} for role in ROLES)
    read = {
        name: (*known.metrics.get(name, ()), (base[name], head[name]))
        for name in head
        if name in base
    }
    if case.wants_instruments and not read:
        case = _without_instruments(case, trial)
    for name in known.metrics.keys() - case.suspected:
        if name in read and head[name].floor is not None:
            del read[name]  # It is decided, and a reading after other rows may be of other work.
    return replace(case, readings=replace(known, metrics=known.metrics | read))


def _first_calls(trial: Trial) -> list[FirstCall]:
    """Both sides', or none where a dear first call is only to be expected."""
    firsts = []
    for role in ROLES:
        ready, times = trial.ready.get(role), trial.slices.times.get(role)
        if not (ready and ready.first and times):
            return []
        if ready.compiled or ready.warmup_rounds or ready.cuda or ready.own_clock:
            return []
        firsts.append(FirstCall(ready.first, statistics.median(times) * ready.iterations))
    return firsts


def _settled(case: Case, verdict: Verdict, notes: list[Note], **fields: Any) -> Case:
    return replace(case, settled=with_notes(replace(bare_row(case, verdict), **fields), notes))


def _no_longer_called(case: Case) -> Case:
    return _settled(case, Verdict.REMOVED, [NoteCode.NOT_CALLED()], ran_on_base=True)


def _not_compared(case: Case, trial: Trial, missing_on_base: Note) -> Case:
    base, head = trial.done.get("base"), trial.done["head"]
    if starved := _out_of_gpu_memory(trial):
        notes = [NoteCode.GPU_MEMORY(error=starved[0].message), NoteCode.SHARED_CARD()]
        verdict = Verdict.FAILED if head.outcome == "failed" else Verdict.INCONCLUSIVE
        return _settled(case, verdict, notes)
    if head.outcome == "failed":
        notes = [NoteCode.FAILS(side="head", error=head.message)]
        if trial.outcome("base") == "failed":
            notes.append(NoteCode.FAILS_ON_BOTH())
        return _settled(case, Verdict.FAILED, notes)
    if head.outcome == "skipped":
        ran = bool(base and base.outcome == "passed" and base.used)
        notes = [NoteCode.SKIPPED(reason=head.message)]
        return _settled(case, Verdict.SKIPPED, notes, ran_on_base=ran)
    if base and base.outcome == "failed":
        return _on_head_only(case, trial, NoteCode.FAILS(side="base", error=base.message))
    if base and base.outcome == "skipped":
        return _on_head_only(case, trial, NoteCode.SKIPPED_ON_BASE(reason=base.message))
    return _on_head_only(case, trial, missing_on_base)


def _on_head_only(case: Case, trial: Trial, why: Note) -> Case:
    if case.compared:
        return replace(_with_note(case, NoteCode.LATER_PAIR(note=why)), closed=True)
    times = tuple(trial.slices.times.get("head", ()))
    by_itself = [PairTiming(calls=trial.slices.calls, base=times, head=times)]
    return _settled(case, Verdict.NEW, [why], head=summarise(by_itself, "head") if times else None)
