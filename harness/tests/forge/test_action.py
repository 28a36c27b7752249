"""The action's steps, called as action.yml calls them. Its `run` has tests of its own."""

import gzip
import json
import signal
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import pytest
import yaml

from benchduet.cli.action.__main__ import main
from benchduet.forge.data_branch import DataBranch
from benchduet.forge.inputs import Inputs
from benchduet.formats.report import read_report, write_report
from benchduet.model import Shard, Side, Verdict
from benchduet.sides.cache import Cache
from hub import BOT, HEAD, OLD, REPO, TOKEN, Fault, hub, pull, report, workflow_run  # noqa: F401

ACTION = yaml.safe_load((Path(__file__).parents[3] / "action.yml").read_text())
GPU = "Result of GPU Benchmark Tests"
WEB = "http://hub.localhost"
SUITE = """
    import work

    def test_work(benchmark):
        benchmark(work.work)
"""


class Action:
    def __init__(self, folder, monkeypatch):
        self.temp, self.monkeypatch = folder, monkeypatch

    def prepare(self, **inputs):
        self.folder = Path(tempfile.mkdtemp(dir=self.temp))
        (self.temp / "outputs").unlink(missing_ok=True)
        given = {name: spec.get("default", "") for name, spec in ACTION["inputs"].items()}
        given.update({name.replace("_", "-"): value for name, value in inputs.items()})
        given.update(token=TOKEN, python=inputs.get("python", sys.executable))
        self.monkeypatch.setenv("BENCHDUET_JOB", str(self.folder))
        self.monkeypatch.setenv("BENCHDUET_INPUTS", json.dumps(given))
        return main(["prepare"])

    def measure(self):
        return max(main(["measure"]), main(["gather"]))

    def publish(self, measured=None):
        if measured:
            write_report(measured, self.folder / "report.json")
        return main(["publish"])

    @property
    def arguments(self):
        return json.loads((self.folder / "run.json").read_text())["arguments"]

    @property
    def base(self):
        return next(a for a in self.arguments if a.startswith("--base=")).partition("=")[2]


@pytest.fixture
def action(server, project, tmp_path, monkeypatch):
    """On a pull request's merge commit, with a bare repository in the place of the remote."""
    subprocess.run(["git", "init", "--quiet", "--bare", tmp_path / REPO], check=True)
    monkeypatch.setenv("GITHUB_SERVER_URL", WEB)
    for name, value in {
        "COUNT": 1,
        "KEY_0": f"url.file://{tmp_path}.insteadOf",
        "VALUE_0": WEB,
    }.items():
        monkeypatch.setenv(f"GIT_CONFIG_{name}", str(value))
    monkeypatch.setenv("BENCHDUET_CACHE_SIZE", "1G")
    monkeypatch.setenv("BENCHDUET_CACHE", str(project.cache))
    monkeypatch.delenv("RUNNER_ENVIRONMENT", raising=False)
    monkeypatch.chdir(project.root)
    made = Action(tmp_path, monkeypatch)
    made.first = project.commit({"test_work.py": SUITE, "work.py": "work = lambda: sum(range(99))"})
    project.git("switch", "--quiet", "--create", "topic")
    made.topic = project.commit({"work.py": "work = lambda: sum(range(9999))"})
    project.git("switch", "--quiet", "main")
    made.main = project.commit({"other": ""})
    project.git("merge", "--quiet", "--no-edit", "topic")
    server.in_actions("pull_request", {"action": "synchronize", "pull_request": pull()})
    return made


def test_action_yml_and_the_code_name_the_same_inputs():
    assert {*Inputs.__struct_encode_fields__, "token"} == set(ACTION["inputs"])


def test_no_script_holds_an_expression_and_measuring_gets_no_token():
    steps = ACTION["runs"]["steps"]
    assert not any("${{" in step.get("run", "") for step in steps)
    [measure] = [step for step in steps if step.get("id") == "measure"]
    assert set(measure["env"]) == {"BENCHDUET_PYTHON", "BENCHDUET_JOB"}


