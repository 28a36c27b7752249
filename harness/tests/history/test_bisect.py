"""The search, on real git histories. A commit's speed is read from its files, never timed."""

import math

import pytest

from benchduet.bisect.bisection import BudgetSpent, bisect, paired_runs
from benchduet.bisect.search import CAREFUL
from benchduet.bisect.target import Target
from benchduet.errors import BenchduetError
from benchduet.git import Repository
from benchduet.model import Report, Row, Verdict
from benchduet.run.plan import Plan
from benchduet.sides.suites import Scope
from histories import MIB, with_memory, with_metric


def row(name, ratio, spread=1.01):
    verdict = Verdict.UNCHANGED
    if abs(math.log(ratio)) > math.log(1.05):
        verdict = Verdict.WORSENED if ratio > 1 else Verdict.IMPROVED
    interval = (ratio / spread, ratio * spread)
    return Row(id=f"b.py::{name}", name=name, verdict=verdict, ratio=ratio, interval=interval)


def report(*rows, **fields):
    return Report(title="", benchmarks=rows, **fields)


class Oracle:
    """A file `BENCHMARK.x` multiplies that benchmark's time by the number in it."""

    def __init__(self, project, names=("work",)):
        self.repository, self.names, self.calls = Repository(project.root), names, []

    def time(self, commit, name):
        files = [f for f in self.repository.files(commit) if f.startswith(f"{name}.")]
        return math.prod(float(self.repository.read(commit, f)) for f in files)

    def __call__(self, base, head, *, only, pairs):
        self.calls.append((base, head))
        files = {*self.repository.files(base), *self.repository.files(head)}
        if "unbuildable" in files:
            return report(error="The build failed.")
        if "raises" in files:
            return report(Row(id="b.py::work", name="work", verdict=Verdict.FAILED))
        if "no-benchmark" in self.repository.files(head):
            raise BenchduetError("The suite collects nothing.")
        return report(*(row(n, self.time(head, n) / self.time(base, n)) for n in self.names))


def history(project, length, changes):
    return [project.commit(changes.get(i)) for i in range(length)]


def search(project, good, bad, measure=None, **options):
    return bisect(Repository(project.root), good, bad, measure or Oracle(project), **options)


@pytest.mark.parametrize("culprit", [1, 6, 16])
def test_finds_the_commit_by_halving_and_confirms_it_against_its_parent(project, culprit):
    commits = history(project, 17, {culprit: {"work.a": "1.3"}})
    oracle = Oracle(project)
    found = search(project, commits[0], "main", oracle)
    assert (found.commit, found.notes) == (commits[culprit], ())
    assert found.ratio == pytest.approx(1.3)
    assert oracle.calls[0] == (commits[0], commits[16])
    assert oracle.calls[-1] == (commits[culprit - 1], commits[culprit]) == found.range
    assert len(oracle.calls) == 1 + 4 + 1


@pytest.mark.parametrize(("from_base", "side", "end"), [(False, 1, -1), (True, 0, 0)])
def test_the_end_that_gives_the_benchmarks_is_in_every_step(project, from_base, side, end):
    commits = history(project, 9, {3: {"work.a": "2"}})
    oracle = Oracle(project)
    found = search(project, commits[0], "main", oracle, benchmarks_from_base=from_base)
    assert found.commit == commits[3]
    assert {call[side] for call in oracle.calls[:-1]} == {commits[end]}


def test_ends_that_do_not_differ_name_no_commit_after_one_run(project):
    commits = history(project, 4, {1: {"work.a": "2"}, 2: {"work.a": "1.01"}})
    oracle = Oracle(project)
    found = search(project, commits[0], "main", oracle)
    assert (found.commit, found.range, len(oracle.calls)) == (None, None, 1)
    assert found.ratio == pytest.approx(1.01)
    assert "do not differ" in found.notes[0]


def test_finds_a_speed_up_where_nothing_slowed(project):
    commits = history(project, 5, {3: {"work.a": "0.5"}})
    found = search(project, commits[0], "main")
    assert (found.commit, found.ratio) == (commits[3], pytest.approx(0.5))


@pytest.mark.parametrize("fault", ["unbuildable", "raises"])
def test_passes_over_broken_commits(project, fault):
    commits = history(project, 9, {3: {fault: ""}, 6: {fault: None}, 7: {"work.a": "2"}})
    found = search(project, commits[0], "main")
    assert found.commit == commits[7]
    assert found.skipped and set(found.skipped) <= set(commits[3:6])


