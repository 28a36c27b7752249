"""Seeded simulations of the decision rule: false alarms, power and coverage."""

import math
import random

import numpy as np
import pytest

from benchduet.judge import rule
from benchduet.judge.slices import read_pair
from benchduet.model import Verdict
from benchduet.stats import Variance, fit_prior
from simulated import pairs, replay, settle_many

# One slice a pair, so that the rule has nothing to go by but the pairs.
BARE = {"slices": 1, "jitter": 0}
MIXED = [0.1, 0.01, 0.01, 0.01, 0.01]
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


@pytest.fixture(scope="module", params=sorted(replay.DATA.iterdir()), ids=lambda file: file.name)
def recorded(request):
    return replay.load(request.param)


@pytest.mark.parametrize("benchmarks", [1, 10, 150])
@pytest.mark.parametrize("noise", [0.01, 0.02, 0.035, 0.05, 0.1, MIXED], ids=str)
def test_ten_percent_slower_is_seldom_called_unchanged_and_its_interval_holds(noise, benchmarks):
    slower = settle_many(600, 1.1, benchmarks=benchmarks, noise=noise, **BARE)
    assert slower.called(Verdict.UNCHANGED) <= 0.02
    assert slower.coverage >= 0.93
    if noise in (0.01, 0.02, 0.035):
        assert slower.called(Verdict.WORSENED) >= 0.9


@pytest.mark.parametrize(
    "noise",
    [0.02, 0.06, MIXED, lambda r: r.uniform(-0.15, 0.15), lambda r: r.choice([-0.15, 0.15])],
    ids=["quiet", "noisy", "mixed", "uniform", "fast-or-slow"],
)
def test_identical_code_seldom_has_a_finding_whatever_the_noise(noise):
    same = settle_many(1000, benchmarks=5, noise=noise, **BARE)
    assert same.alarmed <= 0.03
    assert same.coverage >= 0.93


def test_recorded_identical_code_seldom_has_a_finding_or_stays_undecided(recorded):
    same = replay.replay(recorded, runs=200)
    assert same.alarmed <= 0.03
    assert same.called(Verdict.INCONCLUSIVE) <= 0.03
    assert same.coverage >= 0.93


@pytest.mark.parametrize(("ratio", "found"), [(1.1, 0.95), (1.2, 0.99)])
def test_a_slowdown_planted_in_a_recording_is_found(recorded, ratio, found):
    slower = replay.replay(recorded, runs=6, ratio=ratio)
    assert slower.called(Verdict.WORSENED) >= found
    assert slower.called(Verdict.UNCHANGED) <= 0.02
    assert slower.coverage >= 0.93


def test_a_change_right_at_the_threshold_is_decided_and_its_interval_holds(recorded):
    edge = replay.replay(recorded, runs=4, ratio=1.05)
    assert edge.coverage >= 0.93
    assert edge.called(Verdict.INCONCLUSIVE) <= 0.15
    assert edge.called(Verdict.IMPROVED) == 0


def test_ending_pairs_early_costs_no_accuracy():
    whole = [pair for row in replay.load() for pair in row]
    short = [replay.planted(pair, False, 1.0, True) for pair in whole]
    both = [(a, b) for a, b in zip(whole, short, strict=True) if a != b]
    assert len(both) > 200

    def noise(timings):
        changes = [read_pair(pair).steady.change for pair in timings]
        return math.sqrt(np.mean(np.square(changes)))

    assert noise(b for _, b in both) < min(0.025, 1.1 * noise(a for a, _ in both))


def test_only_history_or_an_untouched_trace_lets_one_pair_clear_a_row():
    def on_one_pair(ratio=1.0, **known):
        rows = settle_many(300, ratio, known=known, **BARE)
        return rows.share(lambda row: len(row.changes) == 1)

    steady = Variance(0.014**2, 12)
    assert on_one_pair() == 0
    assert on_one_pair(past=steady) >= 0.95
    assert on_one_pair(untouched=True) >= 0.95
    assert on_one_pair(1.1, past=steady) <= 0.02


def test_an_untouched_row_whose_pair_disagrees_is_judged_in_full():
    slower = settle_many(150, 1.2, known={"untouched": True}, **BARE)
    assert slower.called(Verdict.WORSENED) == 1


def test_a_row_that_earlier_runs_found_steady_takes_fewer_pairs_and_a_wild_one_more():
    def taken(**known):
        return settle_many(20, 1.4, benchmarks=20, known=known).pairs

    assert taken(past=Variance(0.015**2, 12)) == 2 < taken() < taken(past=Variance(0.5**2, 12))


@pytest.mark.parametrize("gap", [1.15, 2.3])
@pytest.mark.parametrize(("two_speed", "steady"), [(1, 0), (2, 8), (20, 0)])
def test_processes_of_two_speeds_raise_few_alarms(gap, two_speed, steady):
    noise = [lambda dice: dice.choice([0, math.log(gap)])] * two_speed + [0.01] * steady
    runs = 200 if two_speed < 20 else 40
    same = settle_many(
        runs * len(noise), benchmarks=len(noise), noise=noise, slices=1, jitter=0.003
    )
    assert same.alarmed <= 0.03


def test_recorded_rows_of_two_speeds_raise_few_alarms():
    dice = random.Random(0)

    def stream(ratios):
        while True:
            ratio = dice.choice(ratios) ** dice.choice([-1, 1])
            yield next(pairs(ratio, seed=dice.random(), noise=0, **BARE))

    runs = [replay.settle_suite(map(stream, TWO_SPEEDS)) for _ in range(200)]
    assert replay.Runs(1, runs).alarmed <= 0.03


@pytest.mark.parametrize(("threshold", "noise"), [(1, 0.002), (2, 0.005), (20, 0.05)])
def test_other_thresholds_keep_their_meaning(threshold, noise):
    options = {"threshold": threshold, "noise": noise, "jitter": noise}
    same, slower = settle_many(100, **options), settle_many(100, 1 + threshold / 50, **options)
    assert same.called(Verdict.UNCHANGED) >= 0.97
    assert same.called(Verdict.WORSENED) == same.called(Verdict.IMPROVED) == 0
    assert slower.called(Verdict.WORSENED) >= 0.95


@pytest.mark.parametrize("deviation", [0.01, 0.12])
def test_the_change_called_detectable_is_found(deviation):
    ratio = math.exp(rule.detectable(deviation, 150))
    options = {"threshold": 0.1, "noise": deviation / math.sqrt(2), **BARE}
    assert settle_many(150, ratio, **options).called(Verdict.WORSENED) >= 0.8
    assert settle_many(50, math.sqrt(ratio), **options).called(Verdict.WORSENED) <= 0.5


def test_the_prior_recovers_the_distribution_of_the_variances_and_is_weak_on_few():
    dice = np.random.default_rng(0)
    variances = 0.03**2 * 4 / dice.chisquare(4, 100_000)
    estimates = [Variance(value, 1) for value in variances * dice.chisquare(1, len(variances))]
    prior = fit_prior(estimates, most_df=10)
    assert (math.sqrt(prior.value), prior.df) == pytest.approx((0.03, 4), rel=0.15)
    assert fit_prior([Variance(1, 1)] * 5, most_df=10).df < 3
