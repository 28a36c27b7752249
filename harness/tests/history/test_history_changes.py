import random
import shlex
from dataclasses import replace

import pytest

from benchduet.config import Override, Settings
from benchduet.git import Repository
from benchduet.history.intake import run_of_report
from benchduet.history.store import add_run
from benchduet.history.trend import add_trends
from histories import FILE, commit, date, history_of, noisy, paired, side, single

SPEEDS = {"Alpha": 1.0, "Beta": 0.8, "Gamma": 0.55}
STEP = [1.0] * 12 + [1.2] * 12
CREEP = [1.0] * 12 + [1.02**n for n in range(1, 11)] + [1.02**10] * 8


def plain(levels, head=side, **fields):
    sides = [head(n) for n in range(len(levels))]
    return [
        single(each, {"test_a": time * SPEEDS[each.machine.cpu]}, **fields)
        for each, time in zip(sides, noisy(levels), strict=True)
    ]


def against(levels, ends, **fields):
    ratios = noisy([levels[head] / levels[base] for base, head in ends], noise=0.005)
    return [paired(*pair, {"test_a": r}, **fields) for pair, r in zip(ends, ratios, strict=True)]


def parents(levels):
    return [(n - 1, n) for n in range(1, len(levels))]


def commits(history):
    return [change.commit for change in history.changes]


def in_turn(n):
    return side(n, cpu=list(SPEEDS)[n % 3])


def test_a_step_is_found_at_its_commit_in_whatever_order_runs_were_added():
    history = history_of(plain(STEP)[::-1])
    assert commits(history) == [commit(12)]
    assert history.changes[0].ratio == pytest.approx(1.2, abs=0.02)
    assert not history.creep


@pytest.mark.parametrize("head", [in_turn, lambda n: side(n, cpu="Alpha" if n < 12 else "Gamma")])
def test_a_change_of_machine_is_no_change(head):
    history = history_of(plain([1.0] * 24, head))
    assert not history.changes and not history.creep


def test_a_step_on_several_machines_is_one_change_at_its_earliest_commit():
    assert commits(history_of(plain(STEP, in_turn))) == [commit(12)]


def test_a_step_on_one_machine_says_so():
    levels = [1.3 if n >= 12 and n % 3 == 1 else 1.0 for n in range(30)]
    [change] = history_of(plain(levels, in_turn)).changes
    assert (change.before, change.commit) == (commit(10), commit(13))
    assert change.notes == ("It shows only on `Beta`.",)


@pytest.mark.parametrize("odd", [{0}, {1}, {9}, {22}, {23}, {9, 10}, {9, 11}])
@pytest.mark.parametrize("head", [side, in_turn])
def test_odd_runs_are_no_change(odd, head):
    history = history_of(plain([2.0 if n in odd else 1.0 for n in range(24)], head))
    assert not history.changes and not history.creep


@pytest.mark.parametrize(("first", "new"), [(2.7, 3), (2.2, 3), (3.5, 3), (0.4, 0.33), (1.4, 1.5)])
@pytest.mark.parametrize("head", [side, in_turn])
def test_a_step_is_at_its_first_run_though_that_misses_the_new_level(head, first, new):
    [change] = history_of(plain([1.0] * 12 + [first] + [new] * 12, head)).changes
    assert (change.before, change.commit) == (commit(11), commit(12))


def test_a_regression_and_its_revert_are_two_steps():
    levels = [1.0] * 60 + [1.2] * 4 + [1.0] * 60
    assert commits(history_of(plain(levels))) == [commit(64), commit(60)]


def test_two_steps_the_same_way_are_not_creep():
    history = history_of(plain([1.0] * 10 + [1.15] * 6 + [1.3] * 10))
    assert (commits(history), history.creep) == ([commit(16), commit(10)], ())


