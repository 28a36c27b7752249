import sys
from dataclasses import replace

import pytest

from benchduet.affected.record import reach_of_both
from benchduet.affected.selection import untouched
from benchduet.config import Command, Settings
from benchduet.git import Repository
from benchduet.sides.budget import Budget, OutOfBudget
from benchduet.sides.environments.dependency_diff import same_to_a_run
from benchduet.sides.environments.interpreters import inspect_python
from projects import Project
from recording import edit, measured, record, select, stored

FILES = {
    "README.md": "# Shapes\n",
    "requirements.txt": "numpy\n",
    "corpus/words.md": "one two\n",
    "examples/demo.py": "print(1)\n",
    "examples/config.yaml": "size: 1\n",
    "tests/test_unit.py": "def test_unit():\n    assert 1\n",
    "lib/__init__.py": "from lib.sums import add\n\n__all__ = ['add']\n",
    "lib/table.csv": "1,2\n",
    "lib/notes.md": "Notes\n",
    "lib/optional.py": "def spare():\n    return 1\n",
    "lib/noisy.py": "import sys\nsys.setswitchinterval(1)\n",
    "lib/sums.py": '''
        """Sums."""
        import functools
        from math import floor

        SIZE = 10

        def add(a, b):
            """Adds."""
            return floor(a + b)

        def total():
            return sum(range(SIZE))

        def prepare():
            return [1, 2]

        def unused():
            return "unused"

        def flush():
            return "flush"

        def push(count):
            if count == 1000:
                flush()

        def build():
            return "table"

        @functools.lru_cache
        def table():
            return build()

        def compute():
            return "plan"

        _PLANS = {}

        def plan():
            if "key" not in _PLANS:
                _PLANS["key"] = compute()
            return _PLANS["key"]

        def at_import():
            return "early"

        EARLY = at_import()

        def for_all():
            return "wide"
    ''',
    "lib/shapes.py": """
        class Shape:
            sides = 0

            def __init__(self):
                self.size = 1

            def area(self):
                return self.size * self.sides

        class Square(Shape):
            sides = 4

        class Idle:
            limit = 1

            def __init__(self):
                self.ready = True
    """,
    "bench/test_speed.py": """
        import pathlib
        import lib
        from lib import shapes, sums

        def setup_shared():
            sums.for_all()

        def test_add():
            lib.add(*sums.prepare())

        def test_total():
            sums.total()
            sums.push(1)
            next(pathlib.Path("cor" + "pus").glob("*")).read_text()

        def test_area():
            shapes.Square().area()

        def test_first():
            sums.table(), sums.plan()

        def test_second():
            sums.table(), sums.plan()
    """,
}
ALL = {"add", "total", "area", "first", "second"}
SUMS, SHAPES, SUITE = "lib/sums.py", "lib/shapes.py", "bench/test_speed.py"


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("affected") / "project")
    project.commit(FILES)
    return project, stored(project)


@pytest.fixture
def library(recorded):
    project, run = recorded
    yield project, run
    project.git("reset", "--quiet", "--hard", run.commit)
    project.git("clean", "--quiet", "-fd")


def cases(**named):
    return pytest.mark.parametrize("change", named.values(), ids=named)


@cases(
    readme=("README.md", "", "More."),
    new_page=("docs/guide.rst", "", "Guide"),
    picture=("assets/logo.svg", "", "<svg/>"),
    docs_script=("docs/conf.py", "", "project = 'x'"),
    workflow=(".github/workflows/ci.yml", "", "on: push"),
    comment=(SUMS, "SIZE = 10", "SIZE = (10)  # ten"),
    docstring=(SUMS, '"""Adds."""', '"""Adds two\n    numbers."""'),
    annotation=(SUMS, "def add(a, b):", "def add(a: int, b: int) -> int:"),
    comment_in_suite=(SUITE, "", "# Later."),
    unrelated_test=("tests/test_unit.py", "assert 1", "assert 2"),
    unrelated_conftest=("tests/conftest.py", "", "import os"),
    example=("examples/demo.py", "1", "2"),
    example_data=("examples/config.yaml", "1", "2"),
    store=("results/runs/one.json", "", "{}"),
    saved_report=("saved.json", "", '{"format_version": 1, "benchmarks": []}'),
)
def test_a_change_that_no_benchmark_can_see_needs_no_worker(library, change):
    project, run = library
    edit(project, *change)
    selection = select(project, [run])
    assert selection.nothing
    assert measured(selection, run) == set()
    assert set(selection.known) == set(run.reach.rows)


