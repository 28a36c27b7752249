"""Flame graphs as a file for speedscope, with a profile for each side."""

import json
from collections.abc import Iterable, Iterator

from benchduet.model import Flame, Row
from benchduet.render.text import defuse_json, plain

_SCHEMA = "https://www.speedscope.app/file-format-schema.json"


def render_speedscope(rows: Iterable[Row]) -> str:
    """Each profile is of one call. Rows without a flame graph of their own are left out."""
    frames: list[dict[str, object]] = []
    profiles = []
    for row in rows:
        if not row.flame:
            continue
        for side, role in enumerate(("base", "head")):
            events = list(_events(row.flame, side, len(frames)))
            profiles.append(
                {
                    "type": "evented",
                    "name": f"{plain(row.name)} ({role})",
                    "unit": "seconds",
                    "startValue": 0,
                    "endValue": events[-1]["at"] if events else 0,
                    "events": events,
                }
            )
        for it in row.flame.routines:
            fields = {"name": it.name, "file": it.file, "line": it.line}
            frames.append({key: value for key, value in fields.items() if value is not None})
    document = {
        "$schema": _SCHEMA,
        "exporter": "benchduet",
        "shared": {"frames": frames},
        "profiles": profiles,
    }
    return defuse_json(json.dumps(document, separators=(",", ":"))) + "\n"


def _events(flame: Flame, side: int, offset: int) -> Iterator[dict[str, object]]:
    now, opened = 0.0, list[int]()
    for (depth, routine, *own), total in zip(flame.frames, flame.totals(side), strict=True):
        while len(opened) > depth:
            yield {"type": "C", "frame": opened.pop(), "at": now}
        if total:
            opened.append(offset + routine)
            yield {"type": "O", "frame": opened[-1], "at": now}
            now += own[side]
    while opened:
        yield {"type": "C", "frame": opened.pop(), "at": now}
