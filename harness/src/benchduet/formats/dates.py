"""Dates as result files write them."""

from datetime import datetime, timezone
from functools import lru_cache

from dateutil.parser import isoparse


@lru_cache(maxsize=1 << 15)
def moment(text: str | None) -> datetime | None:
    """An ISO 8601 date in UTC. pytest-benchmark before 5.0 wrote that zone without saying so."""
    if not text:
        return None
    try:
        parsed = isoparse(text.replace(" +", "+").replace(" -", "-"))  # git sets the zone apart.
        return parsed.replace(tzinfo=parsed.tzinfo or timezone.utc).astimezone(timezone.utc)
    except (ValueError, OverflowError):
        return None


def from_milliseconds(milliseconds: float | None) -> str | None:
    """JavaScript's time as ISO 8601, in UTC."""
    if milliseconds is None or not 0 < milliseconds < 1e14:
        return None
    return datetime.fromtimestamp(milliseconds / 1000, timezone.utc).isoformat()
