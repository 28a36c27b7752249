"""What each benchmark runs: the record that a run keeps, and what it says of a diff."""

import hashlib
import platform
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial

import msgspec

from benchduet.affected.record import build_reach, reach_of_both
from benchduet.affected.selection import Selection, find_affected, untouched
from benchduet.config import Settings
from benchduet.measure.case import Case
from benchduet.measure.workers.launcher import Launcher
from benchduet.measure.workers.pair import ROLES
from benchduet.model import Reach, RecordedRun
from benchduet.run.resolve import ResolvedRun
from benchduet.sides.budget import Budget, OutOfBudget
from benchduet.sides.cache import digest
from benchduet.sides.environments.dependency_diff import same_to_a_run
from benchduet.worker.messages import Trace


@dataclass(frozen=True)
class Coverage:
    run: ResolvedRun

    def select(self, records: Iterable[RecordedRun], budget: Budget) -> Selection:
        """For `--affected`, from the records of earlier runs."""
        run = self.run
        base, head = run.specs.values()
        if not (run.repository and base.commit and head.in_git):
            why = "`--affected` needs a commit as the base, so everything was measured."
            return Selection(notices=(why,))
        return find_affected(
            run.repository,
            base=base.commit,
            head=head.commit,
            runs=records,
            holds=self._holds,
            settings=self._settings,
            suite_paths=run.suite.paths,
            same_manifest=self._same_manifest,
            check_time=budget.check,
        )

    def untouched(self, launcher: Launcher, cases: Sequence[Case]) -> Collection[str]:
        """From this run's own traces. The diff must be all that differs between the sides."""
        run = self.run
        base, head = run.specs.values()
        one_environment = launcher.sides["base"].python == launcher.sides["head"].python
        if not (run.repository and base.commit and head.in_git and one_environment):
            return ()
        imports = launcher.discoveries.import_traces
        sides = (build_reach(imports[it], traces_of(cases, it), fingerprint="") for it in ROLES)
        with suppress(OutOfBudget):
            return untouched(
                run.repository,
                base.commit,
                head.commit,
                reach_of_both(*sides),
                self._settings,
                run.suite.paths,
                self._same_manifest,
                partial(launcher.budget.check, with_reserve=True),
            )
        return ()

    def record(self, launcher: Launcher, role: str, traces: dict[str, Trace]) -> Reach | None:
        if not traces:
            return None
        found = launcher.discoveries
        versions = {name: it for name in found.imported[role] if (it := self._version_of(name))}
        # A name that was not found counts too: installing it may switch code on.
        versions |= {name: self._version_of(name) for name in found.absent}
        return build_reach(
            found.import_traces[role],
            traces,
            fingerprint=self._fingerprint,
            imports=dict(sorted(versions.items())),
        )

    def _holds(self, reach: Reach) -> bool:
        """Whether an earlier record is of these settings and this environment."""
        if reach.imports is None or reach.fingerprint != self._fingerprint:
            return False
        return all(self._version_of(name) == version for name, version in reach.imports.items())

    @cached_property
    def _fingerprint(self) -> str:
        run = self.run
        settings, scope, outside = run.settings, run.plan.scope, run.suite.outside
        modules = outside.rglob("*.py") if outside else ()
        return digest(
            [settings.env, settings.build, settings.install, settings.threads],
            [settings.share, settings.leave_out],
            [settings.pytest_args, scope.pytest_args, scope.device, run.suite.named],
            {
                str(file.relative_to(outside)): hashlib.sha256(file.read_bytes()).hexdigest()
                for file in modules
                if outside and file.is_file()
            },
            [run.python.version, platform.machine()],
        )

    @property
    def _settings(self) -> Settings:
        return msgspec.structs.replace(self.run.settings, store=str(self.run.store))

    def _same_manifest(self, old: bytes, new: bytes) -> bool:
        return same_to_a_run(old, new, self.run.python)

    def _version_of(self, module: str) -> str:
        providers = (it for it in self.run.python.providers(module) if not it.origin)
        return " ".join(sorted(it.version for it in providers))


def traces_of(cases: Iterable[Case], role: str) -> dict[str, Trace]:
    return {it.id: it.readings.traces[role] for it in cases if role in it.readings.traces}
