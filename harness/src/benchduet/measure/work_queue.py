"""The benchmarks of a round that no slot has taken yet."""

import threading
from collections.abc import Iterable

from benchduet.ids.canonical import without_parameters
from benchduet.measure.case import Case

_QUICK_TRIAL = 3.0  # A trial of fewer seconds holds no set-up that is worth sharing.


def _test_of(case: Case) -> str:
    return without_parameters(case.id)


class WorkQueue:
    """Variants of a test stay in one slot, since they often share dear set-up, such as compiling.

    A slot that finds only other slots' tests helps from the far end, so neighbours stay together.

    Tests that have proved quick go to any slot. Neighbours then run at the same time, and they are
    mostly alike in whether they need the machine alone, for which the other slots have to wait.
    """

    def __init__(self, cases: Iterable[Case]) -> None:
        self._cases = list(cases)
        self._shares_setup = {
            _test_of(case) for case in self._cases if not 0 < case.last_seconds < _QUICK_TRIAL
        }
        self._owners: dict[str, int] = {}
        self._lock = threading.Lock()

    def left(self) -> list[Case]:
        with self._lock:
            return list(self._cases)

    def clear(self) -> None:
        with self._lock:
            self._cases.clear()

    def take(self, slot: int) -> tuple[Case, Case | None] | None:
        """The slot's next benchmark, and the one that it would take after that."""
        with self._lock:
            if not self._cases:
                return None
            case = self._cases.pop(self._place_for(slot))
            if _test_of(case) in self._shares_setup:
                self._owners.setdefault(_test_of(case), slot)
            return case, self._cases[self._place_for(slot)] if self._cases else None

    def _place_for(self, slot: int) -> int:
        owners = (self._owners.get(_test_of(case), slot) for case in self._cases)
        return next((place for place, owner in enumerate(owners) if owner == slot), -1)
