"""The old name of `untraced`, until its importers have moved."""

from .untraced import PROCESS, THREAD
from .untraced import UntracedWork as Escapes

__all__ = ["PROCESS", "THREAD", "Escapes"]
