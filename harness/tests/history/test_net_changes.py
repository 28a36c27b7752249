"""The net change since a release, a commit or a date."""

import json

import pytest

from benchduet.cli.main import main
from benchduet.errors import BenchduetError
from benchduet.git import Repository
from benchduet.history.intake import run_of_report
from benchduet.history.net import net_changes
from benchduet.history.starts import start_named, usual_starts
from benchduet.history.store import add_run
from histories import commit, date, history_of, noisy, paired, side, single, with_metric

# Two changes that are too small to be steps, and one step.
LEVELS = [1.0] * 4 + [1.04] * 6 + [1.04 * 1.03] * 5 + [1.04 * 1.03 * 1.5] * 5


def against(ends):
    return [paired(a, b, {"test_a": LEVELS[b] / LEVELS[a]}, seconds=LEVELS[b]) for a, b in ends]


def net(reports, since, repository=None):
    history = history_of(reports, repository)
    return net_changes(history.tracks, [start_named(since, history)])[0]


PARENTS = [(n - 1, n) for n in range(1, 20)]
ANCHORED = [(0, n) for n in range(1, 20)]
PASTS = {
    "parents": against(PARENTS),
    "anchor": against(ANCHORED),
    "both": against([*PARENTS, (0, 7), (0, 14)]),
    "the step's run is missing": against(it for it in PARENTS if it != (14, 15)),
    "unpaired": [single(side(n), {"test_a": it}) for n, it in enumerate(LEVELS)],
    "two machines": [
        single(side(n, cpu=cpu), {"test_a": it * pace})
        for n, it in enumerate(LEVELS)
        for cpu, pace in (("Alpha", 1), ("Beta", 3))
    ],
}


@pytest.mark.parametrize("past", PASTS)
@pytest.mark.parametrize("start", [0, 8, 13, 17])
def test_it_is_the_newest_level_over_the_starts_however_that_was_measured(past, start):
    [found] = net(PASTS[past], commit(start)[:7])
    assert found.ratio == pytest.approx(LEVELS[-1] / LEVELS[start], abs=0.001)
    assert (found.since, found.until, found.clear) == (commit(start), commit(19), start < 15)


def test_noise_that_adds_up_over_many_runs_is_no_clear_change():
    names = [f"test_{k}" for k in range(100)]
    ratios = [
        dict(zip(names, noisy([1] * 100, seed=n, noise=0.007), strict=True)) for n in range(100)
    ]
    found = net([paired(n, n + 1, it) for n, it in enumerate(ratios)], "2020-01-01")
    assert found[0].ratio > 1.1 and not any(it.clear for it in found)


@pytest.mark.parametrize("odd", [0, 9])
def test_one_odd_run_at_either_end_is_no_change(odd):
    runs = [single(side(n), {"test_a": 1.3 if n == odd else 1}) for n in range(10)]
    assert [it.ratio for it in net(runs, commit(0))] == [1]


def test_times_of_two_machines_are_never_compared():
    runs = [single(side(n, cpu=f"CPU {n // 5}"), {"test_a": 1 + n // 5}) for n in range(10)]
    [found] = net(runs, commit(0))
    assert (found.ratio, found.clear) == (1, False)


def test_a_benchmark_with_no_time_counts_by_its_number():
    runs = [
        with_metric(paired(n, n + 1, {"hits": 1}), *ends, timed=False, better="higher")
        for n, ends in enumerate([(200, 100), (100, 100), (100, 51)])
    ]
    [found] = net(runs, commit(1))
    assert (found.old, found.new, found.worse, found.clear) == (100, 51, True, True)


def test_a_tag_on_a_release_branch_counts_from_its_last_measured_ancestor(project):
    sides = [side(0, commit=project.commit()) for _ in range(7)]
    project.git("switch", "--quiet", "--create", "release", sides[3].commit)
    project.git("tag", "--annotate", "--message=Release", "v1", project.commit({"VERSION": "1"}))
    project.git("tag", "no-commit", "HEAD^{tree}")
    project.git("switch", "--quiet", "main")
    runs = [paired(sides[n], sides[n + 2], {"test_a": 1.1}) for n in (0, 2, 4)]
    clone = Repository(project.root)
    [found] = net(runs, "v1", clone)
    assert (found.since, found.ratio) == (sides[2].commit, 1.21)
    assert [it.name for it in usual_starts(history_of(runs, clone))] == ["v1", "the first run"]
    with pytest.raises(BenchduetError, match="Unknown revision 'v2'"):
        net(runs, "v2", clone)


def test_show_gives_it_for_the_suite_and_then_for_each_benchmark(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for n in range(1, 20):
        ratios = {"test_a": 1.04 if n == 12 else 1, "test_b": 1.3 if n in (5, 12) else 1}
        add_run(tmp_path / "results", run_of_report(paired(n - 1, n, ratios)))

    def show(since, *more):
        assert main(["history", "show", "--since", since, *more]) == 0
        return capsys.readouterr().out

    heading, *lines = show(date(10)[:10]).splitlines()[:4]
    assert heading == "Net change since 2025-01-11"
    assert [it.split()[:3] for it in lines] == [
        ["16%", "slower", "overall"],
        ["30%", "slower", "test_b"],
        ["4.0%", "slower", "test_a"],
    ]
    shown = json.loads(show(commit(2), "--format", "json"))
    assert [it["ratio"] for it in shown["net_changes"]] == [1.69, 1.04]
    assert shown["overall_net_changes"][0]["since"] == commit(2)
    assert "No later run" in show("2030-01-01")
    for wrong in ("v1", "", "2025-13-45"):
        assert main(["history", "show", "--since", wrong]) == 2
        assert "neither a date" in capsys.readouterr().err
