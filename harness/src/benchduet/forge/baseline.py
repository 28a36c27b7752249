"""Chooses what a job's checkout is measured against."""

import os
from collections.abc import Callable
from dataclasses import dataclass

from benchduet.errors import BenchduetError
from benchduet.forge.event import Event
from benchduet.git import GitError, Repository


@dataclass(frozen=True)
class Baseline:
    side: str | None
    """`None` when there is nothing to measure."""
    note: str | None = None
    name: str | None = None
    """The branch that a reader knows it by."""


def refuse_unsafe(
    event: Event, label: str, repository: Repository, branch_tips: Callable[[], set[str]]
) -> None:
    """Stops a job that would run a stranger's code where it could do harm.

    `branch_tips` asks the server for the commits at which the repository's own branches stand.
    """
    if event.name in ("pull_request_target", "workflow_run"):
        raise BenchduetError(
            f"On `{event.name}` the checkout is not the change, and a fork's code would get a "
            "token that can write. Measure on `pull_request`."
        )
    if event.name == "issue_comment" and not (
        (event.sha and repository.is_ancestor("HEAD", event.sha))
        or repository.resolve("HEAD") in branch_tips()
    ):
        raise BenchduetError(
            "On `issue_comment` a fork's code would get a token that can write, and this checkout "
            "is no branch of the repository. Measure on `pull_request`, started by a label."
        )
    self_hosted = os.environ.get("RUNNER_ENVIRONMENT") == "self-hosted"
    if self_hosted and event.from_fork and (event.added_label or "").lower() != label.lower():
        raise BenchduetError(
            "A self-hosted runner measures a fork's commit only when a maintainer adds the label "
            f"`{label}`. Run this job on the `labeled` event, as the workflow from "
            "`benchduet init` does. The input `label` names another."
        )


def _parent(repository: Repository) -> Baseline:
    # The commit itself names its parents even where a shallow clone lacks them.
    header = repository.text("cat-file", "commit", "HEAD").partition("\n\n")[0]
    if "\nparent " not in header:
        return Baseline(None, "This is the first commit, so there is nothing to compare it with.")
    return Baseline(repository.resolve("HEAD^1"))


def _earlier(repository: Repository, commit: str | None) -> Baseline:
    if not commit or not commit.strip("0"):
        return _parent(repository)
    if repository.is_ancestor(commit, "HEAD"):
        return Baseline(repository.resolve(commit))
    note = (
        f"{commit[:7]} is not an ancestor in this clone, so the parent is the base. "
        "Unless history was rewritten, give actions/checkout `fetch-depth: 0`."
    )
    return Baseline(_parent(repository).side, note)


def _last_release(repository: Repository) -> Baseline:
    if not (parent := _parent(repository)).side:
        return parent
    try:
        return Baseline(repository.text("describe", "--tags", "--abbrev=0", parent.side))
    except GitError:
        return Baseline(
            None,
            "No earlier commit has a tag, so there is no release to measure against. Tag one, "
            "give actions/checkout `fetch-depth: 0`, or set the input `base` to a commit.",
        )


def choose_base(
    asked: str, event: Event, repository: Repository, last_recorded: Callable[[], str | None]
) -> Baseline:
    head = repository.resolve("HEAD")
    if asked == "last-release":
        return _last_release(repository)
    if asked == "last-recorded" or (not asked and event.name == "schedule"):
        latest = last_recorded()
        if latest == head:
            return Baseline(None, "This commit is already recorded.")
        return _earlier(repository, latest)
    if asked:
        return Baseline(asked)
    if event.pull_request:
        base = event.pull_request.base
        # A merge's first parent is exact, where the event's `base.sha` can lag.
        merged = event.pull_request.head.sha != head
        side = repository.resolve("HEAD^1" if merged else f"{base.sha}...")
        return Baseline(side, name=base.ref or None)
    # A push of several commits is measured whole, so that none falls between two runs.
    return _earlier(repository, event.before)
