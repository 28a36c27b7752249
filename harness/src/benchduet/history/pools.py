"""Tells apart the machines of a pool whose runs name none, by how the whole suite's pace jumps.

A regression of the whole suite moves its pace too. It differs from a machine in that it lasts,
and moves the level of every machine at once. So those moves are found and taken out first.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from benchduet.history.noise import Floats, Ints
from benchduet.history.series import Series
from benchduet.history.timeline import Timeline

_FEWEST_RUNS = 8
"""With fewer, no pool is looked for."""
_VISITS = 3
"""Separate times that a level must be jumped to before it is a machine."""
_TURNS = 2 * _VISITS - 1
"""Switches between two levels that give each that many visits."""
_NEAR = 12
"""Draws on each side of a switch that show whether one level took over from another."""
_MOSTLY = 0.75
"""The share of those that a level must have."""
_SWINGS = 7
"""Lasting moves between the same two levels that make them machines all the same."""
_RETIRED = 50
"""Draws after which an absent machine has left the pool."""
_LEAST_SCATTER = 0.008
"""The least deviation of the log pace on one machine that is believed."""
# Distances in scatters, as is the pace once it has been scaled.
_ONE = 2.0  # Two levels nearer than this are merged.
_ALIKE = 3.0  # A run nearer than this belongs to the level.
_JUMP = 4.0  # A run further than this from the last is a new draw.
# The search for lasting moves. `history/pools.py` measures what these give.
_MEMORY = 40  # Earlier draws that predict the next.
_WEIGHTS = 0.95 ** np.arange(_MEMORY)[::-1]  # Of those, the oldest first.
_NOVEL = 0.005  # The least density of a draw that fits no level.
_MOVE, _REVERT, _NEW_POOL = 9.0, 4.0, 8.0  # The price of each event, in nats.
_BEAM = 48  # Hypotheses that are kept.


def with_inferred_machines(timeline: Timeline, series: Sequence[Series]) -> Timeline:
    """Splits each nameless machine whose unpaired runs show a pool."""
    nameless = np.array([not (it.head.machine and it.head.machine.cpu) for it in timeline.runs])
    nameless &= timeline.bases < 0
    if nameless.sum() < _FEWEST_RUNS:
        return timeline
    table = np.full((len(series), len(nameless)), np.nan)
    for row, each in zip(table, series, strict=True):
        if not each.metric:
            row[each.plain] = each.values
    names = [timeline.machine_names[machine] for machine in timeline.machines]
    inferred = set()
    for machine in np.unique(timeline.machines[nameless]):
        runs = np.flatnonzero(nameless & (timeline.machines == machine))
        runs = runs[np.isfinite(table[:, runs]).sum(axis=0) > 1]
        if len(runs) >= _FEWEST_RUNS and (found := machines_in(table[:, runs])).any():
            inferred.update(runs.tolist())
            for run, number in zip(runs, found, strict=True):
                parts = names[run].removesuffix("unknown machine"), f"inferred machine {number + 1}"
                names[run] = ", ".join(filter(None, parts))
    numbers = {name: index for index, name in enumerate(dict.fromkeys(names))}
    return replace(
        timeline,
        machines=np.array([numbers[name] for name in names], dtype=np.intp),
        machine_names=tuple(numbers),
        inferred=frozenset(inferred),
    )


def machines_in(table: Floats) -> Ints:
    """A number for each run, given log times by benchmark and run. All 0 if there is no pool."""
    pace = _pace(table[np.isfinite(table).any(axis=1)])
    pace /= _scatter(pace)
    draws = _draws(pace)
    pace = np.bincount(draws, pace) / np.bincount(draws)
    levels = _levels(pace - _lasting_moves(pace))
    visits = np.bincount(levels[np.diff(levels, prepend=-1) != 0])
    if (visits >= _VISITS).sum() < 2:
        return np.zeros_like(draws)
    return np.unique(_without_successors(levels), return_inverse=True)[1][draws]


def _draws(pace: Floats) -> Ints:
    """Numbers the runs by draw from the pool. Where a machine is kept for a while, that is one."""
    starts = np.flatnonzero(np.abs(np.diff(pace, prepend=np.inf)) > _JUMP)
    stays = np.diff(starts, append=len(pace))
    usual = int(np.quantile(stays, 0.4, method="lower"))
    since = np.arange(len(pace)) - np.repeat(starts, stays)
    draws: Ints = np.cumsum(since % (2 * usual - 1) == 0) - 1
    return draws


def _without_successors(levels: Ints) -> Ints:
    """A level that takes over from another, and does not take turns with it, is a step in it."""
    machines, settled = levels.copy(), set()
    for at in np.flatnonzero(np.diff(levels)) + 1:
        level, before, after = levels[at], levels[max(at - _NEAR, 0) : at], levels[at : at + _NEAR]
        usual = np.bincount(before[before != level]).argmax()
        lasts = np.sum(after == level) >= _MOSTLY * _NEAR
        alone = min(np.mean(before == usual), np.isin(after, (usual, level)).mean()) >= _MOSTLY
        turns = np.count_nonzero(np.diff(levels[np.isin(levels, (usual, level))]))
        if (lasts or alone) and turns < _TURNS and level not in settled:
            machines[at:][levels[at:] == level] = machines[:at][levels[:at] == usual][-1]
            settled.add(level)
    return machines


def _pace(table: Floats) -> Floats:
    """Each run's mean over the middle half of its rows, so that a few rows cannot move it."""
    pace = np.zeros(table.shape[1])
    counts = np.isfinite(table).sum(axis=0)
    ranks, cut = np.arange(len(table))[:, None], (counts + 1) // 4
    for _ in range(3):  # A row that was added late is centred on the machines of its own time.
        rest = np.sort(table - np.nanmedian(table - pace, axis=1, keepdims=True), axis=0)
        pace = rest.mean(axis=0, where=(ranks >= cut) & (ranks < counts - cut))
    return pace


