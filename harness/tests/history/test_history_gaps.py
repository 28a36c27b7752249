"""Steps that no single benchmark's ratio shows: across missing runs, and of the whole suite."""

import random
from dataclasses import replace

import pytest

from benchduet.model import Overall, Row, Shard, Verdict
from histories import commit, history_of, noisy, paired, side, single

DOUBLED = [1] * 12 + [2] * 12
NAMES = [f"test_{n}" for n in range(30)]


def chain(levels, missing=(), cpu=lambda n: "Alpha", times=None):
    seconds = noisy(
        [level * (1.5 if cpu(n) == "Beta" else 1) for n, level in enumerate(times or levels)]
    )
    return [
        paired(
            side(n - 1, cpu(n)), side(n, cpu(n)), {"test_a": levels[n] / levels[n - 1]}, seconds[n]
        )
        for n in range(1, len(levels))
        if n not in missing
    ]


@pytest.mark.parametrize("cpu", [lambda n: "Alpha", lambda n: "Beta" if n % 3 == 1 else "Alpha"])
@pytest.mark.parametrize("missing", [(12,), (11, 12, 13), (5, 12, 20)])
def test_a_step_across_missing_runs_names_their_range(missing, cpu):
    history = history_of(chain(DOUBLED, missing, cpu))
    [change] = history.changes
    before, after = (10, 13) if 11 in missing else (11, 12)
    assert (change.before, change.after) == (commit(before), commit(after))
    assert change.bisect.endswith(f"--good {commit(before)} --bad {commit(after)}")
    assert change.ratio == pytest.approx(2, rel=0.03) and not history.creep
    assert history.tracks[0].levels[-1] == pytest.approx(0.693, abs=0.03)


@pytest.mark.parametrize("missing", [(), (5,), (10,), (13,)])
def test_times_that_move_where_every_commit_was_cleared_are_no_step(missing):
    assert not history_of(chain([1] * 24, missing, times=DOUBLED)).changes


def test_a_new_machine_after_a_gap_is_no_step():
    assert not history_of(chain([1] * 24, (12,), lambda n: "Alpha" if n < 12 else "Beta")).changes


def test_a_measured_step_beside_a_gap_is_one_step():
    reports = chain(DOUBLED, (13,), times=[1] * 12 + [2] + [1.8] * 11)
    assert [change.commit for change in history_of(reports).changes] == [commit(12)]


def suite(step, names=NAMES, **fields):
    rng = random.Random(1)
    true = {n: step if n == 12 else 1 for n in range(1, 24)}
    ratios = {n: {name: it * rng.gauss(1, 0.003) for name in names} for n, it in true.items()}
    return [paired(n - 1, n, ratios[n], 1e-3 * (step if n >= 12 else 1), **fields) for n in true]


def unpaired(step, names=lambda n: NAMES):
    rng = random.Random(1)
    levels = [1] * 12 + [step] * 12
    return [
        single(side(n), {name: it * len(name) ** 4 * rng.gauss(1, 0.02) for name in names(n)})
        for n, it in enumerate(levels)
    ]


def in_shards(step):
    parts = [suite(step, NAMES[n::2], shard=Shard(index=n + 1, count=2)) for n in range(2)]
    return parts[0] + parts[1]


def with_a_gap(step):
    return [it for it in suite(step) if it.head.commit != commit(12)]


@pytest.mark.parametrize("runs", [suite, unpaired, in_shards, with_a_gap])
def test_a_small_step_of_every_benchmark_is_a_step_of_the_suite(runs):
    history = history_of(runs(1.04))
    [change] = history.overall_changes
    assert (change.before, change.commit, change.worse) == (commit(11), commit(12), True)
    assert change.ratio == pytest.approx(1.04, abs=0.005) and not history.overall_creep
    still = history_of(runs(1))
    assert not still.overall_changes and not still.overall_creep


def test_a_runs_own_overall_verdict_counts():
    reports = suite(1.025)
    assert not history_of(reports).overall_changes
    overall = Overall(ratio=1.025, interval=(1.021, 1.029), verdict=Verdict.WORSENED)
    reports[11] = replace(reports[11], overall=overall)
    assert [it.commit for it in history_of(reports).overall_changes] == [commit(12)]


def test_benchmarks_that_come_and_go_do_not_move_the_suite():
    history = history_of(unpaired(1, lambda n: NAMES[:10] if n < 12 else NAMES[5:]))
    assert history.overall and not history.overall_changes and not history.overall_creep


def test_benchmarks_that_were_left_out_as_unaffected_count_as_unchanged():
    rest = [Row(id=it, name=it, verdict=Verdict.SKIPPED, unaffected=True) for it in NAMES[3:]]
    reports = [replace(it, benchmarks=(*it.benchmarks, *rest)) for it in suite(2, NAMES[:3])]
    [change] = history_of(reports).overall_changes
    assert change.ratio == pytest.approx(2**0.1, abs=0.002)


def test_one_small_change_of_every_benchmark_is_no_creep_and_stays_in_each_chart():
    def ratios(n):
        values = noisy([1.04 if n == 12 else 1] * 30, seed=n, noise=0.003)
        return {f"test_{k}": it for k, it in enumerate(values)}

    history = history_of([paired(n - 1, n, ratios(n)) for n in range(24)])
    assert (len(history.overall_changes), history.changes, history.creep) == (1, (), ())
    assert [it.levels[-1] for it in history.tracks] == pytest.approx([0.04] * 30, abs=0.015)
