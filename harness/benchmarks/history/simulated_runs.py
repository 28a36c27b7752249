"""Simulated runs, for the benchmarks of the history."""

import datetime
import hashlib

import numpy as np

from benchduet.history.records import Run
from benchduet.model import Machine, Side

SPEEDS = np.array([1.0, 0.82, 0.9, 0.55])
SHARES = np.array([0.55, 0.25, 0.15, 0.05])


def commit(index):
    return hashlib.sha1(str(index).encode()).hexdigest()


def side(index, machine=0):
    date = datetime.datetime(2024, 1, 1) + datetime.timedelta(hours=int(index))
    return Side(
        label=commit(index),
        commit=commit(index),
        committed=date.isoformat(),
        machine=Machine(cpu=f"Processor {machine}", cores=4, system="Linux", python="3.12.1"),
    )


def ids(count):
    return tuple(
        f"benchmarks/test_objectives_benchmarks.py::test_speed_{n:04}[reduce-overhead-backward]"
        for n in range(count)
    )


def _column(logarithms):
    return tuple(float(f"{value:.5g}") for value in np.exp(logarithms))


def plain_runs(levels, rng, *, machines=1, noise=0.02, odd=0.0):
    """`levels` is the true log time by run and benchmark; `odd` is the share of odd values."""
    count, width = levels.shape
    on = rng.choice(machines, count, p=SHARES[:machines] / SHARES[:machines].sum())
    speeds = np.log(SPEEDS)[:, None] + rng.normal(0, 0.05, (len(SPEEDS), width))
    times = np.log(1e-3) + levels + speeds[on] + rng.normal(0, noise, levels.shape)
    times += (rng.random(levels.shape) < odd) * rng.uniform(0.08, 0.6, levels.shape)
    names = ids(width)
    return [
        Run(store_version=1, device="cpu", head=side(n, on[n]), ids=names, seconds=_column(row))
        for n, row in enumerate(times)
    ]


def paired_run(levels, base, head, rng, *, noise=0.02):
    """`noise` is one pair's. As in a real run, a row that looks changed gets four fresh pairs."""
    width = levels.shape[1]
    ratios = levels[head] - levels[base] + rng.normal(0, noise, width)
    unsure = np.abs(ratios) > 0.03
    ratios[unsure] = (levels[head] - levels[base] + rng.normal(0, noise / 2, width))[unsure]
    errors = np.where(unsure, noise / 2, noise)
    moved = np.abs(ratios) > 0.049
    machine = rng.choice(len(SHARES), p=SHARES)
    return Run(
        store_version=1,
        device="cpu",
        head=side(head, machine),
        base=side(base, machine),
        ids=ids(width),
        seconds=_column(np.log(1e-3 * SPEEDS[machine]) + levels[head]),
        ratios=_column(ratios),
        lows=_column(ratios - 1.96 * errors),
        highs=_column(ratios + 1.96 * errors),
        verdicts=tuple(
            np.where(moved, np.where(ratios > 0, "worsened", "improved"), "unchanged").tolist()
        ),
        durations=(1.25,) * width,
    )
