"""All that is known of one benchmark so far."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from benchduet.config import Settings
from benchduet.judge.luck import Luck
from benchduet.judge.metrics import judge_metric
from benchduet.judge.paired import Judgement, judge_pairs
from benchduet.judge.peaks import judge_memory
from benchduet.measure.first_calls import PAIRS_TO_CONFIRM, FirstCall, is_dearer
from benchduet.measure.traits import Traits
from benchduet.model import (
    Evidence,
    Flame,
    JudgedMetric,
    Memory,
    PairTiming,
    PastVariance,
    Row,
    Verdict,
)
from benchduet.notes import Note
from benchduet.worker.instruments.memory import MEMORY
from benchduet.worker.messages import Done, Item, Metric, Trace


@dataclass(frozen=True, kw_only=True)
class Readings:
    """Each tuple has an entry for each pair."""

    timings: tuple[PairTiming, ...] = ()
    first_calls: tuple[tuple[FirstCall, FirstCall], ...] = ()
    metrics: dict[str, tuple[tuple[Metric, Metric], ...]] = field(default_factory=dict)
    """What the instruments read."""
    numbers: dict[str, tuple[tuple[Metric, Metric], ...]] = field(default_factory=dict)
    """What the benchmark itself reported."""
    seconds: tuple[float, ...] = ()
    """The wall time of each trial."""
    trials: int = 0
    """Those that ran to their end."""
    about: Done = Done()
    traces: dict[str, Trace] = field(default_factory=dict)
    """What each side ran."""


@dataclass(frozen=True, kw_only=True)
class Case:
    item: Item
    threshold: float
    among: int
    """How many benchmarks the whole run judges."""
    settings: Settings = field(default_factory=Settings)
    min_pairs: int = 1
    luck: Luck = Luck()
    past: PastVariance | None = None
    traits: Traits = Traits()
    readings: Readings = Readings()
    notes: tuple[Note, ...] = ()
    parameters: Note | None = None
    """What is odd about them."""
    installed: bool = False
    """The environment holds a copy of the project."""
    evidence: tuple[Evidence, ...] = ()
    profile: str | None = None
    flame: Flame | None = None
    settled: Row | None = None
    """Its row, if it cannot be compared."""
    unused: bool = False
    """It asks for the fixture and never calls it."""
    closed: bool = False
    """No further pair can be had."""

    @property
    def id(self) -> str:
        return self.item.id

    @property
    def compared(self) -> bool:
        return bool(self.readings.timings or self.readings.numbers)

    @property
    def last_seconds(self) -> float:
        return self.readings.seconds[-1] if self.readings.seconds else 0

    @cached_property
    def judgement(self) -> Judgement:
        return self.judged(final=False)

    def judged(self, *, final: bool) -> Judgement:
        return judge_pairs(
            self.readings.timings,
            threshold=self.threshold,
            benchmarks=self.among,
            luck=self.luck,
            past=self.past,
            final=final,
        )

    @cached_property
    def memory(self) -> Memory | None:
        return judge_memory([(b.parts, h.parts) for b, h in self.readings.metrics.get(MEMORY, ())])

    @cached_property
    def metrics(self) -> list[tuple[JudgedMetric, bool]]:
        """Each with whether it wants another pair."""
        read = (pairs for name, pairs in self.readings.metrics.items() if name != MEMORY)
        return [*map(self._judged_metric, read), *self._numbers]

    @cached_property
    def _numbers(self) -> list[tuple[JudgedMetric, bool]]:
        return [*map(self._judged_metric, self.readings.numbers.values())]

    def _judged_metric(self, pairs: Sequence[tuple[Metric, Metric]]) -> tuple[JudgedMetric, bool]:
        *earlier, (base, head) = pairs
        own = () if self.traits.timed else (self.item.name, self.id)
        threshold = self.threshold
        if rule := self.settings.metric_for(head.name, *own):
            head = replace(head, better=rule.better, unit=rule.unit or head.unit)
            threshold = threshold if rule.threshold is None else rule.threshold
        return judge_metric([*earlier, (base, head)], threshold=threshold, among=self.among)

    @property
    def undecided(self) -> bool:
        return self.judgement.verdict is None if self.traits.timed else self.wants_numbers

    @property
    def wants_numbers(self) -> bool:
        return any(wanted for _, wanted in self._numbers)

    @property
    def wants_timing(self) -> bool:
        """A number that the benchmark reports may be made from its timings."""
        if not self.traits.timed:
            return self.wants_numbers
        least = max(self.min_pairs, PAIRS_TO_CONFIRM * is_dearer(self.readings.first_calls))
        return self.undecided or self.wants_numbers or len(self.readings.timings) < least

    @property
    def wants_instruments(self) -> bool:
        unsure = self.memory is not None and self.memory.verdict is Verdict.INCONCLUSIVE
        unread = not self.readings.metrics
        read = (wanted for it, wanted in self.metrics if it.name in self.readings.metrics)
        return self.traits.instruments and (unread or unsure or any(read))

    @property
    def pending(self) -> bool:
        over = self.settled or self.unused or self.closed
        return not over and (self.wants_timing or self.wants_instruments)
