"""The last stage: the report, from as much as the earlier stages got done."""

import datetime
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from benchduet.explain.costs import import_findings, with_cost_evidence
from benchduet.explain.profiles import Explanation
from benchduet.judge.gate import conclude
from benchduet.judge.overall import judge_overall
from benchduet.measure.case import Case
from benchduet.measure.gpu import GpuWatch
from benchduet.measure.import_time import ImportReadings
from benchduet.measure.machine import describe_machine
from benchduet.measure.rows import row_of
from benchduet.measure.schedule import Schedule
from benchduet.measure.trials.reported import lost_numbers, unused_rules
from benchduet.measure.workers.collection import CollectedSuite
from benchduet.measure.workers.launcher import Launcher
from benchduet.model import Edited, Report, Row, Shard, Side, default_title
from benchduet.notices import Notice, listing, remark, unmeasured, with_notices
from benchduet.run.edited import Edits, with_benchmarks
from benchduet.run.plan import repeating
from benchduet.run.resolve import ResolvedRun
from benchduet.secrets import without_secrets
from benchduet.sides.budget import Budget
from benchduet.sides.environments.dependency_diff import advice_on
from benchduet.worker.messages import Gpu

_PHASES = ("build", "start", "setup", "timing", "evidence", "tests", "cleanup")


@dataclass(kw_only=True)
class Results:
    """What the stages have returned so far. A run may end in any of them, and still reports."""

    budget: Budget
    started: datetime.datetime
    shard: Shard | None = None
    notices: list[Notice] = field(default_factory=list)
    on_ignored_files: Sequence[Notice] = ()
    """On those that the sides have used so far."""
    settled: list[Row] = field(default_factory=list)
    """The rows that need no measuring."""
    launcher: Launcher | None = None
    gpu: GpuWatch | None = None
    collected: CollectedSuite | None = None
    imports: ImportReadings = field(default_factory=ImportReadings)
    schedule: Schedule | None = None
    explanations: dict[str, Explanation] = field(default_factory=dict)
    knows_benchmarks: bool = False
    """`cases` holds all that are to be measured."""
    edits: Edits | None = None
    timed_by_tests: dict[str, Edited] = field(default_factory=dict)

    @property
    def cases(self) -> list[Case]:
        return self.schedule.cases() if self.schedule else []

    @property
    def edited(self) -> tuple[Edited, ...] | None:
        if not self.edits:
            return None
        collection = self.launcher.discoveries.import_traces if self.launcher else {}
        functions = self.edits.functions.values()
        entries = with_benchmarks(
            functions, self.cases, collection, all_cases=self.knows_benchmarks
        )
        return tuple(self.timed_by_tests.get(it.id, it) for it in entries)


@dataclass(frozen=True, kw_only=True)
class Ending:
    """Why a run stopped early, if it did."""

    error: str | None = None
    interrupted: bool = False
    out_of_budget: bool = False


def report_of(run: ResolvedRun, results: Results, ending: Ending) -> Report:
    plan, settings, budget = run.plan, run.settings, results.budget
    cases = [] if ending.error else results.cases
    rows = [_explained_row(case, results, ending) for case in cases if not case.unused]
    rows += results.settled
    startup, on_startup = import_findings(results.imports, settings) if run.leads else ((), [])
    on_budget = _on_budget(run, cases, ending)
    base_is_broken = bool(results.collected and results.collected.base_is_broken)
    spent = {name: round(budget.spent_on[name], 2) for name in _PHASES}
    seconds = round(budget.spent(), 2)
    report = Report(
        title=settings.title or default_title(run.device),
        benchmarks=tuple(rows),
        overall=judge_overall(rows, settings.overall_threshold, settings.overall_gate),
        startup=startup,
        startup_gate=settings.startup_gate,
        edited=results.edited,
        unfollowed=results.edits.unfollowed if results.edits else {},
        tests=settings.tests and results.edits is not None,
        tests_gate=settings.tests_gate,
        device=run.device,
        threshold=settings.threshold,
        threads=settings.threads,
        pin=settings.pin,
        base=_side(run, results.launcher, "base"),
        head=_side(run, results.launcher, "head"),
        started=results.started.isoformat(timespec="seconds"),
        seconds=seconds,
        time_spent={**spent, "other": round(max(seconds - sum(spent.values()), 0), 2)},
        command=repeating(plan, settings, run.suite.named, *run.sides.values()),
        suite=run.suite.named,
        repository=run.repository.web_address() if run.repository else None,
        pull_request_head=plan.pull_request_head,
        shard=results.shard,
        error=ending.error,
        interrupted=ending.interrupted,
        cut_short=bool(on_budget) or base_is_broken,
    )
    notices = [*run.notices, *results.notices, *results.on_ignored_files, *on_budget, *on_startup]
    notices += _on_cases(cases, rows, results)
    notices += results.gpu.notices() if results.gpu else []
    if not (
        plan.scope.keyword
        or plan.scope.only
        or plan.shard
        or plan.affected
        or ending.interrupted
        or on_budget
    ):
        notices += map(remark, unused_rules(settings, cases))
    return without_secrets(conclude(with_notices(report, notices), settings, datetime.date.today()))


def _explained_row(case: Case, results: Results, ending: Ending) -> Row:
    profiled = results.explanations.get(case.id, Explanation())
    row = profiled.applied_to(row_of(case, ending.interrupted))
    return with_cost_evidence(row, case, results.edits.functions if results.edits else {})


def _on_budget(run: ResolvedRun, cases: Sequence[Case], ending: Ending) -> list[Notice]:
    if not run.plan.budget or ending.interrupted or ending.error:
        return []
    # Each of these rows says itself whether it was measured, and the status follows that.
    if undecided := sum(case.pending and case.undecided for case in cases):
        return [
            remark(f"`--budget` ended the run before {undecided} of the benchmarks were decided.")
        ]
    if ending.out_of_budget and not cases:
        return [unmeasured("`--budget` ended the run before anything was measured.")]
    return []


def _on_cases(cases: Sequence[Case], rows: Sequence[Row], results: Results) -> list[Notice]:
    notices = [*map(unmeasured, lost_numbers(rows))]
    if unused := [case.item.name for case in cases if case.unused]:
        notices.append(
            unmeasured(
                f"Nothing was measured in {listing(unused)}: the `benchmark` fixture is asked for "
                "and never called. Call it, or remove it from the arguments."
            )
        )
    if results.launcher:
        head = results.launcher.sides["head"]
        errors = [error for case in cases for error in case.errors]
        notices += map(remark, advice_on(errors, head.declared, frozenset(head.packages)))
    return notices


def _side(run: ResolvedRun, launcher: Launcher | None, role: str) -> Side:
    if not launcher:
        return replace(run.sides[role], machine=describe_machine(run.python.version, Gpu()))
    python, found = launcher.sides[role].python, launcher.discoveries
    return replace(
        run.sides[role],
        machine=describe_machine(python.version, found.gpu),
        packages=python.versions_of(set(found.imported[role])),
    )
