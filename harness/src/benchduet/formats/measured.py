"""One saved run, whichever tool wrote it."""

from dataclasses import dataclass, field
from typing import Any

from benchduet.model import Side, Timing
from benchduet.notices import Notice
from benchduet.worker.messages import Metric


@dataclass(frozen=True, kw_only=True)
class Measured:
    id: str
    name: str
    group: str | None = None
    extra_info: dict[str, Any] = field(default_factory=dict)
    timing: Timing | None = None
    number: Metric | None = None
    """What it measures in place of a time."""
    scatter: Timing | None = None
    """The readings behind that number, as multiples of it, where several were saved."""
    problem: str | None = None
    """Why it has neither, as a clause: `it has no statistics`."""
    failure: str | None = None
    """The error that its tool recorded. Only hyperfine times what fails."""
    skip: str | None = None
    """Why its tool passed it over."""
    version: str | None = None
    """asv's digest of the benchmark's own code."""


@dataclass(frozen=True, kw_only=True)
class Result:
    """Its benchmarks' ids are unique."""

    side: Side
    started: str | None = None
    """ISO 8601, UTC."""
    device: str = "cpu"
    benchmarks: tuple[Measured, ...] = ()
    architecture: str | None = None
    notices: tuple[Notice, ...] = ()
    """About rows, or files of the same folder, that were passed over."""
    tool: str = "pytest-benchmark"
    environment: str | None = None
    """asv writes a file for each of a commit's environments."""
