"""What a paired run is asked to do."""

from dataclasses import dataclass, field
from pathlib import Path

from benchduet.config import Settings


@dataclass(frozen=True, kw_only=True)
class Plan:
    directory: Path
    """Where the command was given; suites are relative to it."""
    suites: tuple[str, ...] = ()
    base: str = "HEAD"
    head: str = "."
    keyword: str | None = None
    device: str = "cpu"
    budget: float | None = None
    timeout: float = 600
    shard: tuple[int, int] | None = None
    affected: bool = False
    benchmarks_from: str = "head"
    python: str | None = None
    pytest_args: tuple[str, ...] = ()
    settings: Settings = field(default_factory=Settings)
    threshold: float | None = None
    """Wins over the settings' general threshold."""
    gates_from_base: bool = False
    title: str | None = None
    pull_request_head: str | None = None
    store: Path | None = None
    notices: tuple[str, ...] = ()
    diagnose: bool = True
    """Whether to measure memory, record reach and profile the findings."""
    min_pairs: int = 1
