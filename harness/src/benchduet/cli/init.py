"""`benchduet init`: writes the workflows and the settings into a repository."""

import argparse
import codecs
import json
import os
import re
import shlex
from dataclasses import replace
from pathlib import Path, PurePosixPath

from benchduet.cli.log import say
from benchduet.config import Settings, load_settings, parse_settings
from benchduet.errors import BenchduetError
from benchduet.forge.inputs import MOST_SHARDS
from benchduet.forge.scaffold import workflows
from benchduet.forge.scaffold.installing import install_commands
from benchduet.forge.scaffold.placement import place
from benchduet.forge.scaffold.project import Project, find_project
from benchduet.git import Repository
from benchduet.sides.suites import SHIPPED

_PLACEHOLDER = "OWNER/benchduet@COMMIT"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("suites", nargs="*", metavar="SUITE", help="default: the benchmarks that it finds")
    add(
        "--action",
        metavar="OWNER/NAME@REF",
        help="where benchduet is on GitHub (default: where this copy was installed from)",
    )
    add("--runner", default="ubuntu-latest", metavar="LABELS", help="for the CPU job, with commas")
    add("--container", metavar="IMAGE", help="for the CPU job")
    add("--gpu-runner", metavar="LABELS", help="adds a GPU job on that runner")
    add("--gpu-container", metavar="IMAGE", help="for the GPU job")
    add(
        "--setup",
        action="append",
        metavar="COMMAND",
        help="installs what the benchmarks need; may be repeated (default: as the project does)",
    )
    add("--python-version", metavar="VERSION", help="default: the project's")
    add("--label", help="measure only pull requests that have this label")
    add("--shards", type=int, default=1, metavar="N", help="spread each job over N runners")
    add("--tests", action="store_true", help="also time edited functions with the unit tests")
    add("--nightly", action="store_true", help="record history each night, not on each push")
    add("--only-on-change", action="store_true", help="comment only when something changed")
    add("--combine", action="store_true", help="one comment for the CPU and the GPU")
    add("--no-issue", action="store_true", help="open no issue when the history gets worse")
    add("--pages", metavar="BRANCH", help="publish the dashboard on GitHub Pages' branch")
    add("--reusable", action="store_true", help="short workflows that call benchduet's own")


def _check(args: argparse.Namespace) -> None:
    if args.action and not re.fullmatch(r"[\w.-]+/[\w./-]+@[\w./-]+|\./[\w./-]*", args.action):
        raise BenchduetError(f"--action: {args.action!r} is not an action. Write OWNER/NAME@REF.")
    if not 1 <= args.shards <= MOST_SHARDS:
        raise BenchduetError(
            f"--shards: a matrix holds 1 to {MOST_SHARDS} jobs. Choose from those."
        )
    if args.gpu_container and not args.gpu_runner:
        raise BenchduetError("--gpu-container is for the GPU job. Name its runner: --gpu-runner.")
    if args.combine and not args.gpu_runner:
        raise BenchduetError("--combine joins the GPU's report to the CPU's. Add --gpu-runner.")
    for flag, text in (("--pages", args.pages), ("--python-version", args.python_version)):
        if text is not None and not re.fullmatch(r"\w[\w./-]*", text):
            raise BenchduetError(f"{flag}: {text!r} is not a name. Write it as gh-pages or 3.13.")
    if args.label and re.search(r"[\x00-\x1f]|\$\{\{|\}\}", args.label):
        raise BenchduetError("--label cannot hold a line end or double braces. Choose another.")


def _runners(args: argparse.Namespace) -> tuple[workflows.Runner, ...]:
    def labels(text: str, option: str) -> tuple[str, ...]:
        if found := tuple(label.strip() for label in text.split(",") if label.strip()):
            return found
        raise BenchduetError(f"{option} is empty. Give a runner's labels, as in self-hosted,gpu.")

    cpu = workflows.Runner("cpu", "cpu", labels(args.runner, "--runner"), args.container)
    if args.gpu_runner is None:
        return (cpu,)
    gpu = labels(args.gpu_runner, "--gpu-runner")
    return cpu, workflows.Runner("gpu", "cuda", gpu, args.gpu_container)


def _project(named: list[str], repository: Repository) -> Project:
    def from_root(name: str) -> str:
        path = Path(name).resolve()
        if not (path.exists() and path.is_relative_to(repository.root)):
            raise BenchduetError(f"{name} is not in the repository. Name a file or folder in it.")
        return path.relative_to(repository.root).as_posix()

    paths = [from_root(name) for name in named if name != SHIPPED]
    return find_project(repository, PurePosixPath(from_root(".")), paths)


