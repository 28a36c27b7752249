"""What a run takes from earlier ones, and from its own traces, to spend fewer pairs."""

import math

import pytest

from benchduet.config import Settings
from benchduet.history.intake import run_of_report
from benchduet.history.past import past_of
from benchduet.model import Machine, Report, Row, Side, Timing, Verdict
from workloads import benchmarks, timed, work

HERE = Machine(cpu="one", cores=2)


def stored(changes, *, machine=HERE, threads=None, pin=True, day=1):
    row = Row(
        id="t.py::a",
        name="a",
        verdict=Verdict.UNCHANGED,
        ratio=1,
        base=Timing(mean=1),
        head=Timing(mean=1),
        pairs=tuple(map(math.exp, changes)),
    )
    side, started = Side(label=".", machine=machine), f"2026-01-0{day}T00:00:00+00:00"
    known = {"base": side, "head": side, "started": started, "threads": threads, "pin": pin}
    return run_of_report(Report(title="", benchmarks=(row,), **known))


def test_earlier_variances_are_pooled_and_a_row_cleared_on_one_pair_adds_nothing():
    runs = [stored([0.001], day=3), stored([0.02, -0.02], day=2), stored([0.1] * 4)]
    variance = past_of(runs, HERE, Settings()).variances["t.py::a"]
    assert (variance.value, variance.df) == (pytest.approx(0.0008 / 4, rel=0.01), 4)


@pytest.mark.parametrize("other", [{"threads": 4}, {"pin": False}, {"machine": Machine(cpu="two")}])
def test_a_variance_from_other_conditions_is_not_used(other):
    assert past_of([stored([0.01, 0], **other)], HERE, Settings()).variances == {}


def test_one_pair_clears_only_the_row_that_runs_nothing_edited_and_an_unused_fixture_is_told(
    project,
):
    idle = "def test_idle(benchmark):\n    work.a()\n"
    suite = {"benchmarks/test_work.py": benchmarks("a", "b", extra=idle)}
    project.commit(timed({"work.py": work(a=1, b=1), **suite}))
    project.write({"work.py": work(a=1, b=1.01)})
    report = project.run()
    rows = {
        name: (it["verdict"], it["untouched"], len(it["pairs"]))
        for name, it in report["rows"].items()
    }
    assert rows == {"test_a": ("unchanged", True, 1), "test_b": ("unchanged", False, 2)}
    assert report["status"] == "inconclusive"
    assert "`test_idle`" in report["notices"][0]
