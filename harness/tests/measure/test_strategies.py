"""Which timing strategy a benchmark gets, and what each does, on fake workers and a fake clock."""

import math
import random
from dataclasses import dataclass, field, replace
from types import SimpleNamespace

import pytest

from benchduet.measure.traits import Calls, Traits
from benchduet.measure.trials import rare_costs, time_slicing, turns
from benchduet.measure.trials.conditions import Conditions, counts_cpu_time, is_pinned
from benchduet.measure.trials.sampling import Sampling
from benchduet.measure.trials.strategies import choose, take_slices
from benchduet.measure.trials.turns import Turns
from benchduet.measure.workers.remote import Worker
from benchduet.model import RunConditions
from benchduet.sides.budget import Budget
from benchduet.worker.messages import (
    CountClockReads,
    DigestOperators,
    Metric,
    Observed,
    Ready,
    Slice,
)

WORLD = SimpleNamespace(now=0.0, workers=[], excluded=0)


@dataclass(eq=False)
class FakeWorker(Worker):
    """Its calls take `seconds` of the fake clock, which runs only while the runner waits."""

    seconds: float
    threads: float = 1
    """The cores that a call keeps busy; 0 for one that sleeps."""
    spins: float = 0
    """The share of a call that goes on while the other side runs."""
    background: bool = False
    collects: bool = False
    rare: tuple = (math.inf, 0)
    """Every so many calls, it takes so many seconds more."""
    threaded_from: int = 0
    """Earlier calls keep to one thread."""
    stalls: list = field(default_factory=list)
    reply: object = Ready()
    timeout: float = 600
    operators: str | None = None

    pid = 0
    lost = suspended = False
    request = core = None
    calls = 0

    def __post_init__(self):
        self.timed = []
        """Each slice's request, with whether this side was pinned and the other one suspended."""
        WORLD.workers.append(self)

    busy = property(lambda self: self.request is not None)

    def time_left(self):
        return self.timeout - WORLD.now

    def pin(self, core):
        self.core = core

    def suspend(self, suspended):
        self.suspended = suspended

    def ask(self, request):
        if isinstance(request, CountClockReads):
            self.reply = Observed([Metric("clock reads", 10**5 * self.spins)])
            return
        if isinstance(request, DigestOperators):
            self.reply = Observed(operators=self.operators)
            return
        self.request, self.began = request, None
        self.work = self.left = request.rounds * self.seconds + sum(self.stalls[:1])
        del self.stalls[:1]
        period, cost = self.rare
        self.work = self.left = self.work + cost * (
            (self.calls % period + request.rounds) // period
        )
        self.calls += request.rounds
        for other in others(self):
            if other.busy:
                other.work = other.left = other.work * (1 - other.spins)
                self.work = self.left = self.work * (1 - self.spins)

    def run(self, seconds):
        """Whether its slice is over."""
        assert not self.suspended
        self.began = WORLD.now if self.began is None else self.began
        seconds = min(seconds, self.left)
        WORLD.now += seconds
        self.left -= seconds
        return self.left <= 0

    def listen(self, readable):
        if not readable:
            return
        request, self.request = self.request, None
        pinned = self.core is not None
        threads = self.threads if self.calls > self.threaded_from else 1
        elsewhere = self.work * max(0, threads - 1)
        self.timed.append((request, pinned, all(it.suspended for it in others(self))))
        computed = request.cpu_time and threads == 1
        wall = WORLD.now - self.began
        self.reply = Slice(
            seconds=self.work if computed else wall,
            wall=wall,
            ended=WORLD.now,
            cpu=self.work * threads,
            cpu_elsewhere=elsewhere,
            cpu_in_python_threads=elsewhere * self.background,
            cpu_out_of_turn=self.work * self.background,
            computed=computed,
            collections=request.rounds * self.collects,
        )


def others(worker):
    return [it for it in WORLD.workers if it is not worker]


