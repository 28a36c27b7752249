"""All that is known of one benchmark so far, and the row that it comes to."""

import re
import statistics
from dataclasses import dataclass, field, replace

from benchduet.compare.memory import judge_memory
from benchduet.compare.paired import Judgement, judge_pairs, summarise
from benchduet.model import Evidence, Memory, PairTiming, Row, Timing, Verdict
from benchduet.runner.pair import ROLES, Item
from benchduet.runner.trial import Order, Trial
from benchduet.runner.worker import Message

FINDINGS = (Verdict.WORSENED, Verdict.IMPROVED)

# What two live copies of one benchmark do to each other over a port, a lock or a fixed path.
_CLASH = re.compile(r"^(OS|File\w+|BlockingIO|Permission)Error|in use|\block", re.IGNORECASE)
_LEAST_FIRST_CALL = 0.001
_ONE_SHOT = 5
_FEW_ROUNDS = 5
_ALL_THE_WORK = 100
_CACHE_HIT = 20e-6
_FAR = 1.8


@dataclass
class Case:
    id: str
    item: Item
    threshold: float
    among: int
    """How many benchmarks the whole run judges."""
    min_pairs: int = 1
    wants_memory: bool = True
    exact: bool = False
    rerun: bool = False
    apart: bool = False
    background: bool = False
    unused: bool = False
    """It asks for the fixture and never calls it."""
    closed: bool = False
    """No further pair can be had."""
    settled: Row | None = None
    pairs: list[PairTiming] = field(default_factory=list)
    memories: list[tuple[Message, Message]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    evidence: tuple[Evidence, ...] = ()
    reach: Message | None = None
    seconds: float = 0
    last_seconds: float = 0
    judgement: Judgement = field(default_factory=lambda: Judgement(verdict=None, promise=1))
    _about: Message = field(default_factory=dict)
    _one_shots: int = 0
    _first_calls: list[tuple[float, float]] = field(default_factory=list)
    """Per pair: the first call over the later ones, and the head's first over the base's."""

    @property
    def wants_timing(self) -> bool:
        return self.judgement.verdict is None or len(self.pairs) < self.min_pairs

    @property
    def pending(self) -> bool:
        over = self.settled or self.unused or self.closed
        return not over and (self.wants_timing or self.wants_memory)

    def order(self, following: str | None, seconds: float) -> Order:
        return Order(
            id=self.id,
            following=following,
            threshold=self.threshold,
            seconds=seconds if self.wants_timing else 0,
            memory=self.wants_memory,
            exact=self.exact,
            rerun=self.rerun,
            apart=self.apart,
            background=self.background,
        )

    def take(self, trial: Trial, missing_on_base: str) -> None:
        self.seconds += trial.seconds
        self.last_seconds = trial.seconds
        self.background |= trial.background
        head = trial.done["head"]
        if head.get("used"):
            self._about = head
        if self._try_another_way(trial):
            return
        if trial.outcome("head") == "passed" and not head["used"]:
            self.unused = True
        elif trial.outcome("head") == trial.outcome("base") == "passed" and "base" in trial.ready:
            self.reach = self.reach or head["reach"]
            self._measured(trial)
        elif not self.wants_timing:  # Only the memory was left to confirm.
            self.closed = True
        else:
            self._not_compared(trial, missing_on_base)

    def _try_another_way(self, trial: Trial) -> bool:
        """Whether the trouble may be of our making, so that the next pair should avoid it."""
        failures = [done for done in trial.done.values() if done["outcome"] == "failed"]
        if failures and trial.errors and self.wants_memory:
            self.wants_memory = False
            self.notes.append(f"Its memory could not be measured: `{trial.errors[0]}`.")
            return True
        if any(done.get("out_of_gpu_memory") for done in failures):
            return False
        clash = any(_CLASH.search(done["message"]) for done in failures)
        if clash and len(trial.done) == 2 and not self.apart:
            self.apart = True
            return True
        pedantic = any(ready["stated_rounds"] for ready in trial.ready.values())
        if pedantic and not self.exact and self.wants_timing:
            inside = [role for role in trial.ready if trial.outcome(role) == "failed"]
            few = _has_few_rounds(trial)
            # One slow first call may be a stall, or the cost of recording its reach.
            one_shot = few and _first_over_steady(trial) > _ONE_SHOT
            self._one_shots = self._one_shots + 1 if one_shot else 0
            self.rerun = few and any(ready["uses_up_input"] for ready in trial.ready.values())
            if inside or self.rerun or self._one_shots > 1:
                self.exact, self.wants_memory = True, False
                self.pairs.clear()
            return self.exact or self._one_shots > 0
        return False

    def _measured(self, trial: Trial) -> None:
        if len(trial.slices.times) == 2:
            self.pairs.append(trial.slices.paired())
            excess = 0 if self.exact else _first_over_steady(trial)
            base, head = (trial.ready[role]["first"] for role in ROLES)
            self._first_calls.append((excess, head / base if excess else 1))
            self.judgement = judge_pairs(
                self.pairs, threshold=self.threshold, benchmarks=self.among
            )
        if self.wants_memory:
            read = len(trial.memory) == 2
            if read:
                self.memories.append((trial.memory["base"], trial.memory["head"]))
            elif trial.errors:
                self.notes.append(f"Its memory could not be measured: `{trial.errors[0]}`.")
            memory = judge_memory(self.memories, final=False) if read else None
            self.wants_memory = memory is not None and memory.verdict is Verdict.INCONCLUSIVE

    def _not_compared(self, trial: Trial, missing_on_base: str) -> None:
        base, head = trial.done.get("base"), trial.done["head"]
        row = self._bare(Verdict.FAILED)
        starved = [done for done in trial.done.values() if done.get("out_of_gpu_memory")]
        if starved:
            notes = [
                f"It ran out of GPU memory: `{starved[0]['message']}`.",
                "Both sides share the card, so each has only part of its memory.",
            ]
            verdict = Verdict.FAILED if head["outcome"] == "failed" else Verdict.INCONCLUSIVE
            row = replace(row, verdict=verdict)
        elif head["outcome"] == "failed":
            notes = [f"It fails on the head: `{head['message']}`."]
            if base and base["outcome"] == "failed":
                notes.append("It fails on the base too.")
        elif head["outcome"] == "skipped":
            notes = [f"pytest skipped it: `{head['message']}`."]
            ran = bool(base and base["outcome"] == "passed" and base["used"])
            row = replace(row, verdict=Verdict.SKIPPED, ran_on_base=ran)
        else:
            if base and base["outcome"] != "passed":
                did = "It fails" if base["outcome"] == "failed" else "pytest skipped it"
                missing_on_base = f"{did} on the base: `{base['message']}`."
            notes = [missing_on_base]
            if self.pairs:
                self.notes += [f"In a later pair: {missing_on_base}"]
                self.closed = True
                return
            row = replace(row, verdict=Verdict.NEW, head=_alone(trial))
        self.settled = replace(row, notes=tuple(notes))

    def _bare(self, verdict: Verdict) -> Row:
        return Row(
            id=self.id,
            name=self.item.name,
            verdict=verdict,
            group=self._about.get("group"),
            extra_info=self._about.get("extra_info", {}),
            threshold=self.threshold,
            seconds=round(self.seconds, 3) or None,
        )

    def memory(self) -> Memory | None:
        return judge_memory(self.memories, final=True) if self.memories else None

    def row(self, interrupted: bool = False) -> Row:
        if self.settled:
            return self.settled
        found = judge_pairs(self.pairs, threshold=self.threshold, benchmarks=self.among, final=True)
        verdict, notes = found.verdict or Verdict.INCONCLUSIVE, list(found.notes)
        if interrupted and self.judgement.verdict is None and verdict is Verdict.INCONCLUSIVE:
            notes = ["The run was interrupted before this was decided. Let it finish."]
        if not self.pairs:
            return replace(self._bare(verdict), notes=(*notes, *self.notes))
        base, head = summarise(self.pairs, "base"), summarise(self.pairs, "head")
        excess, change = map(statistics.median, zip(*self._first_calls, strict=True))
        # Any function is slower the first time; a look-up in a cache is so by far, and is tiny.
        if excess > _ALL_THE_WORK and (excess > 10 * _ALL_THE_WORK or head.mean < _CACHE_HIT):
            notes.append(
                f"It may be unfit to judge: its first call takes {excess:,.0f} times as long as "
                "the others, and only those are timed. If that call does the real work, reset "
                "the state in the `setup` of `benchmark.pedantic`."
            )
            if verdict is Verdict.UNCHANGED and not 1 / _FAR < change < _FAR:
                verdict = Verdict.INCONCLUSIVE
                notes.append(f"The head's first call took {change:.2g} times the base's.")
        return replace(
            self._bare(verdict),
            ratio=found.ratio,
            interval=found.interval,
            pairs=found.ratios,
            notes=(*notes, *self._how_measured(), *self.notes),
            base=base,
            head=head,
            memory=self.memory(),
            evidence=self.evidence,
        )

    def _how_measured(self) -> list[str]:
        ways = {
            "It works only for its stated number of rounds, so each pair ran just those.": (
                self.exact
            ),
            "The two sides cannot be set up at once, so they ran one after the other, which is "
            "noisier. Give it a free port or a temporary path.": self.apart,
            "It keeps working between calls, so it was measured in long blocks, one side at a "
            "time, with the other suspended.": self.background,
        }
        return [sentence for sentence, used in ways.items() if used]


def _has_few_rounds(trial: Trial) -> bool:
    """It asks for a few rounds with no set-up, so its author may count on there being no more."""
    return all(
        0 < (ready["stated_rounds"] or 0) <= _FEW_ROUNDS and not ready["resets"]
        for ready in trial.ready.values()
    )


def _first_over_steady(trial: Trial) -> float:
    """How many times longer the first call took, on the side where that is least."""
    ratios = []
    for role in ROLES:
        ready, times = trial.ready.get(role), trial.slices.times.get(role)
        if not (ready and times) or ready["compiled"] or ready["warmup_rounds"] or ready["cuda"]:
            return 0
        first = ready["first"] or 0
        steady = statistics.median(times) * ready["iterations"]
        ratios.append(first / steady if first > _LEAST_FIRST_CALL and steady else 0)
    return min(ratios)


def _alone(trial: Trial) -> Timing | None:
    times = tuple(trial.slices.times.get("head", ()))
    pair = PairTiming(calls=trial.slices.calls, base=times, head=times)
    return summarise([pair], "head") if times else None
