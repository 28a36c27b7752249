"""From stored runs to the changes and the creep of each benchmark."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

import numpy as np

from benchduet.config import Settings
from benchduet.formats.dates import moment
from benchduet.git import Repository
from benchduet.history.blame import Blame, Step
from benchduet.history.noise import Floats, Ints, Noise, noise_of, steadied
from benchduet.history.overall import overall_series
from benchduet.history.pools import with_inferred_machines
from benchduet.history.ratios import Move, PairedFindings, judge_ratios
from benchduet.history.records import Run, count_runs
from benchduet.history.series import Series, counts_as_history, series_of
from benchduet.history.steps import Shift, crept, find_shifts, find_steps, separate
from benchduet.history.store import Contents
from benchduet.history.timeline import Timeline, read_ancestry, timeline_of
from benchduet.history.tracks import Creep, Crept, History, Mark, Movement, Track, movement_of
from benchduet.judge import peaks
from benchduet.stats import log_limits

_WELL_PLACED = 6
"""Deviations of noise beyond which no run is taken for one on the other side of a step."""


@dataclass(frozen=True)
class _Noises:
    plain: Noise
    links: Noise
    anchors: Noise


def analyse(
    contents: Contents, settings: Settings, repository: Repository | None = None, text: str = ""
) -> History:
    """`text` picks the benchmarks whose id or name holds it. It changes no finding."""
    ancestry = read_ancestry(repository)
    tracks: list[Track] = []
    overall: list[Track] = []
    newest: list[Run] = []
    for device in sorted({run.device for run in contents.runs}):
        timeline = timeline_of([run for run in contents.runs if run.device == device], ancestry)
        newest += [run for run in timeline.runs if run.commit][-1:]
        series = series_of(timeline)
        timeline = with_inferred_machines(timeline, series)
        blame = Blame(timeline, series, ancestry, repository.root if repository else None)
        for each, noises in zip(series, _noises(timeline, series), strict=True):
            if text.lower() in f"{each.id}\n{each.name}".lower():
                tracks.append(_Reading(timeline, *_ruled(each, settings), blame).track(noises))
        if not text and (whole := overall_series(timeline, series)):
            overall.append(_overall_track(timeline, whole, settings, blame))
    marks = [mark for track in tracks for mark in track.marks]
    marks.sort(key=lambda mark: (mark.change.date, mark.run, abs(mark.harm)), reverse=True)
    creep = sorted((track.crept for track in tracks if track.crept), key=lambda it: -it.harm)
    notices = list(contents.damaged)
    if uncommitted := sum(not counts_as_history(run) for run in contents.runs):
        notices.append(f"Paired runs of uncommitted changes were left out: {uncommitted}.")
    rank = {commit: index for index, commit in enumerate(ancestry)}
    newest.sort(key=lambda run: (run.date, rank.get(run.commit or "", 0)))
    addresses = (run.repository for run in reversed(contents.runs) if run.repository)
    # The checkout's address is of use only if these are its commits.
    ours = repository if any(run.commit in ancestry for run in contents.runs) else None
    return History(
        runs=count_runs(contents.runs),
        latest=newest[-1].commit if newest else None,
        changes=tuple(mark.change for mark in marks),
        creep=tuple(it.creep for it in creep),
        notices=tuple(notices),
        tracks=tuple(tracks),
        overall=tuple(overall),
        repository=next(addresses, None) or (ours.web_address() if ours else None),
        checkout=ours,
    )


def _noises(timeline: Timeline, series: Sequence[Series]) -> Iterator[_Noises]:
    """Only series of one metric say anything about each other's noise."""
    none = Noise(0.01, 0)
    for _, group in groupby(series, key=lambda each: each.metric):
        alike = list(group)
        plain = [noise_of(each.values, timeline.machines[each.plain]) for each in alike]
        links = [each.ratios.link_noise() if len(each.paired) else none for each in alike]
        anchors = [each.ratios.anchor_noise() if len(each.paired) else none for each in alike]
        yield from map(_Noises, steadied(plain), steadied(links), steadied(anchors))


def _ruled(series: Series, settings: Settings) -> tuple[Series, float]:
    """With the direction, and the threshold in percent, that a run would use."""
    if series.is_memory:
        return series, 100 * (peaks.MIN_RATIO - 1)
    percent = settings.threshold_for(series.id, series.name)
    row_names = () if series.timed else (series.name, series.id)
    if series.metric and (rule := settings.metric_for(series.metric, *row_names)):
        own = percent if rule.threshold is None else rule.threshold
        return replace(series, better=rule.better), own
    return series, percent


