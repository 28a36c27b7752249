"""A paired run, stage by stage: resolve, select, prepare, collect, measure, report."""

import datetime
import signal
import tempfile
import threading
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from os import environ
from pathlib import Path

from benchduet.affected.selection import Selection
from benchduet.diff.changes import Unfollowed
from benchduet.errors import BenchduetError, NoBenchmarks, SideError
from benchduet.history.past import Past
from benchduet.history.trend import add_trends
from benchduet.judge.rule import Criteria, Prior
from benchduet.measure.allocation import Costs
from benchduet.measure.case import Case
from benchduet.measure.gpu import GpuWatch
from benchduet.measure.machine import describe_machine
from benchduet.measure.schedule import Schedule
from benchduet.measure.slots import Slots
from benchduet.measure.traits import Traits
from benchduet.measure.workers.collection import CollectedSuite, collect
from benchduet.measure.workers.launcher import Launcher
from benchduet.measure.workers.pair import Pair
from benchduet.model import Edited, Reach, Report, Row, Shard, Verdict
from benchduet.notes import NoteCode, with_notes
from benchduet.notices import Notice, listing, remark
from benchduet.run.coverage import Coverage, traces_of
from benchduet.run.edited import Edits, edits_of, measure_with_tests
from benchduet.run.interim import saving
from benchduet.run.passes import PASSES, Measuring
from benchduet.run.plan import Plan
from benchduet.run.report import Ending, Results, report_of
from benchduet.run.resolve import ResolvedRun, resolve
from benchduet.run.run_cache import RunCache
from benchduet.run.shards import split
from benchduet.sides.budget import Budget, OutOfBudget
from benchduet.sides.bytecode import carried_bytecode
from benchduet.sides.cache import Cache
from benchduet.sides.guard import guarded
from benchduet.sides.prepare import Preparation
from benchduet.sides.processes import kill_marked
from benchduet.sides.progress import Progress
from benchduet.stats import Variance, import_scipy_early
from benchduet.worker.messages import Gpu

# So much of a budget, and so many seconds at most, are kept for cleaning up and for the report.
_SHARE_TO_CLOSE = 0.1
_MOST_TO_CLOSE = 3.0


def run_paired(plan: Plan, progress: Progress | None = None) -> Report:
    """A side that cannot be prepared, an interruption and a spent budget all give a report."""
    return run_with_results(plan, progress or Progress())[0]


def run_with_results(plan: Plan, progress: Progress) -> tuple[Report, Results]:
    results = Results(
        budget=Budget(plan.budget, min(_SHARE_TO_CLOSE * (plan.budget or 0), _MOST_TO_CLOSE)),
        started=datetime.datetime.now(datetime.timezone.utc),
        shard=Shard(index=plan.shard[0], count=plan.shard[1]) if plan.shard else None,
    )
    run = resolve(plan)
    earlier = RunCache(run.store, Cache(), run.suite.root / run.suite.project, run.device)
    ending, cleanup = Ending(), ExitStack()
    try:
        _run_stages(run, earlier, progress, results, cleanup)
    except SideError as error:
        ending = Ending(error=str(error))
    except OutOfBudget:
        ending = Ending(out_of_budget=True)
    except KeyboardInterrupt:
        ending = Ending(interrupted=True)
    finally:
        with _undisturbed(), results.budget.spending("cleanup"):
            cleanup.close()
    with _undisturbed():
        report = add_trends(report_of(run, results, ending), run.store)
        if not (ending.error or plan.collect_only):
            report = replace(report, reach=_reach(run, results, "head"))
            earlier.keep(report, _reach(run, results, "base"))
        earlier.cache.close()
    return report, results


