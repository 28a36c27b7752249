"""Masks the secrets in a report, before it is saved or shown."""

from dataclasses import fields, is_dataclass, replace
from enum import Enum
from typing import Any

from benchduet.model import Report
from benchduet.worker.masking import masker

# These hold our own codes, or names from git, which code reads back. A weak password such as
# "python" must not change them. The ids in `reach` are masked by the worker that lists them.
_NEVER_SECRET = frozenset(
    {"better", "commit", "device", "kind", "method", "note_codes", "parts", "reach", "time_spent"}
)


def without_secrets(report: Report) -> Report:
    mask = masker()

    def masked(value: Any) -> Any:
        if isinstance(value, str) and not isinstance(value, Enum):
            return mask(value)
        if isinstance(value, tuple | list):
            return type(value)(map(masked, value))
        if isinstance(value, dict):
            return {masked(key): masked(each) for key, each in value.items()}
        if is_dataclass(value) and not isinstance(value, type):
            names = (field.name for field in fields(value) if field.name not in _NEVER_SECRET)
            return replace(value, **{name: masked(getattr(value, name)) for name in names})
        return value

    result: Report = masked(report)
    return result
