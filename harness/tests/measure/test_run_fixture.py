"""Suites run as they are: every use of the fixture and the marker, and other plug-ins' options."""

import pytest

from projects import Project
from workloads import benchmarks, notes, timed, verdicts, work

SUITE = """
    import gc, os, sys
    import clock, pytest, work

    @pytest.fixture(scope="module")
    def shared():
        yield []

    def test_result_is_the_last_call(benchmark, shared):
        def count(step, *, fixture):
            clock.spend(1)
            print("noise on standard output")
            shared.append(step)
            return len(shared)
        assert benchmark(count, 1, fixture=2) == len(shared)
        assert benchmark.stats.stats.mean == pytest.approx(0.001)
        assert os.environ["CUDA_VISIBLE_DEVICES"] == "" and os.environ["FLAVOUR"] == "mint"

    class TestGroup:
        @pytest.mark.benchmark(group="sorting", disable_gc=True)
        @pytest.mark.parametrize("size", [1, object()], ids=str)
        def test_marked(self, benchmark, size):
            benchmark.extra_info.update(size=3, odd=float("nan"))
            states = []
            benchmark(lambda: (clock.spend(1), states.append(gc.isenabled())))
            assert not any(states[:3])

    def test_slower_set_up(benchmark):
        work.prepare()
        def setup():
            work.prepare()
            return ([],), {}
        def fill(items):
            assert not items
            items.append(clock.spend(1))
        benchmark.pedantic(fill, setup=setup, teardown=lambda items: work.prepare(), rounds=9)

    def test_warm_up(benchmark):
        costs = iter([500, 500, 500, 500])
        benchmark.pedantic(lambda: clock.spend(next(costs, 1)), warmup_rounds=2, iterations=2)

    def test_stated_rounds(benchmark):
        left = [1] * 8
        benchmark.pedantic(lambda: clock.spend(left.pop()), rounds=7, warmup_rounds=1)
        assert not left

    def test_one_shot(benchmark):
        todo = [work.once]
        benchmark.pedantic(lambda: todo.pop()() if todo else clock.spend(0.001))

    def test_consumed(benchmark):
        benchmark.pedantic(sum, args=[(work.tiny() or 0 for _ in range(1))])

    def test_cached(benchmark):
        todo = [work.once]
        benchmark(lambda: todo.pop()() if todo else clock.spend(0.001))

    def test_rare_cost(benchmark):
        benchmark(work.sometimes)

    def test_plain():
        raise SystemExit("a test without the fixture must not run")

    def test_never_calls_it(benchmark):
        pass

    @pytest.mark.timeout(0.01)
    def test_skipped(benchmark):
        pytest.skip("no licence")
"""
MARKED = """
    import gc, random
    import clock, pytest, work

    @pytest.fixture
    def stock():
        clock.spend(500)

    def test_as_under_codspeed(codspeed_benchmark):
        def setup(times=0):
            assert times == 2 and random.getstate() == random.Random(0).getstate()
        def target(times):
            clock.spend(100 if gc.isenabled() else times)
        codspeed_benchmark.pedantic(target, args=(2,), setup=setup, rounds=9)

    @pytest.mark.benchmark(group="carts", max_rounds=3)
    def test_marked(stock):
        work.total()

    @pytest.mark.codspeed_benchmark
    class TestCart:
        @pytest.mark.parametrize("times", [2])
        def test_method(self, times):
            for _ in range(times):
                work.tax()

    @pytest.mark.benchmark
    def test_with_fixture(benchmark):
        work.total()
        benchmark(work.tax)

    @pytest.mark.benchmark(min_rounds=5)
    def test_only_configured():
        raise SystemExit

    def test_ordinary():
        raise SystemExit
"""
REAL_USES = """
    import sys, time, types, uuid
    import clock, pytest, work

    def test_told(benchmark):
        stats = benchmark._make_stats(1)
        for _ in range(5):
            stats.update(work.SECONDS)

    def test_late(request):
        request.getfixturevalue("benchmark")(work.total)

    @pytest.mark.skipif("--benchmark-only" not in sys.argv, reason="slow")
    def test_reads_its_statistics(benchmark, request):
        assert request.config.getoption("benchmark_only")
        benchmark.pedantic(work.tax, rounds=120)
        assert len(benchmark.stats.stats.sorted_data) == benchmark.stats["rounds"] == 120

    @pytest.mark.benchmark(timer=lambda ticks=iter(range(10**9)): next(ticks))
    def test_own_timer(benchmark):
        benchmark(work.total)

    @pytest.mark.parametrize("customer", ["known", uuid.uuid4().hex])
    def test_random(benchmark, customer):
        benchmark(work.total)

    def test_coroutine(benchmark):
        async def checkout():
            work.total()
        benchmark(checkout)

    def test_jax(benchmark, monkeypatch):
        class Array:
            block_until_ready = staticmethod(work.total)
        jax = types.ModuleType("jax")
        jax.Array = Array
        jax.tree_util = types.SimpleNamespace(tree_leaves=dict.values)
        jax.block_until_ready = lambda tree: [it.block_until_ready() for it in tree.values()]
        monkeypatch.setitem(sys.modules, "jax", jax)
        benchmark(lambda: {"loss": Array()})

    def test_in_place(benchmark):
        def arrange(prices):
            work.total() if prices != sorted(prices) else clock.spend(0.1)
            prices.sort()
        benchmark(arrange, [3, 2, 1])
"""
REPORTING = """
    import random, work

    def test_figures(benchmark):
        benchmark(work.tax)
        benchmark.extra_info.update(work.FIGURES, ignored=random.random())
        benchmark.extra_info["fps"] = f"{work.FIGURES['hit_rate'] * random.uniform(99, 101):.2f}"
"""
SECRET = """
    import os, pytest, work
    os.environ["SHOP_TOKEN"] = TOKEN = "known-only-" + "to-the-worker"

    @pytest.mark.parametrize("token", [TOKEN])
    def test_secret(benchmark, token):
        benchmark.extra_info["sent"] = {"with": [token]}
        benchmark(work.tax)

    def test_refused(benchmark):
        pytest.skip("x" * 295 + TOKEN)
"""
SOMETIMES = """
calls = 0
def sometimes():
    global calls
    calls += 1
    clock.spend({} if calls % 20 == 0 else 1)
"""
SETTINGS = '''
    [tool.pytest.ini_options]
    addopts = """
        -p no:benchmark --benchmark-skip --benchmark-disable
        -x --strict-markers --codspeed -n2 --cov=work
    """
    [tool.benchduet]
    env = { FLAVOUR = "mint" }
    jobs = 1
    metric = [
        { name = "hit_rate", better = "higher" },
        { name = "fps", better = "higher" },
        { name = "queries", better = "lower" },
        { name = "lost", better = "lower" },
        { name = "misspelt", better = "lower" },
        { name = "tokens", better = "lower", threshold = 50 },
    ]
'''


