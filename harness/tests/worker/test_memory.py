import gc
import tracemalloc
from contextlib import contextmanager, nullcontext

import pytest

from benchduet.judge.peaks import judge_memory
from benchduet.model import Verdict
from benchduet.worker.instruments.memory import peak_memory

MIB = 1 << 20


def peaks_of(function):
    return peak_memory(lambda: nullcontext(function))[0].parts


def judged(*pairs):
    readings = [({"python": int(b * MIB)}, {"python": int(h * MIB)}) for b, h in pairs]
    return judge_memory(readings)


def test_the_peak_counts_what_the_call_freed_again():
    peak = peaks_of(lambda: len(bytearray(5 * MIB)))["python"]
    assert peak == pytest.approx(5 * MIB, rel=0.01)


def test_set_up_and_teardown_are_not_counted():
    @contextmanager
    def prepared():
        data = bytearray(9 * MIB)
        yield lambda: len(data)
        bytearray(9 * MIB)

    assert peak_memory(prepared)[0].parts["python"] < 10_000


def test_the_peak_does_not_depend_on_when_the_collector_last_ran():
    def litter():
        for _ in range(400):
            cycle = [bytearray(20_000)]
            cycle.append(cycle)

    peaks = []
    for earlier in range(0, 700, 100):
        gc.collect(0)
        kept = [[] for _ in range(earlier)]
        peaks.append(peaks_of(litter)["python"])
        del kept
    assert max(peaks) < min(peaks) * 1.02


def test_a_call_that_raises_leaves_no_tracing_behind():
    thresholds = gc.get_threshold()
    with pytest.raises(ZeroDivisionError):
        peaks_of(lambda: 1 / 0)
    assert not tracemalloc.is_tracing()
    assert gc.get_threshold() == thresholds


def test_a_suite_that_traces_allocations_itself_keeps_its_trace():
    tracemalloc.start()
    try:
        held = bytearray(8 * MIB)
        assert peaks_of(lambda: bytearray(MIB))["python"] == pytest.approx(MIB, rel=0.02)
        assert tracemalloc.get_traced_memory()[0] >= len(held)
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("pairs", "verdict"),
    [
        ([(20, 20)], Verdict.UNCHANGED),
        ([(100, 109)] * 2, Verdict.UNCHANGED),
        ([(0.1, 1.0)] * 2, Verdict.UNCHANGED),
        ([(20, 23)], Verdict.INCONCLUSIVE),
        ([(20, 23)] * 2, Verdict.WORSENED),
        ([(0, 2)] * 2, Verdict.WORSENED),
        ([(23, 20)] * 2, Verdict.IMPROVED),
        ([(20, 40), (20, 20)], Verdict.INCONCLUSIVE),
        ([(20, 40), (40, 80)], Verdict.INCONCLUSIVE),
    ],
)
def test_a_finding_is_over_a_tenth_and_a_mebibyte_and_repeats(pairs, verdict):
    assert judged(*pairs).verdict is verdict


def test_growth_that_was_never_confirmed_is_no_finding():
    assert judged((20, 40)).verdict is Verdict.INCONCLUSIVE


def test_memory_that_moves_between_allocators_has_not_grown():
    pair = ({"python": 8 * MIB, "torch": 0, "cuda": 0}, {"python": 0, "torch": 8 * MIB, "cuda": 0})
    memory = judge_memory([pair, pair])
    assert memory.verdict is Verdict.UNCHANGED
    assert memory.parts == {"python": (8 * MIB, 0), "torch": (0, 8 * MIB)}


def test_an_allocator_that_one_side_could_not_read_is_left_out():
    pair = ({"python": 5}, {"python": 5, "torch": 8 * MIB})
    assert judge_memory([pair, pair]).head == 5


def test_no_readings_give_no_figure():
    assert judge_memory([]) is None
    assert judge_memory([({}, {"python": 1})]) is None
