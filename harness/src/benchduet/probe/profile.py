"""One side's profile of a benchmark, taken apart from its timing."""

from __future__ import annotations

import sys
from typing import Any

from .compiling import compilations
from .functions import peaks_by_function, profile_functions
from .memory import Prepared
from .operators import profile_operators
from .places import remember_root

_BATCHES = 4
_MOST_OPERATOR_CALLS = 20


def profile_calls(prepared: Prepared, calls: int, root: str) -> dict[str, Any]:
    """Each profiler has calls of its own, so that none measures another's work.

    The calls come in batches, whose spread tells a difference between the sides from noise.
    """
    remember_root(root)
    profile: dict[str, Any] = {"functions": profile_functions(prepared, _split(calls), root)}
    try:
        if "torch" in sys.modules:
            profile.update(profile_operators(prepared, _split(min(calls, _MOST_OPERATOR_CALLS))))
        # Dynamo would take the tracer for code to compile.
        if not _ran_compiled(profile["functions"]):
            profile["peaks"] = peaks_by_function(prepared, root)
    except Exception as error:
        # Another profiler may be running, or the target may be used up. The rest still stands.
        profile["incomplete"] = type(error).__name__
    return profile


def _ran_compiled(functions: dict[str, Any]) -> bool:
    return compilations() > 0 and any(key.startswith("torch/_dynamo/") for key in functions)


def _split(calls: int) -> list[int]:
    count = max(1, min(_BATCHES, calls))
    return [max(1, (calls + index) // count) for index in range(count)]
