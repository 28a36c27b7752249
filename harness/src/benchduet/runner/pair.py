"""Starts pairs of fresh workers, one a side, and knows what they collected and imported."""

import os
import random
import shutil
import time
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from benchduet import probe
from benchduet.compare.matching import canonical_id
from benchduet.errors import SideError
from benchduet.runner.budget import Budget
from benchduet.runner.plan import Plan
from benchduet.runner.processes import kill_marked
from benchduet.runner.sides import ReadySide
from benchduet.runner.suites import Suite
from benchduet.runner.worker import PROBE, Message, Worker, await_replies

ROLES = ("base", "head")
# A short --timeout is meant for the benchmarks, not for importing torch.
_LEAST_START_TIMEOUT = 60
_PATIENCE = 10


@dataclass(frozen=True)
class Item:
    index: int
    name: str
    file: str


@dataclass(frozen=True)
class Collected:
    items: dict[str, Item] = field(default_factory=dict)
    """By an id that is the same in every process."""
    files: frozenset[str] = frozenset()
    """Test modules and `conftest.py` files."""
    broken: dict[str, str] = field(default_factory=dict)
    skipped: dict[str, str] = field(default_factory=dict)
    fatal: str | None = None

    def cause(self, causes: dict[str, str], file: str) -> str | None:
        """The entry of `broken` or `skipped` for a file, or for a folder that holds it."""
        return next((v for k, v in causes.items() if Path(file).is_relative_to(k)), None)

    def error_in(self, file: str) -> str | None:
        return self.fatal or self.cause(self.broken, file)


def _read_collected(reply: Message) -> Collected:
    items, seen = {}, Counter[str]()
    for index, (node, name, file) in enumerate(reply["items"]):
        id = canonical_id(node)
        seen[id] += 1
        suffix = f" #{seen[id]}" if seen[id] > 1 else ""
        items[id + suffix] = Item(index, canonical_id(name) + suffix, file)
    files = frozenset(reply["modules"] + reply["conftests"])
    return Collected(items, files, reply["broken"], reply["skipped"])