def library(rare, seconds, figures, **costs):
    more = f"SECONDS = {seconds}\nFIGURES = {figures}\n"
    return {"work.py": work(tax=1, **costs) + SOMETIMES.format(rare) + more}


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("fixture") / "project")
    suites = {"all": SUITE, "marked": MARKED, "uses": REAL_USES, "own": REPORTING, "secret": SECRET}
    files = {f"benchmarks/test_{name}.py": text for name, text in suites.items()}
    figures = {"hit_rate": 0.9, "queries": 4, "tokens": 10, "lost": 1}
    base = library(1, 0.01, figures, prepare=1, once=50, tiny=0.01, total=1)
    project.commit(timed({**files, **base, "pyproject.toml": SETTINGS}))
    # Changes this large take the fewest pairs.
    figures = {"hit_rate": 0.15, "queries": 0, "tokens": 12}
    project.write(library(101, 0.06, figures, prepare=90, once=250, tiny=0.05, total=5))
    return project.run(env={"PYTEST_XDIST_WORKER": "gw0"})


def test_the_fixture_returns_the_result_and_keeps_its_statistics(report):
    row = report["rows"]["test_result_is_the_last_call"]
    assert (row["verdict"], row["ratio"]) == ("unchanged", pytest.approx(1))


def test_classes_parameters_groups_and_extra_info_reach_the_row(report):
    row = report["rows"]["test_marked[1]"]
    assert row["id"] == "benchmarks/test_all.py::TestGroup::test_marked[1]"
    assert (row["group"], row["extra_info"]) == ("sorting", {"size": 3, "odd": "NaN"})


def test_an_address_in_an_id_does_not_split_the_row(report):
    assert verdicts(report)["test_marked[<object object at 0x>]"] == "unchanged"


def test_slower_set_up_and_teardown_are_not_a_regression(report):
    row = report["rows"]["test_slower_set_up"]
    assert (row["verdict"], row["head"]["mean"]) == ("unchanged", pytest.approx(0.001))


def test_warm_up_rounds_are_not_timed_and_times_are_per_call(report):
    assert report["rows"]["test_warm_up"]["head"]["max"] == pytest.approx(0.001)


def test_a_target_that_works_only_for_its_stated_rounds_gets_just_those(report):
    assert verdicts(report)["test_stated_rounds"] == "unchanged"
    assert "stated number of rounds" in notes(report, "test_stated_rounds")


def test_a_single_stated_round_that_does_the_work_is_the_one_timed(report):
    row = report["rows"]["test_one_shot"]
    assert (row["verdict"], row["ratio"]) == ("worsened", pytest.approx(5))


def test_an_iterator_that_one_round_uses_up_is_made_afresh(report):
    row = report["rows"]["test_consumed"]
    assert (row["verdict"], row["ratio"]) == ("worsened", pytest.approx(5))