def fake_select(workers, _, __, seconds):
    return [it for it in workers[:1] if it.run(seconds)], [], []


@pytest.fixture(autouse=True)
def fake_world(monkeypatch):
    vars(WORLD).update(now=0.0, workers=[], excluded=0)
    clock = SimpleNamespace(
        monotonic=lambda: WORLD.now, perf_counter=lambda: WORLD.now, sleep=lambda seconds: None
    )
    select = SimpleNamespace(select=fake_select)
    for module in (turns, time_slicing):
        monkeypatch.setattr(module, "time", clock)
    monkeypatch.setattr(time_slicing, "select", select)
    monkeypatch.setattr("benchduet.measure.workers.remote.select", select)
    monkeypatch.setattr(turns, "children_of", lambda pid: set())
    monkeypatch.setattr(turns, "os", SimpleNamespace(sched_getaffinity=lambda pid: {0, 1}))


def exclude_others():
    WORLD.excluded += 1


def measure(base, head, traits=None, sampling=None, **conditions):
    workers = {"base": base, "head": head}
    given = traits or Traits(), Conditions(**conditions), Budget(None), random.Random(1)
    taking = Turns(workers, *given, exclude_others)
    pair = take_slices(taking, sampling or Sampling(0.25, 5)).paired()
    assert not (base.suspended or head.suspended) and base.core is None
    return pair, taking.final_traits()


def ratio(pair):
    return sum(pair.head) / sum(pair.base)


LONG = Calls(seconds=2, loads=(1, 0.99))
THREADED = Calls(seconds=2, loads=(1.6, 1.62), threaded=True)


@pytest.mark.parametrize(
    ("traits", "conditions", "expected"),
    [
        (Traits(), {}, "Alternating"),
        (Traits(calls=replace(LONG, seconds=0.01)), {}, "SharedCore"),
        (Traits(calls=replace(LONG, seconds=0.01)), {"pin": False}, "Alternating"),
        (Traits(calls=LONG), {"core": 1}, "SharedCore"),
        (Traits(calls=LONG), {"pin": False}, "TimeSliced"),
        (Traits(calls=LONG), {"both_sides": False}, "Alternating"),
        (Traits(calls=LONG), {"on_linux": False}, "Alternating"),
        (Traits(calls=LONG, may_share=False), {}, "Alternating"),
        (Traits(calls=replace(LONG, on_gpu=True)), {}, "Alternating"),
        (Traits(calls=THREADED), {}, "TimeSliced"),
        (Traits(calls=THREADED), {"threads": 4}, "TimeSliced"),
        (Traits(calls=THREADED), {"core": 1}, "Alternating"),
        (Traits(calls=replace(THREADED, own_clock=True)), {}, "Alternating"),
        (Traits(calls=replace(THREADED, loads=(0, 0))), {}, "Alternating"),
        (Traits(calls=replace(THREADED, loads=(1, 0.91))), {}, "Alternating"),
        (Traits(calls=replace(THREADED, loads=(1.6, 1.45))), {}, "Alternating"),
        (Traits(calls=LONG, background=True), {}, "Blocks"),
        (Traits(calls=Calls(stated_rounds=3), exact=True), {}, "FixedRounds"),
        (Traits(calls=Calls(stated_rounds=3)), {}, "Alternating"),
    ],
)
def test_the_strategy_follows_from_the_traits_and_the_settings(traits, conditions, expected):
    assert type(choose(traits, Conditions(**conditions))).__name__ == expected


@pytest.mark.parametrize(
    ("calls", "conditions", "pinned", "cpu_time"),
    [
        (Calls(), {}, True, True),
        (Calls(waits=True), {}, False, True),
        (Calls(waits=True), {"threads": 1}, True, True),
        (Calls(), {"threads": 4}, False, True),
        (Calls(), {"pin": False}, False, False),
        (Calls(threaded=True), {}, False, False),
        (Calls(on_gpu=True), {}, False, False),
    ],
)
def test_pinning_and_the_clock_are_decided_apart(calls, conditions, pinned, cpu_time):
    given = Traits(calls=calls), Conditions(**conditions)
    assert (is_pinned(*given), counts_cpu_time(*given)) == (pinned, cpu_time)


