"""The history as one page that needs no server and no network."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial

import numpy as np

from benchduet.history.net import net_changes
from benchduet.history.noise import Floats, Ints
from benchduet.history.records import EPOCH
from benchduet.history.series import Series
from benchduet.history.starts import Start, usual_starts
from benchduet.history.timeline import Timeline
from benchduet.history.tracks import Change, Creep, History, Movement, NetChange, Track
from benchduet.model import Report
from benchduet.render import links, text
from benchduet.render.console import listing
from benchduet.render.templates import html_environment, script_data
from benchduet.render.units import SIZES, TIMES

_COMMIT = "0" * 40
_PROCESSOR_PADDING = re.compile(
    r"\((?:R|TM)\)|(?: CPU)? @ [\d.]+GHz|(?: \d+-Core)? Processor(?=,|$)"
)
_UNITS = {"s": TIMES, "seconds": TIMES, "B": SIZES, "bytes": SIZES}
_FEWEST_RUNS = 4
"""On one machine, before unpaired runs can show a step."""


@dataclass(frozen=True, kw_only=True)
class _Chart:
    caption: str
    metric: str | None
    base: str
    """What a paired chart's dashed line stands for."""
    machines: list[tuple[int, str]]
    minor: bool
    """A metric that never moved, beside a time."""
    data: dict[str, object]


@dataclass(frozen=True)
class _Card:
    """One benchmark, or the whole suite, on one device."""

    tracks: list[Track]

    @property
    def series(self) -> Series:
        return self.tracks[0].series

    @property
    def ids(self) -> tuple[str, ...]:
        """What links may call it. The whole suite has no id, so its name stands in."""
        return self.series.ids if self.series.id else (self.series.name,)

    @property
    def device(self) -> str:
        return self.tracks[0].device

    @property
    def changes(self) -> list[Change]:
        marks = (mark for track in self.tracks for mark in track.marks)
        return [mark.change for mark in sorted(marks, key=lambda mark: -mark.run)]

    @property
    def creep(self) -> list[Creep]:
        return [track.creep for track in self.tracks if track.creep]

    @property
    def kinds(self) -> list[str]:
        """The tiles that count it."""
        moved = {"worsened" if change.worse else "improved" for change in self.changes}
        still = "unchanged" if any(map(_could_show_a_step, self.tracks)) else "unjudged"
        return sorted(moved | ({"crept"} if self.creep else set())) or [still]

    @property
    def terms(self) -> dict[str, object]:
        """What a search finds it by."""
        metrics = (track.series.metric for track in self.tracks)
        return _terms(self, metrics, [*self.changes, *self.creep])


def _terms(
    card: _Card, metrics: Iterable[str | None], movements: Iterable[Movement]
) -> dict[str, object]:
    words = card.series.id, card.series.name, listing.device_name(card.device), *metrics
    commits: set[str | None] = set()
    for it in movements:
        if isinstance(it, Change):
            commits |= {it.commit or it.after, it.before if listing.is_range(it) else None}
        elif isinstance(it, Creep):
            commits |= {it.since, it.until}
    return {
        "text": text.plain(" ".join(filter(None, words))).lower(),
        "commits": sorted(filter(None, commits)),
    }


def render_dashboard(history: History, title: str, since: Start | None = None) -> str:
    home = Report(title=title, repository=history.repository)
    by_id: dict[tuple[str, str], _Card] = {}
    for track in history.tracks:
        by_id.setdefault((track.device, track.series.id), _Card([])).tracks.append(track)
    wholes = [_Card([track]) for track in history.overall]
    cards = wholes + sorted(by_id.values(), key=_last_movement, reverse=True)
    timelines = history.timelines
    numbers = {(card.device, card.series.id): number for number, card in enumerate(cards)}
    net = _net_by_start(history, since)
    legends = {device: _legend(it.machine_names) for device, it in timelines.items()}
    charts = [_charts(card, legends[card.device]) for card in cards]
    drawn = list(zip(cards, charts, strict=True))
    data = {
        "commits": (links.commit_url(home, _COMMIT) or "").removesuffix(_COMMIT),
        "timelines": {device: _timeline(timeline) for device, timeline in timelines.items()},
        "cards": [
            {"ids": it.ids, "device": it.device, "kinds": it.kinds, "terms": it.terms}
            for it in cards
        ],
        "charts": [chart.data for own in charts for chart in own],
        "net": [
            {numbers[it.device, it.id]: _in_words(it) for it in changes} for changes in net.values()
        ],
    }
    return (
        html_environment()
        .get_template("dashboard.html.j2")
        .render(
            title=title,
            history=history,
            summary=listing.summary_of(history),
            events=listing.events_of(history),
            names=listing.distinct_names(history),
            wholes=drawn[: len(wholes)],
            cards=drawn[len(wholes) :],
            numbers=numbers,
            starts=list(net),
            terms=lambda it: _terms(by_id[it.device, it.id], [it.metric], [it]),
            anchor=links.anchor,
            commit_url=partial(links.commit_url, home),
            listing=listing,
            data=script_data(data),
        )
    )


