"""Costs that a warm call does not show, in one real run on a fake clock."""

import pytest

from benchduet.measure.import_time import _total
from benchduet.worker.messages import ImportTime
from projects import Project
from workloads import benchmarks, timed, verdicts

WORK = """
    import clock, tables
    plans, history = [], []

    def steady():
        clock.spend(1)

    def lazy():
        if not plans:
            plans.append(clock.spend(100 * {factor}))
        clock.spend(1)

    def leaks():
        keep(load())
        clock.spend(100)

    def keep(batch):
        history.append(batch if {factor} > 1 else None)

    def load():
        return allocate({factor})

    def allocate(_):
        return bytearray(40_000)

    def storage():
        clock.spend(100 * {factor})
        return bytearray(4_000_000 * {factor})
"""
WITH_FIXTURE = """
    @pytest.fixture
    def storage():
        return work.storage()

    def test_samples(benchmark, storage):
        benchmark(work.steady)
"""


def sources(factor):
    tables = f"import clock\nclock.spend({100 * factor})"
    return {"work.py": WORK.format(factor=factor), "tables.py": tables}


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("startup") / "project")
    suite = benchmarks("steady", "lazy", "leaks", extra=WITH_FIXTURE)
    project.commit(timed({**sources(1), "benchmarks/test_a.py": suite}))
    project.write(sources(10))
    return project.run()


def worsened(metrics):
    return {it["name"]: it for it in metrics or () if it["verdict"] == "worsened"}


def test_no_rows_own_verdict_changes_and_a_row_without_such_costs_shows_none(report):
    assert set(verdicts(report).values()) == {"unchanged"}
    row = report["rows"]["test_steady"]
    assert not row.get("metrics") and not worsened(row.get("startup"))


def test_a_slower_import_names_its_module_and_the_setting(report):
    found = worsened(report["startup"])["import time"]
    assert found["head"] - found["base"] == pytest.approx(0.9, abs=0.05)
    assert found["evidence"][0]["text"].startswith("The module `tables` (in `tables.py`) takes 1")
    assert any("`startup-gate = true`" in notice for notice in report["notices"])


def test_a_slower_first_call_names_its_function(report):
    row = report["rows"]["test_lazy"]
    (found,) = worsened(row["startup"]).values()
    assert (found["name"], found["head"]) == ("first call", pytest.approx(1.001))
    assert found["evidence"][0]["subject"] == "lazy"
    assert "first_call_untimed" in row["note_codes"]


def test_a_dearer_set_up_names_its_fixture(report):
    found = worsened(report["rows"]["test_samples"]["startup"])
    assert found["set-up memory"]["head"] == pytest.approx(40e6, rel=0.05)
    for name in ("set-up time", "set-up memory"):
        assert found[name]["evidence"][0]["text"].startswith("The fixture `storage` (at ")


def test_a_leak_is_a_finding_with_its_line_and_the_edited_functions_that_the_call_runs(report):
    found = worsened(report["rows"]["test_leaks"]["metrics"])["leaked memory"]
    assert (found["base"], found["head"]) == (0, pytest.approx(40_000, rel=0.05))
    allocation, caller, keeper = found["evidence"]
    assert "`work.py:24`" in allocation["text"]
    assert "in or under `load`" in caller["text"] and "`keep` may keep" in keeper["text"]
    assert [(it["line"], it["touched"]) for it in (caller, keeper)] == [(21, True), (18, True)]
    assert report["status"] == "warning"


def test_an_import_is_not_charged_for_a_shared_librarys_noise_or_for_a_new_benchmark():
    def module(name, seconds, root="shop", library=None):
        return ImportTime(name, seconds, root, "shop.py", library)

    base = [module("shop", 1), module("numpy", 2, library="numpy")]
    head = [
        module("shop", 1),
        module("numpy", 5, library="numpy"),
        module("pandas", 4, library="pandas"),
        module("extras", 8, root="extras"),
    ]
    assert (_total(base, head).value, _total(head, base).value) == (3, 7)
