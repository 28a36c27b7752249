"""Workers are forks of a server that holds libraries, wherever that changes nothing."""

import json

import pytest

from projects import Project
from workloads import environment_with, timed, verdicts, wheel, work

# Each process writes down which process imported each module. A used-up iterator makes a
# benchmark take a second pair, which is forked.
SUITE = """
    import json, os, sys, work
    import plain

    def measure(benchmark):
        benchmark.pedantic(lambda _: work.a(), args=[iter([])])

    def test_a(benchmark):
        measure(benchmark)
        names = ["plain", "nosy", "busy", "moody", "split", "work"]
        pids = {name: sys.modules[name].PID for name in names if name in sys.modules}
        with open(os.environ["LOG"], "a") as log:
            print(json.dumps([os.getpid(), pids]), file=log)

    def test_not_in_a_fork(benchmark):
        assert plain.PID == os.getpid()
        measure(benchmark)
"""
CONFTEST = """
    import os, nosy, plain, busy
    os.environ["MODE"] = "fast"
    import moody
    assert (moody.MODE, os.environ["EXPORTED"]) == ("fast", "yes")
    import mode, split
"""
PID = "import os\nPID = os.getpid()\n"
LIBRARIES = {
    "split": PID,
    "plain": PID,
    "nosy": PID + "try:\n    import work\nexcept ImportError:\n    work = None\n",
    "busy": PID + "import threading, time\n"
    "threading.Thread(target=time.sleep, args=[600], daemon=True).start()\n",
    "moody": PID + "MODE = os.environ.get('MODE')\nos.environ['EXPORTED'] = 'yes'\n",
}


def run(folder, *arguments, settings=""):
    """The verdicts, and the modules that some worker did not import itself."""
    libraries = {f"{name}.py": source for name, source in LIBRARIES.items()}
    python = environment_with(folder / "environment", libraries)
    project = Project(folder / "project")
    files = {"work.py": PID + work(a=1), "benchmarks/test_a.py": SUITE, "conftest.py": CONFTEST}
    project.commit(timed({**files, "mode.py": "", "pyproject.toml": settings}))
    project.write({"mode.py": "import os\nos.environ['MODE'] = 'slow'"})
    report = project.run("--python", python, *arguments, env={"LOG": str(folder / "log")})
    workers = [json.loads(line) for line in (folder / "log").read_text().splitlines()]
    assert len({own for own, _ in workers}) >= 4
    inherited = {name for own, pids in workers for name, pid in pids.items() if pid != own}
    return verdicts(report), inherited


@pytest.fixture(scope="module")
def forked(tmp_path_factory):
    return run(tmp_path_factory.mktemp("forks"))


def test_the_server_holds_no_project_code_and_no_library_that_is_unfit(forked):
    assert forked[1] & {"plain", "nosy", "busy", "work"} == {"plain"}


def test_the_environment_that_a_conftest_sets_before_an_import_still_holds(forked):
    assert "moody" in forked[1] and forked[0]["test_a"] == "unchanged"


def test_a_library_that_the_sides_import_under_different_environments_is_their_own(forked):
    assert "split" not in forked[1]


def test_a_benchmark_that_fails_only_in_a_fork_gets_fresh_processes(forked):
    assert forked[0]["test_not_in_a_fork"] == "unchanged"


def test_a_setting_switches_forks_off(tmp_path):
    found = run(tmp_path, "benchmarks/test_a.py::test_a", settings="[tool.benchduet]\nfork = false")
    assert found == ({"test_a": "unchanged"}, set())


def test_pip_sides_fork_and_they_and_their_children_keep_their_own_release(project, tmp_path):
    suite = """
        import json, os, subprocess, sys, keeper, work

        def test_a(benchmark):
            benchmark(work.a)
            ask = "import work; print(work.__file__)"
            childs = subprocess.check_output([keeper.PYTHON, "-c", ask], text=True).strip()
            assert childs == work.__file__ and work.__file__.startswith(sys.prefix)
            with open(os.environ["LOG"], "a") as log:
                print(json.dumps([keeper.PID != os.getpid(), work.__file__]), file=log)
    """
    libraries = {"keeper.py": PID + "import sys\nPYTHON = sys.executable", "work.py": work(a=9)}
    python = environment_with(tmp_path / "environment", libraries)
    project.commit(timed({"benchmarks/test_a.py": suite}))
    env = {"LOG": str(tmp_path / "log"), **wheel(tmp_path, "1.0", 1), **wheel(tmp_path, "2.0", 2)}
    sides = "--base", "pip:work==1.0", "--head", "pip:work==2.0"
    row = project.run("--python", python, *sides, env=env)["rows"]["test_a"]
    assert (row["verdict"], row["pairs"]) == ("worsened", pytest.approx([2] * 4))
    workers = [json.loads(line) for line in (tmp_path / "log").read_text().splitlines()]
    assert [is_fork for is_fork, _ in workers[:8]] == [False] * 2 + [True] * 6
    assert len({file for is_fork, file in workers if is_fork}) == 2
