"""Decides whether a step is a commit's doing, and says how to narrow it down."""

import re
import shlex
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from benchduet.history.records import Run
from benchduet.history.series import Series
from benchduet.history.timeline import Ancestry, Timeline
from benchduet.history.tracks import Change, Movement
from benchduet.ids.canonical import split_id
from benchduet.model import Side

_MOST_NAMED = 6
"""Dependencies that a note or a command lists."""
_PIN = re.compile(r"\w[\w.-]*==[\w.+!-]+")


@dataclass(frozen=True, kw_only=True)
class Step:
    """`start` and `run` are indices into the timeline, and sizes are on the series' scale."""

    start: int
    before: Side
    """The head of the run `start`, or its base."""
    run: int
    """The first after it."""
    after: Side
    """The head of that run, or its base."""
    size: float
    value: float
    """What `run` measured."""
    same_machine: Side
    """The last before it that ran where `run` did."""
    on_both_sides: bool = False
    """Of paired runs, whose ratios show nothing."""
    notes: tuple[str, ...] = ()


class Blame:
    def __init__(
        self, timeline: Timeline, series: Sequence[Series], ancestry: Ancestry, root: Path | None
    ) -> None:
        self.runs = timeline.runs
        self.ancestry = ancestry
        self.root = root
        self.namesakes = Counter({each.id: each.name for each in series}.values())
        self.own = _own_packages(timeline.runs)
        versions = pairwise(_versions(run.head) for run in timeline.runs if run.base)
        self.upgraded = any(old != new for old, new in versions)
        """Whether the paired runs had more than one environment."""

    def change(self, series: Series, step: Step, movement: Movement) -> Change:
        run = self.runs[step.run]
        before, after, changed = step.before, step.after, self.dependencies(step)
        was, now = (series.entry_in(self.runs[at].versions) for at in (step.start, step.run))
        notes, excuse = step.notes, None
        if was and now and was != now:
            notes = ("The benchmark's own code changed here.", *notes)
        if changed:
            named = [f"`{name}` {old} to {new}" for name, (old, new) in changed.items()]
            more = f" and {len(named) - _MOST_NAMED} more" if len(named) > _MOST_NAMED else ""
            excuse = f"Dependencies changed here: {', '.join(named[:_MOST_NAMED])}{more}."
        elif after.dirty:
            excuse = "It first shows in a tree with uncommitted changes."
        elif after.commit and after.commit == before.commit and not before.dirty:
            excuse = "The same commit ran before and after it."
        measured = before is run.base
        return Change(
            **vars(movement),
            commit=None if excuse else after.commit,
            before=before.commit,
            after=after.commit,
            dependencies=changed,
            notes=(f"{excuse} No commit is blamed.", *notes) if excuse else notes,
            bisect=None if changed or self._adjacent(step) else self._bisect(series, step),
            confirm=self._confirm(series, run, changed),
            interval=_interval(series, run) if measured and not series.metric else None,
            evidence=(measured and series.entry_in(run.evidence)) or (),
        )

    def dependencies(self, step: Step) -> dict[str, tuple[str, str]]:
        """Machines may always have differed in a version, so it must also change on one."""
        run = self.runs[step.run]
        old, same, new = map(_versions, (step.before, step.same_machine, run.head))
        commit, own = (run.head.commit or "no commit")[:7], self.own
        if step.on_both_sides and run.base:
            # A nightly build changes as often as the project does, but is the same on both sides.
            own = {name for name, _ in new.items() - _versions(run.base).items()}
        return {
            name: (same[name], version)
            for name, version in sorted(new.items())
            if version not in (same.get(name, version), old.get(name))
            and name not in own
            and commit not in version
        }

    def _adjacent(self, step: Step) -> bool:
        before, after = step.before, step.after
        if after.commit in self.ancestry and self.ancestry[after.commit]:
            return self.ancestry[after.commit][0] == before.commit
        parents = {after.label + suffix for suffix in ("^", "^1", "~", "~1")}
        return before is self.runs[step.run].base and before.label in parents

    def _bisect(self, series: Series, step: Step) -> str | None:
        run = self.runs[step.run]
        good, bad = step.before.commit, step.after.commit
        if not (good and bad) or good == bad:
            return None
        metric = (f"--metric={series.metric}",) if series.metric and series.timed else ()
        return self._command("bisect", series, run, *metric, "--good", good, "--bad", bad)

    def _confirm(self, series: Series, run: Run, changed: dict[str, tuple[str, str]]) -> str | None:
        """A run for each package, which tells them apart. pip cannot give a Python or a driver."""
        pins = [[f"{name}=={it}" for it in ends] for name, ends in changed.items()]
        commands = [
            self._command("run", series, run, "--base", f"pip:{old}", "--head", f"pip:{new}")
            for name, (old, new) in zip(changed, pins, strict=True)
            if name in run.head.packages and _PIN.fullmatch(old) and _PIN.fullmatch(new)
        ]
        return "; ".join(commands[:_MOST_NAMED]) or None

    def _command(self, verb: str, series: Series, run: Run, *more: str) -> str:
        suite, file = run.suite, split_id(series.id)[0]
        if not run.base and self.root and re.fullmatch(r"\w[\w/-]{0,200}\.py", file):
            suite = (file,) if (self.root / file).is_file() else ()
        device = ("--device", "cuda") if run.device == "cuda" else ()
        # Another tool's id may begin with another folder than a run's, so the name is surer.
        wanted = series.name if self.namesakes[series.name] == 1 else series.id
        words = *suite, "--only", wanted, *more, *device
        return shlex.join(("benchduet", verb, *words))


def _interval(series: Series, run: Run) -> tuple[float, float] | None:
    ends = {id: (a, b) for id, a, b in zip(run.ids, run.lows, run.highs, strict=False) if a and b}
    return series.entry_in(ends)


def _versions(side: Side) -> dict[str, str]:
    machine = side.machine
    system = {"Python": machine.python, "GPU driver": machine.gpu_driver} if machine else {}
    return {name: version for name, version in {**side.packages, **system}.items() if version}


def _own_packages(runs: Sequence[Run]) -> set[str]:
    """A version that changes with nearly every commit is the project's own."""
    heads = list({run.head.commit: run.head.packages for run in runs if run.head.packages}.values())
    changes = Counter(
        name
        for old, new in pairwise(heads)
        if old != new
        for name in new
        if old.get(name, new[name]) != new[name]
    )
    return {name for name, count in changes.items() if count >= max(3, 0.8 * (len(heads) - 1))}