def test_gives_the_range_when_the_change_is_among_broken_commits(project):
    changes = {3: {"unbuildable": ""}, 4: {"work.a": "2"}, 5: {"unbuildable": None}}
    commits = history(project, 9, changes)
    found = search(project, commits[0], "main")
    assert (found.commit, found.range) == (None, (commits[2], commits[5]))
    assert found.ratio == pytest.approx(2)


def test_confirms_a_commit_that_is_older_than_the_benchmark(project):
    changes = {0: {"no-benchmark": ""}, 2: {"work.a": "2"}, 4: {"no-benchmark": None}}
    commits = history(project, 5, changes)
    found = search(project, commits[0], "main")
    assert (found.commit, found.ratio) == (commits[2], pytest.approx(2))


def test_names_one_of_two_steps_and_says_where_the_other_is(project):
    commits = history(project, 9, {2: {"work.a": "1.25"}, 6: {"work.b": "1.2"}})
    found = search(project, commits[0], "main")
    assert found.commit == commits[2]
    assert "+25.0% of the +50.0%" in found.notes[0]
    assert f"--good {commits[2][:10]} --bad {commits[8][:10]}" in found.notes[0]


def test_creep_blames_no_commit(project):
    commits = history(project, 9, {i: {f"work.{i}": "1.02"} for i in range(1, 9)})
    found = search(project, commits[0], "main")
    assert found.commit is None
    assert found.ratio > 1.05
    assert 2 < commits.index(found.range[1]) - commits.index(found.range[0]) < 8
    assert "spread over several" in found.notes[0]


@pytest.mark.parametrize("misleading", [row("work", 1.0), row("work", 1.2, spread=1.5)])
def test_one_wrong_or_vague_step_does_not_change_the_answer(project, misleading):
    commits = history(project, 9, {7: {"work.a": "2"}})
    oracle = Oracle(project)

    def measure(base, head, *, only, pairs):
        if base == commits[4] and pairs < CAREFUL:
            return report(misleading)
        return oracle(base, head, only=only, pairs=pairs)

    assert search(project, commits[0], "main", measure).commit == commits[7]


def test_an_overstated_difference_of_the_ends_does_not_change_the_answer(project):
    commits = history(project, 9, {7: {"work.a": "1.2"}})
    oracle = Oracle(project)

    def measure(base, head, *, only, pairs):
        return oracle(base, head, only=only, pairs=pairs) if only else report(row("work", 2))

    found = search(project, commits[0], "main", measure)
    assert (found.commit, found.notes) == (commits[7], ())


def test_follows_the_largest_slowdown_and_names_the_others(project):
    changes = {1: {"small.a": "1.2"}, 2: {"fast.a": "0.1"}, 3: {"large.a": "2"}}
    commits = history(project, 5, changes)
    found = search(project, commits[0], "main", Oracle(project, ["small", "fast", "large"]))
    assert (found.commit, found.benchmark) == (commits[3], "b.py::large")
    assert "`small`" in found.notes[0]


def with_number(project, add, **fields):
    """The files `number.x` give a number beside the time."""
    oracle = Oracle(project)

    def measure(base, head, **options):
        numbers = (oracle.time(commit, "number") for commit in (base, head))
        return add(oracle(base, head, **options), *numbers, **fields)

    return measure


def test_follows_memory_where_no_time_slowed_or_where_it_is_named(project):
    commits = history(project, 7, {0: {"number.a": "10"}, 2: {"number.b": "3"}, 6: {"work.a": "2"}})
    measure = with_number(project, with_memory)
    found = search(project, commits[0], commits[5], measure)
    assert (found.commit, found.metric, found.worse) == (commits[2], "memory", True)
    assert (found.old, found.new, found.ratio) == (10 * MIB, 30 * MIB, 3)
    assert search(project, commits[0], "main", measure, metric="memory").commit == commits[2]
    by_time = search(project, commits[0], "main", measure)
    assert (by_time.commit, by_time.metric) == (commits[6], None)
    assert "`memory` of `work`" in by_time.notes[0]
    with pytest.raises(BenchduetError, match="no `memroy`. They give `memory`, `time`"):
        search(project, commits[0], "main", measure, metric="memroy")


@pytest.mark.parametrize(
    ("old", "new", "better", "worse"),
    [(0, 4, "lower", True), (900, 600, "higher", True), (-2, 3, "higher", False)],
)
def test_follows_the_metric_of_a_row_with_no_time(project, old, new, better, worse):
    commits = history(project, 6, {0: {"number.a": str(old)}, 4: {"number.a": str(new)}})
    measure = with_number(project, with_metric, timed=False, better=better)
    found = search(project, commits[0], "main", measure)
    assert (found.commit, found.old, found.new, found.worse) == (commits[4], old, new, worse)