def test_cpu_and_gpu_are_separate_series():
    history = history_of(plain([1.0] * 24) + plain(STEP, device="cuda"))
    assert [(change.device, change.commit) for change in history.changes] == [("cuda", commit(12))]
    assert history.changes[0].bisect.endswith("--device cuda")


def test_a_benchmark_is_followed_when_its_file_moves():
    reports = plain(STEP)[:12] + plain(STEP, file="perf/test_speed.py")[12:]
    [change] = history_of(reports).changes
    assert (change.id, change.commit) == ("perf/test_speed.py::test_a", commit(12))


def test_a_step_with_a_new_dependency_blames_no_commit():
    def head(n):
        return side(n, packages={"torch": "2.1" if n < 12 else "2.2", "own": f"0.1.dev{n}"})

    [change] = history_of(plain(STEP, head)).changes
    assert (change.commit, change.after, change.bisect) == (None, commit(12), None)
    assert change.dependencies == {"torch": ("2.1", "2.2")}
    assert "`torch` 2.1 to 2.2" in change.notes[0]


def test_a_dependency_that_changed_at_another_time_excuses_nothing():
    reports = plain(STEP, lambda n: side(n, python="3.12.1" if n < 7 else "3.13.0"))
    assert commits(history_of(reports)) == [commit(12)]


def test_a_matrix_of_pythons_is_several_machines():
    levels = [level * (1 + n % 2) for n, level in enumerate(STEP)]
    reports = plain(levels, lambda n: side(n, python=f"3.1{n % 2}.0"))
    assert commits(history_of(reports)) == [commit(12)]


def test_uncommitted_changes_are_not_their_commit():
    assert commits(history_of(plain(STEP, lambda n: side(n, dirty=n >= 12)))) == [None]
    dirty = paired(1, side(2, dirty=True), {"test_a": 2})
    history = history_of([paired(0, 1, {"test_a": 1}), dirty])
    assert (history.changes, history.latest) == ((), commit(1))


def test_a_benchmarks_own_threshold_holds():
    settings = Settings(override=(Override(match="test_a", threshold=30),))
    assert not history_of(plain(STEP), settings=settings).changes


def test_git_orders_commits_whose_dates_lie_and_knows_which_are_adjacent(project):
    hashes = [project.commit({"n": str(n)}) for n in range(9)]

    def history(measured):
        sides = [side(-n, commit=hashes[n]) for n in measured]
        reports = plain([1.0] * 4 + [1.5] * 4, sides.__getitem__)
        return history_of(reports, Repository(project.root))

    [adjacent] = history(range(8)).changes
    assert (adjacent.commit, adjacent.bisect) == (hashes[4], None)
    [apart] = history([0, 1, 2, 3, 5, 6, 7, 8]).changes
    assert apart.bisect == f"benchduet bisect --only test_a --good {hashes[3]} --bad {hashes[5]}"


@pytest.mark.parametrize(
    "ends",
    [
        parents(STEP),
        [(0, n) for n in range(1, 24)],
        [*parents(STEP), (0, 7), (0, 14), (0, 21)],
        [*parents(STEP)[5:], (0, 6), (0, 12), (10, 19)],
        [pair for pair in parents(STEP) if pair != (11, 12)] + [(10, 12)],
    ],
    ids=["parent", "anchor", "both", "two anchors", "base one too old"],
)
def test_paired_runs_give_one_step_whatever_their_bases(ends):
    history = history_of(against(STEP, ends))
    assert (commits(history), history.creep) == ([commit(12)], ())
    assert history.changes[0].ratio == pytest.approx(1.2, abs=0.02)


def test_paired_runs_without_distinct_dates_are_ordered_by_their_bases():
    sides = [side(n, committed=date(0)) for n in range(6)]
    reports = [paired(sides[n], sides[n + 1], {"test_a": 1.0}) for n in (3, 0, 4, 2, 1)]
    assert history_of(reports).latest == commit(5)


