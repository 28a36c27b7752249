"""Has ready workers call their benchmark, both at once, while py-spy watches each."""

import os
import select
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from benchduet.explain.sampling.spy import NotSampled, Spy, Strand
from benchduet.measure.trials.time_slicing import Window
from benchduet.measure.workers.remote import Worker, await_replies
from benchduet.sides.budget import Budget
from benchduet.sides.processes import MARKER
from benchduet.worker.messages import Ready, Slice, TimeRounds
from benchduet.worker.profiling.sampler_wait import TRACER, WAITS

_RATE = 400  # A sample stops the worker for about a millisecond.
_MOST_SAMPLES = 1000
_SLICE = 0.05
_POLL = 0.01
_LONGEST_ATTACH = 1.2
# Sampling, and waiting for the sampler to find a child, make a call longer.
_SLOWED, _HELD = 3, 0.5


@dataclass
class Watched:
    """What was seen of one side. Its times are those of `perf_counter`, which all share."""

    pid: int
    strands: list[Strand] = field(default_factory=list)
    windows: list[Window] = field(default_factory=list)
    """When its timed calls ran."""
    holds: dict[int, Window] = field(default_factory=dict)
    """When each new child process waited for the sampler."""


@contextmanager
def open_to_sampling(folder: Path) -> Iterator[None]:
    """For a whole trial in this lane's folder, since a child may be started by the set-up."""
    (folder / TRACER).write_text(str(os.getpid()))
    try:
        yield
    finally:
        (folder / TRACER).unlink()


def watch(
    workers: Mapping[str, Worker],
    ready: Mapping[str, Ready],
    means: Mapping[str, float],
    *,
    seconds: float,
    most: float,
    folder: Path,
    budget: Budget,
) -> dict[str, Watched]:
    """Calls for about `seconds`, and stops by `most`, unless one round alone takes longer."""
    began = time.monotonic()
    rounds = {role: means[role] * ready[role].iterations for role in workers}
    rate = max(20, min(_RATE, round(_MOST_SAMPLES / max(rounds.values()))))
    seen = {role: Watched(worker.pid) for role, worker in workers.items()}
    with ExitStack() as cleaning:
        spies = {}
        for role, worker in workers.items():
            spies[role] = Spy(worker.pid, rate, folder / f"{role}.json", {MARKER: f"{folder}/"})
            cleaning.callback(spies[role].kill)
        while not all(spy.has_attached() for spy in spies.values()):
            if time.monotonic() > began + _LONGEST_ATTACH:
                raise NotSampled(f"py-spy did not attach within {_LONGEST_ATTACH:g} s.")
            time.sleep(_POLL)
        (folder / WAITS).touch()
        cleaning.callback((folder / WAITS).unlink)
        time.sleep(2 * _POLL)  # Each thread is first seen at rest.
        end = min(time.monotonic() + seconds, began + most)
        last = max(began + most, time.monotonic() + _SLOWED * max(rounds.values()) + _HELD)
        _call(workers, ready, seen, end, min(last, time.monotonic() + budget.left()))
        for spy in spies.values():
            spy.interrupt()
        lines = (line.split() for line in (folder / WAITS).read_text().splitlines())
        holds = {int(pid): (float(start), float(stop)) for pid, start, stop in lines}
        try:
            for role, spy in spies.items():
                seen[role].strands = spy.strands()
                pids = {strand.pid for strand in seen[role].strands}
                seen[role].holds = {pid: holds[pid] for pid in pids & holds.keys()}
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
    seen: Mapping[str, Watched],
    end: float,
    last: float,
) -> None:
    """Slices grow by the wall clock, which a benchmark's own timer need not follow."""
    asked = {role: (time.monotonic(), 1) for role in workers}
    for worker in workers.values():
        worker.ask(TimeRounds(1, pinned=False))
    while time.monotonic() < last and (busy := [it for it in workers.values() if it.busy]):
        readable, _, _ = select.select(busy, [], [], _POLL)
        for role, worker in workers.items():
            if not worker.busy:
                continue
            worker.listen(worker in readable)
            if worker.busy or not isinstance(reply := worker.reply, Slice):
                continue
            seen[role].windows.append((reply.ended - reply.seconds, reply.ended))
            now, (since, rounds) = time.monotonic(), asked[role]
            each = (now - since) / rounds
            # With a set-up between them, only a lone round shows when its calls ran.
            rounds = 1 if ready[role].resets else max(1, min(8 * rounds, int(_SLICE / each)))
            if now + rounds * each < end:
                asked[role] = now, rounds
                worker.ask(TimeRounds(rounds, pinned=False))
