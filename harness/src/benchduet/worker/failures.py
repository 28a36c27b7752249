"""Puts what stopped a benchmark into a line that a note can quote."""

from __future__ import annotations

import re
import traceback
from typing import Any

from . import cuda
from .masking import mask
from .messages import Done

_LONGEST_MESSAGE = 300
# Libraries have errors of their own for a port or a lock that is taken.
_TAKEN = re.compile(r"in use|\block", re.IGNORECASE)


def quotable(text: str) -> str:
    """One short line that can stand between backticks, with no secret in it."""
    return mask(text).strip().partition("\n")[0][:_LONGEST_MESSAGE].replace("`", "'")


def last_line(error: BaseException) -> str:
    """The error's type and the first line of its text, which is where a traceback ends."""
    if type(error).__name__ in ("CollectError", "ConftestImportFailure"):
        error = error.__cause__ or error.__context__ or error
    lines = traceback.format_exception_only(type(error), error)
    return quotable(next((line for line in lines if not line.startswith(" ")), lines[-1]))


def skip_reason(report: Any) -> str:
    if hasattr(report, "wasxfail"):
        return quotable(f"expected to fail {report.wasxfail}")
    reason = report.longrepr[2] if isinstance(report.longrepr, tuple) else report.longrepr
    return quotable(str(reason).removeprefix("Skipped: "))


def failure(error: BaseException) -> Done:
    message = last_line(error)
    local = isinstance(error, OSError) and not isinstance(error, (ConnectionError, TimeoutError))
    clash = local or bool(_TAKEN.search(message))
    return Done("failed", message, cuda.is_out_of_memory(error), clash)
