"""The store of past runs and what it shows. `load` is benchduet's public Python API."""

import os
import warnings
from itertools import accumulate, chain
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas

__all__ = ["load"]

_NUMBERS = {
    "seconds": "seconds",
    "ratio": "ratios",
    "ratio_low": "lows",
    "ratio_high": "highs",
    "duration": "durations",
}


def load(store: str | os.PathLike[str] = "results") -> "pandas.DataFrame":
    """One row for each benchmark of each run, oldest first. A damaged file gives a warning."""
    # Every module of this package would import these, which take longer than `history add` does.
    import numpy as np
    import pandas as pd

    from benchduet.formats.dates import moment
    from benchduet.history.store import read_store, require_store
    from benchduet.history.timeline import timeline_of

    require_store(Path(store))
    contents = read_store(Path(store))
    for sentence in contents.damaged:
        warnings.warn(sentence, stacklevel=2)
    timeline = timeline_of(contents.runs, {})
    runs = timeline.runs
    frame = pd.DataFrame(
        {
            "run": np.arange(len(runs)),
            "commit": [run.head.commit for run in runs],
            "dirty": np.array([run.head.dirty for run in runs], dtype=bool),
            "base": [run.base and run.base.commit for run in runs],
            "committed": pd.to_datetime(
                pd.Series([moment(run.head.committed) for run in runs]), utc=True
            ),
            "started": pd.to_datetime(pd.Series([moment(run.started) for run in runs]), utc=True),
            "device": [run.device for run in runs],
            "machine": [timeline.machine_names[number] for number in timeline.machines],
        }
    )
    frame = frame.loc[frame.index.repeat([len(run.ids) for run in runs])].reset_index(drop=True)
    frame["id"] = [id for run in runs for id in run.ids]
    frame["name"] = [run.name_of(id) for run in runs for id in run.ids]
    for name, field in _NUMBERS.items():
        columns = (getattr(run, field) or (None,) * len(run.ids) for run in runs)
        frame[name] = np.array(list(chain.from_iterable(columns)), dtype=float)
    frame["verdict"] = [word for run in runs for word in run.verdicts or (None,) * len(run.ids)]
    metrics: dict[str, np.ndarray] = {}
    for run, end in zip(runs, accumulate(len(run.ids) for run in runs), strict=True):
        for it in run.metrics:
            if (name := f"metrics.{it.name}") not in metrics:
                metrics[name] = np.full(len(frame), np.nan)
            own = metrics[name][end - len(run.ids) : end]
            at = list(it.rows) or slice(None)
            own[at] = np.fmax(own[at], np.array(it.head or None, dtype=float))
    return frame.join(pd.DataFrame(metrics, index=frame.index))
