"""What the page's script needs to draw the flame graphs."""

import math
from collections.abc import Iterable

from markupsafe import Markup

from benchduet.model import Evidence, Flame, Report, Routine, Row
from benchduet.render import changes, links, units
from benchduet.render.pages.speedscope import render_speedscope
from benchduet.render.templates import script_data
from benchduet.render.text import plain

# A difference within so many standard deviations of the sampling has no colour.
_DEVIATIONS = 2
# The Python profile is taken once a side, while the machine's speed drifts.
_UNSAMPLED_NOISE = 0.1
# The deepest colour is for the largest change, or for this share of the call if that is more.
_FULL_COLOUR = 0.05


def flame_data(report: Report, rows: Iterable[Row]) -> Markup:
    graphs = {links.encoded(row.id): _graph(report, row, row.flame) for row in rows if row.flame}
    return script_data(graphs)


def _graph(report: Report, row: Row, flame: Flame) -> dict[str, object]:
    wholes = [sum(frame[2 + side] for frame in flame.frames) for side in (0, 1)]
    # The first frame is the whole call, and has no routine of its own.
    totals = [tuple(wholes), *zip(flame.totals(0), flame.totals(1), strict=True)]
    places = [(0, len(flame.routines)), *((depth + 1, it) for depth, it, *_ in flame.frames)]
    moves = [_beyond_noise(flame, was, now, wholes) for was, now in totals]
    largest = max(*map(abs, moves), max(wholes) * _FULL_COLOUR) or 1
    return {
        "routines": [_routine(report, it) for it in (*flame.routines, Routine(name="one call"))],
        "frames": [
            {
                "depth": depth,
                "routine": routine,
                "seconds": (was, now),
                "tone": round(change / largest, 2),
                "words": _words(was, now, change),
            }
            for (depth, routine), (was, now), change in zip(places, totals, moves, strict=True)
        ],
        "speedscope": render_speedscope([row]),
    }


def _beyond_noise(flame: Flame, was: float, now: float, wholes: list[float]) -> float:
    """The change, or 0 where chance can explain it. The whole call's was measured, not sampled."""
    sides = zip((was, now), wholes, flame.samples or (0, 0), strict=True)
    variance = sum(part * max(0, whole - part) / count for part, whole, count in sides if count)
    noise = _DEVIATIONS * math.sqrt(variance)
    if not flame.samples:
        noise = _UNSAMPLED_NOISE * min(was, now, max(0, wholes[0] - was))
    return now - was if abs(now - was) > noise else 0.0


def _words(was: float, now: float, change: float) -> str:
    before, after = (units.seconds(it, 3) if it else "none" for it in (was, now))
    how = "within the noise"
    if change:
        how = changes.TIME.change(now / was) if was and now else "new" if now else "gone"
    return f"{after}, was {before}: {how}"


def _routine(report: Report, it: Routine) -> dict[str, object]:
    spot = Evidence(text="", file=it.file, line=it.line, touched=it.touched)
    return {
        "name": plain(it.name),
        "native": it.kind == "native",
        "touched": it.touched,
        "place": plain(links.place(spot)),
        "url": links.line_url(report, spot),
    }
