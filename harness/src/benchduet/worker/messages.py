"""What passes between the runner and a worker. Each request gets one reply, a line of JSON."""

from __future__ import annotations

import json
import os
import signal
import socket
from dataclasses import dataclass, field
from typing import Any, Literal, Union

from .profiling.figures import Profile

ANY_FUNCTION = "*"
"""Stands for all the edited functions together, with no moment counted twice."""


@dataclass(frozen=True)
class UnitTests:
    """What a worker that runs unit tests is to time."""

    functions: dict[str, dict[str, str]]
    """For each of the side's files: from a function's name to its id."""
    names: list[str] | None = None
    """The only test functions to collect."""
    seed: int = 0
    profile: bool = False
    """The last test's reply is to hold a profile of the time inside the functions."""


@dataclass(frozen=True)
class Launch:
    """What a worker is started with."""

    runner: int
    """Its process id."""
    root: str
    homes: list[str]
    """The checkout and its copies, from which the side must import nothing."""
    packages: list[str]
    files: list[str] | None
    """The only test modules to import."""
    deadly: dict[str, str]
    """Modules whose import killed or hung an earlier worker, and how."""
    record: bool
    follow: str | None
    """The folder for a record of other threads and processes too."""
    arguments: list[str]
    tests: bool = True
    """pytest has tests to collect. Otherwise it reads none of the project's configuration."""
    top: str = ""
    """The folder that `held` is relative to."""
    held: dict[str, dict[str, Any]] = field(default_factory=dict)
    """For each kind that is not pytest's own: its files, and what `find` said of each."""
    chosen: list[str] = field(default_factory=list)
    """The suite's arguments, of which some may name one benchmark in a file."""
    scratch: str = ""
    """A folder that all of this side's workers share."""
    overlays: list[str] = field(default_factory=list)
    """The folders of the side's packages that the fork server does not see."""
    unit_tests: UnitTests | None = None
    """In place of benchmarks."""


@dataclass(frozen=True)
class Begin:
    """Set a benchmark up. The reply is `Ready`, or `Done` if it never reached its workload."""

    index: int
    following: int | None
    exact: bool
    """Run just the rounds that `benchmark.pedantic` states."""
    gc_unfrozen: bool = False
    catching: bool = False
    """Its target is expected to raise."""
    resetting: bool | None = False
    """Make its input afresh before each call. `None` to find out whether that matters."""
    fork: bool = False
    """One that wants a process of its own may have a fork. Otherwise it uses the worker up."""
    one_thread: bool = False
    """Limit torch, for this benchmark and for the worker's later ones."""


@dataclass(frozen=True)
class TimeRounds:
    rounds: int
    cpu_time: bool = False
    """Leave out the time for which other programs pushed it aside."""
    threads_apart: bool = False
    """Keep OpenMP's threads off the caller's core meanwhile."""


@dataclass(frozen=True)
class ReadInstruments:
    suspected: list[str] = field(default_factory=list)
    """The metrics in which an earlier pair's sides differed, and which merit a closer look."""


@dataclass(frozen=True)
class TakeProfile:
    calls: int


@dataclass(frozen=True)
class DigestOperators:
    """Of those of torch that one call runs. The reply is `Observed`."""


@dataclass(frozen=True)
class CountClockReads:
    pass


@dataclass(frozen=True)
class Finish:
    """Leave the benchmark, or between two of them, exit."""


@dataclass(frozen=True)
class ServeForks:
    """In place of `Launch`. It gets no reply."""


@dataclass(frozen=True)
class Preload:
    names: list[str]
    environments: dict[str, dict[str, str | None]]
    """How the environment had changed when the workers imported each top-level name."""
    barred: list[str]


@dataclass(frozen=True)
class Preloaded:
    unfit: str | None = None
    """A library that failed, started a thread or imported what is barred. It taints the server."""


@dataclass(frozen=True)
class Fork:
    """The child's socket comes with it."""

    python: str
    """The server's own, or that of an overlay on it whose packages are on `PYTHONPATH`."""
    cwd: str
    env: dict[str, str]
    log: str


@dataclass(frozen=True)
class Reap:
    pid: int
    wait: bool


@dataclass(frozen=True)
class Forked:
    pid: int
    code: int | None = None


