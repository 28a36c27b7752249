"""What the environment of a GitHub Actions job says about the run."""

import os
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

import msgspec

from benchduet.errors import BenchduetError


class Repo(msgspec.Struct, frozen=True):
    full_name: str = ""
    default_branch: str | None = None


class Tip(msgspec.Struct, frozen=True):
    sha: str = ""
    ref: str = ""
    repo: Repo | None = None
    """`None` once a fork is deleted."""


class PullRequest(msgspec.Struct, frozen=True):
    number: int | None = None
    title: str = ""
    head: Tip = Tip()
    base: Tip = Tip()
    updated_at: str | None = None


class WorkflowRun(msgspec.Struct, frozen=True):
    id: int = 0
    event: str = "pull_request"
    conclusion: str | None = None
    display_title: str = ""
    head_sha: str = ""
    head_branch: str | None = None
    head_repository: Repo | None = None


class _MergeGroup(msgspec.Struct, frozen=True):
    base_sha: str | None = None


class _Label(msgspec.Struct, frozen=True):
    name: str = ""


class _Payload(msgspec.Struct, frozen=True):
    label: _Label | None = None
    ref: str | None = None
    repository: Repo | None = None
    merge_group: _MergeGroup | None = None
    action: str | None = None
    number: int | None = None
    before: str | None = None
    pull_request: PullRequest | None = None
    issue: PullRequest | None = None
    workflow_run: WorkflowRun | None = None


@dataclass(frozen=True, kw_only=True)
class Event:
    """Outside Actions, all but the server is empty."""

    name: str = ""
    added_label: str | None = None
    sha: str | None = None
    """The commit that the event is about, which need not be the one that was checked out."""
    repository: str | None = None
    server: str = "https://github.com"
    run_id: str | None = None
    number: int | None = None
    before: str | None = None
    """For a push or a merge queue: where the branch stood."""
    ref: str | None = None
    default_branch: str | None = None
    pull_request: PullRequest | None = None
    workflow_run: WorkflowRun | None = None

    @property
    def commit(self) -> str | None:
        """The pull request's head when the measuring run began."""
        if self.workflow_run:
            return self.workflow_run.head_sha or None
        return self.pull_request.head.sha or None if self.pull_request else None

    @property
    def from_fork(self) -> bool:
        if not self.pull_request:
            return False
        source = self.pull_request.head.repo
        return not source or source.full_name.lower() != (self.repository or "").lower()

    @property
    def may_be_read_only(self) -> bool:
        """Dependabot's token is, unless `permissions` raises it."""
        return self.from_fork or os.environ.get("GITHUB_ACTOR") == "dependabot[bot]"

    def is_default(self, branch: str) -> bool:
        return branch in ([self.default_branch] if self.default_branch else ["main", "master"])

    @property
    def on_default_branch(self) -> bool:
        if self.name == "schedule":
            return True
        # A comment's event names the default branch, and its job checks out the pull request.
        if self.number or self.name == "merge_group":
            return False
        return not self.ref or self.is_default(self.ref.removeprefix("refs/heads/"))

    @property
    def takes_artifacts(self) -> bool:
        """upload-artifact, from v4 on, takes any other host for an Enterprise Server and fails."""
        host = urlsplit(self.server).hostname or ""
        return host == "github.com" or host.endswith((".ghe.com", ".localhost"))

    def pages_url(self, folder: str) -> str | None:
        """GitHub redirects from there to a custom domain."""
        if self.server != "https://github.com" or not self.repository:
            return None
        owner, _, name = self.repository.partition("/")
        host = f"{owner.lower()}.github.io"
        parts = (host, "" if name.lower() == host else name, folder)
        return f"https://{'/'.join(filter(None, parts))}/"

    @property
    def measured_nothing(self) -> bool:
        """`workflow_run` fires for a skipped run too, as when any other label is added."""
        return bool(self.workflow_run and self.workflow_run.conclusion == "skipped")

    @property
    def measuring_run(self) -> str | None:
        return str(self.workflow_run.id) if self.workflow_run else self.run_id

    def run_url(self, run_id: str | None) -> str | None:
        if not (self.repository and run_id):
            return None
        return f"{self.server}/{self.repository}/actions/runs/{run_id}"


def api_url() -> str:
    return (os.environ.get("GITHUB_API_URL") or "https://api.github.com").rstrip("/")


def _server() -> str:
    if given := os.environ.get("GITHUB_SERVER_URL"):
        return given.rstrip("/")
    # GitHub Enterprise serves its API under /api/v3, and Gitea under /api/v1.
    return api_url().replace("://api.", "://", 1).removesuffix("/api/v3").removesuffix("/api/v1")


def read_event() -> Event:
    payload = _Payload()
    if path := os.environ.get("GITHUB_EVENT_PATH"):
        try:
            payload = msgspec.json.decode(Path(path).read_bytes(), type=_Payload)
        except (OSError, msgspec.DecodeError) as error:
            raise BenchduetError(
                f"GITHUB_EVENT_PATH: cannot read {path}: {error}. "
                "Outside Actions, unset it and give --repo and --pr."
            ) from error
    subject = payload.pull_request or payload.issue
    return Event(
        name=os.environ.get("GITHUB_EVENT_NAME", ""),
        added_label=payload.label.name if payload.label and payload.action == "labeled" else None,
        sha=os.environ.get("GITHUB_SHA") or None,
        repository=os.environ.get("GITHUB_REPOSITORY") or None,
        server=_server(),
        run_id=os.environ.get("GITHUB_RUN_ID") or None,
        number=(subject and subject.number) or payload.number,
        before=payload.merge_group.base_sha if payload.merge_group else payload.before,
        ref=os.environ.get("GITHUB_REF") or payload.ref,
        default_branch=payload.repository.default_branch if payload.repository else None,
        pull_request=payload.pull_request,
        workflow_run=payload.workflow_run,
    )
