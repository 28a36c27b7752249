import csv
import io
import json
import sys

import pytest

from benchduet.judge.calibration import calibrate
from benchduet.model import Report, Row, Verdict
from benchduet.notes import NoteCode, with_notes
from benchduet.render.console import sensitivity as render
from projects import Project

SUITE = {"test_sum.py": "def test_sum(benchmark):\n    benchmark(sum, range(2000))\n"}


def row(name, noise=0.0, verdict=Verdict.UNCHANGED, **fields):
    pairs = (1 + noise, 1 / (1 + noise)) if noise else ()
    return Row(id=f"test_a.py::{name}", name=name, verdict=verdict, pairs=pairs, **fields)


def calibration(*runs):
    return calibrate([Report(title="", benchmarks=tuple(rows)) for rows in runs], ".")


def test_only_a_benchmark_too_noisy_for_its_own_threshold_gets_advice():
    rows = [row("quiet", 0.02), row("noisy", 0.12), row("allowed", 0.12, threshold=15)]
    quiet, noisy, allowed = calibration(rows, rows, rows).benchmarks
    assert (quiet.pairs, quiet.noise) == (6, pytest.approx(2, abs=0.05))
    assert quiet.detectable < 5 < noisy.detectable
    assert (quiet.advice, allowed.advice) == ((), ())
    assert noisy.poor
    assert "`threshold = 8`" in noisy.advice[0]


def test_false_alarms_are_counted_by_run_and_by_benchmark():
    alarmed = [row("a", 0.02, Verdict.WORSENED), row("b", 0.02, Verdict.IMPROVED)]
    found = calibration(alarmed, [row("a", 0.02), row("b", 0.02)])
    assert (found.runs, found.false_alarms) == (2, 1)
    assert [each.false_alarms for each in found.benchmarks] == [1, 1]
    assert "flagged on identical code" in found.benchmarks[0].advice[0]


def test_noise_everywhere_is_put_down_to_the_machine():
    rows = [row(name, 0.2) for name in "abc"]
    assert "points at the machine" in calibration(rows, rows).summary[-1]


def test_a_benchmark_that_fails_has_its_error_and_no_figure():
    rows = [row("broken", verdict=Verdict.FAILED, notes=("It raised `KeyError`.",))]
    found = calibration(rows, rows)
    assert found.benchmarks[0].detectable is None
    assert found.benchmarks[0].advice == ("It raised `KeyError`.",)
    assert "–" in render.as_terminal(found, 80)


def test_an_inconclusive_row_keeps_what_finds_it_unfit_and_nothing_about_that_run():
    def unfit(times):
        notes = [
            NoteCode.CUT_SHORT(pairs="2 pairs", doubt="tell"),
            NoteCode.FIRST_CALL_WORKS(times=times),
        ]
        return [with_notes(row("cached", 0.02, Verdict.INCONCLUSIVE), notes)]

    (advice,) = calibration(unfit(500), unfit(7000)).benchmarks[0].advice
    assert advice.startswith("It may be unfit to judge")


def test_a_name_stays_text_in_every_format():
    name = "=1|@someone\n::error::\x1b[31m##[x]"
    found = calibration([row(name, 0.2)], [row(name, 0.2)])
    assert json.loads(render.as_json(found))["benchmarks"][0]["name"] == name
    assert next(csv.DictReader(io.StringIO(render.as_csv(found))))["name"].startswith("'=1|")
    assert "| `=1\\|@someone " in render.as_markdown(found)
    for text in (render.as_terminal(found, 80), render.as_markdown(found), render.as_json(found)):
        assert not any(mark in text for mark in ("\x1b", "\n::", "##["))


def test_calibrate_runs_the_working_tree_against_itself(project):
    project.commit(SUITE)
    options = ["--runs", 2, "--threshold", 200, "--format", "json"]
    done = project.benchduet("calibrate", "test_sum.py", *options)
    assert done.returncode == 0, done.stderr
    found = json.loads(done.stdout)
    (benchmark,) = found["benchmarks"]
    assert (found["side"], found["runs"], benchmark["name"]) == (".", 2, "test_sum")
    assert benchmark["pairs"] >= 6
    assert benchmark["threshold"] == 200
    assert benchmark["detectable"] > 0


def test_calibrate_needs_no_repository(tmp_path):
    folder = Project(tmp_path / "plain")
    (folder.root / ".git").rename(tmp_path / "elsewhere")
    folder.write(SUITE)
    options = ["--runs", 1, "--threshold", 200, "--python", sys.executable]
    done = folder.benchduet("calibrate", "test_sum.py", *options)
    assert done.returncode == 0, done.stderr
    assert "test_sum" in done.stdout
    assert "Runs with a false alarm: 0 of 1." in done.stdout


@pytest.mark.parametrize("bad", [("--runs", "0"), ("--threshold", "nan"), ("--output", "no/file")])
def test_a_bad_option_is_refused_before_any_run(project, bad):
    done = project.benchduet("calibrate", *bad)
    assert done.returncode == 2
    assert done.stderr.startswith(f"benchduet: {bad[0]}")
