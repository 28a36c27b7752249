"""Whether peak memory changed, from the readings of each pair of processes."""

from collections.abc import Mapping, Sequence

from benchduet.model import FINDINGS, Memory, Verdict

# A peak has changed if it differs by both of these. Allocators round, and small buffers vary.
MIN_RATIO = 1.10
MIN_BYTES = 1 << 20
MOST_PAIRS = 4
"""Readings that still disagree after so many pairs are left inconclusive."""
_PAIRS_TO_CONFIRM = 2


def judge_memory(pairs: Sequence[tuple[Mapping[str, int], Mapping[str, int]]]) -> Memory | None:
    """`pairs` holds the base's and the head's peak bytes by allocator.

    A change is a finding when every pair shows it, and at least two do. There is none when the
    sides' lowest readings are alike, and their highest too.
    """
    pairs = [(base, head) for base, head in pairs if base and head]
    readings = [reading for pair in pairs for reading in pair]
    # An allocator that one process could not read would look like a change.
    names = [name for name in (readings or [{}])[0] if all(name in each for each in readings)]
    if not names:
        return None
    bases, heads = (
        sorted((tuple(reading[name] for name in names) for reading in side), key=sum)
        for side in zip(*pairs, strict=True)
    )
    verdict = _verdict([*map(sum, bases)], [*map(sum, heads)])
    # Where the pairs disagree, the highest readings are the ones to see.
    shown = (len(pairs) - 1) // 2 if verdict in FINDINGS else -1
    base, head = bases[shown], heads[shown]
    parts = {name: (b, h) for name, b, h in zip(names, base, head, strict=True) if b or h}
    return Memory(base=sum(base), head=sum(head), verdict=verdict, parts=parts)


def _verdict(bases: Sequence[int], heads: Sequence[int]) -> Verdict:
    """Each side's readings are in rising order."""
    confirmed = len(bases) >= _PAIRS_TO_CONFIRM
    if confirmed and exceeds(heads[0], bases[-1]):
        return Verdict.WORSENED
    if confirmed and exceeds(bases[0], heads[-1]):
        return Verdict.IMPROVED
    ends = (bases[0], heads[0]), (bases[-1], heads[-1])
    differ = any(exceeds(max(end), min(end)) for end in ends)
    return Verdict.INCONCLUSIVE if differ else Verdict.UNCHANGED


def exceeds(larger: float, smaller: float) -> bool:
    return larger > smaller * MIN_RATIO and larger - smaller > MIN_BYTES
