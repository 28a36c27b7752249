import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from packaging.markers import Marker
from packaging.utils import canonicalize_name

from benchduet.cli.main import main
from benchduet.config import load_settings
from benchduet.forge.scaffold import workflows
from benchduet.sides.environments.declared import ALWAYS
from benchduet.sides.environments.dependencies import declared_in
from gitea import tool

ROOT = Path(__file__).parents[3]
ACTION = "acme/benchduet@" + "1" * 40
BENCHMARK = "def test_sum(size: int, benchmark):\n    benchmark(sum, range(size))\n"
EVERYTHING = [
    *("--gpu-runner", "self-hosted,linux", "--gpu-container", "nvidia/cuda:13.0.0-base"),
    *("--setup", "pip install torch\npip install .", "--setup", "make data"),
    *("--label", "it's: slow", "--shards", "8", "--nightly", "--only-on-change"),
    *("--combine", "--pages", "gh-pages"),
]


@pytest.fixture
def init(project, monkeypatch):
    project.commit({"benchmarks/test_sum.py": BENCHMARK, "tests/test_plain.py": "def test(): ..."})
    monkeypatch.chdir(project.root)
    return lambda *flags: main(["init", "--action", ACTION, *flags])


def workflow(root, name="benchmarks.yml"):
    return yaml.safe_load((root / ".github/workflows" / name).read_text())


