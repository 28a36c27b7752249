"""Decides where a benchmark's slices run, and which clock counts."""

from dataclasses import dataclass

from benchduet.measure.traits import Traits


@dataclass(frozen=True, kw_only=True)
class Conditions:
    """What the settings and the machine lay down for one trial."""

    pin: bool = True
    threads: int | None = None
    """The limit on libraries' threads. Without one they have what a plain run gives them."""
    on_linux: bool = True
    """Other systems have no affinity, and no clock that all processes are known to share."""
    both_sides: bool = True
    """Otherwise one side is timed by itself."""
    core: int | None = None
    """The slot's own, while other slots run."""


def _keeps_to_one_thread(traits: Traits) -> bool:
    return not (traits.calls.threaded or traits.calls.on_gpu or traits.background)


def counts_cpu_time(traits: Traits, conditions: Conditions) -> bool:
    """Whether time that the calling thread spent pushed aside is left out.

    That is right only if strangers pushed it, and not threads of its own. `pin = false` asks for
    the plain wall clock.
    """
    return conditions.on_linux and conditions.pin and _keeps_to_one_thread(traits)


def is_pinned(traits: Traits, conditions: Conditions) -> bool:
    """Whether both sides run on one core, since two differ in speed from moment to moment.

    A call that uses no other thread's time and never waits gains nothing from more cores. One that
    waits is pinned only if one thread was asked for.
    """
    fits = conditions.threads == 1 or (conditions.threads is None and not traits.calls.waits)
    return fits and counts_cpu_time(traits, conditions)
