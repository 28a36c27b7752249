"""Flame graphs, through the real command and the real py-spy."""

import os
import shutil
import subprocess
import sys
import sysconfig
from types import SimpleNamespace

import pytest

from benchduet.explain.sampling import py_spy
from workloads import benchmarks, timed, work

EXTENSION = """\
#include <Python.h>

__attribute__((noinline)) static long checksum(long n) {
    unsigned long sum = n;
    for (long i = 0; i < n; i++) sum = sum * sum + i;
    return sum;
}

static PyObject *digest(PyObject *module, PyObject *n) {
    return PyLong_FromLong(checksum(PyLong_AsLong(n)));
}

static PyMethodDef methods[] = {{"digest", digest, METH_O, NULL}, {NULL}};
static PyModuleDef module = {PyModuleDef_HEAD_INIT, "fast", NULL, -1, methods};
PyMODINIT_FUNC PyInit_fast(void) { return PyModule_Create(&module); }
"""
SUITE = """
    import fast, pytest, subprocess, sys, threading, lib

    @pytest.mark.parametrize("n", [50_000, 60_000])
    def test_native(benchmark, n):
        benchmark(fast.digest, n)

    def in_a_thread():
        thread = threading.Thread(target=lib.spin)
        thread.start()
        thread.join()

    def test_thread(benchmark):
        benchmark(in_a_thread)

    def test_child(benchmark):
        benchmark(subprocess.run, [sys.executable, "-c", "import lib; lib.nap()"], check=True)
"""
LIBRARY = """\
import time
def spin():
    for _ in range(50_000): pass
def nap():
    time.sleep(0.001)
"""


def paths(flame):
    """Each frame's routine, by the names of it and its callers."""
    found, stack = {}, []
    for depth, routine, *_ in flame["frames"]:
        stack[depth:] = [flame["routines"][routine]["name"]]
        found[tuple(stack)] = flame["routines"][routine]
    return found


def test_a_cause_is_found_in_native_code_in_a_thread_and_in_a_child(project, monkeypatch):
    monkeypatch.delenv("BENCHDUET_PY_SPY")
    if sys.platform != "linux" or not shutil.which("cc"):
        pytest.skip("needs Linux and a C compiler")
    build = f"cc -g -O1 -shared -fPIC -I{sysconfig.get_path('include')} fast.c -o fast.so"
    settings = f"[tool.benchduet]\nbuild = '{build}'\nthreshold = 40"
    files = {"fast.c": EXTENSION, "lib.py": LIBRARY, "test_it.py": SUITE}
    project.commit({**files, "pyproject.toml": settings})
    slower = LIBRARY.replace("50_000", "400_000").replace("0.001", "0.15")
    project.write({"fast.c": EXTENSION.replace("i < n", "i < 8 * n"), "lib.py": slower})

    report = project.run("test_it.py")

    rows = report["rows"]
    if any("not permit" in " ".join(it["flame"]["notes"]) for it in rows.values() if it["flame"]):
        pytest.skip("this machine does not permit ptrace")
    firsts = {
        name: [row["evidence"][0][key] for key in ("kind", "subject", "file", "line", "touched")]
        for name, row in rows.items()
    }
    assert firsts == {
        "test_native[50000]": ["native", "checksum", "fast.c", 5, True],
        "test_native[60000]": ["native", "checksum", "fast.c", 5, True],
        "test_thread": ["sampled", "spin", "lib.py", 3, True],
        "test_child": ["sampled", "nap", "lib.py", 5, True],
    }
    natives = [row for name, row in rows.items() if "native" in name]
    (holder,) = (row for row in natives if row["flame"])
    assert [row["profile"] for row in natives] == [holder["id"]] * 2
    assert holder["ratio"] == max(row["ratio"] for row in natives)
    assert paths(holder["flame"])["digest", "checksum"]["touched"]
    assert not paths(holder["flame"])["digest",]["touched"]
    seconds = sum(frame[2] for frame in holder["flame"]["frames"])
    assert seconds == pytest.approx(holder["base"]["mean"], rel=0.01)
    for name, top in (("test_thread", "other threads"), ("test_child", "child processes")):
        touched = [path for path, it in paths(rows[name]["flame"]).items() if it["touched"]]
        assert {path[0] for path in touched} == {top}
    files = {
        it["file"] or "" for row in rows.values() if row["flame"] for it in row["flame"]["routines"]
    }
    assert not any(file.startswith("/") for file in files)


def test_where_sampling_is_refused_the_python_profile_is_drawn(project, tmp_path):
    refusing = tmp_path / "py-spy"
    refusing.write_text("#!/bin/sh\necho 'Permission Denied: Try running again' >&2\nexit 1\n")
    subprocess.run(["chmod", "+x", refusing], check=True)
    project.commit(timed({"work.py": work(a=10), "benchmarks/test_it.py": benchmarks("a")}))
    project.write({"work.py": work(a=20)})

    (row,) = project.run("benchmarks", env={"BENCHDUET_PY_SPY": str(refusing)})["benchmarks"]

    flame = row["flame"]
    assert flame["samples"] is None and "does not permit sampling" in flame["notes"][0]
    assert paths(flame)["a",]["touched"] and ("a", "spend", "time.sleep") in paths(flame)
    assert sum(frame[3] for frame in flame["frames"]) == pytest.approx(0.02, rel=0.01)


@pytest.mark.parametrize(("system", "native"), [("linux", True), ("darwin", False)])
def test_native_frames_are_asked_for_only_where_py_spy_has_them(
    system, native, tmp_path, monkeypatch
):
    echo = tmp_path / "py-spy"
    echo.write_text('#!/bin/sh\necho "$@"\n')
    echo.chmod(0o755)
    monkeypatch.setenv("BENCHDUET_PY_SPY", str(echo))
    monkeypatch.setattr(py_spy, "sys", SimpleNamespace(platform=system))
    with pytest.raises(py_spy.NotSampled):
        py_spy.PySpy(os.getpid(), 100, tmp_path / "out.json", {}).threads()
    assert ("--native" in (tmp_path / "out.log").read_text().split()) == native
