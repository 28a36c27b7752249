"""Records a small project's reach with the real recorder, in a process of its own."""

import subprocess
import sys

import msgspec

from benchduet.affected.record import build_reach
from benchduet.affected.selection import find_affected
from benchduet.config import Settings
from benchduet.git import Repository
from benchduet.model import RecordedRun
from benchduet.worker.messages import Trace
from projects import environment

# Stands in for a worker: `setup_shared` is a wide fixture and each `test_*` is a benchmark.
WORKER = """
import json, runpy, sys
from benchduet.worker.recording.recorder import Recorder

sys.path.insert(0, ".")
recorder = Recorder(".")
recorder.start()
module = runpy.run_path("bench/test_speed.py")
recorder.stop()
takes = {"": recorder.take()}
for name, test in module.items():
    if name.startswith("test_"):
        recorder.start()
        if "setup_shared" in module and len(takes) == 1:
            with recorder.shared():
                module["setup_shared"]()
        again = test()
        recorder.stop()
        if callable(again):
            recorder.start()
            [again() for _ in range(50)]
            recorder.stop()
        takes[name] = recorder.take()
print(json.dumps({name: vars(take) for name, take in takes.items()}, default=list))
"""


def record(project):
    done = subprocess.run(
        [sys.executable, "-B", "-c", WORKER],
        cwd=project.root,
        env=environment(OMP_NUM_THREADS="1"),
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    traces = msgspec.json.decode(done.stdout.splitlines()[-1], type=dict[str, Trace])
    collection = traces.pop("")
    return build_reach([collection], traces, fingerprint="f")


def stored(project, reach=None):
    commit = project.git("rev-parse", "HEAD")
    return RecordedRun(commit=commit, started=None, durations={}, reach=reach or record(project))


def select(project, runs, *, head=None, fingerprint="f", suite=("bench",), **settings):
    """The selection for the working tree against `HEAD`, or for a commit against its parent."""
    return find_affected(
        Repository(project.root),
        base=project.git("rev-parse", f"{head}^" if head else "HEAD"),
        head=head,
        runs=runs,
        holds=lambda reach: reach.fingerprint == fingerprint,
        settings=Settings(**settings),
        suite_paths=suite,
    )


def measured(selection, run):
    return {id.removeprefix("test_") for id in run.reach.rows if not selection.skipped.get(id)}


def edit(project, path, old, new):
    """Replaces text in a file, or appends to it where `old` is empty."""
    file = project.root / path
    file.parent.mkdir(parents=True, exist_ok=True)
    text = file.read_text() if file.exists() else ""
    assert old in text
    file.write_text(text.replace(old, new, 1) if old else f"{text}\n{new}\n")
