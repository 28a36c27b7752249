import lzma
import math
import random
from collections import Counter
from dataclasses import replace
from pathlib import Path

import pytest

from benchduet.config import Override, Settings
from benchduet.formats.results import decode_result
from benchduet.judge.saved.classic import as_classic
from benchduet.judge.saved.files import compare_results
from saved import entry, result

DATA = Path(__file__).parents[1] / "data"


def recorded(name):
    return decode_result(lzma.decompress((DATA / f"{name}.json.xz").read_bytes()), name, name)


def compare(base, head, settings=None, **options):
    sides = [side if isinstance(side, list) else [side] for side in (base, head)]
    return compare_results(*sides, settings or Settings(), **options)


def suite(factors, **about):
    entries = [entry(f"t.py::test[{at}]", 0.001 * it) for at, it in enumerate(factors)]
    return result(*entries, **about)


def verdicts(report):
    return Counter(row.verdict.value for row in report.benchmarks)


def test_recorded_runs_of_identical_code_flag_nothing_where_the_classic_rule_flags_66():
    report = compare(recorded("identical-first"), recorded("identical-second"))
    assert verdicts(report) == {"inconclusive": 95}
    assert "weak evidence" in report.notices[0] and "`benchduet run`" in report.notices[0]
    assert verdicts(as_classic(report)) == {"improved": 41, "worsened": 25, "unchanged": 29}


def test_nearly_any_recorded_benchmark_is_found_when_made_four_times_slower():
    first, second = recorded("identical-first"), recorded("identical-second")
    found = 0
    for at, row in enumerate(second.benchmarks):
        times = {
            it: 4 * getattr(row.timing, it) for it in ("min", "max", "mean", "median", "stddev")
        }
        rows = list(second.benchmarks)
        rows[at] = replace(row, timing=replace(row.timing, **times))
        report = compare(first, replace(second, benchmarks=tuple(rows)))
        found += report.benchmarks[at].verdict == "worsened"
    assert found >= 94


@pytest.mark.parametrize(
    ("factor", "verdict"),
    [(2, "worsened"), (1.1, "worsened"), (0.5, "improved"), (1.02, "unchanged"), (1, "unchanged")],
)
def test_with_few_rows_drift_is_assumed_to_be_within_the_threshold(factor, verdict):
    (row,) = compare(suite([1]), suite([factor])).benchmarks
    assert (row.verdict, row.ratio) == (verdict, pytest.approx(factor))
    assert row.interval[0] < factor / 1.05 and row.interval[1] > factor * 1.05


def test_a_large_common_shift_still_counts_and_is_pointed_out():
    report = compare(suite([1] * 40), suite([2] * 40))
    assert verdicts(report) == {"worsened": 40} and "moved together" in report.notices[1]


def test_half_of_the_rows_changing_is_not_taken_for_drift():
    report = compare(suite([1] * 40), suite([1, 2] * 20))
    assert verdicts(report) == {"worsened": 20, "unchanged": 20}


def test_a_change_far_beyond_any_drift_is_found_though_every_row_changed():
    chance = random.Random(3)
    factors = [4.4, 1 / 4.4, *(math.exp(chance.uniform(-0.9, 0.9)) for _ in range(54))]
    found = [row.verdict for row in compare(suite([1] * 56), suite(factors)).benchmarks]
    assert found[:2] == ["worsened", "improved"] and set(found[2:]) == {"inconclusive"}


@pytest.mark.parametrize("stalls", [1, 2])
def test_stalls_are_not_a_finding(stalls):
    stalled = result(entry(samples=[0.00103] * (20 - stalls) + [0.4] * stalls))
    for sides in ((result(entry()), stalled), (stalled, result(entry()))):
        assert verdicts(compare(*sides)) == {"inconclusive": 1}


def test_a_pause_is_noticed_in_a_file_that_holds_only_the_mean_and_the_maximum():
    base = result(entry() | {"stats": {"mean": 0.03}})
    head = result(entry() | {"stats": {"mean": 0.014, "max": 0.4}})
    assert verdicts(compare(base, head)) == {"inconclusive": 1}


def test_a_cost_on_every_twentieth_call_is_a_finding():
    head = result(entry(samples=([0.001] * 19 + [0.021]) * 100))
    (row,) = compare(result(entry(samples=[0.001] * 2000)), head).benchmarks
    assert row.verdict == "worsened" and "slowest rounds" in row.notes[0]


def test_under_three_rounds_give_no_verdict():
    (row,) = compare(result(entry()), result(entry(samples=[0.004, 0.004]))).benchmarks
    assert row.verdict == "inconclusive" and "under 3 rounds" in row.notes[0]


def test_different_processors_give_no_verdict_but_a_different_spelling_does():
    report = compare(suite([1], cpu="Chip 1"), suite([2], cpu="Chip 2"))
    assert verdicts(report) == {"inconclusive": 1}
    assert "`Chip 1`" in report.notices[0] and "`Chip 2`" in report.notices[0]
    same = compare(suite([1], cpu="Chip(R) 1 @ 2.4GHz"), suite([2], cpu="Chip 1"))
    assert verdicts(same) == {"worsened": 1}


