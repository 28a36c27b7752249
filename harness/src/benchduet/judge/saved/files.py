"""Judges saved results."""

import datetime
from dataclasses import replace

from benchduet.config import Settings
from benchduet.formats.results import Result
from benchduet.ids.matching import match_ids
from benchduet.judge.gate import conclude
from benchduet.judge.saved import caveats
from benchduet.judge.saved.classic import judge_classic
from benchduet.judge.saved.drift import (
    FEWEST_ROUNDS,
    Decision,
    Drift,
    Runs,
    centre,
    decide,
    estimate_drift,
    has_enough_rounds,
)
from benchduet.judge.saved.numbers import judge_numbers
from benchduet.judge.saved.repeats import Repeated, SavedSide, gather
from benchduet.model import JudgedMetric, Report, Row, Verdict, default_title
from benchduet.notes import Note, NoteCode, notes_of, with_notes
from benchduet.notices import Notice, remark, unmeasured, with_notices

_MEAN_TIME = {("ops", True), ("mean", False)}
"""Each `metric` and `higher_is_better` that say no more than that less time is better."""
_LONGEST_MESSAGE = 300

_Sides = dict[str, tuple[Repeated | None, Repeated | None]]
"""Base and head, by the row's id."""


def compare_results(
    base: list[Result] | None,
    head: list[Result],
    settings: Settings,
    *,
    classic: bool = False,
    metric: str = "ops",
    higher_is_better: bool = True,
) -> Report:
    """Rows are in the head's order, then the removed ones. With no base, all are `new`."""
    after = gather(head, "head")
    report = Report(
        title=settings.title or default_title(after.latest.device),
        method="single",
        device=after.latest.device,
        threshold=settings.threshold,
        head=after.latest.side,
        started=after.latest.started,
    )
    if base is None:
        report = with_notices(replace(report, benchmarks=_alone(after, settings)), after.notices)
    else:
        unusual = (metric, higher_is_better) not in _MEAN_TIME
        report = replace(report, method="classic" if classic or unusual else "files")
        report = _compared(report, gather(base, "base"), after, settings)
        if report.method == "classic":
            report = judge_classic(report, metric, higher_is_better)
        if unusual and not classic:
            notice = f"Any change in `{metric}` beyond the threshold counts, whatever the noise."
            report = replace(report, notices=(notice, *report.notices))
    return conclude(report, settings, datetime.datetime.now(datetime.timezone.utc).date())


def _compared(report: Report, base: SavedSide, head: SavedSide, settings: Settings) -> Report:
    matching = match_ids(base.benchmarks, head.benchmarks)
    kept = set(matching.pairs.values())
    sides: _Sides = {
        id: (base.benchmarks.get(matching.pairs.get(id, "")), row)
        for id, row in head.benchmarks.items()
    }
    sides |= {id: (row, None) for id, row in base.benchmarks.items() if id not in kept}
    rows, comparable = _rows(sides, settings)
    runs = {
        id: (old.runs, new.runs)
        for id, (old, new) in comparable.items()
        if old and new and old.runs and new.runs
    }
    enough = [both for both in runs.values() if all(map(has_enough_rounds, both))]
    drift = estimate_drift(enough, settings.threshold)
    hardware = caveats.different_hardware(base.latest, head.latest)
    # Times of two processors differ by any amount, so no drift allows for that.
    allowance = None if hardware else drift
    notices: list[Notice] = []
    if report.method == "files":
        rows |= {id: _with_time(rows[id], *both, allowance) for id, both in runs.items()}
        if hardware:
            remedy = "That gives no verdict; `benchduet run` times both on one machine."
            notices.append(Notice(f"{hardware} {remedy}", unmeasured=bool(runs)))
        elif runs:
            notices += map(remark, caveats.strength(drift, base.runs, head.runs))
    elif hardware:
        notices.append(remark(hardware))
    if not matching.pairs:
        text = "The two results have no benchmark in common. Check that both are from one suite."
        notices.append(unmeasured(text))
    notices += map(remark, caveats.circumstances(base.latest, head.latest))
    numbers = judge_numbers(comparable, settings, allowance)
    doubt = NoteCode.OTHER_PROCESSOR if hardware else NoteCode.WITHIN_NOISE
    report = replace(report, base=base.latest.side, benchmarks=_with_numbers(rows, numbers, doubt))
    return with_notices(report, [*notices, *matching.notices, *base.notices, *head.notices])


