"""What a benchmark's first call, which is never timed, says about the calls that are."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass

from benchduet.notes import Note, NoteCode

# A first call does all the work if it takes this many times a later one, and that one is as
# quick as a look-up in a cache; or else if it takes ten times more again.
_ALL_THE_WORK = 100
_CACHE_HIT = 20e-6
_LEAST = 0.001  # A first call of fewer seconds shows only cold caches.


@dataclass(frozen=True)
class FirstCall:
    """One side's, in one pair: seconds of its first round, and of a later one."""

    first: float
    later: float

    @property
    def excess(self) -> float:
        return self.first / self.later if self.first > _LEAST and self.later else 0


def notes_on(pairs: Sequence[tuple[FirstCall, FirstCall]]) -> list[Note]:
    """Where the timed calls only repeat the first into a cache, on both sides or on one."""
    if not pairs:
        return []
    base, head = (
        FirstCall(*(statistics.median(getattr(it, f) for it in side) for f in ("first", "later")))
        for side in zip(*pairs, strict=True)
    )
    excess = min(base.excess, head.excess)
    # Any function is slower the first time; a look-up in a cache is so by far, and is tiny.
    if excess > _ALL_THE_WORK and (excess > 10 * _ALL_THE_WORK or head.later < _CACHE_HIT):
        return [NoteCode.FIRST_CALL_WORKS(times=excess)]
    for side, own, other in (("head", head, base), ("base", base, head)):
        if own.later * 10 < other.later < own.first * 3 and own.first * 3 > other.first:
            return [NoteCode.CACHED(side=side)]
    return []
