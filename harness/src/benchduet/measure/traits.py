"""What a benchmark's trials have shown about how it has to be measured."""

from dataclasses import dataclass

from benchduet.notes import Note, NoteCode


@dataclass(frozen=True, kw_only=True)
class Traits:
    """How a benchmark has to be measured, as its trials have shown."""

    instruments: bool = True
    exact: bool = False
    """Run exactly the rounds that `benchmark.pedantic` asked for."""
    rerun: bool = False
    """Those rounds use up their input, so run the whole test again for more of them."""
    apart: bool = False
    """Set up one side at a time."""
    background: bool = False
    """It works outside its turn, so the side that waits is suspended."""
    alone: bool = False
    """No other lane may run beside it: it waits, uses other cores, or failed in company."""
    fresh: bool = False
    """It failed in a fork, so its workers start afresh."""
    may_share: bool | None = None
    """Both sides' calls may overlap."""
    gc_unfrozen: bool = False
    """The garbage collector sees what was imported."""
    catching: str | None = None
    """What its target raises, as its test expects."""
    one_shots: int = 0
    """Trials in a row whose first call seemed to do all the work."""
    resetting: bool | None = None
    """Each call gets its input afresh. `None` until a trial has shown whether that matters."""
    timed: bool = True
    """Otherwise it gives a number in place of a time."""

    @property
    def notes(self) -> list[Note]:
        """What a reader of its figures should know of these."""
        shown = {
            NoteCode.STATED_ROUNDS: self.exact,
            NoteCode.APART: self.apart,
            NoteCode.BACKGROUND: self.background,
            NoteCode.THAWED: self.gc_unfrozen,
        }
        raises = [NoteCode.RAISES(error=self.catching)] if self.catching else []
        return [*raises, *(code() for code, holds in shown.items() if holds)]
