"""Finds where a series of log times changes level. Only runs of one group are ever compared.

A group is a machine, or the anchor of paired runs. The search is binary segmentation over
windows of several widths, with a level for each group in each segment. That alone would cut a slope
into stairs and blame each one, so `separate` then tells slopes from steps.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from benchduet.history.noise import Floats, Ints, Noise, differences

# The squared error that a cut must remove, in units of the noise's variance: in all, for each
# further group, and without its best runs. `history/accuracy.py` measures what they give.
_EVIDENCE = 11.0
_PER_GROUP = 2.5
_WITHOUT_ANY_ONE_RUN = 11.0
_WITHOUT_TWO_RUNS = 7.0
_SPIKE = 4.0
"""Deviations from both neighbours that make a run odd."""
_WIDTHS = np.array([3, 8, 32, 1 << 30])[:, None]
"""Runs on each side of a cut that are compared. The last stands for all."""
_NEIGHBOURS = 3
"""Runs whose median is the level just after a step."""
_ROUNDS = 5
"""Searches at most, each without the odd runs that the one before found."""
_BLOCK = 512
"""Blocks are searched apart, to keep the cost linear. Their edges count as cuts until settled."""
_SHORTEST = 5
"""Runs that a slope must last."""
_MOST_STAIRS = 6
"""Shifts in a row that one slope may replace."""
_FLANK = 400
"""Runs on either side of them that the fit takes in."""
# In units of the noise's variance: what a further stair must earn, and a slope over one step.
_PER_STAIR = 16.0
_MARGIN = 8.0


@dataclass(frozen=True)
class Shift:
    """A change of level between two indices of the series."""

    before: int
    after: int
    size: float
    groups: tuple[int, ...]
    """Those that show it."""
    still: tuple[int, ...] = ()
    """Those that would have shown it and do not."""
    pooled: float = 0
    """Its size over all groups, whether they show it or not."""


@dataclass(frozen=True)
class Segmentation:
    shifts: tuple[Shift, ...]
    kept: Ints
    """The indices left without the odd runs."""


@dataclass(frozen=True)
class Ramp:
    """A movement that no single commit is blamed for, between two indices of the series."""

    start: int
    end: int
    size: float


def find_steps(values: Floats, groups: Ints, noise: Noise, threshold: float) -> list[Shift]:
    """The sharp shifts of at least `threshold`."""
    return separate(values, groups, noise, find_shifts(values, groups, noise), threshold)[0]


def find_shifts(values: Floats, groups: Ints, noise: Noise) -> Segmentation:
    scaled = values / noise.deviation
    kept = np.flatnonzero(~_spikes(scaled, groups) & (np.bincount(groups)[groups] > 1))
    # The second factor allows for a noise that is itself only estimated.
    needed = (_EVIDENCE + 2 * np.log(max(len(kept), 1))) * (1 + 3 / max(noise.count, 3))
    for attempt in range(_ROUNDS):
        if len(kept) < 4:
            break
        levels = _Levels(scaled[kept], groups[kept])
        edges = levels.settle(levels.split(needed), needed)
        odd = levels.odd_runs(edges)
        if any(odd) and attempt < _ROUNDS - 1:
            kept = np.delete(kept, [index for found in odd for index in found])
            continue
        spans = zip(edges, edges[1:], edges[2:], odd, strict=False)
        shifts = [levels.shift(a, k, b, kept, noise) for a, k, b, found in spans if not found]
        placed = (_at_first_run(it, values, groups) for it in shifts if it)
        return Segmentation(tuple(placed), kept)
    return Segmentation((), kept)


def _at_first_run(shift: Shift, values: Floats, groups: Ints) -> Shift:
    """A run just before the new level was left out as odd, but marks the step if it is near it."""
    later = np.arange(len(values)) >= shift.after
    for index in range(shift.after - 1, shift.before, -1):
        if groups[index] in shift.groups:
            level = np.median(values[later & (groups == groups[index])][:_NEIGHBOURS])
            if abs(values[index] - level) >= abs(shift.size) / 2:
                break
            shift = replace(shift, after=index)
    return shift


def _spikes(scaled: Floats, groups: Ints) -> np.ndarray:
    """Runs far from both neighbours in their group, unless an adjacent run agrees with them."""
    back, ahead = differences(scaled, groups)
    sign = (np.minimum(back, ahead) > _SPIKE) * 1 - (np.maximum(back, ahead) < -_SPIKE)
    # The first run after a large step may overshoot a little, and still marks its place.
    sign *= np.abs(back - ahead) < 3 * np.minimum(np.abs(back), np.abs(ahead))
    padded = np.pad(sign, 1)
    alone: np.ndarray = (sign != 0) & (sign != padded[:-2]) & (sign != padded[2:])
    return alone


class _Levels:
    """Running sums by group, so that any split's worth costs the same few operations."""

    def __init__(self, values: Floats, groups: Ints) -> None:
        self.labels, self.groups = np.unique(groups, return_inverse=True)
        member = self.groups == np.arange(len(self.labels))[:, None]
        self.values = values
        self.counts = np.pad(np.cumsum(member, axis=1, dtype=float), ((0, 0), (1, 0)))
        self.sums = np.pad(np.cumsum(member * values, axis=1), ((0, 0), (1, 0)))
        gaps = np.nan_to_num(differences(values, self.groups)[0] ** 2 / 2, nan=1)
        self.unrest = np.pad(np.cumsum(np.minimum(gaps, 9)), (1, 0))

    def sides(self, a: Ints, k: Ints, b: Ints) -> tuple[Floats, Floats, Floats, Floats]:
        """Each group's count and sum in [a, k), then in [k, b)."""
        counts, sums = self.counts[:, k], self.sums[:, k]
        return (
            counts - self.counts[:, a],
            sums - self.sums[:, a],
            self.counts[:, b] - counts,
            self.sums[:, b] - sums,
        )

    def worth(self, a: Ints, k: Ints, b: Ints) -> tuple[Floats, Floats]:
        """The squared error that a split removes, and that less the price of more groups."""
        weight, gap = _contrast(*self.sides(a, k, b))
        gain = (weight * gap**2).sum(axis=0)
        return gain, gain - _PER_GROUP * np.maximum((weight > 0).sum(axis=0) - 1, 0)

    def split(self, needed: float) -> list[int]:
        edges = [*range(0, len(self.values), _BLOCK), len(self.values)]
        pending = list(pairwise(edges))
        while pending:
            a, b = pending.pop()
            if b - a < 2:
                continue
            k = np.arange(a + 1, b)[None, :]
            scores = self.worth(np.maximum(k - _WIDTHS, a), k, np.minimum(k + _WIDTHS, b))[1]
            if scores.max() > needed:
                cut = a + 1 + int(scores.max(axis=0).argmax())
                edges.append(cut)
                pending += [(a, cut), (cut, b)]
        return sorted(edges)

    def settle(self, edges: list[int], needed: float) -> list[int]:
        """Moves each cut to its best place between its neighbours, and drops the weak ones."""
        edges = self._relocate(edges)
        while len(edges) > 2:
            at = np.array(edges)
            a, k, b = at[:-2], at[1:-1], at[2:]
            # Where a stretch is noisier than the whole, it needs more evidence.
            unrest = (self.unrest[b] - self.unrest[a]) / (b - a)
            scores = self.worth(a, k, b)[1] / np.where(b - a >= 20, np.maximum(unrest, 1), 1)
            if scores.min() > needed:
                break
            del edges[1 + int(scores.argmin())]
        return self._relocate(edges)

    def _relocate(self, edges: list[int]) -> list[int]:
        for index in range(1, len(edges) - 1):
            a, b = edges[index - 1], edges[index + 1]
            gains = self.worth(np.array([a]), np.arange(a + 1, b), np.array([b]))[0]
            edges[index] = a + 1 + int(gains.argmax())
        return edges

    def odd_runs(self, edges: list[int]) -> list[list[int]]:
        """For each cut, the runs that alone make it: one, or two that are soon undone."""
        odd, signs = [], []
        for a, k, b in zip(edges, edges[1:], edges[2:], strict=False):
            sides = self.sides(np.array([a]), np.array([k]), np.array([b]))
            weight, gap = _contrast(*sides)
            gains = (weight * gap**2)[:, 0]
            signs.append((weight * gap).sum() > 0)
            own, values, late = self.groups[a:b], self.values[a:b], np.arange(a, b) >= k
            removed = ~late, ~late * values, late, late * values
            weight, gap = _contrast(*(s[own, 0] - r for s, r in zip(sides, removed, strict=True)))
            without = gains.sum() - gains[own] + weight * gap**2
            odd.append([a + int(without.argmin())] if without.min() < _WITHOUT_ANY_ONE_RUN else [])
        for index, (a, b) in enumerate(pairwise(edges[1:-1])):
            if signs[index] != signs[index + 1]:
                sign = 1 if signs[index] else -1
                if pair := self._odd_pair(edges[index], a, b, edges[index + 3], sign):
                    odd[index] = odd[index + 1] = pair
        return odd

    def _odd_pair(self, start: int, a: int, b: int, end: int, sign: int) -> list[int]:
        """The two runs of the bump [a, b) without which it is level with its flanks."""
        own = self.groups[a:b]
        count, total = (
            (table[:, end] - table[:, b] + table[:, a] - table[:, start])[own]
            for table in (self.counts, self.sums)
        )
        heights = sign * (self.values[a:b] - total / np.maximum(count, 1)) * (count > 0)
        order = np.argsort(heights)
        rest = heights[order[:-2]]
        level = rest.sum() ** 2 < _WITHOUT_TWO_RUNS * len(rest) or not len(rest)
        return [a + int(index) for index in order[-2:]] if level else []

    def shift(self, a: int, k: int, b: int, kept: Ints, noise: Noise) -> Shift | None:
        """`None` where two runs of a group say one thing and the other groups the opposite."""
        sides = self.sides(np.array([a]), np.array([k]), np.array([b]))
        weight, gap = (column[:, 0] for column in _contrast(*sides))
        along = gap * np.sign(gap[(weight * gap**2).argmax()])
        typical = np.average(along[along > 0], weights=weight[along > 0])
        moved = (along > typical / 2) | (along * np.sqrt(weight) > 4)
        still = ~moved & ((typical - along) * np.sqrt(weight) > 4)
        seen = a + np.flatnonzero(moved[self.groups[a:b]])
        if still.any() and min((seen < k).sum(), (seen >= k).sum()) <= 2:
            return None
        return Shift(
            before=int(kept[seen[seen < k][-1]]),
            after=int(kept[seen[seen >= k][0]]),
            size=float(np.average(gap[moved], weights=weight[moved])) * noise.deviation,
            groups=tuple(self.labels[moved].tolist()),
            still=tuple(self.labels[still].tolist()),
            pooled=float(np.average(gap, weights=weight)) * noise.deviation,
        )


