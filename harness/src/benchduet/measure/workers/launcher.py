"""Starts a side's workers, as the settings say."""

import math
import os
import random
import shutil
import sys
from collections.abc import Collection, Sequence
from contextlib import suppress
from itertools import takewhile
from pathlib import Path

import benchduet.worker
from benchduet.config import Settings, parse_duration
from benchduet.measure.workers.discoveries import Discoveries
from benchduet.measure.workers.fork_server import ForkServer
from benchduet.measure.workers.remote import PACKAGE, Worker, afresh
from benchduet.sides.prepare import Preparation, ReadySide
from benchduet.sides.processes import MARKER, kill_marked
from benchduet.worker.messages import Item, Launch, UnitTests
from benchduet.worker.redirecting import FOLLOW, SIDE

# A short --timeout is meant for the benchmarks, not for importing torch.
_LEAST_START_TIMEOUT = 60
_SITECUSTOMIZE = f"""\
import sys
if sys.version_info >= (3, 9):
    from {PACKAGE}.redirecting import customise_site
    customise_site(__file__.rpartition("/")[0])
"""


def new_seed() -> str:
    return str(random.randrange(1, 2**32))


class Launcher:
    def __init__(self, preparation: Preparation, sides: dict[str, ReadySide]) -> None:
        self.scope = preparation.scope
        self.settings = preparation.settings
        self.suite = preparation.suite
        self.budget = preparation.budget
        self.sides = sides
        self._folder = preparation.folder
        self.timeout = parse_duration(self.settings.timeout, "--timeout")
        self.discoveries = Discoveries(sides)
        self._code = self._folder / "code"
        source, skip = Path(benchduet.worker.__file__).parent, shutil.ignore_patterns("__pycache__")
        shutil.copytree(source, self._code / PACKAGE, ignore=skip)
        (self._code / "sitecustomize.py").write_text(_SITECUSTOMIZE)
        (self._folder / "no-tests").mkdir()
        if self.suite.outside:
            for role in sides:  # Each has its own copy, since a benchmark may write beside itself.
                self.suite.copy_outside(self._top(role))
        bases, heads = (side.python.lineage() for side in sides.values())
        self._shared_python = next((it for it in heads if it in bases), None)
        self.fork_server = self._new_fork_server()

    def close(self) -> None:
        self.fork_server.stop()

    def _new_fork_server(self) -> ForkServer:
        head = self.sides["head"]
        env = self._environment(head, new_seed(), "fork-server") | {"PYTHONPATH": self._ours(head)}
        spawn = afresh((self._shared_python or head.python).path, self._code, env)
        server = ForkServer(spawn, self._folder / "fork-server.log", self.discoveries.imports)
        # Only Linux forks safely, and a child cannot use a GPU that its parent has looked at.
        can = sys.platform == "linux" and self.scope.device == "cpu"
        server.usable = can and self.settings.fork and self._shared_python is not None
        return server

    def _overlays(self, side: ReadySide) -> list[str]:
        """Its package folders that the fork server's interpreter lacks."""
        own = takewhile(lambda it: it != self._shared_python, side.python.lineage())
        return [str(it.own_site) for it in own] if self._shared_python else []

    def renew_fork_server(self) -> None:
        """Its forks share its hash seed and its libraries' addresses."""
        if self.fork_server.usable:
            self.fork_server.stop()
            self.fork_server = self._new_fork_server()

    def slot_folder(self, slot: int) -> Path:
        """Its processes find it in `MARKER`."""
        return self._folder / f"slot-{slot}"

    def has_suite(self, role: str) -> bool:
        suite = self.suite
        return bool(self._present(role, suite.targets) or suite.commands or not suite.targets)

    def patience_for(self, item: Item) -> float:
        """A suite's own limit for a benchmark replaces the default, and yields to a lower one."""
        stated = self.settings.timeout != Settings().timeout
        return min(item.timeout or self.timeout, self.timeout if stated else math.inf)

    def _top(self, role: str) -> Path:
        return self._folder / f"suite-{role}" if self.suite.outside else self.sides[role].tree

    def _present(self, role: str, targets: Sequence[str]) -> list[str]:
        top = self._top(role)
        there = [name for name in targets if (top / name.partition("::")[0]).exists()]
        return [os.path.normpath(top / name) for name in there]

    def _collecting(self, role: str) -> tuple[bool, list[str]]:
        """Whether pytest has tests to collect, and the arguments that tell it so."""
        tests = self.sides[role].contents.tests
        targets = self._present(role, tests or ())
        if targets or tests == ():
            # `addopts` may say the opposite.
            return True, [*targets, "-p", "no:codspeed", "-p", "benchmark"]
        nothing = str(self._folder / "no-tests")
        return False, [nothing, "--noconftest", "-c", os.devnull, "-p", "no:logging"]

    def _ours(self, side: ReadySide) -> str:
        return f"{self._code}{os.pathsep}{side.runner_deps}"

    def _environment(self, side: ReadySide, seed: str, owner: str) -> dict[str, str]:
        return {
            **{name: value for name, value in side.env.items() if name not in (SIDE, FOLLOW)},
            "PYTHONHASHSEED": self.settings.env.get("PYTHONHASHSEED", seed),
            "PYTHONPATH": f"{side.env['PYTHONPATH']}{os.pathsep}{self._ours(side)}",
            MARKER: f"{self._folder / owner}{os.sep}",
        }

    def launch(
        self,
        role: str,
        slot: int,
        files: Collection[str] | None,
        record: bool,
        follow: bool,
        seed: str | None,
        unit_tests: UnitTests | None = None,
    ) -> Worker:
        """A fork where there is no `seed`."""
        side, scope, suite = self.sides[role], self.scope, self.suite
        folder = self.slot_folder(slot) / role
        shutil.rmtree(folder, ignore_errors=True)
        (folder / "followed").mkdir(parents=True, exist_ok=True)
        home, top = side.tree / suite.project, self._top(role)
        within = all(Path(path).is_relative_to(suite.project) for path in suite.paths)
        rootdir = home if within and not suite.outside else top
        tests, collecting = self._collecting(role)
        if scope.keyword:
            collecting.append(f"-k={scope.keyword}")
        if unit_tests:
            top, rootdir, tests, collecting = side.tree, home, True, []
        job = Launch(
            runner=os.getpid(),
            root=str(side.tree),
            homes=[str(home) for home in side.homes],
            packages=sorted(side.packages),
            files=None if files is None else sorted(files),
            deadly=self.discoveries.deadly[role],
            record=(record or follow) and all(it.spec.in_git for it in self.sides.values()),
            follow=str(folder / "followed") if follow else None,
            arguments=[
                *collecting,
                *("--rootdir", str(rootdir), "--confcutdir", str(top)),
                *("--basetemp", str(folder / "tmp"), "-o", f"cache_dir={folder / 'cache'}"),
                *self.settings.pytest_args,
                *(() if side.contents.scripts_take_arguments else scope.pytest_args),
                *("-q", "--color=no"),
            ],
            tests=tests,
            top=str(top),
            held=side.contents.held,
            chosen=[*suite.targets, *suite.commands],
            scratch=str(self._folder / f"scratch-{role}"),
            overlays=self._overlays(side),
            unit_tests=unit_tests,
        )
        env, worker = self._environment(side, seed or new_seed(), f"slot-{slot}"), None
        if seed is None:
            # So its children find them too, even if a library has kept the server's executable.
            path = {"PYTHONPATH": os.pathsep.join([env["PYTHONPATH"], *job.overlays])}
            with suppress(ChildProcessError):
                spawn = self.fork_server.forks(side.python.path, home, env | path)
                worker = Worker(spawn, folder / "log")
        worker = worker or Worker(afresh(side.python.path, home, env), folder / "log")
        worker.allow(max(self.timeout, _LEAST_START_TIMEOUT))
        worker.ask(job)
        return worker

    def portable(self, text: str) -> str:
        """Text without this run's temporary paths."""
        for role, side in self.sides.items():
            for top in (side.tree, self._top(role)):
                text = text.replace(f"{top}{os.sep}", "")
        return text.replace(f"{self._folder}{os.sep}", "")

    def sweep(self, slot: int | None = None) -> None:
        """Kills what the workers of a slot, or of all, left behind."""
        owner = self._folder if slot is None else self._folder / f"slot-{slot}"
        kill_marked(f"{owner}{os.sep}", spare=self.fork_server.pid)
