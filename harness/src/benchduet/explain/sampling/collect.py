"""Has ready workers call their benchmark, both at once, while py-spy samples each."""

import os
import select
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from benchduet.explain.sampling.py_spy import NotSampled, PySpy, ThreadSamples
from benchduet.measure.trials.time_slicing import Window
from benchduet.measure.workers.remote import Worker, await_replies
from benchduet.sides.budget import Budget
from benchduet.sides.processes import MARKER
from benchduet.worker.messages import Ready, Slice, TimeRounds
from benchduet.worker.profiling.sampler_wait import TRACER, WAITS

_RATE = 400  # A sample stops the worker for about a millisecond.
# A long round is sampled at a lower rate, down to the least, so as to give about so many samples.
_LEAST_RATE = 20
_MOST_SAMPLES = 1000
# In seconds: the calls of one request, the pause between checks, and the wait for py-spy to attach.
_SLICE = 0.05
_POLL = 0.01
_LONGEST_ATTACH = 1.2
# Sampling may make a call this many times as long, and a child's wait for py-spy adds seconds.
_SLOWDOWN = 3
_CHILD_WAIT = 0.5


@dataclass
class RawSamples:
    """What was seen of one side. Its times are those of `perf_counter`, which all share."""

    pid: int
    threads: list[ThreadSamples] = field(default_factory=list)
    windows: list[Window] = field(default_factory=list)
    """When its timed calls ran."""
    waits: dict[int, Window] = field(default_factory=dict)
    """When each new child process waited for the sampler."""


@contextmanager
def open_to_sampling(folder: Path) -> Iterator[None]:
    """For a whole trial in this slot's folder, since a child may be started by the set-up."""
    (folder / TRACER).write_text(str(os.getpid()))
    try:
        yield
    finally:
        (folder / TRACER).unlink()


def collect_samples(
    workers: Mapping[str, Worker],
    ready: Mapping[str, Ready],
    means: Mapping[str, float],
    *,
    seconds: float,
    most: float,
    folder: Path,
    budget: Budget,
) -> dict[str, RawSamples]:
    """Calls for about `seconds`, and stops by `most`, unless one round alone takes longer."""
    began = time.monotonic()
    rounds = {role: means[role] * ready[role].iterations for role in workers}
    rate = max(_LEAST_RATE, min(_RATE, round(_MOST_SAMPLES / max(rounds.values()))))
    seen = {role: RawSamples(worker.pid) for role, worker in workers.items()}
    with ExitStack() as cleaning:
        spies = {}
        for role, worker in workers.items():
            spies[role] = PySpy(worker.pid, rate, folder / f"{role}.json", {MARKER: f"{folder}/"})
            cleaning.callback(spies[role].kill)
        while not all(spy.has_attached() for spy in spies.values()):
            if time.monotonic() > began + _LONGEST_ATTACH:
                raise NotSampled(f"py-spy did not attach within {_LONGEST_ATTACH:g} s.")
            time.sleep(_POLL)
        (folder / WAITS).touch()
        cleaning.callback((folder / WAITS).unlink)
        time.sleep(2 * _POLL)  # Each thread is first seen at rest.
        end = min(time.monotonic() + seconds, began + most)
        last = max(began + most, time.monotonic() + _SLOWDOWN * max(rounds.values()) + _CHILD_WAIT)
        _call(workers, ready, seen, end, min(last, time.monotonic() + budget.left()))
        for spy in spies.values():
            spy.interrupt()
        lines = (line.split() for line in (folder / WAITS).read_text().splitlines())
        waits = {int(pid): (float(start), float(stop)) for pid, start, stop in lines}
        try:
            for role, spy in spies.items():
                seen[role].threads = spy.threads()
                pids = {thread.pid for thread in seen[role].threads}
                seen[role].waits = {pid: waits[pid] for pid in pids & waits.keys()}
        finally:
            cleaning.close()
            await_replies(workers.values(), budget)
    for role, worker in workers.items():
        if not isinstance(worker.reply, Slice):
            raise NotSampled(f"It failed on the {role} while it was sampled.")
        if not seen[role].windows:
            raise NotSampled("Under the sampler, no call ended in the time allowed.")
    return seen


def _call(
    workers: Mapping[str, Worker],
    ready: Mapping[str, Ready],
    seen: Mapping[str, RawSamples],
    end: float,
    last: float,
) -> None:
    """Slices grow by the wall clock, which a benchmark's own timer need not follow."""
    asked = {role: (time.monotonic(), 1) for role in workers}
    for worker in workers.values():
        worker.ask(TimeRounds(1))
    while time.monotonic() < last and (busy := [it for it in workers.values() if it.busy]):
        readable, _, _ = select.select(busy, [], [], _POLL)
        for role, worker in workers.items():
            if not worker.busy:
                continue
            worker.listen(worker in readable)
            if worker.busy or not isinstance(reply := worker.reply, Slice):
                continue
            # What times itself may do so in a child, at any point of the slice.
            seconds = reply.wall if ready[role].own_clock else reply.seconds
            seen[role].windows.append((reply.ended - seconds, reply.ended))
            now, (since, rounds) = time.monotonic(), asked[role]
            each = (now - since) / rounds
            # With a set-up between them, only a lone round shows when its calls ran.
            rounds = 1 if ready[role].resets else max(1, min(8 * rounds, int(_SLICE / each)))
            if now + rounds * each < end:
                asked[role] = now, rounds
                worker.ask(TimeRounds(rounds))
