"""What differs between two profiles in torch's terms: operators, compilation and the GPU."""

from collections import Counter
from collections.abc import Iterator, Mapping
from math import prod
from statistics import fmean

from benchduet.diff.changes import Diff
from benchduet.explain.deltas import (
    COUNT_SHARE,
    ProfileDelta,
    Scale,
    bytes_share,
    count_and_cost,
    counted,
    counts_differ,
    duration,
    number,
    size,
)
from benchduet.model import Evidence
from benchduet.worker.profiling.figures import Compilation, Frame, GraphBreak, Operator, Profile

_UNUSED = Operator([0.0], [0.0], [0.0])
_TRAFFIC = {
    "synchronisations": ("CUDA synchronisation", "CUDA synchronisations"),
    "to_host": ("copy from the GPU to the host", "copies from the GPU to the host"),
    "to_device": ("copy from the host to the GPU", "copies from the host to the GPU"),
    "launches": ("CUDA kernel launch", "CUDA kernel launches"),
}


def operator_deltas(base: Profile, head: Profile, scale: Scale) -> Iterator[ProfileDelta]:
    if base.operators is None or head.operators is None:
        return
    on_gpu = bool(base.traffic or head.traffic)
    for name in base.operators | head.operators:
        was, now = (side.get(name, _UNUSED) for side in (base.operators, head.operators))
        share = _operator_share(was, now, scale, on_gpu)
        allocated = fmean(was.bytes), fmean(now.bytes)
        # Less memory explains no slowdown.
        memory = 0.0 if scale.gap > 0 > allocated[1] - allocated[0] else bytes_share(*allocated)
        if share < COUNT_SHARE and not memory:
            continue
        parts = [_how_it_is_called(was, now)]
        seconds = scale.quoted(*([prod(count_and_cost(it.calls, it.total))] for it in (was, now)))
        figures, unit = allocated, "bytes"
        if share >= COUNT_SHARE and not on_gpu and scale.agrees(*seconds):
            figures, unit = seconds, "seconds"
            before = f", was {duration(seconds[0])}" if seconds[0] else ""
            parts += [f"it takes {duration(seconds[1])}{before}"] if seconds[1] else []
        if memory:
            parts.append(f"it allocates {size(allocated[1])}, was {size(allocated[0])}")
        if counts_differ(was.calls, now.calls) or len(parts) == 1:
            figures, unit = (fmean(was.calls), fmean(now.calls)), "calls"
        evidence = Evidence(
            text=f"`{name}` {'; '.join(parts)}.",
            kind="operator",
            subject=name,
            base=figures[0],
            head=figures[1],
            unit=unit,
        )
        yield ProfileDelta(evidence, max(share, memory / 2))


def _operator_share(was: Operator, now: Operator, scale: Scale, on_gpu: bool) -> float:
    share = scale.time_share(was.total, now.total)
    # The host's time says nothing of what a kernel costs, so on a GPU any such change counts.
    least = COUNT_SHARE if on_gpu and scale.gap else 0.0
    if counts_differ(was.calls, now.calls):
        by_count = scale.count_share(
            *(count_and_cost(each.calls, each.total) for each in (was, now))
        )
        return max(share, by_count + least if by_count > 0 else 0.0)
    reshaped = _gained(was.shapes, now.shapes) and _gained(now.shapes, was.shapes)
    return max(share, least if reshaped else 0.0)


def _how_it_is_called(was: Operator, now: Operator) -> str:
    before, after = fmean(was.calls), fmean(now.calls)
    gained, lost = _gained(was.shapes, now.shapes), _gained(now.shapes, was.shapes)
    if counts_differ(was.calls, now.calls):
        text = f"is called {counted(after, 'time')}, was {number(before)}"
        shape = gained if after > before else lost
        alone = len({**was.shapes, **now.shapes}) == 1
        return f"{text}, {'' if alone else 'chiefly '}on `{shape}`" if shape else text
    if gained and lost:
        return f"runs on `{gained}`, was `{lost}`"
    return f"is called {counted(after, 'time')}, as before"


