"""Suites whose cost is what they add to a fake clock, so that real workers measure it exactly."""

import subprocess
import sys
import sysconfig
import textwrap
import zipfile

import psutil

# The worker reads `perf_counter` from its own module, where this conftest.py replaces it.
FAKE_CLOCK = """
    import sys
    import clock
    sys.modules["benchduet_worker.instruments.clock"].perf_counter = clock.now

    def pytest_collection_modifyitems(config):
        if session := getattr(config, "_benchmarksession", None):
            session.options["max_time"] = 0.02  # Or each row would make a second's calls.
"""
CLOCK = """
    import time
    _now = 0.0

    def now():
        return _now

    def spend(milliseconds):
        global _now
        _now += milliseconds / 1000
        time.sleep(0.002)
"""


def work(**costs):
    """A module whose functions each cost so many milliseconds."""
    functions = (f"def {name}():\n    clock.spend({cost})\n" for name, cost in costs.items())
    return "import clock\n" + "".join(functions)


def benchmarks(*names, module="work", extra=""):
    tests = (f"def test_{n}(benchmark):\n    benchmark({module}.{n})\n" for n in names)
    return f"import clock, pytest, {module}\n" + "".join(tests) + textwrap.dedent(extra)


def timed(files):
    return {"clock.py": CLOCK, "benchmarks/conftest.py": FAKE_CLOCK, **files}


def verdicts(report):
    return {name: row["verdict"] for name, row in report["rows"].items()}


def notes(report, name):
    return " ".join(report["rows"][name]["notes"])


def running_in(folder):
    """The processes that work in a folder, or in what was one."""
    processes = psutil.process_iter(["cwd"])
    return [it for it in processes if (it.info["cwd"] or "").startswith(str(folder))]


def wheel(folder, version, cost):
    path = folder / f"work-{version}-py3-none-any.whl"
    with zipfile.ZipFile(path, "w") as archive:
        info = f"work-{version}.dist-info"
        archive.writestr("work.py", work(a=cost))
        archive.writestr(
            f"{info}/METADATA", f"Metadata-Version: 2.1\nName: work\nVersion: {version}"
        )
        archive.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true")
        archive.writestr(f"{info}/RECORD", "")
    return {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(folder)}


def environment_with(folder, files):
    """An interpreter that sees our packages, with these files in its own site-packages."""
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    site = next(folder.glob("lib/*/site-packages"))
    for name, text in {"ours.pth": sysconfig.get_path("purelib"), **files}.items():
        (site / name).parent.mkdir(exist_ok=True)
        (site / name).write_text(text)
    return folder / "bin/python"
