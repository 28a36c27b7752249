"""Made-up pairs of processes whose true ratio is known, and the recorded ones."""

import itertools
import math
import random
import runpy
from pathlib import Path
from types import SimpleNamespace

from benchduet.model import PairTiming

replay = SimpleNamespace(**runpy.run_path(str(Path(__file__).parents[2] / "benchmarks/replay.py")))


def pairs(ratio=1.0, *, seed=0, noise=0.01, jitter=0.02, slices=12, calls=10, shape=None):
    """Endless pairs. `shape(side, pair, slice)` multiplies one slice's time."""
    random_ = random.Random(seed)

    def times(side, number, level):
        level *= math.exp(noise(random_) if callable(noise) else random_.gauss(0, noise))
        return tuple(
            level * math.exp(random_.gauss(0, jitter)) * (shape(side, number, i) if shape else 1)
            for i in range(slices)
        )

    for number in itertools.count():
        base, head = times("base", number, 1e-4), times("head", number, 1e-4 * ratio)
        yield PairTiming(calls=calls, base=base, head=head)


def take(count, *args, **kwargs):
    return list(itertools.islice(pairs(*args, **kwargs), count))


def settle(ratio=1.0, *, benchmarks=150, threshold=5, **options):
    return replay.settle_suite([pairs(ratio, **options)], benchmarks, threshold)[0]


def settle_many(count, ratio=1.0, *, benchmarks=150, threshold=5, known=None, **options):
    """As many rows, in runs of `benchmarks`. A list for `noise` is dealt out to them in turn."""
    noises = options.pop("noise", 0.01)
    noises = itertools.cycle(noises if isinstance(noises, list) else [noises])
    streams = [pairs(ratio, seed=seed, noise=next(noises), **options) for seed in range(count)]
    suites = (streams[start : start + benchmarks] for start in range(0, count, benchmarks))
    runs = [replay.settle_suite(suite, benchmarks, threshold, **(known or {})) for suite in suites]
    return replay.Runs(ratio, runs)
