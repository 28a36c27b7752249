"""What our way of measuring could hide or invent is measured, or said on the row."""

import json
import os

import pytest

from projects import Project
from workloads import benchmarks, timed, verdicts, work

WORK = """
    import functools, gc, itertools, os, clock
    BASKETS = {baskets}
    tables = []

    @{decorator}
    def cached():
        clock.spend(5)

    def raises():
        clock.spend({cost})
        raise LookupError

    def swallowed():
        clock.spend(1)
        assert {cost} == 1

    def collects():
        clock.spend(1 + (gc.get_freeze_count() == 0 and {cost} > 1))
        if {cost} > 1:
            gc.collect()

    def threads():
        clock.spend(4 / (int(os.environ["OMP_NUM_THREADS"]) if {cost} == 1 else 1))

    def cores():
        clock.spend(4 / (len(os.sched_getaffinity(0)) if {cost} == 1 else 1))

    def flush():
        clock._now += {cost} // 3 * 0.6

    def flushes(calls):
        clock._now += 0.001
        clock.time.sleep(1e-5)  # A call that never waits would count its CPU time.
        if next(calls) % 200 == 0:
            flush()
"""
OTHERS = """
    def test_raises(benchmark):
        with pytest.raises(LookupError):
            benchmark(work.raises)

    @pytest.mark.benchmark(max_time=1)
    def test_flushes(benchmark):
        calls = work.itertools.count(1)
        benchmark(lambda: work.flushes(calls))

    def test_swallowed(benchmark):
        try:
            benchmark(work.swallowed)
        except AssertionError:
            pass

    @pytest.mark.parametrize("basket", work.BASKETS)
    def test_shifted(benchmark, basket):
        benchmark(clock.spend, *basket)
"""


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("hidden") / "project")
    base = WORK.format(baskets=[[2]], decorator="(lambda f: f)", cost=1)
    suite = benchmarks("cached", "collects", "threads", "cores", extra=OTHERS)
    project.commit(timed({"work.py": base, "benchmarks/test_a.py": suite}))
    head = WORK.format(baskets=[[1], [2]], decorator="functools.cache", cost=3)
    project.write({"work.py": head})
    return project.run(env={"OMP_NUM_THREADS": "4"})


@pytest.mark.parametrize(
    ("name", "verdict", "code"),
    [
        ("test_collects", "worsened", "thawed"),
        ("test_raises", "worsened", "raises"),
        ("test_swallowed", "failed", "fails"),
        ("test_shifted[basket0]", "inconclusive", "shifted"),
    ],
)
def test_the_row_is_measured_or_says_what_is_not(report, name, verdict, code):
    row = report["rows"][name]
    assert row["verdict"] == verdict and code in row["note_codes"]


def test_a_gain_from_repeating_a_call_into_a_cache_is_not_simply_a_gain(report):
    row = report["rows"]["test_cached"]
    assert row["verdict"] != "improved" or "cached" in row["note_codes"]


def test_libraries_have_the_threads_of_a_plain_run_and_pools_its_cores(report):
    threads, cores = report["rows"]["test_threads"], report["rows"]["test_cores"]
    assert (threads["verdict"], threads["ratio"]) == ("worsened", pytest.approx(4))
    assert cores["ratio"] == pytest.approx(len(os.sched_getaffinity(0)))
    assert (cores["conditions"]["threads"], cores["conditions"]["pinned"]) == (None, False)


def test_a_cost_of_every_200th_call_is_found_with_its_true_mean(report):
    row = report["rows"]["test_flushes"]
    assert (row["verdict"], row["ratio"]) == ("worsened", pytest.approx(4, rel=0.1))
    assert "rare_cost" in row["note_codes"]


@pytest.mark.parametrize(
    "change", [{"benchmarks/test_b.py": None}, {"conftest.py": "collect_ignore_glob = ['*_b.py']"}]
)
def test_a_benchmark_that_is_gone_is_a_warning_above_the_fold_and_trips_no_gate(
    project, tmp_path, change
):
    suite = {f"benchmarks/test_{name}.py": benchmarks(name) for name in "ab"}
    project.commit(timed({"work.py": work(a=1, b=1), **suite}))
    project.write(change)
    saved = tmp_path / "report.json"
    done = project.benchduet("run", "--fail-on-regression", "--format", "markdown", "--save", saved)
    assert done.returncode == 0 and json.loads(saved.read_bytes())["status"] == "warning"
    assert "**No longer measured**: `test_b`" in done.stdout.partition("<details>")[0]


def test_a_benchmark_edited_for_a_new_argument_is_compared_as_the_base_has_it(project):
    project.commit(timed({"work.py": work(a=3), "benchmarks/test_a.py": benchmarks("a")}))
    suite = benchmarks("a").replace("work.a", "work.a, currency=1")
    project.write(
        {"work.py": work(a=1).replace("()", "(currency=0)"), "benchmarks/test_a.py": suite}
    )
    assert verdicts(project.run()) == {"test_a": "improved"}


def test_the_gate_fails_when_the_budget_leaves_nothing_compared(project):
    suite = "import time; time.sleep(30)\n" + benchmarks("a")
    project.commit(timed({"work.py": work(a=1), "benchmarks/test_a.py": suite}))
    assert project.benchduet("run", "--budget", "1s", "--fail-on-regression").returncode == 1
