"""A row goes on with one of torch's threads only if its sides gain alike from more."""

from dataclasses import replace

import pytest

from benchduet.judge.rule import Criteria
from benchduet.measure.case import Case, Readings
from benchduet.measure.thread_gain import with_thread_gain
from benchduet.measure.traits import Calls, Traits
from benchduet.model import PairTiming, RunConditions
from benchduet.worker.messages import Item


def pair(ratio):
    return PairTiming(calls=1, base=(1.0,), head=(ratio,))


def after_pairs_with_all_threads(*pairs, same_operators=False):
    """Each is its ratio and the sides' busy cores, if they used any other thread."""
    case = Case(
        item=Item("t.py::a", "a", "t.py"),
        criteria=Criteria(threshold=5),
        traits=Traits(torch=True, limited=True, enough_calls=True, same_operators=same_operators),
        readings=Readings(timings=(pair(1),)),
    )
    assert not (case.may_use_one_thread or case.traits.ran_as_plain)
    for ratio, cores in pairs:
        traits = replace(
            case.traits,
            limited=False,
            calls=Calls(threaded=bool(cores), native_threads=bool(cores)),
            conditions=RunConditions(strategy="", threads=None, pinned=False, cores=cores),
        )
        readings = replace(case.readings, timings=(*case.readings.timings, pair(ratio)))
        case = with_thread_gain(case, replace(case, traits=traits, readings=readings))
    return case


@pytest.mark.parametrize(
    ("pairs", "one_thread", "counted"),
    [
        ([(1.01, None)], True, [1, 1.01]),
        ([(1.04, (1.8, 1.75))], True, [1]),
        ([(1.15, (1.8, 1.8)), (0.98, (1.8, 1.8))], True, [1]),
        ([(1.02, (1.9, 1.0))], False, [1.02]),
        ([(1.3, (1.8, 1.8))] * 3 + [(0.5, (1.8, 1.8))], False, [1.3, 1.3, 1.3, 0.5]),
        ([(it, (1.8, 1.8)) for it in (1.12, 1.12, 1.12, 0.95, 1, 0.98, 1.02)], True, [1]),
    ],
    ids=[
        "no gain",
        "alike",
        "after noise",
        "fewer cores",
        "slower only with threads",
        "in the end",
    ],
)
def test_pairs_with_all_threads_decide_which_pairs_count(pairs, one_thread, counted):
    case = after_pairs_with_all_threads(*pairs)
    assert case.may_use_one_thread is one_thread
    assert [it.head[0] for it in case.readings.timings] == counted
    assert case.traits.ran_as_plain


@pytest.mark.parametrize(("cores", "alike"), [((1.8, 1.75), True), ((1.8, 1.5), False)])
def test_sides_that_run_the_same_operators_need_only_keep_as_many_cores_busy(cores, alike):
    case = after_pairs_with_all_threads((1.2, cores), same_operators=True)
    assert case.may_use_one_thread is alike
