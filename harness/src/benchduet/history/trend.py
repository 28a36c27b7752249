"""Gives a report's findings their recent past."""

from dataclasses import replace
from pathlib import Path

from benchduet.history.store import read_store
from benchduet.ids.matching import match_ids
from benchduet.model import Report, Verdict

_FILES = 400
"""The newest that are read: enough for the points below from runs of 16 shards."""
_POINTS = 20
"""In a trend, at most."""


def add_trends(report: Report, store: Path) -> Report:
    """Sets `trend` on the rows that worsened or improved. Without a store nothing changes."""
    found = {r.id for r in report.benchmarks if r.verdict in (Verdict.WORSENED, Verdict.IMPROVED)}
    runs = read_store(store, report.device, last=_FILES).runs if found else []
    if not runs:
        return report

    import numpy as np

    from benchduet.history.pools import with_inferred_machines
    from benchduet.history.ratios import chained_levels
    from benchduet.history.series import series_of
    from benchduet.history.timeline import timeline_of

    timeline = timeline_of(runs, {})
    stored = {series.id: series for series in series_of(timeline, metrics=False)}
    timeline = with_inferred_machines(timeline, list(stored.values()))
    pairs = match_ids(stored, (row.id for row in report.benchmarks)).pairs
    trends = {}
    for id in found & pairs.keys():
        series = stored[pairs[id]]
        if len(series.paired) >= min(2, len(series.plain) + 1):
            levels = chained_levels(series.ratios)
            # One point a commit, after the first base.
            levels = np.append(0, levels[np.diff(series.ratios.heads, append=-1) != 0])
        else:
            machines = timeline.machines[series.plain]
            usual = np.bincount(machines[-_POINTS:])
            levels = series.values[machines == np.flatnonzero(usual == usual.max())[-1]]
        if len(levels) > 1:
            trends[id] = tuple(np.exp(levels[-_POINTS:] - levels[-1]).round(4).tolist())
    rows = (replace(row, trend=trends.get(row.id, row.trend)) for row in report.benchmarks)
    return replace(report, benchmarks=tuple(rows))
