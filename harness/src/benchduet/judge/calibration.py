"""What runs of identical code say about a machine: its false alarms, and what it can detect."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from benchduet.judge import rule
from benchduet.model import FINDINGS, Machine, Report, Row, Verdict
from benchduet.notes import NoteCode, notes_of

LEAST_PAIRS = 6
"""Over all runs: fewer would say little about a benchmark's noise."""

# Twice the threshold is what a run should find. Near that limit, many end inconclusive.
_POOR = 1.5
_UNFIT = (NoteCode.DRIFTS.code, NoteCode.FIRST_CALL_WORKS.code)


@dataclass(frozen=True, kw_only=True)
class Sensitivity:
    """One benchmark's, in percent."""

    id: str
    name: str
    threshold: float
    pairs: int
    noise: float | None
    """The standard deviation of one pair's ratio."""
    detectable: float | None
    """The smallest change that can be told from noise, whatever the threshold."""
    poor: bool
    """Changes of twice its threshold may be missed."""
    false_alarms: int
    inconclusive: int
    advice: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class Calibration:
    side: str
    device: str
    machine: Machine | None
    runs: int
    false_alarms: int
    """Runs with any finding."""
    interrupted: bool
    summary: tuple[str, ...]
    """Sentences. Backticks mark code; nothing else in them is markup."""
    benchmarks: tuple[Sensitivity, ...]


def calibrate(reports: Sequence[Report], side: str) -> Calibration:
    """Each report compares `side` with itself. There is at least one."""
    rows: dict[str, list[Row]] = {}
    for report in reports:
        for row in report.benchmarks:
            rows.setdefault(row.id, []).append(row)
    count = sum(any(row.pairs for row in runs) for runs in rows.values())
    benchmarks = tuple(_sensitivity(runs, count) for runs in rows.values())
    alarmed = sum(
        any(map(_is_alarm, it.benchmarks)) or bool(it.overall and it.overall.verdict in FINDINGS)
        for it in reports
    )
    interrupted = any(report.interrupted for report in reports)
    summary = _summary(benchmarks, len(reports), alarmed)
    if interrupted:
        summary.append("The last run was interrupted.")
    summary += dict.fromkeys(notice for report in reports for notice in report.notices)
    return Calibration(
        side=side,
        device=reports[0].device,
        machine=reports[0].head.machine if reports[0].head else None,
        runs=len(reports),
        false_alarms=alarmed,
        interrupted=interrupted,
        summary=tuple(summary),
        benchmarks=benchmarks,
    )


def _is_alarm(row: Row) -> bool:
    return not FINDINGS.isdisjoint(row.verdicts)


def _sensitivity(runs: list[Row], benchmarks: int) -> Sensitivity:
    first = runs[0]
    changes = [math.log(ratio) for row in runs for ratio in row.pairs]
    alarms = sum(map(_is_alarm, runs))
    noise = detectable = None
    # The notes of an inconclusive row speak of that one run, unless they find the benchmark unfit.
    notes = {
        note.code: note.text  # Once each, since their figures vary by run.
        for row in runs
        for note in notes_of(row)
        if row.verdict is not Verdict.INCONCLUSIVE or note.code in _UNFIT
    }
    advice = list(notes.values())
    if len(changes) >= 3:
        # About zero, which is the truth here, so that a bias between the sides counts as noise.
        spread = math.sqrt(sum(change**2 for change in changes) / len(changes))
        noise, detectable = 100 * spread, 100 * math.expm1(rule.detectable(spread, benchmarks))
    elif any(row.verdict in (Verdict.INCONCLUSIVE, Verdict.UNCHANGED) for row in runs):
        advice.append("Too few pairs were measured. Allow a larger `--budget`, or more `--runs`.")
    poor = detectable is not None and detectable > _POOR * first.threshold
    if poor and detectable:
        advice.append(_remedy(runs, math.ceil(detectable / _POOR)))
    if alarms:
        advice.append(
            "It was flagged on identical code. If that repeats, the two sides differ in something "
            "else: look for a file, port or cache that they share."
        )
    return Sensitivity(
        id=first.id,
        name=first.name,
        threshold=first.threshold,
        pairs=len(changes),
        noise=noise,
        detectable=detectable,
        poor=poor,
        false_alarms=alarms,
        inconclusive=sum(row.verdict is Verdict.INCONCLUSIVE for row in runs),
        advice=tuple(advice),
    )


def _remedy(runs: list[Row], threshold: int) -> str:
    slices = sum(row.head.rounds or 0 for row in runs if row.head)
    if 0 < slices < 8 * sum(len(row.pairs) for row in runs):
        remedy = "A pair fits few of its calls, so make each call shorter"
    else:
        remedy = "Seed its inputs, keep I/O and large allocations out of the timed call"
    return f"{remedy}, or give it `threshold = {threshold}` under `[[tool.benchduet.override]]`."


def _summary(benchmarks: Sequence[Sensitivity], runs: int, alarmed: int) -> list[str]:
    sizes = sorted(each.detectable for each in benchmarks if each.detectable is not None)
    said = [f"Runs with a false alarm: {alarmed} of {runs}."]
    if not sizes:
        return [*said, "No benchmark was measured often enough to say what it can detect."]
    unsettled = sum(each.inconclusive for each in benchmarks)
    poor = sum(each.poor for each in benchmarks)
    said += [
        f"Rows left inconclusive: {unsettled} of {runs * len(benchmarks)}.",
        f"The smallest change that can be told from noise is {sizes[len(sizes) // 2]:.1f}% for "
        f"the median benchmark and {sizes[-1]:.1f}% for the noisiest. A run reports only changes "
        "beyond the threshold.",
        f"Benchmarks too noisy for their threshold: {poor} of {len(sizes)}.",
    ]
    if len(sizes) >= 3 and poor > len(sizes) / 2:
        said.append(
            "Most are, which points at the machine: stop other work on it, or use a dedicated one."
        )
    return said
