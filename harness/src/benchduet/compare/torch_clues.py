"""What differs between two profiles in torch's terms: operators, compilation and the card."""

from collections import Counter
from collections.abc import Iterator, Mapping
from statistics import fmean
from typing import Any

from benchduet.compare.clues import (
    COUNT_SHARE,
    Clue,
    Scale,
    bytes_share,
    counted,
    counts_differ,
    duration,
    number,
    size,
)
from benchduet.compare.edits import Edits
from benchduet.model import Evidence

Record = Mapping[str, Any]

_UNUSED: Record = {"calls": [0.0], "total": [0.0], "bytes": [0.0], "shapes": {}}
_TRAFFIC = {
    "synchronisations": ("CUDA synchronisation", "CUDA synchronisations"),
    "to_host": ("copy from the card to the host", "copies from the card to the host"),
    "to_device": ("copy from the host to the card", "copies from the host to the card"),
    "launches": ("CUDA kernel launch", "CUDA kernel launches"),
}
_COMPILE_FACTOR = 1.5
_COMPILE_SECONDS = 1.0


def operator_clues(base: Record, head: Record, scale: Scale) -> Iterator[Clue]:
    if "operators" not in base or "operators" not in head:
        return
    on_card = bool(base.get("cuda") or head.get("cuda"))
    all_calls = sum(fmean(each["calls"]) for each in base["operators"].values())
    for name in {**base["operators"], **head["operators"]}:
        was, now = (side["operators"].get(name, _UNUSED) for side in (base, head))
        calls, seconds, allocated = (
            (fmean(was[field]), fmean(now[field])) for field in ("calls", "total", "bytes")
        )
        memory = bytes_share(*allocated)
        if scale.gap * (allocated[1] - allocated[0]) < 0 and allocated[1] < allocated[0]:
            memory = 0.0
        timed = scale.time_share(was["total"], now["total"])
        shape, old_shape = (
            _gained(was["shapes"], now["shapes"]),
            _gained(now["shapes"], was["shapes"]),
        )
        if counts_differ(was["calls"], now["calls"]):
            cost = scale.count_cost(*zip(calls, seconds, strict=True))
            share = max(scale.share(cost), timed)
            if on_card and scale.share(cost) > 0:
                # The host's time says nothing of what a kernel costs.
                share = max(share, COUNT_SHARE + abs(calls[1] - calls[0]) / max(all_calls, 1))
            figures, unit = calls, "calls"
            text = f"is called {counted(calls[1], 'time')}, was {number(calls[0])}"
            shape = shape if calls[1] > calls[0] else old_shape
            text += f", mostly on `{shape}`" if shape and _is_mixed(was, now) else ""
            text += f", on `{shape}`" if shape and not _is_mixed(was, now) else ""
        elif shape and old_shape:
            share, figures, unit = timed, seconds, "seconds"
            share = max(share, COUNT_SHARE if on_card and scale.gap else 0)
            text = f"runs on `{shape}`, was `{old_shape}`"
        else:
            share, figures, unit = timed, seconds, "seconds"
            text = f"is called {counted(calls[1], 'time')}, as before"
        if share < COUNT_SHARE and not memory:
            continue
        if share >= COUNT_SHARE and not on_card:
            text += f"; it takes {duration(min(now['total']) or seconds[1])}" if calls[1] else ""
            before = duration(min(was["total"]) or seconds[0])
            text += f", was {before}" if calls[0] and calls[1] else ""
        if memory:
            text += f"; it allocates {size(allocated[1])}, was {size(allocated[0])}"
            if share < COUNT_SHARE and unit == "seconds":
                figures, unit = allocated, "bytes"
        evidence = Evidence(
            text=f"`{name}` {text}.",
            kind="operator",
            subject=name,
            base=figures[0],
            head=figures[1],
            unit=unit,
        )
        yield Clue(evidence, max(share, memory / 2))


def _gained(before: Mapping[str, float], after: Mapping[str, float]) -> str:
    """The input shapes whose count rose most."""
    rise = {shape: count - before.get(shape, 0) for shape, count in after.items()}
    best = max(rise, key=rise.__getitem__, default="")
    return best if best and rise[best] > 1e-6 else ""


def _is_mixed(was: Record, now: Record) -> bool:
    return len({**was["shapes"], **now["shapes"]}) > 1


