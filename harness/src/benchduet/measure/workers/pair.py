"""Two workers, one a side, and what they collected."""

import random
import time
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path

from benchduet.ids.canonical import canonical_id, without_parameters
from benchduet.measure.slot_lock import SlotLock
from benchduet.measure.workers.launcher import Launcher, new_seed
from benchduet.measure.workers.remote import Worker, await_replies, suspended
from benchduet.worker.messages import Done, Finish, Item, Listing, UnitTests

ROLES = ("base", "head")
_PATIENCE = 10  # The seconds that a worker's fixtures get to clean up.
_BAD_ARGUMENTS = 4  # pytest's exit code, which says nothing of the module that it read last.


@dataclass(frozen=True)
class Collected:
    items: dict[str, Item] = field(default_factory=dict)
    """By an id that is the same in every process."""
    places: dict[str, int] = field(default_factory=dict)
    """Each item's position in the worker's list."""
    files: frozenset[str] = frozenset()
    """Test modules and `conftest.py` files."""
    broken: dict[str, str] = field(default_factory=dict)
    skipped: dict[str, str] = field(default_factory=dict)
    fatal: str | None = None

    def positions(self) -> dict[str, tuple[str, int]]:
        """Each id's test, and its number among that test's ids."""
        numbers: dict[str, Iterator[int]] = defaultdict(lambda: count(1))
        tests = {id: without_parameters(id) for id in self.items}
        return {id: (test, next(numbers[test])) for id, test in tests.items()}

    def numbered(self, varying: Collection[tuple[str, int]]) -> "Collected":
        """With its position for an id, where no two processes agree on one."""
        items = {}
        for id, (test, number) in self.positions().items():
            item = self.items[id]
            if (test, number) in varying:
                name = f"{without_parameters(item.name)}[#{number}]"
                item = replace(item, id=f"{test}[#{number}]", name=name, parameters="")
            items[item.id] = item
        return replace(self, items=items, places={id: at for at, id in enumerate(items)})

    def cause(self, causes: dict[str, str], file: str) -> str | None:
        """The entry of `broken` or `skipped` for a file, or for a folder that holds it."""
        return next((v for k, v in causes.items() if Path(file).is_relative_to(k)), None)

    def error_in(self, file: str) -> str | None:
        return self.fatal or self.cause(self.broken, file)


def _read_collected(reply: Listing) -> Collected:
    items, seen = {}, Counter[str]()
    for item in reply.items:
        id = canonical_id(item.id)
        seen[id] += 1
        suffix = f" #{seen[id]}" if seen[id] > 1 else ""
        items[id + suffix] = replace(item, id=id + suffix, name=canonical_id(item.name) + suffix)
    return Collected(items, {}, frozenset(reply.files), reply.broken, reply.skipped)


class Pair:
    """The two workers that are alive now in one slot. `start` replaces them with new ones."""

    def __init__(self, launcher: Launcher, slot: int = 0) -> None:
        self.launcher, self.slot, self.budget = launcher, slot, launcher.budget
        self.workers: dict[str, Worker] = {}
        self.collected: dict[str, Collected] = {}
        self.start_seconds = 0.0
        self.forked = False
        self.core: int | None = None
        """Its own, while other slots run."""
        self.crowded = False
        """No core is spare, so the sides set up in turn, and one compiles for both."""
        self.lock = SlotLock()
        """All the slots share the first one's."""
        self.random = random.Random()

    @contextmanager
    def alone(self) -> Iterator[None]:
        """Nothing else of this run works meanwhile."""
        with suspended(self.workers.values()):  # Their threads would disturb a slot that is alone.
            self.lock.exclude_others()
        try:
            with suspended(self.launcher.fork_server.importing):
                yield
        finally:
            with suspended(self.workers.values()):
                self.lock.share()

    def start(
        self,
        files: Collection[str] | None = None,
        *,
        record: bool = False,
        follow: bool = False,
        fork: bool = False,
        roles: Sequence[str] = ROLES,
        unit_tests: Mapping[str, UnitTests] | None = None,
    ) -> None:
        """`files` spares the workers the import of other test modules. `unit_tests` is by side."""
        with self.budget.spending("start"):
            began = time.monotonic()
            self.stop()
            self.forked, seed = fork, None if fork else new_seed()
            self.collected = {role: Collected() for role in ROLES}
            starting = [role for role in roles if unit_tests or self.launcher.has_suite(role)]
            while starting:
                for role in self.random.sample(starting, len(starting)):
                    self.workers[role] = self.launcher.launch(
                        role, self.slot, files, record, follow, seed, (unit_tests or {}).get(role)
                    )
                await_replies([self.workers[role] for role in starting], self.budget)
                starting = [role for role in starting if not self._take_collected(role)]
            self.start_seconds = time.monotonic() - began

    def _take_collected(self, role: str) -> bool:
        """False if the worker has to start again, without the module that killed it."""
        worker, launcher = self.workers[role], self.launcher
        if isinstance(reply := worker.reply, Listing):
            self.collected[role] = _read_collected(reply).numbered(launcher.discoveries.varying)
            launcher.discoveries.add_imports(role, reply.loaded)
            if reply.trace:
                launcher.discoveries.import_traces[role].append(reply.trace)
            return True
        del self.workers[role]
        cause, deadly = worker.expect(Done).message, launcher.discoveries.deadly[role]
        blameless = self.forked or self.core is not None or worker.exit_code == _BAD_ARGUMENTS
        if worker.importing and worker.importing not in deadly and not blameless:
            deadly[worker.importing] = cause
            return False
        self.collected[role] = Collected(fatal=launcher.portable(worker.last_words() or cause))
        return True

    def stop(self) -> None:
        if not self.workers:
            return
        idle = [worker for worker in self.workers.values() if not (worker.lost or worker.busy)]
        between = [worker for worker in idle if isinstance(worker.reply, Listing | Done)]
        try:
            for worker in between:
                worker.ask(Finish())
            for worker in between:
                worker.leave(min(_PATIENCE, max(self.budget.left(), 0.5)))
        finally:
            for worker in self.workers.values():
                worker.kill()
            self.workers = {}
            self.launcher.sweep(None if self.core is None else self.slot)
