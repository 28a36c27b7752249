"""How long a recorded run would take on more cores.

    python harness/benchmarks/replay_cores.py REPORT [--cores N...]

The real slots, queue and lock hand out the report's trials, which only sleep, for a small share of
their recorded time. Cores are taken not to slow each other, and memory to suffice.
"""

import argparse
import time
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

from benchduet.config import Settings
from benchduet.formats.report import read_report
from benchduet.ids.canonical import without_parameters
from benchduet.judge.rule import Criteria
from benchduet.measure import cores, slots
from benchduet.measure.allocation import Costs
from benchduet.measure.case import Case, Readings
from benchduet.measure.slot_lock import SlotLock
from benchduet.measure.traits import Traits
from benchduet.sides.budget import Budget
from benchduet.worker.messages import Item

SPEED = 100
FIRST_START, FORK_START = 7.0, 1.5
SET_UP = 0.4  # The share of a threaded row's trial that comes before it needs the machine alone.


def sleep(seconds):
    time.sleep(seconds / SPEED)


class SleepingPair:
    core, forked, crowded = None, True, False
    start_seconds = FORK_START

    def __init__(self, launcher, slot=0):
        self.launcher, self.slot, self.budget = launcher, slot, launcher.budget
        self.workers, self.lock, self.last = {}, SlotLock(), None

    def start(self, *_, **__):
        sleep(FORK_START)
        self.workers, self.last = {"head": SimpleNamespace(pid=0)}, None

    def stop(self):
        self.workers = {}


class Replay:
    def __init__(self, rows, with_history):
        self.rows = {row.id: row for row in rows}
        self.seconds = {row.id: row.seconds / len(row.pairs) for row in rows}
        self.costs = Costs(self.seconds if with_history else {})
        self.cases = {
            id: Case(item=Item(id, id, ""), criteria=Criteria(threshold=5)) for id in self.rows
        }
        # A variant that was far quicker than the one before it reused that one's set-up.
        self.needs = {
            later: earlier
            for earlier, later in pairwise(self.rows)
            if without_parameters(earlier) == without_parameters(later)
            and self.seconds[earlier] > 1.5 * self.seconds[later]
        }

    def visit(self, pair, case, following):
        seconds, row = self.seconds[case.id], self.rows[case.id]
        if (needed := self.needs.get(case.id)) and pair.last != needed:
            seconds += self.seconds[needed]
        elif self.needs.get(pair.last) == case.id:
            seconds = self.seconds[pair.last]
        alone = bool(row.conditions.cores)
        sleep(seconds * SET_UP)
        if alone:
            pair.lock.exclude_others()
        sleep(seconds * (1 - SET_UP))
        pair.last = case.id
        readings = Readings(seconds=(*case.readings.seconds, seconds))
        self.cases[case.id] = replace(case, traits=Traits(alone=alone), readings=readings)
        self.costs.note(self.cases[case.id])
        return True

    def run(self):
        server = SimpleNamespace(usable=True, ready=lambda _: True)
        scope = SimpleNamespace(device="cpu")
        launcher = SimpleNamespace(
            settings=Settings(), scope=scope, budget=Budget(None), fork_server=server
        )
        launcher.sweep = launcher.renew_fork_server = lambda: None
        runner, began = slots.Slots(SleepingPair(launcher)), time.monotonic()
        while waiting := [
            it
            for id, it in self.cases.items()
            if len(it.readings.seconds) < len(self.rows[id].pairs)
        ]:
            runner.run(slots.Round(waiting, self.visit, self.costs))
        return FIRST_START + (time.monotonic() - began) * SPEED


def seconds_on(count, rows, with_history):
    machine = {"allowed_cores": lambda: list(range(count))}
    with (
        patch.multiple(slots, Pair=SleepingPair, memory_held_by=lambda _: 0, **machine),
        patch.multiple(cores, _physical_cores=machine["allowed_cores"], _seconds_on=lambda _: 1),
    ):
        return Replay(rows, with_history).run()


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("report", type=Path)
    parser.add_argument("--cores", type=int, nargs="+", default=[2, 4, 16, 64])
    args = parser.parse_args()
    report = read_report(args.report)
    rows = [row for row in report.benchmarks if row.pairs]
    alone = sum(row.seconds for row in rows if row.conditions.cores)
    print(f"The run took {report.seconds:.0f} s. Rows that need the machine alone: {alone:.0f} s.")
    for with_history in (False, True):
        times = [seconds_on(count, rows, with_history) for count in args.cores]
        cells = (
            f"{count} cores {it:.0f} s ({times[0] / it:.1f}x)"
            for count, it in zip(args.cores, times, strict=True)
        )
        print("With" if with_history else "Without", "earlier durations:", ", ".join(cells))


if __name__ == "__main__":
    main()
