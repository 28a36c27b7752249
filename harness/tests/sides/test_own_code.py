"""Whatever is installed, linked or generated in the checkout, each side runs its own."""

import pytest

from workloads import benchmarks, environment_with, notes, timed, verdicts, work

CHILD = """
    import os, subprocess, sys, clock

    def test_script(benchmark):
        bare = {"PATH": os.environ["PATH"]}
        benchmark.pedantic(lambda: clock.spend(int(subprocess.check_output("cost", env=bare))))

    def spend(*flags):
        code = "import pkg; print(pkg.COST)"
        clock.spend(int(subprocess.check_output([sys.executable, *flags, "-c", code])))

    def test_child(benchmark):
        benchmark.pedantic(spend)

    def test_isolated_child(benchmark):
        benchmark.pedantic(spend, ["-I"])
"""


def installed(project, tmp_path, files):
    origin = f'{{"url": "{project.root.as_uri()}", "dir_info": {{}}}}'
    info = {
        "METADATA": "Name: pkg\nVersion: 1",
        "direct_url.json": origin,
        "top_level.txt": "pkg",
        "RECORD": "".join(f"{name},,\n" for name in files),
    }
    files = files | {f"pkg-1.dist-info/{name}": text for name, text in info.items()}
    return environment_with(tmp_path / "venv", files)


def test_a_child_process_imports_its_sides_code_under_an_editable_install(project, tmp_path):
    project.commit(timed({"engine/pkg/__init__.py": "COST = 1", "benchmarks/test_a.py": CHILD}))
    project.write({"engine/pkg/__init__.py": "COST = 3"})
    script = f"#!{tmp_path}/venv/bin/python\nimport pkg; print(pkg.COST)"
    files = {"pkg.pth": str(project.root / "engine"), "../../../bin/cost": script}
    python = installed(project, tmp_path, files)
    python.with_name("cost").chmod(0o755)
    report = project.run("--python", python)
    slower = {"test_script": "worsened", "test_child": "worsened"}
    assert verdicts(report) == {**slower, "test_isolated_child": "inconclusive"}
    assert "installed project" in notes(report, "test_isolated_child")


def test_links_ignored_data_and_new_modules_are_each_sides_own(project):
    suite = """
        import importlib, pathlib, pkgutil, clock, linked, shop

        def test_link(benchmark):
            benchmark(linked.a)

        def test_data(benchmark):
            days = list(pathlib.Path("samples").glob("*.csv"))
            benchmark(lambda: [clock.spend(1), *(linked.a() for _ in days)])

        def test_rules(benchmark):
            names = [it.name for it in pkgutil.iter_modules(shop.__path__) if "rule" in it.name]
            benchmark(clock.spend, len(names))

        def test_package_data(benchmark):
            benchmark(clock.spend, len(list(pathlib.Path("perfkit").iterdir())))
    """
    files = {"shop/__init__.py": "", "shop/rule_tax.py": "", "shop/test_speed.py": suite}
    files["perfkit/__init__.py"] = ""
    project.write({"engines/one.py": work(a=1), "samples/monday.csv": "", **files})
    (project.root / "linked.py").symlink_to(project.root / "engines/one.py")
    clock = timed({".gitignore": "samples/\n__pycache__/"})
    project.commit({"conftest.py": clock.pop("benchmarks/conftest.py"), **clock})
    project.write({"engines/one.py": work(a=3), "shop/rule_discount.py": "", "perfkit/a": ""})
    ratios = {name: row["ratio"] for name, row in project.run()["rows"].items()}
    assert ratios == pytest.approx(
        {"test_link": 3, "test_data": 2, "test_rules": 2, "test_package_data": 2}
    )


def test_an_ignored_module_or_a_module_that_never_imports_keeps_a_run_from_ok(project):
    files = {
        ".gitignore": "pkg/made.py\n__pycache__/",
        "pkg/__init__.py": "from pkg.made import a",
        "pkg/made.py": work(a=2),
        "costs.table": "1",
        "benchmarks/test_a.py": benchmarks("a", module="pkg"),
        "benchmarks/test_b.py": benchmarks("b", module="renamed"),
    }
    project.commit(timed(files))
    project.write({"costs.table": "2"})
    report = project.run()
    assert verdicts(report) == {"test_a": "unchanged", "benchmarks/test_b.py": "failed"}
    assert report["incomplete"]
    assert all(word in report["notices"][0] for word in ("pkg/made.py", "costs.table", "`build`"))
