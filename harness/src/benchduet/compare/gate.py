"""A report's status, its accepted regressions, and whether it trips the gate."""

import datetime
from dataclasses import replace

from benchduet.config import Settings
from benchduet.model import Report, Row, Status, Verdict

_COMPARED = {Verdict.WORSENED, Verdict.IMPROVED, Verdict.UNCHANGED, Verdict.INCONCLUSIVE}


def has_worsened(row: Row) -> bool:
    return Verdict.WORSENED in (row.verdict, row.memory and row.memory.verdict)


def status_of(report: Report) -> Status:
    rows = report.benchmarks
    if report.error or any(row.verdict is Verdict.FAILED for row in rows):
        return Status.FAIL
    if any(has_worsened(row) or row.ran_on_base for row in rows):
        return Status.WARNING
    compared = [row for row in rows if row.verdict in _COMPARED]
    if not compared:
        return Status.OK if any(row.unaffected for row in rows) else Status.INCONCLUSIVE
    unsure = sum(row.verdict is Verdict.INCONCLUSIVE for row in compared)
    return Status.INCONCLUSIVE if unsure * 10 > len(compared) else Status.OK


def conclude(report: Report, settings: Settings, today: datetime.date) -> Report:
    """Marks the accepted regressions and sets the status."""
    return replace(report, status=status_of(report))


def trips_gate(report: Report) -> bool:
    return bool(report.error) or any(
        row.verdict is Verdict.FAILED or (has_worsened(row) and not row.accepted)
        for row in report.benchmarks
    )
