import random

import pytest

from benchduet.judge.functions import Sample, judge_functions, unless_calls_moved
from benchduet.model import Edited, Verdict
from benchduet.unit_tests.measuring import choose_tests
from benchduet.unit_tests.search import Reached
from benchduet.worker.messages import ANY_FUNCTION, TimeInside, UnitTestTimes

MS = 1e-3


def judged(base, head, noise=0.03, seed=0):
    """Each side has, by test: the time inside, in other edited functions, elsewhere, and timing."""
    dice, pairs = random.Random(seed), []

    def times(own, others=0, rest=MS, overhead=0, waiting=0):
        own, others, rest = (it * dice.lognormvariate(0, noise) for it in (own, others, rest))
        inside = {
            "f": TimeInside(own, overhead, waiting),
            ANY_FUNCTION: TimeInside(own + others, overhead, waiting),
        }
        return UnitTestTimes(own + others + rest + waiting, inside if own else {})

    while True:
        pairs.append([{test: times(*it) for test, it in side.items()} for side in (base, head)])
        sample = Edited(file="a.py", name="f"), Sample("f", tuple(base), pairs)
        [found] = judge_functions([sample], 25, 1, final=False)
        if found.verdict:
            return found


@pytest.mark.parametrize(
    ("base", "head", "verdict"),
    [
        ((MS,), (MS,), "unchanged"),
        ((MS, 0, 100 * MS), (4 * MS, 0, 100 * MS), "worsened"),
        ((4 * MS,), (MS,), "improved"),
        ((10 * MS,), (11 * MS,), "unchanged"),
        # The difference is below the floor.
        ((0.11 * MS,), (0.18 * MS,), "inconclusive"),
        # The sides differ by no more than the timer's cost does.
        ((10 * MS, 0, MS, 0), (15 * MS, 0, MS, 8 * MS), "inconclusive"),
    ],
)
def test_a_function_is_judged_by_the_time_inside_it(base, head, verdict):
    found = judged({"t": base}, {"t": head})
    assert found.verdict == verdict
    assert found.interval[0] < head[0] / base[0] < found.interval[1]


@pytest.mark.parametrize("times", [(0.01 * MS,), (MS, 0, MS, 5 * MS)])
def test_a_time_below_the_floor_or_the_timers_cost_is_not_called_unchanged(times):
    found = judged({"t": times}, {"t": times})
    assert (found.verdict, found.ratio) == (Verdict.INCONCLUSIVE, None)
    assert "too little time" in found.reason


@pytest.mark.parametrize(
    ("base", "head"),
    [
        ({"t": (MS, 9 * MS, 500 * MS)}, {"t": (9 * MS, MS, 500 * MS)}),
        ({"t": (9 * MS, 0, MS)}, {"t": (MS, 0, 9 * MS)}),
    ],
)
def test_work_that_moves_is_no_finding(base, head):
    found = judged(base, head)
    assert found.verdict is Verdict.INCONCLUSIVE
    assert "moved" in found.reason


@pytest.mark.parametrize(
    ("own", "waiting", "verdict"), [(1, 50, "unchanged"), (4, 50, "worsened"), (1, 200, "worsened")]
)
def test_a_coroutine_may_compute_or_wait_longer(own, waiting, verdict):
    base, head = (MS, 0, MS, 0, 50 * MS), (own * MS, 0, MS, 0, waiting * MS)
    assert judged({"t": base}, {"t": head}).verdict == verdict


def test_a_test_in_which_one_side_never_calls_it_gives_no_finding():
    assert "one side only" in judged({"t": (0,)}, {"t": (MS,)}).reason
    found = judged({"a": (50 * MS,), "b": (MS,)}, {"a": (50 * MS,), "b": (0,)})
    assert found.verdict is Verdict.UNCHANGED


@pytest.mark.parametrize(
    ("verdict", "own", "in_all", "stands"),
    [
        ("worsened", (20, 60), (900, 902), False),
        ("worsened", (20, 60), (900, 940), True),
        ("worsened", (20, 20), (900, 300), True),
        ("improved", (60, 20), (900, 900), False),
        ("improved", (60, 20), (900, 860), True),
    ],
)
def test_calls_that_come_from_another_edited_function_are_no_finding(verdict, own, in_all, stands):
    finding = Edited(file="a.py", name="f", verdict=Verdict(verdict))
    assert (unless_calls_moved(finding, own, in_all) == finding) == stands


def test_work_that_moves_to_another_test_is_no_finding():
    found = judged({"a": (MS,), "b": (9 * MS,)}, {"a": (9 * MS,), "b": (MS,)})
    assert found.verdict is Verdict.UNCHANGED


def test_a_change_on_some_inputs_is_found_and_names_their_tests():
    found = judged({"big": (50 * MS,), "odd": (MS,)}, {"big": (50 * MS,), "odd": (5 * MS,)})
    assert (found.verdict, found.tests) == (Verdict.WORSENED, ("odd",))
    assert 4 < found.ratio < 6


def test_noise_is_no_finding_and_twice_the_threshold_is_seldom_unchanged():
    same = {f"t{n}": (5 * MS,) for n in range(6)}
    slower = dict.fromkeys(same, (7.7 * MS,))
    assert {judged(same, same, 0.15, seed).verdict for seed in range(60)} == {"unchanged"}
    assert sum(judged(same, slower, 0.15, seed).verdict == "worsened" for seed in range(60)) >= 59


def test_each_function_gets_a_test_before_any_gets_a_second():
    def test(seconds, **inside):
        return UnitTestTimes(seconds, {name: TimeInside(it) for name, it in inside.items()})

    times = {
        "focused": test(0.3, f=0.25),
        "broad": test(0.3, f=0.01),
        "endless": test(9, f=8),
        "only": test(0.6, g=0.001),
    }
    assert choose_tests(Reached(times), ["f", "g", "unreached"], 1) == {"focused", "only"}


@pytest.mark.parametrize(("inside", "count"), [(MS, 12), (0.03 * MS, 34), (0.001 * MS, 100)])
def test_a_quick_function_gets_more_tests(inside, count):
    times = {f"t{n}": UnitTestTimes(2 * MS, {"f": TimeInside(inside)}) for n in range(200)}
    assert len(choose_tests(Reached(times), ["f"], 1)) == count
