"""Makes one side out of a folder of saved runs."""

import math
from collections import Counter
from dataclasses import dataclass, replace
from statistics import fmean, median

from benchduet.formats.results import Measured, Result
from benchduet.ids.matching import match_ids
from benchduet.judge.saved.drift import centre
from benchduet.model import Timing
from benchduet.notices import Notice
from benchduet.stats import thin

_SAMPLES = 200
"""Of all runs together: enough to draw the distribution."""


@dataclass(frozen=True, kw_only=True)
class Repeated:
    """One benchmark in all of a side's runs."""

    rows: tuple[Measured, ...]
    """The newest first."""
    runs: tuple[Timing, ...]
    timing: Timing | None

    @property
    def latest(self) -> Measured:
        return self.rows[0]

    @property
    def measured(self) -> bool:
        return bool(self.timing) or any(row.number for row in self.rows)


@dataclass(frozen=True, kw_only=True)
class SavedSide:
    latest: Result
    runs: int
    benchmarks: dict[str, Repeated]
    notices: tuple[Notice, ...]


def gather(results: list[Result], name: str) -> SavedSide:
    """Keeps the newest run and its repeats: a `.benchmarks` folder holds older commits too."""
    latest = results[-1]
    repeats = [result for result in results if _conditions(result) == _conditions(latest)]
    notices = [notice for result in results for notice in result.notices]
    if len(repeats) < len(results):
        text = (
            f"Of the {name}'s {len(results)} runs, {len(results) - len(repeats)} were left out: "
            "their commit or machine, or asv's environment, is not that of the newest, "
            f"`{latest.side.label}`."
        )
        # Older commits are no part of this side. Other environments of its commit are.
        own = sum(_code(result) == _code(latest) for result in results)
        notices.append(Notice(text, unmeasured=own > len(repeats)))
    found = {row.id: [row] for row in latest.benchmarks}
    for result in reversed(repeats[:-1]):
        ids = [row.id for row in result.benchmarks]
        known = match_ids(found, ids, moves=False).pairs if set(ids) - found.keys() else {}
        for row in result.benchmarks:
            found.setdefault(known.get(row.id, row.id), []).append(row)
    benchmarks = {}
    for id, rows in found.items():
        runs = tuple(row.timing for row in reversed(rows) if row.timing)
        benchmarks[id] = Repeated(rows=tuple(rows), runs=runs, timing=_combined(runs))
    if len(repeats) > 1:
        label = latest.side.label.partition("/")[0] + "/"
        latest = replace(latest, side=replace(latest.side, label=label))
    # Files that each hold a part of the suite are one run between them.
    usual = Counter(len(row.runs) for row in benchmarks.values()).most_common(1)
    count = max(1, usual[0][0]) if usual else 1
    return SavedSide(latest=latest, runs=count, benchmarks=benchmarks, notices=tuple(notices))


def _code(result: Result) -> object:
    return result.side.commit, result.side.dirty


def _conditions(result: Result) -> object:
    return _code(result), result.side.machine, result.device, result.environment


def _combined(runs: tuple[Timing, ...]) -> Timing | None:
    if len(runs) < 2:
        return runs[0] if runs else None
    medians = [run.median for run in runs if run.median]
    squares = [run.stddev**2 for run in runs if run.stddev is not None]
    samples = [sample for run in runs for sample in run.samples]
    return Timing(
        mean=centre(runs),
        min=min((run.min for run in runs if run.min), default=None),
        max=max((run.max for run in runs if run.max), default=None),
        median=median(medians) if medians else None,
        stddev=math.sqrt(fmean(squares)) if squares else None,
        rounds=sum(run.rounds or 0 for run in runs) if all(run.rounds for run in runs) else None,
        iterations=runs[-1].iterations,
        samples=thin(samples, _SAMPLES),
    )
