"""Counts, other metrics and peak memory."""

import math
import random

import pytest

from benchduet.judge.metrics import judge_metric
from benchduet.judge.peaks import judge_memory
from benchduet.judge.rule import Criteria, Prior
from benchduet.model import Verdict
from benchduet.worker.messages import Metric

AMONG_150 = Criteria(threshold=5, tests=300)


def settle(values, better="lower", **known):
    """The metric, and the pairs that it took."""
    pairs = []
    for pair in values:
        pairs.append(tuple(Metric("queries", value, better=better) for value in pair))
        found = judge_metric(pairs, AMONG_150, Prior(**known))
        if not found.pending:
            break
    return found.metric, len(pairs)


@pytest.mark.parametrize(
    ("base", "head", "better", "verdict"),
    [
        (3, 6, "lower", Verdict.WORSENED),
        (3, 6, "higher", Verdict.IMPROVED),
        (0, 1, "lower", Verdict.WORSENED),
        (-2, -4, "lower", Verdict.IMPROVED),
        (100, 101, "lower", Verdict.UNCHANGED),
        (0, 0, "lower", Verdict.UNCHANGED),
    ],
)
def test_two_pairs_decide_a_count_that_repeats_exactly(base, head, better, verdict):
    metric, pairs = settle([(base, head)] * 9, better)
    assert (metric.verdict, metric.base, metric.head, pairs) == (verdict, base, head, 2)


def test_one_agreeing_pair_clears_the_count_of_an_untouched_row():
    assert settle([(3, 3)] * 9, untouched=True)[1] == 1
    assert settle([(3, 6)] * 9, untouched=True)[0].verdict is Verdict.WORSENED


@pytest.mark.parametrize(("ratio", "wrong"), [(1, Verdict.WORSENED), (1.1, Verdict.UNCHANGED)])
def test_a_noisy_number_keeps_the_promises_made_for_times(ratio, wrong):
    dice = random.Random(0)

    def values():
        while True:
            yield math.exp(dice.gauss(0, 0.035)), ratio * math.exp(dice.gauss(0, 0.035))

    verdicts = [settle(values())[0].verdict for _ in range(200)]
    assert verdicts.count(wrong) <= (4 if ratio > 1 else 0)
    assert verdicts.count(Verdict.INCONCLUSIVE) <= 20


@pytest.mark.parametrize(
    ("pairs", "verdict", "shown"),
    [
        ([(10, 30)], Verdict.INCONCLUSIVE, (10, 30)),
        ([(10, 30), (10, 31)], Verdict.WORSENED, (10, 30)),
        ([(10, 30), (10, 10)], Verdict.INCONCLUSIVE, (10, 30)),
        ([(10, 30), (30, 10)], Verdict.UNCHANGED, (30, 30)),
        ([(10, 10)], Verdict.UNCHANGED, (10, 10)),
    ],
)
def test_a_peak_that_comes_and_goes_on_one_side_is_not_called_unchanged(pairs, verdict, shown):
    memory = judge_memory([({"python": b << 20}, {"python": h << 20}) for b, h in pairs])
    assert (memory.verdict, (memory.base >> 20, memory.head >> 20)) == (verdict, shown)
