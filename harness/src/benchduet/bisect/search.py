"""Halves a range of commits across which a benchmark is known to have changed."""

import math
from collections.abc import Callable
from itertools import pairwise
from typing import Protocol

from benchduet.bisect.target import Span, Target, Unmeasurable
from benchduet.errors import BenchduetError
from benchduet.git import GitError, Repository
from benchduet.model import Report

# The fewest pairs of processes in a run. One unlucky process must not send the search astray.
QUICK, CAREFUL = 2, 5


class Measure(Protocol):
    def __call__(self, base: str, head: str, *, only: Target | None, pairs: int) -> Report:
        """A paired run of two commits; it may leave out all benchmarks but `only`."""


def fork_point(repository: Repository, one: str, other: str) -> str | None:
    try:
        return repository.text("merge-base", one, other)
    except GitError:
        return None


def commits_between(repository: Repository, older: str, newer: str) -> list[str]:
    """From `older` to its descendant `newer`, both included, by first parents where they lead.

    A merged branch is one step: its commits may be older than `older`, and their times then say
    nothing about the line's.
    """
    listed = repository.text("rev-list", "--ancestry-path", "--parents", f"{older}..{newer}", "--")
    between = {commit: rest for commit, *rest in map(str.split, listed.splitlines())}
    path = [newer]
    while path[-1] != older:
        path.append(next(p for p in between[path[-1]] if p in between or p == older))
    return path[::-1]


def _next_index(before: int, after: int, skipped: list[int]) -> int | None:
    """The middle of the widest untried stretch. Broken commits come in runs, so try edges first."""
    marks = [before, *(i for i in skipped if before < i < after), after]
    gaps = [(a, b) for a, b in pairwise(marks) if b - a > 1]
    if not gaps:
        return None
    outer = [(a, b) for a, b in gaps if a == before or b == after]
    start, end = max(outer or gaps, key=lambda gap: gap[1] - gap[0])
    return (start + end) // 2


