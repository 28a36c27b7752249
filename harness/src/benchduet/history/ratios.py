"""Steps and creep from paired runs, whatever base each was run against.

A *link* is a run with no other recorded commit between its base and its head: the parent, or
the last recorded commit. Any other run is a *span*, and a base that has spans is an *anchor*.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from benchduet.history.noise import Floats, Ints, Noise, noise_of
from benchduet.history.steps import find_steps

_SURE = 4.5
"""Deviations by which a sum of links must stand out, since every window is tried."""
CLEAR = 3.9
"""And one link: a verdict allows for one run, and this for 100 benchmarks in 100 runs."""
_LONG = 10
"""Links after which their own noise is known well enough to doubt a verdict."""


@dataclass(frozen=True)
class Ratios:
    """One benchmark's paired runs, in order. Values are logarithms; ends are places."""

    values: Floats
    errors: Floats
    moved: np.ndarray
    """The run's own verdict was `worsened` or `improved`."""
    bases: Ints
    heads: Ints

    @cached_property
    def links(self) -> Ints:
        heads = np.unique(self.heads)
        between = np.searchsorted(heads, self.heads) - np.searchsorted(heads, self.bases, "right")
        nearest = np.zeros(heads[-1] + 1, dtype=np.intp)
        np.maximum.at(nearest, self.heads, self.bases)
        return np.flatnonzero((between == 0) & (self.bases == nearest[self.heads]))

    @cached_property
    def anchored(self) -> Ints:
        return np.flatnonzero(np.isin(self.bases, np.delete(self.bases, self.links)))

    @cached_property
    def after_gaps(self) -> Ints:
        """The runs between which and the one before lie commits that no run's ends enclose."""
        earliest_base = np.minimum.accumulate(self.bases[::-1])[::-1]
        return np.flatnonzero(earliest_base[1:] > self.heads[:-1]) + 1

    @cached_property
    def likely_errors(self) -> Floats:
        """A long history knows the noise of its links better than each run's few pairs do."""
        errors, noise = self.errors.copy(), self.link_noise()
        if noise.count >= _LONG:
            errors[self.links] = np.minimum(errors[self.links], noise.deviation)
        return errors

    def link_noise(self) -> Noise:
        links = self.links
        return noise_of(self.values[links], np.zeros(len(links), dtype=np.intp))

    def anchor_noise(self) -> Noise:
        anchored = self.anchored
        return noise_of(self.values[anchored], self.bases[anchored])


@dataclass(frozen=True)
class Move:
    """From the base of run `start`, or its head if not `from_base`, to the head of run `end`."""

    start: int
    from_base: bool
    end: int
    size: float


@dataclass(frozen=True)
class PairedFindings:
    steps: list[Move]
    creep: Move | None
    levels: Floats
    """Each run's head against the oldest base."""


def judge_ratios(
    ratios: Ratios, link_noise: Noise, anchor_noise: Noise, threshold: float
) -> PairedFindings:
    chain = _Chain(ratios, threshold)
    linked = chain.link_steps(link_noise)
    steps = [step for step in linked if not chain.refutes(step, linked)]
    steps += chain.stray_steps()
    steps += chain.anchor_steps(anchor_noise, steps)
    creep = chain.anchor_creep(steps) or chain.link_creep(link_noise)
    return PairedFindings(steps, creep, chain.levels(steps, creep))


def chained_levels(ratios: Ratios) -> Floats:
    """Levels with every link counted, which suits a short stretch."""
    chain = _Chain(ratios, 0)
    return chain.levels([], Move(0, True, len(ratios.values) - 1, 0))


