"""The action's steps up to the report: what to measure, and measuring it."""

import json
import os
import shutil
from pathlib import Path

from benchduet.cli.action.job import Job
from benchduet.cli.log import say
from benchduet.cli.main import main as benchduet
from benchduet.errors import BenchduetError
from benchduet.formats.report import write_report
from benchduet.git import Repository
from benchduet.github.artifacts import PREFIX, uploaded_reports
from benchduet.github.baseline import choose_base, refuse_unsafe
from benchduet.github.bot import vouched_for
from benchduet.github.cache_key import cache_prefix
from benchduet.github.client import Client
from benchduet.github.inputs import compare_arguments, run_arguments
from benchduet.github.job_files import write_outputs


def _draw(job: Job, report: Path, kind: str) -> None:
    benchduet(["report", str(report), "--format=html", f"--output={job.page(kind)}"])


def _offer_pages(job: Job) -> None:
    """One page is uploaded bare, so that a browser opens it. Several go in a zip file."""
    if pages := list((job.folder / "pages").glob("*.html")):
        several = len(pages) > 1
        path = pages[0].parent if several else pages[0]
        write_outputs({"page": path, "archive": str(several).lower()})


def _collect(job: Job) -> int:
    run, repository = job.event.measuring_run, job.event.repository
    if not (run and repository):
        raise BenchduetError("`mode: comment` needs GITHUB_RUN_ID and GITHUB_REPOSITORY set.")
    uploaded = uploaded_reports(Client.from_environment(repository), int(run))
    for index, report in enumerate(uploaded.reports):
        path = job.folder / f"collected-{index:02}.json"
        write_report(vouched_for(report, job.event, repository), path)
        # Drawn again, since a comment must not link to a page that a fork wrote.
        _draw(job, path, f"{'gpu' if report.device == 'cuda' else 'cpu'}-{index + 1}")
    _offer_pages(job)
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
    if not job.store:
        return None
    shown = job.folder / "history.json"
    options = [f"--store={job.store}", f"--device={job.inputs.device}", f"--output={shown}"]
    if benchduet(["history", "show", "--format=json", *options]):
        return None
    latest: str | None = json.loads(shown.read_bytes())["latest"]
    return latest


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
    if job.mode == "compare":
        return benchduet(compare_arguments(job.inputs, job.report))
    if os.environ.get("BENCHDUET_JOB_STATUS", "success").lower() != "success":
        say("An earlier step failed or was cancelled, so nothing is measured.")
        return 0
    refuse_unsafe(job.event)
    repository = Repository.open(Path.cwd())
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
    (job.folder / "arguments.json").write_text(json.dumps(arguments), encoding="utf-8")
    write_outputs({"measures": "true", "artifact": f"{PREFIX}{job.inputs.label}"})
    if job.inputs.cache:
        # A saved cache never changes, so each run saves its own and restores the newest.
        anyone = cache_prefix(python, job.inputs.device)
        own = f"{anyone}{job.inputs.label}-"
        key = f"{own}{job.event.run_id}-{os.environ.get('GITHUB_RUN_ATTEMPT', '1')}"
        write_outputs(
            {"cache": _cache_folder(job), "cache-key": key, "restore-keys": f"{own}\n{anyone}"}
        )
    return 0


def measure(job: Job) -> int:
    os.environ["BENCHDUET_CACHE"] = _cache_folder(job)
    code = benchduet(json.loads((job.folder / "arguments.json").read_bytes()))
    if not job.report.exists():
        return code
    write_outputs({"report": job.report})
    if job.mode == "measure":
        _draw(job, job.report, job.inputs.label)
    elif code == 0:
        store = f"--store={job.branch.store}"
        page = f"--output={job.page(f'dashboard-{job.inputs.label}')}"
        if benchduet(["history", "add", str(job.report), store]) == 0:
            benchduet(["history", "dashboard", store, page])
    _offer_pages(job)
    return code
