"""Finds the tests that reach each function, by running the likeliest ones on the head."""

import random
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from benchduet.diff.changes import EditedFunction
from benchduet.ids.canonical import without_parameters
from benchduet.judge.functions import FLOOR
from benchduet.measure.allocation import in_turn
from benchduet.sides.budget import OutOfBudget
from benchduet.sides.progress import Progress
from benchduet.unit_tests.ranking import Index, name_of_test, query_for, tests_in
from benchduet.unit_tests.runner import Runner
from benchduet.worker.messages import UnitTestTimes

# The first round takes so many files for each function, and at most so many in all. Both double
# with each round.
_FILES_EACH = 2
_FILES_IN_ALL = 8
# A function needs no more tests once so many reach it, or once it has some and so many in a row
# have missed it. A test's variants count as one.
_ENOUGH_TESTS = 15
_ENOUGH_MISSES = 30
# The variants of one test function get this share of the time that a single test may take.
_FOR_VARIANTS = 1 / 4

AMPLE = 10 * FLOOR
"""With so many seconds inside a function, the floor hardly matters."""

Known = Mapping[str, Mapping[str, str]]
"""For each function's id, the tests that reach it, each with its file."""


@dataclass
class Reached:
    """What a search has found."""

    times: dict[str, UnitTestTimes] = field(default_factory=dict)
    """Of the tests that passed."""
    files: dict[str, str] = field(default_factory=dict)
    """Of the tests that ran."""
    failing: set[str] = field(default_factory=set)
    """The functions that a test reached which did not pass."""
    error: str | None = None
    """Why a test file could not be collected."""
    is_complete: bool = False
    """Every test has run."""

    def tests_of(self, function: str) -> list[str]:
        return [test for test, times in self.times.items() if function in times.inside]

    def seconds_in(self, function: str) -> float:
        return sum(self.times[it].inside[function].seconds for it in self.tests_of(function))


class Search:
    def __init__(
        self,
        runner: Runner,
        functions: Collection[EditedFunction],
        files: Collection[str],
        progress: Progress,
    ) -> None:
        """`files` may hold tests."""
        head = runner.pair.launcher.sides["head"]
        # Only names are looked for, and Latin-1 takes any bytes.
        texts = {file: (head.read(file) or b"").decode("latin-1") for file in files}
        self._texts = {file: text for file, text in texts.items() if "def test" in text}
        self._index = Index(self._texts)
        self._queries = {it.id: query_for(it, head.read(it.file) or b"") for it in functions}
        self._runner = runner
        self._progress = progress
        self._left_out = False
        self._misses: dict[str, set[str]] = defaultdict(set)
        self.reached = Reached()

    def run(self, known: Known, changed: Collection[str], seconds: float) -> None:
        """The `known` tests go first, and the `changed` files before others that are as likely."""
        with suppress(OutOfBudget), self._runner.budget.limited(seconds):
            tests = {test: file for id in self._queries for test, file in known.get(id, {}).items()}
            if tests:
                self._run_round(set(tests.values()), list(self._queries), tests)
            searched: set[str] = set()
            growth = 1
            while files := self._next_files(searched, changed, growth):
                searched.update(files)
                growth *= 2
                self._run_round(files, self._wanting() or list(self._queries))
            self.reached.is_complete = searched == self._texts.keys() and not self._left_out
        self._runner.pair.stop()

    def _wanting(self) -> list[str]:
        return [id for id in self._queries if self._is_brief(id) and not self._has_enough(id)]

    def _is_brief(self, function: str) -> bool:
        return self.reached.seconds_in(function) < AMPLE

    def _next_files(self, searched: set[str], changed: Collection[str], growth: int) -> list[str]:
        """A changed file may hold new tests, so even a function that has some gets one."""
        wanting, lists = self._wanting(), []
        for id, query in self._queries.items():
            files = [it for it in self._index.ranked(query) if it not in searched]
            likely = [it for it in files if self._index.score(it, query)]
            new = [it for it in likely if it in changed and growth == 1]
            best = (likely or files)[: _FILES_EACH * growth] if id in wanting else []
            lists.append([*new[:1], *best])
        return list(dict.fromkeys(in_turn(lists)))[: _FILES_IN_ALL * growth]

    def _run_round(
        self, files: Collection[str], functions: Sequence[str], only: Collection[str] | None = None
    ) -> None:
        """It takes half of the time that is left, so that slow files leave some for the next."""
        runner, reached = self._runner, self.reached
        self._progress.step(f"Looking for tests of the edited functions in {', '.join(files)}")
        runner.start(files, only)
        reached.error = reached.error or runner.error
        items = {id: it for id, it in runner.shared.items() if only is None or id in only}
        order = self._in_order({id: it.file for id, it in items.items()}, functions)
        spent: dict[str, float] = defaultdict(float)
        until = runner.budget.left() / 2
        for at, (function, test) in enumerate(order):
            group = without_parameters(test)
            if test in reached.files or test not in items:
                continue
            is_slow = spent[group] > _FOR_VARIANTS * runner.longest_test
            if runner.budget.left() < until or is_slow or self._has_enough(function):
                self._left_out = True
                continue
            following = next((it for _, it in order[at : at + 2] if it != test), None)
            began = runner.budget.spent()
            done = runner.run("head", test, following)
            spent[group] += runner.budget.spent() - began
            reached.files[test] = items[test].file
            if done.times and done.outcome == "passed":
                reached.times[test] = done.times
            elif done.times:
                reached.failing.update(done.times.inside)
            self._misses[function].add(group)
            for id in done.times.inside if done.times else ():
                self._misses[id].clear()
            if done.tainted:
                self._left_out = True
                runner.start(files, only)
                items = runner.shared

    def _has_enough(self, function: str) -> bool:
        tests = set(map(without_parameters, self.reached.tests_of(function)))
        if tests and len(self._misses[function]) >= _ENOUGH_MISSES:
            return True
        return len(tests) >= _ENOUGH_TESTS and not self._is_brief(function)

    def _in_order(
        self, files: Mapping[str, str], functions: Sequence[str]
    ) -> list[tuple[str, str]]:
        """Each function's likeliest tests in turn. `files` has each test's."""
        variants = defaultdict(list)
        for test in files:
            variants[without_parameters(test)].append(test)
        for tests in variants.values():  # Only some may run, and the first are often the smallest.
            random.Random(0).shuffle(tests)
        bodies = {file: tests_in(self._texts.get(file, "")) for file in set(files.values())}
        index = Index(
            {
                group: f"{group} {bodies[files[tests[0]]].get(name_of_test(group), '')}"
                for group, tests in variants.items()
            }
        )
        ranked = ([(id, it) for it in index.ranked(self._queries[id])] for id in functions)
        return [(id, test) for id, group in in_turn(ranked) for test in variants[group]]
