"""Several pairs at once."""

import threading
import time
from functools import partial
from types import SimpleNamespace

import pytest

from benchduet.config import Settings
from benchduet.measure import cores, machine, slots
from benchduet.measure.slot_lock import SlotLock
from benchduet.measure.slots import Round, Slots, may_run_several
from benchduet.measure.traits import Traits
from benchduet.measure.work_queue import WorkQueue
from benchduet.sides.budget import Budget
from workloads import verdicts

BRIEF = {"PYTEST_ADDOPTS": "--benchmark-max-time=0.02"}
SUITE = """
    import os, pytest, threading, time

    @pytest.fixture(autouse=True)
    def logged(request, tmp_path):
        began = time.monotonic()
        yield
        slot = next(part for part in tmp_path.parts if part.startswith("slot-"))
        with open(os.environ["LOG"], "a") as log:
            print(request.node.name, slot, began, time.monotonic(), file=log)

    @pytest.mark.parametrize("number", range(14))
    def test_plain(benchmark, number):
        time.sleep(0.15)
        benchmark(sum, range(2000))

    def test_long(benchmark):
        def compute(seconds):
            end = time.thread_time() + seconds
            while time.thread_time() < end:
                pass
        benchmark.pedantic(compute, setup=lambda: compute(0.002) or ((0.01,), {}), rounds=9)

    def test_threads(benchmark):
        def spread():
            thread = threading.Thread(target=sum, args=[range(100_000)])
            thread.start()
            thread.join()
        benchmark(spread)
"""


@pytest.mark.skipif(len(cores.allowed_cores()) < 2, reason="needs two cores")
def test_slots_share_the_plain_rows_and_leave_a_threaded_one_alone(project, tmp_path):
    settings = "[tool.benchduet]\njobs = 2\nthreshold = 100\noverall-threshold = 100"
    project.commit({"test_a.py": SUITE, "pyproject.toml": settings})
    report = project.run(env={"LOG": str(tmp_path / "log"), **BRIEF})
    assert set(verdicts(report).values()) == {"unchanged"}
    # Both sides made this call at once, and each counted its own time.
    assert report["rows"]["test_long"]["head"]["min"] == pytest.approx(0.01, rel=0.1)
    log = [line.split() for line in (tmp_path / "log").read_text().splitlines()]
    assert {slot for _, slot, _, _ in log} == {"slot-0", "slot-1"}
    _, slot, began, ended = [entry for entry in log if entry[0] == "test_threads"][-1]
    assert not [it for it in log if it[1] != slot and float(began) < float(it[3]) < float(ended)]


@pytest.mark.parametrize(("slower", "expected"), [(lambda n: 1, 64), (lambda n: max(1, n / 2), 2)])
def test_only_cores_that_do_not_slow_each_other_get_slots(monkeypatch, slower, expected):
    monkeypatch.setattr(cores, "_physical_cores", lambda: list(range(64)))
    monkeypatch.setattr(cores, "_seconds_on", lambda used: slower(len(used)))
    assert len(cores.quiet_cores(None)) == expected


@pytest.mark.parametrize(
    ("settings", "device", "expected"),
    [
        ({}, "cpu", True),
        ({"jobs": 1}, "cpu", False),
        ({"threads": 2}, "cpu", False),
        ({"pin": False}, "cpu", False),
        ({"jobs": 2, "threads": 2}, "cpu", True),
        ({"jobs": 2, "pin": False}, "cpu", True),
        ({"jobs": 2}, "cuda", False),
    ],
)
def test_jobs_holds_whatever_threads_and_pin_are(settings, device, expected):
    assert may_run_several(Settings(**settings), device) is expected


class FakePair:
    start_seconds = 0
    core = None
    forked = crowded = False

    def __init__(self, launcher, slot=0):
        self.launcher, self.slot, self.budget = launcher, slot, launcher.budget
        self.workers = {}
        self.lock = SlotLock()

    def start(self, *_, **__):
        self.workers = {"head": SimpleNamespace(pid=0)}

    def stop(self):
        self.workers = {}


@pytest.fixture
def two_slots(monkeypatch):
    monkeypatch.setattr(slots, "Pair", FakePair)
    monkeypatch.setattr(slots, "allowed_cores", lambda: [0, 1])
    monkeypatch.setattr(slots, "quiet_cores", lambda jobs: [0, 1])
    launcher = SimpleNamespace(
        settings=Settings(),
        scope=SimpleNamespace(device="cpu"),
        budget=Budget(None),
        fork_server=SimpleNamespace(usable=True, ready=lambda budget: True),
        sweep=lambda: None,
    )
    return Slots(FakePair(launcher))


def round_of(visit, **more):
    """Six benchmarks, of which the last must run alone."""
    case = partial(SimpleNamespace, item=SimpleNamespace(file="test_a.py"), last_seconds=0)
    cases = [case(id=id, traits=Traits(alone=id == "f")) for id in "abcdef"]
    return Round(cases, visit, lambda case: 10, **more)