def _with_time(row: Row, base: Runs, head: Runs, drift: Drift | None) -> Row:
    """`drift` is `None` across two processors."""
    if drift and has_enough_rounds(base) and has_enough_rounds(head):
        found = decide(base, head, drift, row.threshold)
    else:
        why = NoteCode.FEW_ROUNDS(rounds=FEWEST_ROUNDS) if drift else NoteCode.OTHER_PROCESSOR()
        ratio = centre(head) / centre(base)
        found = Decision(verdict=Verdict.INCONCLUSIVE, ratio=ratio, notes=(why,))
    row = replace(row, verdict=found.verdict, ratio=found.ratio, interval=found.interval)
    return with_notes(row, (*found.notes, *notes_of(row)))


def _alone(head: SavedSide, settings: Settings) -> tuple[Row, ...]:
    rows, sides = _rows({id: (None, row) for id, row in head.benchmarks.items()}, settings)
    return _with_numbers(rows, judge_numbers(sides, settings, None), NoteCode.WITHIN_NOISE)


def _rows(sides: _Sides, settings: Settings) -> tuple[dict[str, Row], _Sides]:
    """The rows before they are judged, and what of each side may be judged or shown."""
    rows, usable = {}, {}
    for id, (base, head) in sides.items():
        either = head or base
        assert either
        verdict, notes = _standing(base, head)
        if verdict is None or verdict is Verdict.REMOVED:
            usable[id] = base, head
        elif verdict is Verdict.NEW:
            base, usable[id] = None, (None, head)
        measured = either.latest
        row = Row(
            id=measured.id,
            name=measured.name,
            verdict=verdict or Verdict.INCONCLUSIVE,
            base=base.timing if base else None,
            head=head.timing if head and verdict is not Verdict.FAILED else None,
            group=measured.group,
            extra_info=measured.extra_info,
            threshold=settings.threshold_for(measured.id, measured.name),
            ran_on_base=verdict is Verdict.SKIPPED and bool(base and base.measured),
        )
        rows[id] = with_notes(row, notes)
    return rows, usable


def _standing(base: Repeated | None, head: Repeated | None) -> tuple[Verdict | None, list[Note]]:
    """No verdict, if the two can be compared. Failures and skips count as they do in a run."""
    if not head:
        return Verdict.REMOVED, []
    new, old = head.latest, base.latest if base else None
    notes = []
    if new.failure:
        notes = [NoteCode.FAILS(side="head", error=_quoted(new.failure))]
        notes += [NoteCode.FAILS_ON_BOTH()] if old and old.failure else []
        # A command that is timed though it fails is meant to, unless the base did otherwise.
        if not new.timing or (old and old.failure != new.failure):
            return Verdict.FAILED, notes
    elif new.skip:
        return Verdict.SKIPPED, [NoteCode.SKIPPED(reason=_quoted(new.skip))]
    elif old and old.failure and head.measured:
        return Verdict.NEW, [NoteCode.FAILS(side="base", error=_quoted(old.failure))]
    elif old and old.skip and head.measured:
        return Verdict.NEW, [NoteCode.SKIPPED_ON_BASE(reason=_quoted(old.skip))]
    problems = {
        name: side.latest.problem
        for name, side in (("base", base), ("head", head))
        if side and not side.measured and side.latest.problem
    }
    if old and not problems:
        units = [it.number.unit if it.number else None for it in (old, new)]
        if units[0] != units[1] and "" not in units or units.count(None) == 1:
            problems = {"base": "it is in another unit than the head's"}
        elif old.version and new.version and old.version != new.version:
            problems = {"base": "the benchmark's own code has changed since"}
    notes += [
        NoteCode.UNUSABLE(side=side, name=new.name, problem=it) for side, it in problems.items()
    ]
    if problems:
        return Verdict.INCONCLUSIVE, notes
    return None if base else Verdict.NEW, notes


def _quoted(text: str) -> str:
    return text.strip().partition("\n")[0][:_LONGEST_MESSAGE].replace("`", "'")


def _with_numbers(
    rows: dict[str, Row], numbers: dict[str, list[JudgedMetric]], doubt: NoteCode
) -> tuple[Row, ...]:
    """`doubt` says why a row that has only a number is `inconclusive`."""
    for id, metrics in numbers.items():
        row = replace(rows[id], metrics=tuple(metrics))
        if row.untimed:
            row = replace(row, verdict=metrics[0].verdict)
            if row.verdict is Verdict.INCONCLUSIVE:
                row = with_notes(row, [doubt()])
        rows[id] = row
    return tuple(rows.values())
