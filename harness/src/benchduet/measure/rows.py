"""The row that a case comes to."""

import math
from dataclasses import replace

from benchduet.judge.costs import is_trifle
from benchduet.judge.metrics import MetricReadings
from benchduet.judge.paired import summarise
from benchduet.measure.case import Case
from benchduet.measure.first_calls import notes_on
from benchduet.model import FINDINGS, JudgedMetric, Row, Verdict
from benchduet.notes import NoteCode, notes_of, with_notes
from benchduet.worker.instruments.leaks import LEAK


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
    metrics = _judged(case, startup=False)
    if case.traits.timed:
        row = _timed_row(case, interrupted)
    elif metrics:
        row = replace(bare_row(case, metrics[0].verdict), threshold=metrics[0].threshold)
    else:
        row = bare_row(case, Verdict.INCONCLUSIVE)
    row = replace(row, metrics=metrics, startup=_judged(case, startup=True))
    unsure = (it.name for it in row.numbers if it.verdict is Verdict.INCONCLUSIVE)
    notes = [*notes_of(row), *(NoteCode.UNSURE_METRIC(name=name) for name in unsure), *case.notes]
    return with_notes(row, notes)


def _judged(case: Case, *, startup: bool) -> tuple[JudgedMetric, ...]:
    judged = (
        (case.judge_metric(name, final=True).metric, pairs)
        for name, pairs in case.metric_readings.items()
        if pairs[-1][1].startup == startup
    )
    return tuple(metric for metric, pairs in judged if _is_worth_reporting(metric, pairs))


def _is_worth_reporting(metric: JudgedMetric, pairs: MetricReadings) -> bool:
    reading = pairs[-1][1]
    if reading.floor is None or metric.verdict is not Verdict.UNCHANGED:
        return True
    if reading.startup:
        return not is_trifle(pairs)
    # What a first look finds on both sides may be a cache that is still filling.
    return bool(metric.base or metric.head) and not (metric.name == LEAK and len(pairs) == 1)


def _timed_row(case: Case, interrupted: bool) -> Row:
    pairs = case.readings.timings
    found = case.judge_time(final=True)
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
        conditions=case.traits.conditions,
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
    notes = notes_on(case.readings.first_calls)
    trace = case.readings.traces.get("head")
    isolated = bool(case.installed and trace and trace.isolated)
    if isolated:
        notes.append(NoteCode.ISOLATED())
    shifted = case.parameters == NoteCode.SHIFTED()
    if case.parameters and (shifted or row.verdict in FINDINGS):
        notes.append(case.parameters)
    if shifted or (row.verdict is Verdict.UNCHANGED and isolated):
        row = replace(row, verdict=Verdict.INCONCLUSIVE, likely=False, untouched=False)
    return with_notes(row, (*notes_of(row), *notes))
