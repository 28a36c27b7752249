"""What our way of measuring could hide or invent is measured, or said on the row."""

import json

import pytest

from projects import Project
from workloads import benchmarks, timed, verdicts, work

WORK = """
    import functools, gc, clock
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
"""
OTHERS = """
    def test_raises(benchmark):
        with pytest.raises(LookupError):
            benchmark(work.raises)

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
    suite = benchmarks("cached", "collects", extra=OTHERS)
    project.commit(timed({"work.py": base, "benchmarks/test_a.py": suite}))
    head = WORK.format(baskets=[[1], [2]], decorator="functools.cache", cost=3)
    project.write({"work.py": head.replace("    tables = []", "    tables = []  # num_threads")})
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


def test_the_one_thread_is_mentioned_where_it_may_matter(report):
    said = " ".join(report["notices"])
    assert "`OMP_NUM_THREADS=4` was overridden" in said and "`work.py` is about threads" in said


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
