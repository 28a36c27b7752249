"""A tight budget goes to the rows whose verdict it can change."""

import math
from types import SimpleNamespace

from benchduet.judge.paired import Judgement, judge_pairs
from benchduet.judge.rule import Criteria, Prior
from benchduet.measure.allocation import worth_a_pair
from benchduet.model import PairTiming
from workloads import benchmarks, timed, work


def case(id, *, seconds, **judged):
    judgement = Judgement(verdict=None, **judged)
    return SimpleNamespace(id=id, last_seconds=seconds, judgement=judgement, wants_timing=True)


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
