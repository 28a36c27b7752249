"""What calls leave behind, measured in this process."""

import functools
import gc
import itertools
from collections import deque
from pathlib import Path

import pytest

from benchduet.worker.instruments import leaks
from benchduet.worker.instruments.leaks import Growth, leak
from benchduet.worker.instruments.memory import held_memory
from benchduet.worker.workload import Workload

SIZE = 10_000


@pytest.fixture(autouse=True)
def quickly(monkeypatch):
    """Only the number of calls ends a look, and collections pass over what pytest holds."""
    monkeypatch.setattr(leaks, "_SECONDS_TO_FILL", 0)
    gc.collect()
    gc.freeze()
    yield
    gc.unfreeze()


def leak_of(target):
    workload, calls = Workload(target), 20
    target()
    gc.collect()
    held = held_memory()
    for _ in range(calls):
        target()
    return leak(workload, Growth.of(workload, held, calls), str(Path(__file__).parent), True)


def test_a_leak_has_its_size_and_the_line_that_allocates_it():
    kept = []

    def step():
        bytearray(5 * SIZE)
        batch = bytearray(SIZE)
        kept.append(batch)

    found = leak_of(step)
    assert found.value == pytest.approx(SIZE, rel=0.05)
    largest = found.sources[0]
    assert (largest.file, largest.line) == ("test_leaks.py", step.__code__.co_firstlineno + 2)


def test_caches_that_fill_and_garbage_are_no_leak():
    numbers, recent, ring = itertools.count(), deque(maxlen=1000), [None] * 1000
    cached = functools.lru_cache(128)(lambda key: bytearray(SIZE))

    def step():
        number = next(numbers)
        cached(number)
        recent.append(bytearray(SIZE))
        ring[number % len(ring)] = bytearray(SIZE)
        cycle = [bytearray(SIZE)]
        cycle.append(cycle)

    assert leak_of(step).value == 0


def test_a_look_ends_before_a_large_leak_exhausts_memory(monkeypatch):
    monkeypatch.setattr(leaks, "_MOST_BYTES", 500 * SIZE)
    kept = []
    assert leak_of(lambda: kept.append(bytearray(10 * SIZE))).value > 9 * SIZE
    assert len(kept) < 60


def test_a_kept_loss_leaks_its_autograd_graph():
    torch = pytest.importorskip("torch")
    gc.freeze()
    weights, history = torch.ones(SIZE // 4, requires_grad=True), []
    assert leak_of(lambda: history.append(weights.exp().sum().item())).value == 0
    found = leak_of(lambda: history.append(weights.exp().sum()))
    assert found.value > SIZE and found.sources
