"""The first stage: from a plan to the sides, suite, interpreter and settings that it means."""

from dataclasses import dataclass
from os import environ
from pathlib import Path

import msgspec

from benchduet.config import Settings
from benchduet.errors import BenchduetError
from benchduet.git import Repository
from benchduet.measure.gpu import require_gpu
from benchduet.measure.workers.pair import ROLES
from benchduet.model import Side
from benchduet.notices import Notice, remark
from benchduet.run.plan import Plan
from benchduet.sides.changes import describe_changes, gates_of
from benchduet.sides.environments.interpreters import Interpreter, default_python, inspect_python
from benchduet.sides.spec import SideSpec, resolve_side
from benchduet.sides.suites import Suite, find_suite


@dataclass(frozen=True, kw_only=True)
class ResolvedRun:
    plan: Plan
    settings: Settings
    """The plan's, with the base's gates where those count."""
    specs: dict[str, SideSpec]
    sides: dict[str, Side]
    repository: Repository | None
    suite: Suite
    python: Interpreter
    store: Path
    notices: tuple[Notice, ...]

    @property
    def device(self) -> str:
        return self.plan.scope.device

    @property
    def leads(self) -> bool:
        """Whether it reports the rows that no shard measures."""
        return self.plan.shard is None or self.plan.shard[0] == 1


def resolve(plan: Plan) -> ResolvedRun:
    scope = plan.scope
    if scope.device == "cuda":
        require_gpu({**environ, **plan.settings.env})
    specs = {role: resolve_side(getattr(plan, role), scope.directory) for role in ROLES}
    base, head = specs.values()
    repository = Repository.around(scope.directory)
    suite = find_suite(scope, plan.settings, repository, base, head)
    home = suite.root / suite.project
    python = inspect_python(scope.python or default_python(home))

    settings = plan.settings
    if repository and base.in_git and plan.gates_from_base:
        settings = _with_gates(plan, gates_of(base, repository, suite.project))
    notices = []
    in_git = bool(repository and base.commit and head.in_git)
    if settings.tests and "tests" in plan.flags and not in_git:
        raise BenchduetError(
            "--tests needs a diff, to know which functions are edited. Give a git revision as "
            "--base, and another or `.` as --head."
        )
    if repository and base.in_git and head.in_git and not plan.calibrating:
        notices += describe_changes(repository, base, head, suite.project, plan.gates_from_base)
    elif base == head and not plan.calibrating:
        notices.append(remark("Both sides are the same, so this run compares it with itself."))
    return ResolvedRun(
        plan=plan,
        settings=settings,
        specs=specs,
        sides={role: spec.describe(repository) for role, spec in specs.items()},
        repository=repository,
        suite=suite,
        python=python,
        store=plan.store or home / settings.store,
        notices=tuple(notices),
    )


def _with_gates(plan: Plan, gates: dict[str, object]) -> Settings:
    """Flags win over the base's gates, and the head may add a metric."""
    kept = {name: value for name, value in gates.items() if name not in plan.flags}
    settings = msgspec.structs.replace(plan.settings, **kept)
    # Of two rules for one metric, the later counts.
    added = (rule for rule in plan.settings.metric if rule not in settings.metric)
    return msgspec.structs.replace(settings, metric=(*added, *settings.metric))
