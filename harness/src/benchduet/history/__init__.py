"""The store of past runs and what it shows. `load` is benchduet's public Python API."""

import os
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas

__all__ = ["load"]


def load(store: str | os.PathLike[str] = "results") -> "pandas.DataFrame":
    """One row for each benchmark of each run, oldest first. A damaged file gives a warning."""
    from benchduet.history.frame import read_frame  # pandas takes longer to import than `add` may.

    return read_frame(store)
