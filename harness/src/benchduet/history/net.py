"""How far each benchmark has moved in all since a start, be that by steps, creep or trifles."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from statistics import median

import numpy as np

from benchduet.formats.dates import moment
from benchduet.history.noise import noise_of
from benchduet.history.starts import Start
from benchduet.history.tracks import NetChange, Track, movement_of
from benchduet.stats import normal_quantile

_AT_EACH_END = 3
"""Unpaired runs whose median is the level there, so that one odd run does not count."""
_MEDIAN_ERROR = 1.25
"""A median's standard error over a mean's, at most."""


@dataclass(frozen=True, kw_only=True)
class _Estimate:
    """Between two indices of the timeline, on the series' scale."""

    first: int
    from_base: bool = False
    last: int
    size: float
    error: float
    value: float
    """The level at the end."""


def net_changes(tracks: Iterable[Track], starts: Sequence[Start]) -> list[list[NetChange]]:
    """For each start, the worst first. A benchmark counts by its time, if it has one."""
    found: list[list[tuple[float, NetChange]]] = [[] for _ in starts]
    places: dict[str, list[int]] = {}
    counted = [it for it in tracks if not (it.series.metric and it.series.timed)]
    for track in counted:
        if track.device not in places:
            places[track.device] = [start.place_in(track.timeline) for start in starts]
        paired, plain = _PairedRuns(track), _PlainRuns(track)
        for own, place in zip(found, places[track.device], strict=True):
            if estimates := [*paired.since(place), *plain.since(place)]:
                best = min(estimates, key=lambda it: _misfit(track, it, place))
                own.append((track.series.sign * best.size, _change(track, best, len(counted))))
    return [[change for _, change in sorted(own, key=lambda it: -it[0])] for own in found]


def _misfit(track: Track, it: _Estimate, place: int) -> int:
    """By how many commits its ends miss the start and the newest commit."""
    heads, bases = track.timeline.heads, track.timeline.bases
    begins = (bases if it.from_base else heads)[it.first]
    return int(abs(begins - place) + heads[-1] - heads[it.last])


def _change(track: Track, it: _Estimate, tracks: int) -> NetChange:
    """All the `tracks` share one chance in 20 that noise is called a clear change."""
    first, last = track.timeline.runs[it.first], track.timeline.runs[it.last]
    before = first.base if it.from_base and first.base else first.head
    doubt = normal_quantile(0.025) * it.error
    low, high = (round(math.exp(it.size + end), 4) for end in (-doubt, doubt))
    return NetChange(
        **vars(movement_of(track.series, track.device, last.date, it.size, it.value)),
        since=before.commit,
        until=last.head.commit,
        since_date=(moment(before.committed) or first.date).isoformat(),
        interval=None if track.series.metric else (low, high),
        clear=abs(it.size) > normal_quantile(0.025 / tracks) * it.error,
    )


class _PairedRuns:
    """Multiplies ratios: as few as lead from the start to the newest commit."""

    def __init__(self, track: Track) -> None:
        self._track = track
        ratios = track.series.ratios
        # Of the runs of one commit, that with the oldest base comes last. -1 stands for no run.
        self._by_head = np.append(np.lexsort((-ratios.bases, ratios.heads)), -1)
        self._of_base = self._by_head[np.searchsorted(ratios.heads, ratios.bases, "right") - 1]

    def since(self, place: int) -> Iterator[_Estimate]:
        series, unpaired = self._track.series, self._track.unpaired_moves
        ratios = series.ratios
        start = int(self._by_head[np.searchsorted(ratios.heads, place, "right") - 1])
        if not len(series.paired) or start == (end := int(self._by_head[-2])):
            return
        added, subtracted = self._paths(end, start)
        size = ratios.values[added].sum() - ratios.values[subtracted].sum()
        yield _Estimate(
            first=int(series.paired[added[-1] if start < 0 else start]),
            from_base=start < 0,
            last=int(series.paired[end]),
            size=float(size + unpaired[end] - unpaired[max(start, 0)]),
            error=float(np.linalg.norm(ratios.likely_errors[added + subtracted])),
            value=float(series.head_values[end]),
        )

    def _paths(self, *runs: int) -> tuple[list[int], list[int]]:
        """Goes back from each of two runs to the run of its base, and so on until they meet."""
        of_base = self._of_base.tolist()
        one, other = ([run] for run in runs)
        while one[-1] != other[-1]:
            later = one if one[-1] > other[-1] else other
            later.append(of_base[later[-1]])
        return one[:-1], other[:-1]


class _PlainRuns:
    """Compares the times at the two ends, on each machine by itself."""

    def __init__(self, track: Track) -> None:
        series, timeline = track.series, track.timeline
        machines = timeline.machines[series.plain]
        self._heads = timeline.heads
        self._deviation = noise_of(series.values, machines).deviation
        self._steps = [0, *sorted(mark.run for mark in track.marks), len(timeline.runs)]
        self._machines = [
            (series.plain[machines == it].tolist(), series.values[machines == it].tolist())
            for it in np.unique(machines)
        ]

    def since(self, place: int) -> Iterator[_Estimate]:
        start = int(np.searchsorted(self._heads, place, "right")) - 1
        for runs, values in self._machines:
            # A machine with no run at the start's level begins with its first run after the start.
            oldest = self._level_begins(runs, max(start, 0))
            cut = max(bisect_right(runs, start), oldest + 1)
            if cut >= len(runs):
                continue
            first = runs[cut - 1]
            # Where too few runs came before, the next ones at that level make up the number.
            alike = self._level_ends(runs, runs[oldest])
            cut = max(cut, min(oldest + _AT_EACH_END, alike, (oldest + len(runs)) // 2))
            before = values[oldest:cut][-_AT_EACH_END:]
            after = values[max(cut, self._level_begins(runs, runs[-1])) :][-_AT_EACH_END:]
            yield _Estimate(
                first=first,
                last=runs[-1],
                size=median(after) - median(before),
                error=_MEDIAN_ERROR * self._deviation * math.sqrt(1 / len(before) + 1 / len(after)),
                value=median(after),
            )

    def _level_begins(self, runs: list[int], run: int) -> int:
        """How many of `runs` came before the last step up to `run`."""
        return bisect_left(runs, self._steps[bisect_right(self._steps, run) - 1])

    def _level_ends(self, runs: list[int], run: int) -> int:
        """How many of `runs` came before the first step after `run`."""
        return bisect_left(runs, self._steps[bisect_right(self._steps, run)])