def _contrast(
    left: Floats, left_sum: Floats, right: Floats, right_sum: Floats
) -> tuple[Floats, Floats]:
    """The weight and the size of the difference of two means; zero where a side is empty."""
    weight = left * right / np.maximum(left + right, 1)
    gap = right_sum / np.maximum(right, 1) - left_sum / np.maximum(left, 1)
    return weight, gap * (weight > 0)


def separate(
    values: Floats, groups: Ints, noise: Noise, found: Segmentation, threshold: float
) -> tuple[list[Shift], list[Ramp]]:
    """The sharp shifts of at least `threshold`, and all other movement."""
    kept, shifts = found.kept, found.shifts
    edges = [0, *np.searchsorted(kept, [shift.after for shift in shifts]).tolist(), len(kept)]
    steps, drifts, first = [], [], 0
    while first < len(shifts):
        count = 1
        while (
            count < min(_MOST_STAIRS, len(shifts) - first)
            and shifts[first + count].size * shifts[first].size > 0
        ):
            count += 1
        for stairs in range(count, 0, -1):
            cuts = edges[first + 1 : first + stairs + 1]
            a = max(edges[first], cuts[0] - _FLANK)
            b = min(edges[first + stairs + 1], cuts[-1] + _FLANK)
            part = kept[a:b]
            slope = _slope(values[part], groups[part], [k - a for k in cuts], noise, threshold)
            if slope:
                drifts.append(Ramp(int(part[slope.start]), int(part[slope.end]), slope.size))
                # The next fit must not count this slope's tail again.
                edges[first + stairs] = max(cuts[-1], min(a + slope.end, b - 1))
                first += stairs
                break
        else:
            shift = shifts[first]
            if abs(shift.size) >= threshold:
                steps.append(shift)
            else:
                drifts.append(Ramp(shift.before, shift.after, shift.size))
            first += 1
    return steps, drifts


