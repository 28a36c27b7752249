"""From both sides' profiles of a finding to the differences that explain it, best first."""

from collections.abc import Iterable, Mapping
from statistics import fmean, median
from typing import Any

from benchduet.compare.clues import Clue, Scale, counts_differ
from benchduet.compare.edits import Edits, Sources
from benchduet.compare.python_clues import PythonClues
from benchduet.compare.torch_clues import compile_clues, cuda_clues, operator_clues
from benchduet.model import Evidence

_MOST = 10
_MOST_OF_A_KIND = 4
_SAME_TIME = 0.02
_FUNCTIONS_FOR_DRIFT = 8


def explain(
    base: Mapping[str, Any],
    head: Mapping[str, Any],
    *,
    ratio: float,
    seconds: float,
    sources: Sources,
) -> tuple[Evidence, ...]:
    """`ratio` is what the paired timing found, and `seconds` the base's time per call."""
    edits = Edits(sources)
    scale = _scale(base.get("functions", {}), head.get("functions", {}), ratio, seconds)
    python = PythonClues(base, head, scale, edits)
    causes = _ranked(python.causes())
    compiled = _ranked(compile_clues(base, head, scale, edits))
    # Operators are timed by a lighter profiler, so they are weighed against the true time.
    plain = Scale(gap=(ratio - 1) * seconds if scale.gap else 0.0, drift=scale.drift)
    operators = _ranked(operator_clues(base, head, plain))
    traffic = _ranked(cuda_clues(base, head, scale))

    touched = _ranked(clue for clue in compiled + causes if clue.evidence.touched)
    untouched = [clue for clue in causes if not clue.evidence.touched]
    breaks = [clue for clue in compiled if clue.weight >= 1]
    # A comment shows three lines, so the best of each kind goes before the second of any.
    leaders = [*breaks[:1], *traffic[:1], *_ranked([*operators[:1], *untouched[:1]])]
    front = 2 if leaders else len(touched)
    ordered = [
        *touched[:front],
        *leaders,
        *touched[front:],
        *_ranked([*compiled, *traffic, *operators, *untouched]),
        *_ranked(python.counts()),
        *filter(None, [python.overall()]),
    ]
    found = list({clue.evidence.text: clue.evidence for clue in ordered}.values())
    return tuple(found[:_MOST]) or (_nothing(python.edited()),)


def _ranked(clues: Iterable[Clue]) -> list[Clue]:
    order = sorted(clues, key=lambda clue: (not clue.evidence.touched, -clue.weight))
    return order[:_MOST_OF_A_KIND]


def _scale(base: Mapping[str, Any], head: Mapping[str, Any], ratio: float, seconds: float) -> Scale:
    """The sides are profiled at different moments, when the machine's speed may differ.

    The functions that ran equally often tell by how much. With few of them, the paired timing
    does: what it does not account for is put down to the machine.
    """
    was, now = (sum(min(each["own"]) for each in side.values()) for side in (base, head))
    ratios = [
        min(head[key]["own"]) / min(record["own"])
        for key, record in base.items()
        if key in head
        and min(record["own"]) > 0
        and min(head[key]["own"]) > 0
        and not counts_differ(record["calls"], head[key]["calls"])
    ]
    if len(ratios) >= _FUNCTIONS_FOR_DRIFT:
        drift = median(ratios)
    else:
        drift = now / was / ratio if was and now else 1.0
    if abs(ratio - 1) < _SAME_TIME:
        return Scale(gap=0.0, drift=drift)
    whole = sum(fmean(each["own"]) for each in base.values()) or seconds
    return Scale(gap=(ratio - 1) * min(whole, was or whole), drift=drift)


def _nothing(edited: list[str]) -> Evidence:
    text = "Nothing stands out in the two profiles."
    if edited:
        names = ", ".join(f"`{name}`" for name in edited[:3])
        more = f" and {len(edited) - 3} more" if len(edited) > 3 else ""
        text += f" Of the functions that it runs, the diff changes {names}{more}."
    return Evidence(text=text, kind="none")
