"""One benchmark in one pair of workers, from set-up to teardown."""

import sys
import time
from collections.abc import Callable, Collection
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field, replace

from benchduet.measure.case import Case
from benchduet.measure.cores import allowed_cores
from benchduet.measure.traits import Calls, Traits
from benchduet.measure.trials.conditions import Conditions
from benchduet.measure.trials.sampling import Sampling, Slices
from benchduet.measure.trials.strategies import take_slices
from benchduet.measure.trials.turns import Turns
from benchduet.measure.workers.pair import ROLES, Pair
from benchduet.measure.workers.remote import Ended, Worker, await_replies
from benchduet.sides.processes import children_of
from benchduet.worker import messages
from benchduet.worker.messages import Done, Metric, Observed, Ready
from benchduet.worker.profiling.figures import Profile

# Another pair would pay for the set-up again. So dear set-up earns this share of its time for
# longer and more exact sampling, up to so many seconds.
_SHARE_OF_SETUP = 0.25
_MOST_EARNED = 3.0
# The seconds that an instrument or a profiler gets at least: its cost is not the benchmark's.
_LEAST_TO_OBSERVE = 60
# The seconds between looks at whether children that were told to end have done so.
_PAUSES_FOR_CHILDREN = (0.05, 0.2, 0.5)

Look = Callable[[dict[str, Worker], "Trial"], None]
"""Given the workers while they are ready, by side. It leaves no request unanswered."""


@dataclass
class Trial:
    """Each mapping is by side."""

    traits: Traits = Traits()
    """The case's, with what timing it has shown."""
    ready: dict[str, Ready] = field(default_factory=dict)
    done: dict[str, Done] = field(default_factory=dict)
    slices: Slices = field(default_factory=Slices)
    metrics: dict[str, list[Metric]] = field(default_factory=dict)
    profiles: dict[str, Profile] = field(default_factory=dict)
    errors: list[str] = field(default_factory=list)
    """Of the instruments and the profiler."""
    in_company: bool = False
    """Other slots ran meanwhile."""
    tainted: bool = False
    """A worker is gone, or left something running."""
    seconds: float = 0

    def outcome(self, role: str) -> str | None:
        return self.done[role].outcome if role in self.done else None

    @property
    def failures(self) -> list[Done]:
        return [done for done in self.done.values() if done.outcome == "failed"]


def run_trial(
    pair: Pair,
    case: Case,
    following: Case | None,
    *,
    sampling: Sampling | None = None,
    profile_calls: int = 0,
    look: Look | None = None,
) -> Trial:
    """It is timed if there is `sampling`, and profiled if there are `profile_calls`."""
    began = time.monotonic()
    trial = Trial(case.traits)
    steps = _Steps(pair, case, following, sampling, profile_calls, look, trial)
    roles = [role for role in ROLES if case.id in pair.collected[role].items]
    pair.random.shuffle(roles)
    groups = [[role] for role in roles] if case.traits.clashes else [roles]

    def wants_another_run() -> bool:
        if not (case.traits.uses_up_input and sampling) or trial.tainted:
            return False
        passed = all(trial.outcome(role) == "passed" for role in roles)
        return passed and time.monotonic() - began < sampling.seconds

    with pair.budget.spending("evidence" if profile_calls else "setup"):
        while True:
            for group in groups:
                steps.run_test({role: pair.workers[role] for role in group})
            if not wants_another_run():
                break
    trial.in_company = pair.core is not None
    trial.seconds = time.monotonic() - began
    return trial


