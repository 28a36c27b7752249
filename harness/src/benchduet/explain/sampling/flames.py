"""Gives each cause among a run's findings one flame graph, and the evidence that only it shows."""

import math
import re
import threading
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from benchduet.explain.edits import Edits, Sources
from benchduet.explain.flame import flame_of
from benchduet.explain.native_edits import NativeEdits
from benchduet.explain.sampled_clues import is_explained, sampled_clues, with_sampled
from benchduet.explain.sampling.naming import Namer
from benchduet.explain.sampling.spy import NotSampled, find_spy
from benchduet.explain.sampling.watching import Watched, watch
from benchduet.explain.sampling.weighing import weigh
from benchduet.explain.stacks import aligned, stacks_of
from benchduet.ids.canonical import without_parameters
from benchduet.measure.case import Case
from benchduet.measure.trials.trial import Trial
from benchduet.measure.workers.launcher import Launcher
from benchduet.measure.workers.pair import ROLES, Pair
from benchduet.measure.workers.remote import Worker
from benchduet.model import FINDINGS, Evidence, Flame, Row
from benchduet.sides.building.generated import native_sources

# Of the 2 s that a cause may take, the rest is for reading what py-spy wrote.
_MOST = 1.7
# Where the Python profile has found the cause, the samples are only for the picture.
_FOR_A_PICTURE = 0.5
_ALL_PICTURES, _SHARE_OF_RUN = 6.0, 0.05
_VARIANTS_ALIKE = 2
# Time that moved in a wait, or in a function with no name, may have any cause beneath it.
_VAGUE = re.compile(r"wait|acquire|join|poll|select|read|recv|system|sleep|<lambda>")


@dataclass
class Cause:
    row: Row
    """The first that had it, which is the one sampled."""
    subject: tuple[str, str | None] | None
    """What that row's first evidence names, and its file, if that says enough."""
    seen: dict[str, Watched] = field(default_factory=dict)
    why_not: str = "It ended before it could be sampled."
    clues: Sequence[Evidence] = ()
    flame: Flame | None = None

    def is_shared_by(self, other: "Cause") -> bool:
        """By their first evidence, or else as variants of a test that moved about as far."""
        mine, theirs = _change(self.row), _change(other.row)
        if (mine > 0, _has_moved(self.row)) != (theirs > 0, _has_moved(other.row)):
            return False
        if self.subject and other.subject:
            return self.subject == other.subject
        small, large = sorted(map(abs, (mine, theirs)))
        tests = {without_parameters(it.row.id) for it in (self, other)}
        return len(tests) == 1 and large <= _VARIANTS_ALIKE * small


class Flames:
    """Several lanes use it at once."""

    def __init__(self, launcher: Launcher, sources: Sources) -> None:
        self._launcher, self._edits = launcher, Edits(sources)
        files = {name for side in launcher.sides.values() for name in side.files}
        self._native = NativeEdits(sources, dict.fromkeys(sorted(native_sources(files))))
        self._of: dict[str, Cause] = {}
        self._lock = threading.Lock()
        self._on_pictures = 0.0

    def cause_of(self, row: Row, evidence: Sequence[Evidence]) -> Cause:
        subject = evidence[0].subject if evidence else None
        if subject and (is_explained(evidence) or not _VAGUE.search(subject)):
            new = Cause(row, (subject, evidence[0].file))
        else:
            new = Cause(row, None)
        with self._lock:
            shared = next((it for it in self._of.values() if it.is_shared_by(new)), new)
            return self._of.setdefault(row.id, shared)

    def sample(
        self,
        pair: Pair,
        case: Case,
        cause: Cause,
        explained: bool,
        workers: Mapping[str, Worker],
        trial: Trial,
    ) -> None:
        began, means, budget = time.monotonic(), _means(cause.row), pair.budget
        # On one card, each side would wait for the other's kernels.
        on_card = self._launcher.scope.device == "cuda"
        turns = [{role: it} for role, it in workers.items()] if on_card else [workers]
        part = len(turns[0]) / len(ROLES)  # Some can also be set up only one side at a time.
        longest = max(means[role] * trial.ready[role].iterations for role in workers)
        try:
            find_spy()
            if case.traits.exact:
                raise NotSampled("It works only for its stated number of rounds.")
            if not _has_moved(cause.row):
                raise NotSampled("Its time did not change, so it was not sampled.")
            if explained and longest > _MOST / 2:
                raise NotSampled("Its calls are too long to sample in 2 s.")
            if explained and self._on_pictures > max(_ALL_PICTURES, _SHARE_OF_RUN * budget.spent()):
                raise NotSampled("Other findings took the time that a run has for sampling.")
            if budget.left() < 2 * max(_MOST, longest):
                raise NotSampled("No time was left in `--budget` to sample it.")
            seconds = _FOR_A_PICTURE if explained or self._has_a_suspect(cause) else _MOST
            for turn in turns:
                cause.seen |= watch(
                    turn,
                    trial.ready,
                    means,
                    seconds=part * seconds,
                    most=part * _MOST,
                    folder=self._launcher.slot_folder(pair.slot),
                    budget=budget,
                )
        except NotSampled as reason:
            cause.why_not = self._launcher.portable(str(reason))
        self._on_pictures += (time.monotonic() - began) * explained

    def _has_a_suspect(self, cause: Cause) -> bool:
        """Only samples show that two tests share a native cause, but a few are enough for that."""
        return any(
            it.clues and it.clues[0].touched and _change(it.row) * _change(cause.row) > 0
            for it in list(self._of.values())
        )

    def draw(self, cause: Cause, trial: Trial) -> None:
        try:
            self._draw_samples(cause, trial)
        except NotSampled as reason:
            means = _means(cause.row)
            sides = (stacks_of(trial.profiles[role], means[role], self._edits) for role in ROLES)
            cause.flame = flame_of(*aligned(*sides), notes=[str(reason)])

    def _draw_samples(self, cause: Cause, trial: Trial) -> None:
        if len(cause.seen) < len(ROLES):
            raise NotSampled(cause.why_not)
        means, sides = _means(cause.row), []
        for role in ROLES:
            side, profile = self._launcher.sides[role], trial.profiles[role]
            name = Namer(side, profile, self._edits, self._native, role == "head")
            sides.append(weigh(cause.seen.pop(role), means[role], name))
        stacks = aligned(sides[0].stacks, sides[1].stacks)
        base, head = (replace(it, stacks=own) for it, own in zip(sides, stacks, strict=True))
        cause.clues = sampled_clues(base, head, means["head"] - means["base"])
        cause.flame = flame_of(*stacks, samples=(base.count, head.count))

    def given_to(self, case: Case) -> Case:
        """With its cause's flame graph, or a pointer to it, and the evidence that came of it."""
        cause = self._of.get(case.id)
        if not (cause and cause.flame):
            return case
        if case.id == cause.row.id:
            evidence = with_sampled(case.evidence, cause.clues)
            return replace(case, evidence=evidence, profile=case.id, flame=cause.flame)
        theirs = [replace(it, text=f"In `{cause.row.name}`, {it.text}") for it in cause.clues]
        return replace(case, evidence=with_sampled(case.evidence, theirs), profile=cause.row.id)


def _means(row: Row) -> dict[str, float]:
    """By the paired ratio, which the machine's drift does not enter."""
    assert row.base and row.ratio
    return {"base": row.base.mean, "head": row.base.mean * row.ratio}


def _has_moved(row: Row) -> bool:
    return row.likely or row.verdict in FINDINGS


def _change(row: Row) -> float:
    return math.log(row.ratio or 1) if _has_moved(row) else 0.0
