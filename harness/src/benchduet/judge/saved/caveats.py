"""What a reader should know about two saved results before believing their comparison."""

import math
import re

from benchduet.formats.results import Result
from benchduet.judge.saved.drift import ALPHA, Drift
from benchduet.model import Machine

_ARCHITECTURES = {"amd64": "x86_64", "arm64": "aarch64"}


def different_hardware(base: Result, head: Result) -> str | None:
    """A sentence that names both processors, where they are known to differ."""
    old, new = base.side.machine or Machine(), head.side.machine or Machine()
    for before, after in (
        (old.cpu, new.cpu),
        (old.gpu, new.gpu),
        (base.architecture, head.architecture),
    ):
        if before and after and _model(before) != _model(after):
            return f"The base ran on `{before}` and the head on `{after}`, different processors."
    return None


def circumstances(base: Result, head: Result) -> list[str]:
    notices = []
    commit = head.side.commit
    if commit and commit == base.side.commit:
        if base.side.dirty or head.side.dirty:
            notices.append(f"Both are from the same commit, `{commit[:7]}`, with local changes.")
        else:
            notices.append(
                f"Both results are from the same commit, `{commit[:7]}`, so the code does not "
                "differ. Check that the base was measured at the base's commit."
            )
    old, new = base.side.machine or Machine(), head.side.machine or Machine()
    for subject, before, after in (
        ("tool", base.tool, head.tool),
        ("Python version", old.python, new.python),
        ("operating system", old.system, new.system),
        ("number of cores", old.cores, new.cores),
    ):
        if before and after and before != after:
            notices.append(
                f"The {subject} differs, `{before}` on the base and `{after}` on the head, "
                "which can change timings by itself."
            )
    return notices


def strength(drift: Drift, base_runs: int, head_runs: int) -> list[str]:
    """How weak the evidence is."""
    remedy = "`benchduet run` times both sides in turns, and would settle it."
    if drift.run_variance is not None:
        return [
            f"These are saved runs, {base_runs} of the base and {head_runs} of the head. A typical "
            f"benchmark varies by {_percent(math.sqrt(drift.run_variance))} between them. A "
            f"machine that changed speed between the sides looks like a change in code. {remedy}"
        ]
    opening = "Two saved runs are weak evidence: they were taken at different times."
    if drift.spread is None:
        return [
            f"{opening} There are too few benchmarks to measure the machine's drift, so it is "
            f"assumed to be within {_percent(drift.assumed)}. {remedy}"
        ]
    notices = [
        f"{opening} Allowing for the machine's drift, a slowdown under about "
        f"{_percent(drift.bound(ALPHA / drift.rows))} cannot be shown here. {remedy}"
    ]
    if abs(drift.shift) > drift.assumed:
        notices.append(
            f"The benchmarks moved together: the typical one takes {math.exp(drift.shift):.2f} "
            "times as long on the head. A change in the machine's load would do the same."
        )
    return notices


def _model(name: str) -> str:
    """Systems spell one processor with or without its trademarks and its clock speed."""
    name = "".join(re.sub(r"\((?:r|tm)\)|@.*", "", name.lower()).split())
    return _ARCHITECTURES.get(name, name)


def _percent(log_ratio: float) -> str:
    value = 100 * math.expm1(min(log_ratio, 10))
    if value < 0.1:
        return "under 0.1%"
    return f"{value:.0f}%" if value >= 10 else f"{value:.2g}%"