@dataclass(frozen=True)
class _Steps:
    """The steps of a trial. Each adds what it learns to `trial`."""

    pair: Pair
    case: Case
    following: Case | None
    sampling: Sampling | None
    profile_calls: int
    look: Look | None
    trial: Trial

    def run_test(self, workers: dict[str, Worker]) -> None:
        began = time.monotonic()
        self._set_up(workers)
        # Calls that turn out to need their input afresh are measured in the next trial.
        if not any(ready.wants_reset for ready in self.trial.ready.values()):
            self._time(_still_running(workers), time.monotonic() - began)
            self._examine(workers)
        self._finish(workers)

    def _set_up(self, workers: dict[str, Worker]) -> None:
        pair, item = self.pair, self.case.item
        patience = pair.launcher.patience_for(item)
        for role, worker in workers.items():
            worker.allow(patience)
            worker.ask(self._begin(role))
            if pair.crowded:
                await_replies([worker], pair.budget)
        await_replies(workers.values(), pair.budget)
        for role, worker in _still_running(workers).items():
            self.trial.ready[role] = worker.expect(Ready)
            if item.timeout:  # It is meant for its own tool's few calls, and we make many more.
                worker.allow(max(pair.launcher.timeout, patience))

    def _begin(self, role: str) -> messages.Begin:
        traits, places = self.case.traits, self.pair.collected[role].places
        # Where the sides clash, a shared fixture that stayed up would be in the other's way.
        following = None if traits.clashes else self.following
        settings, device = self.pair.launcher.settings, self.pair.launcher.scope.device
        ours_to_limit = settings.pin and settings.threads is None and device == "cpu"
        return messages.Begin(
            index=places[self.case.id],
            following=places.get(following.id) if following else None,
            exact=traits.exact,
            gc_unfrozen=traits.collects_differently,
            catching=bool(traits.raises),
            resetting=traits.changes_input,
            fork=settings.fork and not traits.fresh,
            one_thread=ours_to_limit and self.case.may_use_one_thread,
        )

    def _time(self, ready: dict[str, Worker], setup_seconds: float) -> None:
        pair, trial = self.pair, self.trial
        # The base's time is of no use once the head has failed.
        useful = "head" in ready or (bool(ready) and self.case.traits.clashes)
        if not (self.sampling and useful):
            return
        settings = pair.launcher.settings
        conditions = Conditions(
            pin=settings.pin,
            threads=settings.threads,
            on_linux=sys.platform == "linux",
            both_sides=len(ready) == len(ROLES),
            core=pair.core,
        )
        # It may reach the GPU through a library that the worker does not watch.
        traits = replace(trial.traits, calls=Calls(on_gpu=pair.launcher.scope.device == "cuda"))
        with suppress(Ended), pair.budget.spending("timing"), ExitStack() as timing:

            def exclude_others() -> None:
                timing.enter_context(pair.alone())

            turns = Turns(ready, traits, conditions, pair.budget, pair.random, exclude_others)
            trial.slices.extend(take_slices(turns, _earned(self.sampling, setup_seconds)))
            trial.traits = turns.final_traits()

    def _examine(self, workers: dict[str, Worker]) -> None:
        """Reads the instruments, or takes the profiles."""
        if _still_running(workers) != workers:
            return
        if self.profile_calls:
            for group in self._profiled_together(workers):
                self._observe(group, messages.TakeProfile(self.profile_calls))
        elif self.case.wants_instruments:
            self._observe(workers, messages.ReadInstruments(self.case.suspected))
        if self.look and _still_running(workers) == workers:
            self.look(workers, self.trial)

    def _profiled_together(self, workers: dict[str, Worker]) -> list[dict[str, Worker]]:
        """Sides that compete for a GPU or for cores would be in each other's profiles."""
        on_gpu = any(ready.cuda for ready in self.trial.ready.values())
        no_spare_core = self.pair.crowded or len(allowed_cores()) < len(ROLES)
        if on_gpu or no_spare_core or self.case.traits.alone:
            return [{role: worker} for role, worker in workers.items()]
        return [workers]

    def _observe(self, workers: dict[str, Worker], request: messages.Request) -> None:
        pair, trial = self.pair, self.trial
        for worker in workers.values():
            worker.allow(max(pair.launcher.timeout, _LEAST_TO_OBSERVE))
            worker.ask(request)
        with pair.budget.spending("evidence"):
            await_replies(workers.values(), pair.budget)
        for role, worker in workers.items():
            if isinstance(worker.reply, Done):
                seen = Observed(error=worker.reply.message)
            else:
                seen = worker.expect(Observed)
            trial.metrics.setdefault(role, []).extend(seen.metrics)
            if seen.error:
                trial.errors.append(seen.error)
            if seen.profile:
                trial.profiles[role] = seen.profile

    def _finish(self, workers: dict[str, Worker]) -> None:
        launcher = self.pair.launcher
        for worker in _still_running(workers).values():
            worker.ask(messages.Finish())
        await_replies(workers.values(), self.pair.budget)
        for role, worker in workers.items():
            done = worker.expect(Done)
            self.trial.done[role] = replace(done, message=launcher.portable(done.message))
            launcher.discoveries.add_imports(role, done.loaded)
            launcher.discoveries.gpu = done.gpu or launcher.discoveries.gpu
        self.trial.tainted |= _are_tainted(workers.values())


def _still_running(workers: dict[str, Worker]) -> dict[str, Worker]:
    """Those that have not left the benchmark."""
    return {role: each for role, each in workers.items() if not isinstance(each.reply, Done)}


def _earned(sampling: Sampling, setup_seconds: float) -> Sampling:
    seconds = min(_SHARE_OF_SETUP * setup_seconds, _MOST_EARNED)
    if seconds <= sampling.seconds:
        return sampling
    return replace(sampling, seconds=seconds, threshold=sampling.threshold / 2)


def _are_tainted(workers: Collection[Worker]) -> bool:
    if any(worker.expect(Done).tainted for worker in workers):
        return True
    for pause in _PAUSES_FOR_CHILDREN:
        if not any(children_of(worker.pid) for worker in workers):
            return False
        time.sleep(pause)
    return True
