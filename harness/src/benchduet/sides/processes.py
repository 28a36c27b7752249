"""Runs a side's commands, and finds and ends the processes that a run started."""

import os
import re
import signal
import subprocess
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import psutil

from benchduet.errors import SideError
from benchduet.sides.budget import Budget

MARKER = "BENCHDUET_RUN"
"""In the environment of all that a run starts, to find a daemon that left its process group."""

# Libraries start these once and keep them; they do no benchmark's work.
_SERVICES = ("resource_tracker", "compile_worker", "torch_shm_manager")
_TAIL_LINES = 15
# Of gcc and clang, nvcc, rustc, CMake, Cython, Go and the linker.
_COMPILER_ERROR = re.compile(
    r"(:\d+|\(\d+\)): (fatal )?(error|ERROR)\b|^\s*error(\[E\d+\]|: (cannot|expected|mismatched))"
    r"|^\s*CMake Error|\.(pyx|pxd|go):\d+:\d+: |undefined reference|ld: cannot find"
)


def tail(output: bytes) -> str:
    lines = [line.rstrip()[:300] for line in output.decode(errors="replace").splitlines()]
    return "\n".join([line for line in lines if line][-_TAIL_LINES:])


def telling_lines(output: bytes) -> str:
    """A compiler's first errors with the lines that show them, else the end of the output."""
    lines = [line.rstrip()[:300] for line in output.decode(errors="replace").splitlines()]
    errors = [number for number, line in enumerate(lines) if _COMPILER_ERROR.search(line)]
    errors = [at for at in errors if not re.match(r"\s*(warning|performance hint)", lines[at])][:3]
    kept = {n for at in errors for n in range(at - 5 * (".pyx:" in lines[at]), at + 3)}
    return "\n".join(line for n, line in enumerate(lines) if n in kept and line) or tail(output)


def signal_group(leader: int, number: signal.Signals) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(leader, number)


def run_command(
    command: str | Sequence[str],
    *,
    cwd: Path,
    env: Mapping[str, str],
    budget: Budget,
    failure: str,
    remedy: str,
) -> None:
    """Runs a build or an install; a string goes to the shell."""
    with tempfile.TemporaryFile() as log:
        process = subprocess.Popen(
            command,
            shell=isinstance(command, str),
            cwd=cwd,
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
        try:
            code = process.wait(budget.timeout())
        except subprocess.TimeoutExpired:
            raise SideError(f"{failure}: --budget ended first. Raise it.") from None
        finally:
            signal_group(process.pid, signal.SIGKILL)
            process.wait()
        if code:
            log.seek(0)
            lines = telling_lines(log.read()).replace(f"{cwd}{os.sep}", "")
            said = f" From its output:\n{lines}" if lines else ""
            raise SideError(f"{failure} with exit code {code}. {remedy}{said}")


def descendants_of(pid: int) -> list[int]:
    """psutil reads every process of the machine for this, so it is asked only if there are any."""
    lists = list(Path(f"/proc/{pid}/task").glob("*/children"))
    with suppress(OSError):
        if lists and not any(file.read_bytes() for file in lists):
            return []
    with suppress(psutil.Error):
        return [child.pid for child in psutil.Process(pid).children(recursive=True)]
    return []


def children_of(pid: int) -> set[psutil.Process]:
    """A worker's live descendants, apart from libraries' standing services."""
    found = set()
    for number in descendants_of(pid):
        with suppress(psutil.Error):
            child = psutil.Process(number)
            line = " ".join(child.cmdline())
            idle_server = "forkserver" in line and child.ppid() == pid
            if line and not idle_server and not any(name in line for name in _SERVICES):
                found.add(child)
    return found


def cpu_seconds(processes: set[psutil.Process]) -> float:
    total = 0.0
    for process in processes:
        with suppress(psutil.Error):
            total += sum(process.cpu_times()[:2])
    return total


def queued_seconds(pids: Iterable[int]) -> float:
    """How long their live threads have been ready to run, with no core free. 0 off Linux."""
    nanoseconds = 0
    for file in (it for pid in pids for it in Path(f"/proc/{pid}/task").glob("*/schedstat")):
        with suppress(OSError):
            nanoseconds += int(file.read_bytes().split()[1])
    return nanoseconds / 1e9


def kill_marked(marker: str, spare: int | None = None) -> None:
    """Kills every process whose `MARKER` starts with this."""
    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            if process.pid != spare and process.environ().get(MARKER, "").startswith(marker):
                process.kill()
