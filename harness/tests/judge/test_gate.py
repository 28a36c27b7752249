import datetime

import pytest

from benchduet.config import Accept, Settings
from benchduet.judge.gate import conclude, status_of, trips_gate
from benchduet.model import JudgedMetric, Memory, Report, Row, Verdict
from benchduet.notices import remark, unmeasured, with_notices

TODAY = datetime.date(2027, 3, 1)


def row(verdict, **fields):
    return Row(id="t.py::test_a[1]", name="test_a[1]", verdict=Verdict(verdict), **fields)


def grown(percent):
    return Memory(base=100, head=100 + percent, verdict=Verdict.WORSENED)


def concluded(*rows, accept=(), **fields):
    rules = tuple(Accept(**{"match": "test_a*", "reason": "Safer", **rule}) for rule in accept)
    return conclude(Report(title="T", benchmarks=rows, **fields), Settings(accept=rules), TODAY)


@pytest.mark.parametrize(
    ("rows", "status", "trips"),
    [
        ([row("failed"), row("worsened")], "fail", True),
        ([row("worsened"), row("inconclusive")], "warning", True),
        ([row("improved", memory=grown(50))], "warning", True),
        ([row("skipped", ran_on_base=True), row("unchanged")], "warning", False),
        ([row("inconclusive", ratio=1.06)] + [row("unchanged")] * 8, "inconclusive", False),
        ([row("inconclusive", ratio=1.06)] + [row("unchanged")] * 9, "ok", False),
        ([row("inconclusive")] + [row("unchanged")] * 19, "inconclusive", False),
        (
            [row("inconclusive", ratio=7, likely=True)] + [row("unchanged")] * 19,
            "inconclusive",
            False,
        ),
        ([row("inconclusive", ratio=0.1, likely=True)] + [row("unchanged")] * 19, "ok", False),
        ([row("new"), row("removed"), row("skipped")], "inconclusive", False),
        ([row("skipped", unaffected=True)], "ok", False),
        ([], "inconclusive", False),
    ],
)
def test_the_status_and_the_gate_follow_the_rows(rows, status, trips):
    report = concluded(*rows)
    assert (report.status, trips_gate(report)) == (status, trips)


def test_a_side_that_could_not_be_built_fails():
    report = concluded(error="The build failed.")
    assert report.status == "fail" and trips_gate(report)


def test_an_acceptance_holds_up_to_its_size_and_through_its_last_day():
    report = concluded(row("worsened", ratio=1.1), accept=[{"up_to": 10, "until": TODAY}])
    accepted = report.benchmarks[0].accepted
    assert (accepted.reason, accepted.up_to, accepted.until) == ("Safer", 10, "2027-03-01")
    assert report.status == "warning" and not trips_gate(report)


@pytest.mark.parametrize(
    ("regression", "rule", "note"),
    [
        (
            row("worsened", ratio=1.1),
            {"until": datetime.date(2027, 2, 28)},
            "expired on 2027-02-28",
        ),
        (row("worsened", ratio=1.21), {"up_to": 20}, "time grew beyond the 20%"),
        (row("worsened", ratio=1.1, memory=grown(50)), {"up_to": 20}, "memory grew beyond the 20%"),
    ],
)
def test_an_expired_or_exceeded_acceptance_trips_the_gate_and_says_why(regression, rule, note):
    report = concluded(regression, accept=[rule])
    assert trips_gate(report) and note in report.benchmarks[0].notes[0]
    assert concluded(*report.benchmarks, accept=[rule]) == report


def test_half_a_rate_is_as_much_worse_as_twice_a_time():
    rate = JudgedMetric(name="rate", base=100, head=50, better="higher", verdict=Verdict.WORSENED)
    halved = row("unchanged", metrics=(rate,))
    assert trips_gate(concluded(halved, accept=[{"up_to": 60}]))
    assert not trips_gate(concluded(halved, accept=[{"up_to": 100}]))


def test_a_notice_of_something_unmeasured_comes_first_and_keeps_the_status_from_ok():
    report = with_notices(concluded(row("unchanged")), [remark("Aside.")])
    assert status_of(report) == "ok"
    report = with_notices(report, [unmeasured("Not built.")])
    assert (status_of(report), report.notices) == ("inconclusive", ("Not built.", "Aside."))


def test_memory_growth_can_be_accepted():
    assert not trips_gate(concluded(row("unchanged", memory=grown(15)), accept=[{"up_to": 20}]))


def test_any_acceptance_that_holds_is_enough():
    report = concluded(row("worsened", ratio=1.3), accept=[{"up_to": 50}, {"up_to": 10}])
    assert report.benchmarks[0].accepted.up_to == 50 and not report.benchmarks[0].notes


def test_an_acceptance_excuses_neither_a_failure_nor_another_benchmark():
    assert trips_gate(concluded(row("failed"), accept=[{}]))
    assert trips_gate(concluded(row("worsened", ratio=1.1), accept=[{"match": "test_b*"}]))


@pytest.mark.parametrize("gate", [False, True])
def test_start_up_counts_only_with_its_gate(gate):
    slower = (JudgedMetric(name="first call", base=1, head=3, verdict=Verdict.WORSENED),)
    of_row = concluded(row("unchanged", startup=slower), startup_gate=gate)
    of_import = concluded(row("unchanged"), startup=slower, startup_gate=gate)
    for report in (of_row, of_import):
        assert (report.status, trips_gate(report)) == ("warning" if gate else "ok", gate)
    for up_to in (100, 200):
        accepted = concluded(*of_row.benchmarks, accept=[{"up_to": up_to}], startup_gate=gate)
        assert trips_gate(accepted) == (gate and up_to < 200)
