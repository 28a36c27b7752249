"""From the stacks that were seen of a side to the seconds of each in one call."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import dropwhile, takewhile

from benchduet.explain.sampling.collect import RawSamples
from benchduet.explain.sampling.naming import is_native, is_ours
from benchduet.explain.sampling.py_spy import NotSampled, SampledFrame, ThreadSamples
from benchduet.explain.stacks import PROCESSES, THREADS, Samples, Stack
from benchduet.measure.trials.time_slicing import Window, running_time
from benchduet.model import Routine

_Frames = tuple[SampledFrame, ...]
# Fewer samples inside the calls say nothing of where the time goes.
_FEWEST = 10
# The C library's and the interpreter's ways to wait for another thread or process.
_WAITS = re.compile(
    r"futex|sem_\w*wait|cond_\w*wait|PyThread_acquire_lock|pthread_\w*join"
    r"|^_*(GI_+)?(libc_)?(wait(4|pid|id)|p?poll|epoll_p?wait|p?select|read|recv\w*|accept4?)$"
)
# Without native frames, as on macOS, a wait shows as the standard library's function that blocks.
_WAITING_MODULES = ("/threading.py", "/subprocess.py", "/selectors.py", "/futures/thread.py")
_WAITING_FUNCTIONS = re.compile(r"wait|join|select|_worker")
_SLEEPS = re.compile(r"sleep")


def attribute_time(seen: RawSamples, mean: float, name: Callable[[_Frames], Stack]) -> Samples:
    """The calling thread's samples are scaled to `mean`, the time that a call was measured at.

    While it waits for other threads and processes, their work stands in place of its waiting.
    """
    own = [thread for thread in seen.threads if thread.pid == seen.pid]
    caller = max(own, key=lambda it: sum(map(_is_timed, it.stacks)), default=ThreadSamples(0, []))
    calls = [_trimmed(stack) for stack in caller.stacks if _is_timed(stack)]
    if len(calls) < _FEWEST:
        raise NotSampled("py-spy got too few samples inside its calls.")
    others = Counter[Stack]()
    for thread in seen.threads:
        if thread is not caller and _is_of_a_call(thread.pid, seen):
            top = THREADS if thread.pid == seen.pid else PROCESSES
            always = len(thread.stacks) >= len(caller.stacks)
            others.update((top, *name(stack)) for stack in _working(thread, always))
    ticks = len(calls) * (1 - _share_waiting_for_sampler(seen))
    # A loop that polls a child sleeps, and so is waiting too.
    polls = any(top == PROCESSES for top, *_ in others)
    waits = [_is_waiting(it) or (polls and _is_polling(it)) for it in calls]
    kept = max(0.0, ticks - waits.count(False) - others.total()) / max(1, sum(waits))
    counts: dict[Stack, float] = dict(others)
    for stack, waiting in zip(map(name, calls), waits, strict=True):
        stack = stack or (Routine(name="the benchmark's loop"),)
        counts[stack] = counts.get(stack, 0) + (kept if waiting else 1)
    stacks = {stack: count * mean / ticks for stack, count in counts.items() if count}
    return Samples(stacks=stacks, count=round(sum(counts.values())), tick=mean / ticks)


def _is_clock(frame: SampledFrame) -> bool:
    return frame.name.rpartition(".")[2] == "_time" and is_ours(frame)


def _is_timed(stack: _Frames) -> bool:
    return any(map(_is_clock, stack))


def _trimmed(stack: _Frames) -> _Frames:
    """Without what leads up to the work. A forked child's stack holds its parent's."""
    if _is_timed(stack):
        stack = tuple(takewhile(lambda frame: not _is_clock(frame), stack[::-1]))[::-1]
    else:
        stack = tuple(dropwhile(is_native, stack))
    return tuple(frame for frame in stack if not is_ours(frame))


def _ends_in(pattern: re.Pattern[str], stack: _Frames) -> bool:
    return any(pattern.search(frame.name) for frame in takewhile(is_native, stack[:-6:-1]))


def _is_waiting(stack: _Frames) -> bool:
    if stack and (stack[-1].file or "").endswith(_WAITING_MODULES):
        return bool(_WAITING_FUNCTIONS.search(stack[-1].name))
    return _ends_in(_WAITS, stack)


def _is_polling(stack: _Frames) -> bool:
    return _ends_in(_SLEEPS, stack) and any(
        (it.file or "").endswith("/subprocess.py") for it in stack
    )


def _working(thread: ThreadSamples, always_there: bool) -> Iterator[_Frames]:
    """A sleep is work, except where a thread was asleep before the calls began."""
    for stack in thread.stacks:
        resting = always_there and stack == thread.stacks[0] and _ends_in(_SLEEPS, stack)
        starting = any(is_ours(it) and it.name.endswith("await_sampler") for it in stack)
        if not (resting or starting or _is_waiting(stack)) and (stack := _trimmed(stack)):
            yield stack


def _is_of_a_call(pid: int, seen: RawSamples) -> bool:
    """One that a round's set-up started is not."""
    wait = seen.waits.get(pid)
    return wait is None or running_time(wait, seen.windows) > 0


def _share_waiting_for_sampler(seen: RawSamples) -> float:
    waited = sum(running_time(wait, seen.windows) for wait in _joined(seen.waits.values()))
    return min(0.95, waited / sum(end - start for start, end in seen.windows)) if waited else 0.0


def _joined(windows: Iterable[Window]) -> Iterator[Window]:
    reached = 0.0
    for start, end in sorted(windows):
        if end > reached:
            yield max(start, reached), end
            reached = end
