"""Several pairs at once, a short budget, and what a run says of its own time."""

import json
from types import SimpleNamespace

import pytest

from benchduet.judge.gate import trips_gate
from benchduet.measure import cores
from benchduet.measure.work_queue import WorkQueue
from benchduet.render.comment.markdown import render_markdown
from benchduet.run.pipeline import run_paired
from benchduet.run.plan import Plan
from benchduet.sides.suites import Scope
from workloads import benchmarks, timed, verdicts, work

SUITE = """
    import os, pytest, threading, time, lib

    @pytest.fixture(autouse=True)
    def logged(request, tmp_path):
        began = time.monotonic()
        yield
        slot = next(part for part in tmp_path.parts if part.startswith("slot-"))
        with open(os.environ["LOG"], "a") as log:
            print(request.node.name, slot, began, time.monotonic(), file=log)

    @pytest.mark.parametrize("number", range(14))
    def test_plain(benchmark, number):
        time.sleep(0.15)
        benchmark(sum, range(lib.SIZE if number == 12 else 2000))

    def test_threads(benchmark):
        def spread():
            thread = threading.Thread(target=sum, args=[range(50 * lib.SIZE)])
            thread.start()
            thread.join()
        benchmark(spread)
"""


@pytest.mark.skipif(len(cores.allowed_cores()) < 2, reason="needs two cores")
def test_slots_share_the_plain_rows_and_leave_a_threaded_one_alone(project, tmp_path):
    settings = "[tool.benchduet]\njobs = 2\nthreshold = 100\noverall-threshold = 100"
    project.commit({"lib.py": "SIZE = 2000", "test_a.py": SUITE, "pyproject.toml": settings})
    project.write({"lib.py": "SIZE = 20000"})
    found = verdicts(project.run(env={"LOG": str(tmp_path / "log")}))
    assert {name for name, it in found.items() if it != "unchanged"} == {
        "test_plain[12]",
        "test_threads",
    }
    log = [line.split() for line in (tmp_path / "log").read_text().splitlines()]
    assert {slot for _, slot, _, _ in log} == {"slot-0", "slot-1"}
    _, slot, began, ended = [entry for entry in log if entry[0] == "test_threads"][-3]
    assert not [it for it in log if it[1] != slot and float(began) < float(it[3]) < float(ended)]


@pytest.mark.parametrize(("slower", "expected"), [(lambda n: 1, 8), (lambda n: max(1, n / 2), 2)])
def test_only_cores_that_do_not_slow_each_other_get_lanes(monkeypatch, slower, expected):
    monkeypatch.setattr(cores, "_physical_cores", lambda: list(range(64)))
    monkeypatch.setattr(cores, "_seconds_on", lambda used: slower(len(used)))
    assert len(cores.quiet_cores(None)) == expected


def test_a_dear_row_does_not_take_a_short_budget_from_the_cheap_ones(project):
    dear = "import time\ndef test_dear(benchmark):\n    time.sleep(600)\n"
    cheap = [f"f{number}" for number in range(8)]
    files = {"benchmarks/test_a.py": dear, "benchmarks/test_b.py": benchmarks(*cheap)}
    project.commit(timed({"work.py": work(**dict.fromkeys(cheap, 1)), **files}))
    found = verdicts(project.run("--budget", "16s"))
    assert found == {"test_dear": "inconclusive", **{f"test_{n}": "unchanged" for n in cheap}}


def test_small_changes_add_up_and_the_report_says_where_the_time_went(project, tmp_path):
    names = [f"f{number}" for number in range(6)]
    files = {"work.py": work(**dict.fromkeys(names, 1)), "benchmarks/test_a.py": benchmarks(*names)}
    project.commit(timed({**files, "pyproject.toml": "[tool.benchduet]\noverall-gate = true"}))
    project.write({"work.py": work(**dict.fromkeys(names, 1.04))})
    done = project.benchduet("run", "--fail-on-regression", "--save", tmp_path / "r.json")
    report = json.loads((tmp_path / "r.json").read_bytes())
    assert {row["verdict"] for row in report["benchmarks"]} == {"unchanged"}
    assert (done.returncode, report["overall"]["ratio"]) == (1, pytest.approx(1.04))
    assert "Overall: worsened, 4.0% slower" in done.stdout
    assert list(report["time_spent"]) == ["build", "start", "setup", "timing", "evidence"]
    assert 0.5 < sum(report["time_spent"].values()) / report["seconds"] < 1.01


def test_a_second_run_needs_fewer_pairs(project):
    project.commit(timed({"work.py": work(a=1), "benchmarks/test_a.py": benchmarks("a")}))
    project.write({"work.py": work(a=2)})
    first, second = (len(project.run()["rows"]["test_a"]["pairs"]) for _ in range(2))
    assert second < first == 4


def test_a_large_change_that_is_not_proven_is_likely_and_has_its_evidence(project, monkeypatch):
    source = "def total():\n    return [sorted(range(99)) for _ in range({})]"
    suite = "import lib\ndef test_total(benchmark): benchmark(lib.total)"
    project.commit({"lib.py": source.format(10), "test_a.py": suite})
    project.write({"lib.py": source.format(30)})
    monkeypatch.setenv("BENCHDUET_CACHE", str(project.cache))
    monkeypatch.setattr("benchduet.measure.schedule.worth_a_pair", lambda *_: [])
    report = run_paired(Plan(scope=Scope(directory=project.root)))
    (row,) = report.benchmarks
    assert (row.verdict, row.likely, trips_gate(report)) == ("inconclusive", True, False)
    above_the_fold = render_markdown(report).partition("<details>")[0]
    for words in ("**Likely ", "calls `sorted` 30 times, was 10", "-k test_total`"):
        assert words in above_the_fold


def taken_by(slots, ids):
    waiting = WorkQueue(SimpleNamespace(id=id) for id in ids.split())
    taken = [waiting.take(slot) for slot in slots]
    assert waiting.take(0) is None
    return [(case.id, following and following.id) for case, following in taken]


def test_one_lane_keeps_the_order():
    assert taken_by([0, 0, 0], "a[1] b a[2]") == [("a[1]", "b"), ("b", "a[2]"), ("a[2]", None)]


def test_variants_of_a_test_stay_in_one_lane():
    taken = taken_by([0, 1, 1, 0], "a[1] a[2] b[1] b[2]")
    assert [id for id, _ in taken] == ["a[1]", "b[1]", "b[2]", "a[2]"]
    assert taken[1] == ("b[1]", "b[2]")


def test_a_lane_with_nothing_of_its_own_helps_from_the_far_end():
    taken = taken_by([0, 1, 1, 0], "a[1] a[2] a[3] a[4]")
    assert [id for id, _ in taken] == ["a[1]", "a[4]", "a[3]", "a[2]"]
