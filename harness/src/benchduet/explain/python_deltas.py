"""The Python functions whose calls, time or memory differ between two profiles.

A changed count changes every count beneath it. So the cause is sought where the difference
begins: in a function that runs as often as before, and does something else.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from statistics import fmean

from benchduet.diff.changes import Diff
from benchduet.explain.deltas import (
    COUNT_SHARE,
    TIME_SHARE,
    ProfileDelta,
    Scale,
    bytes_share,
    count_and_cost,
    counted,
    counts_differ,
    duration,
    number,
    size,
)
from benchduet.model import Evidence
from benchduet.worker.profiling.figures import Function, Profile

# The worker reports no peak below this many bytes.
_PEAK_FLOOR = 16 * 1024
# A function with this share of a time or of a change stands for all of it.
_NEARLY_ALL = 0.8
# A function's share of the whole time must move by this much.
_LEAST_SHIFT = 0.05
# The total of all calls is quoted if it accounts for this share, and differs by this many.
_TOTAL_SHARE = 0.5
_LEAST_EXTRA_CALLS = 20
# How many wrappers to look through.
_MOST_DECORATORS = 3
_MOST_NAMED = 3
_ABSENT = Function([0.0], [0.0], [0.0])


class PythonDeltas:
    def __init__(self, base: Profile, head: Profile, scale: Scale, diff: Diff) -> None:
        self._base, self._head = base.functions, head.functions
        self._both = [key for key in self._head if key in self._base]
        self._wholes = profiled_seconds(base), profiled_seconds(head)
        self._peaks = base.peaks, head.peaks
        self._scale = scale
        self._diff = diff

    def causes(self) -> list[ProfileDelta]:
        """Where the differences begin."""
        deltas = [delta for key in self._head if (delta := self._change_within(key)) is not None]
        deltas += self._memory()
        if not any(delta.evidence.touched for delta in deltas):
            deltas += filter(None, map(self._total_time, self._both))
        if not deltas:
            deltas += filter(None, map(self._part_of_the_time, self._both))
        return deltas

    def counts(self) -> Iterator[ProfileDelta]:
        """Functions whose changed count costs most by their own time, whoever calls them."""
        shares = {
            key: self._scale.count_share(*(count_and_cost(each.calls, each.own) for each in sides))
            for key in {**self._base, **self._head}
            for sides in [self._sides(key)]
            if counts_differ(*(each.calls for each in sides))
        }
        if not _net(shares):
            return
        for key, share in shares.items():
            if share >= COUNT_SHARE:
                base, head = self._sides(key)
                was, now = fmean(base.calls), fmean(head.calls)
                text = f"is called {counted(now, 'time')}, was {number(was)}."
                yield self._about(key, text, was, now, "calls", share)

    def overall(self) -> ProfileDelta | None:
        """For a change that is spread thinly over many functions."""
        base, head = (
            [sum(batch) for batch in zip(*(each.calls for each in side.values()), strict=True)]
            for side in (self._base, self._head)
        )
        if not base or not head or not counts_differ(base, head):
            return None
        was, now = fmean(base), fmean(head)
        each_call = sum(fmean(each.own) for each in self._base.values()) / max(was, 1)
        share = self._scale.share((now - was) * each_call)
        if share < _TOTAL_SHARE or abs(now - was) < _LEAST_EXTRA_CALLS:
            return None
        text = f"In all it makes {counted(now, 'function call')}, was {number(was)}."
        return ProfileDelta(Evidence(text=text, base=was, head=now, unit="calls"), 0.0)

    def edited_path(self) -> ProfileDelta | None:
        """The innermost edited function beneath which nearly all of the change lies.

        It may only loop more, or hand on a larger input, which no count need show.
        """
        was, now = self._scale.quoted(self._wholes[:1], self._wholes[1:])
        totals = {key: self._with_callees(key) for key in self._both if self._changed_line(key)}
        if not self._scale.agrees(was, now):
            return None
        keys = [k for k, (old, new) in totals.items() if (new - old) / (now - was) >= _NEARLY_ALL]
        if not keys:
            return None
        key = min(keys, key=lambda key: sum(totals[key]))
        was, now = totals[key]
        text = f"is changed by the diff, and takes {duration(now)} with what it calls, "
        text += f"was {duration(was)}. {self._how_calls_changed()}."
        return self._about(key, text, was, now, "seconds", COUNT_SHARE)

    def no_cause(self, *, time_moved: bool) -> Evidence:
        """What can still be said when no difference is clear enough to be named as the cause."""
        text = "The two profiles do not show where the difference arises."
        if time_moved and self._scale.gap:
            own = {
                key: self._scale.quoted(*(side.own for side in self._sides(key)))
                for key in self._both or self._head
            }
            key = max(own, key=lambda key: self._scale.share(own[key][1] - own[key][0]))
            was, now = own[key]
            text = f"{self._how_calls_changed()}."
            if self._scale.agrees(was, now):
                text += f" The own time of `{_short(self._name(key))}` moved most, "
                text += f"from {duration(was)} to {duration(now)}."
        slowest_first = sorted(self._head, key=lambda key: -fmean(self._head[key].total))
        edited = [
            f"`{_short(self._name(key))}`" for key in slowest_first if self._changed_line(key)
        ]
        if edited:
            more = f" and {len(edited) - _MOST_NAMED} more" if edited[_MOST_NAMED:] else ""
            names = ", ".join(edited[:_MOST_NAMED])
            text += f" Of the functions that it runs, the diff changes {names}{more}."
        return Evidence(text=text, kind="none")

    def _sides(self, key: str) -> tuple[Function, Function]:
        return self._base.get(key, _ABSENT), self._head.get(key, _ABSENT)

    def _name(self, key: str) -> str:
        return (self._head.get(key) or self._base.get(key, _ABSENT)).name or key

    def _changed_line(self, key: str, mentioning: str = "") -> int | None:
        head = self._head.get(key, _ABSENT)
        if not head.project or not head.file:
            return None
        return self._diff.changed_line(head.file, head.name, mentioning)

    def _about(
        self,
        key: str,
        text: str,
        base: float,
        head: float,
        unit: str,
        weight: float,
        word: str = "",
    ) -> ProfileDelta:
        function = self._head.get(key) or self._base[key]
        changed = self._changed_line(key, word)
        evidence = Evidence(
            text=f"`{_short(function.name)}` {text}",
            subject=_short(function.name),
            file=function.file,
            line=changed or function.line,
            touched=changed is not None,
            base=base,
            head=head,
            unit=unit,
        )
        return ProfileDelta(evidence, weight, text)

    def _callee_shares(self, key: str) -> dict[str, float]:
        base, head = self._sides(key)
        shares = {}
        for callee in {**base.callees, **head.callees}:
            was, now = base.callees.get(callee, (0, 0)), head.callees.get(callee, (0, 0))
            if counts_differ([was[0]], [now[0]]):
                shares[callee] = self._scale.count_share(was, now)
        return shares

    def _change_within(self, key: str) -> ProfileDelta | None:
        calls, own = self._other_calls(key), self._own_time(key)
        if not calls or not own or calls.evidence.subject != own.evidence.subject:
            return calls or own
        first, second = (calls, own) if calls.weight >= own.weight else (own, calls)
        text = f"{first.evidence.text} It {second.predicate}"
        return ProfileDelta(replace(first.evidence, text=text), calls.weight + own.weight)

    def _other_calls(self, key: str) -> ProfileDelta | None:
        base, head = self._sides(key)
        if counts_differ(base.calls, head.calls) or not any(base.calls):
            return None
        shares = self._callee_shares(key)
        net = _net(shares)
        sure = [
            callee
            for callee, share in shares.items()
            if share >= COUNT_SHARE / 2
            and counts_differ(*(side.calls for side in self._sides(callee)))
        ]
        if not net or not sure:
            return None
        callee = max(sure, key=shares.__getitem__)
        was, now = (side.callees.get(callee, (0.0,))[0] for side in (base, head))
        name = _short(self._name(self._unwrap(callee)))
        times = f"{counted(now, 'time')}, was {number(was)}"
        if not self._changed_line(key) and self._changed_line(callee):
            text = f"is called {times}, from `{_short(head.name)}`."
            return self._about(callee, text, was, now, "calls", net)
        word = name.rpartition(".")[2]
        return self._about(key, f"calls `{name}` {times}.", was, now, "calls", net, word)

    def _unwrap(self, key: str) -> str:
        """Looks through decorators' wrappers, whose names mean nothing to the reader."""
        for _ in range(_MOST_DECORATORS):
            if "<locals>" not in self._name(key) or self._changed_line(key):
                break
            shares = self._callee_shares(key)
            if not shares or max(shares.values()) < COUNT_SHARE / 2:
                break
            key = max(shares, key=shares.__getitem__)
        return key

    def _own_time(self, key: str) -> ProfileDelta | None:
        base, head = self._sides(key)
        if counts_differ(base.calls, head.calls) or not any(base.calls):
            return None
        share = self._scale.time_share(base.own, head.own)
        was, now = self._scale.quoted(base.own, head.own)
        if not share or not self._scale.agrees(was, now):
            return None
        text = f"spends {duration(now)} in its own code, was {duration(was)}."
        return self._about(key, text, was, now, "seconds", share)

    def _total_time(self, key: str) -> ProfileDelta | None:
        """An edit may make its callees slower without calling them more: by a larger input."""
        base, head = self._sides(key)
        share = self._scale.time_share(base.total, head.total)
        was, now = self._with_callees(key)
        if not (share and self._scale.agrees(was, now) and self._changed_line(key)):
            return None
        text = f"takes {duration(now)} with what it calls, was {duration(was)}."
        # The innermost of several such functions is the nearest to the cause.
        return self._about(key, text, was, now, "seconds", abs(now - was) / max(now, was))

    def _part_of_the_time(self, key: str) -> ProfileDelta | None:
        """An edited function's part of the whole does not depend on the machine's speed."""
        sides = self._sides(key)
        was, now = (min(each.own) / whole for each, whole in zip(sides, self._wholes, strict=True))
        nearly_all = self._scale.gap and min(was, now) >= _NEARLY_ALL
        moved = self._scale.share((now - was) * self._wholes[0]) >= TIME_SHARE
        if not (nearly_all or (moved and abs(now - was) >= _LEAST_SHIFT)) or not self._changed_line(
            key
        ):
            return None
        text = f"is changed by the diff, and its own code takes {now:.0%} of the time"
        text += "." if nearly_all else f", was {was:.0%}."
        seconds = self._scale.quoted(sides[0].own, sides[1].own)
        return self._about(key, text, *seconds, "seconds", now)

    def _with_callees(self, key: str) -> tuple[float, float]:
        """Batches are quickest in different functions, so a total may exceed the whole a little."""
        base, head = self._sides(key)
        return self._scale.quoted([*base.total, self._wholes[0]], [*head.total, self._wholes[1]])

    def _how_calls_changed(self) -> str:
        slower = self._scale.gap > 0
        calls = [[side.calls for side in self._sides(key)] for key in self._base | self._head]
        extra = [fmean(now) - fmean(was) for was, now in calls if counts_differ(was, now)]
        if not extra:
            return f"The same calls take {'longer' if slower else 'less time'}"
        if self._base.keys() == self._head.keys() and (sum(extra) > 0) == slower:
            return f"The same functions are called {'more' if slower else 'less'} often"
        return "The two sides make different calls"

    def _memory(self) -> Iterator[ProfileDelta]:
        base, head = self._peaks
        if base is None or head is None:
            return
        change = {
            key: head.get(key, 0) - base.get(key, 0)
            for key in self._head
            if key in self._base and bytes_share(base.get(key, 0), head.get(key, 0))
        }
        beneath = {key: self._beneath(key) for key in change}
        for key, amount in change.items():
            # A function's peak includes its callees', so the innermost one is named.
            inner = [each for each in change.keys() & beneath[key] if key not in beneath[each]]
            if not any(change[each] / amount > _NEARLY_ALL for each in inner):
                was, now = base.get(key, 0), head.get(key, 0)
                text = f"needs {_peak(now)} of Python memory at its peak, was {_peak(was)}."
                yield self._about(key, text, was, now, "bytes", bytes_share(was, now) / 2)

    def _beneath(self, key: str) -> set[str]:
        found: set[str] = set()
        waiting = [key]
        while waiting:
            fresh = self._head.get(waiting.pop(), _ABSENT).callees.keys() - found
            found |= fresh
            waiting += fresh
        return found


def profiled_seconds(profile: Profile) -> float:
    """Of one call, under the profiler."""
    return sum(min(each.own) for each in profile.functions.values()) or 1.0


def _net(shares: Mapping[str, float]) -> float:
    """Their sum, or 0 if gains and losses cancel within the noise, as after a renaming."""
    net = sum(shares.values())
    offset = -sum(share for share in shares.values() if share < 0)
    return net if net >= max(COUNT_SHARE, offset / 4) else 0.0


def _short(name: str) -> str:
    return name.replace(".<locals>", "")


def _peak(count: float) -> str:
    return size(count) if count else f"under {size(_PEAK_FLOOR)}"
