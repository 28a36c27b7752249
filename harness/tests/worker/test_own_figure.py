"""A time that a suite reports for itself."""

from benchduet.worker.instruments import clock
from benchduet.worker.workload import Workload


def test_it_stands_where_the_wall_clock_has_not_moved(monkeypatch):
    monkeypatch.setattr(clock, "perf_counter", lambda: 0.0)
    workload = Workload.timing_itself(lambda calls: 0.01 * calls)
    assert clock.Clock(workload).run(95, cpu_time=True) == 0.01 * 95