def test_a_command_is_measured_whatever_changed(library):
    project, run = library
    rows = {**run.reach.rows, "pyproject.toml::manual": ()}
    run = replace(run, reach=replace(run.reach, rows=rows))
    edit(project, "README.md", "", "More.")
    selection = select(project, [run], command=(Command(name="manual", run="make manual"),))
    assert not selection.nothing
    assert measured(selection, run) == {"pyproject.toml::manual"}


@pytest.mark.parametrize(
    ("added", "same"),
    [
        ('description = "Shapes"\n[tool.ruff]\nline-length = 99', True),
        ('optional-dependencies = { cloud = ["not-installed-here>1"] }', True),
        ('optional-dependencies = { fast = ["numpy>1"] }', False),
        ('dependencies = ["not-installed-here"]', False),
        ('[tool.pytest.ini_options]\naddopts = "-p fast"', False),
        ("broken", False),
    ],
)
def test_only_what_a_run_reads_of_pyproject_counts(added, same):
    old = b'[project]\nname = "lib"\n'
    assert same_to_a_run(old, old + added.encode(), inspect_python(sys.executable)) is same


@cases(
    function=(SUMS, "a + b", "b + a", {"add"}),
    default=(SUMS, "def total():", "def total(n=1):", {"total"}),
    set_up=(SUMS, "[1, 2]", "[1, 3]", {"add"}),
    method=(SHAPES, "self.size * self.sides", "0", {"area"}),
    unused_function=(SUMS, '"unused"', "0", set()),
    unloaded_module=("lib/optional.py", "1", "2", set()),
    new_function=(SUMS, "", "def fresh():\n    return 1", set()),
    new_constant=(SUMS, "", "FRESH = frozenset([1])", set()),
    new_class=(SHAPES, "", "class Circle(Shape):\n    def area(self): return 3", set()),
    new_import=(SUMS, "import functools", "import functools, json", set()),
    new_export=(
        "lib/__init__.py",
        "['add']",
        "['add', 'spare']\nfrom .optional import spare",
        set(),
    ),
    shadowed_builtin=(SUMS, "", "def sum(values):\n    return 0", {"total"}),
    other_import=(SUMS, "import floor", "import ceil as floor", {"add"}),
    other_export=("lib/__init__.py", "import add", "import unused as add", {"add"}),
    new_override=(SHAPES, "sides = 4", "sides = 4\n    def area(self): return 1", {"area"}),
    new_special=(SHAPES, "sides = 0", "sides = 0\n    def __del__(self): print()", {"area"}),
    class_attribute=(SHAPES, "sides = 4", "sides = 5", {"area"}),
    inherited_attribute=(SHAPES, "sides = 0", "sides = 1", {"area"}),
    other_base=(SHAPES, "Square(Shape)", "Square(Shape, dict)", {"area"}),
    class_nobody_makes=(SHAPES, "limit = 1", "limit = 2", set()),
    rare_branch=(SUMS, '"flush"', "0", {"total"}),
    behind_lru_cache=(SUMS, '"table"', "0", {"first", "second"}),
    behind_a_dict=(SUMS, '"plan"', "0", {"first", "second"}),
)
def test_only_the_benchmarks_that_can_see_a_change_are_measured(library, change):
    project, run = library
    edit(project, *change[:3])
    selection = select(project, [run])
    assert measured(selection, run) == change[3]
    assert not selection.nothing


