"""What a benchmark's trials have shown about it. Others decide what follows from that."""

from dataclasses import dataclass

from benchduet.model import RunConditions
from benchduet.notes import Note, NoteCode

PARALLEL = 1.2
"""Work that keeps more cores busy than this runs in parallel."""


@dataclass(frozen=True, kw_only=True)
class Calls:
    """How its calls behaved in one trial. Every trial finds this out anew."""

    on_gpu: bool = False
    own_clock: bool = False
    """The suite says how long they take."""
    stated_rounds: int = 0
    """What `benchmark.pedantic` asks for on both sides, if it does."""
    threaded: bool = False
    """They work in other threads or processes too."""
    native_threads: bool = False
    """Those are not Python's and not live children, but such as OpenMP's, which spin when idle."""
    waits: bool = False
    """They sleep or block, perhaps on a pool that would be smaller on one core."""
    starved: bool = False
    """One side has work for more cores than the other, and other programs kept those from it."""
    seconds: float = 0
    """Of one round on the quicker side. It is 0 where a slice holds several."""
    loads: tuple[float, ...] = ()
    """How many cores that round kept busy, on each side."""


@dataclass(frozen=True, kw_only=True)
class Traits:
    calls: Calls = Calls()
    conditions: RunConditions | None = None
    """How it was last timed."""
    timed: bool = True
    """Otherwise it gives a number in place of a time."""
    instruments: bool = True
    """The instruments are wanted, and have not failed on it."""
    exact: bool = False
    """It works only for the rounds that `benchmark.pedantic` states."""
    uses_up_input: bool = False
    """Those rounds use up their input, so more of them take another run of its test."""
    one_shots: int = 0
    """Trials in a row whose first call seemed to do all the work."""
    changes_input: bool | None = None
    """A call leaves other work for the next. `None` until a trial has looked."""
    clashes: bool = False
    """It failed while both sides were set up, as over a port or a lock."""
    background: bool = False
    """It goes on working between its calls."""
    alone: bool = False
    """It is unfit to run beside other slots: it waits, uses other cores, or has failed."""
    fresh: bool = False
    """It failed in a fork."""
    may_share: bool | None = None
    """Its calls do not spin on the clock, so the sides' may overlap. `None` until that matters."""
    collects_differently: bool = False
    """One side runs full garbage collections far more often than the other."""
    torch: bool = False
    """Its worker has loaded torch, whose threads can be limited."""
    limited: bool = False
    """It was last timed with one of those."""
    gains_alike: bool = False
    """Its sides have shown that they gain alike from more of them, or nothing."""
    same_operators: bool | None = None
    """With all threads, its sides have torch do the same work. `None` until a trial has looked."""
    enough_calls: bool = False
    """One process has made as many calls as a plain run would."""
    rare_cost: bool = False
    """Calls beyond a usual pair's held slow ones, enough to move its mean."""
    raises: str | None = None
    """What its target raises on both sides, as its test expects."""

    @property
    def ran_as_plain(self) -> bool:
        """Its ratio holds for as many cores, threads and calls as a plain run has."""
        has_threads = self.gains_alike or not self.limited
        return self.enough_calls and has_threads and not self.calls.starved

    @property
    def parallel(self) -> bool:
        """A side kept several cores busy."""
        cores = self.conditions.cores if self.conditions else None
        return max(cores or (0,)) > PARALLEL

    @property
    def notes(self) -> list[Note]:
        """What a reader of its figures should know of these."""
        shown = {
            NoteCode.STATED_ROUNDS: self.exact,
            NoteCode.APART: self.clashes,
            NoteCode.BACKGROUND: self.background,
            NoteCode.BUSY_CORES: self.calls.starved,
            NoteCode.THAWED: self.collects_differently,
        }
        raises = [NoteCode.RAISES(error=self.raises)] if self.raises else []
        return [*raises, *(code() for code, holds in shown.items() if holds)]
