"""Suites are found and extensions built, with no setting."""

import pytest

from benchduet.git import Repository
from benchduet.sides.discovery import find_benchmarks
from benchduet.sides.processes import telling_lines
from workloads import benchmarks, timed

BACK_END = """
    import os, subprocess, zipfile

    def build_wheel(folder, config_settings=None, metadata_directory=None):
        assert not os.path.exists(os.environ["CUDA_HOME"])
        assert os.environ["CUDA_VISIBLE_DEVICES"] == ""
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
    "pkg/__init__.py": """
        import ctypes, pathlib, clock
        _native = ctypes.CDLL(str(pathlib.Path(__file__).with_name("native.so")))
        def a(): clock.spend(_native.cost())
    """,
    "benchmarks/test_a.py": benchmarks("a", module="pkg"),
}


def test_each_side_is_built_by_its_back_end_whatever_the_checkout_has(project, tmp_path):
    project.commit(timed(NATIVE | {".gitignore": "*.so", "pkg/native.so": "stale"}))
    project.write({"cost.h": "#define COST 2"})
    env = {"BUILDS": str(tmp_path / "builds"), "CUDA_HOME": str(tmp_path)}
    report = project.run(env=env)
    assert report["rows"]["test_a"]["ratio"] == pytest.approx(2) and not report["notices"]
    assert [file.read_text() for file in project.root.rglob("*.so")] == ["stale"]

    project.write({"cost.h": "#define COST basket_size\n" + "#warning old\n" * 40})
    done = project.benchduet("run", env=env)
    assert done.returncode == 2 and "error" in done.stderr and "basket_size" in done.stderr
    assert (tmp_path / "builds").read_text() == "..", "the base was built once"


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
