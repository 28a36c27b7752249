"""Gives a bisection its measurements, as paired runs under one budget."""

import time
from collections.abc import Callable
from dataclasses import replace

from benchduet.bisect.bisection import BudgetSpent
from benchduet.bisect.search import Measure
from benchduet.bisect.target import Target
from benchduet.ids.keywords import keyword
from benchduet.model import Report, Verdict
from benchduet.run.plan import Plan


def _narrowed(given: str | None, quarry: Target | None) -> str | None:
    """Selects little more than its row."""
    own = keyword(quarry.row.name) if quarry else None
    return f"({given}) and {own}" if given and own else given or own


def paired_runs(
    plan: Plan, run: Callable[[Plan], Report], clock: Callable[[], float] = time.monotonic
) -> Measure:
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
            scope=replace(plan.scope, keyword=_narrowed(plan.scope.keyword, only)),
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
