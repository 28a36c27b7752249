"""Turns runs into a series for each number of each benchmark, following it when its file moves."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from benchduet.history.noise import Floats, Ints
from benchduet.history.ratios import Ratios
from benchduet.history.records import EPOCH, Column, MetricColumns, Run
from benchduet.history.timeline import Timeline
from benchduet.ids.canonical import split_id
from benchduet.ids.matching import match_ids
from benchduet.stats import normal_quantile

_MOVED = ("worsened", "improved")
_UNKNOWN_ERROR = 0.02
"""Of a log ratio that has no interval: about the noise of one pair."""
_T = TypeVar("_T")


@dataclass(frozen=True, kw_only=True)
class Series:
    """`plain` and `paired` are indices into the timeline's runs. Values are on its scale."""

    ids: tuple[str, ...]
    """All that the benchmark has had, the newest last."""
    name: str
    plain: Ints
    values: Floats
    """Of each plain run."""
    paired: Ints
    ratios: Ratios
    head_values: Floats
    """Of each paired run's head; NaN where it has only a ratio."""
    timed: bool = True
    """The benchmark has a time, be it this series or another."""
    metric: str | None = None
    unit: str = "s"
    better: str = "lower"
    knee: float = 0
    """The scale is the logarithm. With a knee it is straight below that, to pass through zero."""

    @property
    def id(self) -> str:
        return self.ids[-1]

    @property
    def sign(self) -> int:
        """Times a change, this is above 0 where that is for the worse."""
        return -1 if self.better == "higher" else 1

    @property
    def is_memory(self) -> bool:
        return (self.metric, self.unit) == ("memory", "B")

    def entry_in(self, by_id: Mapping[str, _T]) -> _T | None:
        return next((by_id[id] for id in self.ids if id in by_id), None)

    def numbers(self, values: Floats) -> Floats:
        """Back from the scale."""
        return self.knee * np.sinh(values.round(9)) if self.knee else np.exp(values)

    def number(self, value: float) -> float:
        return float(f"{self.numbers(np.array(value)):.8g}") or 0.0


def columns_of(runs: Sequence[Run]) -> tuple[list[Ints], list[tuple[tuple[str, ...], str]]]:
    """For each run the number of each of its benchmarks, and each number's ids and newest name."""
    number: dict[str, int] = {}
    current: dict[str, int] = {}
    by_ids: dict[tuple[str, ...], Ints] = {}
    labels: list[tuple[tuple[str, ...], str]] = []
    columns: list[Ints] = []
    for index, run in enumerate(runs):
        if index and run.ids is runs[index - 1].ids:
            columns.append(columns[-1])
            continue
        if run.ids not in by_ids:
            if fresh := [id for id in run.ids if id not in number]:
                present = {number[id]: id for id in run.ids if id in number}
                known = {present.get(column, id): column for id, column in current.items()}
                pairs = match_ids(known, run.ids).pairs
                for id in fresh:
                    # A shard lacks most files without their having gone, so none of them moved.
                    if id in pairs and (not run.shard or _same_file(id, pairs[id])):
                        number[id] = known[pairs[id]]
                        former = labels[number[id]][0]
                        current.pop(former[-1])
                        labels[number[id]] = (*former, id), run.name_of(id)
                    else:
                        number[id] = len(labels)
                        labels.append(((id,), run.name_of(id)))
                    current[id] = number[id]
            by_ids[run.ids] = np.array([number[id] for id in run.ids], dtype=np.intp)
        columns.append(by_ids[run.ids])
    return columns, labels


def _same_file(one: str, other: str) -> bool:
    return split_id(one)[0] == split_id(other)[0]


