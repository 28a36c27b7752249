"""`--affected` and `--shard` through the real command."""

import json

import pytest

from projects import Project
from recording import edit
from workloads import environment_with

FILES = {
    "README.md": "Sums.\n",
    "sums.py": """
        def small():
            return sum(range(200))

        def large():
            return sum(range(2000))
    """,
    "bench/test_sums.py": """
        import sums

        def test_small(benchmark):
            benchmark(sums.small)

        def test_large(benchmark):
            benchmark(sums.large)
    """,
}
# So wide that one or two pairs decide a row, on a loaded machine too.
RUN = ("bench", "--threshold", "100")


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("cost") / "project")
    project.commit(FILES)
    project.run(*RUN, "--save", "main.json")
    assert project.benchduet("history", "add", "main.json").returncode == 0
    return project


@pytest.fixture
def sums(stored):
    yield stored
    stored.git("checkout", "--quiet", ".")


def test_affected_finds_the_slowdown_and_skips_the_rest(sums):
    edit(sums, "sums.py", "range(200)", "range(20_000)")
    rows = sums.run(*RUN, "--affected")["rows"]
    assert rows["test_small"]["verdict"] == "worsened"
    assert rows["test_large"]["verdict"] == "skipped"
    assert "reaches no code" in rows["test_large"]["notes"][0]


def test_a_change_to_the_readme_measures_nothing_and_is_ok(sums):
    edit(sums, "README.md", "", "More.")
    report = sums.run(*RUN, "--affected")
    assert report["status"] == "ok"
    assert [row["verdict"] for row in report["benchmarks"]] == ["skipped", "skipped"]


def test_shards_merge_into_the_whole_suite_and_one_alone_is_not_ok(sums, tmp_path):
    files = [tmp_path / "1.json", tmp_path / "2.json"]
    for index, file in enumerate(files, 1):
        assert len(sums.run(*RUN, "--shard", f"{index}/2", "--save", file)["rows"]) == 1
    whole = json.loads(sums.benchduet("report", *files, "--format", "json").stdout)
    assert {row["name"] for row in whole["benchmarks"]} == {"test_small", "test_large"}
    assert not any("missing" in notice for notice in whole["notices"])
    alone = json.loads(sums.benchduet("report", files[0], "--format", "json").stdout)
    assert alone["status"] == "inconclusive"
    assert "Shard 2 of 2 is missing" in alone["notices"][0]


ELSEWHERE = """
    import subprocess, sys, threading, sums

    def test_thread(benchmark):
        benchmark(lambda: (thread := threading.Thread(target=sums.small)).start() or thread.join())

    def test_child(benchmark):
        benchmark(subprocess.run, [sys.executable, "-c", "import sums; sums.large()"], check=True)
"""


def test_a_second_local_run_knows_what_threads_and_children_ran(project, tmp_path):
    project.commit({**FILES, "bench/test_sums.py": ELSEWHERE})
    unused = {"other-1.dist-info/METADATA": "Name: other\nVersion: 1"}
    python = environment_with(tmp_path / "venv", unused)
    project.run(*RUN, "--python", python)
    next(python.parents[1].rglob("METADATA")).write_text("Name: other\nVersion: 2")
    edit(project, "sums.py", "range(200)", "range(201)")
    rows = project.run(*RUN, "--python", python, "--affected")["rows"]
    assert {name: row["unaffected"] for name, row in rows.items()} == {
        "test_thread": False,
        "test_child": True,
    }