def merged(project, on_branch, on_main=None, in_merge=None):
    root = project.commit()
    project.git("checkout", "--quiet", "-b", "topic")
    branch = history(project, 4, on_branch)
    project.git("checkout", "--quiet", "main")
    main = project.commit({"other": "", **(on_main or {})})
    project.git("merge", "--quiet", "--no-ff", "--no-commit", "topic")
    return root, branch, main, project.commit(in_merge)


def test_goes_into_the_merged_branch_that_brought_the_change(project):
    _, branch, main, merge = merged(project, {2: {"work.a": "2"}}, {"work.b": "0.3"})
    found = search(project, main, project.commit())
    assert found.commit == branch[2]
    assert merge[:10] in found.notes[0]


def test_blames_a_merge_whose_branch_is_not_slow(project):
    root, _, _, merge = merged(project, {}, in_merge={"work.a": "2"})
    found = search(project, root, project.commit())
    assert found.commit == merge
    assert "This is a merge" in found.notes[0]


def test_good_may_be_on_a_merged_branch(project):
    _, branch, main, _ = merged(project, {}, {"work.a": "2"})
    assert search(project, branch[1], "main").commit == main


def test_searches_from_the_fork_when_good_is_on_another_branch(project):
    _, branch, main, _ = merged(project, {2: {"work.a": "2"}})
    found = search(project, main, branch[3])
    assert found.commit == branch[2]
    assert "not an ancestor" in found.notes[0]


def test_blames_nothing_on_bad_for_a_gain_on_the_branch_of_good(project):
    root, branch, main, _ = merged(project, {}, {"work.a": "0.5"})
    found = search(project, main, branch[3])
    assert found.commit is None
    assert f"--good {root[:10]} --bad {main[:10]}" in found.notes[-1]


@pytest.mark.parametrize("stop", [KeyboardInterrupt, BudgetSpent])
def test_a_stopped_search_says_how_to_go_on(project, stop):
    commits = history(project, 9, {7: {"work.a": "2"}})
    oracle = Oracle(project)

    def measure(*sides, **options):
        if len(oracle.calls) == 2:
            raise stop
        return oracle(*sides, **options)

    found = search(project, commits[0], "main", measure)
    assert (found.commit, found.interrupted) == (None, stop is KeyboardInterrupt)
    assert f"--good {commits[4][:10]} --bad {commits[8][:10]}" in found.notes[-1]


@pytest.mark.parametrize(
    ("good", "bad", "message"),
    [
        ("main", "main~1", "ancestor of --good"),
        ("nowhere", "main", "Unknown revision 'nowhere'"),
        ("orphan", "main", "share no history"),
        ("main~2", "main~1", "The build failed"),
        ("main~2", "main", "`work` is failed"),
    ],
)
def test_unusable_ends_are_an_error(project, good, bad, message):
    history(project, 3, {1: {"unbuildable": ""}, 2: {"unbuildable": None, "raises": ""}})
    project.git("branch", "orphan", project.git("commit-tree", "-m", "apart", "main^{tree}"))
    with pytest.raises(BenchduetError, match=message):
        search(project, good, bad)


def test_steps_share_one_budget_and_select_the_followed_benchmark(tmp_path):
    plans = []

    def run(plan):
        plans.append(plan)
        return report(row("work", 2))

    plan = Plan(scope=Scope(directory=tmp_path, keyword="a or b"), budget=100)
    measure = paired_runs(plan, run, clock=lambda: 60 * len(plans))
    measure("x", "y", only=None, pairs=2)
    target = Target(row("test_a[1-two words]", 2))
    measure("x", "y", only=target, pairs=5)
    assert [(p.scope.only, p.budget, p.min_pairs, p.diagnose) for p in plans] == [
        ((), 100, 2, True),
        ((target.row.id,), 40, 5, False),
    ]
    with pytest.raises(BudgetSpent):
        measure("x", "y", only=None, pairs=2)


def test_an_interrupted_run_interrupts_the_search(project):
    commits = history(project, 2, {})
    measure = paired_runs(
        Plan(scope=Scope(directory=project.root)), lambda plan: report(interrupted=True)
    )
    assert search(project, *commits, measure).interrupted


def test_a_run_that_the_budget_left_empty_is_not_a_broken_commit(project):
    commits = history(project, 2, {})
    measure = paired_runs(
        Plan(scope=Scope(directory=project.root), budget=60), lambda plan: report()
    )
    assert "budget ended" in search(project, *commits, measure).notes[0]