def test_calls_of_50_ns_fill_a_slice_even_after_a_stall_in_calibration():
    pair, _ = measure(FakeWorker(50e-9, stalls=[0.02]), FakeWorker(50e-9), pin=False)
    assert pair.calls * 50e-9 == pytest.approx(0.004, rel=0.01)


def test_the_slower_side_sets_the_size_of_both_sides_pinned_slices():
    base = FakeWorker(1e-6)
    pair, traits = measure(base, FakeWorker(1e-4))
    assert (pair.calls, pair.base[0], pair.head[0]) == pytest.approx((15, 1e-6, 1e-4))
    assert all(pinned for _, pinned, _ in base.timed[-len(pair.base) :]) and not traits.alone
    assert traits.conditions == RunConditions(strategy="alternating", threads=None, pinned=True)


@pytest.mark.parametrize(("threads", "pinned"), [(None, False), (1, True)])
def test_a_call_that_waits_is_never_pinned_unless_one_thread_is_asked_for(threads, pinned):
    base = FakeWorker(1e-3)
    measure(base, FakeWorker(1e-3, threads=0), threads=threads)
    assert {was_pinned for _, was_pinned, _ in base.timed} == {pinned}


@pytest.mark.parametrize("threaded_from", [0, 60], ids=["at once", "in later calls"])
def test_native_threads_get_all_cores_with_the_other_side_suspended(threaded_from):
    base = FakeWorker(1e-4, threads=1.9, threaded_from=threaded_from)
    pair, traits = measure(base, FakeWorker(1.9e-4), core=1)
    assert {it[1:] for it in base.timed[-len(pair.base) :]} == {(False, True)}
    assert traits.conditions.cores == (1.9, 1) and not traits.conditions.pinned
    assert WORLD.excluded == 1 and traits.alone and not traits.background


@pytest.mark.parametrize(
    ("threads", "queued", "starved"),
    [
        ((1.1, 1), (0.8, 0), True),
        ((1, 1.1), (0, 0.8), True),
        ((1.1, 1.1), (0.8, 0.7), False),
        ((1.9, 1), (0.05, 0), False),
        ((2, 2), (2, 0), False),
    ],
    ids=["the base", "the head", "both alike", "an idle machine", "more threads than cores"],
)
def test_a_side_that_waits_for_cores_which_the_other_has_no_use_for_is_starved(
    monkeypatch, threads, queued, starved
):
    workers = [FakeWorker(0.002, threads=it) for it in threads]
    for pid, worker in enumerate(workers):
        worker.pid = pid
    monkeypatch.setattr(
        turns, "queued_seconds", lambda pids: queued[pids[0]] * workers[pids[0]].calls * 0.002
    )
    _, traits = measure(*workers, Traits(enough_calls=True))
    assert (traits.calls.starved, traits.ran_as_plain) == (starved, not starved)
    assert ("idle machine" in "".join(map(str, traits.notes))) is starved


@pytest.mark.parametrize(("threads", "searches"), [(1, True), (2, False)])
def test_a_check_of_the_threads_leaves_the_search_to_a_pair_that_runs_beside_others(
    threads, searches
):
    workers = (FakeWorker(0.002, threads=threads, reply=Ready(plain_seconds=5)) for _ in range(2))
    sampling = Sampling(0.25, 5, search_seconds=math.inf, checks_threads=True)
    assert measure(*workers, sampling=sampling)[1].enough_calls is searches


