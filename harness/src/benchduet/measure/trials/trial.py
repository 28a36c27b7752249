"""One benchmark in one pair of workers, from set-up to teardown."""

import time
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass, field, replace

from benchduet.measure.case import Case
from benchduet.measure.cores import allowed_cores
from benchduet.measure.trials.turns import Crowded, Sampling, Slices, Turns
from benchduet.measure.workers.pair import ROLES, Pair
from benchduet.measure.workers.remote import Ended, Worker, await_replies
from benchduet.sides.processes import children_of
from benchduet.worker import messages
from benchduet.worker.messages import Done, Metric, Observed, Ready
from benchduet.worker.profiling.figures import Profile

# Another pair would pay for the set-up again, so dear set-up earns longer, more exact sampling.
_SHARE_OF_SETUP = 0.25
_MOST_SECONDS = 3.0

Look = Callable[[dict[str, Worker], "Trial"], None]
"""Given the workers while they are ready, by side. It leaves no order open."""


@dataclass
class Trial:
    """Each mapping is by side."""

    ready: dict[str, Ready] = field(default_factory=dict)
    done: dict[str, Done] = field(default_factory=dict)
    slices: Slices = field(default_factory=Slices)
    metrics: dict[str, list[Metric]] = field(default_factory=dict)
    profiles: dict[str, Profile] = field(default_factory=dict)
    errors: list[str] = field(default_factory=list)
    background: bool = False
    may_share: bool | None = None
    collects_differently: bool = False
    in_company: bool = False
    """Other lanes ran meanwhile."""
    solitary: bool = False
    """It should not run beside other lanes again."""
    tainted: bool = False
    """A worker is gone, or left something running."""
    seconds: float = 0

    def outcome(self, role: str) -> str | None:
        return self.done[role].outcome if role in self.done else None


def run_trial(
    pair: Pair,
    case: Case,
    following: Case | None,
    *,
    sampling: Sampling | None = None,
    profile_calls: int = 0,
    look: Look | None = None,
) -> Trial:
    trial, began = Trial(), time.monotonic()
    roles = [role for role in ROLES if case.id in pair.collected[role].items]
    pair.random.shuffle(roles)
    while True:
        for group in [[role] for role in roles] if case.traits.apart else [roles]:
            workers = {role: pair.workers[role] for role in group}
            with pair.budget.spending("evidence" if profile_calls else "setup"):
                _run(pair, case, following, sampling, profile_calls, look, workers, trial)
        passed = all(trial.outcome(role) == "passed" for role in roles) and not trial.tainted
        if not (
            case.traits.rerun
            and passed
            and sampling
            and time.monotonic() - began < sampling.seconds
        ):
            break
    trial.in_company = pair.core is not None
    trial.seconds = time.monotonic() - began
    return trial


