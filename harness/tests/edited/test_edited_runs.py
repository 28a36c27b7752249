"""Real runs, with changes too large to miss."""

import json
import shlex

import pytest

from projects import Project

SPIN = "def spin(n):\n    for _ in range(n):\n        pass\n    return n\n"
BENCHMARK = """
    from shop.cart import fill, total
    def test_total(benchmark):
        fill()
        benchmark(total)
"""
TESTS = """
    import os, time
    from shop.cart import *
    from shop.spin import spin
    used = []
    def test_invoice():
        assert not used
        used.append(spin(300_000))
        invoice()
    def test_refund():
        refund()
    def test_refund_hangs():
        refund()
        time.sleep(60)
    def test_refund_crashes():
        refund()
        os._exit(1)
"""
NAMES = ("total", "rate", "fill", "invoice", "refund", "export", "credit")


def cart(**steps):
    calls = {"total": "rate() + "}
    cached = {"rate": "@functools.cache\n"}
    return "import functools\nfrom shop.spin import spin\n" + "".join(
        f"{cached.get(it, '')}def {it}():\n"
        f"    return {calls.get(it, '')}spin({steps.get(it, 50_000)})\n"
        for it in NAMES
    )


def by_name(report):
    return {it["name"]: it for it in report["edited"]}


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("edited") / "shop")
    project.commit(
        {
            "pyproject.toml": '[tool.pytest.ini_options]\ntestpaths = ["tests"]\n',
            "shop/__init__.py": "",
            "shop/spin.py": SPIN,
            "shop/cart.py": cart(),
            "shop/rates.json": "1",
            "benchmarks/test_speed.py": BENCHMARK,
            "tests/test_cart.py": TESTS,
            "live/test_cart_live.py": "from shop.cart import export\ndef test_export(): export()",
        }
    )
    same = dict.fromkeys(NAMES, "+50_000")
    project.write(
        {
            "shop/cart.py": cart(**same | {"invoice": 500_000, "credit": 7}),
            "shop/rates.json": "2",
            "README.md": "Prose.",
            # The head's test runs on both sides, or `refund` would look ten times slower.
            "tests/test_cart.py": TESTS.replace(" refund()", " [refund() for _ in range(10)]", 1)
            + "    def test_credit():\n        assert credit() == 7\n",
        }
    )
    return project


def test_the_report_says_what_the_benchmarks_run_and_no_test_runs_unasked(shop, tmp_path):
    saved = tmp_path / "report.json"
    comment = shop.benchduet("run", "--format", "markdown", "--save", saved).stdout
    report = json.loads(saved.read_text())
    ran = {name: it["benchmarks"] for name, it in by_name(report).items()}
    assert ran == dict.fromkeys(NAMES, []) | {"total": ["benchmarks/test_speed.py::test_total"]}
    assert not any(it["tests"] or it["verdict"] for it in report["edited"])
    assert report["unfollowed"] == {"shop/rates.json": "data"}
    assert "1 of the 7 functions that this change edits" in comment
    assert "`export`" in comment
    assert "`--tests`" in comment


def test_unit_tests_time_the_rest_and_the_command_repeats_a_finding(shop, tmp_path):
    saved = tmp_path / "report.json"
    flags = ["--tests", "--tests-budget", "60s", "--fail-on-regression", "--save", saved]
    done = shop.benchduet("run", *flags)
    assert done.returncode == 0, done.stderr
    report = json.loads(saved.read_text())
    found = by_name(report)
    assert {name: (it["verdict"], it["tests"]) for name, it in found.items() if it["verdict"]} == {
        "invoice": ("worsened", ["tests/test_cart.py::test_invoice"]),
        "refund": ("unchanged", ["tests/test_cart.py::test_refund"]),
    }
    assert found["invoice"]["ratio"] > 4
    assert found["invoice"]["evidence"][0]["touched"]
    assert found["credit"]["reason"] == "no test of it passes on both sides"
    assert found["export"]["tests"] == []
    assert report["status"] == "warning"

    command = shlex.split(done.stdout.splitlines()[-1])
    again = shop.run(*command[2:])
    assert again["benchmarks"] == [] and {it["benchmarks"] for it in again["edited"]} == {None}
    assert [it["name"] for it in again["edited"] if it["verdict"]] == ["invoice"]


def test_a_project_with_no_benchmarks_is_offered_its_tests_and_may_gate_on_them(project):
    code = "from shop.spin import spin\ndef price():\n    import colorsys\n    return spin({})\n"
    test = "from shop.books import price\ndef test_price():\n    price()\n"
    files = {"shop/__init__.py": "", "shop/spin.py": SPIN, "tests/test_books.py": test}
    settings = {"pyproject.toml": "[tool.benchduet]\ntests-gate = true\n"}
    project.commit({"shop/books.py": code.format(30_000), **files, **settings})
    # The base cannot import the head's tests, so its own run on both sides.
    project.write(
        {
            "shop/books.py": code.format(300_000) + "def tax(): pass\n",
            "tests/test_books.py": test.replace("import price", "import price, tax"),
        }
    )
    assert "--tests" in project.benchduet("run").stderr
    assert "`prise`" in project.benchduet("run", "--tests", "--only", "prise").stderr
    done = project.benchduet("run", "--tests", "--fail-on-regression")
    assert done.returncode == 1
    assert "1 edited function worsened" in done.stderr
    assert "slower in unit tests: price" in done.stdout

    assert "init --tests" in project.benchduet("init").stderr
    assert project.benchduet("init", "--tests").returncode == 0
    workflows = {it.name: it.read_text() for it in project.root.glob(".github/workflows/*")}
    assert sorted(workflows) == ["benchmarks-comment.yml", "benchmarks.yml"]
    assert "tests: true" in workflows["benchmarks.yml"]