@pytest.mark.parametrize(
    ("digests", "known", "same"),
    [("aa", None, True), ("ab", None, False), ([None, None], None, False), ("aa", False, False)],
    ids=["the same", "others", "none", "another build"],
)
def test_a_check_of_the_threads_compares_the_sides_operators(digests, known, same):
    workers = (FakeWorker(0.002, threads=2, operators=it) for it in digests)
    sampling = Sampling(0.25, 5, checks_threads=True)
    assert measure(*workers, Traits(same_operators=known), sampling)[1].same_operators is same


def test_a_worker_whose_torch_has_one_thread_is_pinned_and_says_so():
    _, traits = measure(*(FakeWorker(1e-4, reply=Ready(one_thread=True)) for _ in range(2)), core=1)
    assert (traits.conditions.threads, traits.conditions.pinned, WORLD.excluded) == (1, True, 0)
    assert traits.torch and traits.limited


@pytest.mark.parametrize(
    ("seconds", "ready", "search", "calls", "enough"),
    [
        (1e-4, Ready(), math.inf, 10_000, True),
        (1e-4, Ready(), 0.1, 1000, False),
        (1e-4, Ready(plain_seconds=3), math.inf, 30_000, True),
        (1e-4, Ready(stated_rounds=2000), math.inf, 2000, True),
        (0.01, Ready(), 1.1, 100, True),
        (2, Ready(), 11, 4, True),  # The fifth is the one that warmed it up.
    ],
)
def test_the_head_goes_on_to_as_many_calls_as_a_plain_run(seconds, ready, search, calls, enough):
    base, head = (FakeWorker(seconds, reply=ready) for _ in range(2))
    _, traits = measure(base, head, sampling=Sampling(0.25, 5, search_seconds=search), core=1)
    assert head.calls == pytest.approx(calls, rel=0.02) and base.calls < 200
    assert traits.enough_calls is enough and not traits.rare_cost


@pytest.mark.parametrize(("slow", "found"), [({9, 19, 29, 39}, True), ({9}, False)])
def test_a_rare_cost_counts_where_the_pair_itself_made_all_of_the_calls(slow, found):
    paired = [31.0 if number in slow else 1.0 for number in range(50)]
    assert (rare_costs._excess(paired, []) > 0.05) is found


def test_a_pair_of_a_plain_runs_calls_is_never_shorter_than_a_usual_one():
    sides = [FakeWorker(2e-3, reply=Ready(plain_seconds=0.01)) for _ in range(2)]
    pair, _ = measure(*sides, sampling=Sampling(0.25, 5, whole=True))
    assert len(pair.head) * pair.calls >= 20


@pytest.mark.parametrize("seconds", [(1e-4, 0.05), (0.05, 1e-4)], ids=["slower", "faster"])
def test_a_far_slower_side_does_not_make_the_calls_that_the_other_has_time_for(seconds):
    sides = [FakeWorker(each) for each in seconds]
    _, traits = measure(*sides, sampling=Sampling(0.25, 5, search_seconds=math.inf))
    assert traits.enough_calls and max(side.calls for side in sides) < 30


@pytest.mark.parametrize(
    ("base", "head", "core", "found"),
    [
        ({}, {"rare": (5000, 0.1)}, 1, True),
        ({}, {"rare": (5000, 0.01)}, 1, False),
        ({"rare": (5000, 0.1)}, {}, None, True),
        ({"rare": (5000, 0.1), "seconds": 0.8e-4}, {}, 1, True),
    ],
    ids=["on the head", "a trifle", "on the base", "in place of batches"],
)
def test_a_rare_cost_is_noticed_where_it_moves_the_mean(base, head, core, found):
    sides = (FakeWorker(**{"seconds": 1e-4, **it}) for it in (base, head))
    _, traits = measure(*sides, sampling=Sampling(0.25, 5, search_seconds=math.inf), core=core)
    assert traits.rare_cost is found


