import random
from dataclasses import replace

import pytest

from benchduet.errors import BenchduetError
from benchduet.judge.merge import merge_reports
from benchduet.model import Reach, Report, Row, Shard, Side, Status, Verdict
from benchduet.run.shards import split

IDS = [f"test_{n}" for n in range(149)]


@pytest.mark.parametrize("count", [1, 8, 200])
def test_shards_hold_each_benchmark_once_whatever_order_they_collect_in(count):
    shuffled = random.Random(0).sample
    parts = [split(shuffled(IDS, 149), i + 1, count, {"test_3": 9.0}) for i in range(count)]
    assert sorted(id for ids, _ in parts for id in ids) == sorted(IDS)
    assert len({(shard.split, shard.total) for _, shard in parts}) == 1


def test_stored_durations_balance_the_shards():
    draw = random.Random(1)
    durations = {id: draw.uniform(5, 60) if n % 3 == 0 else 0.5 for n, id in enumerate(IDS)}
    loads = [sum(durations[id] for id in split(IDS, i + 1, 8, durations)[0]) for i in range(8)]
    assert max(loads) < 1.05 * sum(loads) / 8


def test_without_durations_the_shares_are_even_and_in_order():
    ids, shard = split(IDS, 2, 8, {"test_1": float("nan"), "gone": 5.0})
    assert len(ids) in (18, 19)
    assert ids == sorted(ids, key=IDS.index)
    assert shard.split != split(IDS, 2, 8, {"test_1": 50.0, "test_2": 1.0})[1].split


def test_a_shard_beyond_the_count_is_refused():
    with pytest.raises(BenchduetError, match="no shard 9 of 8"):
        split(IDS, 9, 8, {})


def part(index, verdict=Verdict.UNCHANGED, **fields):
    id = f"test_{index}"
    report = Report(
        title="CPU",
        notices=("Common.",),
        benchmarks=(Row(id=id, name=id, verdict=verdict),),
        base=Side(label="main", commit="a" * 40),
        head=Side(label="HEAD", commit="b" * 40),
        started="2026-01-01T00:00:00Z",
        command=("benchduet", "run", "bench"),
        shard=Shard(index=index, count=3, total=3, split="s"),
        reach=Reach(functions=(f"a.py::f{index}",), rows={id: (0,)}),
    )
    return replace(report, **fields)


def test_shards_become_one_report():
    merged = merge_reports([part(3), part(1), part(2, Verdict.WORSENED)])
    assert [row.id for row in merged.benchmarks] == ["test_1", "test_2", "test_3"]
    assert (merged.status, merged.notices, merged.shard) == (Status.WARNING, ("Common.",), None)
    assert merged.command == ("benchduet", "run", "bench")
    assert [merged.reach.functions[i] for i in merged.reach.rows["test_3"]] == ["a.py::f3"]
    assert merge_reports([merged]) is merged


def test_a_missing_shard_is_said_and_is_never_ok():
    merged = merge_reports([part(1), part(3)])
    assert merged.status is Status.INCONCLUSIVE
    assert "Shard 2 of 3 is missing" in merged.notices[0]
    assert "Shards 1, 3 of 3 are missing" in merge_reports([part(2)]).notices[0]


def test_an_absurd_count_of_shards_gives_a_short_notice():
    notice = merge_reports([part(1, shard=Shard(index=1, count=10**12))]).notices[0]
    assert "and more" in notice
    assert len(notice) < 250


def test_of_a_repeated_shard_the_latest_counts():
    again = part(2, started="2026-01-02T00:00:00Z")
    merged = merge_reports([again, part(1), part(2, Verdict.FAILED), part(3)])
    assert merged.status is Status.OK
    assert "Shard 2 of 3 is repeated" in merged.notices[0]


def test_a_shard_from_another_commit_is_left_out():
    stranger = part(1, Verdict.WORSENED, head=Side(label="HEAD", commit="c" * 40))
    merged = merge_reports([stranger, part(2), part(3)])
    assert merged.status is Status.INCONCLUSIVE
    assert len(merged.benchmarks) == 2
    assert any("another commit" in notice and "cccccccccc" in notice for notice in merged.notices)


def test_shards_that_split_differently_are_never_ok():
    other = part(3, shard=Shard(index=3, count=3, total=3, split="t"))
    merged = merge_reports([part(1), part(2), other])
    assert merged.status is Status.INCONCLUSIVE
    assert "split the suite differently" in merged.notices[0]


def test_a_shard_that_could_not_be_built_fails_the_whole():
    broken = Report(title="CPU", error="The build failed.")
    merged = merge_reports([broken, part(1), part(2)])
    assert (merged.status, merged.error) == (Status.FAIL, "The build failed.")
    assert len(merged.benchmarks) == 2


def test_reports_of_two_devices_are_refused():
    with pytest.raises(BenchduetError, match="different devices"):
        merge_reports([part(1), part(2, device="cuda")])


def test_jobs_that_all_found_nothing_to_measure_merge_quietly():
    row = Row(id="a", name="a", verdict=Verdict.SKIPPED, unaffected=True)
    merged = merge_reports([part(n, shard=None, benchmarks=(row,)) for n in (1, 2, 3)])
    assert (merged.status, merged.benchmarks, merged.notices) == (Status.OK, (row,), ("Common.",))


def test_separate_runs_are_merged_with_a_caution():
    rows = [Row(id=id, name=id, verdict=Verdict.UNCHANGED, ratio=1.0) for id in "ab"]
    merged = merge_reports([part(1, shard=None, benchmarks=(row,)) for row in rows])
    assert len(merged.benchmarks) == 2
    assert "false alarm" in merged.notices[0]
