"""How much a trial is to sample, and the slices that it gets."""

from dataclasses import dataclass, field

from benchduet.judge.paired import PERIOD, slices_suffice
from benchduet.model import PairTiming


@dataclass(frozen=True)
class Sampling:
    seconds: float
    """At most, unless its least calls take longer."""
    threshold: float
    calls: int = PERIOD
    """At least, as long as that takes no more than a few seconds."""
    whole: bool = False
    """Both sides make as many calls as a plain run would, however long that takes."""
    search_seconds: float | None = None
    """About how long it may go on looking for a rare cost afterwards, if at all."""
    checks_threads: bool = False
    """Later pairs may have one thread again, and can then search beside other slots."""


@dataclass
class Slices:
    """Seconds per call in each slice, by side."""

    calls: int = 1
    times: dict[str, list[float]] = field(default_factory=dict)
    time_sliced: bool = False

    def __len__(self) -> int:
        return min(map(len, self.times.values()), default=0)

    def extend(self, more: "Slices") -> None:
        self.calls = more.calls
        self.time_sliced = more.time_sliced
        for role, times in more.times.items():
            self.times.setdefault(role, []).extend(times)

    def suffice(self, threshold: float) -> bool:
        return len(self.times) < 2 or slices_suffice(self.paired(), threshold=threshold)

    def paired(self) -> PairTiming:
        base, head = (tuple(self.times[role][: len(self)]) for role in ("base", "head"))
        return PairTiming(calls=self.calls, base=base, head=head, time_sliced=self.time_sliced)