def _run_stages(
    run: ResolvedRun, earlier: RunCache, progress: Progress, results: Results, cleanup: ExitStack
) -> None:
    plan = run.plan
    results.edits = edits_of(run)
    selection = _select(run, earlier, results)
    if not (selection or _left_for_tests(run, results)):
        return

    with results.budget.spending("build"):
        launcher, notices = _prepare(run, earlier, results.budget, progress, cleanup)
    results.launcher = launcher
    results.notices += notices
    if run.device == "cuda":
        results.gpu = cleanup.enter_context(GpuWatch({**environ, **run.settings.env}))
    if plan.save:
        so_far = partial(report_of, run, results, Ending(interrupted=True))
        cleanup.enter_context(saving(plan.save, partial(_progress_made, results), so_far))
    pair = Pair(launcher)
    cleanup.callback(pair.stop)
    try:
        if selection:
            _measure_benchmarks(run, selection, pair, earlier, progress, results)
    except NoBenchmarks:
        is_named = plan.scope.suites or plan.scope.keyword or run.settings.suite
        if is_named or _functions_for_tests(run, results) is None:
            raise
        results.knows_benchmarks = True
    except OutOfBudget:  # The tests have a budget of their own.
        _measure_functions(run, pair, earlier, progress, results)
        raise
    _measure_functions(run, pair, earlier, progress, results)


def _select(run: ResolvedRun, earlier: RunCache, results: Results) -> Selection | None:
    """`None` if no benchmark is to run."""
    only, functions = run.plan.scope.only, _functions_for_tests(run, results)
    if functions is not None and not (run.suite.targets or run.suite.commands):
        _check_only(run, results, {})
        results.knows_benchmarks = True
        return None
    if functions and only and set(only) <= set(functions):
        return None
    if not run.plan.affected:
        return Selection()
    records = earlier.records(sharded=run.plan.shard is not None)
    selection = Coverage(run).select(records, results.budget)
    results.notices += map(remark, selection.notices)
    if not selection.nothing:
        return selection
    names = {id: id.partition("::")[2] or id for id in selection.known}
    results.settled += _unaffected_rows(names, selection) if run.leads else []
    results.knows_benchmarks = True
    return None


def _functions_for_tests(run: ResolvedRun, results: Results) -> list[str] | None:
    """The ids of the edited functions, or `None` if no unit test may run."""
    return list(results.edits.functions) if results.edits and run.settings.tests else None


def _left_for_tests(run: ResolvedRun, results: Results) -> list[Edited]:
    """One shard does it for all."""
    only = run.plan.scope.only
    edited = results.edited if run.settings.tests and run.leads else None
    return [it for it in edited or () if (it.id in only if only else not it.benchmarks)]


def _measure_functions(
    run: ResolvedRun, pair: Pair, earlier: RunCache, progress: Progress, results: Results
) -> None:
    def keep(function: Edited) -> None:
        results.timed_by_tests[function.id] = function

    if results.edits and (left := _left_for_tests(run, results)):
        with results.budget.spending("tests"):
            pair.stop()
            results.notices += measure_with_tests(
                left, results.edits, pair.launcher, earlier, progress, keep
            )


def _measure_benchmarks(
    run: ResolvedRun,
    selection: Selection,
    pair: Pair,
    earlier: RunCache,
    progress: Progress,
    results: Results,
) -> None:
    progress.step("Collecting the suite")
    import_scipy_early()
    plan, launcher = run.plan, pair.launcher
    collected = results.collected = collect(pair, plan.diagnose)
    results.notices += collected.notices
    if plan.diagnose:
        results.imports = results.imports.with_reading_of(pair)
    names = {id: item.name for id, item in (collected.shared | collected.head_only).items()}
    _check_only(run, results, names | {row.id: row.name for row in collected.settled})
    names = {id: name for id, name in names.items() if plan.scope.selects(id, name)}
    if run.leads:
        results.settled += _unaffected_rows(names, selection)
        results.settled += [it for it in collected.settled if plan.scope.selects(it.id, it.name)]

    ids = own = [id for id in names if id not in selection.skipped]
    if plan.shard:
        own, results.shard = split(ids, *plan.shard, earlier.durations())
    past = earlier.past(describe_machine("", Gpu()), run.settings)
    # An operator of one name does the same work only in the same build.
    same_operators = None if _same_native_code(launcher, results.edits) else False
    traits = Traits(instruments=plan.diagnose, same_operators=same_operators)
    cases = {id: _new_case(id, run, launcher, collected, past, traits, len(ids)) for id in own}
    if plan.budget and not plan.affected:  # The order matters only if the time may run out.
        unaffected = Coverage(run).select(earlier.records(sharded=False), results.budget).skipped
        cases = {id: replace(it, was_unaffected=id in unaffected) for id, it in cases.items()}
    results.schedule = Schedule(
        cases.values(),
        Slots(pair),
        Costs(past.costs),
        progress,
        benchmarks=len(ids) + results.imports.is_test,
        find_untouched=partial(Coverage(run).untouched, launcher),
        diagnose=plan.diagnose,
    )
    results.knows_benchmarks = True
    if plan.collect_only:
        return
    measuring = Measuring(
        run=run,
        collected=collected,
        schedule=results.schedule,
        unmeasured=cases,
        progress=progress,
        results=results,
    )
    for measure in PASSES:
        measure(measuring)


