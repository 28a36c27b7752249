"""What the action's steps share: the inputs, the event and a folder outside the checkout."""

import os
from dataclasses import dataclass
from pathlib import Path

import msgspec

from benchduet.forge.artifacts import REPORT_FILE
from benchduet.forge.data_branch import DataBranch
from benchduet.forge.event import Event, read_event
from benchduet.forge.inputs import Inputs, Mode, mode_of, parse_inputs


@dataclass(frozen=True)
class PlannedRun:
    """What the first step settles for the one that measures."""

    arguments: list[str]
    base_name: str | None


@dataclass(frozen=True)
class Job:
    folder: Path
    inputs: Inputs
    event: Event
    mode: Mode
    directory: Path

    @classmethod
    def load(cls) -> "Job":
        """The first step saves the inputs, since their JSON in the environment holds the token."""
        folder, event = Path(os.environ["BENCHDUET_JOB"]), read_event()
        saved = folder / "inputs.json"
        if not saved.exists():
            inputs = parse_inputs(os.environ.get("BENCHDUET_INPUTS", "{}"))
            directory = Path(inputs.working_directory).absolute()
            settled = inputs, mode_of(inputs, event, directory), str(directory)
            saved.write_bytes(msgspec.json.encode(settled))
        inputs, mode, path = msgspec.json.decode(saved.read_bytes(), type=tuple[Inputs, Mode, str])
        if Path(path).is_dir():  # After a failed checkout, there is still a comment to mark.
            os.chdir(path)
        return cls(folder, inputs, event, mode, Path(path))

    @property
    def run(self) -> PlannedRun:
        return msgspec.json.decode((self.folder / "run.json").read_bytes(), type=PlannedRun)

    def save_run(self, run: PlannedRun) -> None:
        (self.folder / "run.json").write_bytes(msgspec.json.encode(run))

    @property
    def process_file(self) -> Path:
        """Holds the measuring process's id and start time, for as long as it runs."""
        return self.folder / "measuring"

    @property
    def report(self) -> Path:
        return self.folder / REPORT_FILE

    @property
    def branch(self) -> DataBranch:
        return self._branch(self.inputs.data_branch, "data", "results")

    @property
    def site(self) -> DataBranch:
        return self._branch(self.inputs.pages_branch, "site", str(self.inputs.pages_path))

    @property
    def address(self) -> str:
        return f"{self.event.server}/{self.event.repository}"

    def _branch(self, name: str, clone: str, inside: str) -> DataBranch:
        token = os.environ.get("GITHUB_TOKEN", "").strip()
        return DataBranch(self.address, name, self.folder / clone, token, inside)

    @property
    def store(self) -> Path | None:
        return self.branch.store if self.branch.store.is_dir() else None

    def page(self, kind: str) -> Path:
        """A page's file name is also its artifact's, which must be unique in the run."""
        (self.folder / "pages").mkdir(exist_ok=True)
        attempt = os.environ.get("GITHUB_RUN_ATTEMPT", "1")
        return self.folder / "pages" / f"benchduet-{kind}-{attempt}.html"
