"""Suites are found, extensions built and dependencies installed, with no setting."""

import pytest

from benchduet.git import Repository
from benchduet.sides.discovery import find_benchmarks
from benchduet.sides.environments.dependencies import declared_in
from benchduet.sides.environments.dependency_diff import advice_on
from benchduet.sides.processes import telling_lines
from workloads import benchmarks, timed, wheel, work

BACK_END = """
    import os, subprocess, zipfile

    def build_wheel(folder, config_settings=None, metadata_directory=None):
        assert not os.path.exists(os.environ["CUDA_HOME"])
        subprocess.run("cc -shared -fPIC -o native.so native.c", shell=True, check=True)
        with open(os.environ["BUILDS"], "a") as log:
            log.write(".")
        with zipfile.ZipFile(f"{folder}/pkg-1-py3-none-any.whl", "w") as wheel:
            wheel.write("native.so", "pkg/native.so")
            wheel.write("pkg/__init__.py")
        return "pkg-1-py3-none-any.whl"
"""
NATIVE = {
    "pyproject.toml": '[build-system]\nrequires=[]\nbuild-backend="own"\nbackend-path=["tools"]',
    "tools/own.py": BACK_END,
    "native.c": '#include "cost.h"\nint cost(void) { return COST; }',
    "cost.h": "#define COST 1",
    "unused.c": "",
    "pkg/__init__.py": """
        import ctypes, pathlib, clock
        _native = ctypes.CDLL(str(pathlib.Path(__file__).with_name("native.so")))
        def a(): clock.spend(_native.cost())
    """,
    "benchmarks/test_a.py": benchmarks("a", module="pkg"),
}


def test_each_side_is_built_by_its_back_end_and_again_only_for_what_the_build_read(
    project, tmp_path
):
    project.commit(timed(NATIVE))
    project.write({"cost.h": "#define COST 2"})
    env = {"BUILDS": str(tmp_path / "builds"), "CUDA_HOME": str(tmp_path)}
    assert project.run(env=env)["rows"]["test_a"]["ratio"] == pytest.approx(2)
    doubled = NATIVE["pkg/__init__.py"].replace("cost()", "cost() * 2")
    project.write({"pkg/__init__.py": doubled, "unused.c": "// More."})
    assert project.run(env=env)["rows"]["test_a"]["ratio"] == pytest.approx(4)
    assert (tmp_path / "builds").read_text() == ".."
    assert not list(project.root.rglob("*.so"))

    project.write({"cost.h": "#define COST basket_size\n" + "#warning old\n" * 40})
    done = project.benchduet("run", env=env)
    assert done.returncode == 2 and "error" in done.stderr and "basket_size" in done.stderr


def test_data_that_a_wheel_only_carries_is_no_reason_to_build_again(project, tmp_path):
    ships = 'wheel.write("recipes/a.yaml"); wheel.write("pkg/grammar.txt"); wheel.write("pkg/__'
    data = {"recipes/a.yaml": "a: 1", "pkg/grammar.txt": "1"}
    back_end = {"tools/own.py": BACK_END.replace('wheel.write("pkg/__', ships)}
    project.commit(timed(NATIVE | data | back_end))
    env = {"BUILDS": str(tmp_path / "builds"), "CUDA_HOME": str(tmp_path)}
    project.write({"recipes/a.yaml": "a: 2"})
    project.run(env=env)
    assert (tmp_path / "builds").read_text() == "."
    project.write({"pkg/grammar.txt": "2"})  # The extension beside it may be made from it.
    project.run(env=env)
    assert (tmp_path / "builds").read_text() == ".."


def test_a_failed_build_of_unchanged_sources_is_a_notice_with_the_compilers_error(project):
    broken = {"cost.h": "#define COST basket_size", "pkg/__init__.py": work(a=1)}
    project.commit(timed(NATIVE | broken))
    project.write({"pkg/__init__.py": work(a=2)})
    report = project.run()
    assert report["rows"]["test_a"]["verdict"] == "worsened"
    assert "without a build" in report["notices"][0] and "basket_size" in report["notices"][0]


