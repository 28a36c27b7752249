"""The release, commit or date from which a net change is counted."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta

from benchduet.errors import BenchduetError
from benchduet.formats.dates import moment
from benchduet.git import Repository
from benchduet.history.timeline import Timeline
from benchduet.history.tracks import History

# The dashboard offers so many of the newest tags, and these numbers of days before the last run.
_RELEASES = 6
_DAYS = (30, 90, 365)
_SHORTEST_HASH = 7


@dataclass(frozen=True)
class Start:
    """With only a name, it is the beginning of the history."""

    name: str
    date: datetime | None = None
    commits: frozenset[str] = frozenset()
    """A commit and its ancestors."""

    def place_in(self, timeline: Timeline) -> int:
        """The last measured commit up to it, else the first of all. Git is surer than dates."""
        by_git, by_date = [], []
        for run, base, head in zip(timeline.runs, timeline.bases, timeline.heads, strict=True):
            ends: list[tuple[int, str | None, datetime | None]] = [
                (head, run.head.commit, run.date)
            ]
            if run.base:
                ends.append((base, run.base.commit, moment(run.base.committed)))
            for place, commit, date in ends:
                if commit in self.commits:
                    by_git.append(int(place))
                if date and self.date and date <= self.date:
                    by_date.append(int(place))
        return max(by_git or by_date, default=0)


def start_named(text: str, history: History) -> Start:
    """A date, a revision of the checkout, or the hash of a commit that the store holds."""
    if re.match(r"\d{4}-\d\d-\d\d", text) and (date := moment(text)):
        return Start(text, date)
    if history.checkout:
        return _revision(text, history.checkout)
    for timeline in history.timelines.values():
        for side in (side for run in timeline.runs for side in (run.head, run.base) if side):
            if side.commit and side.commit.startswith(text) and len(text) >= _SHORTEST_HASH:
                return Start(text, moment(side.committed), frozenset({side.commit}))
    raise BenchduetError(
        f"--since: {text!r} is neither a date, such as 2026-03-01, nor a stored commit's hash. "
        "To name a tag, run this in the project's clone."
    )


def usual_starts(history: History) -> list[Start]:
    """The newest releases, the whole history, and some stretches of days."""
    starts = []
    if repository := history.checkout:
        tags = repository.text("tag", "--sort=-creatordate", "--no-column")
        for tag in tags.splitlines()[:_RELEASES]:
            with suppress(BenchduetError):  # A tag may name a tree or a file.
                starts.append(_revision(tag, repository))
    starts.append(Start("the first run"))
    dates = [run.date for timeline in history.timelines.values() for run in timeline.runs]
    for days in _DAYS:
        if dates and (date := max(dates) - timedelta(days)) > min(dates):
            date = date.replace(hour=0, minute=0, second=0, microsecond=0)
            starts.append(Start(f"{date:%Y-%m-%d}", date))
    return starts


def _revision(name: str, repository: Repository) -> Start:
    commit = repository.resolve(name)
    ancestors = frozenset(repository.text("rev-list", commit, "--").split())
    return Start(name, moment(repository.commit_date(commit)), ancestors)
