"""Long calls take turns inside the call, unless that would mismeasure them."""

import pytest

from benchduet.measure.trials.time_slicing import can_weave, running_time, stood_still
from benchduet.worker.messages import Slice


def turn(base, head):
    """Each side's seconds, and how much of a core it used."""
    sides = {"base": base, "head": head}
    return {role: Slice(s, s, cpu=s * load) for role, (s, load) in sides.items()}


@pytest.mark.parametrize(
    ("base", "head", "expected"),
    [
        ((2, 1), (3, 0.99), True),
        ((2, 1.6), (2, 1.62), True),
        ((0.01, 1), (0.01, 1), False),
        ((2, 0), (2, 0), False),
        ((2, 1), (2.2, 0.91), False),
        ((2, 1.6), (2.2, 1.45), False),
    ],
    ids=["computes", "children", "quick", "sleeps", "new-sleep", "new-sleep-beside-children"],
)
def test_only_long_calls_that_compute_all_along_are_woven(base, head, expected):
    assert can_weave(turn(base, head)) is expected


def test_a_call_that_spins_until_a_time_of_day_is_found_out():
    plain = turn((2, 1), (2, 1))
    assert stood_still(turn((1.9, 1), (2.1, 1)), plain)
    assert not stood_still(turn((1, 1), (1, 1)), plain)


def test_only_the_timed_part_of_the_windows_counts():
    assert running_time((1.5, 6.25), [(0, 1), (1, 2), (4, 5), (6, 7)]) == 1.75


def test_a_long_call_with_five_times_the_work_reads_as_slower(project):
    suite = """
        import time, work
        def test_long(benchmark):
            benchmark.pedantic(work.compute, setup=lambda: work.spin(0.05))
    """
    work = """
        import time
        def spin(seconds):
            end = time.thread_time() + seconds
            while time.thread_time() < end:
                pass
        def compute(): spin({})
    """
    project.commit({"work.py": work.format(0.26), "test_long.py": suite})
    project.write({"work.py": work.format(1.3)})
    row = project.run("--budget", "25s")["rows"]["test_long"]
    assert row["ratio"] > 2 and row["verdict"] != "unchanged"