def _suites(named: list[str], project: Project, settings: Settings) -> list[str]:
    """As a command in the project's folder names them. None where `run` needs no telling."""

    def from_project(suite: str) -> str:
        home = project.repository.root / project.folder
        relative = Path(os.path.relpath(Path(suite).resolve(), home)).as_posix()
        return f"./{SHIPPED}" if relative == SHIPPED else relative

    if named:
        return [suite if suite == SHIPPED else from_project(suite) for suite in named]
    if settings.suite or settings.command:
        return []
    if project.found or project.unit_tests:
        return project.suite
    raise BenchduetError(
        "No benchmarks were found: no test uses the `benchmark` fixture or marker, and there is no "
        "asv suite, pyperf script or [[tool.benchduet.command]]. Write one, or name the suite: "
        "`benchduet init benchmarks`. Or have your unit tests time the functions that each pull "
        "request edits: `benchduet init --tests`."
    )


def _add_settings(file: Path, suites: list[str]) -> bool:
    """Appends a table for benchduet, unless the file has one or could not take one."""
    old = file.read_bytes() if file.exists() else b""
    if old.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return False
    table = f"[tool.benchduet]\nsuite = {json.dumps(suites, ensure_ascii=False)}\n"
    if old:
        table = ("\n" if old.endswith(b"\n") else "\n\n") + table
    added = table.replace("\n", "\r\n" if b"\r\n" in old else "\n").encode()
    try:
        parse_settings(old + added, str(file))
    except BenchduetError:
        return False
    with file.open("ab") as opened:
        opened.write(added)
    return True


def _write(args: argparse.Namespace, repository: Repository, action: str) -> bool:
    root, runners = repository.root, _runners(args)
    project = _project(args.suites, repository)
    settings = load_settings(root / project.folder)
    project = replace(project, unit_tests=args.tests or settings.tests)
    suites = _suites(args.suites, project, settings)
    folder = root / ".github/workflows"
    placement = place(folder, action)
    if not (suites or project.found or settings.suite or settings.command):
        placement.free.pop("benchmarks-history", None)  # The history holds only benchmarks.
    plan = workflows.Scaffold(
        action=action,
        runners=runners,
        setup=tuple(args.setup or install_commands(project)),
        branch=workflows.default_branch(repository),
        name=placement.name,
        python=args.python_version or project.python,
        directory=str(project.folder) if project.folder.parts else None,
        submodules=(root / ".gitmodules").is_file(),
        reusable=args.reusable,
        combine=args.combine,
        issue=not args.no_issue,
        pages=args.pages,
        label=args.label,
        shards=args.shards,
        nightly=args.nightly,
        only_on_change=args.only_on_change,
        tests=args.tests,
        # A pull request is measured with its base's settings, which lack the suite at first.
        suite=shlex.join(suites) if suites else None,
    )
    folder.mkdir(parents=True, exist_ok=True)
    file = project.folder / "pyproject.toml"
    if suites and not settings.suite and _add_settings(root / file, suites):
        say(f"Added [tool.benchduet] to {file}, with the suite {', '.join(suites)}")
    for name in dict.fromkeys(placement.present.values()):
        say(f"Kept .github/workflows/{name}, which runs benchduet; delete it for a new one")
    for role, name in placement.free.items():
        with (folder / name).open("x", encoding="utf-8", newline="\n") as opened:
            opened.write(workflows.render_workflow(role, plan))
        say(f"Wrote .github/workflows/{name}")
    if placement.free.keys() - {"benchmarks-comment"}:
        steps = "".join(f"\n  {command}" for command in plan.setup) or " nothing"
        say(f"They use Python {plan.python}, and in {plan.directory or 'the root'} run:{steps}")
    if "benchmarks" in placement.free and not project.unit_tests:
        say("To time the edited functions that no benchmark runs, add the input `tests: true`.")
    if project.others:
        say(f"Left out, as other projects: {', '.join(project.others)}. Copy a job for each.")
    return bool(placement.free)


def main(args: argparse.Namespace) -> int:
    _check(args)
    repository = Repository.open(Path.cwd())
    action = args.action or workflows.installed_action()
    try:
        wrote = _write(args, repository, action or _PLACEHOLDER)
    except OSError as error:
        raise BenchduetError(
            f"Cannot write {error.filename}: {error.strerror}. Make room for it and run this again."
        ) from error
    if not wrote:
        return 0
    if args.pages:
        say(f"In the repository's settings, let GitHub Pages deploy from the branch {args.pages}.")
    if not action:
        say(
            f"One thing is left: replace {_PLACEHOLDER} in the workflows with the repository and "
            "commit of benchduet on GitHub. This copy was not installed from there; --action "
            "names it in advance."
        )
    say("Check the set-up step, then commit. Comments start once this is on the default branch.")
    return 0
