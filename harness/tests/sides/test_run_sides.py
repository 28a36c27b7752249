"""Each side measures its own code, with the right benchmarks, builds and dependencies."""

import json
import subprocess
from pathlib import PurePosixPath

import pytest

from benchduet.git import Repository
from benchduet.sides.building.snapshots import file_digests
from benchduet.sides.changes import describe_changes
from benchduet.sides.spec import resolve_side
from workloads import benchmarks, environment_with, notes, timed, verdicts, wheel, work

NATIVE = """
    import ctypes, pathlib, clock
    _native = ctypes.CDLL(str(pathlib.Path(__file__).with_name("native.so")))
    def a(): clock.spend(_native.cost())
"""
COMPILE = "cc -shared -fPIC -o pkg/native.so pkg/native.c"


def ratio(report):
    return report["rows"]["test_a"]["ratio"]


def test_the_working_tree_is_measured_as_it_is_and_left_as_it_was(project):
    project.commit(timed({"work.py": work(a=1), "benchmarks/test_a.py": benchmarks("a")}))
    project.write({"work.py": "from untracked import a", "untracked.py": work(a=2)})
    before = file_digests(project.root), file_digests(project.root / ".git")
    report = project.run(env={"PYTHONPATH": str(project.root)})
    assert (verdicts(report), ratio(report)) == ({"test_a": "worsened"}, pytest.approx(2))
    assert (file_digests(project.root), file_digests(project.root / ".git")) == before
    assert report["head"]["dirty"] and report["status"] == "warning"


def test_a_merge_base_leaves_out_what_main_did_since(project):
    fork = project.commit({"work.py": "1"})
    project.commit({"work.py": "9"})
    project.git("switch", "--quiet", "--create", "topic", fork)
    base, head = (resolve_side(it, project.root) for it in ("main...", "HEAD"))
    repository = Repository(project.root)
    (notice,) = describe_changes(repository, base, head, PurePosixPath(), False)
    assert base.commit == fork and "same commit" in notice.text


def test_an_installed_project_does_not_give_both_sides_the_same_code(project, tmp_path):
    """Each package is installed in another way. Only `copied` does not say where it is from."""
    packages = {"on_path": "one", "by_finder": "two", "recorded": "back/end", "copied": "lib"}
    suite = {f"benchmarks/test_{it}.py": benchmarks(it, module=it) for it in packages}

    def costing(cost):
        return {f"{home}/{it}/__init__.py": work(**{it: cost}) for it, home in packages.items()}

    project.commit(timed(costing(1) | suite))
    project.write(costing(2))
    finder = f"""
import importlib.util, sys
class Finder:
    def find_spec(self, name, path=None, target=None):
        file = {str(project.root / "two/by_finder/__init__.py")!r}
        return importlib.util.spec_from_file_location(name, file) if name == "by_finder" else None
sys.meta_path.append(Finder())
"""
    origin = {"url": project.root.as_uri(), "dir_info": {}}
    installed = {
        "on_path.pth": str(project.root / "one"),
        "by_finder.pth": "import __editable___by_finder",
        "__editable___by_finder.py": finder,
        "recorded/__init__.py": work(recorded=1),
        "recorded-1.dist-info/METADATA": "Name: recorded\nVersion: 1",
        "recorded-1.dist-info/RECORD": "recorded/__init__.py,,",
        "recorded-1.dist-info/direct_url.json": json.dumps(origin),
        "copied/__init__.py": work(copied=2),
    }
    python = environment_with(tmp_path / "venv", installed)
    done = project.benchduet("run", "--python", python)
    assert done.returncode == 2 and "copied" in done.stderr
    assert "not from its own copy" in done.stderr
    project.write({"pyproject.toml": '[tool.benchduet]\nenv = { PYTHONPATH = "lib" }'})
    rows = project.run("--python", python)["rows"]
    assert [rows[f"test_{it}"]["ratio"] for it in packages] == pytest.approx([2] * 4)


def test_pip_and_python_sides_replace_the_checkouts_package(project, tmp_path):
    project.commit(timed({"work.py": work(a=7), "benchmarks/test_a.py": benchmarks("a")}))
    other = environment_with(tmp_path / "venv", {"work.py": work(a=3)})
    sides = "--base", "pip:work==1.0", "--head", f"python:{other}"
    assert ratio(project.run(*sides, env=wheel(tmp_path, "1.0", 1))) == pytest.approx(3)
    (project.root / ".git").rename(project.root / "gone")
    # No index now: the cached install serves, and no repository is needed.
    assert ratio(project.run(*sides, env={"PIP_NO_INDEX": "1"})) == pytest.approx(3)


def test_the_install_setting_gives_each_side_its_dependencies(project, tmp_path):
    index = wheel(tmp_path, "1.0", 1) | wheel(tmp_path, "2.0", 2)
    project.commit(
        timed({"requirements.txt": "work==1.0", "benchmarks/test_a.py": benchmarks("a")})
    )
    project.write({"requirements.txt": "work==2.0"})
    project.write(
        {"pyproject.toml": '[tool.benchduet]\ninstall = "pip install -r requirements.txt"'}
    )
    report = project.run("benchmarks/test_a.py", env=index)
    assert ratio(report) == pytest.approx(2)
    assert [report[side]["packages"]["work"] for side in ("base", "head")] == ["1.0", "2.0"]


def native_project(project):
    files = {"pkg/__init__.py": NATIVE, "pkg/native.c": "int cost(void) { return 1; }"}
    suite = {"benchmarks/test_a.py": benchmarks("a", module="pkg"), ".gitignore": "*.so"}
    project.commit(timed(files | suite))


