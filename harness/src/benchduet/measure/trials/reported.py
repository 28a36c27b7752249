"""The numbers that a benchmark itself reports: its value, or those in its `extra_info`."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace

from benchduet.config import Settings, matches
from benchduet.measure.case import Case
from benchduet.measure.trials.trial import Trial
from benchduet.measure.workers.pair import ROLES
from benchduet.model import Row
from benchduet.notes import NoteCode
from benchduet.notices import listing
from benchduet.worker.messages import Done, Metric

_LARGEST = 1e40


def _as_metric(name: str, value: object) -> Metric | None:
    """Suites often store a number as they have formatted it."""
    with suppress(ValueError, OverflowError):
        if type(value) in (int, float, str) and abs(number := float(str(value))) <= _LARGEST:
            return Metric(name, number)
    return None


def _reported(done: Done, settings: Settings) -> dict[str, Metric | None]:
    if value := done.value:
        return {value.name: _as_metric(value.name, value.value) and value}
    wanted = ((name, it) for name, it in done.extra_info.items() if settings.metric_for(name))
    return {name: _as_metric(name, it) for name, it in wanted}


def with_numbers(case: Case, trial: Trial) -> Case:
    sides = {role: _reported(trial.done[role], case.settings) for role in ROLES}
    numbers, notes = dict(case.readings.numbers), list(case.notes)
    for name in {**numbers, **sides["head"], **sides["base"]}:
        base, head = (sides[role].get(name) for role in ROLES)
        if base and head:
            numbers[name] = (*numbers.get(name, ()), (base, head))
            continue
        side = "base" if head else "head"
        gives = "gives no number for it" if name in sides[side] else "does not report it"
        notes.append(NoteCode.NO_NUMBER(name=name, side=side, gives=gives))
        numbers.pop(name, None)
    closed = case.closed or not (case.traits.timed or numbers)
    readings = replace(case.readings, numbers=numbers)
    return replace(case, readings=readings, notes=tuple(dict.fromkeys(notes)), closed=closed)


def lost_numbers(rows: Iterable[Row]) -> list[str]:
    names = [row.name for row in rows if NoteCode.NO_NUMBER.code in row.note_codes]
    return [f"A side gives no number for a metric of {listing(names)}."] if names else []


def unused_rules(settings: Settings, cases: Iterable[Case]) -> list[str]:
    """A misspelt name would otherwise pass for a number that never changes."""
    names = set[str]()
    for case in (case for case in cases if case.compared):
        known = case.readings
        names.update(
            known.about.extra_info, known.numbers, known.metrics, [case.item.name, case.id]
        )
    return [
        f"No benchmark reports the metric `{rule.name}` that the settings name."
        for rule in settings.metric
        if names and not any(matches(rule.name, name, name) for name in names)
    ]
