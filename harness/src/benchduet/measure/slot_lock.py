"""Lets one slot have the machine to itself for a while, without another set-up."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager


class SlotLock:
    """A readers-writer lock: slots work side by side, or one works alone. Each is a thread."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._sharing: set[int] = set()
        self._queue: list[int] = []
        """Those that want to be alone. The first is, once nobody shares."""

    @contextmanager
    def shared(self) -> Iterator[None]:
        try:
            self.share()
            yield
        finally:
            self._release()

    def share(self) -> None:
        """Waits until no other slot is alone, or wants to be."""
        with self._changed:
            self._release()
            self._changed.wait_for(lambda: not self._queue)
            self._sharing.add(threading.get_ident())

    def exclude_others(self) -> None:
        """Inside `shared`, until `share`. It waits for the others to stop where they can."""
        own = threading.get_ident()
        with self._changed:
            self._release()
            self._queue.append(own)
            self._changed.wait_for(lambda: self._queue[0] == own and not self._sharing)

    def _release(self) -> None:
        own = threading.get_ident()
        with self._changed:
            self._sharing.discard(own)
            self._queue = [slot for slot in self._queue if slot != own]
            self._changed.notify_all()
