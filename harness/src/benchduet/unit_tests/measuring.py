"""Times the edited functions in pairs of processes, under tests that a search has found."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import accumulate

from benchduet.diff.changes import Diff, EditedFunction
from benchduet.explain.evidence import explain
from benchduet.judge.functions import PairOfRuns, Sample, judge_functions, unless_calls_moved
from benchduet.measure.allocation import in_turn
from benchduet.measure.workers.pair import ROLES
from benchduet.model import FINDINGS, Edited
from benchduet.sides.budget import OutOfBudget
from benchduet.sides.progress import Progress
from benchduet.unit_tests.runner import Runner
from benchduet.unit_tests.search import AMPLE, Known, Reached
from benchduet.worker.messages import ANY_FUNCTION, Done
from benchduet.worker.profiling.figures import Profile

# The tests are chosen so that half of the time left, the rest being for starts, holds so many
# pairs. To give each function one test, they may take so many times as long.
_PAIRS = 9
_MOST_EXCESS = 3
# A function gets so many tests, or up to the larger number while they spend little time in it.
_TESTS_EACH = 12
_MOST_TESTS_EACH = 100
# A profiled pair takes about so many times as long as a plain one.
_PROFILE_COST = 2


def choose_tests(reached: Reached, functions: Collection[str], seconds: float) -> set[str]:
    """Tests that take about `seconds` together. Best is one that spends much, mostly inside."""
    times = reached.times

    def ranked(function: str) -> list[str]:
        def worth(test: str) -> float:
            return times[test].inside[function].seconds ** 2 / times[test].seconds

        return sorted(reached.tests_of(function), key=worth, reverse=True)

    chosen: set[str] = set()

    def add(test: str, limit: float) -> None:
        if sum(times[it].seconds for it in {test, *chosen}) <= limit:
            chosen.add(test)

    def wanted(function: str) -> list[str]:
        fitting = [it for it in lists[function] if times[it].seconds <= seconds]
        totals = accumulate(times[it].inside[function].seconds for it in fitting)
        needed = 1 + sum(total < AMPLE for total in totals)
        return fitting[: min(max(needed, _TESTS_EACH), _MOST_TESTS_EACH)]

    lists = {function: tests for function in functions if (tests := ranked(function))}
    for tests in lists.values():
        if chosen.isdisjoint(tests):
            fitting = (it for it in tests if times[it].seconds <= seconds / len(lists))
            quickest = min(tests, key=lambda it: times[it].seconds)
            add(next(fitting, quickest), _MOST_EXCESS * seconds)
    for test in in_turn(map(wanted, lists)):
        add(test, seconds)
    return chosen


class Measurement:
    """`keep` is given each result as it stands, since a run may be cut short."""

    def __init__(
        self,
        runner: Runner,
        reached: Reached,
        entries: Sequence[Edited],
        progress: Progress,
        keep: Callable[[Edited], None],
    ) -> None:
        self._runner = runner
        self._reached = reached
        self._entries = {it.id: it for it in entries}
        self._progress = progress
        self._keep = keep
        self._threshold = runner.pair.launcher.settings.tests_threshold
        self._tests: dict[str, set[str]] = {id: set() for id in self._entries}
        self._pairs: list[PairOfRuns] = []
        self._decided: dict[str, Edited] = {}

    def run(self) -> list[Edited]:
        """Returns those that were timed."""
        budget, began, needed = self._runner.budget, self._runner.budget.spent(), 0.0
        results: list[Edited] = []
        with suppress(OutOfBudget):
            while (tests := self._tests_to_run()) and budget.left() > needed:
                self._progress.step(f"Timing the edited functions, pair {len(self._pairs) + 1}")
                self._run_pair(tests)
                self._decided |= {it.id: it for it in self._judged(final=False) if it.verdict}
                results = [*self._decided.values(), *self._judged(final=True)]
                for result in results:
                    self._keep(result)
                is_moving = any(it.verdict in FINDINGS for it in results)
                needed = (budget.spent() - began) * (1 + _PROFILE_COST if is_moving else 1)
                began = budget.spent()
        return results

    @property
    def tests(self) -> Known:
        """Those that have timed each function."""
        files = self._reached.files
        return {id: {it: files[it] for it in tests} for id, tests in self._tests.items() if tests}

    def _tests_to_run(self) -> set[str]:
        """A function keeps its tests, and gets others only if all of them have failed."""
        waiting = [id for id in self._entries if id not in self._decided]
        for id in waiting:
            self._tests[id] &= self._reached.times.keys()
        if lacking := [id for id in waiting if not self._tests[id]]:
            seconds = self._runner.budget.left() / 2 / _PAIRS / len(ROLES)
            chosen = choose_tests(self._reached, lacking, seconds * len(lacking) / len(waiting))
            self._tests |= {id: chosen.intersection(self._reached.tests_of(id)) for id in lacking}
        return set[str]().union(*(self._tests[id] for id in waiting))

    def _run_pair(self, tests: set[str]) -> None:
        """A test that fails may leave the sides in different states, so that pair is dropped."""
        sides = self._run_sides(tests)
        failed = {it for side in sides.values() for it in side if side[it].outcome != "passed"}
        for test in failed:
            self._reached.failing.update(self._reached.times.pop(test).inside)
        if not failed:
            base, head = ({id: it.times for id, it in sides[r].items() if it.times} for r in ROLES)
            self._pairs.append((base, head))

    def _run_sides(
        self, tests: Collection[str], profiled: Collection[EditedFunction] = ()
    ) -> dict[str, dict[str, Done]]:
        """One side runs them all and tears its fixtures down, and then the other does."""
        runner = self._runner
        runner.start({self._reached.files[it] for it in tests}, tests, profiled)
        order = [it for it in runner.shared if it in tests]
        if absent := set(tests).difference(order):
            return {role: dict.fromkeys(absent, Done("failed")) for role in ROLES}
        sides: dict[str, dict[str, Done]] = {role: {} for role in ROLES}
        for role in runner.pair.random.sample(ROLES, len(ROLES)):
            for test, following in zip(order, [*order[1:], None], strict=True):
                # It was quick enough once, and a slow moment must not cost it its place.
                done = runner.run(role, test, following, 2 * (_PROFILE_COST if profiled else 1))
                sides[role][test] = done
                if done.tainted:
                    return sides
        return sides

    def _judged(self, *, final: bool) -> list[Edited]:
        """Those that are undecided, and have a pair."""
        samples = []
        for id, entry in self._entries.items():
            tests = self._tests[id] & self._reached.times.keys()
            pairs = [pair for pair in self._pairs if tests <= pair[0].keys()]
            if tests and pairs:
                samples.append((entry, Sample(id, tuple(sorted(tests)), pairs)))
        judged = judge_functions(samples, self._threshold, len(self._entries), final=final)
        return [it for it in judged if it.id not in self._decided]

    def explain(
        self, results: Sequence[Edited], functions: Mapping[str, EditedFunction], diff: Diff
    ) -> None:
        """Profiles each finding, the largest first. One proves false if its calls only moved."""
        findings = [it for it in results if it.verdict in FINDINGS]
        with suppress(OutOfBudget):
            for it in sorted(findings, key=lambda it: -abs(math.log(it.ratio or 1))):
                self._progress.step(f"Profiling {it.name}")
                own = self._profiles(it.tests, [functions[it.id]])
                if not (own and it.ratio and it.base):
                    continue
                with suppress(Exception):  # An odd profile must not cost the run its verdicts.
                    evidence = explain(*own, diff, ratio=it.ratio, seconds=it.base)
                    it = replace(it, evidence=evidence)
                self._keep(it)
                runs = (side[test] for side in self._last_pair(it.tests) for test in it.tests)
                has_others = any(run.inside.keys() - {it.id, ANY_FUNCTION} for run in runs)
                if has_others and (in_all := self._profiles(it.tests, list(functions.values()))):
                    self._keep(unless_calls_moved(it, _calls(*own), _calls(*in_all)))

    def _last_pair(self, tests: Collection[str]) -> PairOfRuns:
        return next(pair for pair in reversed(self._pairs) if pair[0].keys() >= set(tests))

    def _profiles(
        self, tests: Collection[str], functions: Collection[EditedFunction]
    ) -> tuple[Profile, Profile] | None:
        sides = self._run_sides(tests, functions)
        if any(done.outcome != "passed" for side in sides.values() for done in side.values()):
            return None
        base, head = ([it.profile for it in sides[role].values() if it.profile] for role in ROLES)
        return (base[0], head[0]) if base and head else None


def _calls(base: Profile, head: Profile) -> tuple[float, float]:
    """Of Python functions. The built-in ones include the timer's."""
    was, now = (
        sum(it.calls[0] for it in side.functions.values() if it.file) for side in (base, head)
    )
    return was, now
