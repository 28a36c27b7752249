"""Finds the commit behind a change. Measuring is left to the function that is passed in."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

from benchduet.bisect import lineage
from benchduet.bisect.search import QUICK, Measure, Search
from benchduet.bisect.target import Span, Target, quarries_in
from benchduet.errors import BenchduetError
from benchduet.git import Repository
from benchduet.model import Verdict


class BudgetSpent(Exception):
    """Raised by a `Measure` to end the search with what is known."""


@dataclass(frozen=True, kw_only=True)
class Bisection:
    """What `bisect --format json` prints."""

    commit: str | None = None
    ratio: float | None = None
    """Across `range` if there is one, else across the two ends."""
    interval: tuple[float, float] | None = None
    benchmark: str | None = None
    range: tuple[str, str] | None = None
    """The last commit known to be before the change, and the first known to be after it."""
    skipped: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    interrupted: bool = False
    worse: bool | None = None
    metric: str | None = None
    """`memory` or another number's name; `None` for the time."""
    unit: str = "s"
    old: float | None = None
    new: float | None = None
    """Only a metric has these two, and it has no ratio unless both are positive."""


def _result(change: Span, quarry: Target, notes: list[str]) -> Bisection:
    found = Bisection(benchmark=quarry.row.id, notes=tuple(notes), worse=change.size > 0)
    if not (metric := quarry.metric):
        interval = math.exp(change.low), math.exp(change.high)
        return replace(found, ratio=math.exp(change.size), interval=interval)
    old, new = quarry.numbers(change)
    factor = new / old if min(old, new) > 0 else None
    doubt = math.exp((change.high - change.low) / 2)
    return replace(
        found,
        ratio=factor,
        interval=(factor / doubt, factor * doubt) if factor and doubt > 1 else None,
        worse=change.size < 0 if metric.better == "higher" else change.size > 0,
        metric=metric.name,
        unit=metric.unit,
        old=old,
        new=new,
    )


def bisect(
    repository: Repository,
    good: str,
    bad: str,
    measure: Measure,
    *,
    metric: str | None = None,
    benchmarks_from_base: bool = False,
    tell: Callable[[str], None] = lambda sentence: None,
) -> Bisection:
    """Searches between two revisions. Ctrl-C or a spent budget gives the range known by then."""
    good, bad = repository.resolve(good), repository.resolve(bad)
    if good == bad:
        return Bisection(notes=("--good and --bad are the same commit.",))
    start = lineage.start_of_search(repository, good, bad)

    tell(f"Checking that the ends differ: {good[:10]} and {bad[:10]}.")
    try:
        report = measure(good, bad, only=None, pairs=QUICK)
    except KeyboardInterrupt:
        return Bisection(notes=("Interrupted before the ends were compared.",), interrupted=True)
    except BudgetSpent:
        return Bisection(notes=("The budget ended before the ends were compared.",))
    if report.error:
        raise BenchduetError(f"{report.error}\nBoth --good and --bad must build and run.")
    quarry, *rest = quarries_in(report, metric)
    ends = quarry.span(good, bad, quarry.row)
    if not ends.flagged:
        if quarry.verdict is Verdict.UNCHANGED:
            why = f"The two ends do not differ by the threshold of {quarry.threshold}."
        else:
            why = "The two ends could not be shown to differ."
        return _result(ends, quarry, [why, *quarry.row.notes, *report.notices])
    tell(f"The ends differ: {quarry} is {quarry.worded(ends)}.")

    search = Search(repository, measure, tell, quarry, ends, benchmarks_from_base)
    others = [str(it) for it in rest if it.verdict is quarry.verdict]
    if others:
        listed = ", ".join(others[:5]) + (", …" if others[5:] else "")
        search.notes.append(
            f"The search followed the clearest change. Also {quarry.verdict.value}, perhaps by "
            f"another commit: {listed}."
        )
    interrupted = False
    try:
        if start == good or search.from_fork(start):
            search.narrow(search.shown)
            search.note_the_rest()
    except (KeyboardInterrupt, BudgetSpent) as stop:
        interrupted = isinstance(stop, KeyboardInterrupt)
        old, new = search.suspected or (search.shown.old, search.shown.new)
        search.notes.append(
            f"{'Interrupted' if interrupted else 'The budget ended'} before the search did. "
            f"Go on with `--good {old[:10]} --bad {new[:10]}`."
        )
    return replace(
        _result(search.shown, quarry, search.notes),
        commit=search.commit,
        range=(search.shown.old, search.shown.new),
        skipped=tuple(search.skipped),
        interrupted=interrupted,
    )