def _slope(
    values: Floats, groups: Ints, cuts: Sequence[int], noise: Noise, threshold: float
) -> Ramp | None:
    """The best line between two flat stretches, if it fits better than stairs at `cuts`."""
    index = np.arange(len(values))
    member = (groups == np.unique(groups)[:, None]).astype(float)

    def centred(rows: Floats) -> Floats:
        result: Floats = rows - (rows @ member.T / member.sum(axis=1)) @ member
        return result

    def offsets(most: int) -> Ints:
        return np.unique(np.geomspace(1, most + 1, 9).round().astype(np.intp) - 1)

    starts = cuts[0] - 1 - offsets(cuts[0] - 1)
    ends = cuts[-1] + offsets(len(values) - 1 - cuts[-1])
    start, end = (grid.ravel() for grid in np.meshgrid(starts, ends))
    start, end = start[end - start >= _SHORTEST], end[end - start >= _SHORTEST]
    if not len(start):
        return None
    y = centred(values[None, :])[0]
    lines = centred(np.clip((index - start[:, None]) / (end - start)[:, None], 0, 1))
    products = lines @ y
    sizes = products / np.maximum(np.einsum("ij,ij->i", lines, lines), 1e-9)
    best = int((sizes * products).argmax())
    stairs = centred((index >= np.array(cuts)[:, None]).astype(float))
    by_stairs = np.linalg.lstsq(stairs.T, y, rcond=None)[0] @ stairs @ y
    advantage = (sizes[best] * products[best] - by_stairs) / noise.deviation**2
    gentle = abs(sizes[best]) < threshold * (end[best] - start[best])
    if gentle and advantage > _MARGIN - _PER_STAIR * (len(cuts) - 1):
        return Ramp(int(start[best]), int(end[best]), float(sizes[best]))
    return None


def crept(drifts: Sequence[Ramp], threshold: float) -> Ramp | None:
    """The largest movement that has added up and not been undone since."""
    if not drifts:
        return None
    totals = np.cumsum([drift.size for drift in reversed(drifts)])[::-1]
    first = int(np.abs(totals).argmax())
    if abs(totals[first]) < threshold:
        return None
    return Ramp(drifts[first].start, drifts[-1].end, float(totals[first]))
