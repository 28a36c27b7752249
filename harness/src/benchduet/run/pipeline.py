"""A paired run, from the plan to the report."""

import datetime
import signal
import tempfile
import threading
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from os import environ
from pathlib import Path

import msgspec

from benchduet.affected.selection import Selection, find_affected
from benchduet.errors import SideError
from benchduet.explain.profiles import explain_findings
from benchduet.git import Repository
from benchduet.history.trend import add_trends
from benchduet.judge.gate import conclude
from benchduet.judge.overall import judge_overall
from benchduet.measure.allocation import Costs
from benchduet.measure.case import Case
from benchduet.measure.gpu import require_gpu, watching_gpu
from benchduet.measure.machine import describe_machine
from benchduet.measure.rows import row_of
from benchduet.measure.schedule import Schedule
from benchduet.measure.slots import Slots
from benchduet.measure.traits import Traits
from benchduet.measure.trials.reported import lost_numbers, unused_rules
from benchduet.measure.workers.collection import CollectedSuite, collect
from benchduet.measure.workers.launcher import Launcher
from benchduet.measure.workers.pair import ROLES, Pair
from benchduet.model import Reach, Report, Row, Shard, Side, Verdict, default_title
from benchduet.notes import NoteCode, with_notes
from benchduet.notices import Notice, remark, with_notices
from benchduet.run.child_tracing import follow_escapes
from benchduet.run.coverage import Conditions
from benchduet.run.interim import saving
from benchduet.run.plan import Plan, repeating
from benchduet.run.run_cache import RunCache
from benchduet.run.shards import split
from benchduet.secrets import without_secrets
from benchduet.sides.budget import Budget, OutOfBudget
from benchduet.sides.bytecode import keep_bytecode, restore_bytecode
from benchduet.sides.cache import Cache
from benchduet.sides.changes import check_borrowed, describe_changes, gates_of
from benchduet.sides.environments.dependency_diff import advice_on, same_to_a_run
from benchduet.sides.environments.interpreters import default_python, inspect_python
from benchduet.sides.guard import guarded
from benchduet.sides.prepare import Preparation
from benchduet.sides.processes import kill_marked
from benchduet.sides.progress import Progress
from benchduet.sides.spec import resolve_side
from benchduet.sides.suites import find_suite
from benchduet.sides.variables import overridden_threads
from benchduet.worker.messages import Gpu

_PHASES = ("build", "start", "setup", "timing", "evidence")


def run_paired(plan: Plan, progress: Progress | None = None) -> Report:
    """A side that cannot be prepared, an interruption and a spent budget all give a report."""
    return PairedRun(plan, progress or Progress()).report()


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


