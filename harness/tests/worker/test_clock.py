import time

import pytest

from benchduet.worker.instruments import clock
from benchduet.worker.workload import Workload


@pytest.fixture
def readings(monkeypatch):
    """Scripts the wall clock and the CPU clock of a thread that never waits."""

    def script(wall, cpu):
        monkeypatch.setattr(clock, "HAS_CPU_TIME", True)
        monkeypatch.setattr(clock, "_waits", lambda: 7)
        monkeypatch.setattr(clock, "perf_counter", iter(wall).__next__)
        monkeypatch.setattr(clock, "thread_time", iter(cpu).__next__)

    return script


@pytest.mark.parametrize(("cpu_time", "expected"), [(True, 0.25), (False, 1)])
def test_time_that_a_running_thread_did_not_get_can_be_left_out(readings, cpu_time, expected):
    readings(wall=[0, 0, 1, 1], cpu=[1, 1.25])
    assert clock.Clock(Workload(int)).run(1, cpu_time=cpu_time) == expected


def test_a_call_that_slept_keeps_its_wall_time():
    timing = clock.Clock(Workload(time.sleep, (0.01,)))
    assert timing.run(1, cpu_time=True) >= 0.01 and not timing.computed


@pytest.mark.parametrize(("first_wall", "expected"), [(1, 10), (10, 1)])
def test_a_suites_own_figure_loses_a_stall_only_if_it_follows_the_wall_clock(
    readings, first_wall, expected
):
    readings(wall=[0, 0, first_wall, 0, 0, 10], cpu=[0, 1, 0, 1])
    timing = clock.Clock(Workload.timing_itself(lambda calls: 10))
    timing.run(1, cpu_time=True)
    assert timing.run(1, cpu_time=True) == expected