@dataclass(frozen=True)
class Importing:
    """No reply: it says which module to blame if the worker dies."""

    file: str


@dataclass(frozen=True)
class Item:
    id: str
    name: str
    file: str
    parameters: str = ""
    """A digest of their values."""
    timeout: float | None = None
    """The seconds that the suite allows it."""


@dataclass(frozen=True)
class Trace:
    """What the recorder saw since it was last asked."""

    functions: set[str] = field(default_factory=set)
    shared: set[str] = field(default_factory=set)
    files: set[str] = field(default_factory=set)
    doubts: set[str] = field(default_factory=set)
    shared_doubts: set[str] = field(default_factory=set)
    isolated: bool = False
    """It started a Python that our variables do not reach."""
    timed: set[str] = field(default_factory=set)
    """The functions that the timed call ran, as against its set-up and teardown."""


@dataclass(frozen=True)
class Import:
    name: str
    library: bool
    env: dict[str, str | None]


@dataclass(frozen=True)
class Loaded:
    """What was imported since the last reply."""

    names: list[str] = field(default_factory=list)
    own: list[str] = field(default_factory=list)
    """The side's files."""
    stray: tuple[str, str] | None = None
    """A module of the project, and the file outside the side that it came from."""
    imports: list[Import] = field(default_factory=list)
    absent: list[str] = field(default_factory=list)
    """Top-level names that were asked for and not found."""


@dataclass(frozen=True)
class ImportTime:
    """Of one of the project's modules, or of one that they pull in."""

    module: str
    seconds: float
    """Without its own imports."""
    root: str
    """The project's module that the suite asked for, and that led to this one."""
    file: str
    """Of the project's module that is nearest to it."""
    library: str | None
    """For a module that is not the project's: what `file` imports that led to it."""


@dataclass(frozen=True)
class Listing:
    items: list[Item]
    files: list[str]
    """Test modules and `conftest.py` files."""
    broken: dict[str, str]
    skipped: dict[str, str]
    trace: Trace | None
    loaded: Loaded
    imports: list[ImportTime] = field(default_factory=list)


@dataclass(frozen=True)
class Ready:
    first: float | None = None
    """The seconds of the first round."""
    compiled: bool = False
    one_thread: bool = False
    """We have limited torch."""
    cuda: bool = False
    iterations: int = 1
    warmup_rounds: int = 0
    uses_up_input: bool = False
    resets: bool = False
    """Each round has a set-up."""
    stated_rounds: int | None = None
    plain_seconds: float = 1.0
    """For how long a plain run repeats it, unless it states its rounds."""
    own_clock: bool = False
    """The suite says how long its calls take."""
    can_reset: bool = False
    """Its arguments can be put back after a call."""
    wants_reset: bool = False
    pid: int = 0
    """Of the process that runs it, which may be a fork of the worker."""


@dataclass(frozen=True)
class Slice:
    seconds: float
    """In the target alone."""
    wall: float
    ended: float = 0
    """The clock at the end of the last call."""
    cpu: float = 0
    cpu_elsewhere: float = 0
    """In other threads, and in children that have ended."""
    cpu_in_python_threads: float = 0
    """The part of that in Python threads which are still alive."""
    cpu_out_of_turn: float = 0
    """What other threads and children used between the last slice and this one."""
    computed: bool = False
    """It never waited, so `seconds` is its own processor time."""
    collections: int = 0
    """How many full ones the garbage collector ran."""


Stack = tuple[tuple[str, int], ...]
"""The project's files and lines, the innermost first."""


@dataclass(frozen=True)
class Source:
    """A part of a metric's value, and the code behind it."""

    label: str
    """The start of a sentence about it."""
    subject: str
    value: float
    file: str | None = None
    line: int | None = None
    reason: str = ""
    stack: Stack = ()


@dataclass(frozen=True)
class Metric:
    """A number that one process gave: an instrument's reading, or the suite's own."""

    name: str
    value: float
    unit: str = ""
    better: Literal["lower", "higher"] = "lower"
    parts: dict[str, int] = field(default_factory=dict)
    floor: float | None = None
    """A difference of no more than this is no change. With a floor, `judge/costs.py` judges it."""
    threshold: float | None = None
    """In percent, in place of the row's."""
    startup: bool = False
    """It is paid once, and counts for the status only if the settings say so."""
    sources: list[Source] = field(default_factory=list)


