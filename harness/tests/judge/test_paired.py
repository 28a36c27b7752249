"""What the judge makes of particular pairs: stalls, rare costs, drift, odd timings."""

import math
import statistics

import pytest

from benchduet.judge.paired import judge_pairs, slices_suffice, summarise
from benchduet.judge.rule import LOOKS, Criteria, Prior
from benchduet.model import PairTiming, Verdict
from simulated import settle, settle_many, take


def judge(pairs, threshold=5, benchmarks=150, final=False, **known):
    criteria = Criteria(threshold=threshold, tests=benchmarks)
    return judge_pairs(pairs, criteria, Prior(**known), final=final)


def ratio_of(judgement):
    return math.exp(judgement.estimate.change)


def exact(*ratios, slices=16):
    return [PairTiming(calls=9, base=(1.0,) * slices, head=(ratio,) * slices) for ratio in ratios]


def test_two_well_sampled_pairs_usually_settle_identical_code():
    same = settle_many(150, noise=0.008, jitter=0.03, slices=40)
    assert same.share(lambda row: len(row.changes) == 2) >= 0.9


@pytest.mark.parametrize(("ratio", "most"), [(2, 6), (10, 4), (0.5, 6), (1000, 3)])
def test_a_change_too_large_to_miss_takes_only_the_pairs_that_rule_out_two_speeds(ratio, most):
    found = settle(ratio)
    assert found.verdict is (Verdict.WORSENED if ratio > 1 else Verdict.IMPROVED)
    assert 2 <= len(found.changes) <= most
    assert found.estimate.interval[0] < ratio < found.estimate.interval[1]


@pytest.mark.parametrize("ratio", [1.3, 3, 0.4])
def test_one_odd_process_is_no_finding(ratio):
    pairs = exact(ratio, *[1] * (LOOKS[-1] - 1))
    verdicts = [judge(pairs[:count], benchmarks=1).verdict for count in range(1, LOOKS[-1] + 1)]
    assert not {Verdict.WORSENED, Verdict.IMPROVED} & set(verdicts)


@pytest.mark.parametrize("stalled", ["base", "head"])
@pytest.mark.parametrize("slices", [3, 12])
def test_one_stall_costs_a_pair_or_two_and_no_verdict(stalled, slices):
    found = settle(slices=slices, shape=lambda *at: 50 if at == (stalled, 0, 1) else 1)
    assert found.verdict is Verdict.UNCHANGED
    assert 2 <= len(found.changes) <= 6
    assert ratio_of(found) == pytest.approx(1, abs=0.04)


@pytest.mark.parametrize(
    ("slices", "calls", "cost"), [(20, 1, 3), (20, 1, 20), (60, 1, 3), (9, 4, 3)]
)
def test_a_cost_on_every_20th_call_is_real(slices, calls, cost):
    def shape(side, pair, index):
        hits = (index + 1) * calls // 20 - index * calls // 20
        return 1 + (side == "head") * cost * hits / calls

    truth = sum(shape("head", 0, index) for index in range(slices)) / slices
    found = settle_many(30, slices=slices, calls=calls, shape=shape)
    assert found.called(Verdict.WORSENED) == 1
    assert statistics.fmean(ratio_of(row) for row in found.runs[0]) == pytest.approx(
        truth, rel=0.01
    )


def test_a_rare_cost_is_named_and_its_removal_is_an_improvement():
    found = settle(slices=20, shape=lambda side, _, i: 9 if (side, i) == ("base", 7) else 1)
    assert found.verdict is Verdict.IMPROVED
    assert "the base has a cost that comes now and then" in found.notes[0].text


@pytest.mark.parametrize("head_slice", [7, 12])
def test_a_rare_cost_on_both_sides_is_no_change(head_slice):
    dear = {("base", 7), ("head", head_slice)}
    found = settle_many(30, slices=20, shape=lambda side, _, i: 5 if (side, i) in dear else 1)
    assert found.called(Verdict.UNCHANGED) == 1


def test_a_row_is_not_cleared_while_a_slow_slice_may_be_real():
    pairs = take(1, slices=20, shape=lambda *at: 9 if at == ("head", 0, 7) else 1)
    assert judge(pairs, untouched=True).verdict is None
    cut_short = judge(pairs, untouched=True, final=True)
    assert cut_short.verdict is Verdict.INCONCLUSIVE
    assert "a stall or a cost that comes back" in cut_short.notes[0].text


@pytest.mark.parametrize(("slices", "pairs"), [(1, 5), (2, 4), (3, 3)])
def test_slow_calls_are_judged_from_very_few_slices(slices, pairs):
    same, slower = (settle_many(40, ratio, slices=slices, calls=1) for ratio in (1, 1.2))
    assert same.called(Verdict.UNCHANGED) == 1
    assert same.pairs < pairs + 0.5
    assert slower.called(Verdict.WORSENED) == 1


def test_swapping_the_sides_mirrors_the_verdict():
    pairs = take(24, 1.12, jitter=0.1)
    swapped = [PairTiming(calls=p.calls, base=p.head, head=p.base) for p in pairs]
    one, other = judge(pairs), judge(swapped)
    assert (one.verdict, other.verdict) == (Verdict.WORSENED, Verdict.IMPROVED)
    assert ratio_of(one) == pytest.approx(1 / ratio_of(other), rel=1e-3)


def test_a_sure_change_within_the_threshold_is_unchanged():
    assert judge(exact(*[1.04] * 16)).verdict is Verdict.UNCHANGED
    assert judge(exact(*[1.06] * 16)).verdict is Verdict.WORSENED


def test_more_benchmarks_need_more_evidence():
    needed = [len(settle(1.07, benchmarks=count).changes) for count in (1, 150, 100_000)]
    assert needed[0] < needed[1] < needed[2]