class Pair:
    """The two workers that are alive now. `start` replaces them with fresh ones."""

    def __init__(
        self, plan: Plan, suite: Suite, sides: dict[str, ReadySide], folder: Path, budget: Budget
    ) -> None:
        self.plan, self.suite, self.sides, self.budget = plan, suite, sides, budget
        self.workers: dict[str, Worker] = {}
        self.collected: dict[str, Collected] = {}
        self.imported: dict[str, set[str]] = {role: set() for role in ROLES}
        self.gpu: dict[str, str] = {}
        self.import_reach: list[Message] = []
        self.start_seconds = 0.0
        self.random = random.Random()
        self.deadly: dict[str, dict[str, str]] = {role: {} for role in ROLES}
        """Modules whose import killed or hung a worker, and how."""
        self._folder = folder
        skip = shutil.ignore_patterns("__pycache__")
        shutil.copytree(Path(probe.__file__).parent, folder / "probe" / PROBE, ignore=skip)
        if suite.outside:
            suite.copy_outside(folder / "suite")

    def start(
        self,
        files: Collection[str] | None = None,
        *,
        record: bool = False,
        roles: Sequence[str] = ROLES,
    ) -> None:
        """`files` spares the workers the import of other test modules."""
        began = time.monotonic()
        self.stop()
        seed = str(self.random.randrange(1, 2**32))
        self.collected = {role: Collected() for role in ROLES}
        starting = [role for role in roles if self._targets(role) or not self.suite.targets]
        while starting:
            for role in self.random.sample(starting, len(starting)):
                self.workers[role] = self._launch(role, files, record, seed)
            await_replies([self.workers[role] for role in starting], self.budget)
            starting = [role for role in starting if not self._take_collected(role)]
        self.start_seconds = time.monotonic() - began

    def _targets(self, role: str) -> list[str]:
        root = self._folder / "suite" if self.suite.outside else self.sides[role].tree
        there = [name for name in self.suite.targets if (root / name.partition("::")[0]).exists()]
        return [os.path.normpath(root / name) for name in there]

    def _launch(self, role: str, files: Collection[str] | None, record: bool, seed: str) -> Worker:
        side, plan, suite = self.sides[role], self.plan, self.suite
        folder = self._folder / f"{role}-worker"
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(exist_ok=True)
        home = side.tree / suite.project
        if suite.outside:
            rootdir = top = self._folder / "suite"
        else:
            within = all(Path(path).is_relative_to(suite.project) for path in suite.paths)
            rootdir, top = home if within else side.tree, side.tree
        job = {
            "root": str(side.tree),
            "checkout": side.checkout and str(side.checkout),
            "packages": side.packages,
            "files": None if files is None else sorted(files),
            "deadly": self.deadly[role],
            "record": record and all(each.choice.in_git for each in self.sides.values()),
            "arguments": [
                *self._targets(role),
                *("-p", "no:codspeed", "-p", "benchmark"),  # `addopts` may say the opposite.
                *("--rootdir", str(rootdir), "--confcutdir", str(top)),
                *("--basetemp", str(folder / "tmp"), "-o", f"cache_dir={folder / 'cache'}"),
                *plan.settings.pytest_args,
                *plan.pytest_args,
                *([f"-k={plan.keyword}"] if plan.keyword else []),
                *("-q", "--color=no"),
            ],
        }
        env = {
            **side.env,
            "PYTHONHASHSEED": plan.settings.env.get("PYTHONHASHSEED", seed),
            "PYTHONPATH": f"{side.env['PYTHONPATH']}{os.pathsep}{self._folder / 'probe'}",
        }
        worker = Worker(side.python.path, job, cwd=home, env=env, folder=folder)
        worker.allow(max(plan.timeout, _LEAST_START_TIMEOUT))
        return worker

    def _take_collected(self, role: str) -> bool:
        """False if the worker has to start again, without the module that killed it."""
        worker = self.workers[role]
        if not worker.lost:
            self.collected[role] = _read_collected(worker.reply)
            self.note(role, worker.reply)
            if role == "head" and worker.reply["reach"]:
                self.import_reach.append(worker.reply["reach"])
            return True
        del self.workers[role]
        cause = worker.reply["message"]
        # pytest's exit code 4 is about the arguments, not about the module that it read last.
        refused = cause.endswith("code 4")
        if worker.importing and worker.importing not in self.deadly[role] and not refused:
            self.deadly[role][worker.importing] = cause
            return False
        self.collected[role] = Collected(fatal=self.portable(worker.last_words() or cause))
        return True

    def note(self, role: str, reply: Message) -> None:
        """Keeps what a worker says of its imports, and stops the run if they are the wrong code."""
        self.imported[role].update(reply.get("imported", ()))
        self.gpu.update(reply.get("gpu", {}))
        if reply.get("stray"):
            module, file = reply["stray"]
            raise SideError(
                f"The {role} imported `{module}` from `{file}`, not from its own copy, so both "
                "sides would measure the same code. Name the folder that holds it under "
                '[tool.benchduet], as in `env = { PYTHONPATH = "lib" }`.'
            )

    def portable(self, text: str) -> str:
        """Text without this run's temporary paths."""
        for name in (*ROLES, "suite"):
            text = text.replace(f"{self._folder / name}{os.sep}", "")
        return text.replace(f"{self._folder}{os.sep}", "")

    def stop(self) -> None:
        idle = [worker for worker in self.workers.values() if not (worker.lost or worker.busy)]
        between = [worker for worker in idle if worker.reply["event"] in ("collected", "done")]
        try:
            for worker in between:
                worker.ask("stop")
            for worker in between:
                worker.leave(min(_PATIENCE, max(self.budget.left(), 0.5)))
        finally:
            for worker in self.workers.values():
                worker.kill()
            self.workers = {}
            kill_marked(f"{self._folder}{os.sep}")
