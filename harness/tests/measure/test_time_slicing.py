"""Real processes take turns inside one call."""

import subprocess
import sys
import time

from benchduet.measure.trials.time_slicing import running_time, time_slice
from benchduet.measure.workers.remote import Worker
from benchduet.sides.budget import Budget
from benchduet.worker.messages import TimeRounds

# It answers one request, after computing for so many seconds.
WORKER = """
import json, sys, time
input()
began, end = time.perf_counter(), time.process_time() + float(sys.argv[1])
while time.process_time() < end:
    pass
ended = time.perf_counter()
print(json.dumps(["Slice", {"seconds": ended - began, "wall": 0, "ended": ended}]), flush=True)
input()
"""


def suspended_worker(seconds, log):
    def spawn(theirs, _):
        command = [sys.executable, "-IS", "-c", WORKER, str(seconds)]
        return subprocess.Popen(command, stdin=theirs, stdout=theirs, start_new_session=True)

    worker = Worker(spawn, log)
    worker.allow(60)
    worker.suspend(True)
    return worker


def test_each_side_is_charged_only_for_the_windows_in_which_it_ran(tmp_path):
    costs = {"base": 0.2, "head": 0.3}
    workers = {role: suspended_worker(cost, tmp_path / role) for role, cost in costs.items()}
    began = time.perf_counter()
    try:
        turn = time_slice(workers, Budget(None), TimeRounds(1))
    finally:
        for worker in workers.values():
            worker.kill()
    assert all(turn[role].seconds > 0.8 * cost for role, cost in costs.items())
    assert turn["base"].seconds + turn["head"].seconds < time.perf_counter() - began


def test_only_the_timed_part_of_the_windows_counts():
    assert running_time((1.5, 6.25), [(0, 1), (1, 2), (4, 5), (6, 7)]) == 1.75
