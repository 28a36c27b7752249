"""The only links that a report can give rise to: its repository's commits and lines, and places
on the pages that the caller names."""

import re
from urllib.parse import quote

from benchduet.model import Evidence, Report

_SITE = r"https?://[A-Za-z0-9][A-Za-z0-9.-]{0,200}(?::\d{1,5})?"
_REPOSITORY = re.compile(rf"{_SITE}(?:/(?!\.+(?:/|$))[A-Za-z0-9_.-]{{1,100}}){{2,6}}")
_COMMIT = re.compile(r"[0-9a-f]{7,64}")
_PATH_LENGTH = 300
_ANCHOR_LENGTH = 1000


def is_commit(text: str | None) -> bool:
    return bool(text and _COMMIT.fullmatch(text))


def commit_url(report: Report, commit: str | None) -> str | None:
    repository = _repository(report)
    return f"{repository}/commit/{commit}" if repository and is_commit(commit) else None


def line_url(report: Report, evidence: Evidence) -> str | None:
    """Where a function that the diff touches stands at the head's commit."""
    repository, head, file = _repository(report), report.head, evidence.file
    if not (repository and head and file and evidence.touched):
        return None
    # Uncommitted lines are not on the server, and a browser would follow `..` out of the tree.
    if head.dirty or not is_commit(head.commit) or {"", ".", ".."} & set(file.split("/")):
        return None
    path = quote(file, errors="replace")
    anchor = f"#L{evidence.line}" if _has_line(evidence) else ""
    return f"{repository}/blob/{head.commit}/{path}{anchor}" if len(path) < _PATH_LENGTH else None


def place(evidence: Evidence) -> str:
    """As in `pkg/io.py:12`, or nothing."""
    if not evidence.file:
        return ""
    return f"{evidence.file}:{evidence.line}" if _has_line(evidence) else evidence.file


def web_url(url: str | None) -> str | None:
    """A caller's address, in a form that cannot end the link that holds it."""
    if url and len(url) < 1000 and re.match(rf"{_SITE}(/|$)", url):
        return quote(url, safe=":/?&=#%", errors="replace")
    return None


def encoded(text: str) -> str:
    """An id or a name as an address holds it, in a form that no escaping alters."""
    return quote(text, safe="", errors="replace")


def anchor(id: str, device: str | None = None, metric: str | None = None) -> str:
    """What opens the report's page on a benchmark, or with a device the dashboard."""
    fields = {"device": device, "metric": metric}
    more = "".join(f"&{name}={encoded(it)}" for name, it in fields.items() if it)
    return f"#benchmark={encoded(id)}{more}"


def page_url(page: str | None, anchor: str) -> str | None:
    address = web_url(page)
    return address.partition("#")[0] + anchor if address and len(anchor) <= _ANCHOR_LENGTH else None


def _has_line(evidence: Evidence) -> bool:
    return evidence.line is not None and 0 < evidence.line < 10**9


def _repository(report: Report) -> str | None:
    address = (report.repository or "").removesuffix("/")
    return address if _REPOSITORY.fullmatch(address) else None
