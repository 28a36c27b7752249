"""The functions that the change edits: which benchmarks run them, and `--tests` for the rest."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import PurePosixPath

from benchduet.affected.paths import is_test_module
from benchduet.config import parse_duration
from benchduet.diff.changes import Diff, EditedFunction, Unfollowed
from benchduet.errors import SideError
from benchduet.measure.case import Case
from benchduet.measure.workers.launcher import Launcher
from benchduet.model import Edited
from benchduet.notices import Notice, remark, unmeasured
from benchduet.run.resolve import ResolvedRun
from benchduet.run.run_cache import RunCache
from benchduet.sides.budget import Budget
from benchduet.sides.packages import TEST_FOLDERS
from benchduet.sides.progress import Progress
from benchduet.unit_tests.measuring import Measurement
from benchduet.unit_tests.runner import Runner
from benchduet.unit_tests.search import Reached, Search
from benchduet.worker.messages import Trace

# The share of the tests' budget that the search for them may take.
_FOR_SEARCH = 0.5
# Inside a package, only these are not the product: `testing` and `test` often are.
_NEVER_PRODUCT = {"tests", "benchmarks"}
_OF_BENCHMARKS = re.compile(r"(^|/)bench(es|marks?)?/")


@dataclass(frozen=True, kw_only=True)
class Edits:
    """What the change does to the product. Tests and benchmarks are no part of that."""

    diff: Diff
    functions: dict[str, EditedFunction]
    """By id."""
    unfollowed: dict[str, str]
    test_modules: list[str]
    """Empty unless they are to run."""
    changed_tests: list[str]
    """With their helpers and their data."""


def edits_of(run: ResolvedRun) -> Edits | None:
    """`None` where the sides are not two versions in git."""
    base, head = run.specs.values()
    if not (run.plan.follows_edits and run.repository and base.commit and head.in_git):
        return None
    files = run.repository.files(head.commit)
    packages = {PurePosixPath(it).parent for it in files if it.endswith("/__init__.py")}

    def is_of_tests(file: str) -> bool:
        path = PurePosixPath(file)
        if is_test_module(file) or path.name == "conftest.py" or file in run.suite.targets:
            return True
        return any(
            it.name in (_NEVER_PRODUCT if it.parent in packages else TEST_FOLDERS)
            for it in path.parents
            if it != run.suite.project and it not in run.suite.project.parents
        )

    def is_of_product(file: str, why: Unfollowed) -> bool:
        in_package = not packages.isdisjoint(PurePosixPath(file).parents)
        is_stub = file.endswith(".pyi")
        return why is not Unfollowed.NOT_CODE or (in_package and not is_stub)

    diff = Diff.between(run.repository, base.commit, head.commit)
    product = diff.without(filter(is_of_tests, diff.files))
    modules = (it for it in files if it.endswith(".py") and not _OF_BENCHMARKS.search(it))
    return Edits(
        diff=diff,
        functions={it.id: it for it in product.edited_functions()},
        unfollowed={
            f: why.value for f, why in product.unfollowed().items() if is_of_product(f, why)
        },
        test_modules=[it for it in modules if is_of_tests(it)] if run.settings.tests else [],
        changed_tests=sorted(diff.files - product.files),
    )


def with_benchmarks(
    functions: Iterable[EditedFunction],
    cases: Sequence[Case],
    collection: Mapping[str, Sequence[Trace]],
    *,
    all_cases: bool,
) -> list[Edited]:
    """`collection` has each side's traces from before any benchmark.

    Without `all_cases`, the run ended before it knew its benchmarks.
    """
    cases = [it for it in cases if not (it.settled or it.unused)]
    doubts = {doubt for it in collection.get("head", ()) for doubt in it.doubts}
    doubts.update(*(trace.shared_doubts for it in cases for trace in it.readings.traces.values()))

    def is_known(case: Case) -> bool:
        return case.compared and any(not it.doubts for it in case.readings.traces.values())

    def runs(case: Case, function: EditedFunction) -> bool:
        names = {"base": f"{function.base_file}::{function.name}", "head": function.id}
        traces = case.readings.traces
        return case.compared and any(names[role] in traces[role].timed for role in traces)

    known = all_cases and all(map(is_known, cases)) and not (cases and doubts)
    entries = []
    for it in functions:
        ids = tuple(case.id for case in cases if runs(case, it))
        entry = Edited(file=it.file, name=it.name, line=it.changed_line)
        entries.append(replace(entry, benchmarks=ids if ids or known else None))
    return entries


def measure_with_tests(
    entries: Sequence[Edited],
    edits: Edits,
    launcher: Launcher,
    earlier: RunCache,
    progress: Progress,
    keep: Callable[[Edited], None],
) -> list[Notice]:
    """`keep` is given each of `entries` whenever more is known of it."""
    budget = Budget(parse_duration(launcher.settings.tests_budget, "--tests-budget"))
    runner = Runner(launcher, edits.functions.values(), edits.changed_tests, budget)
    try:
        functions = [edits.functions[it.id] for it in entries]
        search = Search(runner, functions, edits.test_modules, progress)
        search.run(earlier.tests(), edits.changed_tests, budget.left() * _FOR_SEARCH)
        reached = search.reached
        measurement = Measurement(runner, reached, entries, progress, keep)
        results = measurement.run()
        timed = {it.id for it in results}
        for entry in entries:
            if entry.id not in timed:
                keep(replace(entry, reason=_why_not_timed(entry.id, reached)))
        earlier.keep_tests(measurement.tests)
        measurement.explain(results, edits.functions, edits.diff)
    except SideError as error:  # It must not cost the benchmarks their verdicts.
        return [unmeasured(f"The unit tests were stopped. {error}")]
    finally:
        runner.pair.stop()
    if reached.error and len(timed) < len(entries):
        return [remark(f"pytest cannot collect some of the unit tests: `{reached.error}`.")]
    return []


def _why_not_timed(function: str, reached: Reached) -> str:
    if reached.tests_of(function):
        return "`--tests-budget` left no time for its tests"
    if function in reached.failing:
        return "no test of it passes on both sides"
    if reached.is_complete:
        return "no test runs it"
    return "no test of it was found within `--tests-budget`"
