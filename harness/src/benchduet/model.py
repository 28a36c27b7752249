"""The frozen records that pass between layers. Times are seconds and thresholds are percent.

`Report` and all that it holds are the JSON report, field for field. Stored reports must keep
opening, so a field is never renamed or removed, and a new one has a default.
"""

from dataclasses import dataclass, field
from enum import Enum
from typing import Any

FORMAT_VERSION = 1
DEFAULT_THRESHOLD = 5.0


class Verdict(str, Enum):
    WORSENED = "worsened"
    IMPROVED = "improved"
    UNCHANGED = "unchanged"
    INCONCLUSIVE = "inconclusive"
    NEW = "new"
    REMOVED = "removed"
    FAILED = "failed"
    SKIPPED = "skipped"


class Status(str, Enum):
    FAIL = "fail"
    WARNING = "warning"
    INCONCLUSIVE = "inconclusive"
    OK = "ok"


@dataclass(frozen=True, kw_only=True)
class Timing:
    """One side's seconds per call. Saved results may lack all but the mean."""

    mean: float
    min: float | None = None
    max: float | None = None
    median: float | None = None
    stddev: float | None = None
    rounds: int | None = None
    iterations: int | None = None
    samples: tuple[float, ...] = ()
    """At most a few hundred, evenly thinned: enough to draw the distribution."""

    @property
    def ops(self) -> float:
        return 1 / self.mean


@dataclass(frozen=True, kw_only=True)
class Evidence:
    """One difference between the two sides' profiles."""

    text: str
    """A sentence. Backticks mark code; nothing else in it is markup."""
    kind: str = "python"
    """`python`, `operator`, `compile`, `cuda`, or `none` when nothing stood out."""
    subject: str | None = None
    """The function or operator. Findings whose first evidence shares it have one cause."""
    file: str | None = None
    """Relative to the repository where the file is the project's."""
    line: int | None = None
    touched: bool = False
    """The diff changes this function, so `file` and `line` exist at the head's commit."""
    base: float | None = None
    head: float | None = None
    unit: str | None = None
    """What `base` and `head` count, per benchmark call: `calls`, `seconds` or `bytes`."""


@dataclass(frozen=True, kw_only=True)
class Memory:
    """Peak bytes in one call."""

    base: int
    head: int
    verdict: Verdict
    parts: dict[str, tuple[int, int]] = field(default_factory=dict)
    """Base and head by allocator: `python`, `torch`, `cuda`."""


@dataclass(frozen=True, kw_only=True)
class Acceptance:
    """Why a regression trips no gate."""

    reason: str
    up_to: float | None = None
    until: str | None = None


@dataclass(frozen=True, kw_only=True)
class Row:
    id: str
    name: str
    verdict: Verdict
    ratio: float | None = None
    """The head's time over the base's."""
    interval: tuple[float, float] | None = None
    notes: tuple[str, ...] = ()
    """Sentences. Backticks mark code; nothing else in them is markup."""
    evidence: tuple[Evidence, ...] = ()
    memory: Memory | None = None
    base: Timing | None = None
    head: Timing | None = None
    group: str | None = None
    extra_info: dict[str, Any] = field(default_factory=dict)
    threshold: float = DEFAULT_THRESHOLD
    pairs: tuple[float, ...] = ()
    """The ratio that each pair of processes gave."""
    accepted: Acceptance | None = None
    ran_on_base: bool = False
    """For a `skipped` row: the base ran it, so the change switched it off."""
    unaffected: bool = False
    """For a `skipped` row: `--affected` left it out."""
    seconds: float | None = None
    """Wall time that the run spent on this row, set-up included."""
    trend: tuple[float, ...] = ()
    """Its time in recent stored runs, oldest first, relative to the newest."""


@dataclass(frozen=True, kw_only=True)
class Machine:
    cpu: str | None = None
    cores: int | None = None
    system: str | None = None
    python: str | None = None
    gpu: str | None = None
    gpu_driver: str | None = None


@dataclass(frozen=True, kw_only=True)
class Side:
    label: str
    """As the user named it: a revision, `.`, `pip:…`, or a file's name."""
    commit: str | None = None
    dirty: bool = False
    """It is that commit plus uncommitted changes."""
    committed: str | None = None
    """The commit's date, ISO 8601."""
    machine: Machine | None = None
    packages: dict[str, str] = field(default_factory=dict)
    """Versions of the installed packages that the suite imported."""


@dataclass(frozen=True, kw_only=True)
class Shard:
    index: int
    """From 1."""
    count: int
    total: int = 0
    """Benchmarks in all shards together."""
    split: str = ""
    """A digest of the assignment, the same in every shard of one run."""


@dataclass(frozen=True, kw_only=True)
class Reach:
    """Which of the project's functions each benchmark executed on the head."""

    functions: tuple[str, ...] = ()
    rows: dict[str, tuple[int, ...]] = field(default_factory=dict)
    """Row id to indices into `functions`."""
    shared: tuple[int, ...] = ()
    """Run for all rows: at import, at collection or in a shared fixture."""
    doubts: dict[str, str] = field(default_factory=dict)
    """Row id to the reason why its record may be incomplete."""
    files: tuple[str, ...] = ()
    """The project's files that were imported or opened."""
    fingerprint: str = ""
    """A digest of the settings and the environment that the record holds for."""


@dataclass(frozen=True, kw_only=True)
class Report:
    format_version: int = FORMAT_VERSION
    title: str
    status: Status = Status.OK
    notices: tuple[str, ...] = ()
    """Sentences. Backticks mark code; nothing else in them is markup."""
    benchmarks: tuple[Row, ...] = ()
    method: str = "paired"
    """`paired`, `files`, `classic`, or `single` for one result with nothing to compare."""
    metric: str = "ops"
    """For `classic`: the statistic whose change is judged and shown."""
    higher_is_better: bool = True
    device: str = "cpu"
    threshold: float = DEFAULT_THRESHOLD
    base: Side | None = None
    head: Side | None = None
    started: str | None = None
    """ISO 8601, UTC."""
    seconds: float | None = None
    command: tuple[str, ...] = ()
    """The arguments that repeat the run elsewhere, from `benchduet` on, without `-k`."""
    repository: str | None = None
    """The repository's web address, for links to commits and lines."""
    pull_request_head: str | None = None
    shard: Shard | None = None
    error: str | None = None
    """Why a side could not be prepared."""
    interrupted: bool = False
    reach: Reach | None = None


@dataclass(frozen=True, kw_only=True)
class PairTiming:
    """What one pair of processes measured: seconds per call in each slice, in order."""

    calls: int
    base: tuple[float, ...]
    head: tuple[float, ...]
    woven: bool = False
    """The sides took turns inside each long call, so a slice is far more exact."""


@dataclass(frozen=True, kw_only=True)
class RecordedRun:
    """What a stored paired run knows that lets a later run spend less."""

    commit: str | None
    started: str | None
    durations: dict[str, float]
    reach: Reach | None


def default_title(device: str) -> str:
    return f"Result of {'GPU' if device == 'cuda' else 'CPU'} Benchmark Tests"
