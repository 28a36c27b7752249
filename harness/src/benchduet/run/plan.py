"""What a paired run is asked to do."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from benchduet.config import Settings
from benchduet.model import Side
from benchduet.sides.suites import Scope


@dataclass(frozen=True, kw_only=True)
class Plan:
    scope: Scope
    base: str = "HEAD"
    head: str = "."
    settings: Settings = field(default_factory=Settings)
    """With the flags in them."""
    flags: frozenset[str] = frozenset()
    """The settings that flags changed. They win over the base's too."""
    budget: float | None = None
    shard: tuple[int, int] | None = None
    affected: bool = False
    store: Path | None = None
    save: Path | None = None
    """Where the report is kept up to date meanwhile, marked as interrupted."""
    gates_from_base: bool = False
    pull_request_head: str | None = None
    diagnose: bool = True
    """Whether to read the instruments, record reach and profile the findings."""
    follows_edits: bool = False
    """Whether to say which edited functions were measured, and to heed the setting `tests`."""
    collect_only: bool = False
    """It stops once it knows which benchmarks it would measure."""
    calibrating: bool = False
    """The sides are meant to be the same, so nothing is said of that."""
    min_pairs: int = 1


def repeating(plan: Plan, used: Settings, suite: Sequence[str], *sides: Side) -> tuple[str, ...]:
    """The command that repeats a run elsewhere. `used` are its settings, with the base's gates."""
    base, head = (side.commit if side.commit and not side.dirty else side.label for side in sides)
    if plan.pull_request_head and all(side.commit for side in sides):
        # What was measured is a merge commit, which a clone does not fetch.
        base, head = f"{base}...{plan.pull_request_head}", plan.pull_request_head
    words, scope = ["benchduet", "run", *suite, "--base", base, "--head", head], plan.scope
    if scope.device != "cpu":
        words += ["--device", scope.device]
    if "benchmarks_from" in plan.flags:
        words += ["--benchmarks-from", used.benchmarks_from]
    if "tests" in plan.flags and used.tests:
        words += ["--tests"]
    if "tests_budget" in plan.flags:
        words += ["--tests-budget", used.tests_budget]
    if "threshold" in plan.flags or used.threshold != plan.settings.threshold:
        words += ["--threshold", f"{used.threshold:.15g}"]
    return (*words, *(("--", *scope.pytest_args) if scope.pytest_args else ()))