class _Chain:
    def __init__(self, ratios: Ratios, threshold: float) -> None:
        self.ratios = ratios
        self.threshold = threshold
        self.links = ratios.links
        self.anchored = ratios.anchored
        self.spans = np.setdiff1d(self.anchored, self.links)
        size, heads = int(ratios.heads.max()) + 1, ratios.heads[self.links]
        self.repeats = np.bincount(heads, minlength=size)
        sums = np.bincount(heads, ratios.values[self.links], minlength=size)
        self.gains = sums / np.maximum(self.repeats, 1)
        """By place, the mean of the links that end there."""
        self.total = np.cumsum(self.gains)
        opened = np.bincount(ratios.bases[self.links] + 1, minlength=size + 1)
        closed = np.bincount(heads + 1, minlength=size + 1)
        self.gaps = np.cumsum(np.cumsum(opened - closed) == 0)
        """By place, how many so far no link measured."""

    def covered(self, start: int, end: int) -> bool:
        return bool(self.gaps[start] == self.gaps[end])

    def ends(self, move: Move) -> tuple[int, int]:
        starts = self.ratios.bases if move.from_base else self.ratios.heads
        return int(starts[move.start]), int(self.ratios.heads[move.end])

    def within(self, steps: list[Move], start: int, end: int) -> list[Move]:
        return [step for step in steps if start < self.ratios.heads[step.end] <= end]

    def link_steps(self, noise: Noise) -> list[Move]:
        """Where a link was run more than once, most of its runs must agree."""
        ratios = self.ratios
        moved = self.links[ratios.moved[self.links]]
        if noise.count >= _LONG:
            doubt = np.minimum(ratios.errors[moved], noise.deviation)
            moved = moved[np.abs(ratios.values[moved]) >= CLEAR * doubt]
        places, first, votes = np.unique(ratios.heads[moved], True, return_counts=True)
        return [
            Move(int(run), True, int(run), float(self.gains[place]))
            for place, run, count in zip(places, moved[first], votes, strict=True)
            if 2 * count > self.repeats[place] and abs(self.gains[place]) >= self.threshold
        ]

    def refutes(self, step: Move, steps: list[Move]) -> bool:
        """The anchor runs on both sides show no trace of it, and no other link undid it."""
        ratios, place = self.ratios, self.ratios.heads[step.end]
        later = self.spans[ratios.heads[self.spans] >= place]
        if not len(later) or ratios.bases[later[0]] >= place:
            return False
        after, anchor = later[0], ratios.bases[later[0]]
        earlier = np.flatnonzero((ratios.bases == anchor) & (ratios.heads < place))[-1:]
        start, end = ratios.heads[earlier[0]] if len(earlier) else anchor, ratios.heads[after]
        seen = ratios.values[after] - ratios.values[earlier].sum()
        error = np.hypot.reduce(ratios.errors[[after, step.end, *earlier]])
        by_steps = sum(each.size for each in self.within(steps, start, end))
        by_links = self.total[end] - self.total[start]
        missing = min((expected - seen) * np.sign(step.size) for expected in (by_steps, by_links))
        return self.covered(start, end) and bool(missing > max(2 / 3 * abs(step.size), 3 * error))

    def strays(self) -> Ints:
        """Spans that stand in for a link, as when the commit between was still being measured."""
        ratios, spans = self.ratios, self.spans
        uses = np.bincount(ratios.bases)[ratios.bases[spans]]
        found: Ints = spans[(uses < 3) & (self.repeats[ratios.heads[spans]] == 0)]
        return found

    def stray_steps(self) -> list[Move]:
        ratios, steps = self.ratios, {}
        for run in self.strays().tolist():
            previous = int(np.searchsorted(ratios.heads, ratios.heads[run])) - 1
            base, place = ratios.bases[run], ratios.heads[previous]
            size = float(ratios.values[run] - (self.total[place] - self.total[base]))
            sure = abs(size) >= max(self.threshold, 3 * np.sqrt(2) * ratios.errors[run])
            if sure and self.covered(base, place):
                steps[previous] = Move(previous, False, run, size)
        return list(steps.values())

    def anchor_steps(self, noise: Noise, known: list[Move]) -> list[Move]:
        """Steps between runs against one anchor, in stretches that links did not measure."""
        runs, heads = self.anchored, self.ratios.heads
        if len(runs) < 4 or self.covered(heads[runs[0]], heads[runs[-1]]):
            return []
        values = self.ratios.values[runs] - self._stepped(known, runs)
        groups = self.ratios.bases[runs]
        moves = [
            Move(int(runs[shift.before]), False, int(runs[shift.after]), shift.size)
            for shift in find_steps(values, groups, noise, self.threshold)
        ]
        return [move for move in moves if not self.covered(*self.ends(move))]

    def _stepped(self, steps: list[Move], runs: Ints) -> Floats:
        """How much of each run's ratio the steps account for."""
        sizes = np.zeros(len(self.gains))
        np.add.at(sizes, self.ratios.heads[[s.end for s in steps]], [s.size for s in steps])
        total = np.cumsum(sizes)
        return total[self.ratios.heads[runs]] - total[self.ratios.bases[runs]]

    def anchor_creep(self, steps: list[Move]) -> Move | None:
        """What the newest anchor run shows beyond the steps since its anchor."""
        ratios = self.ratios
        planned = np.setdiff1d(self.spans, self.strays())
        spans = planned if len(planned) else self.spans
        if not len(spans):
            return None
        runs = spans[ratios.bases[spans] == ratios.bases[spans[-1]]]
        rest = ratios.values[runs] - self._stepped(steps, runs)
        last = -1
        if len(runs) > 2:
            # A leap that neither the links nor the pace so far explain waits for a second run.
            linked = self.total[ratios.heads[runs[-1]]] - self.total[ratios.heads[runs[-2]]]
            leap = ratios.values[runs[-1]] - ratios.values[runs[-2]] - linked
            if min(abs(leap), abs(leap - (rest[-2] - rest[-3]))) >= self.threshold:
                last = -2
        run, size = int(runs[last]), float(rest[last])
        passed = self.within(steps, ratios.bases[run], ratios.heads[run])
        error = np.hypot.reduce(ratios.errors[[run, *(step.end for step in passed)]])
        sure = abs(size) > 3.5 * error or (ratios.moved[run] and not passed)
        return Move(run, True, run, size) if sure and abs(size) >= self.threshold else None

    def link_creep(self, noise: Noise) -> Move | None:
        """The stretch of links, after the last anchor run, whose sum stands out most."""
        heads = self.ratios.heads
        planned = np.setdiff1d(self.spans, self.strays())
        after = heads[planned[-1]] if len(planned) else -1
        runs = self.links[np.unique(heads[self.links], return_index=True)[1]]
        # A large link is a step, or an odd run that others outvoted.
        large = self.links[self.ratios.moved[self.links]]
        large = large[np.abs(self.ratios.values[large]) >= self.threshold]
        runs = runs[(heads[runs] > after) & ~np.isin(heads[runs], heads[large])]
        if len(runs) < 3:
            return None
        total = np.pad(np.cumsum(self.gains[heads[runs]]), (1, 0))
        best, creep = _SURE * np.sqrt(1 + 6 / max(noise.count, 3)), None
        for width in np.unique(np.geomspace(3, len(runs), 24).round().astype(int)).tolist():
            sums = total[width:] - total[:-width]
            since = total[-1] - total[:-width]
            lasting = (np.abs(sums) >= self.threshold) & (since * np.sign(sums) >= self.threshold)
            scores = np.abs(sums) * lasting / (noise.deviation * np.sqrt(width))
            first = int(scores.argmax())
            if scores[first] > best and self._adds_up(runs[first : first + width], noise):
                best = scores[first]
                start, end = int(runs[first]), int(runs[first + width - 1])
                creep = Move(start, True, end, float(sums[first]))
        return creep

    def _adds_up(self, runs: Ints, noise: Noise) -> bool:
        """One change below the threshold is no creep, though noise may lift it over."""
        gains = self.gains[self.ratios.heads[runs]]
        *rest, largest = np.sort(gains * np.sign(gains.sum())).tolist()
        is_clear = sum(rest) >= CLEAR * noise.deviation * len(rest) ** 0.5
        return bool(is_clear or largest >= self.threshold)

    def levels(self, steps: list[Move], creep: Move | None) -> Floats:
        """Adding up every link would draw noise as a trend, so only real movement carries on."""
        ratios = self.ratios
        sizes = np.abs(ratios.values)
        # A larger link is a step, or an odd run that others outvoted.
        carries = (sizes >= CLEAR * ratios.likely_errors) & (sizes < self.threshold)
        carries[[step.end for step in steps]] = True
        carries[self.spans] = True
        if creep:
            start, end = self.ends(creep)
            carries |= (ratios.heads > start) & (ratios.heads <= end)
        spanned = set(ratios.heads[self.spans].tolist())
        is_span = np.isin(np.arange(len(carries)), self.spans)
        at, level, levels = [0.0] * len(self.gains), 0.0, []
        filled = 0
        columns = ratios.values, ratios.bases, ratios.heads, carries, is_span
        for value, base, head, carry, span in zip(*(c.tolist() for c in columns), strict=True):
            at[filled : head + 1] = [level] * (head + 1 - filled)
            filled = head + 1
            levels.append(at[base] + value)
            if span or (carry and head not in spanned):
                at[head] = level = levels[-1]
        return np.array(levels)
