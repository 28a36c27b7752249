"""From both sides' profiles of a finding to the differences that explain it, best first."""

from collections.abc import Iterable, Mapping
from statistics import median

from benchduet.diff.changes import Diff
from benchduet.explain.deltas import MOST_EVIDENCE, ProfileDelta, Scale, counts_differ
from benchduet.explain.python_deltas import PythonDeltas, profiled_seconds
from benchduet.explain.torch_deltas import compile_deltas, cuda_deltas, operator_deltas
from benchduet.model import Evidence
from benchduet.worker.profiling.figures import Function, Operator, Profile

_Records = Mapping[str, Function | Operator]
_MOST_OF_A_KIND = 4
# A ratio this near to 1 gives no direction in which to look.
_SAME_TIME = 0.02
# The median of fewer functions could be the change itself, and not the machine's drift.
_ENOUGH_FOR_DRIFT = 8


def explain(
    base: Profile, head: Profile, diff: Diff, *, ratio: float, seconds: float, moved: bool = True
) -> tuple[Evidence, ...]:
    """`ratio` is what the paired timing found, and `seconds` the base's time per call.

    `moved` is false for a finding in memory or a metric alone.
    """
    if not base.functions or not head.functions:
        return ()
    scale = _python_scale(base, head, ratio, seconds)
    python = PythonDeltas(base, head, scale, diff)
    causes = _ranked(python.causes())
    compiled = _ranked(compile_deltas(base.compilation, head.compilation, scale, diff))
    operators = _ranked(
        operator_deltas(base, head, _operator_scale(base, head, ratio, seconds, scale))
    )
    traffic = _ranked(cuda_deltas(base, head, scale))

    touched = _ranked(delta for delta in compiled + causes if delta.evidence.touched)
    if moved and not touched:
        touched = list(filter(None, [python.edited_path()]))
    untouched = [delta for delta in causes if not delta.evidence.touched]
    breaks = [delta for delta in compiled if delta.weight >= 1]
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
    found = list({delta.evidence.text: delta.evidence for delta in ordered}.values())
    return tuple(found[:MOST_EVIDENCE] or [python.no_cause(time_moved=moved)])


def _ranked(deltas: Iterable[ProfileDelta]) -> list[ProfileDelta]:
    order = sorted(deltas, key=lambda delta: (not delta.evidence.touched, -delta.weight))
    return order[:_MOST_OF_A_KIND]


def _change(ratio: float) -> float:
    return ratio - 1 if abs(ratio - 1) >= _SAME_TIME else 0.0


def _python_scale(base: Profile, head: Profile, ratio: float, seconds: float) -> Scale:
    was, now = profiled_seconds(base), profiled_seconds(head)
    drift = _drift(base.functions, head.functions, "own")
    return Scale(
        gap=_change(ratio) * was,
        # With few functions, what the paired ratio leaves over is put down to the machine.
        drift=drift or now / was / ratio,
        drift_is_known=drift is not None,
        to_row=(seconds / was, seconds * ratio / now),
    )


def _operator_scale(
    base: Profile, head: Profile, ratio: float, seconds: float, python: Scale
) -> Scale:
    """Operators have a lighter profiler, run later, so they are compared with the true time."""
    drift = _drift(base.operators or {}, head.operators or {}, "total")

    def to_row(profile: Profile, mean: float) -> float:
        """They are only a part of the call, so they are scaled only where they would exceed it."""
        total = sum(min(each.total) for each in (profile.operators or {}).values())
        return mean / max(mean, total)

    return Scale(
        gap=_change(ratio) * seconds,
        drift=drift or python.drift,
        drift_is_known=drift is not None,
        to_row=(to_row(base, seconds), to_row(head, seconds * ratio)),
    )


def _drift(base: _Records, head: _Records, time: str) -> float | None:
    """How the machine's speed changed between the two profiles, by what ran equally often."""
    ratios = []
    for key in base.keys() & head.keys():
        was, now = (min(getattr(side[key], time)) for side in (base, head))
        if was and now and not counts_differ(base[key].calls, head[key].calls):
            ratios.append(now / was)
    return median(ratios) if len(ratios) >= _ENOUGH_FOR_DRIFT else None
