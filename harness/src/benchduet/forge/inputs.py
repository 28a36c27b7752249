"""The action's inputs, and the job that they and the event ask for."""

import hashlib
import re
import shlex
from pathlib import Path, PurePosixPath
from typing import Literal

import msgspec

from benchduet.errors import BenchduetError
from benchduet.forge.event import Event
from benchduet.git import Repository
from benchduet.model import default_title
from benchduet.render.comment.combined import COMBINED_TITLE
from benchduet.render.links import web_url

Mode = Literal["measure", "record", "comment", "compare", "unrecorded"]
"""The last is for what is neither a pull request nor the default branch."""
MOST_SHARDS = 256
"""A matrix holds no more jobs."""
DEFAULT_FILE = "output.json"


class Inputs(msgspec.Struct, frozen=True, kw_only=True, rename="kebab"):
    """All but the token, so that they can be saved where the measured code may read them."""

    mode: Literal["", "measure", "record", "comment", "compare"] = ""
    suite: str = ""
    args: str = ""
    base: str = ""
    device: Literal["cpu", "cuda"] = "cpu"
    python: str = ""
    title: str = ""
    shard: str = ""
    label: str = "benchmark"
    affected: bool = False
    tests: bool = False
    comment: Literal["always", "on-change", "never"] = "always"
    template: str = ""
    fail_on_regression: bool = False
    data_branch: str = "benchduet-data"
    cache: bool = True
    working_directory: str = ""
    combine: bool = False
    issue: bool = False
    pages_branch: str = ""
    pages_folder: str = "benchduet"
    dashboard_url: str = ""
    benchmark_file: str = ""
    comparison_benchmark_file: str = ""
    benchmark_metrics: str = ""
    comparison_benchmark_metric: str = ""
    comparison_higher_is_better: bool = True
    comparison_threshold: str = ""
    benchmark_title: str = ""

    @property
    def is_shard(self) -> bool:
        return self.shard not in ("", "1/1")

    @property
    def columns(self) -> list[str]:
        names = self.benchmark_metrics or "name,max,mean,ops,iterations"
        return [name.strip().lower() for name in names.split(",") if name.strip()]

    def title_in(self, mode: Mode) -> str:
        if mode == "compare":
            return self.benchmark_title or self.title or "Result of Benchmark Tests"
        return self.title or (COMBINED_TITLE if self.combine else default_title(self.device))

    def dashboard(self, event: Event) -> str | None:
        published = self.pages_branch and event.pages_url("/".join(self.pages_path.parts))
        return self.dashboard_url or published or None

    @property
    def pages_path(self) -> PurePosixPath:
        return PurePosixPath(self.pages_folder)

    @property
    def job_name(self) -> str:
        """Tells this job's artifacts and caches from those of the run's other jobs."""
        parts = self.title, self.suite, self.args, self.base, self.python, self.working_directory
        rest = "\0".join(parts)
        shard = f"-{self.shard.replace('/', 'of')}" if self.is_shard else ""
        return f"{self.device}-{hashlib.sha256(rest.encode()).hexdigest()[:8]}{shard}"


def parse_inputs(text: str) -> Inputs:
    """Reads `toJSON(inputs)`, in which every value is a string."""
    try:
        given = msgspec.json.decode(text, type=dict[str, str | bool | int | float | None])
        texts = {name: str(value).strip() for name, value in given.items() if value is not None}
        kept = {name: text for name, text in texts.items() if text or name == "data-branch"}
        inputs = msgspec.convert(kept, Inputs, strict=False)
    except msgspec.DecodeError as error:
        cause = str(error).replace("`$.", "input `")
        raise BenchduetError(f"{cause}. action.yml lists the values that it takes.") from error
    shard = re.fullmatch(r"(\d+)/(\d+)", inputs.shard or "1/1")
    if not shard or not 1 <= int(shard[1]) <= int(shard[2]) <= MOST_SHARDS:
        raise BenchduetError(
            f"Input `shard`: {inputs.shard!r} is not a share. Write I/N, with I from 1 to N and "
            f"N at most {MOST_SHARDS}, which is all that a matrix holds."
        )
    if inputs.pages_path.is_absolute() or {"..", ".git"} & set(inputs.pages_path.parts):
        raise BenchduetError("Input `pages-folder` leaves the branch. Name a folder in it, or `.`.")
    if inputs.dashboard_url and not web_url(inputs.dashboard_url):
        raise BenchduetError("Input `dashboard-url` is not a web address. Start it with https://.")
    if inputs.combine and inputs.template:
        raise BenchduetError("Input `combine` has a layout of its own. Leave `template` out.")
    if (inputs.issue or inputs.pages_branch) and not inputs.data_branch:
        raise BenchduetError("Inputs `issue` and `pages-branch` need the history: `data-branch`.")
    return inputs


def _left_by_pytest(file: Path) -> bool:
    try:
        with file.open("rb") as opened:
            return b'"machine_info"' in opened.read(200)
    except OSError:
        return False


def mode_of(inputs: Inputs, event: Event, directory: Path) -> Mode:
    if inputs.mode:
        return inputs.mode
    if inputs.benchmark_file or inputs.comparison_benchmark_file:
        return "compare"
    if event.workflow_run:
        return "comment"
    # pytest-benchmark-commenter needs no input at all if the result has its default name.
    if not (inputs.suite or inputs.args) and _left_by_pytest(directory / DEFAULT_FILE):
        return "compare"
    if event.pull_request:
        return "measure"
    return "record" if _is_default_branch(event, directory) else "unrecorded"


def _is_default_branch(event: Event, directory: Path) -> bool:
    """The checkout step may have been given any branch or commit, even a fork's `main`."""
    if not (event.on_default_branch and (clone := Repository.around(directory))):
        return event.on_default_branch
    branch = clone.text("branch", "--show-current")
    if branch and event.default_branch and not event.is_default(branch):
        return False
    return clone.is_ancestor("HEAD", event.sha) if event.sha else bool(branch)


def _words(text: str, name: str) -> list[str]:
    try:
        return shlex.split(text)
    except ValueError as error:
        raise BenchduetError(f"Input `{name}`: {error}. Quote it as for a shell.") from error


def run_arguments(
    inputs: Inputs, *, base: str, python: str, store: Path | None, report: Path
) -> list[str]:
    return [
        "run",
        *_words(inputs.suite, "suite"),
        f"--base={base}",
        "--head=HEAD",
        f"--device={inputs.device}",
        f"--python={python}",
        f"--save={report}",
        *([f"--title={inputs.title}"] if inputs.title else []),
        *([f"--shard={inputs.shard}"] if inputs.is_shard else []),
        *([f"--store={store}"] if store else []),
        *(["--affected"] if inputs.affected else []),
        *(["--tests"] if inputs.tests else []),
        *_words(inputs.args, "args"),  # Last, since it may hold `--` and pytest's own.
    ]