def test_a_nightly_step_spans_its_commits_and_says_how_to_bisect():
    ends = [(n, n + 5) for n in range(0, 20, 5)]
    [change] = history_of(against(STEP, ends, suite=("my benchmarks",))).changes
    assert shlex.split(change.bisect) == [
        *("benchduet", "bisect", "my benchmarks", "--only", "test_a"),
        *("--good", commit(10), "--bad", commit(15)),
    ]


def test_a_paired_step_with_other_dependencies_blames_no_commit():
    base, head = side(0, packages={"numpy": "1.26"}), side(1, packages={"numpy": "2.0"})
    [change] = history_of([paired(base, head, {"test_a": 1.3})]).changes
    assert (change.commit, change.dependencies) == (None, {"numpy": ("1.26", "2.0")})


def test_an_odd_paired_run_is_outvoted_by_a_repeat_or_an_anchor():
    flat = [1.0] * 12
    others = against(flat, [pair for pair in parents(flat) if pair != (5, 6)])
    odd = paired(5, 6, {"test_a": 1.2})
    assert commits(history_of([*others, odd])) == [commit(6)]
    for witness in against(flat, [(5, 6), (0, 9)]):
        history = history_of([*others, odd, witness])
        assert not history.changes and not history.creep


def test_one_odd_anchor_run_is_no_creep():
    history = history_of(against([1.0] * 11 + [1.3], [(0, n) for n in range(1, 12)]))
    assert not history.changes and not history.creep


@pytest.mark.parametrize(
    "reports",
    [
        plain(CREEP),
        plain(CREEP, in_turn),
        against(CREEP, parents(CREEP)),
        against(CREEP, parents(CREEP)[11:21]),
        against(CREEP, [(0, n) for n in range(1, 30)]),
        against(CREEP, [*parents(CREEP), (0, 29)]),
    ],
    ids=["plain", "machines", "parent", "only the ten", "anchor", "both"],
)
def test_ten_changes_of_two_percent_are_creep_and_no_step(reports):
    history = history_of(reports)
    assert not history.changes
    assert [creep.ratio for creep in history.creep] == [pytest.approx(1.22, abs=0.04)]


def test_creep_is_counted_apart_from_a_step():
    levels = [level * (1.5 if n >= 4 else 1) for n, level in enumerate(CREEP)]
    history = history_of(against(levels, [*parents(levels), (0, 29)]))
    assert commits(history) == [commit(4)]
    [creep] = history.creep
    assert (creep.since, creep.ratio) == (commit(0), pytest.approx(1.22, abs=0.03))


def test_simulated_steps_are_found_and_few_are_invented():
    rng = random.Random(1)
    at = {f"test_{n}": rng.randint(5, 94) if n < 200 else 100 for n in range(500)}
    reports = []
    for n in range(100):
        cpu = rng.choice(list(SPEEDS))
        times = {name: SPEEDS[cpu] * 1.1 ** (n >= at[name]) * rng.gauss(1, 0.02) for name in at}
        reports.append(single(side(n, cpu=cpu), times))
    place = {commit(n): n for n in range(100)}
    changes = history_of(reports).changes
    assert len({c.name for c in changes if abs(place[c.commit] - at[c.name]) <= 1}) >= 190
    assert sum(at[c.name] == 100 for c in changes) < 3


@pytest.mark.parametrize("past", [plain(STEP, in_turn), against(STEP, parents(STEP))])
def test_a_finding_shows_its_trend_without_the_machines(tmp_path, past):
    report = paired(30, 31, {"test_a": 1.3, "test_unknown": 1.3})
    assert add_trends(report, tmp_path) == report
    for each in past:
        add_run(tmp_path, run_of_report(each))
    known, unknown = add_trends(report, tmp_path).benchmarks
    assert (known.id, unknown.trend) == (f"{FILE}::test_a", ())
    assert (known.trend[0], known.trend[-1]) == (pytest.approx(1 / 1.2, abs=0.04), 1)
    assert not add_trends(replace(report, device="cuda"), tmp_path).benchmarks[0].trend
