"""What `make test-pythons` runs on the oldest and the newest Python. It needs no torch."""

import json
import os
import sys

from workloads import verdicts

WORKER = os.environ.get("BENCHDUET_TEST_WORKER", sys.executable)
WORK = "def total():\n    sum(range({}))\n\ndef idle(): ...\n"
TESTS = """
    import pytest, work

    def test_fixture(benchmark):
        benchmark(work.total)

    @pytest.mark.benchmark
    def test_marked():
        work.total()
"""
SUITES = {
    "benchmarks/test_speed.py": TESTS,
    "asv.conf.json": '{"benchmark_dir": "speed"}',
    "speed/__init__.py": "",
    "speed/carts.py": "import work\ndef time_total():\n    work.total()\n",
    "bm_carts.py": "import pyperf, work\npyperf.Runner().bench_func('script', work.total)\n",
    "pyproject.toml": '[[tool.benchduet.command]]\nname = "command"\nrun = "sh wait.sh"\n',
}
FORMATS = ("terminal", "markdown", "json", "csv", "html")


def test_each_kind_of_suite_is_measured_traced_and_reported(project):
    project.commit({**SUITES, "work.py": WORK.format(20), "wait.sh": "true"})
    project.write({"work.py": WORK.format(20_000), "wait.sh": "sleep 0.2"})
    suites = "benchmarks", "speed", "bm_carts.py", "pyproject.toml"
    report = project.run(*suites, "--python", WORKER, "--save", "report.json")
    assert list(verdicts(report).values()) == ["worsened"] * 5, verdicts(report)
    # From Python 3.12 on, this is the work of the `sys.monitoring` recorder.
    traced = json.dumps(report["reach"])
    assert "work.py::total" in traced and "work.py::idle" not in traced
    for name in FORMATS:
        done = project.benchduet("report", "report.json", "--format", name)
        assert done.returncode == 0 and "test_marked" in done.stdout, done.stderr
