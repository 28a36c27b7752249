"""Finds the commit behind a change. `paired_runs` gives `bisect` its measurements."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, replace

from benchduet.bisect.search import QUICK, Measure, Search, fork_point
from benchduet.bisect.target import Span, Target, targets_in
from benchduet.errors import BenchduetError
from benchduet.git import Repository
from benchduet.model import Report, Verdict
from benchduet.run.plan import Plan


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


def _start_of_search(repository: Repository, good: str, bad: str) -> str:
    """`good` if `bad` descends from it, else the commit where their branches part."""
    fork = fork_point(repository, good, bad)
    if fork is None:
        raise BenchduetError(
            "--good and --bad share no history. Name two commits of one line of work. "
            "If the clone is shallow, run `git fetch --unshallow`."
        )
    if fork == bad:
        raise BenchduetError(
            "--bad is an ancestor of --good. Give the older commit as --good and the newer as "
            "--bad, also to find a speed-up."
        )
    return fork


def _result(change: Span, target: Target, notes: list[str]) -> Bisection:
    found = Bisection(benchmark=target.row.id, notes=tuple(notes), worse=change.size > 0)
    if not (metric := target.metric):
        interval = math.exp(change.low), math.exp(change.high)
        return replace(found, ratio=math.exp(change.size), interval=interval)
    old, new = target.numbers(change)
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
    start = _start_of_search(repository, good, bad)

    tell(f"Checking that the ends differ: {good[:10]} and {bad[:10]}.")
    try:
        report = measure(good, bad, only=None, pairs=QUICK)
    except KeyboardInterrupt:
        return Bisection(notes=("Interrupted before the ends were compared.",), interrupted=True)
    except BudgetSpent:
        return Bisection(notes=("The budget ended before the ends were compared.",))
    if report.error:
        raise BenchduetError(f"{report.error}\nBoth --good and --bad must build and run.")
    target, *rest = targets_in(report, metric)
    ends = target.span(good, bad, target.row)
    if not ends.flagged:
        if target.verdict is Verdict.UNCHANGED:
            why = f"The two ends do not differ by the threshold of {target.threshold}."
        else:
            why = "The two ends could not be shown to differ."
        return _result(ends, target, [why, *target.row.notes, *report.notices])
    tell(f"The ends differ: {target} is {target.worded(ends)}.")

    search = Search(repository, measure, tell, target, ends, benchmarks_from_base)
    others = [str(it) for it in rest if it.verdict is target.verdict]
    if others:
        listed = ", ".join(others[:5]) + (", …" if others[5:] else "")
        search.notes.append(
            f"The search followed the clearest change. Also {target.verdict.value}, perhaps by "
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
        _result(search.shown, target, search.notes),
        commit=search.commit,
        range=(search.shown.old, search.shown.new),
        skipped=tuple(search.skipped),
        interrupted=interrupted,
    )


def paired_runs(
    plan: Plan, run: Callable[[Plan], Report], clock: Callable[[], float] = time.monotonic
) -> Measure:
    """Measures by `run`, with one budget for the whole search."""
    deadline = None if plan.budget is None else clock() + plan.budget

    def time_left() -> float | None:
        if deadline is None:
            return None
        if (left := deadline - clock()) <= 0:
            raise BudgetSpent
        return left

    def measure(base: str, head: str, *, only: Target | None, pairs: int) -> Report:
        step = replace(
            plan,
            base=base,
            head=head,
            scope=replace(plan.scope, only=(only.row.id,)) if only else plan.scope,
            budget=time_left(),
            min_pairs=pairs,
            diagnose=only is None or only.metric is not None,
        )
        report = run(step)
        if report.interrupted:
            raise KeyboardInterrupt
        # A run that the budget left without a ratio says nothing against its commit.
        blank = all(
            row.verdict is Verdict.INCONCLUSIVE and not (row.ratio or row.numbers)
            for row in report.benchmarks
        )
        if blank and deadline is not None and not report.error:
            raise BudgetSpent
        return report

    return measure