def test_a_pull_request_is_measured_and_commented_on(action, server, monkeypatch):
    monkeypatch.setenv("BENCHDUET_PAGE_URL", "https://github.example/artifacts/9")
    assert action.prepare(suite="test_work.py", fail_on_regression="true") == 0
    assert action.measure() == 0
    assert action.publish() == 1
    outputs, [body] = server.outputs(), server.bodies()
    assert (outputs["status"], outputs["worsened"]) == ("warning", "1")
    assert set(ACTION["outputs"]) - set(outputs) == {"issue-url"}
    assert "| Base `main` |" in body and outputs["artifact"].startswith("benchduet-report-")
    assert "test_work" in Path(outputs["page"]).read_text()
    assert f"commit={HEAD}" in body and "https://github.example/artifacts/9" in body
    files = (file for file in action.folder.rglob("*") if file.is_file())
    assert not any(TOKEN.encode() in file.read_bytes() for file in files)


def test_the_base_is_the_merges_first_parent_though_the_event_lags(action, server):
    server.in_actions("pull_request", {"pull_request": {**pull(), "base": {"sha": action.first}}})
    action.prepare(suite="'a b' c", args="-k 'x or y' -- -p no:thing")
    assert action.base == action.main
    assert action.arguments[1:3] == ["a b", "c"]
    assert action.arguments[-5:] == ["-k", "x or y", "--", "-p", "no:thing"]


def test_a_checkout_of_the_branch_is_measured_against_the_merge_base(action, server, project):
    project.git("switch", "--quiet", "topic")
    request = {**pull(sha=project.commit()), "base": {"sha": action.main}}
    server.in_actions("pull_request", {"pull_request": request})
    action.prepare()
    assert action.base == action.first


def test_a_shallow_clone_gets_the_remedy(action, project, tmp_path, monkeypatch, capsys):
    project.git("clone", "--quiet", "--depth=1", f"file://{project.root}", tmp_path / "shallow")
    monkeypatch.chdir(tmp_path / "shallow")
    assert action.prepare() == 2
    assert "fetch-depth" in capsys.readouterr().err


def test_a_checkout_made_without_git_gets_the_remedy(action, project, capsys):
    (project.root / ".git").rename(project.root / "gone")
    assert action.prepare() == 2
    assert "before the checkout" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("variable", "value", "remedy"),
    [
        ("PATH", "", "before the checkout"),
        ("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1", "safe.directory"),
    ],
)
def test_a_containers_checkout_gets_the_remedy(
    action, monkeypatch, capsys, variable, value, remedy
):
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", "/dev/null")
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.setenv(variable, value)
    assert action.prepare() == 2
    assert remedy in capsys.readouterr().err


@pytest.mark.parametrize(
    "inputs",
    [
        {"shard": "1/257"},
        {"device": "tpu"},
        {"cache": "maybe"},
        {"args": "'"},
        {"python": "none"},
        {"working-directory": "none"},
        {"pages-folder": "../up"},
        {"dashboard-url": "x"},
        {"combine": "true"},
    ],
)
def test_a_bad_input_is_named(action, capsys, inputs):
    assert action.prepare(**inputs) == 2
    assert f"`{next(iter(inputs))}`" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("happened", "added", "inputs", "code"),
    [
        ("labeled", "Benchmark", {}, 0),
        ("labeled", "docs", {}, 2),
        ("labeled", "slow", {"label": "slow"}, 0),
        ("unlabeled", "benchmark", {}, 2),
    ],
)
def test_one_label_approves_one_commit_of_a_fork(
    action, server, monkeypatch, happened, added, inputs, code
):
    monkeypatch.setenv("RUNNER_ENVIRONMENT", "self-hosted")
    request = {**pull(repo="stranger/widgets"), "labels": [{"name": "benchmark"}]}
    payload = {"action": happened, "label": {"name": added}, "pull_request": request}
    server.in_actions("pull_request", payload)
    assert action.prepare(**inputs) == code