def _run(
    pair: Pair,
    case: Case,
    following: Case | None,
    sampling: Sampling | None,
    calls: int,
    look: Look | None,
    workers: dict[str, Worker],
    trial: Trial,
) -> None:
    began, traits = time.monotonic(), case.traits
    for role, worker in workers.items():
        places = pair.collected[role].places
        # Apart, a shared fixture that stayed up would still stand in the other side's way.
        after = places.get(following.id) if following and not traits.apart else None
        worker.allow(pair.launcher.patience_for(case.item))
        how = traits.exact, bool(calls), traits.gc_unfrozen, bool(traits.catching), traits.resetting
        worker.ask(messages.Begin(places[case.id], after, *how))
        if pair.crowded:
            await_replies([worker], pair.budget)
    await_replies(workers.values(), pair.budget)
    ready = _inside(workers)
    trial.ready.update({role: worker.expect(Ready) for role, worker in ready.items()})
    for worker in ready.values() if case.item.timeout else ():
        # The suite's limit is for its own tool's few calls, and we choose how many more there are.
        worker.allow(max(pair.launcher.timeout, pair.launcher.patience_for(case.item)))

    in_vain = any(each.wants_reset for each in trial.ready.values())
    if sampling and ready and ("head" in ready or traits.apart) and not in_vain:
        earned = min(_SHARE_OF_SETUP * (time.monotonic() - began), _MOST_SECONDS)
        if earned > sampling.seconds:
            sampling = replace(sampling, seconds=earned, threshold=sampling.threshold / 2)
        with suppress(Ended), pair.budget.spending("timing"):
            _time(pair, case, sampling, ready, trial)
    # Teardown that runs meanwhile would only disturb a profile, and nothing else is timed.
    if len(_inside(workers)) == len(workers) and not in_vain:
        if case.wants_instruments and not calls:
            _observe(pair, workers, messages.ReadInstruments(), trial)
        # Sides that use a card or several cores would be in each other's profiles.
        on_card = any(each.cuda for each in trial.ready.values())
        at_once = not (traits.alone or on_card or pair.crowded) and len(allowed_cores()) > 1
        for group in [workers] if at_once else [{role: it} for role, it in workers.items()]:
            if calls:
                _observe(pair, group, messages.TakeProfile(calls), trial)
        if look and len(_inside(workers)) == len(workers):
            look(workers, trial)

    for worker in _inside(workers).values():
        worker.ask(messages.Finish())
    await_replies(workers.values(), pair.budget)
    for role, worker in workers.items():
        done = worker.expect(Done)
        trial.done[role] = replace(done, message=pair.launcher.portable(done.message))
        pair.launcher.discoveries.add_imports(role, done.loaded)
        pair.launcher.discoveries.gpu = done.gpu or pair.launcher.discoveries.gpu
    trial.tainted |= _left_a_mess(workers.values())


def _inside(workers: dict[str, Worker]) -> dict[str, Worker]:
    return {role: each for role, each in workers.items() if not isinstance(each.reply, Done)}


def _time(
    pair: Pair, case: Case, sampling: Sampling, ready: dict[str, Worker], trial: Trial
) -> None:
    stated = [trial.ready[role].stated_rounds or 0 for role in ready]
    settings, scope = pair.launcher.settings, pair.launcher.scope
    on_gpu = scope.device == "cuda" or any(trial.ready[role].cuda for role in ready)
    pin = settings.pin and not on_gpu and (settings.threads or 1) == 1
    turns = Turns(ready, pair.budget, pair.random, case.traits.background, pair.core)
    try:
        if case.traits.exact and all(stated):
            slices = turns.measure_exactly(min(stated))
        else:
            slices = turns.measure(sampling, pin=pin)
    except Crowded:
        slices = Slices()
    trial.may_share, trial.collects_differently = turns.may_share, turns.collect_differently
    trial.solitary |= turns.threaded or turns.background or turns.waits
    trial.slices.calls, trial.slices.time_sliced = slices.calls, slices.time_sliced
    for role, times in slices.times.items():
        trial.slices.times.setdefault(role, []).extend(times)
    trial.background |= turns.background


def _observe(pair: Pair, workers: dict[str, Worker], order: messages.Request, trial: Trial) -> None:
    for worker in workers.values():
        worker.allow(max(pair.launcher.timeout, 60))  # Its cost is ours, not the benchmark's.
        worker.ask(order)
    with pair.budget.spending("evidence"):
        await_replies(workers.values(), pair.budget)
    for role, worker in workers.items():
        reply = worker.reply
        seen = Observed(error=reply.message) if isinstance(reply, Done) else worker.expect(Observed)
        trial.errors += [seen.error] if seen.error else []
        trial.metrics.setdefault(role, []).extend(seen.metrics)
        if seen.profile:
            trial.profiles[role] = seen.profile


def _left_a_mess(workers: Collection[Worker]) -> bool:
    if any(worker.expect(Done).tainted for worker in workers):
        return True
    for pause in (0.05, 0.2, 0.5):  # Children that were told to end need a moment.
        if not any(children_of(worker.pid) for worker in workers):
            return False
        time.sleep(pause)
    return True
