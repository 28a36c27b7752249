"""Evidence and memory, through the real command."""

import json

import pytest

from workloads import timed

LIBRARY = """\
    import copy

    ROWS = [{"a": [1, 2, 3]} for _ in range(100)]


    def total():
        count = 0
        for row in ROWS:
            count += len(row)
        return count


    def other():
        return sum(range(2000))
"""
COPYING = LIBRARY.replace("len(row)", "len(copy.deepcopy(row))")


SUITE = """
    import os, sys, traceback, lib

    def is_profiled():
        return any(frame.name == "profile_calls" for frame in traceback.extract_stack(limit=7))

    def test_total(benchmark):
        benchmark(lib.total)
        assert "torch" not in sys.modules

    def test_other(benchmark):
        benchmark(lib.other)

    def test_raises(benchmark):
        benchmark(lambda: 1 / 0 if is_profiled() else lib.total())

    def test_exits(benchmark):
        benchmark(lambda: os._exit(9) if is_profiled() else lib.total())

    def test_half(benchmark):
        def work():
            assert not sys.gettrace(), "traced"
            return lib.total()
        benchmark(work)
"""


def test_a_slowdown_is_traced_to_its_line_and_a_failed_profile_changes_no_verdict(project):
    project.commit({"lib.py": LIBRARY, "test_lib.py": SUITE})
    project.write({"lib.py": COPYING})

    report = project.run("test_lib.py", "--threshold", "50%")

    rows = report["rows"]
    assert report["command"][-2:] == ["--threshold", "50"]
    first = rows["test_total"]["evidence"][0]
    assert first["text"].startswith("`total` calls `deepcopy` 100 times, was 0.")
    assert (first["file"], first["line"], first["touched"]) == ("lib.py", 9, True)
    assert rows["test_other"]["evidence"] == []
    assert rows["test_other"]["memory"]["verdict"] == "unchanged"
    for row in (rows["test_raises"], rows["test_exits"]):
        assert (row["verdict"], row["evidence"]) == ("worsened", [])
        assert "no_profile" in row["note_codes"]
    half = rows["test_half"]
    assert half["evidence"][0]["subject"] == "total"
    assert "traced" in half["notes"][half["note_codes"].index("part_of_profile")]


def test_memory_growth_alone_trips_the_gate(project):
    library = """
        import time
        def work():
            time.sleep(0.01)
            return len(bytes(SIZE << 20))
    """
    suite = "import lib\ndef test_work(benchmark):\n    lib.work()\n    benchmark(lib.work)"
    project.commit({"lib.py": library.replace("SIZE", "40"), "test_lib.py": suite})
    project.write({"lib.py": library.replace("SIZE", "50")})

    done = project.benchduet(
        "run", "test_lib.py", "--threshold", "90", "--format", "json", "--fail-on-regression"
    )

    assert done.returncode == 1, done.stderr
    (row,) = json.loads(done.stdout)["benchmarks"]
    assert row["verdict"] != "worsened"
    assert row["memory"]["verdict"] == "worsened"
    assert row["memory"]["parts"]["python"] == pytest.approx([40 << 20, 50 << 20], rel=0.01)
    found = next(each for each in row["evidence"][:3] if each["subject"] == "work")
    assert "50 MiB" in found["text"]


def test_a_slow_row_quotes_a_quicker_variant_that_moved_alike(project):
    library = """
        import clock
        def total(size):
            for _ in range({times}):
                clock.spend(size)
    """
    suite = """
        import lib, pytest
        @pytest.mark.parametrize("size", [10, 1000, 2000])
        def test_total(benchmark, size):
            benchmark(lib.total, size)
    """
    project.commit(timed({"lib.py": library.format(times=1), "benchmarks/test_a.py": suite}))
    project.write({"lib.py": library.format(times="30 if size == 2000 else 5")})
    quick, alike, further = project.run(env={"BENCHDUET_PY_SPY": ""})["benchmarks"]
    said = quick["evidence"][0]["text"]
    assert "`spend` 5 times" in said
    assert alike["evidence"][0]["text"] == f"In `test_total[10]`, {said}"
    assert (alike["profile"], alike["flame"]) == (quick["profile"], None)
    assert further["evidence"][0]["text"].startswith("`total` calls `spend` 30 times")
