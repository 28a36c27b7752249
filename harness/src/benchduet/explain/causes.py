"""Groups findings by their cause. Each cause is sampled once, and gets one flame graph."""

import math
import re
import threading
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from benchduet.diff.changes import Diff
from benchduet.explain.flame_graph import flame_of
from benchduet.explain.sampled_deltas import is_explained, sampled_deltas
from benchduet.explain.sampling.attribution import attribute_time
from benchduet.explain.sampling.collect import RawSamples, collect_samples
from benchduet.explain.sampling.naming import Namer
from benchduet.explain.sampling.py_spy import NotSampled, find_py_spy
from benchduet.explain.stacks import aligned, stacks_of
from benchduet.ids.canonical import without_parameters
from benchduet.measure.case import Case
from benchduet.measure.trials.trial import Trial
from benchduet.measure.workers.launcher import Launcher
from benchduet.measure.workers.pair import ROLES, Pair
from benchduet.measure.workers.remote import Worker
from benchduet.model import FINDINGS, Evidence, Flame, Row
from benchduet.sides.budget import Budget

# Of the 2 s that a cause may take, the rest is for reading what py-spy wrote.
_MOST_SECONDS = 1.7
# Where the cause is known already, the samples are only for the picture.
_SECONDS_FOR_A_PICTURE = 0.5
# All such pictures together may take this long, or this share of the run if that is more.
_SECONDS_FOR_ALL_PICTURES = 6.0
_SHARE_FOR_ALL_PICTURES = 0.05
# Variants of a test share a cause if their log ratios are within this factor.
_VARIANTS_ALIKE = 2
# Time that moved in a wait, or in a function with no name, may have any cause beneath it.
_VAGUE = re.compile(r"wait|acquire|join|poll|select|read|recv|system|sleep|<lambda>")


@dataclass(eq=False)
class Cause:
    row: Row
    """The one that is sampled."""
    subject: tuple[str, str | None] | None
    """What that row's first evidence names, and its file, if that says enough."""
    samples: dict[str, RawSamples] = field(default_factory=dict)
    why_not_sampled: str = "It ended before it could be sampled."
    evidence: Sequence[Evidence] = ()
    """What only the samples show."""
    flame: Flame | None = None
    replaces: "Cause | None" = None
    """The same cause in a row that moved less, which another slot reached first."""

    def is_shared_by(self, other: "Cause") -> bool:
        """By their first evidence, or else as variants of a test that moved about as far."""
        if self.subject and other.subject:
            return self.subject == other.subject and _way(self.row) == _way(other.row)
        return moved_alike(self.row, other.row)


