"""The passes of the measuring stage. Each takes the benchmarks that the earlier ones left."""

from collections.abc import Collection
from dataclasses import dataclass, replace

from benchduet.explain.profiles import explain_rows
from benchduet.measure.case import Case
from benchduet.measure.import_time import confirm
from benchduet.measure.rows import row_of
from benchduet.measure.schedule import Schedule
from benchduet.measure.workers.collection import CollectedSuite
from benchduet.model import Verdict
from benchduet.notes import NoteCode
from benchduet.run.child_tracing import trace_children
from benchduet.run.report import Results
from benchduet.run.resolve import ResolvedRun
from benchduet.sides.changes import check_ignored
from benchduet.sides.progress import Progress


@dataclass(frozen=True, kw_only=True)
class Measuring:
    """What the passes work on."""

    run: ResolvedRun
    collected: CollectedSuite
    schedule: Schedule
    unmeasured: dict[str, Case]
    """Each case as it was before its first trial."""
    progress: Progress
    results: Results


def check_ignored_files(it: Measuring) -> None:
    """Whether the checkout's ignored files that the sides have used may hide the change."""
    if it.run.repository:
        sides = it.schedule.slots.first.launcher.sides
        it.results.on_ignored_files = check_ignored(it.run.repository, sides)


def compare_shared(it: Measuring) -> None:
    _compare(it, it.collected.shared)
    it.schedule.slots.first.stop()


def complete_traces(it: Measuring) -> None:
    """Only the record of a commit is of use later, and a pull request's is not stored."""
    plan = it.run.plan
    role = "base" if it.run.sides["head"].dirty else "head"
    wanted = plan.affected if role == "base" else not plan.pull_request_head
    if plan.diagnose and wanted:
        for case in trace_children(it.schedule.cases(), it.schedule.slots.first, role, it.progress):
            it.schedule.update([case])


def compare_base_versions(it: Measuring) -> None:
    """For the edited benchmarks that fail on the base. If its own fail too, they stay `new`."""
    edited = it.schedule.cases(it.collected.edited)
    new = {case.id: case for case in edited if case.settled and case.settled.verdict is Verdict.NEW}
    if not new:
        return
    it.collected.overlay.use_the_bases()
    it.schedule.update(replace(it.unmeasured[id], notes=(NoteCode.BASE_VERSION(),)) for id in new)
    _compare(it, new)
    it.schedule.update(new[case.id] for case in it.schedule.cases(new) if not case.compared)


def run_head_only(it: Measuring) -> None:
    if it.schedule.cases(it.collected.head_only):
        it.collected.overlay.apply(own=True)
        it.schedule.measure(it.collected.head_only, roles=["head"])


def confirm_import_time(it: Measuring) -> None:
    """One shard does it for all."""
    if it.run.leads:
        tests = max((case.criteria.tests for case in it.schedule.cases()), default=1)
        readings = replace(it.results.imports, tests=tests)
        it.results.imports = confirm(readings, it.schedule.slots.first)


def _compare(it: Measuring, ids: Collection[str]) -> None:
    """Findings are explained at once, since the next pass may change the suite's files."""
    schedule = it.schedule
    schedule.measure(ids)
    check_ignored_files(it)
    if it.run.plan.diagnose:
        cases = {case.id: case for case in schedule.cases(ids)}
        rows = map(row_of, cases.values())
        keep = it.results.explanations.update
        explain_rows(cases, rows, schedule.slots, schedule.costs, it.progress, keep)


PASSES = (
    check_ignored_files,
    compare_shared,
    complete_traces,
    compare_base_versions,
    run_head_only,
    confirm_import_time,
)
