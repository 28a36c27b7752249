"""The frozen records that pass between layers. Times are seconds and thresholds are percent.

`Report` and all that it holds are the JSON report, field for field. Stored reports must keep
opening, so a field is never renamed or removed, and a new one has a default.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import Enum
from itertools import pairwise
from typing import Annotated, Any

from msgspec import Meta

FORMAT_VERSION = 1
DEFAULT_THRESHOLD = 5.0
OVERALL_THRESHOLD = 2.0
# No timer gives seconds outside these, and between them no ratio or square overflows.
SHORTEST, LONGEST = 1e-15, 1e9
MOST_FRAMES = 2000

# The bounds hold for a report that is read, so that no renderer divides by zero or overflows.
_Seconds = Annotated[float, Meta(ge=0, le=LONGEST)]
_Ratio = Annotated[float, Meta(ge=1e-40, le=1e40)]
_Number = Annotated[float, Meta(ge=-1e40, le=1e40)]
_Percent = Annotated[float, Meta(ge=0, le=1e40)]
_Deviation = Annotated[float, Meta(ge=0, le=1e3)]
_Count = Annotated[int, Meta(ge=0, le=2**63 - 1)]
_Name = Annotated[str, Meta(max_length=1000)]


class Verdict(str, Enum):
    WORSENED = "worsened"
    IMPROVED = "improved"
    UNCHANGED = "unchanged"
    INCONCLUSIVE = "inconclusive"
    NEW = "new"
    REMOVED = "removed"
    FAILED = "failed"
    SKIPPED = "skipped"


FINDINGS = frozenset({Verdict.WORSENED, Verdict.IMPROVED})


class Status(str, Enum):
    FAIL = "fail"
    WARNING = "warning"
    INCONCLUSIVE = "inconclusive"
    OK = "ok"


@dataclass(frozen=True, kw_only=True)
class Timing:
    """One side's seconds per call. Saved results may lack all but the mean."""

    mean: Annotated[float, Meta(ge=SHORTEST, le=LONGEST)]
    min: _Seconds | None = None
    max: _Seconds | None = None
    median: _Seconds | None = None
    stddev: _Seconds | None = None
    rounds: _Count | None = None
    iterations: _Count | None = None
    samples: tuple[_Seconds, ...] = ()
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
    """`python`, `native`, `sampled` for Python in another thread or process, `operator`,
    `compile`, `cuda`, `parallelism`, `leak`, `startup`, or `none` when nothing stood out."""
    subject: str | None = None
    """The function or operator. Findings whose first evidence shares it have one cause."""
    file: str | None = None
    """Relative to the repository where the file is the project's."""
    line: _Count | None = None
    touched: bool = False
    """The diff changes this function, so `file` and `line` exist at the head's commit."""
    base: _Number | None = None
    head: _Number | None = None
    unit: str | None = None
    """What `base` and `head` count in a call: `calls`, `seconds`, `bytes` or `cores`."""


@dataclass(frozen=True, kw_only=True)
class Routine:
    """What a frame of a flame graph stands for."""

    name: _Name
    kind: _Name = "python"
    """`python`, `native`, `thread` or `process`."""
    file: _Name | None = None
    line: _Count | None = None
    project: bool = False
    """It is the project's own."""
    touched: bool = False
    """The diff changes it, so `file` and `line` exist at the head's commit."""


@dataclass(frozen=True, kw_only=True)
class Flame:
    """Both sides' profiles of one benchmark, as one tree of calls."""

    routines: Annotated[tuple[Routine, ...], Meta(max_length=MOST_FRAMES)]
    frames: Annotated[
        tuple[tuple[_Count, _Count, _Seconds, _Seconds], ...], Meta(max_length=MOST_FRAMES)
    ]
    """Each before its callees: its depth from 0, an index into `routines`, and its own seconds in
    one call of the benchmark, on the base and on the head."""
    samples: tuple[_Count, _Count] | None = None
    """How many each side gave; `None` where this is the Python profile."""
    notes: Annotated[tuple[str, ...], Meta(max_length=10)] = ()
    """Sentences on what it lacks, and why. Backticks mark code."""

    def totals(self, side: int) -> list[float]:
        """Each frame's seconds with what it calls. `side` is 0 for the base."""
        totals, beneath = [], defaultdict[int, float](float)
        for depth, _, *own in reversed(self.frames):
            totals.append(own[side] + beneath.pop(depth + 1, 0.0))
            beneath[depth] += totals[-1]
        return totals[::-1]

    @property
    def sound(self) -> bool:
        depths = [-1, *(depth for depth, *_ in self.frames)]
        nested = all(depth <= above + 1 for above, depth in pairwise(depths))
        return nested and all(routine < len(self.routines) for _, routine, *_ in self.frames)


@dataclass(frozen=True, kw_only=True)
class Memory:
    """Peak bytes in one call."""

    base: _Count
    head: _Count
    verdict: Verdict
    parts: dict[str, tuple[_Count, _Count]] = field(default_factory=dict)
    """Base and head by allocator: `python`, `torch`, `cuda`."""


