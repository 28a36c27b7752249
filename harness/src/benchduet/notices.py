"""The notices on a run. One that tells of something unmeasured keeps the status from `ok`."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from benchduet.model import Report

_NAMED = 5


@dataclass(frozen=True)
class Notice:
    text: str
    """A sentence. Backticks mark code; nothing else in it is markup."""
    unmeasured: bool
    """Part of the change or of the suite was not measured."""


def remark(text: str) -> Notice:
    """For a run that measured all that it was asked to."""
    return Notice(text, unmeasured=False)


def unmeasured(text: str) -> Notice:
    return Notice(text, unmeasured=True)


def with_notices(report: Report, notices: Iterable[Notice]) -> Report:
    """Adds each once. What was not measured comes first, and makes the report incomplete."""
    notices = list(notices)
    gaps = [it.text for it in notices if it.unmeasured]
    texts = dict.fromkeys([*gaps, *report.notices, *(it.text for it in notices)])
    return replace(report, notices=tuple(texts), incomplete=report.incomplete or bool(gaps))


def listing(names: list[str]) -> str:
    more = f" and {len(names) - _NAMED} more" if len(names) > _NAMED else ""
    return ", ".join(f"`{name}`" for name in names[:_NAMED]) + more
