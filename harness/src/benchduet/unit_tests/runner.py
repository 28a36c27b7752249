"""Runs unit tests in a pair of workers, with the same test files on both sides."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from itertools import count

from benchduet.diff.changes import EditedFunction
from benchduet.measure.workers.launcher import Launcher
from benchduet.measure.workers.overlay import Overlay
from benchduet.measure.workers.pair import ROLES, Collected, Pair
from benchduet.measure.workers.remote import await_replies
from benchduet.sides.budget import Budget
from benchduet.unit_tests.ranking import name_of_test
from benchduet.worker.messages import Begin, Done, Item, UnitTests

# A test that takes more than this share of the budget could not be repeated often enough.
_LONGEST_TEST = 1 / 20


class Runner:
    """Only one test runs at a time, since two might clash over a port or a database."""

    def __init__(
        self,
        launcher: Launcher,
        functions: Collection[EditedFunction],
        changed_tests: Collection[str],
        budget: Budget,
    ) -> None:
        """`functions` are all the edited ones: work may have moved to one that is not judged."""
        self.budget = budget
        self.longest_test = budget.seconds * _LONGEST_TEST
        self.pair = Pair(launcher)
        self.pair.budget = budget
        self._functions = functions
        self._own = dict.fromkeys(ROLES, Collected(files=frozenset(changed_tests)))
        self._overlay = Overlay(self.pair, self._own, launcher.settings.benchmarks_from)
        self._overlay.apply()
        self._starts = count()

    def start(
        self,
        files: Collection[str],
        tests: Iterable[str] | None = None,
        profiled: Collection[EditedFunction] = (),
    ) -> None:
        """With `tests`, other test functions are not collected."""
        pair, seed = self.pair, next(self._starts)
        names = None if tests is None else sorted(set(map(name_of_test, tests)))
        functions = profiled or self._functions
        jobs = {it: UnitTests(_by_file(functions, it), names, seed, bool(profiled)) for it in ROLES}
        while True:
            pair.stop()
            # The first start shows which libraries the fork server is to import.
            fork = seed > 0 and pair.launcher.fork_server.ready(self.budget)
            pair.start(files, fork=fork, unit_tests=jobs)
            if not self._overlay.retreat(self._own):
                return
            self._overlay.apply()

    @property
    def shared(self) -> dict[str, Item]:
        """The tests that both sides have collected, from the same file."""
        base, head = (self.pair.collected[role].items for role in ROLES)
        own = {file for file, whose in self._overlay.whose.items() if whose == "each"}
        return {id: it for id, it in head.items() if id in base and it.file not in own}

    @property
    def error(self) -> str | None:
        """Why a side could not collect its files, or one of them."""
        for side in self.pair.collected.values():
            if error := side.fatal or next(iter(side.broken.values()), None):
                return self.pair.launcher.portable(error)
        return None

    def run(self, role: str, test: str, following: str | None, patience: float = 1) -> Done:
        """One that hangs or crashes fails, and taints the worker."""
        worker, places = self.pair.workers[role], self.pair.collected[role].places
        worker.allow(patience * self.longest_test)
        worker.ask(Begin(places[test], places.get(following or ""), exact=False))
        await_replies([worker], self.budget)
        done = worker.expect(Done)
        self.pair.launcher.discoveries.add_imports(role, done.loaded)
        return done


def _by_file(functions: Iterable[EditedFunction], role: str) -> dict[str, dict[str, str]]:
    files: dict[str, dict[str, str]] = defaultdict(dict)
    for it in functions:
        files[it.base_file if role == "base" else it.file][it.name] = it.id
    return dict(files)