def _net_by_start(history: History, since: Start | None) -> dict[str, list[NetChange]]:
    """The page opens on the first. Of the usual starts, it has those that runs have followed."""
    starts = [*filter(None, [since]), *usual_starts(history)]
    found = zip(starts, net_changes([*history.overall, *history.tracks], starts), strict=True)
    return {start.name: changes for start, changes in found if changes or start is since}


def _in_words(it: NetChange) -> tuple[str, str, str]:
    """Its colour, its size and the rest."""
    tone = "worsened" if it.worse else "improved"
    parts = f"net, from {listing.dates_of(it)}", listing.figures_of(it), listing.doubt_of(it)
    rest = filter(None, parts)
    return tone if it.clear else "quiet", listing.size_of(it), text.plain("; ".join(rest))


def _could_show_a_step(track: Track) -> bool:
    machines = np.bincount(track.timeline.machines[track.series.plain], minlength=1)
    return bool(len(track.series.paired) or machines.max() >= _FEWEST_RUNS)


def _last_movement(card: _Card) -> str:
    return max((it.date for it in (*card.changes, *card.creep)), default="")


def _timeline(timeline: Timeline) -> dict[str, object]:
    runs = timeline.runs
    return {
        # Runs of one commit share a position, and a commit that was only a base takes none.
        "positions": np.unique(timeline.heads, return_inverse=True)[1].tolist(),
        "commits": [run.head.commit if links.is_commit(run.head.commit) else None for run in runs],
        "labels": [
            text.plain((run.head.commit or "")[:7] or run.head.label or "no commit")
            + (" with uncommitted changes" if run.head.dirty else "")
            for run in runs
        ],
        "dates": ["" if run.date == EPOCH else f"{run.date:%Y-%m-%d}" for run in runs],
        "machines": timeline.machines.tolist(),
        "machineNames": [text.plain(name) for name in timeline.machine_names],
    }


def _legend(names: tuple[str, ...]) -> list[str]:
    """Each machine by what sets it apart, since a legend takes its room from the chart."""
    parts = [name.split(", ") for name in names]
    common = set.intersection(*map(set, parts)) if len(parts) > 1 else set(parts[0][1:])
    short = [
        _PROCESSOR_PADDING.sub("", ", ".join(part for part in each if part not in common))
        for each in parts
    ]
    return short if all(short) and len(set(short)) == len(names) else list(names)


def _charts(card: _Card, legend: list[str]) -> list[_Chart]:
    return [
        _chart(track, legend, paired=paired, minor=bool(index) and not (track.marks or track.crept))
        for index, track in enumerate(card.tracks)
        for paired, runs in ((False, track.series.plain), (True, track.series.paired))
        if len(runs)
    ]


def _chart(track: Track, legend: list[str], *, paired: bool, minor: bool) -> _Chart:
    series, runs = track.series, track.series.paired if paired else track.series.plain
    values, name, unit = series.values, series.metric or "time per call", series.unit
    if paired and series.metric:
        # The first base rides along at the end, to be scaled with the rest.
        values = np.append(series.head_values, series.head_values[0] - series.ratios.values[0])
    elif paired:
        values, name, unit = np.append(track.levels, 0) + math.log(100), "time", "%"
    numbers, unit = _in_handy_unit(series.numbers(values), unit)
    base = track.timeline.runs[runs[series.ratios.bases.argmin()]].base if paired else None
    steps = [
        (mark.run, mark.change.worse, listing.size_of(mark.change))
        for mark in track.marks
        if _holds(runs, mark.run)
    ]
    crept = track.crept if track.crept and _holds(runs, track.crept.run) else None
    caption = f"{name}, {unit}" if unit else name
    if paired and not series.metric:
        caption += " of the first base"
    return _Chart(
        caption=f"{caption}; {series.better} is better",
        metric=series.metric,
        base=((base.commit or "")[:7] or base.label) if base else "",
        machines=[(int(it), legend[it]) for it in np.unique(track.timeline.machines[runs])],
        minor=minor,
        data={
            "device": track.device,
            "unit": text.plain(unit),
            "gaps": np.diff(runs, prepend=0).tolist(),
            "values": numbers[: len(runs)],
            "base": numbers[-1] if paired else None,
            "steps": steps,
            "creep": crept and (crept.start, crept.run, crept.creep.worse),
        },
    )


def _holds(runs: Ints, run: int) -> bool:
    return bool((runs == run).any())


def _in_handy_unit(numbers: Floats, unit: str) -> tuple[list[float], str]:
    """With four figures, or all before the point, since these are most of the page's data."""
    sizes = np.abs(numbers[numbers != 0]) if numbers.any() else np.ones(1)
    units = _UNITS.get(unit, ((1, unit),))
    size, unit = next((it for it in units if np.median(sizes) >= it[0]), units[-1])
    decimals = min(30, max(0, 3 - math.floor(math.log10(sizes.min()) - math.log10(size))))
    return np.round(numbers / size, decimals).tolist(), unit