@cases(
    constant=(SUMS, "SIZE = 10", "SIZE = 11"),
    statement=(SUMS, "", "functools.reduce = None"),
    call_in_assignment=(SUMS, "", "RESULT = unused()"),
    registering_decorator=(SUMS, "", "@functools.singledispatch\ndef fresh(x): return x"),
    runs_on_import=(SUMS, '"early"', "0"),
    shared_fixture=(SUMS, '"wide"', "0"),
    import_with_effects=(SUMS, "", "import lib.noisy"),
    new_library=(SUMS, "", "import gevent"),
    module_getattr=(SUMS, "", "def __getattr__(name): return 1"),
    syntax_error=(SUMS, "", "def ("),
    native_source=("examples/fast.c", "", "int x;"),
    data=("lib/table.csv", "2", "3"),
    prose_that_is_read=("corpus/words.md", "two", "three"),
    new_file_beside_one_read=("corpus/more.md", "", "three"),
    new_template=("lib/templates/mail/receipt.md", "", "Thanks"),
    new_picture_in_the_package=("lib/icons/new.png", "", "x"),
    new_file_below_one_read=("corpus/more/README.md", "", "three"),
    new_module_that_nothing_imports=("lib/plugins/extra.py", "", "N = 1"),
    dependency=("requirements.txt", "numpy", "numpy<2"),
    settings=("pyproject.toml", "", "[tool.benchduet]"),
    build_script=("setup.py", "", "import setuptools"),
    hook=(SUMS, "", "def pytest_runtest_setup(): print()"),
    conftest=("conftest.py", "", "def pytest_configure(): print()"),
)
def test_doubt_measures_everything_and_says_why(library, change):
    project, run = library
    edit(project, *change)
    selection = select(project, [run])
    assert measured(selection, run) == ALL
    assert not selection.nothing
    assert "leaves nothing out" in selection.notices[0]


def test_an_edited_benchmark_is_measured(library):
    project, run = library
    edit(project, SUITE, "sums.push(1)", "sums.push(2)")
    assert "total" in measured(select(project, [run]), run)


def test_a_new_benchmark_is_measured_and_the_others_are_not(library):
    project, run = library
    edit(project, "bench/test_more.py", "", "import pytest\n@pytest.mark.slow\ndef test_new(): 1")
    selection = select(project, [run])
    assert not selection.nothing
    assert selection.skipped.get("test_new") is None
    assert measured(selection, run) == set()


def test_a_deleted_module_selects_its_users(library):
    project, run = library
    project.write({SHAPES: None})
    assert "area" in measured(select(project, [run]), run)


@pytest.mark.parametrize("path", ["lib/optional.py", "lib/notes.md"])
def test_removing_a_file_that_was_never_opened_measures_everything(library, path):
    project, run = library
    project.write({path: None})
    assert measured(select(project, [run]), run) == ALL


@pytest.mark.parametrize("path", ["docs/guide.md", "NEWS.rst", "NOTICE"])
def test_a_new_file_that_the_library_looks_for_outside_its_package_is_measured(project, path):
    source = "PLACES = 'docs', '*.rst', 'NOTICE'\n"
    run = small(project, {"lib/work.py": source}, "import lib.work")
    edit(project, path, "", "Words")
    assert measured(select(project, [run]), run) == {"other"}


@cases(
    prose=("README.md", "", "More.", ALL),
    function=(SUMS, "a + b", "b + a", ALL - {"add"}),
    constant=(SUMS, "SIZE = 10", "SIZE = 11", set()),
    data=("lib/table.csv", "2", "3", set()),
    module_that_only_the_head_imports=(SUMS, "", "import lib.noisy", set()),
)
def test_rows_are_untouched_by_the_traces_of_both_sides(library, change):
    project, run = library
    edit(project, *change[:3])
    assert untouched_rows(project, run, record(project)) == change[3]


def test_a_row_that_one_side_doubts_or_did_not_trace_is_never_untouched(library):
    project, run = library
    rows = {id: ran for id, ran in run.reach.rows.items() if id != "test_area"}
    head = replace(run.reach, rows=rows, doubts={"test_add": "a thread"})
    assert untouched_rows(project, run, head) == ALL - {"add", "area"}


def test_a_spent_budget_stops_the_analysis_of_a_diff(library):
    project, run = library
    edit(project, "lib/sums.py", '"unused"', '"spare"')
    with pytest.raises(OutOfBudget):
        untouched_rows(project, run, run.reach, check_time=Budget(0).check)


def untouched_rows(project, run, head, **more):
    reach, repository = reach_of_both(run.reach, head), Repository(project.root)
    ids = untouched(repository, run.commit, None, reach, Settings(), ["bench"], **more)
    return {id.removeprefix("test_") for id in ids}


def test_files_that_the_settings_name_count(library):
    project, run = library
    edit(project, "examples/demo.py", "1", "2")
    assert measured(select(project, [run], build="python examples/demo.py"), run) == ALL
    edit(project, "docs/pins.txt", "", "numpy")
    assert measured(select(project, [run], dependency_files=("docs/*.txt",)), run) == ALL


