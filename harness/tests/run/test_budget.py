"""A tight budget goes to the rows whose verdict it can change."""

import math
from types import SimpleNamespace

import pytest

from benchduet.judge.paired import Judgement, judge_pairs
from benchduet.judge.rule import Criteria, Prior
from benchduet.measure.allocation import Costs, worth_a_pair
from benchduet.measure.case import Case, Readings
from benchduet.measure.rows import row_of
from benchduet.measure.schedule import Schedule
from benchduet.measure.traits import Traits
from benchduet.model import PairTiming
from benchduet.sides.budget import Budget, OutOfBudget
from benchduet.worker.messages import Item
from workloads import benchmarks, timed, work


def case(id, *, seconds, untouched=False, **judged):
    judgement, prior = Judgement(verdict=None, **judged), Prior(untouched=untouched)
    return SimpleNamespace(id=id, last_seconds=seconds, judgement=judgement, prior=prior)


def chosen(cases, seconds):
    return [
        case.id
        for case in worth_a_pair(cases, lambda it: it.last_seconds, seconds, start_seconds=4)
    ]


def test_without_a_budget_every_undecided_row_gets_a_pair_in_the_suites_order():
    cases = [case("dear", seconds=90), case("cheap", seconds=1)]
    assert chosen(cases, math.inf) == ["dear", "cheap"]


def test_a_likely_finding_goes_first_and_then_the_row_that_is_nearest_its_verdict():
    cases = [case("far", seconds=5, pairs_wanted=9), case("close", seconds=5)]
    assert chosen(cases, 10) == ["close"]
    assert chosen([*cases, case("likely", seconds=6, likely=True)], 10) == ["likely"]


def test_a_row_that_runs_edited_code_goes_before_a_cheaper_one_that_does_not():
    cases = [case("untouched", seconds=4, untouched=True), case("edited", seconds=5)]
    assert chosen(cases, 10) == ["edited"]


def test_two_cheap_rows_go_before_one_dear_row():
    cases = [case(id, seconds=cost) for id, cost in {"a": 9, "b": 2, "c": 2}.items()]
    assert chosen(cases, 14) == ["b", "c"]


def test_a_dear_row_that_cannot_be_finished_leaves_the_time_to_one_that_can():
    slower = PairTiming(calls=1, base=(1.0,) * 30, head=(1.25,) * 30)
    criteria = Criteria(threshold=5, tests=149)
    found = judge_pairs([slower], criteria, Prior())
    enough = [slower] * (1 + found.pairs_wanted)
    assert judge_pairs(enough, criteria, Prior()).verdict
    assert found.pairs_wanted > 1
    cases = [case("dear", seconds=15), case("cheap", seconds=1)]
    for each in cases:
        each.judgement = found
    assert chosen(cases, 35) == ["cheap"]


def test_no_pair_is_started_that_cannot_finish():
    assert chosen([case("a", seconds=5)], 8) == []


def measured(id, seconds, ratios):
    timings = tuple(PairTiming(calls=1, base=(1.0,) * 9, head=(it,) * 9) for it in ratios)
    return Case(
        item=Item(id, id, "t.py"),
        criteria=Criteria(threshold=5, tests=149),
        traits=Traits(instruments=False, enough_calls=True),
        readings=Readings(timings=timings, seconds=(seconds,) * len(ratios)),
    )


def gets_a_pair(case, *others, budget=None):
    first = SimpleNamespace(launcher=None, budget=Budget(budget))
    slots = SimpleNamespace(first=first, width=1, next_start=1)
    cases = [case, *others]
    schedule = Schedule(
        cases, slots, Costs({}), None, benchmarks=149, find_untouched=None, diagnose=False
    )
    assert case.pending
    return case in schedule._choose([it.id for it in cases])


NOISY = (0.93, 1.08, 1.01)


@pytest.mark.parametrize(
    ("seconds", "ratios", "goes_on"),
    [
        (65, NOISY, False),
        (65, (0.96, 1.17, 1.06), False),
        (65, NOISY[:2], False),
        (65, NOISY[:1], True),
        (65, (0.99, 1.02), True),
        (5, NOISY, True),
        (65, (0.98, 1.02, 1.0), True),
        (65, (1.04, 1.14, 1.1), True),
        (65, (1.1, 3, 1.5), True),
    ],
    ids=[
        *("noisy", "noisy and beyond", "two noisy pairs", "one pair", "two close pairs"),
        *("quick", "nearly clear", "slower", "far slower"),
    ],
)
def test_without_a_budget_a_dear_row_stops_if_its_verdict_is_far_off(seconds, ratios, goes_on):
    assert gets_a_pair(measured("dear", seconds, ratios), measured("cheap", 1, NOISY)) is goes_on


def test_what_the_note_of_a_capped_row_advises_lifts_its_cap():
    dear = measured("dear", 65, NOISY)
    row = row_of(dear)
    assert row.verdict == "inconclusive" and "alone with `-k`, or with an ample" in row.notes[0]
    assert gets_a_pair(dear) and gets_a_pair(dear, measured("cheap", 1, NOISY), budget=3600)


def test_a_large_slowdown_is_confirmed_before_slow_fixtures_use_the_budget_up(project):
    slow = """
        @pytest.mark.parametrize("shelf", range(100))
        def test_stock(benchmark, shelf):
            __import__("time").sleep(0.5)
            benchmark(work.b)
    """
    suite = {"benchmarks/test_work.py": benchmarks("a", extra=slow)}
    project.commit(timed({"work.py": work(a=1, b=1), **suite}))
    project.write({"work.py": work(a=100, b=1)})
    done = project.benchduet("run", "--budget", "15s", "--fail-on-regression", "--format", "csv")
    (row,) = (line for line in done.stdout.splitlines() if "test_a" in line)
    assert (done.returncode, "worsened" in row) == (1, True)


def test_under_a_budget_a_stored_trace_puts_the_rows_that_run_edited_code_first(project, tmp_path):
    logged = """
        @pytest.fixture(autouse=True)
        def logged(request):
            with open(__import__("os").environ["LOG"], "a") as log:
                print(request.node.name, file=log)
    """
    suite = {"benchmarks/test_work.py": benchmarks("a", "b", extra=logged)}
    project.commit(timed({"work.py": work(a=1, b=1), **suite}))
    project.run(env={"LOG": str(tmp_path / "earlier")})
    project.write({"work.py": work(a=1, b=1.001)})
    report = project.run("--budget", "10m", env={"LOG": str(tmp_path / "log")})
    assert (tmp_path / "log").read_text().split()[:4] == ["test_b", "test_b", "test_a", "test_a"]
    assert list(report["rows"]) == ["test_a", "test_b"]


def test_only_the_closing_of_a_run_may_use_the_reserve_of_its_budget():
    budget = Budget(600, reserve=600)
    budget.check(with_reserve=True)
    with pytest.raises(OutOfBudget):
        budget.check()