def _same_native_code(launcher: Launcher, edits: Edits | None) -> bool:
    base, head = launcher.sides.values()
    is_edited = not edits or Unfollowed.NATIVE in edits.unfollowed.values()
    return base.python == head.python and not is_edited


def _check_only(run: ResolvedRun, results: Results, names: Mapping[str, str]) -> None:
    known = {*names, *names.values(), *(_functions_for_tests(run, results) or ())}
    if unknown := [it for it in run.plan.scope.only if it not in known]:
        raise BenchduetError(
            f"--only: no benchmark has the id or name {listing(unknown)}. `benchduet run --list` "
            "gives the ids. An edited function needs `--tests`."
        )


def _prepare(
    run: ResolvedRun, earlier: RunCache, budget: Budget, progress: Progress, cleanup: ExitStack
) -> tuple[Launcher, tuple[Notice, ...]]:
    folder = Path(tempfile.mkdtemp(prefix="benchduet-")).resolve()
    cleanup.enter_context(guarded(folder))
    cleanup.callback(kill_marked, str(folder))
    preparation = Preparation(
        scope=run.plan.scope,
        settings=run.settings,
        suite=run.suite,
        repository=run.repository,
        python=run.python,
        folder=folder,
        cache=earlier.cache,
        budget=budget,
        progress=progress,
    )
    prepared = preparation.prepare(run.specs)
    cleanup.enter_context(carried_bytecode(earlier.bytecode, prepared.sides.values()))
    launcher = Launcher(preparation, prepared.sides)
    cleanup.callback(launcher.close)
    return launcher, prepared.notices


def _unaffected_rows(names: Mapping[str, str], selection: Selection) -> list[Row]:
    return [
        with_notes(Row(id=id, name=name, verdict=Verdict.SKIPPED, unaffected=True), [why])
        for id, name in names.items()
        if (why := selection.skipped.get(id))
    ]


def _new_case(
    id: str,
    run: ResolvedRun,
    launcher: Launcher,
    collected: CollectedSuite,
    past: Past,
    traits: Traits,
    benchmarks: int,
) -> Case:
    plan, item = run.plan, collected.shared.get(id) or collected.head_only[id]
    variances = {} if plan.calibrating else past.variances
    return Case(
        item=item,
        criteria=Criteria(threshold=run.settings.threshold_for(id, item.name), tests=benchmarks),
        settings=run.settings,
        min_pairs=plan.min_pairs,
        prior=Prior(past=variances.get(id, Variance())),
        parameters=collected.notes.get(id),
        installed=launcher.sides["head"].installed,
        traits=traits,
    )


def _progress_made(results: Results) -> object:
    trials = [case.readings.trials for case in results.cases]
    return trials, dict(results.explanations), dict(results.timed_by_tests)


def _reach(run: ResolvedRun, results: Results, role: str) -> Reach | None:
    """A side that ran the other's benchmark files has no record of its own commit."""
    if not (results.launcher and results.collected) or run.settings.benchmarks_from == "base":
        return None
    if role == "base" and (results.collected.overlay.whose or run.sides["base"].dirty):
        return None
    own = (it for it in results.cases if not it.settled and NoteCode.BASE_VERSION() not in it.notes)
    return Coverage(run).record(results.launcher, role, traces_of(own, role))


@contextmanager
def _undisturbed() -> Iterator[None]:
    """A second Ctrl-C must not cut the cleaning short."""
    stops = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
    main = threading.current_thread() is threading.main_thread()
    before = [signal.signal(number, signal.SIG_IGN) for number in stops] if main else []
    try:
        yield
    finally:
        for number, handler in zip(stops, before, strict=False):
            signal.signal(number, handler)
