"""Evidence for a change in a metric whose readings say what they are made of."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from benchduet.config import Settings
from benchduet.diff.changes import EditedFunction
from benchduet.explain.deltas import TIME_SHARE, duration, number, size
from benchduet.judge.metrics import MetricReadings
from benchduet.measure.case import Case
from benchduet.measure.import_time import ImportReadings
from benchduet.model import FINDINGS, Evidence, JudgedMetric, Row, Verdict
from benchduet.notes import Note, NoteCode, notes_of, with_notes
from benchduet.notices import Notice, remark
from benchduet.worker.instruments.leaks import LEAK
from benchduet.worker.instruments.startup import FIRST_CALL
from benchduet.worker.messages import Metric, Source, Stack

_MOST = 3  # For one metric.
_UNITS = {"s": "seconds", "B": "bytes"}
_Key = tuple[str, str | None, str]


def has_sources(pairs: MetricReadings) -> bool:
    return any(reading.sources for reading in pairs[-1])


def with_cost_evidence(row: Row, case: Case, edited: Mapping[str, EditedFunction]) -> Row:
    """A row that no profile has explained takes its metrics' evidence for its own."""
    readings = case.metric_readings
    metrics = tuple(
        _with_keepers(explained(it, readings[it.name]), case, edited) for it in row.metrics
    )
    startup = tuple(explained(it, readings[it.name]) for it in row.startup)
    evidence = row.evidence or tuple(each for it in metrics for each in it.evidence)
    row = replace(row, metrics=metrics, startup=startup, evidence=evidence)
    notes = [note for it in startup if it.verdict in FINDINGS for note in _notes_on(it)]
    return with_notes(row, [*notes_of(row), *notes])


def import_findings(
    readings: ImportReadings, settings: Settings
) -> tuple[tuple[JudgedMetric, ...], list[Notice]]:
    """The report's `startup`, and what to say of it."""
    if not readings.is_test:
        return (), []
    metric = explained(readings.judge(settings, final=True).metric, readings.pairs)
    if metric.verdict is not Verdict.WORSENED or settings.startup_gate:
        return (metric,), []
    return (metric,), [
        remark("A slower import changes the status only with `startup-gate = true`.")
    ]


def _notes_on(metric: JudgedMetric) -> list[Note]:
    if metric.name == FIRST_CALL and metric.ratio:
        return [
            NoteCode.FIRST_CALL_CHANGED(times=float(f"{metric.ratio:.2g}")),
            NoteCode.FIRST_CALL_UNTIMED(seconds=metric.head),
        ]
    base, head = (_amount(value, metric.unit) for value in (metric.base, metric.head))
    return [NoteCode.SETUP_CHANGED(name=metric.name, base=base, head=head)]


def explained(metric: JudgedMetric, pairs: MetricReadings) -> JudgedMetric:
    """With the sources that account for much of a finding, by the last pair's readings."""
    if metric.verdict not in FINDINGS:
        return metric
    base, head = (_merged(reading.sources) for reading in pairs[-1])
    gap = metric.head - metric.base
    found = []
    for key, source in (base | head).items():
        was, now = (side[key].value if key in side else 0 for side in (base, head))
        # Each step of a count matters, and a time or a size only where it is a fair part.
        if (share := (now - was) / gap) > (TIME_SHARE if metric.unit else 0):
            found.append((share, _evidence(pairs[-1][1], source, was, now)))
    found.sort(key=lambda it: -it[0])
    return replace(metric, evidence=tuple(evidence for _, evidence in found[:_MOST]))


def _with_keepers(
    metric: JudgedMetric, case: Case, edited: Mapping[str, EditedFunction]
) -> JudgedMetric:
    """What keeps leaked memory cannot be seen, but it is likely an edited function of the call.

    They follow the largest allocation, the nearest to it first.
    """
    trace = case.readings.traces.get("head")
    if metric.name != LEAK or metric.verdict is not Verdict.WORSENED or not trace:
        return metric
    sources = case.metric_readings[LEAK][-1][1].sources
    stack = sources[0].stack if sources else ()
    ran = [it for id, it in edited.items() if id in trace.timed]
    ran.sort(key=lambda it: _depth_in(stack, it))
    keepers = [
        Evidence(
            text=f"The memory is allocated in or under `{it.name}`, which the diff edits."
            if _depth_in(stack, it) < len(stack)
            else f"`{it.name}` may keep the memory: the call runs it, and the diff edits it.",
            kind="leak",
            subject=it.name,
            file=it.file,
            line=it.changed_line,
            touched=True,
        )
        for it in ran[:_MOST]
    ]
    return replace(metric, evidence=(*metric.evidence[:1], *keepers, *metric.evidence[1:]))


def _depth_in(stack: Stack, function: EditedFunction) -> int:
    """The stack's length if the function is not on it."""
    for depth, (file, line) in enumerate(stack):
        if file == function.file and function.first_line <= line <= function.last_line:
            return depth
    return len(stack)


def _merged(sources: Iterable[Source]) -> dict[_Key, Source]:
    """Not by line, which an edit further up shifts."""
    merged: dict[_Key, Source] = {}
    for source in sources:
        key = source.label, source.file, source.reason
        first = merged.get(key)
        merged[key] = replace(first, value=first.value + source.value) if first else source
    return merged


def _amount(value: float, unit: str) -> str:
    if not (value > 0 and unit):
        return number(max(value, 0))
    return duration(value) if unit == "s" else size(value)


def _evidence(metric: Metric, source: Source, was: float, now: float) -> Evidence:
    place = f"{source.file}:{source.line}" if source.line else source.file
    where = f" ({'at' if source.line else 'in'} `{place}`)" if place else ""
    before, after = (_amount(value, metric.unit) for value in (was, now))
    if metric.name == LEAK:
        kind = "leak"
        text = f"{source.label}{where} outlives the call: {after} each time, was {before}"
    elif metric.unit:
        kind = "startup" if metric.startup else "compile"
        verb = "takes" if metric.unit == "s" else "holds"
        text = f"{source.label}{where} {verb} {after}, was {before}"
    else:
        kind = "compile"
        noun = metric.name.removesuffix("s") if now == 1 else metric.name
        text = f"{source.label}{where} has {after} {noun}, was {before}"
    return Evidence(
        text=f"{text}: `{source.reason.rstrip('.')}`." if source.reason else f"{text}.",
        kind=kind,
        subject=source.subject,
        file=source.file,
        line=source.line,
        base=was,
        head=now,
        unit=_UNITS.get(metric.unit),
    )
