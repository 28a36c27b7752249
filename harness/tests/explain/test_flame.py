"""From stacks to a flame graph and to evidence."""

import pytest

from benchduet.diff.changes import Diff
from benchduet.explain.flame_graph import flame_of
from benchduet.explain.sampled_deltas import sampled_deltas, with_sampled
from benchduet.explain.sampling.attribution import attribute_time
from benchduet.explain.sampling.collect import RawSamples
from benchduet.explain.sampling.py_spy import SampledFrame, ThreadSamples
from benchduet.explain.stacks import PROCESSES, Samples, aligned, stacks_of
from benchduet.model import Evidence, Routine
from profiled import profile_of


def native(name, **fields):
    return Routine(name=name, kind="native", file="a.c", project=True, **fields)


WORK, OUTER, INNER, OTHER = Routine(name="work", file="a.py"), *map(native, ("out", "in", "other"))


def samples(stacks, count=1000):
    return Samples(stacks=stacks, count=count, tick=sum(stacks.values()) / count)


def test_the_innermost_function_that_holds_the_change_is_named():
    malloc = Routine(name="malloc", kind="native", file="libc.so.6")
    base = {(WORK, OUTER, INNER): 1e-3, (WORK, OUTER, OTHER): 2e-3}
    head = {**base, (WORK, OUTER, INNER, malloc): 1e-3}
    found = sampled_deltas(samples(base), samples(head), 1e-3)
    assert found[0].text == "`in`, in native code, takes 2 ms with what it calls, was 1 ms."
    assert [it.subject for it in found] == ["in", "malloc"]
    assert sampled_deltas(samples(head), samples(base), -1e-3)[0].subject == "in"


def test_a_difference_that_chance_can_explain_is_no_evidence():
    base, head = {(WORK,): 5e-3, (WORK, INNER): 5e-3}, {(WORK,): 5e-3, (WORK, INNER): 6e-3}
    assert sampled_deltas(samples(base, 100), samples(head, 100), 1e-3) == []
    assert sampled_deltas(samples(base, 9000), samples(head, 9000), 1e-3)


def test_a_changed_function_with_much_of_the_time_is_named_even_so():
    edited = native("edited", touched=True)
    base, head = ({(WORK,): 5e-3, (WORK, edited): seconds} for seconds in (4e-3, 5e-3))
    (found,) = sampled_deltas(samples(base, 100), samples(head, 100), 1e-3)
    assert found.text.endswith("is changed by the diff, and takes 50% of the time.")


def test_an_exact_count_stays_ahead_of_samples():
    count, wait = Evidence(text="count", unit="calls"), Evidence(text="wait", unit="seconds")
    sampled, nothing = Evidence(text="sampled", kind="native"), Evidence(text="", kind="none")
    assert with_sampled([count], [sampled]) == (count, sampled)
    assert with_sampled([wait], [sampled]) == (sampled, wait)
    assert with_sampled([nothing], [sampled]) == (sampled,)


def test_a_function_that_moved_is_one_frame_and_narrow_ones_lose_no_time():
    moved = Routine(name="work", file="src/a.py", line=9, touched=True)
    many = {(WORK, native(f"f{n}")): n + 1.0 for n in range(900)}
    flame = flame_of(*aligned(many, {(moved, INNER): 5000.0}))
    assert flame.sound and len(flame.frames) == 500 and flame.routines[0] == moved
    assert [flame.totals(side)[0] for side in (0, 1)] == pytest.approx([405450, 5000], rel=1e-3)


def test_the_python_profile_becomes_stacks_that_add_up_to_the_call(tmp_path):
    source = """
        def fall(n):
            return rise(n - 1) if n else sum(range(20000))
        def rise(n):
            return fall(n)
        def work():
            return fall(0), fall(3)
    """
    stacks = stacks_of(profile_of(tmp_path / "a", source), 2.0, Diff(lambda name: (b"", b"")))
    assert sum(stacks.values()) == pytest.approx(2.0)
    paths = {tuple(it.name for it in stack) for stack in stacks}
    assert ("work", "fall", "sum") in paths and {path[0] for path in paths} == {"work"}


def seen(*names):
    files = {"_time": "/x/benchduet_worker/clock.py", "wait4": "libc.so", "nanosleep": "libc.so"}
    return tuple(SampledFrame(name, files.get(name, "a.py"), 1) for name in names)


def test_a_childs_work_stands_in_place_of_the_wait_for_it():
    caller = (
        [seen("idle")] * 50 + [seen("_time", "run")] * 20 + [seen("_time", "run", "wait4")] * 180
    )
    threads = [
        ThreadSamples(1, caller),
        ThreadSamples(1, [seen("monitor", "nanosleep")] * 250),
        ThreadSamples(2, [seen("child")] * 40 + [seen("child", "nanosleep")] * 20),
        ThreadSamples(3, [seen("prepare")] * 50),
    ]
    raw = RawSamples(1, threads, windows=[(10, 12)], waits={2: (10, 11), 3: (8, 9)})
    found = attribute_time(raw, 100.0, lambda stack: tuple(Routine(name=it.name) for it in stack))
    assert {
        tuple(it.name for it in stack): n for stack, n in found.stacks.items()
    } == pytest.approx(
        {
            ("run",): 20,
            ("run", "wait4"): 20,
            (PROCESSES.name, "child"): 40,
            (PROCESSES.name, "child", "nanosleep"): 20,
        }
    )


def test_without_native_frames_a_wait_is_known_by_its_python_function():
    wait = SampledFrame("_wait_for_tstate_lock", "/lib/python3.11/threading.py", 1)
    threads = [
        ThreadSamples(1, [(*seen("_time", "run"), wait)] * 100),
        ThreadSamples(1, [seen("work")] * 100),
    ]
    raw = RawSamples(1, threads, windows=[(10, 12)])
    found = attribute_time(raw, 1.0, lambda stack: tuple(Routine(name=it.name) for it in stack))
    assert {stack[-1].name: seconds for stack, seconds in found.stacks.items()} == {"work": 1.0}