def test_a_comment_starts_a_run_only_of_the_repositorys_own_code(
    action, server, project, tmp_path, monkeypatch, capsys
):
    monkeypatch.setenv("GITHUB_SHA", project.git("rev-parse", "HEAD"))
    server.in_actions("issue_comment", {"issue": {"number": 1}})
    assert (action.prepare(), action.publish(report())) == (0, 0) and not recorded(tmp_path)
    project.git("switch", "--quiet", "--detach")
    project.commit({"work.py": ""})
    project.git("push", "--quiet", tmp_path / REPO, "HEAD:refs/pull/1/head")
    assert action.prepare() == 2 and "`issue_comment`" in capsys.readouterr().err
    project.git("push", "--quiet", tmp_path / REPO, "HEAD:refs/heads/ours")
    assert action.prepare() == 0


def test_nothing_is_measured_with_a_token_that_a_fork_could_use(action, server):
    server.in_actions("pull_request_target", {"pull_request": pull()})
    assert action.prepare() == 2
    assert "measures" not in server.outputs()


def test_a_forks_run_writes_the_summary_and_leaves_the_posting(action, server, tmp_path):
    server.in_actions("pull_request", {"pull_request": pull(repo="stranger/widgets")})
    action.prepare()
    assert action.publish(report()) == 0
    assert server.requests == [] and "test_sum" in (tmp_path / "summary").read_text()


@pytest.mark.parametrize("earlier", [OLD, HEAD])
def test_a_job_without_a_report_marks_the_old_comment(action, server, monkeypatch, earlier):
    action.prepare()
    action.publish(report(pull_request_head=earlier))
    monkeypatch.setenv("BENCHDUET_JOB_STATUS", "cancelled")
    for _ in range(2):
        assert action.prepare() == 0 and "measures" not in server.outputs()
        action.publish()
    [body] = server.bodies()
    assert body.count("Out of date") == 1 and "left no report" in body and "test_sum" in body


def test_a_run_cancelled_by_a_push_leaves_the_newer_comment_alone(action, server):
    action.prepare()
    action.publish(report())
    server.in_actions("pull_request", {"pull_request": pull(sha=OLD)})
    action.prepare()
    action.publish()
    assert "Out of date" not in server.bodies()[0]


def test_the_cache_is_restored_only_into_the_same_environment(action, server, monkeypatch):
    def keys(**inputs):
        action.prepare(**inputs)
        return server.outputs()["cache-key"], server.outputs()["restore-keys"].split()

    saved, _ = keys(shard="1/2")
    monkeypatch.setenv("GITHUB_RUN_ID", "8")
    later, (own, shared) = keys(shard="1/2")
    assert later != saved and saved.startswith(own) and own.startswith(shared)
    assert keys(shard="2/2")[0] != later

    other = action.temp / "other/bin/python"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", other.parents[1]], check=True)
    assert not saved.startswith(tuple(keys(shard="1/2", python=str(other))[1]))


@pytest.fixture
def second_workflow(action, server):
    server.pulls = [pull(repo="stranger/widgets")]
    server.in_actions("workflow_run", workflow_run())
    return action


def test_a_forks_shards_become_one_comment_a_device(second_workflow, server):
    server.upload("benchduet-report-cpu-1of2", report("test_first_attempt"))
    for index in (1, 2):
        shard = report(f"test_{index}", shard=Shard(index=index, count=2, total=2))
        server.upload(f"benchduet-report-cpu-{index}of2", shard)
    server.upload("benchduet-report-cuda", report(title=GPU, device="cuda"))
    server.upload("benchduet-cpu.html", "a page of the fork's", file="page.html")
    assert (second_workflow.prepare(), second_workflow.publish()) == (0, 0)
    cpu, gpu = server.bodies()
    assert "test_1" in cpu and "test_2" in cpu and "first_attempt" not in cpu and "GPU" in gpu
    assert server.outputs()["total"] == "3"
    assert "GPU" in Path(server.outputs()["second-page"]).read_text()


