"""What only sampling shows: native functions, and the work of other threads and processes."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from math import sqrt

from benchduet.explain.deltas import MOST_EVIDENCE, TIME_SHARE, duration
from benchduet.explain.stacks import PROCESSES, THREADS, Samples
from benchduet.model import Evidence, Routine

_Key = tuple[Routine, str]
"""A routine, and the words for where it ran."""

_WHERE = {THREADS: " in other threads", PROCESSES: " in child processes"}
# Hundreds of routines are tried, and samples that are taken late come in bursts.
_DEVIATIONS = 4
# A callee with this share of its caller's change is named in its place.
_NEARLY_ALL = 0.7
# A changed function with this share of the time is named even if it was not seen to move.
_LARGE_PART = 0.2
# How many sampled functions are named.
_MOST = 2


def sampled_deltas(base: Samples, head: Samples, gap: float) -> list[Evidence]:
    """Of aligned stacks, best first. `gap` is the measured change, in seconds."""
    was, now = _totals(base), _totals(head)
    shares = {
        key: (now[key] - was[key]) / gap
        for key in {**was, **now}
        if abs(now[key] - was[key])
        > _DEVIATIONS * sqrt(_variance(base, was[key]) + _variance(head, now[key]))
    }
    moved = {key: share for key, share in shares.items() if share >= TIME_SHARE}
    beneath = _beneath(head if gap > 0 else base, moved)

    def relevance(key: _Key) -> tuple[bool, bool]:
        return key[0].touched, key[0].project

    def is_due_to_a_callee(key: _Key) -> bool:
        """A caller's time moves with its callee's, so the innermost of equal relevance is named."""
        inner = (it for it in beneath[key] if key not in beneath[it])
        return any(
            relevance(it) >= relevance(key) and moved[it] > _NEARLY_ALL * moved[key] for it in inner
        )

    best = sorted(
        (k for k in moved if not is_due_to_a_callee(k)), key=lambda k: (relevance(k), moved[k])
    )
    found = [_evidence(key, was[key], now[key]) for key in best[::-1][:_MOST]]
    whole = sum(head.stacks.values())
    large = [key for key in now if key[0].touched and now[key] >= _LARGE_PART * whole]
    if large and not any(it.touched for it in found):
        # Too few samples to show that it moved, but it is where to look.
        key = max(large, key=lambda key: (now[key] - was[key]) / gap)
        part = f"is changed by the diff, and takes {now[key] / whole:.0%} of the time{key[1]}."
        weak = replace(_evidence(key, was[key], now[key]), text=f"{_named(key[0])} {part}")
        found.insert(sum(it[0].project for it in best[-_MOST:]), weak)
    return found


def with_sampled(evidence: Sequence[Evidence], sampled: Sequence[Evidence]) -> tuple[Evidence, ...]:
    """Counts are exact, so samples lead only where they come nearer to the project's own change."""
    if not sampled:
        return tuple(evidence)
    said = [it for it in evidence if it.kind != "none"]
    leads = not is_explained(said) or (sampled[0].touched and said[0].unit == "seconds")
    ordered = [*sampled, *said] if leads else [*said[:2], *sampled, *said[2:]]
    return tuple(ordered[:MOST_EVIDENCE])


def is_explained(evidence: Sequence[Evidence]) -> bool:
    """Time that moved in an unchanged function may be that of native code, or of a wait."""
    if not evidence or evidence[0].kind == "none":
        return False
    first = evidence[0]
    return first.touched or first.kind != "python" or first.unit != "seconds"


def _keys(stack: Sequence[Routine]) -> list[_Key]:
    where = _WHERE.get(stack[0], "")
    unseen = (it for it in stack[bool(where) :] if (where or it.kind == "native") and it.file)
    return [(routine, where) for routine in unseen]


def _totals(samples: Samples) -> dict[_Key, float]:
    totals = defaultdict[_Key, float](float)
    for stack, seconds in samples.stacks.items():
        for key in dict.fromkeys(_keys(stack)):
            totals[key] += seconds
    return totals


def _variance(samples: Samples, seconds: float) -> float:
    """Binomial: a function that fills the whole call is known as exactly as the call's time."""
    share = seconds / (sum(samples.stacks.values()) or 1)
    return samples.tick * seconds * max(0.0, 1 - share) + samples.tick**2


def _beneath(samples: Samples, among: dict[_Key, float]) -> dict[_Key, set[_Key]]:
    found = defaultdict[_Key, set[_Key]](set)
    for stack in samples.stacks:
        keys = [key for key in dict.fromkeys(_keys(stack)) if key in among]
        for at, key in enumerate(keys):
            found[key].update(keys[at + 1 :])
    return found


def _named(routine: Routine) -> str:
    return f"`{routine.name}`{', in native code,' if routine.kind == 'native' else ''}"


def _evidence(key: _Key, was: float, now: float) -> Evidence:
    routine, where = key
    figures = f"{duration(now)}{where} with what it calls" if now else f"no time{where}"
    return Evidence(
        text=f"{_named(routine)} takes {figures}, was {duration(was) if was else 'none'}.",
        kind="native" if routine.kind == "native" else "sampled",
        subject=routine.name,
        file=routine.file,
        line=routine.line,
        touched=routine.touched,
        base=was,
        head=now,
        unit="seconds",
    )