def test_without_a_usable_stored_run_everything_is_measured(library):
    project, run = library
    for runs, fingerprint, cause in [
        ([], "f", "no earlier run"),
        ([replace(run, reach=None), replace(run, commit=None)], "f", "no earlier run"),
        ([run], "other", "other settings"),
        ([replace(run, commit="0" * 40)], "f", "ancestor"),
    ]:
        selection = select(project, runs, fingerprint=fingerprint)
        assert measured(selection, run) == ALL
        assert not selection.nothing
        assert cause in selection.notices[0]


def test_a_benchmark_changed_since_its_stored_run_is_measured(library):
    project, run = library
    edit(project, SUMS, "a + b", "a + b + len(unused())")
    project.commit()
    edit(project, SUMS, '"unused"', '"slow"')
    assert measured(select(project, [run], head=project.commit()), run) == {"add"}
    edit(project, "lib/optional.py", "1", "2")
    selection = select(project, [run])
    assert measured(selection, run) == {"add"}
    assert "since their stored run" in selection.notices[0]


def test_documentation_measures_nothing_however_old_the_stored_run(library):
    project, run = library
    project.commit({"lib/table.csv": "3,4\n"})
    edit(project, "README.md", "", "More.")
    assert select(project, [run]).nothing
    edit(project, "lib/optional.py", "1", "2")
    assert measured(select(project, [run]), run) == ALL


def test_partial_runs_are_combined_with_the_nearest_record_of_each_benchmark(library):
    project, run = library
    edit(project, SUMS, "a + b", "a + b + len(unused())")
    project.commit()
    whole = record(project)
    partial = stored(project, replace(whole, rows={"test_add": whole.rows["test_add"]}))
    edit(project, SHAPES, "self.size * self.sides", "0")
    assert measured(select(project, [partial, run]), run) == {"area"}
    assert measured(select(project, [partial]), run) == ALL - {"add"}


def test_a_benchmark_deleted_since_its_stored_run_is_not_listed(library):
    project, run = library
    edit(project, SUITE, "test_area", "test_surface")
    project.commit()
    assert "test_area" not in select(project, [run]).known


def small(project, files, suite):
    project.commit({**files, "bench/test_speed.py": suite + "\ndef test_other(): pass\n"})
    return stored(project)


WORK = {"lib/__init__.py": "", "lib/work.py": "def work():\n    return 1\n"}


@pytest.mark.parametrize(
    "elsewhere",
    [
        "subprocess.run([sys.executable, '-c', 'import lib.work'])",
        "os.system('true')",
        "thread = threading.Thread(target=work); thread.start(); thread.join()",
    ],
)
def test_work_in_a_child_process_or_thread_is_measured(project, elsewhere):
    imports = "import os, subprocess, sys, threading\nfrom lib.work import work\n"
    run = small(project, WORK, f"{imports}def test_away(): {elsewhere}")
    assert select(project, [run]).nothing
    edit(project, "lib/work.py", "1", "2")
    assert measured(select(project, [run]), run) == {"away"}


def test_a_pool_that_an_earlier_benchmark_started_keeps_later_ones_measured(project):
    suite = (
        "from concurrent.futures import ThreadPoolExecutor\nfrom lib.work import work\n"
        "POOL = ThreadPoolExecutor(1)\n"
        "def test_a(): POOL.submit(int).result()\ndef test_b(): POOL.submit(work).result()"
    )
    run = small(project, WORK, suite)
    edit(project, "lib/work.py", "1", "2")
    assert "b" in measured(select(project, [run]), run)


def test_code_run_by_a_late_import_counts_for_every_benchmark(project):
    files = {**WORK, "lib/late.py": "from lib.work import work\nN = work()\n"}
    run = small(project, files, "def test_a(): import lib.late\ndef test_b(): import lib.late")
    edit(project, "lib/work.py", "1", "2")
    assert {"a", "b"} <= measured(select(project, [run]), run)


