"""Values of a result file, where one that is wrong must cost only its own row."""

import math
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from statistics import fmean, median

from benchduet.formats.dates import moment
from benchduet.model import LONGEST, SHORTEST, Machine, Timing
from benchduet.worker.messages import Metric

SAMPLES = 128
"""Kept of each benchmark: enough to draw its distribution."""
LARGEST = 1e40
"""The largest number that a report may hold."""
NO_TIME = "its mean time is missing, zero, negative or not a finite number"
NO_NUMBER = "its value is missing or not a finite number"


def number(value: object, least: float = -LARGEST, most: float = LARGEST) -> float | None:
    """Tools that rewrite JSON may quote numbers."""
    if isinstance(value, int | float | str) and not isinstance(value, bool):
        with suppress(ValueError, OverflowError):
            return found if least <= (found := float(value)) <= most else None
    return None


def seconds(value: object) -> float | None:
    return number(value, SHORTEST, LONGEST)


def count(value: object) -> int | None:
    found = number(value, 0, 1e15)
    return None if found is None else int(found)


def text(value: object) -> str | None:
    return value if isinstance(value, str) and value else None


def commit_id(value: object) -> str | None:
    """Outside a repository, pytest-benchmark writes "unversioned" or "unknown"."""
    found = re.fullmatch(r"[0-9a-f]{7,64}", (text(value) or "").lower())
    return found[0] if found else None


def utc(value: object) -> str | None:
    return found.isoformat() if (found := moment(text(value))) else None


def machine(
    cpu: object = None,
    cores: object = None,
    system: object = None,
    python: object = None,
    gpu: object = None,
) -> Machine | None:
    brand = " ".join((text(cpu) or "").split())
    found = Machine(
        cpu=brand if brand not in ("", "unknown") else None,
        cores=count(cores) or None,
        system=text(system),
        python=text(python),
        gpu=text(gpu),
    )
    return None if found == Machine() else found


def first_word(value: object) -> str | None:
    """`Linux` of `Linux-6.8.0-x86_64`, and `3.12.1` of `3.12.1 (64-bit)`."""
    return re.split("[ -]", text(value) or "", maxsplit=1)[0] or None


def thinned(values: Sequence[object]) -> tuple[float, ...]:
    return tuple(filter(None, map(seconds, values[:: len(values) // SAMPLES + 1])))


def timing_of(values: Sequence[object], iterations: int | None = None) -> Timing | None:
    """From the seconds per call of each round."""
    times = [time for value in values if (time := seconds(value))]
    if not times or len(times) < len(values):
        return None
    mean = min(max(fmean(times), SHORTEST), LONGEST)
    squares = math.fsum((time - mean) ** 2 for time in times)
    return Timing(
        mean=mean,
        min=min(times),
        max=max(times),
        median=median(times),
        stddev=math.sqrt(squares / (len(times) - 1)) if len(times) > 1 else None,
        rounds=len(times),
        iterations=iterations,
        samples=thinned(times),
    )


def metric_of(name: str, values: Sequence[object], unit: str) -> Metric | None:
    """The median: whole numbers stay whole, and one odd process does not move it."""
    found = sorted(it for value in values if (it := number(value)) is not None)
    return Metric(name, found[len(found) // 2], unit) if found else None


def medians(values: Mapping[str, Sequence[object] | None]) -> dict[str, float]:
    found = (metric_of(name, each or (), "") for name, each in values.items())
    return {metric.name: metric.value for metric in found if metric}
