"""Listens to torch through its legacy profiler.

That starts in under a millisecond, imports nothing and leaves no CUDA tracing behind.
"""

from __future__ import annotations

import hashlib
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ..workload import Prepared


@contextmanager
def torch_events(*, operators: bool = False, memory: bool = False) -> Iterator[list[list[Any]]]:
    """On leaving, the list holds each thread's. It stays empty if torch cannot be listened to."""
    torch: Any = sys.modules.get("torch")
    threads: list[list[Any]] = []
    if not (torch and _start(torch, operators, memory)):
        yield threads
        return
    try:
        yield threads
    finally:
        torch.autograd._enable_record_function(True)
        threads += torch.autograd._disable_profiler_legacy()


def _start(torch: Any, operators: bool, memory: bool) -> bool:
    try:
        autograd, native = torch.autograd, torch._C._profiler
        if autograd._profiler_enabled():
            return False
        record_operators = autograd._enable_record_function
        # In order: shapes, memory, stacks, flops, modules.
        flags = (operators, memory, False, False, False)
        config = native.ProfilerConfig(
            native.ProfilerState.CPU, *flags, native._ExperimentalConfig()
        )
        autograd._enable_profiler_legacy(config)
    except (AttributeError, TypeError, RuntimeError):
        return False
    record_operators(operators)
    return True


def digest_of_operators(prepared: Prepared) -> str | None:
    """Of those that one call runs, with their inputs' shapes, and the threads that torch has."""
    with prepared() as call, torch_events(operators=True) as threads:
        call()
    ran = [(it.name(), it.shapes()) for own in threads for it in own if it.kind() == "push"]
    if not ran:
        return None
    described = repr((sys.modules["torch"].get_num_threads(), sorted(ran)))
    return hashlib.sha256(described.encode()).hexdigest()
