"""What a side's slices did with the processor."""

from collections.abc import Iterable
from dataclasses import dataclass

from benchduet.measure.traits import PARALLEL
from benchduet.worker.messages import Slice

BUSY_SHARE = 0.05
"""Other threads count as working once they use this share of the time."""
_BUSY_IN_SLICE = 1e-4  # They must also use more seconds than the clocks' own error.


@dataclass
class Usage:
    """The seconds of one side's slices, added up."""

    wall: float = 0
    cpu: float = 0
    elsewhere: float = 0
    in_python_threads: float = 0
    waiting: float = 0
    queued: float = 0
    """Its threads were ready to run, and no core was free."""

    def add(self, reply: Slice) -> None:
        self.wall += reply.wall
        self.cpu += reply.cpu
        self.elsewhere += reply.cpu_elsewhere
        self.in_python_threads += reply.cpu_in_python_threads
        self.waiting += 0 if reply.computed else reply.wall - reply.cpu

    def matters(self, seconds: float) -> bool:
        return seconds > max(BUSY_SHARE * self.wall, _BUSY_IN_SLICE)

    @property
    def cores(self) -> float:
        return round(self.cpu / self.wall, 2) if self.wall > 0 else 0


def is_starved(sides: Iterable[Usage], cores: int) -> bool:
    """Whether one has work for far more of the `cores` than it got, and than the other has."""

    def wanted(side: Usage) -> float:
        return min((side.cpu + side.queued) / side.wall, cores) if side.wall > 0 else 0

    fewer, more = sorted(sides, key=wanted)
    return wanted(more) > PARALLEL * max(wanted(fewer), more.cores, 1)
