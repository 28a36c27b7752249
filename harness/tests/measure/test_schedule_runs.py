"""A short budget, the overall verdict, and what a run says of its own time."""

import json

import pytest

from benchduet.judge.gate import trips_gate
from benchduet.render.comment.markdown import render_markdown
from benchduet.run.pipeline import run_paired
from benchduet.run.plan import Plan
from benchduet.sides.suites import Scope
from workloads import benchmarks, running_in, timed, verdicts, work


def test_a_dear_row_does_not_take_a_short_budget_from_the_cheap_ones(project, tmp_path):
    dear = "import time\ndef test_dear(benchmark):\n    time.sleep(600)\n"
    cheap = [f"f{number}" for number in range(8)]
    files = {"benchmarks/test_a.py": dear, "benchmarks/test_b.py": benchmarks(*cheap)}
    project.commit(timed({"work.py": work(**dict.fromkeys(cheap, 1)), **files}))
    (tmp_path / "tmp").mkdir()
    report = project.run("--budget", "16s", env={"TMPDIR": str(tmp_path / "tmp")})
    assert "--budget" in " ".join(report["notices"]) and not running_in(tmp_path / "tmp")
    found = verdicts(report)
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
    spent = report["time_spent"]
    assert " ".join(spent) == "build start setup timing evidence tests cleanup other"
    assert sum(spent.values()) == pytest.approx(report["seconds"], abs=0.05)
    assert spent["other"] < report["seconds"] / 2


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
    for words in ("**Likely ", "calls `sorted` 30 times, was 10", "::test_total`"):
        assert words in above_the_fold
