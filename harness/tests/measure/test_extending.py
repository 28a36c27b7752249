"""An instrument needs one file and one line."""

import json
import shutil
from pathlib import Path

import benchduet
from workloads import timed

INSTRUMENT = """
import sys
from ..messages import Metric

def queries(prepared):
    database = sys.modules["work"]
    before = database.queries
    with prepared() as call:
        call()
    return [Metric("queries", database.queries - before)]
"""
DATABASE = """
    import clock
    queries = 0
    def load():
        global queries
        queries += {}
        clock.spend(1)
"""


def test_a_new_instruments_metric_is_judged_shown_gated_and_stored(project, tmp_path):
    source = Path(benchduet.__file__).parent
    copy = shutil.copytree(source, tmp_path / "site/benchduet")
    (copy / "templates").symlink_to(source.parents[2] / "templates")
    (copy / "worker/instruments/queries.py").write_text(INSTRUMENT)
    with (copy / "worker/instruments/__init__.py").open("a") as registry:
        registry.write("from .queries import queries; INSTRUMENTS.append(queries)\n")
    suite = "import work\ndef test_load(benchmark): benchmark(work.load)"
    project.commit(timed({"work.py": DATABASE.format(2), "benchmarks/test_a.py": suite}))
    project.write({"work.py": DATABASE.format(3)})
    saved, env = tmp_path / "report.json", {"PYTHONPATH": str(copy.parent)}

    done = project.benchduet("run", "--fail-on-regression", "--save", saved, env=env)
    assert done.returncode == 1, done.stderr
    assert "queries up 50%: test_load · 3, was 2" in done.stdout
    for format in ("markdown", "html"):
        assert "queries up 50%" in project.benchduet("report", saved, "--format", format).stdout
    project.benchduet("history", "add", saved, "--store", tmp_path / "store")
    (stored,) = (tmp_path / "store/runs").rglob("*.json")
    metrics = {it["name"]: it for it in json.loads(stored.read_bytes())["metrics"]}
    assert (metrics["queries"]["base"], metrics["queries"]["head"]) == ([2], [3])
    assert "memory" in metrics