@dataclass(frozen=True, kw_only=True)
class JudgedMetric:
    """A number other than a call's time and peak memory."""

    name: str
    base: _Number
    head: _Number
    verdict: Verdict
    unit: str = ""
    better: str = "lower"
    ratio: _Ratio | None = None
    interval: tuple[_Ratio, _Ratio] | None = None
    threshold: _Percent = DEFAULT_THRESHOLD
    evidence: tuple[Evidence, ...] = ()
    """What caused a change in it."""


@dataclass(frozen=True, kw_only=True)
class RunConditions:
    """How a row was timed."""

    strategy: _Name
    threads: _Count | None
    """The limit on its libraries' threads; `None` where they had what a plain run gives them."""
    pinned: bool
    cores: tuple[_Number, _Number] | None = None
    """How many the base and the head kept busy, where they were free to use several."""


@dataclass(frozen=True, kw_only=True)
class Acceptance:
    """Why a regression trips no gate."""

    reason: str
    up_to: _Percent | None = None
    until: str | None = None


@dataclass(frozen=True, kw_only=True)
class Row:
    id: str
    name: str
    verdict: Verdict
    ratio: _Ratio | None = None
    """The head's time over the base's."""
    interval: tuple[_Ratio, _Ratio] | None = None
    standard_error: _Deviation | None = None
    """Of the logarithm of `ratio`."""
    notes: tuple[str, ...] = ()
    """Sentences. Backticks mark code; nothing else in them is markup."""
    note_codes: tuple[str, ...] = ()
    evidence: tuple[Evidence, ...] = ()
    memory: Memory | None = None
    metrics: tuple[JudgedMetric, ...] = ()
    startup: tuple[JudgedMetric, ...] = ()
    """What is paid once: its set-up and its first call."""
    conditions: RunConditions | None = None
    base: Timing | None = None
    head: Timing | None = None
    group: str | None = None
    extra_info: dict[str, Any] = field(default_factory=dict)
    threshold: _Percent = DEFAULT_THRESHOLD
    pairs: tuple[_Ratio, ...] = ()
    """The ratio that each pair of processes gave."""
    likely: bool = False
    """For an `inconclusive` row: its pairs show a large change, but are too few."""
    untouched: bool = False
    """It runs nothing that the diff touches, and one pair that agreed has cleared it."""
    accepted: Acceptance | None = None
    ran_on_base: bool = False
    """For a `skipped` or `removed` row of a run: the base has it, so the change switched it off."""
    unaffected: bool = False
    """For a `skipped` row: `--affected` left it out."""
    seconds: _Seconds | None = None
    """Wall time that the run spent on this row, set-up included."""
    trend: tuple[_Ratio, ...] = ()
    """Its time in recent stored runs, oldest first, relative to the newest."""
    profile: str | None = None
    """The id of the row that holds its flame graph: its own, or one with the same cause."""
    flame: Flame | None = None

    @property
    def untimed(self) -> bool:
        """It has a metric and no time, and its verdict is that metric's."""
        return bool(self.metrics) and not (self.base or self.head)

    @property
    def numbers(self) -> list[JudgedMetric]:
        """Its memory and its metrics, in one form."""
        if not (it := self.memory):
            return list(self.metrics)
        peak = JudgedMetric(name="memory", base=it.base, head=it.head, verdict=it.verdict, unit="B")
        return [peak, *self.metrics]

    @property
    def verdicts(self) -> list[Verdict]:
        return [self.verdict, *(number.verdict for number in self.numbers)]


@dataclass(frozen=True, kw_only=True)
class Edited:
    """A function of both sides whose code the change edits, and what measured it."""

    file: str
    name: str
    line: _Count | None = None
    """The first that differs, on the head."""
    benchmarks: tuple[str, ...] | None = None
    """The ids of the compared rows whose timed call runs it; `None` where that is unknown."""
    tests: tuple[str, ...] = ()
    """The ids of the unit tests that timed it. All that follows comes from those."""
    verdict: Verdict | None = None
    ratio: _Ratio | None = None
    interval: tuple[_Ratio, _Ratio] | None = None
    base: _Seconds | None = None
    head: _Seconds | None = None
    """The time inside it, in all those tests together."""
    reason: str | None = None
    """Why `--tests` gave it no verdict, or an inconclusive one: a clause that follows its name."""
    evidence: tuple[Evidence, ...] = ()

    @property
    def id(self) -> str:
        return f"{self.file}::{self.name}"


