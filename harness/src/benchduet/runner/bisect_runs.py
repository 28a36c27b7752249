"""Gives a bisection its measurements, as paired runs under one budget."""

import re
import time
from collections.abc import Callable
from dataclasses import replace

from benchduet.model import Report, Row, Verdict
from benchduet.runner.bisect import BudgetSpent
from benchduet.runner.bisect_search import Measure
from benchduet.runner.plan import Plan

# What pytest's -k takes as one word.
_WORD = re.compile(r"[\w:+.\[\]/-]+")


def _narrowed(keyword: str | None, row: Row | None) -> str | None:
    """Selects little more than the row: its name, up to any character that -k cannot take."""
    word = _WORD.match(row.name) if row else None
    if not word:
        return keyword
    return f"({keyword}) and {word[0]}" if keyword else word[0]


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

    def measure(base: str, head: str, *, only: Row | None, pairs: int) -> Report:
        step = replace(
            plan,
            base=base,
            head=head,
            keyword=_narrowed(plan.keyword, only),
            budget=time_left(),
            min_pairs=pairs,
            diagnose=False,
        )
        report = run(step)
        if report.interrupted:
            raise KeyboardInterrupt
        # A run that the budget left without a ratio says nothing against its commit.
        blank = all(r.verdict is Verdict.INCONCLUSIVE and not r.ratio for r in report.benchmarks)
        if blank and deadline is not None and not report.error:
            raise BudgetSpent
        return report

    return measure
