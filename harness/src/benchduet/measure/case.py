"""All that is known of one benchmark so far."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

from benchduet.config import Settings
from benchduet.judge import peaks
from benchduet.judge.costs import judge_cost
from benchduet.judge.metrics import MetricJudgement, MetricReadings, judge_metric
from benchduet.judge.paired import Judgement, judge_pairs
from benchduet.judge.peaks import judge_memory
from benchduet.judge.rule import Criteria, Prior
from benchduet.measure.first_calls import FirstCall
from benchduet.measure.traits import Traits
from benchduet.model import (
    Memory,
    PairTiming,
    Row,
    Verdict,
)
from benchduet.notes import Note
from benchduet.stats import Variance
from benchduet.worker.instruments.memory import MEMORY
from benchduet.worker.messages import Done, Item, Metric, Trace


@dataclass(frozen=True, kw_only=True)
class Readings:
    """Each tuple has an entry for each pair."""

    timings: tuple[PairTiming, ...] = ()
    on_one_thread: tuple[PairTiming, ...] = ()
    """Earlier pairs, set aside while `timings` holds those with all of torch's threads."""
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
    criteria: Criteria
    settings: Settings = field(default_factory=Settings)
    min_pairs: int = 1
    was_unaffected: bool = False
    """An earlier run's trace shows nothing that the diff touches, so the others go first."""
    prior: Prior = Prior()
    """For its time."""
    metric_priors: Mapping[str, Variance] = field(default_factory=dict)
    """The suite's, by the metric's name."""
    traits: Traits = Traits()
    readings: Readings = Readings()
    notes: tuple[Note, ...] = ()
    errors: tuple[str, ...] = ()
    """What its last trial raised, on either side."""
    parameters: Note | None = None
    """What is odd about them."""
    installed: bool = False
    """The environment holds a copy of the project."""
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

    @property
    def threshold(self) -> float:
        return self.criteria.threshold

    @property
    def may_use_one_thread(self) -> bool:
        """Sides that run the same code gain alike. Only a first pair's trace shows if they do."""
        is_first = not (self.readings.timings or self.readings.on_one_thread)
        return is_first or self.prior.untouched or self.traits.gains_alike

    @cached_property
    def judgement(self) -> Judgement:
        return self.judge_time()

    def judge_time(self, *, final: bool = False) -> Judgement:
        return judge_pairs(
            self.readings.timings,
            self.criteria,
            self.prior,
            ran_as_plain=self.traits.ran_as_plain,
            final=final,
        )

    @cached_property
    def memory(self) -> Memory | None:
        return judge_memory([(b.parts, h.parts) for b, h in self.readings.metrics.get(MEMORY, ())])

    @property
    def metric_readings(self) -> dict[str, MetricReadings]:
        """Of the instruments and of the benchmark itself. Memory has a rule of its own."""
        read = {name: pairs for name, pairs in self.readings.metrics.items() if name != MEMORY}
        return {**read, **self.readings.numbers}

    def judge_metric(self, name: str, *, final: bool = False) -> MetricJudgement:
        *earlier, (base, head) = self.metric_readings[name]
        own_names = () if self.traits.timed else (self.item.name, self.id)
        criteria = self.criteria
        if head.threshold is not None:
            criteria = replace(criteria, threshold=head.threshold)
        if rule := self.settings.metric_for(name, *own_names):
            head = replace(head, better=rule.better, unit=rule.unit or head.unit)
            if rule.threshold is not None:
                criteria = replace(criteria, threshold=rule.threshold)
        suite = self.metric_priors.get(name, Variance())
        prior = Prior(suite=suite, untouched=self.prior.untouched)
        judge = judge_metric if head.floor is None else judge_cost
        return judge([*earlier, (base, head)], criteria, prior, final=final)

    @cached_property
    def _pending_metrics(self) -> set[str]:
        return {name for name in self.metric_readings if self.judge_metric(name).pending}

    @property
    def suspected(self) -> list[str]:
        """The instruments' metrics that ask for another pair."""
        return sorted(self._pending_metrics.intersection(self.readings.metrics))

    @property
    def undecided(self) -> bool:
        return self.judgement.verdict is None if self.traits.timed else self.wants_numbers

    @property
    def wants_numbers(self) -> bool:
        return not self._pending_metrics.isdisjoint(self.readings.numbers)

    @property
    def wants_timing(self) -> bool:
        """A number that the benchmark reports may be made from its timings."""
        if not self.traits.timed:
            return self.wants_numbers
        return self.undecided or self.wants_numbers or len(self.readings.timings) < self.min_pairs

    @property
    def wants_instruments(self) -> bool:
        read = self.readings.metrics
        if not (self.traits.instruments and read):
            return self.traits.instruments
        unsure = self.memory is not None and self.memory.verdict is Verdict.INCONCLUSIVE
        if unsure and len(read[MEMORY]) < peaks.MOST_PAIRS:
            return True
        return bool(self.suspected)

    @property
    def pending(self) -> bool:
        over = self.settled or self.unused or self.closed
        return not over and (self.wants_timing or self.wants_instruments)