def test_the_same_commit_and_nothing_in_common_are_said():
    base = result(entry("t.py::old"), commit="c" * 40)
    report = compare(base, result(entry("t.py::new"), commit="c" * 40))
    assert (verdicts(report), report.status) == ({"new": 1, "removed": 1}, "inconclusive")
    assert "in common" in report.notices[0] and "same commit" in report.notices[1]


def test_a_row_has_its_own_threshold():
    settings = Settings(override=(Override(match="test[1]", threshold=50),))
    report = compare(suite([1, 1]), suite([1.3, 1.3]), settings)
    assert [(row.verdict, row.threshold) for row in report.benchmarks] == [
        ("worsened", 5),
        ("unchanged", 50),
    ]


def runs(chance, noise, factors, count=4):
    return [suite([it * chance.lognormvariate(0, noise) for it in factors]) for _ in range(count)]


def test_folders_measure_the_drift():
    chance = random.Random(1)
    steady = compare(runs(chance, 0.005, [1]), runs(chance, 0.005, [1.07]))
    assert verdicts(steady) == {"worsened": 1} and "4 of the base" in steady.notices[0]
    unsteady = compare(runs(chance, 0.3, [1]), runs(chance, 0.3, [1.2]))
    assert verdicts(unsteady) == {"inconclusive": 1}


@pytest.mark.parametrize("count", [1, 3])
def test_simulated_identical_code_is_rarely_flagged_and_intervals_hold(count):
    chance = random.Random(count)
    alarms = held = 0
    for _ in range(60):
        report = compare(*(runs(chance, 0.08, [1] * 20, count) for _ in range(2)))
        alarms += bool(verdicts(report).keys() & {"worsened", "improved"})
        held += sum(row.interval[0] <= 1 <= row.interval[1] for row in report.benchmarks)
    assert alarms <= 3 and held >= 0.93 * 60 * 20


def test_a_folders_runs_of_older_commits_are_left_out():
    base = [suite([5], commit="a" * 40), suite([1], commit="b" * 40)]
    report = compare(base, suite([1]))
    assert verdicts(report) == {"unchanged": 1} and report.base.commit == "b" * 40
    assert "1 were left out" in report.notices[-1]


def test_an_address_does_not_split_a_folders_runs():
    def folder(seconds, *addresses):
        return [result(entry(f"t.py::f[<g at 0x{it}>]", seconds)) for it in addresses]

    report = compare(folder(1, "1111111", "2222222"), folder(2, "3333333", "4444444"))
    assert verdicts(report) == {"worsened": 1} and report.benchmarks[0].head.rounds == 40


@pytest.mark.parametrize(
    ("factor", "verdict"),
    [(1.052, "unchanged"), (1.053, "worsened"), (1 / 1.05, "unchanged"), (0.952, "improved")],
)
def test_the_classic_rule_measures_the_change_in_operations(factor, verdict):
    report = compare(suite([1], cpu="One"), suite([factor], cpu="Other"), classic=True)
    assert (report.method, report.benchmarks[0].verdict) == ("classic", verdict)


@pytest.mark.parametrize(
    ("metric", "higher", "verdict"),
    [("max", False, "worsened"), ("max", True, "improved"), ("min", False, "unchanged")],
)
def test_another_metric_is_judged_in_its_direction(metric, higher, verdict):
    base, head = result(entry()), result(entry(max=0.5))
    report = compare(base, head, metric=metric, higher_is_better=higher)
    assert (report.metric, report.higher_is_better) == (metric, higher)
    assert (report.method, report.benchmarks[0].verdict) == ("classic", verdict)


@pytest.mark.parametrize("count", [1, 3])
@pytest.mark.parametrize("factor", [1.03, 1.046, 1.05, 1.052, 1.06, 1.102, 1.104, 2])
def test_swapping_the_sides_mirrors_the_verdict(factor, count):
    fast, slow = [suite([1])] * count, [suite([factor])] * count
    (forth,), (back,) = compare(fast, slow).benchmarks, compare(slow, fast).benchmarks
    assert back.verdict == ("improved" if forth.verdict == "worsened" else forth.verdict)
    assert (forth.verdict == "worsened") == (factor > 1.05)
    assert [1 / end for end in reversed(back.interval)] == pytest.approx(forth.interval)


@pytest.mark.parametrize("classic", [False, True])
@pytest.mark.parametrize(
    ("head", "status"),
    [
        ([suite([1], commit="a" * 40), suite([1], commit="b" * 40)], "ok"),
        ([suite([9], cpu="Other"), suite([1])], "inconclusive"),
        (result(entry("t.py::test[0]"), entry("")), "inconclusive"),
        (result(entry("t.py::test[0]"), when="last week"), "ok"),
    ],
    ids=["an older commit", "another machine", "a nameless entry", "a date"],
)
def test_the_status_is_not_ok_where_measurements_were_left_out(head, status, classic):
    report = compare(suite([1]), head, classic=classic)
    assert verdicts(report) == {"unchanged": 1} and "left out" in " ".join(report.notices)
    assert (report.status, report.incomplete) == (status, status != "ok")


def test_the_status_is_not_ok_where_ids_were_too_ambiguous_to_match():
    base = result(entry("t.py::kept"), entry("a/x.py::f"), entry("b/x.py::f"))
    report = compare(base, result(entry("t.py::kept"), entry("c/x.py::f")))
    assert report.status == "inconclusive" and "ambiguous" in report.notices[0]
