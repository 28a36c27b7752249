"""The rule for metrics with a floor."""

import random

import pytest

from benchduet.judge.costs import is_trifle, judge_cost
from benchduet.judge.rule import Criteria, Prior
from benchduet.worker.messages import Metric

SECONDS = {"unit": "s", "floor": 0.1, "threshold": 50}
COUNT = {"floor": 0, "threshold": 0}
BYTES = {"unit": "B", "floor": 1024, "threshold": 50}


def judged(values, kind):
    """The verdict, and how many of the pairs it asked for."""
    criteria, pairs = Criteria(threshold=kind["threshold"], tests=300), []
    for pair in values:
        pairs.append(tuple(Metric("cost", value, **kind) for value in pair))
        found = judge_cost(pairs, criteria, Prior())
        if not found.pending:
            return found.metric.verdict.value, len(pairs)
    raise AssertionError("It wants still more pairs.")


@pytest.mark.parametrize(
    ("kind", "values", "wanted"),
    [
        (SECONDS, [(0.001, 0.09)], ("unchanged", 1)),
        (SECONDS, [(10, 14)], ("unchanged", 1)),
        (SECONDS, [(1, 9), (1.1, 1.2)], ("unchanged", 2)),
        (SECONDS, [(1, 8)] * 9, ("worsened", 2)),
        (SECONDS, [(8, 0)] * 9, ("improved", 2)),
        (SECONDS, [(1, 1.6), (1, 30)] * 9, ("inconclusive", 12)),
        (COUNT, [(3, 3)], ("unchanged", 1)),
        (COUNT, [(40, 41)] * 9, ("worsened", 2)),
        (COUNT, [(1, 2), (3, 2)] * 9, ("inconclusive", 4)),
        (BYTES, [(0, 9000), (0, 0)], ("unchanged", 2)),
        (BYTES, [(0, 9000), (0, 9100)], ("worsened", 2)),
    ],
)
def test_a_cost_asks_for_pairs_only_while_its_sides_differ(kind, values, wanted):
    assert judged(values, kind) == wanted


def test_the_first_pair_does_not_decide_a_start_up_time():
    assert judged([(1, 9), (5, 5)], {**SECONDS, "startup": True}) == ("unchanged", 2)


@pytest.mark.parametrize(
    ("factor", "verdict", "share"), [(1, "unchanged", 1), (3, "worsened", 0.9)]
)
def test_noisy_times_give_no_false_finding_and_a_large_change_is_found(factor, verdict, share):
    chance = random.Random(0)

    def noisy():
        while True:
            yield chance.lognormvariate(0, 0.15), factor * chance.lognormvariate(0, 0.15)

    verdicts = [judged(noisy(), SECONDS)[0] for _ in range(200)]
    assert verdicts.count(verdict) >= share * len(verdicts)


def test_only_readings_above_their_floor_share_the_budget():
    def pairs(head, **kind):
        return [(Metric("cost", 0, **kind), Metric("cost", head, **kind))]

    assert is_trifle(pairs(0.05, **SECONDS)) and is_trifle(pairs(0, **COUNT))
    assert not is_trifle(pairs(1, **COUNT)) and not is_trifle(pairs(0))