@dataclass(frozen=True)
class Observed:
    """The reply to `ReadInstruments`, `TakeProfile`, `CountClockReads` and `DigestOperators`."""

    metrics: list[Metric] = field(default_factory=list)
    profile: Profile | None = None
    operators: str | None = None
    error: str | None = None


@dataclass(frozen=True)
class TimeInside:
    seconds: float = 0
    overhead: float = 0
    """The timer's own seconds, as far as they are known. They are already taken off."""
    waiting: float = 0
    """Further seconds for which it was in an `await`, and its thread had nothing else to do."""


@dataclass(frozen=True)
class UnitTestTimes:
    seconds: float
    """Of the whole test, with its fixtures."""
    inside: dict[str, TimeInside]
    """By id, for the functions that it ran."""


@dataclass(frozen=True)
class Gpu:
    name: str | None = None


@dataclass(frozen=True)
class Done:
    """The benchmark is over. It may answer any request."""

    outcome: Literal["passed", "failed", "skipped"] = "passed"
    message: str = ""
    out_of_gpu_memory: bool = False
    clash: bool = False
    """It failed as two live copies do over a port, a lock or a fixed path."""
    raised: str | None = None
    """What its target raised, even if the test caught that."""
    used: bool = False
    """It reached its workload."""
    group: str | None = None
    extra_info: dict[str, Any] = field(default_factory=dict)
    value: Metric | None = None
    """What it gives in place of a time."""
    tainted: bool = False
    """The worker is of no further use."""
    trace: Trace | None = None
    gpu: Gpu | None = None
    loaded: Loaded = Loaded()
    times: UnitTestTimes | None = None
    profile: Profile | None = None
    """These two are for a unit test."""


_ToForkServer = Union[ServeForks, Preload, Fork, Reap]
Request = Union[
    Launch,
    Begin,
    TimeRounds,
    ReadInstruments,
    TakeProfile,
    CountClockReads,
    DigestOperators,
    Finish,
    _ToForkServer,
]
Reply = Union[Importing, Listing, Ready, Slice, Observed, Done, Preloaded, Forked]


def encode(message: Request | Reply) -> bytes:
    """The name of its class, and its fields."""

    def plain(value: Any) -> Any:
        return sorted(value) if isinstance(value, set) else vars(value)

    return json.dumps([type(message).__name__, message], default=plain).encode() + b"\n"


def _decode_request(line: bytes) -> Request:
    name, fields = json.loads(line)
    if fields.get("unit_tests"):  # No other field of a request holds a record.
        fields["unit_tests"] = UnitTests(**fields["unit_tests"])
    request: Request = globals()[name](**fields)
    return request


class Channel:
    """The worker's end of its private socket. Benchmarks own standard output, so it is no use."""

    def __init__(self, descriptor: int) -> None:
        self._open(descriptor)

    def _open(self, descriptor: int) -> None:
        os.set_inheritable(descriptor, False)
        self._socket = socket.socket(fileno=descriptor)
        self._owner = os.getpid()
        self._buffer = b""
        self._descriptors: list[int] = []

    def switch_to(self, descriptor: int) -> None:
        self._socket.close()
        self._open(descriptor)

    def adopt(self) -> None:
        """In a fork that answers the runner while the worker waits."""
        self._owner = os.getpid()

    def send(self, reply: Reply) -> None:
        if os.getpid() != self._owner:  # A benchmark's forked child fell back into pytest.
            os._exit(0)
        self._socket.sendall(encode(reply))

    def receive(self) -> Request:
        while b"\n" not in self._buffer:
            data, descriptors, _, _ = socket.recv_fds(self._socket, 1 << 14, 1)
            if not data:  # The runner was killed; take our children with us.
                os.killpg(0, signal.SIGKILL)
            self._buffer += data
            self._descriptors += descriptors
        line, _, self._buffer = self._buffer.partition(b"\n")
        return _decode_request(line)

    def receive_descriptor(self) -> int:
        """The one that came with the last request."""
        return self._descriptors.pop()
