"""The classic rule: any change in one statistic beyond the threshold counts, whatever the noise."""

from dataclasses import replace

from benchduet.judge.gate import has_worsened, status_of
from benchduet.model import Report, Row, Verdict
from benchduet.notes import NoteCode, with_notes

METRICS = ("min", "max", "mean", "median", "stddev", "ops", "rounds", "iterations")
_TIMES = ("min", "max", "median")
_UNTIMED = (Verdict.FAILED, Verdict.SKIPPED, Verdict.NEW, Verdict.REMOVED)


def as_classic(report: Report) -> Report:
    """A report that another rule judged, judged again by this one."""
    return report if report.method in ("classic", "single") else judge_classic(report, "ops", True)


def judge_classic(report: Report, metric: str, higher_is_better: bool) -> Report:
    rows = tuple(_judged(row, metric, higher_is_better) for row in report.benchmarks)
    report = replace(
        report,
        method="classic",
        benchmarks=rows,
        overall=None,
        metric=metric,
        higher_is_better=higher_is_better,
    )
    return replace(report, status=status_of(report))


def _judged(row: Row, metric: str, higher_is_better: bool) -> Row:
    if not row.base or not row.head or row.verdict in _UNTIMED:
        return row
    row = with_notes(
        replace(row, ratio=row.head.mean / row.base.mean, interval=None, likely=False), ()
    )
    before, after = getattr(row.base, metric), getattr(row.head, metric)
    if before is None or after is None or (after and not before):
        note = NoteCode.NO_STATISTIC(side="head" if before else "base", metric=metric)
        return with_notes(replace(row, verdict=Verdict.INCONCLUSIVE), [note])
    # Rounded, so that a change of exactly the threshold does not turn on the last bit.
    change = round((after / before - 1) * 100, 9) if before else 0
    if abs(change) <= row.threshold:
        verdict = Verdict.UNCHANGED
    else:
        verdict = Verdict.IMPROVED if (change > 0) == higher_is_better else Verdict.WORSENED
    row = replace(row, verdict=verdict, ratio=after / before if metric in _TIMES else row.ratio)
    return row if has_worsened(row) else replace(row, accepted=None)
