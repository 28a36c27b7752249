"""Starts workers as forks of a server that holds the libraries which both sides import alike."""

import select
import signal
import socket
import threading
from collections.abc import Mapping
from pathlib import Path

from benchduet.measure.workers.remote import Process, Spawn, Worker, await_replies
from benchduet.sides.budget import Budget
from benchduet.worker.messages import Fork, Forked, Import, Preload, Preloaded, Reap, ServeForks

# They patch other libraries as those are imported, so the order of imports matters.
_PATCHERS = {"gevent", "eventlet", "ddtrace"}
_MOST_UNFIT = 4  # Each unfit library costs a restart, and with more, forking saves nothing.
_PATIENCE = 300  # The seconds that the server gets for a request.


def shared_imports(
    base: Mapping[str, Import], head: Mapping[str, Import], unfit: set[str]
) -> Preload:
    """The libraries that both sides imported, with the same environment. The rest is barred."""
    imports = {**base, **head}
    barred = {name.partition(".")[0] for name, it in imports.items() if not it.library}
    barred |= {name.partition(".")[0] for name, it in base.items() if not it.library}
    barred |= {name for name in base.keys() & head.keys() if base[name].env != head[name].env}
    names = [n for n in head if n in base and n.partition(".")[0] not in barred | unfit]
    return Preload(names, {n: head[n].env for n in names if "." not in n}, sorted(barred))


class ForkServer:
    """It imports in the background. A library that proves unfit is left to the children."""

    def __init__(self, spawn: Spawn, log: Path, imports: Mapping[str, dict[str, Import]]) -> None:
        self._spawn, self._log, self._imports = spawn, log, imports
        self._worker: Worker | None = None
        self._sent = Preload([], {}, [])
        self._unfit: set[str] = set()
        self._lock = threading.Lock()
        self._has_forked = False
        self.usable = True

    @property
    def pid(self) -> int | None:
        return self._worker.pid if self._worker else None

    def begin(self) -> None:
        """Has it import what it lacks, and does not wait."""
        self.usable &= not any(_PATCHERS & side.keys() for side in self._imports.values())
        if not self.usable or (self._worker and self._worker.busy):
            return
        request = shared_imports(self._imports["base"], self._imports["head"], self._unfit)
        if not set(self._sent.names).isdisjoint(request.barred):
            self.stop()
        if self._worker is None:
            self._worker, self._sent = Worker(self._spawn, self._log), Preload([], {}, [])
            self._worker.ask(ServeForks())
        if request != self._sent:
            self._sent = request
            self._worker.allow(_PATIENCE)
            self._worker.ask(request)

    def ready(self, budget: Budget) -> bool:
        """Waits until it has imported all that is known. None of its children may be alive."""
        self.begin()
        while self._worker and self._worker.busy:
            await_replies([self._worker], budget)
            self._take_reply()
            self.begin()
        return self.settled

    def poll(self) -> bool:
        """Whether it can fork by now, or never will."""
        if self._worker is None:
            self.begin()
        elif self._worker.busy and not self._has_forked:
            self._worker.listen(bool(select.select([self._worker], [], [], 0)[0]))
            if not self._worker.busy:
                self._take_reply()
        return self._has_forked or self.settled or not self.usable

    @property
    def settled(self) -> bool:
        worker = self._worker
        return bool(self.usable and worker and not worker.lost and not worker.busy)

    @property
    def importing(self) -> list[Worker]:
        """Its process, while that imports in the background."""
        return [self._worker] if self._worker and self._worker.busy and not self._has_forked else []

    def _take_reply(self) -> None:
        reply = self._worker and self._worker.reply
        if not isinstance(reply, Preloaded):
            self.usable = False
        elif reply.unfit:
            self._unfit.add(reply.unfit)
            self.usable = len(self._unfit) <= _MOST_UNFIT
            self.stop()

    def forks(self, python: Path, cwd: Path, env: dict[str, str]) -> Spawn:
        def spawn(theirs: socket.socket, log: Path) -> Process:
            if forked := self.call(Fork(str(python), str(cwd), env, str(log)), theirs):
                return _Child(self, forked.pid)
            raise ChildProcessError

        return spawn

    def call(self, request: Fork | Reap, passing: socket.socket | None = None) -> Forked | None:
        with self._lock:
            if not self._worker:
                return None
            self._has_forked = True
            await_replies([self._worker], Budget(None))  # Ctrl-C may have left a request open.
            self._worker.allow(_PATIENCE)
            self._worker.ask(request, passing)
            await_replies([self._worker], Budget(None))
            return self._worker.reply if isinstance(self._worker.reply, Forked) else None

    def stop(self) -> None:
        if self._worker:
            self._worker.kill()
        self._worker, self._has_forked = None, False


class _Child:
    """Only the fork server can learn how it ended."""

    def __init__(self, server: ForkServer, pid: int) -> None:
        self._server = server
        self.pid = pid
        self._code: int | None = None

    def poll(self, wait: bool = False) -> int | None:
        if self._code is None:
            reaped = self._server.call(Reap(self.pid, wait))
            self._code = reaped.code if reaped else -signal.SIGKILL
        return self._code

    def wait(self) -> int:
        return self.poll(wait=True) or 0