class PairedRun:
    def __init__(self, plan: Plan, progress: Progress) -> None:
        self.budget, self.progress = Budget(plan.budget), progress
        self.started = datetime.datetime.now(datetime.timezone.utc)
        self.plan, self.scope, self.settings = plan, plan.scope, plan.settings
        if self.scope.device == "cuda":
            require_gpu({**environ, **plan.settings.env})
        self.specs = {
            role: resolve_side(getattr(plan, role), self.scope.directory) for role in ROLES
        }
        self.repository = Repository.around(self.scope.directory)
        self.suite = find_suite(self.scope, plan.settings, self.repository, *self.specs.values())
        home = self.suite.root / self.suite.project
        self.python = inspect_python(self.scope.python or default_python(home))
        self.notices: list[Notice] = []
        self.gpu_notices: list[str] = []
        self._read_the_change()
        self.sides = {role: self.specs[role].describe(self.repository) for role in ROLES}
        self.store, self.cache = plan.store or home / plan.settings.store, Cache()
        self.run_cache = RunCache(self.store, self.cache, home, self.scope.device)
        self.conditions = Conditions(self.settings, self.scope, self.suite, self.python)
        self.launcher: Launcher | None = None
        self.collection: CollectedSuite | None = None
        self.cases: dict[str, Case] = {}
        self.settled: list[Row] = []
        self.shard = Shard(index=plan.shard[0], count=plan.shard[1]) if plan.shard else None

    def _read_the_change(self) -> None:
        plan, repository, project = self.plan, self.repository, self.suite.project
        base, head = self.specs.values()
        if repository and base.in_git and plan.gates_from_base:
            gates = gates_of(base, repository, project)
            kept = {name: value for name, value in gates.items() if name not in plan.flags}
            settings = msgspec.structs.replace(plan.settings, **kept)
            # The head may add a metric. Of two rules for one, the later counts.
            metric = tuple(dict.fromkeys(reversed((*plan.settings.metric, *settings.metric))))
            self.settings = msgspec.structs.replace(settings, metric=metric[::-1])
        if repository and base.in_git and head.in_git and not plan.calibrating:
            self.notices = describe_changes(
                repository, base, head, project, self.settings, plan.gates_from_base
            )
        elif base == head and not plan.calibrating:
            self.notices.append(
                remark("Both sides are the same, so this run compares it with itself.")
            )
        if limits := overridden_threads(self.settings, self.scope.device):
            self.notices.append(
                remark(
                    f"`{limits[0]}` was overridden: the workers had one thread, "
                    "so lost parallelism "
                    "does not show. Set `threads` to measure with more."
                )
            )

    def report(self) -> Report:
        error, interrupted, spent, cleaning = None, False, False, ExitStack()
        try:
            self._measure(cleaning)
        except SideError as failure:
            error = str(failure)
        except OutOfBudget:
            spent = True
        except KeyboardInterrupt:
            interrupted = True
        finally:
            with _undisturbed():
                cleaning.close()
        with _undisturbed():
            report = self._assemble(error, interrupted, spent)
            reach = None if error else self._reach("head")
            report = add_trends(replace(report, reach=reach), self.store)
            self.run_cache.keep(report, None if error else self._reach("base"))
            self.cache.close()
            return report

    def _measure(self, cleaning: ExitStack) -> None:
        selection = self._select()
        self.notices += map(remark, selection.notices)
        if selection.nothing:
            self._leave_out({id: id.partition("::")[2] or id for id in selection.known}, selection)
            return
        with self.budget.spending("build"):
            self.launcher = self._prepare(cleaning)
        if self.scope.device == "cuda":
            cleaning.enter_context(watching_gpu({**environ, **self.settings.env}, self.gpu_notices))
        pair = Pair(self.launcher)
        cleaning.callback(pair.stop)
        self.progress.step("Collecting the suite")
        collection = self.collection = collect(pair, self.plan.diagnose)
        self.notices += collection.notices
        self._check_what_was_loaded()
        slots, costs = Slots(pair), self._open_cases(collection, selection)
        schedule = Schedule(self.cases, slots, self.progress, costs, self.plan.diagnose)

        def compare(ids: Collection[str]) -> None:
            schedule.measure(ids)
            self._check_what_was_loaded()
            if self.plan.diagnose:
                explain_findings(self.cases, ids, slots, costs, self.progress)

        if self.plan.save:
            cleaning.enter_context(saving(self.plan.save, self._progress_made, self._so_far))
        fresh = dict(self.cases)
        compare(collection.shared)
        pair.stop()
        # Only the record of a commit is of use later, and a pull request's is not stored.
        role = "base" if self.sides["head"].dirty else "head"
        wanted = self.plan.affected if role == "base" else not self.plan.pull_request_head
        if self.plan.diagnose and wanted:
            follow_escapes(self.cases, pair, role, self.progress)
        new = {
            id: it
            for id, it in self.cases.items()
            if it.settled and it.settled.verdict is Verdict.NEW
        }
        if new := {id: case for id, case in new.items() if id in collection.edited}:
            collection.overlay.use_the_bases()
            self.cases |= {id: replace(fresh[id], notes=(NoteCode.BASE_VERSION(),)) for id in new}
            compare(new)
            self.cases |= {id: it for id, it in new.items() if not self.cases[id].compared}
        if self.cases.keys() & collection.head_only:
            collection.overlay.apply(own=True)
            schedule.measure(collection.head_only, roles=["head"])

    def _progress_made(self) -> object:
        return [(it.readings.trials, len(it.evidence)) for it in list(self.cases.values())]

    def _so_far(self) -> Report:
        return self._assemble(None, interrupted=True, spent=False)

    def _prepare(self, cleaning: ExitStack) -> Launcher:
        temporary = tempfile.TemporaryDirectory(prefix="benchduet-", ignore_cleanup_errors=True)
        folder = Path(temporary.name).resolve()
        cleaning.enter_context(guarded(folder))
        cleaning.enter_context(temporary)
        cleaning.callback(kill_marked, str(folder))
        preparation = Preparation(
            scope=self.scope,
            settings=self.settings,
            suite=self.suite,
            repository=self.repository,
            python=self.python,
            folder=folder,
            cache=self.cache,
            budget=self.budget,
            progress=self.progress,
        )
        prepared = preparation.prepare(self.specs)
        sides = prepared.sides
        self.notices += prepared.notices
        trees = [side.tree for side in sides.values()]
        restore_bytecode(self.run_cache.bytecode, trees)
        cleaning.callback(keep_bytecode, self.run_cache.bytecode, trees)
        launcher = Launcher(preparation, sides)
        cleaning.callback(lambda: launcher.parent.stop())
        return launcher

    def _check_what_was_loaded(self) -> None:
        if self.repository and self.launcher:
            sides, loaded = self.launcher.sides, self.launcher.own_files
            self.notices += check_borrowed(self.repository, sides, loaded)

    def _open_cases(self, collection: CollectedSuite, selection: Selection) -> Costs:
        assert self.launcher
        items = {**collection.shared, **collection.head_only}
        ids = self._leave_out({id: item.name for id, item in items.items()}, selection)
        if self._reports_the_unmeasured():
            self.settled += collection.settled
        past, among = self.run_cache.past(describe_machine("", Gpu())), len(ids)
        if self.plan.shard:
            ids, self.shard = split(ids, *self.plan.shard, self.run_cache.durations())
        for id in ids:
            self.cases[id] = Case(
                item=items[id],
                threshold=self.settings.threshold_for(id, items[id].name),
                among=among * (1 + len(self.settings.metric)),
                settings=self.settings,
                min_pairs=self.plan.min_pairs,
                past=None if self.plan.calibrating else past.scatters.get(id),
                parameters=collection.notes.get(id),
                installed=self.launcher.sides["head"].installed,
                traits=Traits(instruments=self.plan.diagnose),
            )
        return Costs(past.costs)

    def _select(self) -> Selection:
        base, head = self.specs.values()
        if not self.plan.affected:
            return Selection()
        if not (self.repository and base.commit and head.in_git):
            return Selection(
                notices=("`--affected` needs a commit as the base, so everything was measured.",)
            )
        return find_affected(
            self.repository,
            base=base.commit,
            head=head.commit,
            runs=self.run_cache.records(sharded=self.shard is not None),
            holds=self.conditions.holds,
            settings=msgspec.structs.replace(self.settings, store=str(self.store)),
            suite_paths=self.suite.paths,
            same_manifest=lambda old, new: same_to_a_run(old, new, self.python),
        )

    def _leave_out(self, names: dict[str, str], selection: Selection) -> list[str]:
        """Gives rows to the unaffected, and returns the ids of the rest."""
        for id in names if self._reports_the_unmeasured() else ():
            if why := selection.skipped.get(id):
                row = Row(id=id, name=names[id], verdict=Verdict.SKIPPED, unaffected=True)
                self.settled.append(with_notes(row, [why]))
        return [id for id in names if id not in selection.skipped]

    def _reports_the_unmeasured(self) -> bool:
        return self.shard is None or self.shard.index == 1

    def _assemble(self, error: str | None, interrupted: bool, spent: bool) -> Report:
        settings, notices = self.settings, [*self.notices, *map(remark, self.gpu_notices)]
        cases = [] if error else [case for case in list(self.cases.values()) if not case.unused]
        rows = [row_of(case, interrupted) for case in cases] + self.settled
        cut = sum(case.pending and case.undecided for case in cases)
        short = bool(
            self.plan.budget and not (interrupted or error) and (cut or (spent and not cases))
        )
        if short:
            left = f"{cut} of the benchmarks were decided" if cut else "anything was measured"
            notices.append(remark(f"`--budget` ended the run before {left}."))
        notices += map(remark, lost_numbers(rows))
        if not (self.scope.keyword or self.shard or self.plan.affected or interrupted or short):
            notices += map(remark, unused_rules(settings, cases))
        if self.launcher:
            head, failures = self.launcher.sides["head"], [n for row in rows for n in row.notes]
            notices += map(remark, advice_on(failures, head.declared, frozenset(head.packages)))
        report = Report(
            title=settings.title or default_title(self.scope.device),
            benchmarks=tuple(rows),
            overall=judge_overall(rows, settings.overall_threshold, settings.overall_gate),
            device=self.scope.device,
            threshold=settings.threshold,
            base=self._side("base"),
            head=self._side("head"),
            started=self.started.isoformat(timespec="seconds"),
            seconds=round(self.budget.spent(), 2),
            time_spent={name: round(self.budget.spent_on[name], 2) for name in _PHASES},
            command=repeating(self.plan, settings, self.suite.named, *self.sides.values()),
            suite=self.suite.named,
            repository=self.repository.web_address() if self.repository else None,
            pull_request_head=self.plan.pull_request_head,
            shard=self.shard,
            error=error,
            interrupted=interrupted,
            threads=settings.threads,
            pin=settings.pin,
            cut_short=short or bool(self.collection and self.collection.base_is_broken),
        )
        report = conclude(with_notices(report, notices), settings, datetime.date.today())
        return without_secrets(report)

    def _side(self, role: str) -> Side:
        launcher = self.launcher
        python = launcher.sides[role].python if launcher else self.python
        return replace(
            self.sides[role],
            machine=describe_machine(python.version, launcher.gpu if launcher else Gpu()),
            packages=python.versions_of(set(launcher.imported[role])) if launcher else {},
        )

    def _reach(self, role: str) -> Reach | None:
        """A side that ran the other's benchmark files has no record of its own commit."""
        if not (self.launcher and self.collection) or self.settings.benchmarks_from == "base":
            return None
        if role == "base" and (self.collection.overlay.whose or self.sides["base"].dirty):
            return None
        cases = (
            it
            for it in self.cases.values()
            if not it.settled and NoteCode.BASE_VERSION() not in it.notes
        )
        traces = {it.id: it.readings.traces[role] for it in cases if role in it.readings.traces}
        return self.conditions.reach_of(self.launcher, role, traces)