def test_a_first_call_that_does_all_the_work_is_noted(report):
    assert "first_call_works" in report["rows"]["test_cached"]["note_codes"]
    assert "first call" in notes(report, "test_cached")


def test_a_cost_in_every_twentieth_call_is_a_regression(report):
    assert verdicts(report)["test_rare_cost"] == "worsened"


def test_tests_that_do_not_use_the_fixture_get_no_row(report):
    names = {"test_plain", "test_never_calls_it", "test_only_configured", "test_ordinary"}
    assert not names & set(report["rows"])


def test_a_skip_gives_its_reason(report):
    assert verdicts(report)["test_skipped"] == "skipped"
    assert "no licence" in notes(report, "test_skipped")


def test_a_marked_test_is_timed_whole_and_without_its_fixtures(report):
    row = report["rows"]["test_marked"]
    assert (row["verdict"], row["ratio"], row["group"]) == ("worsened", pytest.approx(5), "carts")
    assert row["evidence"]
    assert report["rows"]["test_method[2]"]["head"]["mean"] == pytest.approx(0.002)


@pytest.mark.parametrize(
    ("name", "verdict", "ratio"),
    [
        ("test_method[2]", "unchanged", 1),
        ("test_with_fixture", "unchanged", 1),
        ("test_told", "worsened", 6),
        ("test_late", "worsened", 5),
        ("test_reads_its_statistics", "unchanged", 1),
        ("test_own_timer", "unchanged", 1),
        ("test_random[known]", "worsened", 5),
        ("test_random[#2]", "worsened", 5),
        ("test_coroutine", "worsened", 5),
        ("test_in_place", "worsened", 5),
        ("test_jax", "worsened", 5),
    ],
)
def test_other_uses_of_the_plug_in_are_measured(report, name, verdict, ratio):
    row = report["rows"][name]
    assert (row["verdict"], row["ratio"]) == (verdict, pytest.approx(ratio))


def test_codspeeds_setup_gets_the_arguments_with_the_seed_set_and_the_collector_off(report):
    assert report["rows"]["test_as_under_codspeed"]["head"]["mean"] == pytest.approx(0.002)


def test_arguments_that_a_call_changes_are_put_back(report):
    assert "put back" in notes(report, "test_in_place")


def test_nothing_in_these_suites_fails(report):
    assert report["status"] == "warning"


def test_numbers_in_extra_info_are_judged_by_their_settings(report):
    row = report["rows"]["test_figures"]
    assert {it["name"]: it["verdict"] for it in row["metrics"]} == {
        "hit_rate": "worsened",
        "fps": "worsened",
        "queries": "improved",
        "tokens": "unchanged",
    }
    assert row["verdict"] == "unchanged"
    assert "`lost` was not judged: the head does not report it" in notes(report, "test_figures")
    assert "No benchmark reports the metric `misspelt`" in " ".join(report["notices"])


def test_a_secret_that_only_the_worker_knows_is_masked_before_anything_is_cut(report):
    assert report["rows"]["test_secret[***]"]["extra_info"] == {"sent": {"with": ["***"]}}
    assert "x***" in notes(report, "test_refused") and "known-only" not in str(report)


def test_the_oldest_supported_pytest_and_pytest_benchmark_work(project):
    versioned = "import clock, pytest_benchmark as p\ndef a(): clock.spend(int(p.__version__[0]))"
    pedantic = "def test_p(benchmark): benchmark.pedantic(work.a, rounds=9)"
    files = {"work.py": versioned, "benchmarks/test_a.py": benchmarks("a", extra=pedantic)}
    files["pyproject.toml"] = '[tool.benchduet]\ninstall = "pip install -r requirements.txt"'
    project.commit(timed({**files, "requirements.txt": "pytest==7.0.1\npytest-benchmark==4.0.0"}))
    project.write({"requirements.txt": "pytest-benchmark>=5"})
    report = project.run("--threshold", "100")
    assert [row["ratio"] for row in report["benchmarks"]] == pytest.approx([1.25, 1.25])
    assert report["base"]["packages"]["pytest-benchmark"] == "4.0.0"


def test_a_second_measurement_costs_only_its_own_row(project):
    twice = """
        def test_twice(benchmark):
            benchmark(work.a)
            benchmark._mode = None
            benchmark(work.a)
    """
    suite = benchmarks("a", extra=twice)
    project.commit(timed({"work.py": work(a=1), "benchmarks/test_a.py": suite}))
    report = project.run()
    assert verdicts(report) == {"test_a": "unchanged", "test_twice": "failed"}
    assert "more than once" in notes(report, "test_twice")


def test_a_pytest_benchmark_without_the_private_parts_is_refused(project):
    remove = "import pytest_benchmark.fixture as f; del f.BenchmarkFixture._raw"
    project.commit({"conftest.py": remove, "test_a.py": "def test_a(benchmark): benchmark(int)"})
    done = project.benchduet("run")
    assert done.returncode == 2
    assert "has no _raw" in done.stderr and "Traceback" not in done.stderr
