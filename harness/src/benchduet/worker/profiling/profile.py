"""One side's profile of a benchmark, taken apart from its timing."""

from __future__ import annotations

import sys

from ..failures import last_line
from ..instruments.compiling import compilations
from ..workload import Prepared
from .figures import Profile
from .functions import peaks_by_function, profile_functions
from .operators import profile_operators

_BATCHES = 4
_MOST_OPERATOR_CALLS = 20


def profile_calls(prepared: Prepared, calls: int, root: str) -> Profile:
    """Each profiler has calls of its own, so that none measures another's work.

    The calls come in batches, whose spread tells a difference between the sides from noise.
    """
    profile = Profile(profile_functions(prepared, _split(calls), root))
    try:
        if "torch" in sys.modules:
            batches = _split(min(calls, _MOST_OPERATOR_CALLS))
            profile.operators, profile.traffic = profile_operators(prepared, batches)
        # Dynamo would take the tracer for code to compile.
        if not (compilations() and any(k.startswith("torch/_dynamo/") for k in profile.functions)):
            profile.peaks = peaks_by_function(prepared, root)
    except Exception as error:
        # Another profiler may be running, or the target may be used up. The rest still stands.
        profile.incomplete = last_line(error)
    return profile


def _split(calls: int) -> list[int]:
    count = max(1, min(_BATCHES, calls))
    return [max(1, (calls + index) // count) for index in range(count)]