class Causes:
    """Several slots use it at once."""

    def __init__(self, launcher: Launcher, diff: Diff) -> None:
        self._launcher = launcher
        self._diff = diff
        self._by_row: dict[str, Cause] = {}
        self._lock = threading.Lock()
        self._spent_on_pictures = 0.0

    def cause_of(self, row: Row, evidence: Sequence[Evidence]) -> Cause:
        """A cause of the row's own, unless one that moved as far or further shares it."""
        subject = evidence[0].subject if evidence else None
        if subject and (is_explained(evidence) or not _VAGUE.search(subject)):
            cause = Cause(row, (subject, evidence[0].file))
        else:
            cause = Cause(row, None)
        with self._lock:
            alike = [it for it in self._by_row.values() if it.is_shared_by(cause)]
            largest = max([*alike, cause], key=lambda it: abs(_change(it.row)))
            if alike and largest is cause:
                cause.replaces = alike[0]
            self._by_row[row.id] = largest
            return largest

    def drawn_for(self, id: str) -> Cause | None:
        """A row's cause, once that has a flame graph."""
        cause = self._by_row.get(id)
        return cause if cause and cause.flame else None

    def sample(
        self,
        cause: Cause,
        pair: Pair,
        case: Case,
        workers: Mapping[str, Worker],
        trial: Trial,
        explained: bool,
    ) -> None:
        """`explained` says that the Python profile has found the cause."""
        began = time.monotonic()
        means = _means(cause.row)
        # On one GPU, each side would wait for the other's kernels; and likewise for the cores.
        competing = self._launcher.scope.device == "cuda" or case.traits.parallel
        turns = [{role: it} for role, it in workers.items()] if competing else [workers]
        share = len(turns[0]) / len(ROLES)  # Some can also be set up only one side at a time.
        longest = max(means[role] * trial.ready[role].iterations for role in workers)
        is_known = explained or self._has_a_suspect(cause)
        try:
            self._require_worth_sampling(cause.row, case, longest, pair.budget, explained)
            for turn in turns:
                cause.samples |= collect_samples(
                    turn,
                    trial.ready,
                    means,
                    seconds=share * (_SECONDS_FOR_A_PICTURE if is_known else _MOST_SECONDS),
                    most=share * _MOST_SECONDS,
                    folder=self._launcher.slot_folder(pair.slot),
                    budget=pair.budget,
                )
        except NotSampled as reason:
            cause.why_not_sampled = self._launcher.portable(str(reason))
        if explained:
            self._spent_on_pictures += time.monotonic() - began

    def draw(self, cause: Cause, trial: Trial) -> None:
        """From its samples, or failing those from the trial's Python profiles."""
        try:
            self._draw_samples(cause, trial)
        except NotSampled as reason:
            means = _means(cause.row)
            sides = (stacks_of(trial.profiles[role], means[role], self._diff) for role in ROLES)
            cause.flame = flame_of(*aligned(*sides), notes=[str(reason)])
        smaller = cause.replaces
        if smaller and cause.flame and (cause.flame.samples or not smaller.evidence):
            with self._lock:
                self._by_row |= {id: cause for id, it in self._by_row.items() if it is smaller}

    def _require_worth_sampling(
        self, row: Row, case: Case, round_seconds: float, budget: Budget, explained: bool
    ) -> None:
        find_py_spy()
        if case.traits.exact:
            raise NotSampled("It works only for its stated number of rounds.")
        if not time_moved(row):
            raise NotSampled("Its time did not change, so it was not sampled.")
        if explained and round_seconds > _MOST_SECONDS / 2:
            raise NotSampled("Its calls are too long to sample in 2 s.")
        allowed = max(_SECONDS_FOR_ALL_PICTURES, _SHARE_FOR_ALL_PICTURES * budget.spent())
        if explained and self._spent_on_pictures > allowed:
            raise NotSampled("Other findings took the time that a run has for sampling.")
        if budget.left() < 2 * max(_MOST_SECONDS, round_seconds):
            raise NotSampled("No time was left in `--budget` to sample it.")

    def _has_a_suspect(self, cause: Cause) -> bool:
        """Only samples show that two tests share a native cause, but a few are enough for that."""
        return any(
            it.evidence and it.evidence[0].touched and _change(it.row) * _change(cause.row) > 0
            for it in list(self._by_row.values())
        )

    def _draw_samples(self, cause: Cause, trial: Trial) -> None:
        if len(cause.samples) < len(ROLES):
            raise NotSampled(cause.why_not_sampled)
        means = _means(cause.row)
        sides = []
        for role in ROLES:
            side = self._launcher.sides[role]
            namer = Namer(side, trial.profiles[role], self._diff, on_head=role == "head")
            sides.append(attribute_time(cause.samples.pop(role), means[role], namer))
        stacks = aligned(sides[0].stacks, sides[1].stacks)
        base, head = (replace(it, stacks=own) for it, own in zip(sides, stacks, strict=True))
        cause.evidence = sampled_deltas(base, head, means["head"] - means["base"])
        cause.flame = flame_of(*stacks, samples=(base.count, head.count))


def time_moved(row: Row) -> bool:
    """False for a finding in memory or a metric alone."""
    return row.likely or row.verdict in FINDINGS


def moved_alike(one: Row, other: Row) -> bool:
    """Whether they are variants of one test that moved the same way, and about as far."""
    small, large = sorted(abs(_change(row)) for row in (one, other))
    one_test = without_parameters(one.id) == without_parameters(other.id)
    return one_test and _way(one) == _way(other) and large <= _VARIANTS_ALIKE * small


def _way(row: Row) -> tuple[bool, bool]:
    return time_moved(row), _change(row) > 0


def _means(row: Row) -> dict[str, float]:
    """By the paired ratio, which the machine's drift does not enter."""
    assert row.base and row.ratio
    return {"base": row.base.mean, "head": row.base.mean * row.ratio}


def _change(row: Row) -> float:
    return math.log(row.ratio or 1) if time_moved(row) else 0.0
