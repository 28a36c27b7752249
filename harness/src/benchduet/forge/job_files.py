"""The files through which a step speaks to Actions: its outputs and the job summary."""

import os
import secrets
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from benchduet.errors import BenchduetError
from benchduet.judge.gate import has_worsened
from benchduet.judge.merge import joint_status
from benchduet.model import Report, Verdict

SUMMARY_BYTES = 1 << 20


def _append(variable: str, text: str) -> None:
    if not (name := os.environ.get(variable)):
        return
    try:
        with Path(name).open("a", encoding="utf-8", errors="replace", newline="\n") as file:
            file.write(text)
    except OSError as error:
        raise BenchduetError(
            f"{variable}: cannot write {name}: {error.strerror}. Outside Actions, unset it."
        ) from error


def write_outputs(outputs: Mapping[str, object]) -> None:
    for name, value in outputs.items():
        text = str(value)
        if "\n" in text or "\r" in text:
            end = secrets.token_hex(16)
            _append("GITHUB_OUTPUT", f"{name}<<{end}\n{text}\n{end}\n")
        else:
            _append("GITHUB_OUTPUT", f"{name}={text}\n")


def write_summary(render: Callable[[int | None], str]) -> None:
    """Appends `render(limit)`: whole if it fits, since GitHub drops a summary that is too big."""
    if not (name := os.environ.get("GITHUB_STEP_SUMMARY")):
        return
    room = SUMMARY_BYTES - (Path(name).stat().st_size if Path(name).is_file() else 0) - 2
    text = render(None)
    if len(text.encode(errors="replace")) > room:
        text = render(max(room, 0))
    if text:
        _append("GITHUB_STEP_SUMMARY", f"{text}\n\n")


def tally(reports: Sequence[Report], *, combined: bool = False) -> dict[str, object]:
    """The worst status, and the counts over all the reports."""
    rows = [row for report in reports for row in report.benchmarks]
    counted = (Verdict.IMPROVED, Verdict.FAILED, Verdict.INCONCLUSIVE)
    return {
        "status": joint_status(reports, both_devices=combined).value,
        "total": len(rows),
        "worsened": sum(
            has_worsened(row, startup=it.startup_gate) for it in reports for row in it.benchmarks
        ),
        **{verdict.value: sum(row.verdict is verdict for row in rows) for verdict in counted},
    }
