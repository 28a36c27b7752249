"""The row that a case comes to."""

import math
from dataclasses import replace

from benchduet.judge.paired import judge_pairs, summarise
from benchduet.measure.case import Case
from benchduet.measure.first_calls import notes_on
from benchduet.model import FINDINGS, Row, Verdict
from benchduet.notes import NoteCode, notes_of, with_notes


def bare_row(case: Case, verdict: Verdict) -> Row:
    return Row(
        id=case.id,
        name=case.item.name,
        verdict=verdict,
        group=case.readings.about.group,
        extra_info=case.readings.about.extra_info,
        threshold=case.threshold,
        seconds=round(sum(case.readings.seconds), 3) or None,
    )


def row_of(case: Case, interrupted: bool = False) -> Row:
    """As it stands if no further pair comes."""
    if case.settled:
        return case.settled
    metrics = tuple(case.judge_metric(name, final=True).metric for name in case.metric_readings)
    if case.traits.timed:
        row = _timed_row(case, interrupted)
    elif metrics:
        row = replace(bare_row(case, metrics[0].verdict), threshold=metrics[0].threshold)
    else:
        row = bare_row(case, Verdict.INCONCLUSIVE)
    row = replace(row, metrics=metrics)
    unsure = (it.name for it in row.numbers if it.verdict is Verdict.INCONCLUSIVE)
    notes = [*notes_of(row), *(NoteCode.UNSURE_METRIC(name=name) for name in unsure), *case.notes]
    return with_notes(row, notes)


def _timed_row(case: Case, interrupted: bool) -> Row:
    pairs = case.readings.timings
    found = judge_pairs(pairs, case.criteria, case.prior, final=True)
    verdict, notes = found.verdict or Verdict.INCONCLUSIVE, found.notes
    if interrupted and case.judgement.verdict is None and verdict is Verdict.INCONCLUSIVE:
        notes = (NoteCode.INTERRUPTED(),)
    row = bare_row(case, verdict)
    if not pairs:
        return with_notes(row, notes)
    row = replace(
        row,
        pairs=tuple(map(math.exp, found.changes)),
        likely=found.likely,
        untouched=case.prior.untouched and len(pairs) == 1 and verdict is Verdict.UNCHANGED,
        base=summarise(pairs, "base"),
        head=summarise(pairs, "head"),
        memory=case.memory,
    )
    if estimate := found.estimate:
        row = replace(
            row,
            ratio=math.exp(estimate.change),
            interval=estimate.interval,
            standard_error=estimate.error if estimate.variance.df else None,
        )
    return _with_doubts(with_notes(row, (*notes, *case.traits.notes)), case)


def _with_doubts(row: Row, case: Case) -> Row:
    """Withholds a verdict that the times support, where they may not be times of the same work."""
    notes, first_calls_differ = notes_on(case.readings.first_calls)
    trace = case.readings.traces.get("head")
    isolated = bool(case.installed and trace and trace.isolated)
    if isolated:
        notes.append(NoteCode.ISOLATED())
    shifted = case.parameters == NoteCode.SHIFTED()
    if case.parameters and (shifted or row.verdict in FINDINGS):
        notes.append(case.parameters)
    if shifted or (row.verdict is Verdict.UNCHANGED and (first_calls_differ or isolated)):
        row = replace(row, verdict=Verdict.INCONCLUSIVE, likely=False, untouched=False)
    return with_notes(row, (*notes_of(row), *notes))
