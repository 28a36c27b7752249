"""The text of the issue that reports steps for the worse in the history."""

from collections.abc import Sequence
from functools import partial

from benchduet.history.alarms import Alarm
from benchduet.history.tracks import Change
from benchduet.model import Report
from benchduet.render import links, templates
from benchduet.render.console.listing import device_name, evidence_of, movement
from benchduet.render.text import counted, defuse

_LARGEST = 60_000
_ROOMS = (30, 10, 3, 1, 0)


def issue_title(alarms: Sequence[Alarm]) -> str:
    count = counted(len({alarm.change.id for alarm in alarms}), "benchmark")
    return f"{count} got worse on the {device_name(alarms[0].change.device)}"


def render_issue(alarms: Sequence[Alarm], repository: str, dashboard_url: str | None) -> str:
    """Of one device's alarms, newest first."""
    events: dict[object, list[Alarm]] = {}
    for alarm in alarms:
        events.setdefault((alarm.change.before, alarm.change.after), []).append(alarm)
    commit_url = partial(links.commit_url, Report(title="", repository=repository))

    def range_url(change: Change) -> str | None:
        known = commit_url(change.before) and commit_url(change.after)
        return f"{repository}/compare/{change.before}...{change.after}" if known else None

    def chart_url(change: Change) -> str | None:
        return links.page_url(dashboard_url, links.anchor(change.id, change.device, change.metric))

    write = partial(
        templates.markdown_environment().get_template("issue.md.j2").render,
        device=device_name(alarms[0].change.device),
        events=list(events.values()),
        commit_url=commit_url,
        range_url=range_url,
        chart_url=chart_url,
        movement=movement,
        evidence_of=evidence_of,
    )
    texts = (defuse(write(most=most)).strip() + "\n" for most in _ROOMS)
    return next(text for text in texts if len(text.encode()) <= _LARGEST)
