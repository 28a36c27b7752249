"""How much a series moves from run to run when nothing changed. Values are logarithms."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from benchduet.stats import shrink

Floats = NDArray[np.float64]
Ints = NDArray[np.intp]

_FLOOR = 0.003
"""The least deviation that is believed, since an exact count has none."""
_BORROWED = 12
"""How many runs the suite's typical noise counts for, beside a benchmark's own."""


@dataclass(frozen=True)
class Noise:
    deviation: float
    count: int
    """The differences that it rests on."""


def differences(values: Floats, groups: Ints) -> tuple[Floats, Floats]:
    """Each value less the previous, and less the next, of its group; NaN where there is none."""
    order = np.argsort(groups, kind="stable")
    gaps = np.where(np.diff(groups[order]) == 0, np.diff(values[order]), np.nan)
    back, ahead = np.full((2, len(values)), np.nan)
    back[order[1:]], ahead[order[:-1]] = gaps, -gaps
    return back, ahead


def noise_of(values: Floats, groups: Ints) -> Noise:
    """From neighbours' differences without the far ones, so steps and odd runs add nothing."""
    back = differences(values, groups)[0]
    gaps = np.sort(np.abs(back[~np.isnan(back)])) / np.sqrt(2)
    if not len(gaps):
        return Noise(_FLOOR, 0)
    rough = max(float(gaps[(len(gaps) - 1) // 2]) / 0.6745, _FLOOR)
    near = gaps[gaps <= 3.5 * rough]
    return Noise(max(float(np.sqrt(np.mean(near**2))), _FLOOR), len(near))


def steadied(noises: Sequence[Noise]) -> list[Noise]:
    """A short series often looks quiet by chance, so each is raised towards the suite's median."""
    known = [noise for noise in noises if noise.count]
    if len(known) < 2:
        return list(noises)
    typical = float(np.median([noise.deviation for noise in known]))
    borrowed = min(_BORROWED, len(known) - 1)

    def steady(own: Noise) -> Noise:
        variance = shrink(own.deviation**2, own.count, typical**2, borrowed)
        return Noise(max(own.deviation, variance**0.5), own.count + borrowed)

    return [steady(noise) for noise in noises]
