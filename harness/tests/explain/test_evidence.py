import random

import msgspec
import pytest

from benchduet.diff.changes import Diff
from benchduet.explain.evidence import explain
from benchduet.worker.profiling import places
from benchduet.worker.profiling.figures import Profile
from profiled import evidence_for, line_of, profile_of

PLAIN = """
    import copy

    ROWS = [{"a": [1, 2, 3]} for _ in range(100)]

    class Table:
        def total(self, rows):
            count = 0
            for row in rows:
                count += len(row)
            return count

    def work():
        return Table().total(ROWS)
"""
COPYING = "\n\n" + PLAIN.replace("len(row)", "len(copy.deepcopy(row))")


def test_a_new_call_is_traced_to_the_changed_line(tmp_path):
    first = evidence_for(tmp_path, PLAIN, COPYING, ratio=20)[0]
    assert first.text.startswith("`Table.total` calls `deepcopy` 100 times, was 0.")
    assert (first.file, first.line) == ("lib.py", line_of(COPYING, "deepcopy"))
    assert (first.touched, first.subject) == (True, "Table.total")
    assert (first.base, first.head, first.unit) == (0, 100, "calls")


def test_an_improvement_is_explained_too(tmp_path):
    first = evidence_for(tmp_path, COPYING, PLAIN, ratio=0.05)[0]
    assert first.text.startswith("`Table.total` calls `deepcopy` 0 times, was 100.")
    assert first.touched


def test_fewer_calls_do_not_explain_a_slowdown(tmp_path):
    evidence = evidence_for(tmp_path, COPYING, PLAIN, ratio=1.5)
    assert not any("deepcopy" in each.text for each in evidence)


def test_a_slower_loop_shows_as_own_time(tmp_path):
    head = PLAIN.replace("count = 0", "count = 0\n            for _ in range(90_000): count += 0")
    first = evidence_for(tmp_path, PLAIN, head, ratio=100)[0]
    assert (first.subject, first.unit, first.touched) == ("Table.total", "seconds", True)
    assert first.line == line_of(head, "90_000")
    assert first.base <= 1e-4 and first.head == pytest.approx(100 * 1e-4, rel=0.1)


def test_a_new_override_is_named_though_its_caller_is_as_it_was(tmp_path):
    base = """
        class Base:
            def check(self): pass
        class Strict(Base):
            pass
        def work():
            Strict().check()
    """
    head = base.replace("    pass\n", "    def check(self): sorted(range(50_000))\n")
    first = evidence_for(tmp_path, base, head, ratio=50)[0]
    assert first.text == "`Strict.check` is called 1 time, was 0, from `work`."
    assert first.touched


def test_a_decorator_does_not_hide_the_function_that_is_called(tmp_path):
    base = """
        def logged(function):
            def wrapper(): return function()
            return wrapper
        @logged
        def validate(): sorted(range(50_000))
        def work():
            pass
    """
    first = evidence_for(tmp_path, base, base.replace("pass", "validate()"), ratio=50)[0]
    assert first.text.startswith("`work` calls `validate` 1 time, was 0.")


def test_memory_growth_is_traced_to_the_innermost_function(tmp_path):
    base = """
        def load():
            return len(bytes(1 << 20))
        def work():
            return load()
    """
    (only,) = evidence_for(tmp_path, base, base.replace("1 << 20", "8 << 20"), ratio=1.0)
    assert only.text == "`load` needs 8 MiB of Python memory at its peak, was 1 MiB."
    assert (only.touched, only.line, only.unit) == (True, line_of(base, "bytes"), "bytes")


def test_a_profile_holds_no_absolute_path_and_nothing_of_the_probe(tmp_path):
    source = "import json, pytest\ndef work(): json.dumps([pytest.approx(1) == 1])"
    profile = profile_of(tmp_path / "side", source)
    files = {each.file for each in profile.functions.values()} - {None}
    assert {"lib.py", "json/encoder.py"} <= files
    assert any(file.startswith("_pytest/") for file in files)
    assert not any(file.startswith("/") or "probe" in file for file in files)
    assert str(tmp_path) not in repr(profile)


def test_an_environment_inside_the_checkout_is_not_the_project(tmp_path):
    file = tmp_path / ".venv/lib/python3.12/site-packages/numpy/core.py"
    assert places.locate(str(file), str(tmp_path)) == ("numpy/core.py", False)


def test_messages_lose_their_paths_and_addresses():
    message = "<Loss object at 0x7f12> in /home/me/rl/dqn.py:3, 0/1, see https://a.example/b/c"
    assert places.scrub(message) == "<Loss object> in dqn.py:3, 0/1, see https://a.example/b/c"


