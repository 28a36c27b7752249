"""The old name of `child_tracing`, until its importers have moved."""

from .child_tracing import trace_process as follow_process

__all__ = ["follow_process"]
