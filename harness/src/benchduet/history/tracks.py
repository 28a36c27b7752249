"""What the history shows. `Change`, `Creep` and `NetChange` are the JSON of `history show`."""

import math
from dataclasses import dataclass, replace
from datetime import datetime

from benchduet.git import Repository
from benchduet.history.noise import Floats
from benchduet.history.series import Series
from benchduet.history.timeline import Timeline


@dataclass(frozen=True, kw_only=True)
class Movement:
    """What a step, creep and a net change have in common."""

    id: str
    name: str
    device: str
    date: str
    ratio: float | None
    """New over old. Only a metric can lack one, where either is zero or negative."""
    worse: bool
    metric: str | None = None
    """`memory` or another number's name; `None` for the time."""
    unit: str = "s"
    old: float | None = None
    new: float | None = None
    """Only a metric has these two."""


def movement_of(series: Series, device: str, date: datetime, size: float, value: float) -> Movement:
    """By `size`, to the level `value`. Both are on the series' scale."""
    found = Movement(
        id=series.id,
        name=series.name,
        device=device,
        date=date.isoformat(),
        ratio=round(math.exp(size), 4),
        worse=series.sign * size > 0,
    )
    if not series.metric:
        return found
    old, new = series.number(value - size), series.number(value)
    ratio = float(f"{new / old:.5g}") if min(old, new) > 0 else None
    return replace(found, ratio=ratio, metric=series.metric, unit=series.unit, old=old, new=new)


@dataclass(frozen=True, kw_only=True)
class Change(Movement):
    commit: str | None
    """The first run after the change; `None` where the code is not to blame, or has no commit."""
    before: str | None
    """The last commit measured at the old level."""
    after: str | None
    """The first measured at the new one, blamed or not."""
    dependencies: dict[str, tuple[str, str]]
    """The old and the new version of each that changed between the two."""
    notes: tuple[str, ...]
    bisect: str | None
    """A shell command, where other commits may lie between the two."""
    confirm: str | None = None
    """A shell command that measures the old dependencies against the new."""
    interval: tuple[float, float] | None = None
    """Of the ratio, where one paired run measured it."""
    evidence: tuple[str, ...] = ()
    """What that run's profiles showed. Backticks mark code."""


@dataclass(frozen=True, kw_only=True)
class Creep(Movement):
    """Its size is without the listed changes."""

    since: str | None
    until: str | None
    since_date: str


@dataclass(frozen=True, kw_only=True)
class NetChange(Movement):
    since: str | None
    until: str | None
    since_date: str
    interval: tuple[float, float] | None
    """Of a time's ratio."""
    clear: bool
    """It is beyond the noise."""


@dataclass(frozen=True, eq=False)
class Mark:
    """A step in its track."""

    run: int
    """The index in the timeline of the first run after it."""
    harm: float
    """On the series' scale, where above 0 is worse."""
    change: Change


@dataclass(frozen=True)
class Crept:
    """Creep in its track, between two indices of the timeline."""

    start: int
    run: int
    harm: float
    creep: Creep


@dataclass(frozen=True, kw_only=True)
class Track:
    """The time or one metric of one benchmark on one device."""

    timeline: Timeline
    series: Series
    levels: Floats
    """Each paired run against the oldest base, on the series' scale."""
    unpaired_moves: Floats
    """The part of each level that only the times show, since no ratio spans it."""
    threshold: float
    marks: tuple[Mark, ...]
    crept: Crept | None

    @property
    def device(self) -> str:
        return self.timeline.runs[0].device

    @property
    def creep(self) -> Creep | None:
        return self.crept.creep if self.crept else None


@dataclass(frozen=True, kw_only=True)
class History:
    runs: int
    latest: str | None
    """The last recorded commit."""
    changes: tuple[Change, ...]
    """Newest first."""
    creep: tuple[Creep, ...]
    notices: tuple[str, ...]
    tracks: tuple[Track, ...]
    overall: tuple[Track, ...]
    """The whole suite's time, for each device that has two benchmarks or more."""
    repository: str | None
    checkout: Repository | None
    """The clone at hand, if these are its commits."""

    @property
    def timelines(self) -> dict[str, Timeline]:
        """By device."""
        return {track.device: track.timeline for track in self.tracks}

    @property
    def overall_changes(self) -> tuple[Change, ...]:
        """Newest first."""
        changes = (mark.change for track in self.overall for mark in track.marks)
        return tuple(sorted(changes, key=lambda change: change.date, reverse=True))

    @property
    def overall_creep(self) -> tuple[Creep, ...]:
        return tuple(track.creep for track in self.overall if track.creep)