def _gained(before: Mapping[str, float], after: Mapping[str, float]) -> str:
    """The input shapes whose count rose most."""
    rise = {shape: count - before.get(shape, 0) for shape, count in after.items()}
    best = max(rise, key=rise.__getitem__, default="")
    return best if best and rise[best] > 1e-6 else ""


def cuda_deltas(base: Profile, head: Profile, scale: Scale) -> Iterator[ProfileDelta]:
    if base.traffic is None or head.traffic is None:
        return
    for name, nouns in _TRAFFIC.items():
        series = [side.get(name, [0.0]) for side in (base.traffic, head.traffic)]
        was, now = map(fmean, series)
        if counts_differ(*series) and scale.share(now - was) > 0:
            text = f"It makes {counted(now, *nouns)}, was {number(was)}."
            evidence = Evidence(
                text=text, kind="cuda", subject=nouns[1], base=was, head=now, unit="calls"
            )
            yield ProfileDelta(evidence, abs(now - was) / max(now, was))


def compile_deltas(
    was: Compilation, now: Compilation, scale: Scale, diff: Diff
) -> Iterator[ProfileDelta]:
    yield from _graph_breaks(was.breaks, now.breaks, scale, diff)
    before, after = was.recompilations, now.recompilations
    if scale.share(after - before) > 0:
        text = f"It is recompiled {counted(after, 'time')} after its warm-up, was {before}"
        text += f", as this guard fails: `{now.guards[0]}`." if now.guards else "."
        yield ProfileDelta(Evidence(text=text, kind="compile", base=before, head=after), 2.0)
    before, after = was.frames, now.frames
    if before != after and len(was.breaks) == len(now.breaks):
        text = f"`torch.compile` compiles {counted(after, 'frame')} for it, was {before}."
        yield ProfileDelta(Evidence(text=text, kind="compile", base=before, head=after), 0.2)


def _graph_breaks(
    base: list[GraphBreak], head: list[GraphBreak], scale: Scale, diff: Diff
) -> Iterator[ProfileDelta]:
    faster = scale.gap < 0
    fewer, more = (head, base) if faster else (base, head)
    surplus = Counter(map(_identity, more)) - Counter(map(_identity, fewer))
    # A break that only moved to another function explains nothing.
    reasons = Counter(each.reason for each in more) - Counter(each.reason for each in fewer)
    for found in {_identity(each): each for each in more}.values():
        if not surplus[_identity(found)] or not reasons[found.reason]:
            continue
        frame, name, touched = _blame(found.stack, None if faster else diff)
        text = "A graph break is gone" if faster else "A new graph break"
        text += f" {'from' if faster else 'in'} `{name}`" if name else ""
        text += f" ({len(head)} in all, was {len(base)}): `{found.reason.rstrip('.')}`."
        evidence = Evidence(
            text=text,
            kind="compile",
            subject=name,
            file=frame.file if frame else None,
            line=frame.line if frame else None,
            touched=touched,
            base=len(base),
            head=len(head),
        )
        yield ProfileDelta(evidence, 3.0 if frame else 1.0)


def _identity(found: GraphBreak) -> tuple[str, ...]:
    return (found.reason, *(frame.unresumed for frame in found.stack[-1:]))


def _blame(stack: list[Frame], diff: Diff | None) -> tuple[Frame | None, str | None, bool]:
    """The innermost frame that the diff touches, else the innermost of the project's."""
    ours = [frame for frame in stack if frame.project]
    for frame in reversed(ours):
        name = diff.function_at(frame.file, frame.line) if diff else None
        if diff and name and diff.changed_line(frame.file, name):
            return frame, name.replace(".<locals>", ""), True
    frames = ours or stack
    return (frames[-1], frames[-1].unresumed, False) if frames else (None, None, False)
