"""Suites of asv and pyperf, and commands, run as they are."""

import shlex
import subprocess
import sys
import textwrap
from types import SimpleNamespace

import pytest

from benchduet.worker.kinds import asv_suites
from workloads import CLOCK, FAKE_CLOCK, notes, verdicts, work

FAKED = textwrap.dedent(FAKE_CLOCK)
ASV_CONFIG = """{
  // "benchmark_dir": "old",
  "benchmark_dir": "speed",
  "matrix": {"env_nobuild": {"TILL": ["bulk", "single"]}},
}"""
ASV = """
    import os, pathlib, time
    import clock, work
    from asv_runner.benchmarks.mark import skip_for_params

    assert os.environ["TILL"] == "bulk" and len(os.environ["ASV_COMMIT"]) == 40
    SEEN = []

    class Carts:
        params = ([1, 2], ["retail", "trade"])

        def setup_cache(self):
            SEEN.append("setup_cache")
            pathlib.Path("stock.txt").write_text("full")
            return {"carts": 3}

        def setup(self, cache, count, customer):
            clock.spend(500)
            assert not SEEN
            assert cache == {"carts": 3} and pathlib.Path("stock.txt").read_text() == "full"
            if (count, customer) == (2, "trade"):
                raise NotImplementedError

        @skip_for_params([(1, "trade")])
        def time_total(self, cache, count, customer):
            for _ in range(count):
                work.total()

    class Queue:
        params = [str(pathlib.Path(__file__).with_name("queue.txt"))]

        def setup(self, file):
            self.waiting = [1]

        def time_pop(self, file):
            if self.waiting:
                self.waiting.pop()
                work.total()

    class Cold:
        number, repeat, warmup_time = 1, 1, 0

        def time_first(self):
            if not SEEN:
                SEEN.append("cold")
                work.total()

    def time_by_own_clock():
        work.total()
    time_by_own_clock.timer = lambda ticks=iter(range(10**9)): next(ticks)

    def time_hangs():
        time.sleep(60)
    time_hangs.timeout = 0.5

    def track_queries():
        SEEN.append("queries")
        return work.QUERIES * len(SEEN)
    track_queries.unit = "queries"

    def track_hits():
        SEEN.append("hits")
        return work.QUERIES * len(SEEN)

    def track_crash():
        os.abort()

    def mem_list():
        return [0] * 1000

    def helper():
        raise SystemExit
"""
PYPERF = """
    import clock, work
    from .common import runner

    def timing_itself(loops):
        return loops * work.QUERIES / 1000

    async def checkout():
        work.total()

    if __name__ == "__main__":
        runner.argparser.add_argument("--size", type=int)
        assert runner.parse_args().size == 7
        runner.bench_func("tens", work.total, inner_loops=10)
        runner.bench_time_func("told", timing_itself)
        runner.bench_func("tax", work.tax)
        runner.metadata["unit"] = "byte"
        runner.bench_time_func("size", lambda loops: 64 * work.QUERIES)
"""
COMMANDS = """
    [project]
    name = "shop"
    scripts = { till = "shop:main" }

    [[tool.benchduet.command]]
    name = "pay up"
    prepare = "touch ticket"
    run = "rm ticket && till --now"

    [[tool.benchduet.command]]
    name = "broken"
    run = "python -c 'raise SystemExit(\\"no till\\")'"
"""
GONE = '[[tool.benchduet.command]]\nname = "gone"\nrun = "true"\n'
SHOP = "import sys, time\ndef main():\n    assert sys.argv[1] == '--now'\n    time.sleep({})\n"


def library(total, queries):
    return {"clock.py": CLOCK, "work.py": f"{work(total=total, tax=1)}QUERIES = {queries}\n"}


def test_an_asv_suite_is_found_and_keeps_its_meaning(project):
    settings = '[[tool.benchduet.metric]]\nname = "track_hits"\nbetter = "higher"\n'
    suite = {"speed/__init__.py": FAKED, "speed/carts.py": ASV, "speed/odd.py": "import no_such"}
    project.commit({**library(1, 10), **suite, "asv.conf.json": ASV_CONFIG})
    project.write({**library(5, 30), "pyproject.toml": settings})
    report = project.run()
    assert verdicts(report) == {
        "carts.Carts.time_total[1, 'retail']": "worsened",
        "carts.Carts.time_total[1, 'trade']": "skipped",
        "carts.Carts.time_total[2, 'retail']": "worsened",
        "carts.Carts.time_total[2, 'trade']": "skipped",
        "carts.Queue.time_pop['speed/queue.txt']": "worsened",
        "carts.Cold.time_first": "worsened",
        "carts.track_crash": "failed",
        "carts.time_by_own_clock": "unchanged",
        "carts.time_hangs": "failed",
        "carts.track_queries": "worsened",
        "carts.track_hits": "improved",
        "carts.mem_list": "unchanged",
    }
    timed, tracked = (
        report["rows"][f"carts.{name}"]
        for name in ("Carts.time_total[2, 'retail']", "track_queries")
    )
    assert timed["head"]["mean"] == pytest.approx(0.01) and timed["evidence"] and timed["memory"]
    (metric,) = tracked["metrics"]
    assert (metric["base"], metric["head"], metric["unit"]) == (10, 30, "queries")
    assert tracked["base"] is tracked["head"] is tracked["ratio"] is None
    assert report["rows"]["carts.track_hits"]["metrics"][0]["head"] == 30
    for name in ("Cold.time_first", "Queue.time_pop['speed/queue.txt']"):
        assert report["rows"][f"carts.{name}"]["head"]["mean"] == pytest.approx(0.005)
    assert not notes(report, "carts.Cold.time_first")
    assert "crashed: Aborted" in notes(report, "carts.track_crash")
    assert "`TILL=single` of its matrix went unmeasured" in " ".join(report["notices"])
    assert "timed out after 0.5 s" in notes(report, "carts.time_hangs")
    assert "speed/odd.py" in " ".join(report["notices"])


