"""How long the project takes to import, from pairs that start afresh.

A fork is of no use here: it starts with the libraries that the project pulls in.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from benchduet.config import Settings
from benchduet.judge.costs import is_trifle, judge_cost
from benchduet.judge.metrics import MetricJudgement
from benchduet.judge.rule import Criteria, Prior
from benchduet.measure.workers.pair import ROLES, Pair
from benchduet.worker.messages import ImportTime, Listing, Metric, Source

_NAME = "import time"
# In percent, and in seconds. The threshold is lower than a row's for start-up, since much of an
# import is libraries, whose noise is taken out.
_THRESHOLD = 25.0
_FLOOR = 0.1


@dataclass(frozen=True, kw_only=True)
class ImportReadings:
    pairs: tuple[tuple[Metric, Metric], ...] = ()
    """The base's and the head's."""
    tests: float = 1
    """How many share the run's budget for false alarms."""

    @property
    def is_test(self) -> bool:
        """Whether it is one of them."""
        return bool(self.pairs) and not is_trifle(self.pairs)

    def with_reading_of(self, pair: Pair) -> "ImportReadings":
        """The pair has just started. There is no reading unless both sides collected the suite."""
        replies = [pair.workers[role].reply for role in ROLES if role in pair.workers]
        sides = [reply.imports for reply in replies if isinstance(reply, Listing)]
        if len(sides) < len(ROLES):
            return self
        base, head = sides
        return replace(self, pairs=(*self.pairs, (_total(base, head), _total(head, base))))

    def judge(self, settings: Settings, *, final: bool = False) -> MetricJudgement:
        rule = settings.metric_for(_NAME)
        threshold = _THRESHOLD if not rule or rule.threshold is None else rule.threshold
        criteria = Criteria(threshold=threshold, tests=self.tests)
        return judge_cost(self.pairs, criteria, Prior(), final=final)


def confirm(readings: ImportReadings, pair: Pair) -> ImportReadings:
    """Starts further pairs, which only import, while a change is suspected and time is left."""
    while readings.is_test and readings.judge(pair.launcher.settings).pending:
        if pair.budget.left() < 2 * pair.start_seconds:  # A start may take longer than the last.
            break
        pair.start()
        before, readings = readings, readings.with_reading_of(pair)
        pair.stop()
        if readings is before:
            break
    return readings


def _total(own: Sequence[ImportTime], other: Sequence[ImportTime]) -> Metric:
    theirs = {it.module: it for it in other}
    sources = []
    for it in own:
        if it.module not in theirs and it.root not in theirs:
            continue  # Only this side's suite asks for it, as a new benchmark may.
        if not it.library:
            sources.append(Source(f"The module `{it.module}`", it.module, it.seconds, it.file))
            continue
        # What both sides pull in is the same work, whatever the two readings of it say.
        seconds = min(it.seconds, theirs.get(it.module, it).seconds)
        sources.append(Source(f"The import of `{it.library}`", it.library, seconds, it.file))
    seconds = sum(it.value for it in sources)
    return Metric(_NAME, seconds, "s", floor=_FLOOR, startup=True, sources=sources)