def series_of(timeline: Timeline, *, metrics: bool = True) -> list[Series]:
    """The times first."""
    runs = timeline.runs
    columns, labels = columns_of(runs)
    values, errors, heads = np.full((3, len(labels), len(runs)), np.nan)
    moved = np.zeros(values.shape, dtype=bool)
    numbers: dict[tuple[str, str], list[tuple[int, MetricColumns]]] = {}
    for index, (run, column) in enumerate(zip(runs, columns, strict=True)):
        if not run.base and (run.date != EPOCH or run.head.commit):
            values[column, index] = _logarithms(run.seconds, len(column))
        elif run.base and counts_as_history(run) and timeline.bases[index] < timeline.heads[index]:
            values[column, index] = _logarithms(run.ratios, len(column))
            heads[column, index] = _logarithms(run.seconds, len(column))
            errors[column, index] = _standard_errors(run)
            moved[column, index] = [verdict in _MOVED for verdict in run.verdicts] or False
        else:
            continue
        for it in run.metrics if metrics else ():
            numbers.setdefault((it.name, it.unit), []).append((index, it))
    found = [
        _series(timeline, label, at, *(table[row, at] for table in (values, heads, errors, moved)))
        for row, label in enumerate(labels)
        if len(at := np.flatnonzero(~np.isnan(values[row])))
    ]
    for (name, unit), stored in sorted(numbers.items()):
        for row, at, base, head, flagged in _readings(stored, columns):
            knee = _knee(np.concatenate([base[~np.isnan(base)], head]))
            base, head = (np.arcsinh(it / knee) if knee else np.log(it) for it in (base, head))
            own, unknown = head - np.nan_to_num(base), np.full(len(at), np.nan)
            series = _series(timeline, labels[row], at, own, head, unknown, flagged)
            series = replace(series, timed=bool(np.isfinite(values[row]).any()))
            better = stored[-1][1].better
            found.append(replace(series, metric=name, unit=unit, better=better, knee=knee))
    return found


def _standard_errors(run: Run) -> Floats:
    """Where a record has none, its 95% interval is read as a normal one."""
    count = len(run.ids)
    stored = _numbers(run.standard_errors, count)
    width = _logarithms(run.highs, count) - _logarithms(run.lows, count)
    return np.where(np.isnan(stored), width / (2 * normal_quantile(0.025)), stored)


def _series(
    timeline: Timeline,
    label: tuple[tuple[str, ...], str],
    runs: Ints,
    values: Floats,
    heads: Floats,
    errors: Floats,
    moved: np.ndarray,
) -> Series:
    """`values` are levels in plain runs, and changes in paired ones."""
    paired = timeline.bases[runs] >= 0
    return Series(
        ids=label[0],
        name=label[1],
        plain=runs[~paired],
        values=values[~paired],
        paired=runs[paired],
        head_values=heads[paired],
        ratios=Ratios(
            values=values[paired],
            errors=np.nan_to_num(errors[paired], nan=_UNKNOWN_ERROR),
            moved=moved[paired],
            bases=timeline.bases[runs[paired]],
            heads=timeline.heads[runs[paired]],
        ),
    )


def _readings(
    stored: Sequence[tuple[int, MetricColumns]], columns: Sequence[Ints]
) -> Iterator[tuple[int, Ints, Floats, Floats, np.ndarray]]:
    """For each benchmark that has it: its number, runs, bases, heads, and which were findings."""
    parts = []
    for index, it in stored:
        column = columns[index][list(it.rows) or slice(None)]
        base, head = (_numbers(side, len(column)) for side in (it.base, it.head))
        moved = np.array([verdict in _MOVED for verdict in it.verdicts] or [True] * len(column))
        have = np.isfinite(head) & (np.isfinite(base) | (not it.base))
        parts.append(
            (column[have], np.full(have.sum(), index), base[have], head[have], moved[have])
        )
    rows, runs, base, head, moved = map(np.concatenate, zip(*parts, strict=True))
    order = np.argsort(rows, kind="stable")
    for own in np.split(order, np.flatnonzero(np.diff(rows[order])) + 1) if len(rows) else ():
        yield int(rows[own[0]]), runs[own], base[own], head[own], moved[own]


def _knee(numbers: Floats) -> float:
    """Well below the usual sizes, so that a threshold is still a share of those."""
    if numbers.min() > 0:
        return 0
    sizes = np.abs(numbers[numbers != 0])
    return max(float(np.quantile(sizes, 0.1)) / 4, 1e-30) if len(sizes) else 1


def counts_as_history(run: Run) -> bool:
    """A paired run of uncommitted changes says nothing about any commit."""
    return not (run.base and (run.head.dirty or run.base.dirty))


def _numbers(column: Column, length: int) -> Floats:
    return np.array(column or (None,) * length, dtype=float)


def _logarithms(column: Column, length: int) -> Floats:
    numbers = _numbers(column, length)
    return np.log(np.where(numbers > 0, numbers, np.nan))