@dataclass(frozen=True, kw_only=True)
class Overall:
    """The geometric mean of the ratios of the rows that were compared."""

    ratio: _Ratio
    interval: tuple[_Ratio, _Ratio]
    verdict: Verdict
    standard_error: _Deviation | None = None
    """Of the logarithm of `ratio`."""
    threshold: _Percent = OVERALL_THRESHOLD
    gate: bool = False
    """It counts for the status and the gate."""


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
    index: Annotated[int, Meta(ge=1)]
    count: Annotated[int, Meta(ge=1, le=10_000)]
    total: _Count = 0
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
    imports: dict[str, str] | None = None
    """The version behind each top-level name that was asked for; empty where there was none."""
    fingerprint: str = ""
    """A digest of the settings and the environment that the record holds for."""

    @property
    def sound(self) -> bool:
        lists = self.shared, *self.rows.values()
        return all(0 <= index < len(self.functions) for indices in lists for index in indices)


@dataclass(frozen=True, kw_only=True)
class Report:
    format_version: Annotated[int, Meta(ge=1)] = FORMAT_VERSION
    title: str
    status: Status = Status.OK
    notices: tuple[str, ...] = ()
    """Sentences. Backticks mark code; nothing else in them is markup."""
    benchmarks: tuple[Row, ...] = ()
    overall: Overall | None = None
    startup: tuple[JudgedMetric, ...] = ()
    """What the whole project pays once: its import."""
    startup_gate: bool = False
    """This and the rows' `startup` count for the status and the gate."""
    edited: tuple[Edited, ...] | None = None
    """`None` where there is no diff, as between two releases or two saved results."""
    unfollowed: dict[str, str] = field(default_factory=dict)
    """The changed files of which `edited` does not tell all, each with what it holds: `native`,
    `top-level` for Python outside functions, `unparsed`, or `data` in a package."""
    tests: bool = False
    """Unit tests were to time the edited functions that no benchmark runs."""
    tests_gate: bool = False
    """A function that they found slower trips the gate."""
    method: str = "paired"
    """`paired`, `files`, `classic`, or `single` for one result with nothing to compare."""
    metric: str = "ops"
    """For `classic`: the statistic whose change is judged and shown."""
    higher_is_better: bool = True
    device: str = "cpu"
    threshold: _Percent = DEFAULT_THRESHOLD
    threads: _Count | None = None
    """The setting, where it was given."""
    pin: bool | None = None
    """The setting, in a paired run."""
    base: Side | None = None
    head: Side | None = None
    started: str | None = None
    """ISO 8601, UTC."""
    seconds: _Seconds | None = None
    time_spent: dict[str, _Seconds] = field(default_factory=dict)
    """Of those, on `build`, `start`, `setup`, `timing`, `evidence` and `tests`."""
    command: tuple[str, ...] = ()
    """The arguments that repeat the run elsewhere, from `benchduet` on, without `-k`."""
    suite: tuple[str, ...] = ()
    """The SUITE arguments among them."""
    repository: str | None = None
    """The repository's web address, for links to commits and lines."""
    pull_request_head: str | None = None
    shard: Shard | None = None
    error: str | None = None
    """Why a side could not be prepared."""
    interrupted: bool = False
    incomplete: bool = False
    """Part of the change was not measured. A notice says which."""
    cut_short: bool = False
    """The budget or an error kept benchmarks from being compared."""
    reach: Reach | None = None


@dataclass(frozen=True, kw_only=True)
class PairTiming:
    """What one pair of processes measured: seconds per call in each slice, in order."""

    calls: int
    base: tuple[float, ...]
    head: tuple[float, ...]
    time_sliced: bool = False
    """The sides took turns inside each long call, so a slice is far more exact."""


@dataclass(frozen=True, kw_only=True)
class RecordedRun:
    """What a stored paired run knows that lets a later run spend less."""

    commit: str | None
    started: str | None
    durations: dict[str, float]
    reach: Reach | None


def merge_reach(records: Sequence[Reach]) -> Reach | None:
    """Records of one commit as one. Those of another environment than the first's are dropped."""
    if not records:
        return None
    fingerprint = records[0].fingerprint
    records = [record for record in records if record.fingerprint == fingerprint and record.sound]
    functions = sorted({name for record in records for name in record.functions})
    position = {name: index for index, name in enumerate(functions)}
    shared: set[int] = set()
    rows: dict[str, set[int]] = {}
    for record in records:
        moved = [position[name] for name in record.functions]
        shared.update(moved[index] for index in record.shared)
        for id, indices in record.rows.items():
            rows.setdefault(id, set()).update(moved[index] for index in indices)
    sure = {id for record in records for id in record.rows.keys() - record.doubts.keys()}
    return Reach(
        functions=tuple(functions),
        rows={id: tuple(sorted(indices)) for id, indices in rows.items()},
        shared=tuple(sorted(shared)),
        doubts={id: why for it in records for id, why in it.doubts.items() if id not in sure},
        files=tuple(sorted({path for record in records for path in record.files})),
        imports={name: it for r in records for name, it in (r.imports or {}).items()} or None,
        fingerprint=fingerprint,
    )


def default_title(device: str) -> str:
    return f"Result of {'GPU' if device == 'cuda' else 'CPU'} Benchmark Tests"
