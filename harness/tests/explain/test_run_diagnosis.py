"""Evidence and memory, through the real command."""

import json

import pytest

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


def test_a_slowdown_is_traced_to_its_line_without_importing_torch(project):
    suite = """
        import sys, lib
        def test_total(benchmark):
            benchmark(lib.total)
            if "torch" in sys.modules:
                open(MARK, "w").close()
        def test_other(benchmark):
            benchmark(lib.other)
    """
    mark = project.root.with_name("torch-was-imported")
    project.commit({"lib.py": LIBRARY, "test_lib.py": suite.replace("MARK", repr(str(mark)))})
    project.write({"lib.py": COPYING})

    report = project.run("test_lib.py", "--threshold", "50%")

    rows = report["rows"]
    assert report["command"][-2:] == ["--threshold", "50"]
    first = rows["test_total"]["evidence"][0]
    assert first["text"].startswith("`total` calls `deepcopy` 100 times, was 0.")
    assert (first["file"], first["line"], first["touched"]) == ("lib.py", 9, True)
    assert rows["test_other"]["evidence"] == []
    assert rows["test_other"]["memory"]["verdict"] == "unchanged"
    assert not mark.exists()


@pytest.mark.parametrize("failure", ["raise RuntimeError('profiled')", "os._exit(9)"])
def test_a_profile_that_fails_changes_no_verdict(project, failure):
    suite = f"""
        import os, traceback, lib
        def work():
            if any(frame.name == "profile_calls" for frame in traceback.extract_stack(limit=6)):
                {failure}
            return lib.total()
        def test_total(benchmark):
            benchmark(work)
    """
    project.commit({"lib.py": LIBRARY, "test_lib.py": suite})
    project.write({"lib.py": COPYING})

    row = project.run("test_lib.py")["rows"]["test_total"]

    assert row["verdict"] == "worsened"
    assert row["evidence"] == []
    assert "could not be profiled" in " ".join(row["notes"])


def test_a_profile_that_half_fails_keeps_its_evidence_and_says_so(project):
    suite = """
        import sys, lib
        def work():
            assert not sys.gettrace(), "traced"
            return lib.total()
        def test_total(benchmark):
            benchmark(work)
    """
    project.commit({"lib.py": LIBRARY, "test_lib.py": suite})
    project.write({"lib.py": COPYING})

    row = project.run("test_lib.py")["rows"]["test_total"]

    assert row["evidence"][0]["subject"] == "total"
    assert "traced" in row["notes"][row["note_codes"].index("part_of_profile")]


@pytest.mark.parametrize(
    ("part", "allocation", "subject"),
    [
        ("python", "bytes(SIZE << 20)", "work"),
        ("torch", "__import__('torch').empty(SIZE << 18)", "aten::empty"),
    ],
)
def test_memory_growth_alone_trips_the_gate(project, part, allocation, subject):
    if part == "torch":
        pytest.importorskip("torch")
    library = f"""
        import time
        def work():
            time.sleep(0.01)
            return len({allocation})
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
    assert row["memory"]["parts"][part] == pytest.approx([40 << 20, 50 << 20], rel=0.01)
    found = next(each for each in row["evidence"][:3] if each["subject"] == subject)
    assert "50 MiB" in found["text"]