def test_a_row_too_noisy_to_decide_is_given_up_with_the_reason_and_the_remedy():
    found = judge(exact(*[1.3, 1 / 1.3] * 4))
    assert found.verdict is Verdict.INCONCLUSIVE
    assert "varies by" in found.notes[0].text
    threshold = float(found.notes[0].text.split("a threshold of ")[1].split("%")[0])
    assert judge(exact(*[1.3, 1 / 1.3] * 4), threshold=threshold).verdict is Verdict.UNCHANGED


def test_there_is_always_a_verdict_at_the_cap_or_the_end():
    assert judge(exact(*[1.4, 0.9] * (LOOKS[-1] // 2))).verdict is not None
    for pairs in ([], exact(1.2)):
        assert judge(pairs).verdict is None
        assert judge(pairs, final=True).verdict is Verdict.INCONCLUSIVE
        assert "--budget" in judge(pairs, final=True).notes[0].text


def test_a_large_change_in_every_pair_is_likely_until_it_is_sure():
    assert judge(exact(100), final=True).likely
    assert judge(exact(1.2, 1.21)).likely
    assert not judge(exact(1.07, 1.08)).likely
    assert not judge(exact(1.6, 1)).likely
    assert not judge(exact(*[1.2] * 6)).likely


def test_there_is_no_interval_until_something_is_known_of_the_variance():
    assert judge(exact(1.01), untouched=True).estimate.interval is None
    assert judge(exact(1.01, 1)).estimate.interval[0] < 1


@pytest.mark.parametrize("slices", [3, 16])
def test_a_benchmark_that_drifts_in_every_process_is_called_unfit(slices):
    found = settle(slices=slices, shape=lambda side, pair, index: 1 + 3 * index / slices)
    assert "it drifts as it runs. Its last calls are" in found.notes[0].text
    assert "times slower" in found.notes[0].text


def test_a_drift_on_one_side_names_it():
    found = settle(shape=lambda side, pair, index: 1 + index * (side == "head"))
    assert "it drifts as it runs on the head" in found.notes[0].text


@pytest.mark.parametrize(
    "neighbour",
    [
        lambda side, pair, index: 1 + index / 4 * (pair == 0),
        lambda side, pair, index: 1 + (12 - index if pair % 2 else index) / 4,
        lambda side, pair, index: 2 if index > 7 else 1,
    ],
    ids=["once", "either way", "one step"],
)
def test_a_busy_neighbour_is_no_drift(neighbour):
    found = settle(shape=neighbour)
    assert (found.verdict, found.notes) == (Verdict.UNCHANGED, ())


@pytest.mark.parametrize("times", [(), (0.0,) * 9, (math.nan,) * 9, (math.inf,) * 9])
def test_a_side_without_time_gives_no_ratio(times):
    pairs = [PairTiming(calls=9, base=(1.0,) * 9, head=times)]
    found = judge(pairs)
    assert (found.verdict, found.estimate) == (Verdict.INCONCLUSIVE, None)
    assert not slices_suffice(pairs[0], threshold=5)
    assert 0 < summarise(pairs, "head").ops < math.inf


@pytest.mark.parametrize("times", [(0.0, 0.0, 1.0), (0.0, 1.0, 1.0), (1.0, 1.0, 0.0, 0.0)])
def test_a_coarse_clock_still_gives_a_ratio(times):
    pair = PairTiming(calls=1, base=times, head=times[::-1])
    assert ratio_of(judge([pair], final=True)) == pytest.approx(1)


def test_sampling_ends_early_only_once_the_ratio_is_precise():
    def suffice(threshold=5, **options):
        return slices_suffice(take(1, **options)[0], threshold=threshold)

    assert suffice(slices=12)
    assert suffice(slices=12, ratio=1.1)
    assert not suffice(slices=12, threshold=1)
    assert not suffice(slices=12, jitter=0.2)
    assert not suffice(slices=12, shape=lambda *at: 3 if at == ("head", 0, 4) else 1)


def test_the_two_sides_means_give_the_ratio_despite_a_stall():
    pairs = take(30, 1.2, shape=lambda *at: 100 if at == ("base", 0, 1) else 1)
    base, head = summarise(pairs, "base"), summarise(pairs, "head")
    assert head.mean / base.mean == pytest.approx(ratio_of(judge(pairs)))
    assert base.mean == pytest.approx(1e-4, rel=0.02)
    assert base.max > 50 * base.median
    assert (base.rounds, base.iterations, len(base.samples)) == (360, 10, 200)


@pytest.mark.parametrize("cost", [4, 21])
def test_a_rare_cost_is_found_whether_it_falls_once_or_twice_in_a_pair(cost):
    pairs = []
    for slices in [40, 25, 41, 44, 30, 42, 21, 45] * 4:
        head = tuple(cost if call % 20 == 19 else 1.0 for call in range(slices))
        pairs.append(PairTiming(calls=1, base=(1.0,) * slices, head=head))
        found = judge(pairs, benchmarks=10)
        if found.verdict:
            break
    assert found.verdict is Verdict.WORSENED
    assert ratio_of(found) == pytest.approx(1 + (cost - 1) / 20, rel=0.15)


@pytest.mark.parametrize(
    ("untouched", "final", "verdict"),
    [(False, False, None), (False, True, Verdict.INCONCLUSIVE), (True, False, Verdict.UNCHANGED)],
)
def test_edited_code_is_not_cleared_before_it_has_run_as_in_a_plain_run(untouched, final, verdict):
    given = exact(1, 1), Criteria(threshold=5), Prior(untouched=untouched)
    assert judge_pairs(*given).verdict is Verdict.UNCHANGED
    assert judge_pairs(*given, ran_as_plain=False, final=final).verdict is verdict
