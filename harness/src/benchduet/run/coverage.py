"""A run's record of what each benchmark ran, and what an earlier record must have to be used."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from benchduet.affected.record import build_reach
from benchduet.config import Settings
from benchduet.measure.workers.launcher import Launcher
from benchduet.model import Reach
from benchduet.sides.building.snapshots import file_digests
from benchduet.sides.cache import digest
from benchduet.sides.environments.interpreters import Interpreter
from benchduet.sides.suites import Scope, Suite
from benchduet.worker.messages import Trace


@dataclass(frozen=True)
class Conditions:
    settings: Settings
    scope: Scope
    suite: Suite
    python: Interpreter

    def _digest(self, targets: tuple[str, ...], environment: object) -> str:
        settings, outside = self.settings, self.suite.outside
        files = file_digests(outside) if outside else {}
        return digest(
            [settings.env, settings.build, settings.install, settings.threads],
            [settings.pytest_args, self.scope.pytest_args, self.scope.device, targets],
            {name: content for name, content in files.items() if name.endswith(".py")},
            environment,
        )

    @cached_property
    def _fingerprint(self) -> str:
        return self._digest(self.suite.named, [self.python.version, os.uname().machine])

    def _version_of(self, module: str) -> str:
        providers = (it for it in self.python.providers(module) if not it.origin)
        return " ".join(sorted(it.version for it in providers))

    def holds(self, reach: Reach) -> bool:
        """A record that does not list its imports holds only for the very same packages."""
        if reach.imports is None:
            targets = self.suite.targets if self.suite.named else ()
            return reach.fingerprint == self._digest(targets, self.python.identity())
        same = all(self._version_of(name) == version for name, version in reach.imports.items())
        return same and reach.fingerprint == self._fingerprint

    def reach_of(self, launcher: Launcher, role: str, traces: Mapping[str, Trace]) -> Reach | None:
        # A name that was not found counts too: installing it may switch code on.
        imports = {n: self._version_of(n) for n in launcher.imported[role]}
        imports = {n: version for n, version in imports.items() if version}
        imports |= {name: self._version_of(name) for name in launcher.absent}
        collection, known = launcher.import_reach[role], dict(sorted(imports.items()))
        return (
            build_reach(collection, traces, fingerprint=self._fingerprint, imports=known)
            if traces
            else None
        )