def audit(root, *others):
    files = sorted((root / ".github/workflows").iterdir())
    for command in (
        [tool("actionlint"), *files],
        [tool("zizmor"), "--offline", "--strict-collection", *files, *others],
    ):
        done = subprocess.run(command, cwd=root, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr


def test_our_own_workflows_and_action_pass_actionlint_and_zizmor():
    audit(ROOT, "action.yml")


@pytest.mark.parametrize(
    "flags",
    [[], ["--gpu-runner", "self-hosted", "--container", "python:3.12"], EVERYTHING, ["--reusable"]],
)
def test_what_it_writes_passes_actionlint_and_zizmor(init, project, flags):
    assert init(*flags) == 0
    audit(project.root)


def test_what_it_writes_uses_only_inputs_that_the_action_has(init, project):
    shutil.copy(ROOT / "action.yml", project.root)
    assert init(*EVERYTHING, "--action", "./") == 0
    audit(project.root)


def test_its_calls_use_only_inputs_that_the_reusable_workflow_has(init, project):
    assert init(*EVERYTHING, "--reusable") == 0
    audit(project.root)
    offered = workflow(ROOT, "reusable.yml")
    for file in (project.root / ".github/workflows").iterdir():
        [job] = workflow(project.root, file.name)["jobs"].values()
        assert job["uses"] == ACTION.replace("@", "/.github/workflows/reusable.yml@")
        assert job["with"].keys() <= offered[True]["workflow_call"]["inputs"].keys()
    steps = [step for job in offered["jobs"].values() for step in job["steps"]]
    passed = {
        name for it in steps if it.get("uses") == "./.benchduet-action" for name in it["with"]
    }
    assert passed <= yaml.safe_load((ROOT / "action.yml").read_text())["inputs"].keys()


@pytest.mark.parametrize(
    ("event", "unapproved", "expected"),
    [
        ("pull_request", "false", ["cpu 1/2", "cpu 2/2", "cuda 1/2", "cuda 2/2"]),
        ("pull_request", "true", ["cpu 1/2", "cpu 2/2"]),
        ("push", "", ["cpu 1/1", "cuda 1/1"]),
        ("pull_request_target", "true", []),
    ],
)
def test_the_reusable_workflow_plans_its_jobs(tmp_path, event, unapproved, expected):
    given = {"runner": "ubuntu-latest", "gpu-runner": "self-hosted, gpu", "shards": 2}
    (output := tmp_path / "output").touch()
    env = {"INPUTS": json.dumps(given), "UNAPPROVED": unapproved, "GITHUB_EVENT_NAME": event}
    script = workflow(ROOT, "reusable.yml")["jobs"]["plan"]["steps"][0]["run"]
    subprocess.run([sys.executable, "-c", script], env={**env, "GITHUB_OUTPUT": output})
    jobs = json.loads(output.read_text().partition("=")[2] or "[]")
    assert [f"{job['device']} {job['shard']}" for job in jobs] == expected


def test_the_reusable_workflow_lets_only_the_default_branch_run_in_a_job_that_may_push():
    jobs = workflow(ROOT, "reusable.yml")["jobs"]
    assert jobs["measure"]["permissions"] == {"contents": "read"}
    assert "records == 'true'" in jobs["record"]["if"]
    assert "!github.event.pull_request" in jobs["plan"]["outputs"]["records"]


@pytest.mark.parametrize("python", ["3.10", "3.11", "3.12", "3.13", "3.14", "3.15"])
def test_the_lock_file_meets_every_dependency_and_names_no_host(python):
    def for_python(name):
        found = declared_in(name, (ROOT / name.replace(".txt", ".lock")).read_bytes())
        wanted = [it for it in found if name != "pyproject.toml" or it.place == ALWAYS]
        given = {"python_version": python, "python_full_version": f"{python}.9"}
        return [
            it.requirement for it in wanted if not it.marker or Marker(it.marker).evaluate(given)
        ]

    locked = {it.name: next(iter(it.specifier)).version for it in for_python("action.txt")}
    for it in for_python("pyproject.toml"):
        version = locked.get(canonicalize_name(it.name))
        assert version and version in it.specifier, f"{it} is not met. Run `make lock`."
    assert "://" not in (ROOT / "action.lock").read_text()


def test_it_finds_the_benchmarks(init, project):
    project.write({"tests/test_mixed.py": BENCHMARK, "perf/bench_io.py": BENCHMARK})
    init()
    found = ("benchmarks", "perf/bench_io.py", "tests/test_mixed.py")
    assert load_settings(project.root).suite == found


@pytest.mark.parametrize(
    "old", [b"[project]\r\nname = 'x'", b"[tool.benchduet]\nthreshold = 9\n", b"tool = {a = 1}\n"]
)
def test_it_overwrites_nothing(init, project, old):
    (project.root / "pyproject.toml").write_bytes(old)
    project.write({".github/workflows/benchmarks-history.yml": "mine"})
    assert init() == 0
    once = (project.root / "pyproject.toml").read_bytes()
    assert init("--shards", "4") == 0
    assert once.startswith(old) and (project.root / "pyproject.toml").read_bytes() == once
    assert workflow(project.root, "benchmarks-history.yml") == "mine"
    assert workflow(project.root)["env"]["SHARDS"] == 1
    assert workflow(project.root)["jobs"]["cpu"]["steps"][-1]["with"]["suite"] == "benchmarks"


def test_a_job_names_its_runner_container_and_set_up(init, project):
    init(*EVERYTHING)
    job = workflow(project.root)["jobs"]["gpu"]
    assert job["runs-on"] == ["self-hosted", "linux"]
    options = "--shm-size 8g --gpus all"
    assert job["container"] == {"image": "nvidia/cuda:13.0.0-base", "options": options}
    assert job["steps"][-2]["run"] == "pip install torch\npip install .\nmake data\n"
    assert "github.event.action == 'labeled'" in job["if"]
    assert job["steps"][-1]["with"]["label"] == "it's: slow"
    assert "label.name == 'it''s: slow'" in workflow(project.root)["jobs"]["plan"]["if"]


def test_without_a_gpu_runner_no_job_waits_for_one(init, project):
    init()
    assert list(workflow(project.root)["jobs"]) == ["plan", "cpu"]
    for name in ("benchmarks.yml", "benchmarks-history.yml"):
        assert "vars.BENCHDUET_GPU_RUNNER != ''" in workflow(ROOT, name)["jobs"]["gpu"]["if"]


def test_the_posting_workflow_checks_out_and_runs_nothing(init, project):
    init()
    [job] = workflow(project.root, "benchmarks-comment.yml")["jobs"].values()
    assert job["steps"] == [{"uses": ACTION}] and "conclusion != 'skipped'" in job["if"]
    assert workflow(project.root)["permissions"] == {"contents": "read"}


@pytest.mark.parametrize(("shards", "listed"), [("3", "shards=[1,2,3]\n"), ("257", ""), ("x", "")])
def test_one_number_makes_the_matrix(init, project, shards, listed):
    init()
    script = workflow(project.root)["jobs"]["plan"]["steps"][0]["run"]
    (output := project.root / "output").touch()
    env = {**os.environ, "SHARDS": shards, "GITHUB_OUTPUT": str(output)}
    done = subprocess.run(["bash", "-ec", script], env=env, capture_output=True)
    assert (output.read_text(), done.returncode) == (listed, 0 if listed else 2)


def test_the_action_is_where_this_copy_was_installed_from(init, project, tmp_path, monkeypatch):
    origin = '{"url": "https://u:secret@github.com/acme/duet.git", "vcs_info": {"commit_id": "1a"}}'
    (tmp_path / "direct_url.json").write_text(origin)
    installed = workflows.metadata.Distribution.at(tmp_path)
    monkeypatch.setattr(workflows.metadata, "distribution", lambda _: installed)
    main(["init"])
    assert workflow(project.root)["jobs"]["cpu"]["steps"][-1]["uses"] == "acme/duet@1a"


def test_an_unknown_origin_is_left_for_the_user_to_fill_in(init, monkeypatch, capsys):
    monkeypatch.setattr(workflows, "installed_action", lambda: None)
    assert main(["init"]) == 0
    assert "replace OWNER/benchduet@COMMIT" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("flags", "named"),
    [([], "fixture"), (["missing"], "missing"), (["--shards=257"], "256"), (["--action=x"], "REF")],
)
def test_bad_input_writes_nothing(init, project, capsys, flags, named):
    project.commit({"benchmarks/test_sum.py": None})
    assert init(*flags) == 2
    assert named in capsys.readouterr().err and project.git("status", "--porcelain") == ""
