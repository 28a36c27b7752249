"""pytest-benchmark as people use it, and the numbers that their tests report."""

import pytest

from workloads import notes, timed, verdicts, work

SUITE = """
    import sys, time, uuid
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

    def test_in_place(benchmark):
        def arrange(prices):
            work.total() if prices != sorted(prices) else clock.spend(0.1)
            prices.sort()
        benchmark(arrange, [3, 2, 1])
"""
REPORTING = """
    import random, work

    def test_cache(benchmark):
        benchmark(work.tax)
        benchmark.extra_info.update(work.FIGURES, ignored=random.random())
        benchmark.extra_info["fps"] = f"{work.FIGURES['hit_rate'] * random.uniform(99, 101):.2f}"
"""


def test_suites_that_look_at_the_plug_in_or_bring_their_own_clock_are_measured(project):
    project.commit(
        timed({"work.py": work(total=1, tax=1) + "SECONDS = 0.01", "benchmarks/test_a.py": SUITE})
    )
    new = {"benchmarks/test_helpers.py": "import no_such"}
    project.write({"work.py": work(total=3, tax=1) + "SECONDS = 0.02", **new})
    report = project.run(env={"PYTEST_XDIST_WORKER": "gw0"})
    assert verdicts(report) == {
        "test_told": "worsened",
        "test_late": "worsened",
        "test_reads_its_statistics": "unchanged",
        "test_own_timer": "unchanged",
        "test_random[known]": "worsened",
        "test_random[#2]": "worsened",
        "test_coroutine": "worsened",
        "test_in_place": "worsened",
    }
    ratios = [report["rows"][f"test_{name}"]["ratio"] for name in ("told", "coroutine", "in_place")]
    assert ratios == pytest.approx([2, 3, 3])
    assert "put back" in notes(report, "test_in_place")
    assert report["status"] == "warning" and "test_helpers.py" in " ".join(report["notices"])


def test_numbers_in_extra_info_are_judged_by_their_settings(project, tmp_path):
    rules = {"hit_rate": "higher", "fps": "higher", "queries": "lower", "lost": "lower"}
    rules |= {"misspelt": "lower", "tokens": "lower"}
    settings = "".join(
        f'[[tool.benchduet.metric]]\nname = "{name}"\nbetter = "{better}"\n'
        for name, better in rules.items()
    )

    def figures(**values):
        return {"work.py": f"{work(tax=1)}FIGURES = {values}"}

    files = {"benchmarks/test_a.py": REPORTING, "pyproject.toml": f"{settings}threshold = 50\n"}
    project.commit(timed(files | figures(hit_rate=0.9, queries=4, tokens=10, lost=1)))
    project.write(figures(hit_rate=0.45, queries=0, tokens=12))
    report = project.run()
    row = report["rows"]["test_cache"]
    assert {it["name"]: it["verdict"] for it in row["metrics"]} == {
        "hit_rate": "worsened",
        "fps": "worsened",
        "queries": "improved",
        "tokens": "unchanged",
    }
    assert (row["verdict"], report["status"]) == ("unchanged", "warning")
    assert "`lost` was not judged: the head does not report it" in notes(report, "test_cache")
    assert "No benchmark reports the metric `misspelt`" in " ".join(report["notices"])
