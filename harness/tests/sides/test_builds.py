"""A build is reused only where all is the same, and the cache holds only what it made."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from benchduet.config import load_settings
from benchduet.errors import SideError
from benchduet.git import Repository
from benchduet.sides.budget import Budget
from benchduet.sides.bytecode import carried_bytecode
from benchduet.sides.cache import Cache
from benchduet.sides.changes import check_ignored
from benchduet.sides.environments.interpreters import inspect_python
from benchduet.sides.prepare import Preparation
from benchduet.sides.progress import Progress
from benchduet.sides.spec import resolve_side
from benchduet.sides.suites import Scope, find_suite
from workloads import environment_with

SECRET = "madeup-51c0ffee7ab1e5"


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    return inspect_python(str(environment_with(tmp_path_factory.mktemp("venv"), {})))


@pytest.fixture
def prepare(project, tmp_path, python, monkeypatch):
    """Prepares `HEAD` and the working tree in a new folder, as a run would."""
    monkeypatch.setenv("BENCHDUET_CACHE", str(project.cache))
    monkeypatch.setenv("CCACHE_DIR", str(tmp_path / "ccache"))

    def prepared():
        scope, repository = Scope(directory=project.root), Repository(project.root)
        specs = {
            "base": resolve_side("HEAD", project.root),
            "head": resolve_side(".", project.root),
        }
        settings, cache = load_settings(project.root), Cache()
        result = Preparation(
            scope=scope,
            settings=settings,
            suite=find_suite(scope, settings, repository, *specs.values()),
            repository=repository,
            python=python,
            folder=Path(tempfile.mkdtemp(dir=tmp_path)),
            cache=cache,
            budget=Budget(None),
            progress=Progress(),
        ).prepare(specs)
        cache.close()
        return result

    return prepared


def built_by(project, script, key="build", more="", **files):
    """Returns a function that says how often the script has run."""
    log = project.root.with_name("builds")
    settings = f'[tool.benchduet]\n{key} = "echo >> {log}; sh make.sh"\n{more}'
    project.commit({"pyproject.toml": settings, "make.sh": script, **files})
    return lambda: len(log.read_text())


def holders(project):
    files = (file for file in project.cache.rglob("*") if file.is_file())
    return [file.name for file in files if SECRET.encode() in file.read_bytes()]


def test_a_build_is_reused_until_a_file_a_variable_or_a_tool_differs(
    project, prepare, tmp_path, monkeypatch
):
    tool = tmp_path / "tools/generate"
    project.write({"../tools/generate": "echo 1"})
    monkeypatch.setenv("PATH", str(tool.parent), prepend=":")
    runs = built_by(project, "true")
    changes = [
        (lambda: None, 1),
        (lambda: monkeypatch.setenv("GITHUB_RUN_ID", "2"), 1),
        (lambda: monkeypatch.setenv("ANY_FLAGS", "-O0"), 2),
        (lambda: tool.write_text("echo 2"), 3),
        (lambda: project.write({"docs/notes.md": ""}), 4),
    ]
    for change, expected in changes:
        change()
        prepare()
        assert runs() == expected


def test_a_reused_build_points_into_the_side_that_has_it(project, prepare):
    script = "mkdir made; pwd > made/home; ln -s $PWD/a made/link; cp a made/copy; rm b"
    runs = built_by(project, script, a=SECRET, b="")
    for side in prepare().sides.values():
        assert side.read("made/home").decode().strip() == str(side.tree)
        assert (side.tree / "made/link").resolve() == side.tree / "a"
        assert side.read("made/copy").decode() == SECRET and side.read("b") is None
    assert runs() == 1 and not holders(project)


@pytest.mark.parametrize("key", ["build", "install"])
@pytest.mark.parametrize("script", ["true", "sed s/^/-/ .env > made", "echo $SHOP_TOKEN > made"])
def test_no_secret_reaches_the_cache(project, prepare, monkeypatch, key, script):
    monkeypatch.setenv("SHOP_TOKEN", SECRET if "TOKEN" in script else "")
    monkeypatch.setattr("benchduet.sides.building.builds.make_overlay", bare_environment)
    project.write({".gitignore": ".env", ".env": SECRET})
    runs = built_by(project, script, key)
    head = prepare().sides["head"]
    assert script == "true" or SECRET.encode() in head.read("made")
    assert not holders(project) and runs() == (1 if script == "true" else 2)


def bare_environment(parent, folder, budget):
    """Without pip, which takes seconds to install."""
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    return inspect_python(str(folder / "bin/python"))


def test_the_bytecode_of_an_ignored_module_is_not_kept(project, prepare):
    project.commit({".gitignore": "local.py", "local.py": f"KEY = {SECRET!r}", "own.py": ""})
    sides, file = prepare().sides, project.cache / "bytecode"
    with carried_bytecode(file, sides.values()):
        subprocess.run([sys.executable, "-m", "compileall", "-q", sides["head"].tree], check=True)
    assert b"own" in file.read_bytes() and not holders(project)


def test_a_build_starts_without_the_checkouts_outputs_and_with_its_data(project, prepare):
    files = {".gitignore": "table\nsamples/", "pkg/__init__.py": "", "samples/a": "new"}
    built_by(
        project, "test -e pkg/table || cp samples/a pkg/table", **files, **{"pkg/table": "old"}
    )
    assert [side.read("pkg/table") for side in prepare().sides.values()] == [b"new", b"new"]


@pytest.mark.skipif(not shutil.which("ccache"), reason="needs ccache")
def test_one_sides_objects_serve_the_other(project, prepare):
    built_by(project, "cc -g -c $PWD/a.c", **{"a.c": "int a;"})
    project.write({"a.py": ""})
    prepare()
    counts = subprocess.check_output(["ccache", "--print-stats"], text=True)
    assert "\ncache_miss\t1\n" in f"\n{counts}" and "_cache_hit\t1\n" in counts


CART = "SIZE = 1\ndef total(): return 1\ndef index(): return 1\n"
TOTAL_EDITED = {"cart.py": CART.replace("total(): return 1", "total(): return 2")}


@pytest.mark.parametrize(
    ("used", "change", "unmeasured"),
    [
        (None, {"generate.py": "2"}, []),
        ("samples/a.csv", {"README.md": "Prose."}, []),
        ("samples/a.csv", {"generate.py": "2"}, [True]),
        ("samples/a.csv", TOTAL_EDITED, [True]),
        ("pkg/table.json", TOTAL_EDITED, [True]),
        ("pkg/input.json", {"generate.py": "2"}, []),
        ("pkg/_version.py", {"generate.py": "2"}, []),
    ],
)
def test_an_ignored_file_that_may_hide_the_change_is_unmeasured_once_it_is_used(
    project, prepare, used, change, unmeasured
):
    ignored = ["pkg/table.json", "pkg/input.json", "pkg/_version.py", "samples/a.csv"]
    files = dict.fromkeys([*ignored, "pkg/__init__.py", "generate.py"], "1")
    files[".gitignore"] = "\n".join(ignored)
    files["pyproject.toml"] = '[tool.benchduet]\ndata = "pkg/input.*"'
    project.commit({**files, "cart.py": CART})
    project.write(change)
    sides = prepare().sides
    assert not used or sides["base"].read(used)
    notices = check_ignored(Repository(project.root), sides)
    assert [notice.unmeasured for notice in notices] == unmeasured


def test_an_ignored_file_that_only_the_build_read_may_hide_the_change_too(project, prepare):
    built_by(project, "cat table > made", **{".gitignore": "table", "table": "1", "generate": "1"})
    project.write({"generate": "2"})
    (notice,) = check_ignored(Repository(project.root), prepare().sides)
    assert notice.unmeasured and "`table`" in notice.text


@pytest.mark.parametrize("source", ["pkg/fast.c", "pkg/fast.py"])
def test_the_checkouts_extension_is_refused_once_its_source_differs(project, prepare, source):
    project.commit({".gitignore": "*.so", "pkg/fast.abi3.so": "built", source: "1"})
    project.write({source: "2"})
    sides = prepare().sides
    assert sides["base"].read("pkg/fast.abi3.so")
    with pytest.raises(SideError, match=f"`{source}` differs.*`build`"):
        check_ignored(Repository(project.root), sides)


def test_a_failed_build_of_unchanged_sources_is_unmeasured_with_its_error(project, prepare):
    system = '[build-system]\nrequires=[]\nbuild-backend="own"\nbackend-path=["."]'
    fails = "def build_wheel(*_): raise SystemExit('a.c:1: error: no basket')"
    project.commit({"pyproject.toml": system, "own.py": fails, "a.c": ""})
    project.write({"a.py": ""})
    (notice,) = prepare().notices
    assert notice.unmeasured and "without a build" in notice.text and "no basket" in notice.text


def test_a_changed_program_that_nothing_built_is_unmeasured(project, prepare):
    project.commit({"tool.c": "1"})
    project.write({"tool.c": "2"})
    (notice,) = prepare().notices
    assert notice.unmeasured and "tool.c" in notice.text


def test_a_folder_of_the_checkout_on_the_path_is_the_sides_own(project, prepare, monkeypatch):
    project.commit({"bin/tool": ""})
    (project.root / "bin/tool").chmod(0o755)
    monkeypatch.setenv("PATH", str(project.root / "bin"), prepend=":")
    head = prepare().sides["head"]
    assert shutil.which("tool", path=head.env["PATH"]) == str(head.tree / "bin/tool")


@pytest.mark.parametrize(("script", "installs"), [("true", 1), ("cp a $VIRTUAL_ENV", 2)])
def test_dependency_files_stand_for_the_tree_only_if_nothing_is_installed_from_it(
    project, prepare, monkeypatch, script, installs
):
    monkeypatch.setattr("benchduet.sides.building.builds.make_overlay", bare_environment)
    runs = built_by(project, script, "install", 'dependency-files = "needs"', needs="1", a="1")
    project.write({"a": "2"})
    assert all(side.python.own_site.is_dir() for side in prepare().sides.values())
    assert runs() == installs
