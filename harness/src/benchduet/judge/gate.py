"""A report's status, its accepted regressions, and whether it trips the gate."""

import datetime
import math
from collections.abc import Iterable
from dataclasses import replace
from fractions import Fraction

from benchduet.config import Accept, Settings, matches
from benchduet.model import Acceptance, JudgedMetric, Report, Row, Status, Verdict
from benchduet.notes import Note, NoteCode, notes_of, with_notes

_COMPARED = {Verdict.WORSENED, Verdict.IMPROVED, Verdict.UNCHANGED, Verdict.INCONCLUSIVE}
# A run is still `ok` with this share of its rows measured and too noisy for a verdict.
_UNSURE_SHARE = Fraction(1, 10)
# A row with one of these has figures, and they are not those of the change.
_NOT_OF_THE_CHANGE = {NoteCode.INTERRUPTED.code, NoteCode.ISOLATED.code, NoteCode.SHIFTED.code}


def has_worsened(row: Row, *, startup: bool = False) -> bool:
    """With `startup`, its set-up and its first call count too."""
    return Verdict.WORSENED in row.verdicts or (startup and _any_worsened(row.startup))


def _any_worsened(metrics: Iterable[JudgedMetric]) -> bool:
    return any(it.verdict is Verdict.WORSENED for it in metrics)


def import_worsened(report: Report) -> bool:
    """Whether the project's import got slower, and the settings make that count."""
    return report.startup_gate and _any_worsened(report.startup)


def all_worsened(report: Report) -> bool:
    """Whether the overall verdict is `worsened`, and the settings make that count."""
    overall = report.overall
    return bool(overall and overall.gate and overall.verdict is Verdict.WORSENED)


def slower_functions(report: Report) -> int:
    """Of those that unit tests timed."""
    return sum(it.verdict is Verdict.WORSENED for it in report.edited or ())


def status_of(report: Report) -> Status:
    rows = report.benchmarks
    if report.error or any(row.verdict is Verdict.FAILED for row in rows):
        return Status.FAIL
    worsened = any(has_worsened(row, startup=report.startup_gate) for row in rows)
    if worsened or any(map(_switched_off, rows)) or all_worsened(report) or import_worsened(report):
        return Status.WARNING
    if slower_functions(report):
        return Status.WARNING
    if report.incomplete or any(_is_unmeasured(row) or _likely_slower(row) for row in rows):
        return Status.INCONCLUSIVE
    compared = [row for row in rows if row.verdict in _COMPARED]
    if not compared:
        spared = any(row.unaffected for row in rows) or (not rows and _tests_sufficed(report))
        return Status.OK if spared and not report.interrupted else Status.INCONCLUSIVE
    unsure = sum(Verdict.INCONCLUSIVE in row.verdicts for row in compared)
    return Status.INCONCLUSIVE if unsure > _UNSURE_SHARE * len(compared) else Status.OK


def _tests_sufficed(report: Report) -> bool:
    """With no benchmarks, `ok` takes a verdict on every edited function, or a change to no code."""
    verdicts = {it.verdict for it in report.edited or ()}
    if not verdicts:
        return report.tests and not report.unfollowed
    return verdicts <= {Verdict.UNCHANGED, Verdict.IMPROVED}


def conclude(report: Report, settings: Settings, today: datetime.date) -> Report:
    """Marks the accepted regressions and sets the status."""
    startup = report.startup_gate
    rows = tuple(_with_acceptance(row, settings, today, startup) for row in report.benchmarks)
    report = replace(report, benchmarks=rows)
    return replace(report, status=status_of(report))


def compared_nothing(report: Report) -> bool:
    """Whether the budget or an error left no benchmark compared."""
    return report.cut_short and not any(row.ratio or row.metrics for row in report.benchmarks)


def trips_gate(report: Report) -> bool:
    return (
        bool(report.error)
        or all_worsened(report)
        or import_worsened(report)
        or (report.tests_gate and slower_functions(report) > 0)
        or compared_nothing(report)
        or any(
            row.verdict is Verdict.FAILED
            or (has_worsened(row, startup=report.startup_gate) and not row.accepted)
            for row in report.benchmarks
        )
    )


def _is_unmeasured(row: Row) -> bool:
    has_figures = (row.ratio or row.metrics) and _NOT_OF_THE_CHANGE.isdisjoint(row.note_codes)
    return row.verdict is Verdict.INCONCLUSIVE and not has_figures


def _likely_slower(row: Row) -> bool:
    return row.likely and (row.ratio or 1) > 1


def _switched_off(row: Row) -> bool:
    return row.verdict in (Verdict.SKIPPED, Verdict.REMOVED) and row.ran_on_base


def _with_acceptance(row: Row, settings: Settings, today: datetime.date, startup: bool) -> Row:
    if not has_worsened(row, startup=startup):
        return row
    objections = []
    for rule in reversed(settings.accept):
        if not matches(rule.match, row.id, row.name):
            continue
        if objection := _objection(rule, _growth(row, startup), today):
            objections.append(objection)
            continue
        until = rule.until.isoformat() if rule.until else None
        return replace(row, accepted=Acceptance(reason=rule.reason, up_to=rule.up_to, until=until))
    return with_notes(replace(row, accepted=None), (*notes_of(row), *objections))


def _objection(rule: Accept, growths: dict[str, float], today: datetime.date) -> Note | None:
    """Why the rule does not cover this regression. It still holds on the day `until`."""
    if rule.until and today > rule.until:
        return NoteCode.ACCEPTANCE_EXPIRED(rule=rule)
    for subject, growth in growths.items():
        # Rounded, so that exactly the accepted size does not turn on the last bit.
        if rule.up_to is not None and round(growth, 9) > rule.up_to:
            return NoteCode.BEYOND_ACCEPTED(subject=subject, rule=rule)
    return None


def _growth(row: Row, startup: bool) -> dict[str, float]:
    """For each thing that worsened, in percent of the smaller value, as thresholds are."""
    growth = {}
    if row.verdict is Verdict.WORSENED and not row.untimed:
        growth["time"] = 100 * (row.ratio - 1) if row.ratio else math.inf
    for it in (*row.numbers, *(row.startup if startup else ())):
        if it.verdict is Verdict.WORSENED:
            smaller = min(abs(it.base), abs(it.head))
            growth[it.name] = 100 * abs(it.head - it.base) / smaller if smaller else math.inf
    return growth
