"""A tight budget goes to the rows whose verdict it can change."""

import math
from types import SimpleNamespace

from benchduet.judge.paired import Judgement, judge_pairs
from benchduet.measure.allocation import worth_a_pair
from benchduet.model import PairTiming


def case(id, *, seconds, promise):
    judgement = Judgement(verdict=None, promise=promise)
    return SimpleNamespace(id=id, last_seconds=seconds, judgement=judgement, wants_timing=True)


def chosen(cases, seconds):
    return [
        case.id
        for case in worth_a_pair(cases, lambda it: it.last_seconds, seconds, start_seconds=4)
    ]


def test_without_a_budget_every_undecided_row_gets_a_pair_in_the_suites_order():
    cases = [case("dear", seconds=90, promise=0), case("cheap", seconds=1, promise=1)]
    assert chosen(cases, math.inf) == ["dear", "cheap"]


def test_a_promising_row_goes_before_a_hopeless_one():
    cases = [case("hopeless", seconds=5, promise=0.1), case("close", seconds=5, promise=0.9)]
    assert chosen(cases, 10) == ["close"]


def test_two_cheap_rows_go_before_one_dear_row():
    cases = [case(id, seconds=cost, promise=0.5) for id, cost in {"a": 9, "b": 2, "c": 2}.items()]
    assert chosen(cases, 14) == ["b", "c"]


def test_a_dear_row_that_cannot_be_finished_leaves_the_time_to_one_that_can():
    slower = PairTiming(calls=1, base=(1.0,) * 30, head=(1.25,) * 30)
    found = judge_pairs([slower], threshold=5, benchmarks=149)
    enough = [slower] * (1 + found.pairs_wanted)
    assert judge_pairs(enough, threshold=5, benchmarks=149).verdict
    assert found.pairs_wanted > 1
    cases = [case("dear", seconds=15, promise=1), case("cheap", seconds=1, promise=1)]
    for each in cases:
        each.judgement = found
    assert chosen(cases, 35) == ["cheap"]


def test_no_pair_is_started_that_cannot_finish():
    assert chosen([case("a", seconds=5, promise=1)], 8) == []
