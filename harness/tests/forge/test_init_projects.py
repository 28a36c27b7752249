"""What `init` reads of a project."""

import pytest
import yaml

from benchduet.cli.main import main

TEST = "import yaml\n\ndef test_sum(benchmark):\n    benchmark(sum, [])\n"
SHOP = '[project]\nname = "shop"\nversion = "1"\n'
GROUPS = (
    '[dependency-groups]\ndocs = ["sphinx", "pyyaml"]\nwatch = ["pytest-benchmark", "PyYAML"]\n'
)
POETRY = """
    [tool.poetry.dependencies]
    python = "^3.13"
    pyyaml = {version = "*", optional = true}
    [tool.poetry.extras]
    files = ["pyyaml"]
    [tool.poetry.group.qa.dependencies]
    pytest-benchmark = "^5"
"""


@pytest.fixture
def init(project, monkeypatch):
    def run(files, folder="."):
        project.commit(files)
        monkeypatch.chdir(project.root / folder)
        assert main(["init", "--action", "acme/duet@v1"]) == 0
        return {it.name: it.read_text() for it in (project.root / ".github/workflows").iterdir()}

    return run


def steps(written):
    """Python's, the set-up and the action's."""
    return yaml.safe_load(written["benchmarks.yml"])["jobs"]["cpu"]["steps"][1:]


@pytest.mark.parametrize(
    ("files", "version"),
    [
        ({}, "3.12"),
        ({".python-version": "# Ours\r\n3.10.4\r\n3.9\r\n"}, "3.10"),
        ({".python-version": "my-environment\n"}, "3.12"),
        ({".tool-versions": "nodejs 20.1\npython 3.13.1\n"}, "3.13"),
        ({"pyproject.toml": SHOP + 'requires-python = ">=3.13.2"'}, "3.13"),
        ({"pyproject.toml": SHOP + 'requires-python = ">=3.9,<3.12"'}, "3.11"),
        ({"pyproject.toml": SHOP + 'requires-python = "==3.11.4"'}, "3.11.4"),
        ({"pyproject.toml": POETRY}, "3.13"),
        ({"setup.py": "setup(python_requires='>=3.14')"}, "3.14"),
    ],
)
def test_the_python_is_the_projects(init, files, version):
    python = steps(init({"bench/test_sum.py": TEST, **files}))[0]
    assert python["with"] == {"python-version": version}


@pytest.mark.parametrize(
    ("files", "command"),
    [
        ({}, "python -m pip install pytest pytest-benchmark"),
        ({"pyproject.toml": SHOP + GROUPS}, "python -m pip install -e . --group watch"),
        (
            {"pyproject.toml": SHOP + GROUPS, "uv.lock": ""},
            "uv sync --frozen --no-default-groups --group watch",
        ),
        (
            {"pyproject.toml": POETRY, "poetry.lock": ""},
            "poetry install --no-interaction --with qa --extras files",
        ),
        (
            {"pyproject.toml": SHOP + '[tool.pdm.dev-dependencies]\nqa = ["pytest-codspeed>=3"]'},
            "pdm install --group qa",
        ),
        (
            {"setup.py": "setup(extras_require={'qa': ['pytest-benchmark'], 'io': ['PyYAML']})"},
            "python -m pip install -e '.[io,qa]'",
        ),
        (
            {"setup.py": "setup(install_requires=['pyyaml'])", "requirements/doc.txt": "pyyaml"},
            "python -m pip install -e . pytest pytest-benchmark",
        ),
        (
            {"requirements/doc.txt": "sphinx", "bench/requirements.txt": "pytest-benchmark"},
            "python -m pip install -r bench/requirements.txt",
        ),
    ],
)
def test_it_installs_what_the_benchmarks_need_with_the_projects_tool(init, files, command):
    assert command in steps(init({"bench/test_sum.py": TEST, **files}))[1]["run"].splitlines()