LOCK = '[[package]]\nname = "work"\nversion = "{}"\nsource = {{ registry = "x" }}'


@pytest.mark.parametrize(
    ("file", "text"),
    [("pyproject.toml", '[project]\ndependencies = ["work=={}"]'), ("uv.lock", LOCK)],
)
def test_each_side_gets_the_version_that_it_declares_or_locks(project, tmp_path, file, text):
    index = wheel(tmp_path, "1.0", 1) | wheel(tmp_path, "2.0", 2)
    declared = {"pyproject.toml": '[project]\ndependencies = ["work"]', file: text.format("1.0")}
    project.commit(timed({**declared, "benchmarks/test_a.py": benchmarks("a")}))
    project.write({file: text.format("2.0")})
    report = project.run(env=index)
    assert report["rows"]["test_a"]["ratio"] == pytest.approx(2)
    assert [report[side]["packages"]["work"] for side in ("base", "head")] == ["1.0", "2.0"]


def test_a_bump_that_cannot_be_installed_is_not_ok(project):
    files = {"work.py": work(a=1), "requirements.txt": "gears==1.0"}
    project.commit(timed({**files, "benchmarks/test_a.py": benchmarks("a")}))
    project.write({"requirements.txt": "gears==2.0"})
    report = project.run(env={"PIP_NO_INDEX": "1"})
    assert report["status"] == "inconclusive" and "was not measured" in report["notices"][0]


@pytest.mark.parametrize(
    ("file", "text", "expected"),
    [
        ("requirements.txt", "\ufeffA_b==1 \\\r\n  --hash=sha256:0  # Old.\r\n-e .", ["A_b==1"]),
        ("pyproject.toml", '[tool.poetry.dependencies]\npython="3"\na="^0.2.1"', ["a<0.3,>=0.2.1"]),
        ("pyproject.toml", '[dependency-groups]\ng=["a", {include-group="h"}]', ["a"]),
        ("setup.py", 'setup(install_requires=["a>=1.2"], python_requires=">=3")', ["a>=1.2"]),
        ("poetry.lock", '[[package]]\nname="a"\nversion="2"', ["a==2"]),
        ("pyproject.toml", "[project", []),
    ],
)
def test_dependencies_are_read_as_people_declare_them(file, text, expected):
    assert [it.text for it in declared_in(file, text.encode())] == expected


def test_a_missing_package_is_named_with_how_the_project_declares_it():
    declared = declared_in("pyproject.toml", b'[project.optional-dependencies]\nfast=["PyYAML>5"]')
    (said,) = advice_on(["No module named 'yaml'", "No module named 'pkg.x'"], declared, {"pkg"})
    assert "`PyYAML>5` in the extra `fast` of `pyproject.toml`" in said


def test_benchmarks_are_found_by_what_they_hold(project):
    used = "def test_a(tmp_path, benchmark): ..."
    holding = {"tests/speed/bench_cart.py": used, "tests/test_cart.py": used}
    holding |= {"perf/bm_cart.py": "import pyperf\npyperf.Runner().timeit('a', 'pass')"}
    holding |= {"a/asv.conf.json": '{// "benchmark_dir": "old",\n"benchmark_dir": "../speed"}'}
    holding |= {"speed/carts.py": "def time_a(): ..."}
    others = {"tests/test_plain.py": "def test_a(): ...", ".venv/test_a.py": used, "a.py": used}
    files = holding | others
    commit = project.commit(files)
    found = find_benchmarks(Repository(project.root), commit, files)
    assert found == ["perf/bm_cart.py", "speed", "tests/speed/bench_cart.py", "tests/test_cart.py"]


@pytest.mark.parametrize(
    "error",
    [
        "a.c:3:1: error: no basket",
        "error[E0425]: no basket",
        "pkg/a.pyx:3:1: no basket",
        "a.o: undefined reference to `basket'",
    ],
)
def test_a_failed_build_is_told_by_its_compilers_error(error):
    log = "a.c:1:1: warning: old\n" * 40 + error + "\nCompiling the next" * 40
    assert error in telling_lines(log.encode())