def _scatter(pace: Floats) -> float:
    """The deviation on one machine: the width of the peak at zero of nearby runs' differences."""
    squares = np.concatenate([(pace[lag:] - pace[:-lag]) ** 2 / 2 for lag in range(1, 5)])
    variance = _LEAST_SCATTER**2
    for _ in range(30):
        weights = np.exp(-squares / (2 * variance)) + 1e-300
        variance = max(2 * float(np.average(squares, weights=weights)), _LEAST_SCATTER**2)
    return float(variance**0.5)


def _lasting_moves(pace: Floats) -> Floats:
    """How far code has moved each run's pace.

    A beam search for the hypothesis that best predicts each run from those before it. At a price,
    one may move all levels, undo its last move, or forget the levels because the pool is new.
    """
    # Where many runs fit no level anyway, one more is no sign of a move.
    novel = max(_NOVEL, len(np.unique(_levels(pace))) / len(pace) / 8)
    seen = np.full((1, _MEMORY), np.inf)
    offset, former, cost = np.zeros((3, 1))
    trail = []
    for value in pace.tolist():
        # Each hypothesis stays or reverts. The best also moves to each of its levels, or forgets.
        known = seen[0][np.isfinite(seen[0])]
        moves = value - _centres(known)
        moves = moves[np.abs(moves - offset[0]) > _ALIKE]
        stay, back = np.arange(len(cost)), np.flatnonzero(offset != former)[:8]
        parent = np.concatenate([stay, back, np.zeros(len(moves) + 1, dtype=np.intp)])
        former = np.concatenate([former, former[back], np.repeat(offset[0], len(moves) + 1)])
        offset = np.concatenate([offset, former[back], moves, offset[:1]])
        prices = np.repeat([0, _REVERT, _MOVE, _NEW_POOL], [len(stay), len(back), len(moves), 1])
        seen = seen[parent]
        seen[-1] = np.inf
        own = (value - offset)[:, None]
        near = np.exp(-((seen - own) ** 2) / 4) @ _WEIGHTS / np.sqrt(4 * np.pi)
        cost = cost[parent] + prices - np.log((near + novel) / (np.isfinite(seen) @ _WEIGHTS + 0.5))
        seen = np.hstack([seen[:, 1:], own])
        # Of hypotheses that now predict alike, only the best goes on.
        order = np.argsort(cost, kind="stable")
        keys = np.rint(offset[order] / 2) * 64 + np.isfinite(seen[order]).sum(axis=1) // 3
        kept = order[np.sort(np.unique(keys, return_index=True)[1])[:_BEAM]]
        seen, offset, former, cost = seen[kept], offset[kept], former[kept], cost[kept]
        trail.append((parent[kept], offset))
    offsets = np.zeros(len(pace))
    best = 0
    for run in reversed(range(len(pace))):
        parent, offset = trail[run]
        offsets[run] = offset[best]
        best = parent[best]
    at = np.flatnonzero(np.diff(offsets))
    ends = np.sort([offsets[at], offsets[at + 1]], axis=0)
    alike = (np.abs(ends[:, :, None] - ends[:, None, :]) < _ALIKE).all(axis=0).sum(axis=1)
    jumps = np.diff(offsets, prepend=0)
    jumps[at[alike >= _SWINGS] + 1] = 0
    return np.cumsum(jumps)


def _centres(values: Floats) -> Floats:
    """The mean of the values in each stretch of the scale that has any."""
    near = np.abs(values[:, None] - values) < _ALIKE
    means: Floats = near @ values / near.sum(axis=1)
    return means[np.unique(np.rint(means), return_index=True)[1]]


def _levels(pace: Floats) -> Ints:
    """Each run joins and draws along the nearest level, or founds one, which takes its index."""
    present: dict[int, tuple[float, int, int]] = {}  # Its pace, its runs, and the last of them.
    levels = np.zeros(len(pace), dtype=np.intp)
    for run, value in enumerate(pace.tolist()):
        present = {level: it for level, it in present.items() if run - it[2] <= _RETIRED}
        gaps = {level: abs(value - it[0]) for level, it in present.items()}
        level = min(gaps, key=gaps.__getitem__, default=run)
        level = level if gaps.get(level, 0) < _ALIKE else run
        centre, count, _ = present.get(level, (value, 0, run))
        centre += (value - centre) / min(count + 1, 5)
        present[level], levels[run] = (centre, count + 1, run), level
        # A level that a stray value founded is drawn towards its own, and would split it.
        near = [other for other, it in present.items() if abs(it[0] - centre) < _ONE]
        *strays, chief = sorted(near, key=lambda other: present[other][1])
        for stray in strays:
            levels[levels == stray] = chief
            del present[stray]
    return levels
