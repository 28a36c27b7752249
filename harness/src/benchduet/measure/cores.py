"""Finds how many of a machine's cores can time benchmarks at once without slowing each other."""

import os
import statistics
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

# Cores that are really apart stay under this, noise and all. Shared or rationed ones do not.
_MOST_SLOWER = 1.4
_WORK = """
import os, sys, time
os.sched_setaffinity(0, {int(sys.argv[1])})
print(flush=True)
sys.stdin.read()
began, data = time.perf_counter(), bytes(1 << 22)
for _ in range(30):
    sum(map(abs, range(100_000))), bytearray(data)
print(time.perf_counter() - began)
"""


def allowed_cores() -> list[int]:
    return sorted(os.sched_getaffinity(0)) if sys.platform == "linux" else []


def _physical_cores() -> list[int]:
    """One of each core's hardware threads."""
    cores = {}
    for core in reversed(allowed_cores()):
        siblings = str(core)
        with suppress(OSError):
            topology = Path(f"/sys/devices/system/cpu/cpu{core}/topology")
            siblings = (topology / "thread_siblings_list").read_text()
        cores[siblings] = core
    return sorted(cores.values())


def _seconds_on(cores: list[int]) -> float:
    """Of the same short work, on all of these at once."""
    commands = [[sys.executable, "-I", "-S", "-c", _WORK, str(core)] for core in cores]
    workers = [subprocess.Popen(c, stdin=subprocess.PIPE, stdout=subprocess.PIPE) for c in commands]
    for worker in workers:
        assert worker.stdout
        worker.stdout.readline()
    for worker in workers:
        assert worker.stdin
        worker.stdin.close()
        worker.stdin = None
    return statistics.fmean(float(worker.communicate()[0] or "inf") for worker in workers)


def quiet_cores(jobs: int | None) -> list[int]:
    """The cores for the slots. `jobs` fixes their number, and spares the calibration."""
    cores = _physical_cores()
    if jobs:
        return list(dict.fromkeys([*cores, *allowed_cores()]))[:jobs]
    while len(cores) > 1:
        # One slow moment must not cost a whole run its other cores.
        if any(_seconds_on(cores) < _MOST_SLOWER * _seconds_on(cores[:1]) for _ in range(2)):
            break
        cores = cores[: len(cores) // 2]
    return cores