def test_two_devices_share_one_comment_and_each_links_to_its_own_page(
    second_workflow, server, monkeypatch
):
    slow = report("test_slow", 1.5, title=GPU, device="cuda")
    slow = replace(slow, benchmarks=(replace(slow.benchmarks[0], profile="t.py::test_slow"),))
    server.upload("benchduet-report-cuda", slow)
    server.upload("benchduet-report-cpu", report())
    monkeypatch.setenv("BENCHDUET_PAGE_URL", "https://pages.example/cpu")
    monkeypatch.setenv("BENCHDUET_SECOND_PAGE_URL", "https://pages.example/gpu")
    second_workflow.prepare(combine="true", dashboard_url="https://charts.example/")
    assert second_workflow.publish() == 0
    [body] = server.bodies()
    assert "https://pages.example/gpu#benchmark=t.py%3A%3Atest_slow" in body
    assert "https://charts.example/#benchmark=t.py%3A%3Atest_slow&device=cuda" in body
    assert (body.count("<details>"), server.outputs()["status"]) == (2, "warning")


def test_a_skipped_run_leaves_the_comment_alone(second_workflow, server):
    server.add(BOT, f"<!-- benchduet key=x commit={OLD} -->\n\nResults")
    server.in_actions("workflow_run", workflow_run(conclusion="skipped"))
    assert (second_workflow.prepare(), second_workflow.publish()) == (0, 0)
    assert server.requests == []


def test_a_device_that_did_not_report_is_marked(second_workflow, server):
    server.pulls[0]["head"]["sha"] = OLD
    server.in_actions("workflow_run", workflow_run(sha=OLD))
    server.upload("benchduet-report-cpu", report())
    server.upload("benchduet-report-cuda", report(title=GPU))
    second_workflow.prepare()
    second_workflow.publish()
    server.pulls[0]["head"]["sha"] = HEAD
    server.in_actions("workflow_run", workflow_run(conclusion="failure"))
    server.artifacts.pop()
    second_workflow.prepare()
    second_workflow.publish()
    assert ["Out of date" in body for body in server.bodies()] == [False, True]


@pytest.mark.parametrize(
    ("content", "file", "said"),
    [
        ("{" + " " * 300_000, "report.json", "over the limit"),
        (gzip.compress(b"{}"), "report.json", "not a benchduet report"),
        ('{"title": 1}', "report.json", "Artifact"),
        ("{}", "../report.json", "no readable"),
    ],
    ids=["inflates", "nested", "invalid", "misnamed"],
)
def test_a_bad_artifact_costs_only_itself(
    second_workflow, server, monkeypatch, capsys, content, file, said
):
    monkeypatch.setattr("benchduet.forge.artifacts.LARGEST_REPORT", 100_000)
    server.upload("benchduet-report-bad", content, file)
    server.upload("benchduet-report-good", report())
    assert second_workflow.prepare() == 2
    assert said in capsys.readouterr().err
    second_workflow.publish()
    assert len(server.bodies()) == 1


def test_a_fork_cannot_flood_the_thread(second_workflow, server):
    for index in range(17):
        server.upload(f"benchduet-report-{index}", report(title=str(index)))
    assert second_workflow.prepare() == 2
    second_workflow.publish()
    assert server.comments == []


def test_unreadable_artifacts_name_the_permission(second_workflow, server, capsys):
    server.faults.append(Fault("GET", "/artifacts", 403))
    assert second_workflow.prepare() == 3
    assert "actions: read" in capsys.readouterr().err


def saved_result(file, mean):
    figures = dict.fromkeys(("min", "max", "mean", "median"), mean)
    stats = {**figures, "ops": 1 / mean, "stddev": 0, "rounds": 77, "iterations": 1}
    row = {"name": "test_sum", "fullname": "t.py::test_sum", "stats": stats}
    Path(file).write_text(json.dumps({"machine_info": {}, "benchmarks": [row]}))


def test_the_replaced_actions_inputs_give_its_comment(action, server):
    saved_result("new.json", 0.0102)
    saved_result("old.json", 0.01)
    files = {"benchmark_file": "new.json", "comparison_benchmark_file": "old.json"}
    for threshold, worsened in (("0", "1"), ("5", "0")):
        options = {"benchmark_metrics": "name, rounds", "comparison_threshold": threshold}
        assert action.prepare(**files, **options, benchmark_title="Mine") == 0
        assert action.publish() == 0
        assert server.outputs()["worsened"] == worsened
    [body] = server.bodies()
    assert "Mine" in body and "Rounds" in body and "Mean" not in body and "-1.96" in body