@pytest.mark.parametrize(
    "compiled",
    [
        "@njit\ndef outer(): return inner()",
        "def plain(): return inner()\nouter = njit(plain)",
        "class Cell:\n    @njit\n    def step(self): return inner()\nouter = Cell.step",
    ],
    ids=["decorator", "call", "method"],
)
def test_a_function_that_a_compiler_reads_from_source_is_never_assumed_idle(project, compiled):
    source = f"def njit(f): return int\ndef inner(): return 1\n{compiled}\n"
    run = small(project, {"fast.py": source}, "import fast\ndef test_a(): fast.outer()")
    edit(project, "fast.py", "return 1", "return 2")
    assert "a" in measured(select(project, [run]), run)


@pytest.mark.parametrize(
    ("source", "change"),
    [
        (
            "KINDS = {}\nclass Base:\n    def __init_subclass__(cls): KINDS['last'] = cls\n"
            "class A(Base): pass\ndef use(): KINDS['last']()",
            ("kinds.py", "", "class B(Base): pass"),
        ),
        (
            "class Base: pass\ndef use(): [kind() for kind in Base.__subclasses__()]",
            ("kinds.py", "", "class B(Base): pass"),
        ),
        (
            "def use(): [f for name, f in globals().items() if name.startswith('step')]",
            ("kinds.py", "", "def step_two(): return 2"),
        ),
        (
            "try:\n    from turbo import use\nexcept ImportError:\n    def use(): pass",
            ("turbo.py", "", "def use(): return 1"),
        ),
        (
            "import sys\nsys.setrecursionlimit(900)\nsys.setrecursionlimit(800)\ndef use(): pass",
            ("kinds.py", "900)\nsys.setrecursionlimit(800", "800)\nsys.setrecursionlimit(900"),
        ),
    ],
    ids=["registry", "subclasses", "globals", "optional import", "order"],
)
def test_an_addition_that_old_code_finds_by_itself_is_measured(project, source, change):
    run = small(project, {"kinds.py": source}, "import kinds\ndef test_a(): kinds.use()")
    edit(project, *change)
    assert "a" in measured(select(project, [run]), run)


def test_dropping_an_import_that_patches_is_measured(project):
    files = {"main.py": "import patch\nN = 1\n", "patch.py": "import gc\ngc.disable()\n"}
    run = small(project, files, "import main")
    edit(project, "main.py", "import patch\n", "")
    assert measured(select(project, [run]), run) == {"other"}


def test_a_package_that_was_loaded_from_an_installed_copy_is_measured(project):
    run = small(project, {"src/json/tool.py": "N = 1\n"}, "import json")
    edit(project, "src/json/tool.py", "1", "2")
    assert measured(select(project, [run]), run) == {"other"}


def test_python_that_is_read_as_data_counts_as_data(project):
    suite = "def test_a(): open('samples/' + 'big' + '.py').read()"
    run = small(project, {"samples/big.py": "def f(): pass\n"}, suite)
    edit(project, "samples/big.py", "", "# A longer input.")
    assert "a" in measured(select(project, [run]), run)


KEPT = {
    "dataclass_found_by_name": """
        import dataclasses, sys
        @dataclasses.dataclass
        class Retail:
            steps: int = 1
        def work(): return getattr(sys.modules[__name__], "retail".title())().steps
    """,
    "module_getattr": """
        import sys
        def __getattr__(name):
            if name != "STEPS": raise AttributeError(name)
            globals()[name] = 1
            return globals()[name]
        def work(): return sys.modules[__name__].STEPS
    """,
    "cached_property": """
        import functools
        class Catalogue:
            @functools.cached_property
            def steps(self): return 1
        @functools.cache
        def catalogue(): return Catalogue()
        def work(): return catalogue().steps
    """,
}


@pytest.mark.parametrize("module", KEPT.values(), ids=KEPT)
def test_a_value_that_is_kept_or_found_by_name_selects_every_user(project, module):
    suite = "from lib.work import work\ndef test_a(): work()\ndef test_b(): work()"
    run = small(project, {"lib/work.py": module}, suite)
    edit(project, "lib/work.py", " 1", " 2")
    assert measured(select(project, [run]), run) >= {"a", "b"}


def test_a_file_that_only_a_child_process_may_read_selects_its_benchmark(project):
    suite = "import os, lib.work\ndef test_away(): os.system('true')"
    run = small(project, {**WORK, "lib/receipt.md": "Thank you"}, suite)
    edit(project, "lib/receipt.md", "you", "all")
    assert measured(select(project, [run]), run) == {"away"}
