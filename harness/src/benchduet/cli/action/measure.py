"""The action's steps up to the report: what to measure, and measuring it."""

import os
import shutil
from pathlib import Path

import msgspec
import psutil

from benchduet.cli.action.gather import draw, offer_pages
from benchduet.cli.action.job import Job, PlannedRun
from benchduet.cli.compare import metric_named
from benchduet.cli.flags import percent
from benchduet.cli.history import analysed
from benchduet.cli.log import say, show
from benchduet.cli.main import main as benchduet
from benchduet.cli.main import require_unix
from benchduet.config import load_settings
from benchduet.errors import BenchduetError
from benchduet.forge.artifacts import PREFIX, uploaded_reports
from benchduet.forge.baseline import choose_base, refuse_unsafe
from benchduet.forge.bot import with_trusted_source
from benchduet.forge.cache_key import SAVED_CAP, cache_prefix, worth_saving
from benchduet.forge.client import Client
from benchduet.forge.inputs import DEFAULT_FILE, run_arguments
from benchduet.forge.job_files import write_outputs
from benchduet.formats.report import write_report
from benchduet.formats.results import read_results
from benchduet.git import Repository
from benchduet.judge.saved.files import compare_results
from benchduet.render.console.listing import device_name
from benchduet.render.console.terminal import render_terminal
from benchduet.sides.cache import Cache

_NO_ARTIFACTS = "This server takes no artifacts from upload-artifact v4 or later."
_UNRECORDED = (
    "This checkout is neither a pull request nor the default branch, so it is measured and not "
    "recorded. To record it all the same, set the input `mode: record`."
)


def _compare(job: Job) -> None:
    """With the defaults of pytest-benchmark-commenter."""
    inputs, base = job.inputs, job.inputs.comparison_benchmark_file
    threshold, title = percent(inputs.comparison_threshold or "0"), inputs.title_in("compare")
    report = compare_results(
        read_results(Path(base)) if base else None,
        read_results(Path(inputs.benchmark_file or DEFAULT_FILE)),
        msgspec.structs.replace(load_settings(Path.cwd()), threshold=threshold, title=title),
        classic=True,
        metric=metric_named(inputs.comparison_benchmark_metric),
        higher_is_better=inputs.comparison_higher_is_better,
    )
    show(render_terminal(report, width=120, style="classic", columns=inputs.columns))
    write_report(report, job.report)


def _collect(job: Job) -> int:
    if job.event.measured_nothing:
        say("Every job of that run was skipped, so there is nothing to post.")
        return 0
    run, repository = job.event.measuring_run, job.event.repository
    if not (run and repository):
        raise BenchduetError("`mode: comment` needs GITHUB_RUN_ID and GITHUB_REPOSITORY set.")
    uploaded = uploaded_reports(Client.from_environment(repository), int(run))
    if not (uploaded.reports or job.event.takes_artifacts):
        say(f"{_NO_ARTIFACTS} Measure and comment in one job, without shards.")
    pages = []
    for index, report in enumerate(sorted(uploaded.reports, key=lambda it: it.device)):
        report = with_trusted_source(report, job.event, repository)
        write_report(report, job.folder / f"collected-{index:02}.json")
        # Drawn again, since a comment must not link to a page that a fork wrote.
        pages.append(draw(job, report, f"{device_name(report.device).lower()}-{index + 1}"))
    offer_pages(job, pages)
    for problem in uploaded.problems:
        say(f"benchduet: {problem} Run the measuring job again.")
    return BenchduetError.exit_code if uploaded.problems else 0


def _fetch_store(job: Job) -> None:
    if not job.inputs.data_branch:
        return
    request = job.event.pull_request
    try:
        job.branch.fetch(request.updated_at if request and job.inputs.is_shard else None)
    except BenchduetError as error:
        if job.mode == "record":
            raise
        say(f"Measuring without the history. {error}")


def _last_recorded(job: Job) -> str | None:
    settings = load_settings(Path.cwd())
    return analysed(job.store, settings, job.inputs.device).latest if job.store else None


def _measuring_python(job: Job) -> str:
    names = [job.inputs.python] if job.inputs.python else ["python", "python3"]
    if found := next(filter(None, map(shutil.which, names)), None):
        return str(Path(found).absolute())
    raise BenchduetError(
        f"{names[0]} was not found. Add actions/setup-python before this step, or set the input "
        "`python` to the interpreter that has your project's dependencies."
    )


def _cache_folder(job: Job) -> str:
    # Actions restores a cache only to the path that it was saved from.
    return os.environ.get("BENCHDUET_CACHE") or str(job.folder.parent / "benchduet-cache")


def prepare(job: Job) -> int:
    """Does all that needs the token before the measured code runs."""
    if job.mode == "comment":
        return _collect(job)
    failed = os.environ.get("BENCHDUET_JOB_STATUS", "success").lower() != "success"
    if failed and job.mode != "compare":
        say("An earlier step failed or was cancelled, so nothing is measured.")
        return 0
    if not job.directory.is_dir():
        raise BenchduetError("Input `working-directory` is not a folder of the checkout. Name one.")
    if job.inputs.combine:
        raise BenchduetError("Input `combine` is for the job that posts. Give it `mode: comment`.")
    if job.mode == "compare":
        _compare(job)
        return 0
    require_unix()
    repository = Repository.open(Path.cwd())
    refuse_unsafe(job.event, job.inputs.label, repository, job.branch.all_tips)
    if job.mode == "unrecorded":
        print(f"::notice::{_UNRECORDED}")
    python = _measuring_python(job)
    _fetch_store(job)
    base = choose_base(job.inputs.base, job.event, repository, lambda: _last_recorded(job))
    if base.note:
        say(base.note)
    if base.side is None:
        return 0
    arguments = run_arguments(
        job.inputs, base=base.side, python=python, store=job.store, report=job.report
    )
    job.save_run(PlannedRun(arguments, base.name))
    write_outputs({"measures": "true"})
    if job.event.takes_artifacts:
        write_outputs({"artifact": f"{PREFIX}{job.inputs.job_name}"})
    else:
        say(f"{_NO_ARTIFACTS} The report is in the job summary, and not uploaded.")
    if job.inputs.cache:
        # A saved cache never changes, so a run saves one of its own and restores the newest.
        anyone = cache_prefix(python, job.inputs.device)
        own = f"{anyone}{job.inputs.job_name}-"
        key = f"{own}{job.event.run_id}-{os.environ.get('GITHUB_RUN_ATTEMPT', '1')}"
        write_outputs(
            {"cache": _cache_folder(job), "cache-key": key, "restore-keys": f"{own}\n{anyone}"}
        )
    return 0


def measure(job: Job) -> int:
    os.environ["BENCHDUET_CACHE"] = _cache_folder(job)
    if job.inputs.cache:
        os.environ.setdefault("BENCHDUET_CACHE_SIZE", SAVED_CAP)
    job.process_file.write_text(f"{os.getpid()} {psutil.Process().create_time()}")
    try:
        before = Cache().entries() if job.inputs.cache else []
        # The input `args` is a command line, so the command is what reads it.
        code = benchduet(job.run.arguments)
    finally:
        job.process_file.unlink()
    if job.inputs.cache and worth_saving(before, Cache().entries()):
        write_outputs({"save-cache": "true"})
    return code