def test_a_whole_pair_has_the_rare_cost_in_its_mean():
    head = FakeWorker(1e-3, rare=(200, 0.6))
    pair, _ = measure(FakeWorker(1e-3), head, sampling=Sampling(0.25, 5, whole=True))
    assert ratio(pair) == pytest.approx(4, rel=0.02)


def test_sleeps_of_5_s_are_made_three_times_and_none_is_wasted():
    head = FakeWorker(5, threads=0, stalls=[1, 2, 3, 4])
    pair, traits = measure(FakeWorker(5, threads=0), head, pin=False)
    assert pair.head == pytest.approx((6, 7, 8)) and traits.alone


def test_calls_of_50_ms_share_a_core_twenty_times():
    pair, traits = measure(FakeWorker(0.05), FakeWorker(0.06))
    assert (len(pair.head), ratio(pair)) == pytest.approx((20, 1.2))
    assert pair.time_sliced and traits.may_share


def test_a_call_that_waits_takes_whole_turns_and_runs_alone():
    pair, traits = measure(FakeWorker(0.05, threads=0), FakeWorker(0.1, threads=0))
    assert ratio(pair) == pytest.approx(2) and not pair.time_sliced and traits.alone


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("spins", [0.2, 0.5], ids=["in part", "all along"])
def test_a_call_that_spins_until_a_time_of_day_takes_whole_turns(threads, spins):
    pair, _ = measure(FakeWorker(1, threads), FakeWorker(1.5, threads, spins=spins))
    assert ratio(pair) == pytest.approx(1.5) and not pair.time_sliced


@pytest.mark.parametrize("conditions", [{}, {"threads": 2}, {"pin": False}], ids=str)
def test_a_long_threaded_call_is_time_sliced_whatever_the_settings(conditions):
    base = FakeWorker(1, threads=2)
    pair, traits = measure(base, FakeWorker(1.5, threads=2), **conditions)
    assert pair.time_sliced and traits.alone
    assert (*pair.base, *pair.head) == pytest.approx([1] * 3 + [1.5] * 3)
    request, pinned, _ = base.timed[-1]
    assert not (pinned or request.cpu_time)


@pytest.mark.parametrize("seconds", [1e-4, 0.01])
def test_work_between_calls_is_found_and_timed_in_blocks_with_the_other_side_suspended(seconds):
    head = FakeWorker(seconds, threads=2, background=True)
    pair, traits = measure(FakeWorker(seconds), head)
    assert traits.background and traits.alone
    assert pair.calls * seconds == pytest.approx(0.1)
    assert all(other_suspended for _, _, other_suspended in head.timed[-len(pair.head) :])


def test_a_benchmark_with_children_is_watched_for_half_a_second_however_steady(monkeypatch):
    monkeypatch.setattr(turns, "children_of", lambda pid: [SimpleNamespace(pid=0)])
    monkeypatch.setattr(turns, "cpu_seconds", lambda children: 0)
    _, traits = measure(FakeWorker(1e-4), FakeWorker(1e-4))
    assert 0.5 < WORLD.now < 0.6 and traits.alone and not traits.background


@pytest.mark.parametrize(("stated", "slices"), [(7, 7), (120, 60)])
def test_fixed_rounds_are_exactly_those_stated(stated, slices):
    base, head = (FakeWorker(1e-6, reply=Ready(stated_rounds=stated)) for _ in range(2))
    pair, _ = measure(base, head, Traits(exact=True))
    assert (sum(it.rounds for it, _, _ in base.timed), len(pair.base)) == (stated, slices)


def test_sampling_stops_short_of_the_timeout():
    pair, _ = measure(*(FakeWorker(5, threads=0, timeout=25) for _ in range(2)), pin=False)
    assert len(pair.head) == 1


@pytest.mark.parametrize("both", [True, False])
def test_full_collections_on_one_side_only_are_noticed(both):
    _, traits = measure(FakeWorker(1e-4, collects=both), FakeWorker(1e-4, collects=True))
    assert traits.collects_differently is not both
