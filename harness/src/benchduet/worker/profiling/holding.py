"""The old name of `sampler_wait`, until its importers have moved."""

from .sampler_wait import await_sampler

__all__ = ["await_sampler"]
