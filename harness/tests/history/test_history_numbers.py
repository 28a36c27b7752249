"""Memory and metrics in the history, and what both sides of paired runs took alike."""

import shlex
from itertools import pairwise

import pytest

from benchduet.config import MetricRule, Settings
from benchduet.model import Verdict
from benchduet.render.console.listing import movement, render_terminal
from histories import (
    MIB,
    commit,
    history_of,
    noisy,
    paired,
    side,
    single,
    with_memory,
    with_metric,
    with_rows,
)

STILL = {"test_a": 1.0}


def chain(add, levels, **fields):
    ends = enumerate(pairwise(levels))
    return [add(paired(n, n + 1, STILL), old, new, **fields) for n, (old, new) in ends]


def plain(add, levels, **fields):
    return [add(single(side(n), STILL), it, it, **fields) for n, it in enumerate(levels)]


@pytest.mark.parametrize("runs", [chain, plain])
def test_memory_steps_at_its_commit(runs):
    history = history_of(runs(with_memory, [10] * 6 + [13] * 6))
    [change] = history.changes
    assert (change.commit, change.metric, change.worse) == (commit(6), "memory", True)
    assert (change.old, change.new, change.ratio) == (10 * MIB, 13 * MIB, 1.3)
    assert "--metric=memory" in shlex.split(change.bisect)
    assert "up 30%  test_a  memory, 10" in render_terminal(history)
    assert not history.creep


@pytest.mark.parametrize("levels", [[0.1] * 6 + [0.9] * 6, [100] * 6 + [107] * 6])
@pytest.mark.parametrize("runs", [chain, plain])
def test_memory_needs_as_much_as_a_run_asks_for(runs, levels):
    history = history_of(runs(with_memory, levels))
    assert not history.changes and not history.creep


@pytest.mark.parametrize("add", [with_memory, with_metric])
@pytest.mark.parametrize("runs", [chain, plain])
def test_numbers_creep(runs, add):
    history = history_of(runs(add, [50 * 1.02 ** min(max(n - 6, 0), 10) for n in range(22)]))
    [creep] = history.creep
    assert (creep.ratio, creep.worse) == (pytest.approx(1.22, abs=0.03), True)
    assert not history.changes


@pytest.mark.parametrize(
    ("old", "new", "better", "words", "worse"),
    [
        (0, 3, "lower", "up in queries, 0 to 3", True),
        (-2, 2, "higher", "up in queries, -2 to 2", False),
        (900, 600, "higher", "down 33% in queries, 900 to 600", True),
    ],
)
@pytest.mark.parametrize("runs", [chain, plain])
def test_a_row_with_a_metric_and_no_time_steps(runs, old, new, better, words, worse):
    reports = runs(with_metric, [old] * 5 + [new] * 5, timed=False, better=better)
    [change] = history_of(reports).changes
    assert (change.commit, movement(change), change.worse) == (commit(5), words, worse)


def test_a_metrics_setting_gives_its_threshold_and_direction():
    def changes(**rule):
        settings = Settings(metric=(MetricRule(**{"name": "queries", "better": "higher", **rule}),))
        return [it.worse for it in history_of(chain(with_metric, [10, 12]), None, settings).changes]

    assert (changes(), changes(threshold=30), changes(name="test_a")) == ([False], [], [True])


def test_memory_that_grew_between_two_paired_runs_is_a_step_to_bisect():
    sizes = {n: 10 if n < 25 else 20 for n in range(0, 60, 10)}
    reports = [with_memory(paired(n - 1, n, STILL), size, size) for n, size in sizes.items()]
    [change] = history_of(reports).changes
    assert change.bisect.endswith(f"--good {commit(20)} --bad {commit(29)}") and change.ratio == 2


def nightly(paces, version, ratios=None, cpu=lambda n: "Alpha"):
    def run(n, pace):
        packages = {"torch": version(n), "numpy": "2.0"}
        base, head = (side(n + it, cpu(n), packages=packages) for it in (0, 1))
        ratio = (ratios or {}).get(n, 1.0)
        return paired(base, head, {"test_a": ratio}, seconds=pace, suite=("benchmarks",))

    return [run(n, pace) for n, pace in enumerate(noisy(paces, noise=0.03))]


def each_night(n):
    return f"2.9.0.dev{n}"


def once(n):
    return each_night(11 if n < 12 else 12)


DOUBLED = [1] * 12 + [2] * 12


@pytest.mark.parametrize("version", [once, each_night])
def test_a_dependency_that_slows_both_sides_is_a_step_with_a_run_to_confirm_it(version):
    history = history_of(nightly(DOUBLED, version))
    [change] = history.changes
    assert (change.commit, change.after, change.bisect) == (None, commit(13), None)
    assert change.dependencies == {"torch": ("2.9.0.dev11", "2.9.0.dev12")}
    assert change.ratio == pytest.approx(2, rel=0.05)
    assert change.confirm == (
        "benchduet run benchmarks --only test_a "
        "--base pip:torch==2.9.0.dev11 --head pip:torch==2.9.0.dev12"
    )
    assert change.confirm in render_terminal(history)


def test_it_shows_across_several_machines():
    paces = [pace * (1, 1.6, 0.7)[n % 3] for n, pace in enumerate(DOUBLED)]
    [change] = history_of(nightly(paces, once, cpu=lambda n: "ABC"[n % 3])).changes
    assert (change.after, list(change.dependencies)) == (commit(13), ["torch"])


@pytest.mark.parametrize(
    "reports",
    [
        nightly(DOUBLED, lambda n: each_night(n > 4)),
        nightly(DOUBLED, once, cpu=lambda n: "Alpha" if n < 12 else "Beta"),
        nightly([1] * 12 + [2] + [1] * 11, each_night),
    ],
    ids=["at another time", "with a new machine", "one odd run"],
)
def test_a_slower_machine_is_not_blamed_on_a_dependency(reports):
    assert not history_of(reports).changes


def test_what_a_commit_did_is_not_also_blamed_on_that_nights_dependency():
    reports = nightly(DOUBLED, each_night, {12: 2})
    [change] = history_of(reports).changes
    assert (change.commit, change.dependencies) == (commit(13), {})
    reports[12] = with_rows(reports[12], verdict=Verdict.INCONCLUSIVE)
    assert not history_of(reports).changes
