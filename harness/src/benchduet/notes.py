"""The notes on a row. Code tells them apart by their `NoteCode`, and only people read the words."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from enum import Enum, unique
from itertools import chain, repeat

from benchduet.model import Row


@dataclass(frozen=True)
class Note:
    code: str
    text: str


@unique
class NoteCode(Enum):
    """A member's name, in lower case, is its code in the JSON report, so it is never renamed."""

    # Why there is no verdict.
    NOT_MEASURED = "The run ended before it was measured. A larger `--budget` would settle it."
    INTERRUPTED = "The run was interrupted before this was decided. Let it finish."
    CUT_SHORT = (
        "There was time for {pairs} of processes, too few to {doubt}. "
        "More would settle it: run it alone with `-k`, or with an ample `--budget`."
    )
    TOO_NOISY = (
        "Its ratio varies by {spread:.1%} from one pair of processes to the next, so {pairs} pairs "
        "could not rule out {doubt}. A quieter machine, a steadier workload or a threshold of "
        "{fitting}% would settle it."
    )
    NO_TIME = "The clock showed no time passing in it. Give each call more work, or a real clock."
    ID_VARIES = "A fresh process did not collect it again under the same id."

    # What to know about its figures.
    DRIFTS = (
        "Unfit to judge: it drifts as it runs{where}. Its last calls are {times:.1f} times {how} "
        "than its first, so its time depends on how long it is measured. Reset its state for each "
        "round, with the `setup` of `benchmark.pedantic`."
    )
    FIRST_CALL_WORKS = (
        "It may be unfit to judge: its first call takes {times:,.0f} times as long as the others, "
        "and only those are timed. If that call does the real work, reset the state in the `setup` "
        "of `benchmark.pedantic`."
    )
    FIRST_CALL_CHANGED = "The head's first call took {times:,g} times the base's."
    FIRST_CALL_UNTIMED = "That call, of {seconds:.2g} s, is not in its time: only later ones are."
    SETUP_CHANGED = "Its {name} is {head}, was {base}. That is paid once, and is not in its time."
    CACHED = (
        "On the {side}, only the first call does the work, and the timed ones repeat it into a "
        "cache. New input would gain less: make it in the `setup` of `benchmark.pedantic`."
    )
    THAWED = (
        "The sides collect garbage differently, so it was measured with no object frozen: each "
        "collection walks all that was imported."
    )
    RAISES = "It raises `{error}` on both sides, and the test expects that. The call is timed."
    SHIFTED = (
        "Its id is numbered by position, and the base's parameters of that number are now another "
        "id's, so the sides did different work. Name them with `ids=`."
    )
    OTHER_PARAMETERS = "Its parameters differ between the sides, so their work may too."
    ISOLATED = (
        "It starts Python with `-I`, `-E` or an environment of its own, so that child may run the "
        "installed project on both sides. Pass `os.environ` on to it."
    )
    BASE_VERSION = "The head's version of it fails on the base, so the base's ran on both sides."
    RARE_COST = "Most calls take as long as before: the {side} has a cost that comes now and then."
    STATED_ROUNDS = "It works only for its stated number of rounds, so each pair ran just those."
    APART = (
        "The two sides cannot be set up at once, so they ran one after the other, which is "
        "noisier. Give it a free port or a temporary path."
    )
    BACKGROUND = (
        "It keeps working between calls, so it was measured in long blocks, one side at a time, "
        "with the other suspended."
    )
    BUSY_CORES = (
        "One side has work for more cores than the other, and other programs held them. "
        "Run it on an idle machine."
    )
    RESTORED = "Its call changes its arguments, so they were put back, untimed, before each call."
    NO_NUMBER = "Its `{name}` was not judged: the {side} {gives}."
    UNSURE_METRIC = (
        "Its `{name}` varies from one process to the next, and the pairs did not settle it. A "
        "higher `threshold` for that metric, or a larger `--budget`, would."
    )
    NO_MEMORY = "Its memory could not be measured: `{error}`."
    NO_TIME_TO_PROFILE = "No time was left in `--budget` to profile it."
    NO_PROFILE = "It could not be profiled: `{error}`."
    PART_OF_PROFILE = "Its profile lacks a part, so the evidence may too: `{error}`."
    ODD_PROFILE = "Its profiles could not be compared: `{error!r}`."

    # Why it was not compared.
    FAILS = "It fails on the {side}: `{error}`."
    FAILS_ON_BOTH = "It fails on the base too."
    SKIPPED = "It is skipped: `{reason}`."
    SKIPPED_ON_BASE = "It is skipped on the base: `{reason}`."
    MODULE_SKIPPED = "Its module is skipped: `{reason}`."
    CANNOT_IMPORT = "The {side} cannot import {which} module: `{error}`."
    NOT_ON_BASE = "The base has no version of it that runs there."
    NOT_CALLED = "The head's version no longer measures anything."
    NEVER_TIMED = "Its test passes, but never lets its call be timed."
    LATER_PAIR = "In a later pair: {note.text}"
    GPU_MEMORY = "It ran out of GPU memory: `{error}`."
    SHARED_CARD = "Both sides share the card, so each has only part of its memory."
    UNAFFECTED = "The change reaches no code that it ran at `{commit:.10}`."

    # The gate.
    ACCEPTANCE_EXPIRED = "The acceptance of `{rule.match}` expired on {rule.until}."
    BEYOND_ACCEPTED = "Its {subject} grew beyond the {rule.up_to:g}% accepted for `{rule.match}`."

    # Saved results.
    UNUSABLE = "The {side}'s `{name}` cannot be judged: {problem}. Run it again."
    NO_STATISTIC = "The {side} has no usable `{metric}`; compare the mean."
    OTHER_PROCESSOR = "Timed on different processors; measure both sides on one."
    FEW_ROUNDS = "A side has under {rounds} rounds, too few to show its noise; run more."
    NOT_RULED_OUT = "Too noisy to rule out a change of {percent:g}%; a paired run would tell."
    WITHIN_NOISE = "Noise can explain this much; a paired run would tell."
    ONE_SLOW_ROUND = (
        "One slow round on the {side} can explain the difference; a paired run would tell whether "
        "it comes back."
    )
    SLOWEST_ROUNDS = "The median round held; the change is in the slowest rounds."

    @property
    def code(self) -> str:
        return self.name.lower()

    def __call__(self, **fields: object) -> Note:
        return Note(self.code, self.value.format(**fields))


def notes_of(row: Row) -> list[Note]:
    """A report from before the codes has empty ones."""
    return list(map(Note, chain(row.note_codes, repeat("")), row.notes))


def with_notes(row: Row, notes: Iterable[Note]) -> Row:
    """The row with these in place of its own, each once."""
    codes = {note.text: note.code for note in notes}
    return replace(row, notes=tuple(codes), note_codes=tuple(codes.values()))
