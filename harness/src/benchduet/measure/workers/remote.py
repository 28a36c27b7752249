"""One worker, seen from the runner."""

import json
import os
import re
import select
import signal
import socket
import subprocess
import time
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Protocol, TypeVar, get_args

import msgspec

from benchduet.sides.budget import Budget
from benchduet.sides.processes import descendants_of, signal_group, tail
from benchduet.worker.messages import Done, Importing, Ready, Reply, Request, encode

PACKAGE = "benchduet_worker"
_REPLIES = {kind.__name__: kind for kind in get_args(Reply)}
_T = TypeVar("_T")
# A forked child keeps the socket open, so a worker's death has to be looked for.
_LOOK_EVERY = 0.2
_LOG_TAIL = 20_000  # The bytes of a dead worker's output that are searched for the cause.


class Ended(Exception):
    """A worker left the benchmark: it failed, or pytest skipped it."""


class Process(Protocol):
    pid: int

    def poll(self) -> int | None: ...

    def wait(self) -> int: ...


Spawn = Callable[[socket.socket, Path], Process]
"""Starts a process, given its end of the socket and the file for its output."""


def afresh(python: Path, cwd: Path, env: Mapping[str, str]) -> Spawn:
    def spawn(theirs: socket.socket, log: Path) -> Process:
        with log.open("ab") as output:
            return subprocess.Popen(
                [python, "-m", f"{PACKAGE}.start", str(theirs.fileno())],
                cwd=cwd,
                env=env,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )

    return spawn


def decode_reply(line: bytes) -> Any:
    name, fields = json.loads(line)  # Unlike msgspec, it takes file names that are not UTF-8.
    return msgspec.convert(fields, _REPLIES[name])


class Worker:
    """Every request gets one reply. A worker that dies or hangs replies `Done`, as a failure."""

    def __init__(self, spawn: Spawn, log: Path) -> None:
        self._socket, theirs = socket.socketpair()
        self._log = log
        self._buffer = b""
        self._asked: float | None = None
        self._timeout = self._used = 0.0
        self._own_cores: set[int] = set()
        self.reply: Reply | None = None
        self.importing: str | None = None
        self.lost = False
        """It has died or been killed."""
        log.write_bytes(b"")
        with theirs:
            self._process = spawn(theirs, log)
        self.pid = self._process.pid
        """Of the process that answers: inside a benchmark, that may be a fork of the worker."""

    def fileno(self) -> int:
        return self._socket.fileno()

    def allow(self, seconds: float) -> None:
        """Starts the clock that `--timeout` sets. It runs only while this worker does."""
        self._timeout, self._used = seconds, 0.0

    def time_left(self) -> float:
        running = 0.0 if self._asked is None else time.monotonic() - self._asked
        return self._timeout - self._used - running

    def ask(self, request: Request, passing: socket.socket | None = None) -> None:
        if self.lost:
            return
        self._asked, data = time.monotonic(), encode(request)
        with suppress(OSError):  # If it has died, waiting for the reply finds that out.
            if passing:
                data = data[socket.send_fds(self._socket, [data[:1]], [passing.fileno()]) :]
            self._socket.sendall(data)

    def expect(self, kind: type[_T]) -> _T:
        if not isinstance(self.reply, kind):
            raise Ended
        return self.reply

    @property
    def exit_code(self) -> int | None:
        return self._process.poll()

    @property
    def busy(self) -> bool:
        return self._asked is not None

    def listen(self, readable: bool) -> None:
        """Takes in what has arrived, or notes that nothing more will."""
        data = b""
        if readable:
            with suppress(OSError):
                data = self._socket.recv(1 << 16)
        if data:
            *lines, self._buffer = (self._buffer + data).split(b"\n")
            for message in map(decode_reply, lines):
                if isinstance(message, Importing):
                    self.importing = message.file
                else:
                    self._answer(message)
        elif readable or self.exit_code is not None:
            self._lose(self._cause_of_death())
        elif self.time_left() <= 0:
            self._lose(f"timed out after {self._timeout:g} s")

    def _answer(self, message: Reply) -> None:
        self._used = self._timeout - self.time_left()
        self._asked, self.reply = None, message
        if isinstance(message, Ready):
            self.pid = message.pid
        elif isinstance(message, Done):
            self.pid = self._process.pid

    def _lose(self, cause: str) -> None:
        self.kill()
        self._answer(Done("failed", cause, tainted=True))

    def _cause_of_death(self) -> str:
        self.leave(5)
        code = self.exit_code
        if code is None:
            return "the worker closed its connection"
        if code < 0:
            return f"the worker crashed: {signal.strsignal(-code)} (signal {-code})"
        return f"the worker exited with code {code}"

    def last_words(self) -> str:
        """The line of its output that says best why pytest stopped."""
        lines = tail(self._log.read_bytes()[-_LOG_TAIL:]).splitlines()
        telling = re.compile(r"^E +\w|^ERROR: (?!usage)|: error: |^\S*(Error|Exit|Exception)\b")
        line = next(filter(telling.search, reversed(lines)), lines[-1] if lines else "")
        return re.sub(r"^(E +|ERROR: |INTERNALERROR> |.*: error: )", "", line).replace("`", "'")

    def pin(self, core: int | None) -> None:
        """`None` gives it its own cores back."""
        with suppress(OSError):
            if core is not None:
                self._own_cores = os.sched_getaffinity(self.pid)
                os.sched_setaffinity(self.pid, {core})
                return
            pinned = os.sched_getaffinity(self.pid)
            # A thread that it started meanwhile has inherited the one core.
            for task in Path(f"/proc/{self.pid}/task").iterdir():
                with suppress(OSError):
                    if os.sched_getaffinity(int(task.name)) == pinned:
                        os.sched_setaffinity(int(task.name), self._own_cores)

    def suspend(self, suspended: bool) -> None:
        if not self.lost:
            signal_group(self._process.pid, signal.SIGSTOP if suspended else signal.SIGCONT)

    def leave(self, patience: float) -> None:
        """Waits for a worker that was told to stop, so that its fixtures can clean up."""
        end = time.monotonic() + patience
        while self.exit_code is None and time.monotonic() < end:
            time.sleep(0.005)

    def kill(self) -> None:
        if self.lost:
            return
        self.lost = True
        self.pid = self._process.pid
        for child in descendants_of(self.pid) if self.exit_code is None else ():
            with suppress(OSError):
                os.kill(child, signal.SIGKILL)
        signal_group(self.pid, signal.SIGKILL)
        if self.exit_code is None:
            with suppress(OSError):  # A fork that has only just begun leads no group yet.
                os.kill(self.pid, signal.SIGKILL)
        self._process.wait()
        self._socket.close()


@contextmanager
def suspended(workers: Collection[Worker]) -> Iterator[None]:
    try:
        for worker in workers:
            worker.suspend(True)
        yield
    finally:
        for worker in workers:
            worker.suspend(False)


def await_replies(workers: Collection[Worker], budget: Budget) -> None:
    while waiting := [worker for worker in workers if worker.busy]:
        budget.check()
        readable, _, _ = select.select(waiting, [], [], _LOOK_EVERY)
        for worker in waiting:
            worker.listen(worker in readable)