def test_the_extras_that_benchmarks_import_through_the_project_are_installed(init):
    extras = "".join(f'{name} = ["{name}"]\n' for name in ("msgspec", "orjson", "torch", "ujson"))
    optional = """
        import typing
        if typing.TYPE_CHECKING:
            import torch
        try:
            import ujson
        except ImportError:
            ujson = None
        def train():
            import torch
    """
    files = {
        "pyproject.toml": f"{SHOP}[project.optional-dependencies]\n{extras}",
        "src/shop/__init__.py": optional,
        "src/shop/formats/__init__.py": "",
        "src/shop/formats/msgspec.py": "from msgspec import json\nfrom . import fast",
        "src/shop/formats/fast.py": "try:\n  import orjson\nexcept ImportError:\n  raise OSError",
        "src/shop/formats/ujson.py": "import ujson",
        "bench/test_sum.py": "from shop.formats.msgspec import json\n" + TEST,
    }
    assert "pip install -e '.[msgspec,orjson]'" in steps(init(files))[1]["run"]


@pytest.mark.parametrize("folder", [".", "libs/store", "libs/store/bench"])
def test_a_monorepos_project_is_installed_and_measured_in_its_folder(init, project, folder):
    files = {"libs/store/pyproject.toml": SHOP, "libs/store/bench/test_sum.py": TEST}
    top = {"pyproject.toml": "[tool.uv.workspace]", "uv.lock": "", ".python-version": "3.11"}
    python, setup, action = steps(init({**files, **top}, folder))
    assert python["with"]["python-version"] == "3.11" and "uv sync --frozen" in setup["run"]
    assert setup["working-directory"] == action["with"]["working-directory"] == "libs/store"
    assert action["with"]["suite"] == "bench"
    assert project.git("diff", "--name-only") == "libs/store/pyproject.toml"


@pytest.mark.parametrize(
    "files",
    [
        {"pyproject.toml": SHOP + '[[tool.benchduet.command]]\nname = "a"\nrun = "true"\n'},
        {"bench/bm_sum.py": "import pyperf\npyperf.Runner().bench_func('sum', sum, [])\n"},
        {"asv.conf.json": "{}", "benchmarks/__init__.py": "", "benchmarks/a.py": "def time_a(): 1"},
    ],
    ids=["command", "pyperf", "asv"],
)
def test_other_kinds_of_suite_are_left_for_run_to_find(init, project, files):
    written = init({"pyproject.toml": SHOP, **files})
    assert "suite" not in steps(written)[-1]["with"] and "pytest" not in written["benchmarks.yml"]
    assert project.git("diff") == ""


def test_what_an_asv_suite_imports_of_its_matrix_is_installed(init):
    config = '{"matrix": {"req": {\n// "scipy": [],\n"pip+numpy": [], "compilers": []}}}'
    suite = "import numpy\nimport scipy\ndef time_sum(): ...\n"
    written = init({"asv.conf.json": config, "benchmarks/sums.py": suite})
    assert steps(written)[1]["run"] == "python -m pip install numpy\n"


def test_ours_stand_beside_the_users_own_once(init):
    own = "name: 'Benchmarks' # Mine\non: [pull_request, push]\njobs: {}\n"
    written = init({"bench/test_sum.py": TEST, ".github/workflows/benchmarks.yaml": own})
    assert len(written) == 4 and written["benchmarks.yaml"] == own
    name = yaml.safe_load(written["benchduet.yml"])["name"]
    waits_for = yaml.safe_load(written["benchmarks-comment.yml"])[True]["workflow_run"]["workflows"]
    assert waits_for == [name] != ["Benchmarks"]
    assert init({}) == written


def test_a_workflow_that_already_measures_is_the_one_that_is_posted(init):
    own = "name: C++\non:\n\n  pull_request:\njobs:\n  a:\n    steps: [{uses: acme/duet@v0}]\n"
    written = init({"bench/test_sum.py": TEST, ".github/workflows/ci.yml": own})
    assert sorted(written) == ["benchmarks-comment.yml", "benchmarks-history.yml", "ci.yml"]
    waits_for = yaml.safe_load(written["benchmarks-comment.yml"])[True]["workflow_run"]["workflows"]
    assert waits_for == [r"C\+\+"]