def test_the_replaced_action_needed_no_inputs(action, server):
    saved_result("output.json", 0.01)
    assert (action.prepare(), action.publish()) == (0, 0)
    [body] = server.bodies()
    assert "Result of Benchmark Tests" in body and "Iterations" in body and "Change" not in body


def test_a_push_is_measured_whole_and_a_release_is_the_anchor(action, server, project):
    for before, base in ((action.first, action.first), ("0" * 40, action.main), (OLD, action.main)):
        server.in_actions("push", {"before": before})
        action.prepare()
        assert action.base == base
    assert action.prepare(base="last-release") == 0 and "measures" not in server.outputs()
    project.git("tag", "v1", action.first)
    project.git("tag", "v2")
    action.prepare(base="last-release")
    assert action.base == "v1"


def test_a_night_goes_on_from_the_last_recorded_commit(action, server, project, tmp_path):
    server.in_actions("schedule", {})
    recorded = project.git("rev-parse", "HEAD")
    action.prepare(suite="test_work.py")
    assert (action.measure(), action.publish()) == (0, 0)
    assert "dashboard" in server.outputs()["page"] and server.requests == []
    assert DataBranch(str(tmp_path / REPO), "benchduet-data", tmp_path / "reader").fetch()
    assert project.git("status", "--porcelain") == ""

    assert action.prepare() == 0 and "measures" not in server.outputs()
    project.commit()
    project.commit()
    action.prepare()
    assert action.base == recorded

    server.in_actions("pull_request", {"pull_request": pull()})
    action.prepare(affected="true")
    assert {"--affected", f"--store={action.folder}/data/results"} <= set(action.arguments)


def recorded(tmp_path):
    return DataBranch(str(tmp_path / REPO), "benchduet-data", tmp_path / "reader").fetch()


@pytest.mark.parametrize(
    ("event", "payload", "ref"),
    [
        ("push", {}, "refs/heads/topic"),
        ("push", {}, "refs/tags/main"),
        ("workflow_dispatch", {}, "refs/heads/topic"),
        ("merge_group", {}, "refs/heads/gh-readonly-queue/main/pr-1"),
    ],
)
def test_only_the_default_branch_is_recorded(action, server, tmp_path, capsys, event, payload, ref):
    server.in_actions(event, payload, ref)
    assert (action.prepare(), action.publish(report())) == (0, 0)
    assert "`mode: record`" in capsys.readouterr().out and server.outputs()["measures"]
    assert not recorded(tmp_path) and server.requests == []
    assert (action.prepare(mode="record"), action.publish(report())) == (0, 0)
    assert recorded(tmp_path)


def test_only_a_checkout_of_the_events_commit_or_an_ancestor_is_recorded(
    action, server, project, tmp_path, monkeypatch
):
    def records():
        assert (action.prepare(), action.publish(report())) == (0, 0)
        return bool(recorded(tmp_path))

    monkeypatch.setenv("GITHUB_SHA", project.git("rev-parse", "HEAD"))
    server.in_actions("workflow_dispatch", {})
    project.commit({"work.py": ""})  # As if it were a fork's `main`.
    assert not records()
    project.git("switch", "--quiet", "--detach")
    assert not records()
    project.git("switch", "--quiet", "topic")
    assert not records()
    project.git("switch", "--quiet", "--detach", action.main)
    assert records()


@pytest.mark.parametrize(
    ("actor", "lacking", "code", "comments"),
    [
        ("dependabot[bot]", "", 0, 1),
        ("dependabot[bot]", "pull-requests", 0, 0),
        ("x", "pull-requests", 3, 0),
    ],
)
def test_dependabot_comments_if_it_may(action, server, monkeypatch, actor, lacking, code, comments):
    monkeypatch.setenv("GITHUB_ACTOR", actor)
    server.lacking = {lacking}
    action.prepare()
    assert (action.publish(report()), len(server.comments)) == (code, comments)