def test_the_users_extension_serves_both_sides_while_no_native_source_differs(project):
    native_project(project)
    subprocess.run(COMPILE, shell=True, cwd=project.root, check=True)
    assert ratio(project.run()) == pytest.approx(1)


def test_a_failed_build_exits_2_and_still_saves_a_report(project, tmp_path):
    native_project(project)
    project.write({"pyproject.toml": '[tool.benchduet]\nbuild = "echo no compiler; exit 7"'})
    done = project.benchduet("run", "--save", tmp_path / "r.json")
    assert done.returncode == 2 and "no compiler" in done.stderr
    report = json.loads((tmp_path / "r.json").read_text())
    assert report["status"] == "fail" and "exit code 7" in report["error"]


def edited_workload(project):
    project.commit(timed({"work.py": work(a=1, b=1), "benchmarks/test_a.py": benchmarks("a", "b")}))
    heavier = """
        from sizes import TIMES
        def test_a(benchmark): benchmark(lambda: [work.a() for _ in range(TIMES)])
    """
    suite = benchmarks("c", extra=heavier)
    head = {"work.py": work(a=1, c=1), "benchmarks/sizes.py": "TIMES = 2"}
    project.write({**head, "benchmarks/test_a.py": suite})


def test_an_edited_workload_runs_on_both_sides_with_its_new_helper(project):
    edited_workload(project)
    report = project.run()
    assert verdicts(report) == {"test_c": "new", "test_a": "unchanged", "test_b": "removed"}
    assert report["rows"]["test_a"]["base"]["mean"] == pytest.approx(0.002)
    assert "benchmarks/test_a.py" in report["notices"][0]
    assert "--benchmarks-from each" in report["notices"][0]


def test_an_edited_helper_stays_each_sides_own_and_is_named(project):
    suite = benchmarks("a", module="shapes")
    project.commit(timed({"benchmarks/shapes.py": work(a=1), "benchmarks/test_a.py": suite}))
    project.write({"benchmarks/shapes.py": work(a=2)})
    report = project.run()
    assert ratio(report) == pytest.approx(2)
    assert "own version of `benchmarks/shapes.py`" in report["notices"][0]


@pytest.mark.parametrize(("whose", "expected"), [("each", 2), ("base", 1)])
def test_the_benchmarks_can_come_from_each_side_or_the_base(project, whose, expected):
    edited_workload(project)
    report = project.run("--benchmarks-from", whose)
    assert ratio(report) == pytest.approx(expected)
    assert verdicts(report)["test_c"] == "new"


@pytest.mark.parametrize("file", ["test_a.py", "conftest.py"])
def test_an_import_that_only_the_head_has_leaves_the_old_rows_compared(project, file):
    project.commit(timed({"work.py": work(a=1), "benchmarks/test_a.py": benchmarks("a")}))
    project.write({"work.py": work(a=2, b=1), "benchmarks/test_a.py": benchmarks("a", "b")})
    with (project.root / "benchmarks" / file).open("a") as module:
        module.write("from work import b\n")
    report = project.run()
    assert verdicts(report) == {"test_a": "worsened", "test_b": "new"}
    assert "base" in notes(report, "test_b")
    assert f"cannot import the head's `benchmarks/{file}`" in " ".join(report["notices"])


def test_on_a_pull_request_a_change_cannot_accept_its_own_regression(project):
    project.commit(timed({"work.py": work(a=1), "benchmarks/test_a.py": benchmarks("a")}))
    excuse = '[[tool.benchduet.accept]]\nmatch = "test_a"\nreason = "Checks its input"'
    project.write({"work.py": work(a=2), "pyproject.toml": excuse})
    gate, event = ("run", "--fail-on-regression"), {"GITHUB_EVENT_NAME": "pull_request"}
    refused = project.benchduet(*gate, env=event)
    assert refused.returncode == 1 and "changes the settings" in refused.stdout
    assert project.benchduet(*gate, "--settings-from", "head", env=event).returncode == 0


def test_each_side_writes_to_its_own_copy_of_a_suite_outside_the_repository(project, tmp_path):
    suite = """
        import pathlib, clock, work

        def test_a(benchmark):
            beside, above = pathlib.Path(__file__).with_name("cost"), pathlib.Path("../cost")
            for file in (beside, above):
                if not (file.exists() and file.read_text()):
                    file.write_text(str(work.COST))
            benchmark(clock.spend, int(beside.read_text()) * int(above.read_text()))
    """
    files = timed({"work.py": "COST = 1"})
    outside = {"../suite/conftest.py": files.pop("benchmarks/conftest.py"), "../cost": ""}
    project.commit({**files, **outside, "../suite/test_a.py": suite})
    (tmp_path / "suite/cost").symlink_to(tmp_path / "cost")
    project.write({"work.py": "COST = 3"})
    assert ratio(project.run(tmp_path / "suite")) == pytest.approx(9)
    assert (tmp_path / "cost").read_text() == ""


def test_a_module_that_the_base_cannot_import_is_not_ok(project):
    suite = {
        "benchmarks/test_a.py": benchmarks("a"),
        "benchmarks/test_b.py": benchmarks("b", module="more"),
    }
    project.commit(timed({"work.py": work(a=1), "more.py": "import absent", **suite}))
    project.write({"more.py": work(b=1)})
    report = project.run()
    assert verdicts(report) == {"test_a": "unchanged", "test_b": "new"}
    assert report["status"] == "inconclusive" and "test_b.py" in report["notices"][0]