def _overall_track(timeline: Timeline, whole: Series, settings: Settings, blame: Blame) -> Track:
    [noises] = _noises(timeline, [whole])
    track = _Reading(timeline, whole, settings.overall_threshold, blame).track(noises)
    # The commands that follow up a step each take one benchmark.
    marks = (
        replace(it, change=replace(it.change, bisect=None, confirm=None)) for it in track.marks
    )
    return replace(track, marks=tuple(marks))


class _Reading:
    """What one series shows."""

    def __init__(self, timeline: Timeline, series: Series, percent: float, blame: Blame) -> None:
        self.timeline = timeline
        self.series = series
        self.blame = blame
        self.threshold = log_limits(percent)[0]

    def track(self, noises: _Noises) -> Track:
        series, threshold = self.series, self.threshold
        paired = PairedFindings([], None, np.zeros(len(series.paired)))
        unpaired_moves = np.zeros(len(series.paired))
        steps: list[Step] = []
        creep = None
        if self._could_have_moved():
            if len(series.paired):
                paired = judge_ratios(series.ratios, noises.links, noises.anchors, threshold)
            between = list(self._between_runs(paired))
            for step in between:
                unpaired_moves[series.paired >= step.run] += step.size
            steps = [*map(self._paired_step, paired.steps), *between]
            plain, creep = self._in_plain_runs(noises.plain, steps)
            steps += plain
            creep = self._paired_step(paired.creep) if paired.creep else creep
        return Track(
            timeline=self.timeline,
            series=series,
            levels=paired.levels + unpaired_moves,
            unpaired_moves=unpaired_moves,
            threshold=threshold,
            marks=tuple(
                Mark(step.run, series.sign * step.size, self.blame.change(series, step, movement))
                for step in steps
                if (movement := self._movement(step))
            ),
            crept=self._crept(creep) if creep else None,
        )

    def _could_have_moved(self) -> bool:
        """Most metrics never move, and would cost as much to search as the times do."""
        series = self.series
        if not series.metric:
            return True
        bases = series.head_values - series.ratios.values
        values = np.concatenate([series.values, series.head_values, bases])
        if series.is_memory:
            return peaks.exceeds(series.number(values.max()), series.number(values.min()))
        return bool(np.ptp(values) >= self.threshold)

    def _in_plain_runs(self, noise: Noise, known: list[Step]) -> tuple[list[Step], Step | None]:
        """The steps, and the creep."""
        runs, values, heads = self.series.plain, self.series.values, self.timeline.heads
        groups = self.timeline.machines[runs]
        found = find_shifts(values, groups, noise)
        # Inferred machines are too unsure for a step that only some of them show.
        sized = (
            replace(it, size=it.pooled, still=())
            if runs[it.after] in self.timeline.inferred
            else it
            for it in found.shifts
        )
        found = replace(found, shifts=tuple(sized))
        shifts, drifts = separate(values, groups, noise, found, self.threshold)
        steps = []
        for shift in shifts:
            # Where paired runs measured the same step, theirs is the better evidence.
            start, end = heads[
                runs[[max(shift.before - 1, 0), min(shift.after + 1, len(runs) - 1)]]
            ]
            if not any(it.size * shift.size > 0 and start < heads[it.run] <= end for it in known):
                steps.append(self._unpaired_step(runs, values, shift))
        if not (drift := crept(drifts, self.threshold)):
            return steps, None
        whole = Shift(drift.start, drift.end, drift.size, ())
        return steps, self._unpaired_step(runs, values, whole)

    def _between_runs(self, paired: PairedFindings) -> Iterator[Step]:
        """Steps that no ratio shows, since both sides of the later runs took them.

        The machine alone may move times, so a step needs a new dependency or unmeasured commits.
        """
        series = self.series
        if not (self.blame.upgraded or len(series.ratios.after_gaps)):
            return
        have = np.isfinite(series.head_values)
        runs, heads, levels = series.paired[have], series.head_values[have], paired.levels[have]
        rest, groups = heads - levels, self.timeline.machines[runs]
        noise = noise_of(rest, groups)
        for shift in find_steps(rest, groups, noise, self.threshold):
            ratio = np.diff(levels, prepend=0)[shift.before]
            if 0.5 < ratio / shift.size < 2 and not series.ratios.moved[have][shift.before]:
                continue  # The run before measured it, though it came to no verdict.
            # Noise can move a step by a run, and the versions and the gaps know better.
            places = (shift.after + by for by in (0, -1, 1))
            near = (replace(shift, before=k - 1, after=k) for k in places if 0 < k < len(runs))
            steps = [
                replace(self._unpaired_step(runs, heads, it), on_both_sides=True)
                for it in (shift, *near)
            ]
            if step := next(filter(self.blame.dependencies, steps), None):
                notes = ["Both sides of the paired runs changed alike."]
                if self._gaps_in(step):
                    notes.append("No run measured the commits just before, which may also be why.")
                yield replace(step, notes=(*notes, *step.notes))
            elif not self._is_remainder(steps[0], paired.steps):
                plain = abs(shift.size) > _WELL_PLACED * noise.deviation
                if step := next(filter(self._gaps_in, steps[:1] if plain else steps), None):
                    yield self._across_gaps(step)

    def _is_remainder(self, step: Step, measured: list[Move]) -> bool:
        """A measured step is not quite the same size in the times, or on another machine."""
        runs = self.series.paired
        beside = (it for it in measured if step.start <= runs[it.end] <= step.run)
        return any(abs(step.size) < abs(it.size) / 2 for it in beside)

    def _gaps_in(self, step: Step) -> list[tuple[int, int]]:
        """The runs on either side of each stretch of commits that no run measured."""
        runs, gaps = self.series.paired, self.series.ratios.after_gaps
        ends = zip(runs[gaps - 1].tolist(), runs[gaps].tolist(), strict=True)
        return [(start, end) for start, end in ends if step.start <= start and end <= step.run]

    def _across_gaps(self, step: Step) -> Step:
        """The runs around the gaps have cleared their own commits."""
        gaps, runs = self._gaps_in(step), self.timeline.runs
        start, end = gaps[0][0], gaps[-1][1]
        note = "It lies among commits that no paired run measured."
        if not self.series.metric:
            note += " Only the times of separate runs show it, so the machine may also be why."
        return replace(
            step,
            start=start,
            before=runs[start].head,
            run=end,
            after=runs[end].base or runs[end].head,
            notes=(note, *step.notes),
        )

    def _paired_step(self, move: Move) -> Step:
        start, end = self.series.paired[[move.start, move.end]].tolist()
        first, run = self.timeline.runs[start], self.timeline.runs[end]
        before = first.base if move.from_base and first.base else first.head
        return Step(
            start=start,
            run=end,
            before=before,
            after=run.head,
            size=move.size,
            value=float(self.series.head_values[move.end]),
            # Both sides of a run share their environment, so only what differs within it counts.
            same_machine=run.base or before,
            notes=()
            if run.head.commit
            else (f"It is `{run.head.label}` against `{before.label}`.",),
        )

    def _unpaired_step(self, runs: Ints, values: Floats, shift: Shift) -> Step:
        timeline, groups = self.timeline, self.timeline.machines[runs]
        start, end = runs[[shift.before, shift.after]].tolist()
        alike = runs[: shift.before + 1][groups[: shift.before + 1] == groups[shift.after]]
        machine, notes = timeline.runs[end].head.machine, []
        if not (machine and machine.cpu):
            notes.append(
                "These runs do not record their processor, so the machine may have changed."
            )
        if shift.still:
            names = "; ".join(f"`{timeline.machine_names[group]}`" for group in shift.groups)
            notes.append(f"It shows only on {names}.")
        return Step(
            start=start,
            run=end,
            before=timeline.runs[start].head,
            after=timeline.runs[end].head,
            size=shift.size,
            value=float(values[shift.after]),
            same_machine=timeline.runs[alike[-1] if len(alike) else start].head,
            notes=tuple(notes),
        )

    def _movement(self, step: Step) -> Movement | None:
        """`None` for too few bytes to count."""
        series, run = self.series, self.timeline.runs[step.run]
        if series.is_memory:
            ends = series.number(step.value - step.size), series.number(step.value)
            if not peaks.exceeds(max(ends), min(ends)):
                return None
        date = moment(step.after.committed) or run.date
        return movement_of(series, run.device, date, step.size, step.value)

    def _crept(self, whole: Step) -> Crept | None:
        if not (movement := self._movement(whole)):
            return None
        first, last = self.timeline.runs[whole.start], self.timeline.runs[whole.run]
        creep = Creep(
            **vars(movement),
            since=whole.before.commit,
            until=last.head.commit,
            since_date=(moment(whole.before.committed) or first.date).isoformat(),
        )
        return Crept(whole.start, whole.run, self.series.sign * whole.size, creep)