def test_one_file_of_an_asv_suite_that_no_side_holds_is_run_afresh_where_it_asks(project, tmp_path):
    suite = """
        from .common import CODE
        def timeraw_import(): return CODE
        def peakmem_load(): __import__("stock")
    """
    (tmp_path / "speed").mkdir()
    files = {"__init__.py": "", "common.py": "CODE = 'import stock'", "stock_room.py": suite}
    for name, text in {**files, "../asv.conf.json": ASV_CONFIG}.items():
        (tmp_path / "speed" / name).write_text(textwrap.dedent(text))
    project.commit({"stock.py": "import time\ntime.sleep(0.05)"})
    project.write({"stock.py": "import time\ntime.sleep(0.2)\nHELD = b'x' * 60_000_000"})
    # A finding would take many more pairs, and these figures need none.
    report = project.run(tmp_path / "speed/stock_room.py", "--threshold", "2000")
    assert len(report["rows"]) == 2
    row = report["rows"]["stock_room.timeraw_import"]
    assert 0.05 <= row["base"]["min"] < 0.2 <= row["head"]["min"]
    (peak,) = report["rows"]["stock_room.peakmem_load"]["metrics"]
    assert peak["head"] - peak["base"] == pytest.approx(60e6, rel=0.2)


@pytest.mark.parametrize(
    ("stated", "seconds"),
    [
        ({}, 0.2),
        ({"repeat": (1, 50, 20.0), "sample_time": 0.1, "warmup_time": 0}, 5),
        ({"number": 500}, 1),
    ],
)
def test_an_asv_benchmarks_plain_run_is_as_long_as_its_attributes_say(stated, seconds):
    usual = {"number": 0, "repeat": 0, "sample_time": 0.01, "warmup_time": -1, "timer": None}
    benchmark = SimpleNamespace(**usual | stated, func=print, do_run=tuple, _setups=[])
    assert asv_suites._workload(benchmark).plain_seconds == pytest.approx(seconds)


def test_a_pyperf_script_runs_where_neither_pyperf_nor_pytest_is_installed(project, tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "bare"], check=True)
    script = FAKED + textwrap.dedent(PYPERF)
    common = "import pyperf\nrunner = pyperf.Runner()"
    files = {"perf/bm_shop.py": script, "perf/common.py": common, "conftest.py": "import no_such"}
    project.commit({**library(1, 10), **files})
    project.write(library(5, 50))
    arguments = "--python", tmp_path / "bare/bin/python", "--", "--size", "7"
    report = project.run(*arguments, env={"UV_OFFLINE": "1"})
    assert verdicts(report) == {
        "tens": "worsened",
        "told": "worsened",
        "tax": "unchanged",
        "size": "worsened",
    }
    means = [report["rows"][name]["head"]["mean"] for name in ("tens", "told")]
    assert means == pytest.approx([0.0005, 0.05])
    assert report["rows"]["size"]["metrics"][0]["unit"] == "bytes"
    assert not list(tmp_path.glob("bare/lib/*/site-packages/*"))


def test_rows_are_listed_and_each_can_be_named_exactly(project):
    script = FAKED + textwrap.dedent("""
        import pyperf, work
        runner = pyperf.Runner()
        for name in ("nested * 4", "nested * 40", "flat(n=4)", "nested"):
            runner.bench_func(name, work.total)
    """)
    project.commit({**library(1, 10), "bm_walk.py": script})
    project.write(library(5, 10))

    def listed(*flags):
        return project.benchduet("run", "--list", *flags).stdout.splitlines()

    assert listed("-k", "NESTED * 4") == ["bm_walk.py::nested * 4", "bm_walk.py::nested * 40"]
    assert listed("-k", "flat(n=4)") == ["bm_walk.py::flat(n=4)"]
    comment = project.benchduet("run", "--only", "nested", "--format", "markdown").stdout
    assert "Total Benchmarks: 1." in comment and "`bm_walk.py::nested`" in comment
    [repeat] = (shlex.split(it) for it in comment.splitlines() if it.startswith("benchduet run"))
    assert listed(*repeat[2:]) == ["bm_walk.py::nested"]
    done = project.benchduet("run", "--only", "nest")
    assert done.returncode == 2 and "no benchmark has the id or name `nest`" in done.stderr


def test_commands_run_each_sides_own_scripts_after_their_preparation(project):
    settings = textwrap.dedent(COMMANDS)
    project.commit({"pyproject.toml": settings + GONE, "src/shop.py": SHOP.format(0)})
    project.write({"pyproject.toml": settings, "src/shop.py": SHOP.format(0.3)})
    report = project.run()
    assert verdicts(report) == {"pay up": "worsened", "broken": "failed", "gone": "removed"}
    assert "exits with 1: no till" in notes(report, "broken")
    assert list(project.run("pyproject.toml::broken")["rows"]) == ["broken"]


def test_a_suite_with_nothing_in_it_says_what_was_looked_for_and_where(project):
    project.commit({"speed/notes.py": "def time_flies(): ..."})
    done = project.benchduet("run", "speed")
    assert done.returncode == 2
    for word in ("`speed`", "`benchmark` fixture", "asv.conf.json", "pyperf", "command"):
        assert word in done.stderr
