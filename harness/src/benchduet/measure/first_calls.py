"""What a benchmark's first call, which is never timed, says about the calls that are."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass

from benchduet.notes import Note, NoteCode

# A first call does all the work if it takes this many times a later one, and that one is as
# quick as a look-up in a cache; or else if it takes ten times more again.
_ALL_THE_WORK = 100
_CACHE_HIT = 20e-6
_FAR = 1.8  # First calls are timed once a pair, so only this ratio between the sides counts.
_LEAST = 0.001  # A first call of fewer seconds shows only cold caches.
_DEAR = 0.02  # The seconds by which the head's first call must be longer to be worth a note.
PAIRS_TO_CONFIRM = 2


@dataclass(frozen=True)
class FirstCall:
    """One side's, in one pair: seconds of its first round, and of a later one."""

    first: float
    later: float

    @property
    def excess(self) -> float:
        return self.first / self.later if self.first > _LEAST and self.later else 0


Firsts = Sequence[tuple[FirstCall, FirstCall]]
"""The base's and the head's, in each pair."""


def is_dearer(pairs: Firsts) -> bool:
    """Whether the head does work on its first call alone that the base does not."""
    return bool(pairs) and all(
        head.first > 3 * base.first and head.first - base.first > max(_DEAR, 10 * head.later)
        for base, head in pairs
    )


def notes_on(pairs: Firsts) -> tuple[list[Note], bool]:
    """Also whether the first calls differ so much that the row is not simply unchanged."""
    if not pairs:
        return [], False
    base, head = (
        FirstCall(*(statistics.median(getattr(it, f) for it in side) for f in ("first", "later")))
        for side in zip(*pairs, strict=True)
    )
    change, excess = head.first / base.first, min(base.excess, head.excess)
    changed = NoteCode.FIRST_CALL_CHANGED(times=float(f"{change:.2g}"))
    # Any function is slower the first time; a look-up in a cache is so by far, and is tiny.
    if excess > _ALL_THE_WORK and (excess > 10 * _ALL_THE_WORK or head.later < _CACHE_HIT):
        far = not 1 / _FAR < change < _FAR
        return [NoteCode.FIRST_CALL_WORKS(times=excess), *([changed] if far else [])], far
    for side, own, other in (("head", head, base), ("base", base, head)):
        if own.later * 10 < other.later < own.first * 3 and own.first * 3 > other.first:
            return [NoteCode.CACHED(side=side)], False
    if len(pairs) >= PAIRS_TO_CONFIRM and is_dearer(pairs):
        return [changed, NoteCode.FIRST_CALL_UNTIMED(seconds=head.first)], True
    return [], False
