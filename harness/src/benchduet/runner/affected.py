"""Decides which benchmarks a change can reach."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from benchduet.config import Settings
from benchduet.git import Repository
from benchduet.model import RecordedRun


@dataclass(frozen=True, kw_only=True)
class Selection:
    nothing: bool = False
    known: tuple[str, ...] = ()
    skipped: Mapping[str, str] = field(default_factory=dict)
    notices: tuple[str, ...] = ()

    def skip_reason(self, id: str) -> str | None:
        return self.skipped.get(id)


def find_affected(
    repository: Repository,
    *,
    base: str,
    head: str | None,
    runs: Iterable[RecordedRun],
    fingerprint: str,
    settings: Settings,
    suite_paths: Sequence[str],
) -> Selection:
    return Selection()