class Search:
    def __init__(
        self,
        repository: Repository,
        measure: Measure,
        tell: Callable[[str], None],
        target: Target,
        ends: Span,
        benchmarks_from_base: bool,
    ) -> None:
        self.repository = repository
        self.measure = measure
        self.tell = tell
        self.target = target
        self.ends = ends
        self.benchmarks_from_base = benchmarks_from_base
        self.sign = math.copysign(1, ends.size)
        self.shown = ends
        """The narrowest range across which a run has shown the change."""
        self.suspected: tuple[str, str] | None = None
        """A narrower one, which halving has led to and no run has confirmed."""
        self.commit: str | None = None
        self.skipped: list[str] = []
        self.notes: list[str] = []

    def run(self, old: str, new: str, pairs: int) -> Span:
        try:
            report = self.measure(old, new, only=self.target, pairs=pairs)
        except BenchduetError as error:  # The ends ran, so the fault is this commit's.
            raise Unmeasurable(str(error)) from error
        for row in report.benchmarks:
            if row.id == self.target.row.id:
                return self.target.span(old, new, row)
        raise Unmeasurable(report.error or f"It has no `{self.target.row.name}`.")

    def across(self, old: str, new: str) -> Span:
        """A careful run of two commits, or failing that, of each against an end."""
        try:
            change = self.run(old, new, CAREFUL)
        except Unmeasurable:  # They may be older than the benchmark.
            first, second = (self.place(c, self.ends, CAREFUL) for c in (old, new))
            size = second.size - first.size
            half = math.hypot(first.high - first.low, second.high - second.low) / 2
            start = first.start + first.size
            change = Span(old, new, size, size - half, size + half, start=start)
        self.tell(f"From {old[:10]} to {new[:10]}: {self.target.worded(change)}.")
        return change

    def place(self, commit: str, whole: Span, pairs: int) -> Span:
        """The change from the start of `whole` to a commit.

        One end takes part in every run, so that one version of the benchmarks is used throughout.
        """
        if self.benchmarks_from_base:
            return self.run(whole.old, commit, pairs)
        rest = self.run(commit, whole.new, pairs)
        size, low, high = (whole.size - part for part in (rest.size, rest.high, rest.low))
        return Span(whole.old, commit, size, low, high, start=whole.start)

    def is_after(self, commit: str, whole: Span, pairs: int) -> bool:
        half = whole.size / 2
        change = self.place(commit, whole, pairs)
        if change.low < whole.high / 2 and whole.low / 2 < change.high and pairs < CAREFUL:
            change = self.place(commit, whole, CAREFUL)
        after = self.sign * change.size > self.sign * half
        place = "after" if after else "before"
        self.tell(f"{commit[:10]} is {place} the change: {self.target.worded(change)}.")
        return after

    def shows(self, change: Span) -> bool:
        """Half of the ends' change counts even below the threshold, if it is surely there."""
        sure = min(self.sign * change.low, self.sign * change.high) > 0
        return sure and (change.flagged or abs(change.size) >= abs(self.ends.size) / 2)

    def halve(self, whole: Span, pairs: int) -> list[tuple[str, str]]:
        """The ever narrower ranges in which the number passes the middle of `whole`."""
        line = commits_between(self.repository, whole.old, whole.new)
        before, after = 0, len(line) - 1
        ranges = [(whole.old, whole.new)]
        while True:
            skipped = [i for i in range(before, after) if line[i] in self.skipped]
            index = _next_index(before, after, skipped)
            if index is None:
                return ranges
            self.tell(f"{after - before} commits are left. Trying {line[index][:10]}.")
            try:
                if self.is_after(line[index], whole, pairs):
                    after = index
                else:
                    before = index
            except Unmeasurable as why:
                self.skipped.append(line[index])
                self.tell(f"Passing over {line[index][:10]}: {why}")
            else:
                self.suspected = line[before], line[after]
                ranges.append(self.suspected)

    def confirm(self, old: str, new: str) -> bool:
        try:
            change = self.across(old, new)
        except Unmeasurable as why:
            self.tell(f"{old[:10]} and {new[:10]} cannot be compared: {why}")
            return False
        if self.shows(change):
            self.shown, self.suspected = change, None
        return self.shown is change

    def narrow(self, whole: Span) -> None:
        *wider, (old, new) = self.halve(whole, QUICK)
        confirmed = self.confirm(old, new)
        # A wrong turn comes from one bad step, or from a bad estimate of the whole.
        if not confirmed and wider and self.confirm(whole.old, whole.new):
            if whole is self.ends:
                self.ends = self.shown
            whole = self.shown
            *wider, (old, new) = self.halve(whole, CAREFUL)
            confirmed = self.confirm(old, new)
        if not confirmed:
            if not any(self.confirm(*ends) for ends in reversed(wider[1:])):
                self.shown, self.suspected = whole, None
            self.notes.append(
                "No single commit could be shown to cause it: the change is spread over several, "
                "or is too small for this machine. `benchduet calibrate` tells which."
            )
        elif old in (parents := self.repository.text("rev-parse", f"{new}^@").split()):
            self.commit = new
            self.enter_merge(old, [parent for parent in parents if parent != old])
        else:
            self.notes.append(
                "The commits inside the range do not build, or the benchmark does not run on them."
            )

    def enter_merge(self, mainline: str, branches: list[str]) -> None:
        merge = self.shown.new
        for tip in branches:
            fork = fork_point(self.repository, mainline, tip)
            if fork and fork != tip and self.confirm(fork, tip):
                self.commit = None
                self.notes.append(f"The change came in with the merge {merge[:10]}.")
                self.narrow(self.shown)
                return
        if branches:
            self.notes.append(
                "This is a merge. The merged branch alone does not show the change, so it may "
                "come from the combination or from how a conflict was resolved."
            )

    def from_fork(self, fork: str) -> bool:
        """Moves the older end to where the branches part, if the change lies after that."""
        self.notes.append(
            f"--good is not an ancestor of --bad: their branches part at {fork[:10]}."
        )
        if self.confirm(fork, self.ends.new):
            return True
        self.notes.append(
            "The change does not show between there and --bad, so it may be on the branch of "
            f"--good. Search that with `--good {fork[:10]} --bad {self.ends.old[:10]}`."
        )
        return False

    def note_the_rest(self) -> None:
        ends, found = self.ends, self.shown
        unexplained = max(abs(ends.size) - abs(found.size), 0)
        apart = found.high < ends.low or ends.high < found.low
        if apart and unexplained > abs(ends.size) / 4:
            others = [(ends.old, found.old), (found.new, ends.new)]
            searches = [
                f"`--good {old[:10]} --bad {new[:10]}`"
                for old, new in others
                if not self.repository.is_ancestor(new, old)
            ]
            advice = f" Look for the rest with {' and '.join(searches)}." if searches else ""
            part, whole = map(self.target.worded, (found, ends))
            self.notes.append(f"This is {part} of the {whole} between the two ends.{advice}")
