"""Seeded simulations of the decision rule: false alarms, power and coverage."""

import math
import random

import numpy as np
import pytest

from benchduet.judge import rule
from benchduet.judge.slices import read_pair
from benchduet.model import PastVariance, Verdict
from simulated import pairs, replay, settle_many

SIZES = [10, 150]
# The ratio in each pair of identical code, for four of TorchRL's vectorised estimators.
TWO_SPEEDS = [
    [float(ratio) for ratio in row.split()]
    for row in (
        ".52 1.94 1.08 .95 1.02 .87 1.03 1.95 .95 .89 1.09 1 .96",
        "1.01 1.83 1.09 1 .94 1 1.03 1.02 .95 .93 1.88 1.03 .97 1.01 .99 1.05 1.3 .96 .99",
        "1.01 1.87 .93 1.03 .96 1 1.03 1.01 1.94 .99 1 .99 .95 .93",
        ".76 1.28 1.08 .97 .99 .85 1.53 1.34 1.18 .97 1.04 .99 .82 .94",
    )
]


@pytest.fixture(scope="module")
def recorded():
    return replay.load()


def alarms(runs):
    return sum(row.verdict in replay.FINDINGS for run in runs.runs for row in run)


@pytest.mark.parametrize(("benchmarks", "runs"), [(10, 200), (150, 20), (1500, 1)])
def test_identical_code_rarely_raises_an_alarm_or_stays_undecided(recorded, benchmarks, runs):
    same = replay.replay(recorded, runs=runs, benchmarks=benchmarks)
    assert same.alarmed <= 0.05
    assert same.called(Verdict.INCONCLUSIVE) <= 0.03
    assert same.coverage >= 0.9
    assert same.pairs < 2.9


@pytest.mark.parametrize("benchmarks", SIZES)
def test_ten_percent_slower_is_found(recorded, benchmarks):
    slower = replay.replay(recorded, runs=1500 // benchmarks, ratio=1.1, benchmarks=benchmarks)
    assert slower.called(Verdict.WORSENED) >= 0.95
    assert slower.called(Verdict.UNCHANGED) <= 0.02
    assert slower.coverage >= 0.9


@pytest.mark.parametrize("benchmarks", SIZES)
def test_twenty_percent_slower_is_found(recorded, benchmarks):
    slower = replay.replay(recorded, runs=1500 // benchmarks, ratio=1.2, benchmarks=benchmarks)
    assert slower.called(Verdict.WORSENED) >= 0.99
    assert slower.coverage >= 0.9


def test_a_change_right_at_the_threshold_is_decided_and_its_interval_holds(recorded):
    edge = replay.replay(recorded, runs=10, ratio=1.05)
    assert edge.coverage >= 0.9
    assert edge.called(Verdict.INCONCLUSIVE) <= 0.15
    assert edge.called(Verdict.IMPROVED) == 0


def test_ending_pairs_early_costs_no_accuracy(recorded):
    whole = [pair for row in recorded for pair in row]
    short = [replay.planted(pair, False, 1.0, True) for pair in whole]
    both = [(a, b) for a, b in zip(whole, short, strict=True) if a != b]
    assert len(both) > 200

    def noise(timings):
        changes = [read_pair(pair).steady.change for pair in timings]
        return math.sqrt(np.mean(np.square(changes)))

    assert noise(b for _, b in both) < min(0.025, 1.1 * noise(a for a, _ in both))


@pytest.mark.parametrize("luck", [0.02, 0.035, 0.06])
def test_all_the_looks_together_keep_the_promise_whatever_the_spread(luck):
    assert settle_many(1500, benchmarks=5, luck=luck, slices=3).alarmed <= 0.05


def test_a_steady_row_takes_few_pairs(recorded):
    steady = [row for row in recorded if np.std([read_pair(p).steady.change for p in row]) < 0.05]
    assert replay.replay(steady, runs=3, ratio=1.2).pairs <= 4
    assert replay.replay(steady, runs=3, ratio=1.1).pairs <= 7


def test_a_row_that_earlier_runs_found_steady_takes_fewer_and_a_wild_one_more():
    def taken(past):
        return settle_many(20, 1.4, benchmarks=20, past=past, slices=40).pairs

    assert taken(PastVariance(0.015, 12)) < 2.5 < taken(None) < 5 < taken(PastVariance(0.5, 12))


@pytest.mark.parametrize("gap", [1.15, 1.5, 2.3])
@pytest.mark.parametrize(("two_speed", "steady"), [(1, 0), (3, 10), (20, 0)])
def test_processes_of_two_speeds_raise_few_alarms(gap, two_speed, steady):
    def run(number):
        lucks = [lambda dice: dice.choice([0, math.log(gap)])] * two_speed + [0.01] * steady
        streams = [pairs(seed=100 * number + n, luck=it, jitter=0.01) for n, it in enumerate(lucks)]
        return replay.settle_suite(streams)

    runs = 300 if two_speed < 20 else 40
    assert replay.Runs(1, [run(number) for number in range(runs)]).alarmed <= 0.05


def test_recorded_rows_of_two_speeds_raise_few_alarms():
    dice = random.Random(0)

    def stream(ratios):
        while True:
            ratio = dice.choice(ratios) ** dice.choice([-1, 1])
            yield next(pairs(ratio, seed=dice.random(), luck=0, jitter=0.01))

    runs = [replay.settle_suite(map(stream, TWO_SPEEDS)) for _ in range(200)]
    assert replay.Runs(1, runs).alarmed <= 0.03


def test_a_recording_that_the_rule_was_not_tuned_on_is_judged_as_well():
    rows = replay.load(replay.DATA / "forked.jsonl.xz")
    assert replay.replay(rows, runs=30).alarmed <= 0.05
    assert replay.replay(rows, runs=5, ratio=1.1).called(Verdict.WORSENED) >= 0.97


@pytest.mark.parametrize(
    "luck",
    [0.15, lambda r: r.uniform(-0.15, 0.15), lambda r: r.choice([-0.15, 0.15])],
    ids=["normal", "uniform", "fast-or-slow"],
)
def test_processes_that_vary_by_15_percent_raise_few_alarms(luck):
    noisy = settle_many(1200, benchmarks=10, luck=luck, slices=3)
    assert noisy.alarmed <= 0.05
    assert noisy.coverage >= 0.9


@pytest.mark.parametrize(("threshold", "luck"), [(1, 0.002), (2, 0.005), (20, 0.05)])
def test_other_thresholds_keep_their_meaning(threshold, luck):
    noise = {"threshold": threshold, "luck": luck, "jitter": luck}
    same, slower = settle_many(100, **noise), settle_many(100, 1 + threshold / 50, **noise)
    assert same.called(Verdict.UNCHANGED) >= 0.97
    assert alarms(same) == 0
    assert slower.called(Verdict.WORSENED) >= 0.95


@pytest.mark.parametrize("spread", [0.01, 0.04, 0.12])
def test_the_change_called_detectable_is_found(spread):
    ratio = math.exp(rule.detectable(spread, 150))
    noise = {"threshold": 0.1, "luck": spread / math.sqrt(2), "jitter": 0, "slices": 8}
    assert settle_many(150, ratio, **noise).called(Verdict.WORSENED) >= 0.8
    assert settle_many(50, math.sqrt(ratio), **noise).called(Verdict.WORSENED) <= 0.5