def test_an_enterprise_server_gets_the_comment_and_no_upload(action, server, monkeypatch):
    monkeypatch.setenv("GITHUB_SERVER_URL", server.url)
    assert action.prepare(data_branch="") == 0
    write_report(report(), action.folder / "report.json")
    assert (main(["gather"]), action.publish()) == (0, 0)
    assert not {"artifact", "page"} & server.outputs().keys() and len(server.comments) == 1


@pytest.mark.parametrize("ending", [signal.SIGKILL, None], ids=["killed", "in a container"])
def test_a_job_that_ends_early_posts_what_it_had(action, server, project, tmp_path, ending):
    waits = f"""
    def test_z(benchmark):
        import os, time
        open({str(tmp_path / "reached")!r}, "w").close()
        while os.path.exists({str(tmp_path / "reached")!r}):
            time.sleep(0.05)
    """
    project.commit({"test_work.py": SUITE + waits})
    action.prepare(suite="test_work.py")
    measuring = subprocess.Popen([sys.executable, "-m", "benchduet.cli.action", "measure"])
    try:
        saved = action.folder / "report.json"
        while not ((tmp_path / "reached").exists() and read_report(saved).benchmarks):
            assert measuring.poll() is None
            time.sleep(0.05)
        if ending:
            measuring.send_signal(ending)
            measuring.wait()
        assert (main(["gather"]), action.publish()) == (0, 0)
        assert measuring.poll() is not None
    finally:
        measuring.kill()
        (tmp_path / "reached").unlink(missing_ok=True)
    [body] = server.bodies()
    assert "partial" in body and "test_work" in body and server.outputs()["status"] != "ok"


def test_a_project_in_a_folder_is_measured_there(action, project, monkeypatch):
    project.commit({"libs/a/pyproject.toml": ""})
    action.prepare(working_directory="libs/a")
    monkeypatch.setattr("benchduet.cli.action.measure.benchduet", lambda _: Path.cwd().name == "a")
    monkeypatch.chdir(project.root)
    assert main(["measure"]) is True


def test_the_cache_is_saved_only_when_it_gained_something(action, server, monkeypatch):
    def saves(name, size):
        def run(_):
            cache = Cache()
            (cache.use(name, lambda _: True) / "file").write_bytes(bytes(size))
            cache.close()

        monkeypatch.setattr("benchduet.cli.action.measure.benchduet", run)
        action.prepare()
        main(["measure"])
        return "save-cache" in server.outputs()

    steps = ("a", 10), ("a", 500), ("a", 2 << 20), ("b", 10)
    assert [saves(*step) for step in steps] == [True, False, True, True]


def test_a_nights_regression_is_an_issue_and_a_chart_until_it_is_undone(
    action, server, project, tmp_path, capsys
):
    def night(ratio):
        sides = project.git("rev-parse", "HEAD"), project.commit(), project.commit()
        date = f"2026-01-{next(days):02}T03:00:00+00:00"
        base, head = (Side(label=it, commit=it, committed=date) for it in sides[::2])
        made = report(ratio=ratio, base=base, head=head, started=date)
        if ratio < 1:
            row = replace(made.benchmarks[0], verdict=Verdict.IMPROVED)
            made = replace(made, benchmarks=(row,))
        action.prepare(issue="true", pages_branch="site", dashboard_url="https://charts.example/")
        assert action.publish(made) == 0
        return [issue["state"] for issue in server.issues]

    days = iter(range(1, 30))
    project.git("push", "--quiet", tmp_path / REPO, "HEAD:refs/heads/site")
    server.in_actions("schedule", {})
    server.serves_pages = False
    assert night(1.0) == [] and "let Pages deploy from the branch site" in capsys.readouterr().err
    server.serves_pages = True
    assert [night(it) for it in (1.5, 1.0, 1 / 1.5)] == [["open"], ["open"], ["closed"]]
    body = server.issues[0]["body"]
    assert all(
        it in body for it in ("50% slower", "benchduet bisect", "/compare/", "charts.example")
    )
    published = project.git("--git-dir", tmp_path / REPO, "ls-tree", "-r", "--name-only", "site")
    assert {"work.py", "benchduet/index.html"} <= set(published.split()) and server.builds == 3
