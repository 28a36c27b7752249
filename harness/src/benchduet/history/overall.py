"""The whole suite as one series, in which a small change of many benchmarks stands out."""

import math
from collections.abc import Sequence

import numpy as np

from benchduet.history.noise import Floats, Ints
from benchduet.history.ratios import CLEAR, Ratios
from benchduet.history.records import shard_family
from benchduet.history.series import Series
from benchduet.history.timeline import Timeline
from benchduet.model import FINDINGS

_SHARED_ERROR = 0.008
"""What chance does to all the rows of one run alike, where its record does not say."""


def overall_series(timeline: Timeline, series: Sequence[Series]) -> Series | None:
    """The geometric mean of the times. One benchmark alone has none."""
    times = [each for each in series if not each.metric]
    if len(times) < 2:
        return None
    unpaired, heads, changes, errors = np.full((4, len(timeline.runs), len(times)), np.nan)
    for column, each in enumerate(times):
        unpaired[each.plain, column] = each.values
        heads[each.paired, column] = each.head_values
        changes[each.paired, column] = each.ratios.values
        errors[each.paired, column] = each.ratios.errors
    # What `--affected` measured is no fair sample of the suite's times.
    heads[[bool(run.unaffected) for run in timeline.runs]] = np.nan
    plain = np.flatnonzero(np.isfinite(unpaired).any(axis=1))
    paired, ratios = _ratios(timeline, changes, errors)
    return Series(
        ids=("",),  # No benchmark has this id.
        name="overall",
        plain=plain,
        values=_index(unpaired, timeline.machines)[plain],
        paired=paired,
        ratios=ratios,
        head_values=_index(heads, timeline.machines)[paired],
    )


def _index(table: Floats, machines: Ints) -> Floats:
    """Each run's mean log time, chained so that a benchmark that comes or goes moves nothing."""
    index = np.full(len(table), np.nan)
    for machine in np.unique(machines):
        # How far each benchmark lay from the index when it was last measured.
        offsets = np.full(table.shape[1], np.nan)
        level = None
        for run in np.flatnonzero((machines == machine) & np.isfinite(table).any(axis=1)):
            levels = table[run] - offsets
            if level is None:
                level = np.nanmean(table[run])
            elif np.isfinite(levels).any():
                level = np.nanmean(levels)
            index[run] = level
            offsets = np.where(np.isfinite(table[run]), table[run] - level, offsets)
    return index


def _ratios(timeline: Timeline, changes: Floats, errors: Floats) -> tuple[Ints, Ratios]:
    """The shards of a run count as one, at the last of them. Unaffected rows count as unchanged."""
    counts = np.isfinite(changes).sum(axis=1)
    values, standard_errors = np.zeros((2, len(counts)))
    findings = np.zeros(len(counts), dtype=bool)
    families: dict[object, list[int]] = {}
    for at in np.flatnonzero(counts).tolist():
        run = timeline.runs[at]
        families.setdefault(shard_family(run) if run.shard else at, []).append(at)
        values[at] = math.log(run.overall.ratio) if run.overall else np.nanmean(changes[at])
        stored = run.overall.standard_error if run.overall else None
        own = math.sqrt(np.nansum(errors[at] ** 2)) / counts[at]
        standard_errors[at] = stored or math.hypot(own, _SHARED_ERROR)
        findings[at] = bool(run.overall and run.overall.verdict in FINDINGS)
    groups = sorted(families.values(), key=max)
    sizes = [sum(counts[at] + timeline.runs[at].unaffected for at in group) for group in groups]

    def combined(column: Floats) -> Floats:
        return np.array([counts[it] @ column[it] / n for it, n in zip(groups, sizes, strict=True)])

    runs = np.array([group[-1] for group in groups], dtype=np.intp)
    found = np.array([findings[group].all() for group in groups], dtype=bool)
    return runs, Ratios(
        values=combined(values),
        errors=combined(standard_errors),
        moved=found | (np.abs(combined(values)) > CLEAR * combined(standard_errors)),
        bases=timeline.bases[runs],
        heads=timeline.heads[runs],
    )
