"""Profiles the findings in a pair of their own, after every verdict is in."""

from collections.abc import Sequence
from dataclasses import replace

from benchduet.compare.evidence import explain
from benchduet.model import Row
from benchduet.runner.case import FINDINGS, Case
from benchduet.runner.pair import ROLES, Pair
from benchduet.runner.progress import Progress
from benchduet.runner.trial import run_trial

_PROFILED_SECONDS = 0.1
_MOST_CALLS = 200
_PERIOD = (
    20  # A whole number of these, so that a cost in every 20th call falls on both sides alike.
)


def _is_finding(row: Row) -> bool:
    return row.verdict in FINDINGS or bool(row.memory and row.memory.verdict in FINDINGS)


def _calls(seconds: float) -> int:
    if seconds * _PERIOD > 5 * _PROFILED_SECONDS:
        return max(1, round(5 * _PROFILED_SECONDS / seconds))
    return min(_MOST_CALLS, _PERIOD * max(1, round(_PROFILED_SECONDS / seconds / _PERIOD)))


def explain_findings(cases: Sequence[Case], pair: Pair, progress: Progress) -> None:
    findings = [(case, row) for case in cases if _is_finding(row := case.row())]

    def sources(path: str) -> tuple[bytes | None, bytes | None]:
        base, head = (pair.sides[role].tree / path for role in ROLES)
        return (
            base.read_bytes() if base.is_file() else None,
            head.read_bytes() if head.is_file() else None,
        )

    running = False
    for index, (case, row) in enumerate(findings):
        assert row.base and row.head and row.ratio
        if pair.budget.left() < case.last_seconds + (0 if running else pair.start_seconds):
            case.notes.append("No time was left in `--budget` to profile it.")
            continue
        progress.step(f"Profiling {row.name} ({index + 1} of {len(findings)})")
        if not running:
            pair.start({each.item.file for each, _ in findings[index:]})
        following = findings[index + 1][0].id if index + 1 < len(findings) else None
        calls = 1 if case.exact else _calls(max(row.base.mean, row.head.mean))
        order = replace(case.order(following, 0), memory=False, profile_calls=calls)
        trial = run_trial(pair, order)
        running = not trial.spoilt
        if len(trial.profiles) < len(ROLES):
            failures = [done["message"] for done in trial.done.values() if "message" in done]
            cause = pair.portable([*trial.errors, *failures, "it did not run"][0])
            case.notes.append(f"It could not be profiled: `{cause}`.")
            continue
        base, head = trial.profiles["base"], trial.profiles["head"]
        try:
            case.evidence = explain(
                base, head, ratio=row.ratio, seconds=row.base.mean, sources=sources
            )
        except Exception as error:  # An odd profile must not cost the verdicts of a long run.
            case.notes.append(f"Its profiles could not be compared: `{error!r}`.")
