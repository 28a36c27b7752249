"""What measures nothing works in a Python that has lost all that Windows lacks."""

import json
import subprocess
import sys

from benchduet.formats.report import write_report
from hub import hub, pull, report  # noqa: F401

# Other people's code is loaded first, since on Windows it takes other paths itself.
AS_ON_WINDOWS = """
import asyncio, json, multiprocessing, os, shutil, signal, socket, subprocess, sys, tarfile
import numpy, pandas, psutil

sys.platform = "other"  # As "win32", the standard library would look for its own Windows modules.
for name in "fcntl grp pty pwd resource termios tty".split():
    sys.modules[name] = None
lacking = {
    signal: "SIGALRM SIGCHLD SIGCONT SIGHUP SIGKILL SIGPIPE SIGSTOP SIGUSR1 alarm setitimer",
    os: "fork getloadavg getpgid killpg register_at_fork sched_getaffinity setsid uname wait4",
    socket: "AF_UNIX recv_fds send_fds",
}
for module, names in lacking.items():
    for name in names.split():
        vars(module).pop(name, None)

from benchduet.cli.action.__main__ import main as action
from benchduet.cli.main import main

codes = {}
for line in sys.argv[2:]:
    first, *rest = line.split()
    try:
        if first == "action":
            os.mkdir(job := os.path.join(sys.argv[1], rest[0]))
            os.environ.update(BENCHDUET_JOB=job, BENCHDUET_INPUTS=rest[1])
            codes[line] = action(["prepare"]) or action(["publish"])
        else:
            codes[line] = main([first, *rest])
    except SystemExit as exit:
        codes[line] = exit.code
print("\\n" + json.dumps(codes))
"""
WORKING = [
    "--version",
    "compare saved.json saved.json",
    "report report.json --format html --output page.html",
    "comment report.json",
    "history add report.json",
    "history show",
    "history dashboard --output dashboard.html",
    "init --action acme/duet@v1",
    "cache",
    "cache clear",
    'action compare {"benchmark-file":"saved.json"}',
    'action comment {"mode":"comment"}',
]
REFUSED = ["run", "calibrate", "bisect", "action measure {}"]


def test_only_measuring_is_refused(server, project, tmp_path, monkeypatch):
    stats = dict.fromkeys(("min", "max", "mean", "median", "ops", "rounds", "iterations"), 1)
    row = {"name": "test_a", "fullname": "t.py::test_a", "stats": {**stats, "stddev": 0}}
    saved = json.dumps({"machine_info": {}, "benchmarks": [row]})
    project.commit({"saved.json": saved, "test_a.py": "def test_a(benchmark): ..."})
    write_report(report(), project.root / "report.json")
    server.upload("benchduet-report-cpu", report(title="Uploaded"))
    server.in_actions("pull_request", {"pull_request": pull()})
    monkeypatch.setenv("BENCHDUET_CACHE", str(project.cache))
    (project.cache / "benchduet-entries/old").mkdir(parents=True)

    command = [sys.executable, "-c", AS_ON_WINDOWS, tmp_path, *WORKING, *REFUSED]
    done = subprocess.run(command, cwd=project.root, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    codes = json.loads(done.stdout.splitlines()[-1])
    assert codes == dict.fromkeys(WORKING, 0) | dict.fromkeys(REFUSED, 2), done.stderr
    assert done.stderr.count("Measuring needs Linux or macOS") == len(REFUSED)
    assert len(server.comments) == 3 and not (project.cache / "benchduet-entries/old").exists()
