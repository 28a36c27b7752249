"""A stored run. `Run` is version 1 of the store's file, field for field."""

import re
from datetime import datetime, timezone

import msgspec

from benchduet.formats.dates import moment
from benchduet.ids.canonical import name_in
from benchduet.model import Overall, Shard, Side

STORE_VERSION = 1
EPOCH = datetime(1970, 1, 1, tzinfo=timezone.utc)

Column = tuple[float | None, ...]


class MetricColumns(msgspec.Struct, frozen=True, omit_defaults=True):
    name: str
    unit: str
    better: str
    base: Column
    head: Column
    verdicts: tuple[str | None, ...] = ()
    rows: tuple[int, ...] = ()
    """The indices of the ids that have it, unless all do. In asv, each row has its own metric."""

    def fits(self, count: int) -> bool:
        lengths = set(map(len, (self.base, self.head, self.verdicts)))
        within = not self.rows or 0 <= min(self.rows) <= max(self.rows) < count
        return within and lengths <= {0, len(self.rows) or count}


class Run(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Each column has one entry for each of `ids`, or is empty."""

    store_version: int
    device: str
    head: Side
    base: Side | None = None
    """Only a paired run has one."""
    started: str | None = None
    repository: str | None = None
    suite: tuple[str, ...] = ()
    """The SUITE arguments that measure it again."""
    source: str | None = None
    """The chart of a `data.js`, or asv's environment, which counts as part of the machine."""
    shard: Shard | None = None
    reach: str | None = None
    """The digest that names its file under `reach/`."""
    threads: int | None = None
    """The setting, where it was given. It is unknown where `pin` is."""
    pin: bool | None = None
    """The setting; `None` where it is unknown."""
    overall: Overall | None = None
    unaffected: int = 0
    """How many benchmarks `--affected` left out."""
    ids: tuple[str, ...]
    names: dict[str, str] = {}
    """Only the names that `name_in` would get wrong."""
    seconds: Column = ()
    ratios: Column = ()
    lows: Column = ()
    highs: Column = ()
    verdicts: tuple[str, ...] = ()
    durations: Column = ()
    pairs: Column = ()
    variances: Column = ()
    """The sample variance of the pairs' log ratios, where there are two pairs or more."""
    standard_errors: Column = ()
    """Of the logarithms of `ratios`."""
    spreads: Column = ()
    """Only older records have it. It is no estimate of noise: it depends on the verdict."""
    metrics: tuple[MetricColumns, ...] = ()
    """Memory, and any other number that was judged."""
    evidence: dict[str, tuple[str, ...]] = {}
    """By id, the sentences of a finding's evidence."""
    versions: dict[str, str] = {}
    """By id, the start of asv's digest of the benchmark's own code."""

    def __post_init__(self) -> None:
        results = self.seconds, self.ratios, self.lows, self.highs, self.verdicts, self.durations
        noise = self.pairs, self.variances, self.standard_errors, self.spreads
        lengths = set(map(len, (*results, *noise)))
        if lengths - {0, len(self.ids)} or not all(it.fits(len(self.ids)) for it in self.metrics):
            raise ValueError("its columns differ in length")
        if self.unaffected < 0:
            raise ValueError("its count of unaffected benchmarks is negative")
        if self.device not in ("cpu", "cuda"):
            raise ValueError("its device is neither cpu nor cuda")
        if self.reach and not re.fullmatch(r"[0-9a-f]+", self.reach):
            raise ValueError("its reach is not a digest")

    @property
    def commit(self) -> str | None:
        """The commit that was measured. A tree with uncommitted changes is not one."""
        return None if self.head.dirty else self.head.commit

    @property
    def date(self) -> datetime:
        """Its place in time: the commit's date, else the run's."""
        return moment(self.head.committed) or moment(self.started) or EPOCH

    def name_of(self, id: str) -> str:
        return self.names.get(id) or name_in(id)


def count_runs(runs: list[Run]) -> int:
    """The shards of one run count once."""
    shards: dict[object, list[int]] = {}
    for run in runs:
        if run.shard:
            shards.setdefault(shard_family(run), []).append(run.shard.index)
    repeats = sum(max(map(indices.count, indices)) for indices in shards.values())
    return repeats + sum(run.shard is None for run in runs)


def shard_family(run: Run) -> object:
    """What the shards of one run have in common."""
    split = run.shard and (run.shard.count, run.shard.split)
    return run.device, run.head.commit, run.head.dirty, run.base and run.base.commit, split
