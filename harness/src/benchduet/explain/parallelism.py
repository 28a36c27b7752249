"""Evidence from the cores that each side kept busy while it was timed."""

import math
from collections.abc import Sequence

from benchduet.explain.causes import time_moved
from benchduet.measure.traits import PARALLEL
from benchduet.model import Evidence, Row

# The change in cores is the cause if it accounts for this share of the log ratio. New serial work
# beside parallel work lowers the cores too, but accounts for less.
_MOST_OF_CHANGE = 0.7


def with_parallelism(row: Row, evidence: Sequence[Evidence]) -> tuple[Evidence, ...]:
    """With a loss or a gain of parallelism, if one goes the way that the row's time did."""
    if not (row.conditions and row.conditions.cores and row.ratio and time_moved(row)):
        return tuple(evidence)
    base, head = row.conditions.cores
    # Under one core a side waits, which says nothing of parallelism.
    lost, change = math.log(max(base, 1) / max(head, 1)), math.log(row.ratio)
    if abs(lost) < math.log(PARALLEL) or lost * change <= 0:
        return tuple(evidence)
    found = Evidence(
        text=f"Parallelism was {'lost' if lost > 0 else 'gained'}: "
        f"it used {base:.1f} cores, now {head:.1f}.",
        kind="parallelism",
        subject="parallelism",
        base=base,
        head=head,
        unit="cores",
    )
    others = [it for it in evidence if it.kind != "none"]
    return (found, *others) if lost / change > _MOST_OF_CHANGE else (*others, found)
