"""Many small changes are one finding."""

import math
import random
from dataclasses import replace

import pytest

from benchduet.judge.gate import status_of, trips_gate
from benchduet.judge.merge import merge_reports
from benchduet.judge.overall import judge_overall
from benchduet.model import Report, Row, Shard, Status, Verdict


def suite(ratio, *, rows=30, pairs=4, shared=0.004, seed=0):
    """`shared` is the noise that falls on all the rows of a pair."""
    dice = random.Random(seed)
    shifts = [dice.gauss(0, shared) for _ in range(pairs)]

    def row(number):
        changes = [math.log(ratio) + shift + dice.gauss(0, 0.015) for shift in shifts]
        return Row(
            id=f"t.py::{number}",
            name=str(number),
            verdict=Verdict.UNCHANGED,
            ratio=math.exp(sum(changes) / pairs),
            standard_error=0.016 / math.sqrt(pairs),
            pairs=tuple(map(math.exp, changes)),
        )

    return [row(number) for number in range(rows)]


@pytest.mark.parametrize(
    ("ratio", "pairs", "verdict"),
    [
        (1.03, 4, Verdict.WORSENED),
        (1 / 1.03, 4, Verdict.IMPROVED),
        (1.03, 1, Verdict.INCONCLUSIVE),
        (1, 1, Verdict.UNCHANGED),
    ],
)
def test_thirty_rows_are_judged_together(ratio, pairs, verdict):
    overall = judge_overall(suite(ratio, pairs=pairs), 2)
    assert overall.verdict is verdict
    assert overall.interval[0] < ratio < overall.interval[1]


@pytest.mark.parametrize("shared", [0.01, 0.02])
def test_noise_that_falls_on_a_whole_process_is_no_finding(shared):
    verdicts = [judge_overall(suite(1, shared=shared, seed=n), 2).verdict for n in range(300)]
    assert sum(each in (Verdict.WORSENED, Verdict.IMPROVED) for each in verdicts) <= 6


def test_rows_that_are_all_hundreds_of_times_slower_are_so_overall():
    rows = [replace(row, verdict=Verdict.WORSENED) for row in suite(650, rows=2, pairs=2)]
    assert judge_overall(rows, 2).verdict is Verdict.WORSENED


def test_twice_the_threshold_is_seldom_called_unchanged():
    suites = (suite(1.04, rows=5, pairs=2, shared=0.006, seed=n) for n in range(300))
    assert sum(judge_overall(rows, 2).verdict is Verdict.UNCHANGED for rows in suites) <= 6


def test_untouched_rows_need_no_more_pairs_unless_together_they_disagree():
    def verdict(ratio):
        rows = suite(ratio, rows=3, pairs=1, shared=0)
        return judge_overall([replace(row, untouched=True) for row in rows], 2).verdict

    assert (verdict(1), verdict(1.04)) == (Verdict.UNCHANGED, Verdict.INCONCLUSIVE)


def test_rows_that_were_not_compared_give_none():
    assert judge_overall([Row(id="a", name="a", verdict=Verdict.NEW)], 2) is None


@pytest.mark.parametrize("gate", [False, True])
def test_it_counts_for_the_status_and_the_gate_only_on_request(gate):
    rows = suite(1.03)
    report = Report(title="", benchmarks=tuple(rows), overall=judge_overall(rows, 2, gate))
    assert (status_of(report) is Status.WARNING, trips_gate(report)) == (gate, gate)


def test_merged_shards_are_judged_as_a_whole():
    rows = [*suite(1.06)[:15], *suite(1)[15:]]
    whole = Report(title="")
    shards = [
        replace(whole, benchmarks=own, overall=judge_overall(own, 2), shard=Shard(index=n, count=2))
        for n, own in enumerate((tuple(rows[:15]), tuple(rows[15:])), 1)
    ]
    assert merge_reports(shards).overall.ratio == pytest.approx(1.03, abs=0.005)
