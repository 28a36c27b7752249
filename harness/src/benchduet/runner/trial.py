"""One benchmark in one pair of workers, from set-up to teardown."""

import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from benchduet.runner.pair import ROLES, Pair
from benchduet.runner.processes import children_of
from benchduet.runner.slices import Ended, Slices, Turns
from benchduet.runner.worker import Message, Worker, await_replies

# Another pair would pay for the set-up again, so dear set-up earns longer, more exact sampling.
_SHARE_OF_SETUP = 0.25
_MOST_SECONDS = 3.0


@dataclass(frozen=True, kw_only=True)
class Order:
    id: str
    following: str | None
    threshold: float
    seconds: float = 0
    """How long to sample; 0 for no timing."""
    memory: bool = False
    profile_calls: int = 0
    exact: bool = False
    """Run exactly the rounds that `benchmark.pedantic` asked for."""
    rerun: bool = False
    """Those rounds use up their input, so run the whole test again for more of them."""
    apart: bool = False
    """Set up one side at a time."""
    background: bool = False


@dataclass
class Trial:
    """Each mapping is by side."""

    ready: dict[str, Message] = field(default_factory=dict)
    done: dict[str, Message] = field(default_factory=dict)
    slices: Slices = field(default_factory=Slices)
    memory: dict[str, Message] = field(default_factory=dict)
    profiles: dict[str, Message] = field(default_factory=dict)
    errors: list[str] = field(default_factory=list)
    threaded: bool = False
    background: bool = False
    spoilt: bool = False
    """A worker is gone, or left something running."""
    seconds: float = 0

    def outcome(self, role: str) -> str | None:
        return self.done[role]["outcome"] if role in self.done else None


def run_trial(pair: Pair, order: Order) -> Trial:
    trial, began = Trial(), time.monotonic()
    roles = [role for role in ROLES if order.id in pair.collected[role].items]
    pair.random.shuffle(roles)
    while True:
        for group in [[role] for role in roles] if order.apart else [roles]:
            _run(pair, order, {role: pair.workers[role] for role in group}, trial)
        passed = all(trial.outcome(role) == "passed" for role in roles) and not trial.spoilt
        if not (order.rerun and passed and time.monotonic() - began < order.seconds):
            break
    trial.seconds = time.monotonic() - began
    return trial


def _run(pair: Pair, order: Order, workers: dict[str, Worker], trial: Trial) -> None:
    began = time.monotonic()
    for role, worker in workers.items():
        items = pair.collected[role].items
        # Apart, a shared fixture that stayed up would still stand in the other side's way.
        following = None if order.apart else items.get(order.following or "")
        worker.allow(pair.plan.timeout)
        worker.ask(
            "run",
            index=items[order.id].index,
            next=following and following.index,
            exact=order.exact,
            explain=bool(order.profile_calls),
        )
    await_replies(list(workers.values()), pair.budget)
    ready = _inside(workers)
    trial.ready.update({role: worker.reply for role, worker in ready.items()})

    if order.seconds and ready and ("head" in ready or order.apart):
        earned = min(_SHARE_OF_SETUP * (time.monotonic() - began), _MOST_SECONDS)
        if earned > order.seconds:
            order = replace(order, seconds=earned, threshold=order.threshold / 2)
        with suppress(Ended):
            _time(pair, order, ready, trial)
    # Teardown that runs meanwhile would only disturb a profile, and nothing else is timed.
    if len(_inside(workers)) == len(workers):
        if order.memory and not order.exact:
            trial.memory.update(_observe(pair, workers, trial, "memory"))
        for role, worker in workers.items() if order.profile_calls else ():
            seen = _observe(pair, {role: worker}, trial, "profile", calls=order.profile_calls)
            trial.profiles.update(seen)

    finishing = list(_inside(workers).values())
    for worker in finishing:
        worker.ask("finish")
    await_replies(finishing, pair.budget)
    for role, worker in workers.items():
        trial.done[role] = worker.reply
        pair.note(role, worker.reply)
    trial.spoilt |= _left_a_mess(list(workers.values()))


def _inside(workers: dict[str, Worker]) -> dict[str, Worker]:
    return {role: worker for role, worker in workers.items() if worker.reply["event"] != "done"}


def _time(pair: Pair, order: Order, ready: dict[str, Worker], trial: Trial) -> None:
    settings = pair.plan.settings
    stated = [worker.reply["stated_rounds"] for worker in ready.values()]
    on_gpu = pair.plan.device == "cuda" or any(w.reply["cuda"] for w in ready.values())
    pin = settings.pin and not on_gpu and (settings.threads or 1) == 1
    turns = Turns(ready, pair.budget, pair.random, order.background)
    if order.exact and all(stated):
        slices = turns.measure_exactly(min(stated))
    else:
        slices = turns.measure(order.seconds, order.threshold, pin=pin)
    trial.slices.calls, trial.slices.woven = slices.calls, slices.woven
    for role, times in slices.times.items():
        trial.slices.times.setdefault(role, []).extend(times)
    trial.threaded |= turns.threaded
    trial.background |= turns.background


def _observe(
    pair: Pair, workers: dict[str, Worker], trial: Trial, op: str, **fields: int
) -> dict[str, Message]:
    for worker in workers.values():
        worker.allow(max(pair.plan.timeout, 60))  # Its cost is ours, not the benchmark's.
        worker.ask(op, **fields)
    await_replies(list(workers.values()), pair.budget)
    seen = {role: worker.reply.get("seen") for role, worker in workers.items()}
    for role, worker in workers.items():
        if seen[role] is None:
            trial.errors.append(worker.reply.get("error") or worker.reply["message"])
    return {role: found for role, found in seen.items() if found is not None}


def _left_a_mess(workers: Sequence[Worker]) -> bool:
    if any(worker.lost or worker.reply["spoilt"] for worker in workers):
        return True
    for pause in (0.05, 0.2, 0.5):  # Children that were told to end need a moment.
        if not any(children_of(worker.pid) for worker in workers):
            return False
        time.sleep(pause)
    return True