def cuda_clues(base: Record, head: Record, scale: Scale) -> Iterator[Clue]:
    if "cuda" not in base or "cuda" not in head:
        return
    for name, nouns in _TRAFFIC.items():
        series = [side["cuda"].get(name, [0.0]) for side in (base, head)]
        was, now = map(fmean, series)
        if counts_differ(*series) and scale.share(now - was) > 0:
            text = f"It makes {counted(now, *nouns)}, was {number(was)}."
            evidence = Evidence(
                text=text, kind="cuda", subject=nouns[1], base=was, head=now, unit="calls"
            )
            yield Clue(evidence, abs(now - was) / max(now, was))


def compile_clues(base: Record, head: Record, scale: Scale, edits: Edits) -> Iterator[Clue]:
    was, now = base.get("compile") or {}, head.get("compile") or {}
    yield from _graph_breaks(was.get("breaks", []), now.get("breaks", []), scale, edits)
    before, after = was.get("recompilations", 0), now.get("recompilations", 0)
    if scale.share(after - before) > 0:
        text = f"It is recompiled {counted(after, 'time')} after its warm-up, was {before}"
        text += f", as this guard fails: `{now['guards'][0]}`." if now.get("guards") else "."
        yield Clue(Evidence(text=text, kind="compile", base=before, head=after), 2.0)
    before, after = was.get("frames", 0), now.get("frames", 0)
    if before != after and len(was.get("breaks", [])) == len(now.get("breaks", [])):
        text = f"`torch.compile` compiles {counted(after, 'frame')} for it, was {before}."
        yield Clue(Evidence(text=text, kind="compile", base=before, head=after), 0.2)
    # After a cache miss, the time depends on which side came first.
    if was.get("cached") and now.get("cached"):
        low, high = sorted((was["seconds"], now["seconds"]))
        if high > low * _COMPILE_FACTOR and high - low > _COMPILE_SECONDS:
            text = (
                f"Compiling takes {duration(now['seconds'])}, was {duration(was['seconds'])},"
                " with no cache miss on either side."
            )
            yield Clue(
                Evidence(text=text, kind="compile", base=was["seconds"], head=now["seconds"]), 0.0
            )


def _graph_breaks(
    base: list[Record], head: list[Record], scale: Scale, edits: Edits
) -> Iterator[Clue]:
    faster = scale.gap < 0
    fewer, more = (head, base) if faster else (base, head)
    surplus = Counter(map(_identity, more)) - Counter(map(_identity, fewer))
    # A break that only moved to another function explains nothing.
    reasons = Counter(each["reason"] for each in more) - Counter(each["reason"] for each in fewer)
    for found in {_identity(each): each for each in more}.values():
        if not surplus[_identity(found)] or not reasons[found["reason"]]:
            continue
        frame, name, touched = _blame(found["stack"], None if faster else edits)
        text = "A graph break is gone" if faster else "A new graph break"
        text += f" {'from' if faster else 'in'} `{name}`" if name else ""
        text += f" ({len(head)} in all, was {len(base)}): `{found['reason'].rstrip('.')}`."
        evidence = Evidence(
            text=text,
            kind="compile",
            subject=name,
            file=frame.get("file"),
            line=frame.get("line"),
            touched=touched,
            base=len(base),
            head=len(head),
        )
        yield Clue(evidence, 3.0 if frame else 1.0)


def _identity(found: Record) -> tuple[str, ...]:
    return (found["reason"], *(_function(frame) for frame in found["stack"][-1:]))


def _function(frame: Record) -> str:
    return str(frame["function"]).removeprefix("torch_dynamo_resume_in_").rsplit("_at_", 1)[0]


def _blame(stack: list[Record], edits: Edits | None) -> tuple[Record, str | None, bool]:
    """The innermost frame that the diff touches, else the innermost of the project's."""
    ours = [frame for frame in stack if frame["project"]]
    for frame in reversed(ours):
        name = edits.function_at(frame["file"], frame["line"]) if edits else None
        if edits and name and edits.changed_line(frame["file"], name):
            return frame, name.replace(".<locals>", ""), True
    frames = ours or stack
    return (frames[-1], _function(frames[-1]), False) if frames else ({}, None, False)