def test_no_slot_takes_another_benchmark_once_a_round_is_interrupted(two_slots):
    both_at_work, visited = threading.Barrier(2, timeout=60), []

    def visit(pair, case, following):
        visited.append(case.id)
        return both_at_work.wait() >= 0

    two_slots.run(round_of(visit, interrupt=lambda: True))
    assert sorted(visited) == ["a", "b"] and not two_slots.first.workers
    two_slots.run(round_of(lambda pair, case, following: visited.append(case.id)))
    assert sorted(visited[2:]) == list("abcdef")


def test_a_slot_is_alone_only_once_the_others_have_stopped(two_slots):
    both_at_work, at_work, company = threading.Barrier(2, timeout=60), set(), []

    def visit(pair, case, following):
        at_work.add(pair.slot)
        if case.id in "ab":
            both_at_work.wait()
        if case.id in "acd":
            at_work.remove(pair.slot)
            pair.lock.exclude_others()
            at_work.add(pair.slot)
            time.sleep(0.01)
            company.append(len(at_work) - 1)
        else:
            time.sleep(0.03)
        at_work.remove(pair.slot)
        return True

    two_slots.run(round_of(visit))
    assert company == [0, 0, 0]


def test_an_error_in_one_slot_stops_the_others_and_leaves_the_budget_whole(two_slots):
    budget, both_at_work, left = two_slots.first.budget, threading.Barrier(2, timeout=60), []

    def visit(pair, case, following):
        both_at_work.wait()
        if pair.slot == 0:
            raise KeyboardInterrupt
        budget.cancelled.wait(60)
        left.append(budget.left())
        raise TimeoutError

    with pytest.raises(KeyboardInterrupt):
        two_slots.run(round_of(visit))
    assert left == [0] and budget.left() > 0


def test_no_slot_is_added_past_the_memory_that_is_free(two_slots, monkeypatch):
    monkeypatch.setattr(slots, "memory_held_by", lambda pids: 400)
    monkeypatch.setattr(slots, "available_memory", lambda: 1000)
    used = set()
    two_slots.run(round_of(lambda pair, case, following: used.add(pair.core)))
    assert used == {None}


V1 = {"memory.limit_in_bytes": 900, "memory.usage_in_bytes": 500}
V2 = {"memory.max": 900, "memory.high": "max", "memory.current": 500}


@pytest.mark.parametrize(
    ("membership", "folder", "files", "expected"),
    [
        ("0::/", "", V2, 400),
        ("0::/", "", V2 | {"memory.stat": "anon 300\ninactive_file 200"}, 600),
        ("0::/", "", V2 | {"memory.high": 600}, 100),
        ("0::/pods/one", "pods", V2, 400),
        ("0::/pods/one", "pods/one", V2 | {"memory.max": "max"}, 5000),
        ("0::/pods/one", "pods/other", V2, 5000),
        ("4:memory:/job\n0::/", "memory/job", V1 | {"memory.stat": "total_inactive_file 50"}, 450),
        ("4:cpu,memory:/docker/named-by-the-host", "memory", V1, 400),
    ],
)
def test_free_memory_is_the_least_that_the_host_and_the_cgroups_leave(
    monkeypatch, tmp_path, membership, folder, files, expected
):
    monkeypatch.setattr(machine.psutil, "virtual_memory", lambda: SimpleNamespace(available=5000))
    files = {f"sys/fs/cgroup/{folder}/{name}": text for name, text in files.items()}
    for name, text in {**files, "proc/self/cgroup": membership}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    assert machine.available_memory(tmp_path) == expected


def taken_by(slots, ids, seconds=(0, 0, 0, 0)):
    cases = zip(ids.split(), seconds, strict=False)
    waiting = WorkQueue(SimpleNamespace(id=id, last_seconds=last) for id, last in cases)
    taken = [waiting.take(slot) for slot in slots]
    assert waiting.take(0) is None
    return [(case.id, following and following.id) for case, following in taken]


def test_one_slot_keeps_the_order():
    assert taken_by([0, 0, 0], "a[1] b a[2]") == [("a[1]", "b"), ("b", "a[2]"), ("a[2]", None)]


def test_variants_of_a_test_stay_in_one_slot():
    taken = taken_by([0, 1, 1, 0], "a[1] a[2] b[1] b[2]")
    assert [id for id, _ in taken] == ["a[1]", "b[1]", "b[2]", "a[2]"]
    assert taken[1] == ("b[1]", "b[2]")


@pytest.mark.parametrize(("seconds", "second"), [((1, 1, 1), "a[2]"), ((1, 30, 1), "b")])
def test_variants_that_have_all_proved_quick_go_to_any_slot(seconds, second):
    assert taken_by([0, 1, 0], "a[1] a[2] b", seconds)[1][0] == second


def test_a_slot_with_nothing_of_its_own_helps_from_the_far_end():
    taken = taken_by([0, 1, 1, 0], "a[1] a[2] a[3] a[4]")
    assert [id for id, _ in taken] == ["a[1]", "a[4]", "a[3]", "a[2]"]
