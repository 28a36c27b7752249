"""Divides a suite among machines. Each works out the same division by itself."""

import hashlib
import json
import math
import statistics
from collections.abc import Mapping, Sequence

from benchduet.errors import BenchduetError
from benchduet.model import Shard


def split(
    ids: Sequence[str], index: int, count: int, durations: Mapping[str, float]
) -> tuple[list[str], Shard]:
    """The share of shard `index` (from 1), in the order of `ids`, on which it does not depend."""
    if not 1 <= index <= count:
        raise BenchduetError(f"--shard: there is no shard {index} of {count}. Count from 1.")
    known = {id: durations[id] for id in ids if 0 < durations.get(id, 0) < math.inf}
    usual = statistics.median(known.values()) if known else 1.0
    costs = {id: known.get(id, usual) for id in ids}

    # Longest first, each to the lightest shard: within 4/3 of the best division (Graham, 1969).
    loads = [0.0] * min(count, len(costs))
    owners = {}
    for id in sorted(costs, key=lambda id: (-costs[id], id)):
        lightest = loads.index(min(loads))
        loads[lightest] += costs[id]
        owners[id] = lightest + 1

    digest = hashlib.sha256(json.dumps([count, sorted(owners.items())]).encode()).hexdigest()
    shard = Shard(index=index, count=count, total=len(owners), split=digest[:16])
    return [id for id in costs if owners[id] == index], shard
