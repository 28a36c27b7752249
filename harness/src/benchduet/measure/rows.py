"""The row that a case comes to."""

from dataclasses import replace

from benchduet.judge.paired import summarise
from benchduet.measure.case import Case
from benchduet.measure.first_calls import notes_on
from benchduet.model import FINDINGS, Row, Verdict
from benchduet.notes import NoteCode, with_notes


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
    if case.settled:
        return case.settled
    pairs, traits = case.readings.timings, case.traits
    metrics = tuple(metric for metric, _ in case.metrics)
    unsure = [
        NoteCode.UNSURE_METRIC(name=it.name) for it in metrics if it.verdict is Verdict.INCONCLUSIVE
    ]
    if not (traits.timed or metrics):
        return with_notes(bare_row(case, Verdict.INCONCLUSIVE), case.notes)
    if not traits.timed:
        row = replace(bare_row(case, metrics[0].verdict), threshold=metrics[0].threshold)
        return with_notes(replace(row, metrics=metrics), (*unsure, *case.notes))
    found = case.judged(final=True)
    verdict, notes = found.verdict or Verdict.INCONCLUSIVE, list(found.notes)
    if interrupted and case.judgement.verdict is None and verdict is Verdict.INCONCLUSIVE:
        notes = [NoteCode.INTERRUPTED()]
    if not pairs:
        return with_notes(bare_row(case, verdict), (*notes, *case.notes))
    base, head = (summarise(pairs, side, case.luck, case.past) for side in ("base", "head"))
    on_firsts, firsts_differ = notes_on(case.readings.first_calls)
    trace, odd = case.readings.traces.get("head"), case.parameters
    isolated = bool(case.installed and trace and trace.isolated)
    shifted = bool(odd and odd.code == NoteCode.SHIFTED.code)
    notes += unsure + on_firsts + [NoteCode.ISOLATED()] * isolated
    notes += [odd] if odd and (shifted or verdict in FINDINGS) else []
    if shifted or (verdict is Verdict.UNCHANGED and (firsts_differ or isolated)):
        verdict = Verdict.INCONCLUSIVE
    row = replace(
        bare_row(case, verdict),
        ratio=found.ratio,
        interval=found.interval,
        pairs=found.ratios,
        likely=found.likely and not shifted and verdict is Verdict.INCONCLUSIVE,
        base=base,
        head=head,
        memory=case.memory,
        metrics=metrics,
        evidence=case.evidence,
        profile=case.profile,
        flame=case.flame,
    )
    return with_notes(row, (*notes, *traits.notes, *case.notes))
