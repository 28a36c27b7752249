"""Signals, and output that cannot be written."""

import os
import signal
import subprocess
import sys
import time

import pytest

from benchduet.formats.report import encode_report, read_report
from benchduet.model import Report, Row, Verdict
from benchduet.sides import guard
from projects import environment
from workloads import benchmarks, running_in, timed, work

STUCK = """
    def test_stuck(benchmark):
        import os, pathlib, subprocess, time
        subprocess.Popen(["sleep", "600"], start_new_session=True)
        pathlib.Path(os.environ["STUCK"]).touch()
        time.sleep(600)
"""


def eventually(condition):
    end = time.monotonic() + 60
    while not condition() and time.monotonic() < end:
        time.sleep(0.05)
    return condition()


@pytest.mark.filterwarnings("ignore::ResourceWarning")
@pytest.mark.parametrize("in_time", [True, False])
def test_a_runs_folder_goes_even_if_nobody_waits_and_no_link_is_followed(
    tmp_path, monkeypatch, in_time
):
    folder, kept = tmp_path / "run", tmp_path / "kept" / "file"
    for file in (folder / "side" / "locked" / "file", kept):
        file.parent.mkdir(parents=True)
        file.touch()
    (folder / "side" / "link").symlink_to(kept.parent)
    (folder / "side" / "locked").chmod(0o500)
    monkeypatch.setattr(guard, "_MOST_WAIT", 60 if in_time else 0)
    with guard.guarded(folder):
        pass
    assert not folder.exists() if in_time else eventually(lambda: not folder.exists())
    assert kept.exists()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGKILL])
def test_a_signal_leaves_what_was_measured_and_no_process_or_folder(project, tmp_path, number):
    suite = benchmarks("a", extra=STUCK)
    project.commit(timed({"work.py": work(a=1), "benchmarks/test_a.py": suite}))
    saved, stuck, temporary = tmp_path / "report.json", tmp_path / "stuck", tmp_path / "tmp"
    temporary.mkdir()
    env = {"STUCK": str(stuck), "TMPDIR": str(temporary)}
    process = project.start("run", "--save", saved, env=env)
    assert eventually(stuck.exists) and running_in(temporary)
    if number == signal.SIGKILL:  # Only what was saved along the way can be left.
        assert eventually(lambda: saved.exists() and read_report(saved).benchmarks)
        assert eventually(lambda: read_report(saved).benchmarks[0].ratio)
    process.send_signal(number)
    shown, _ = process.communicate(timeout=60)

    if number == signal.SIGKILL:
        assert eventually(lambda: not running_in(temporary) and not any(temporary.iterdir()))
    else:
        assert process.returncode == 130 and "test_a" in shown
        assert not running_in(temporary) and not any(temporary.iterdir())
    report = read_report(saved)
    measured, cut_short = report.benchmarks
    assert (measured.ratio, cut_short.verdict) == (pytest.approx(1), "inconclusive")
    assert report.interrupted and report.status == "inconclusive"


def shown_to(stdout, tmp_path):
    row = Row(id="a", name="a", verdict=Verdict.WORSENED, ratio=2)
    (tmp_path / "report.json").write_text(encode_report(Report(title="A", benchmarks=(row,))))
    command = [sys.executable, "-m", "benchduet", "report", "report.json", "--fail-on-regression"]
    return subprocess.run(
        command, cwd=tmp_path, env=environment(), stdout=stdout, stderr=subprocess.PIPE, text=True
    )


def test_a_full_disk_is_one_message(tmp_path):
    with open("/dev/full", "w") as full:  # noqa: PTH123
        done = shown_to(full, tmp_path)
    assert done.returncode == 2 and len(done.stderr.splitlines()) == 1 and "space" in done.stderr


def test_a_closed_pipe_leaves_the_gate_failed(tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    done = shown_to(writer, tmp_path)
    os.close(writer)
    assert done.returncode == 1 and "Traceback" not in done.stderr