def test_older_pythons_get_qualified_names_from_the_source():
    class Outer:
        @staticmethod
        def method():
            return lambda: None

    for function in (Outer.method, Outer.method(), line_of):
        code = function.__code__
        name = places.name_in_source(code.co_filename, code.co_firstlineno, code.co_name)
        assert name == function.__qualname__


def function(name, calls=1, own=1e-4, callees=None, *, speed=lambda: 1):
    times = [own * speed() for _ in range(4)]
    record = {"name": name, "file": "lib.py", "line": 1, "project": True, "callees": callees or {}}
    return {name: {**record, "calls": [calls] * 4, "own": times, "total": times}}


def explained(base, head, ratio=1.2, sources=(b"", b"")):
    base, head = (msgspec.convert({"functions": {}} | side, Profile) for side in (base, head))
    return explain(base, head, Diff(lambda path: sources), ratio=ratio, seconds=1e-3)


@pytest.mark.parametrize("count", [1, 3, 40])
def test_a_machine_that_changes_speed_between_the_profiles_gives_no_cause(count):
    chance = random.Random(count)

    def profile():
        machine = chance.uniform(0.5, 2)

        def speed():
            return machine * chance.uniform(0.9, 1.1) * (5 if chance.random() < 0.1 else 1)

        parts = [function(f"f{n}", own=1e-3 / (n + 1), speed=speed) for n in range(count)]
        return {"functions": {key: record for part in parts for key, record in part.items()}}

    for _ in range(100):
        assert [each.kind for each in explained(profile(), profile())] == ["none"]


def test_a_call_too_cheap_to_matter_is_not_blamed():
    base = function("work", own=1e-3) | function("rest", own=1e-3)
    head = base | function("work", own=1e-3, callees={"len": [1, 1e-7]}) | function("len", own=1e-7)
    sources = (b"def work(): pass", b"def work(): len('')")
    (only,) = explained({"functions": base}, {"functions": head}, sources=sources)
    assert only.kind == "none"
    assert only.text.endswith("the diff changes `work`.")


def test_an_edited_function_is_named_when_its_part_grows_on_a_machine_that_sped_up():
    base = function("work", own=1e-3) | function("rest", own=1e-3)
    head = function("work", own=0.7e-3) | function("rest", own=0.5e-3)
    sources = (b"def work(): pass", b"def work(): 1 + 1")
    (only,) = explained({"functions": base}, {"functions": head}, sources=sources)
    assert only.touched
    assert only.text.endswith("its own code takes 58% of the time, was 50%.")


def spinning(seconds):
    """`work` calls `total`, which calls `spin`. The profiler makes all ten times as slow."""
    functions = function("spin", own=10 * seconds)
    for name, callee in (("total", "spin"), ("work", "total")):
        functions |= function(name, own=1e-9, callees={callee: [1, 10 * seconds]})
        functions[name]["total"] = [10 * seconds] * 4
    return {"functions": functions}


def test_the_edited_function_is_named_when_the_same_calls_take_longer():
    source = b"def work(): total(1)\ndef total(): spin(1)"
    sources = source, source.replace(b"1", b"2")
    (only,) = explained(spinning(1e-3), spinning(1.3e-3), ratio=1.3, sources=sources)
    assert only.text == (
        "`total` is changed by the diff, and takes 1.3 ms with what it calls, was 1 ms. "
        "The same calls take longer."
    )
    assert (only.touched, only.line) == (True, 2)


def test_with_no_edited_function_the_evidence_says_where_the_time_went():
    (only,) = explained(spinning(1e-3), spinning(0.8e-3), ratio=0.8)
    assert only.text == (
        "The same calls take less time. The own time of `spin` moved most, from 1 ms to 800 μs."
    )


def test_a_renamed_function_is_not_blamed():
    base = function("work", callees={"old": [1, 1e-3]}) | function("old", own=1e-3)
    head = function("work", callees={"new": [1, 1e-3]}) | function("new", own=1e-3)
    assert [each.kind for each in explained({"functions": base}, {"functions": head})] == ["none"]


def test_counts_that_vary_by_chance_are_not_blamed():
    base, head = function("retry", own=1e-3), function("retry", own=1e-3)
    base["retry"]["calls"], head["retry"]["calls"] = [8, 14, 9, 12], [15, 10, 16, 12]
    assert [each.kind for each in explained({"functions": base}, {"functions": head})] == ["none"]


def test_a_missing_profile_gives_no_evidence():
    assert explained({}, {"functions": function("work")}) == ()


def test_more_traffic_to_the_gpu_is_evidence():
    def profile(waits):
        traffic = {"synchronisations": [waits] * 4, "launches": [30] * 4}
        return {"functions": function("work"), "traffic": traffic}

    (only,) = explained(profile(0), profile(3))
    assert (only.kind, only.text) == ("cuda", "It makes 3 CUDA synchronisations, was 0.")
