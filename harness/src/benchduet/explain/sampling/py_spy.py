"""One run of py-spy on a worker, and the stacks that it saw."""

import os
import re
import shutil
import signal
import subprocess
import sys
import sysconfig
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import msgspec

PROGRAM = "BENCHDUET_PY_SPY"
"""Names the py-spy to use. Empty, it switches sampling off."""

# How long py-spy may take to write its file, once it is interrupted.
_SECONDS_TO_WRITE = 2.0
_REFUSED = re.compile(r"(?i)permission denied|not permitted|EPERM|requires root")


class NotSampled(Exception):
    """Its text is a sentence that says why."""


class SampledFrame(msgspec.Struct, frozen=True):
    """A frame. The line is a Python function's first, or the one that native code had reached."""

    name: str
    file: str | None = None
    line: int | None = None


@dataclass(frozen=True)
class ThreadSamples:
    """One thread's stacks in the order of time, each from its outermost frame."""

    pid: int
    stacks: list[tuple[SampledFrame, ...]]


class _Thread(msgspec.Struct):
    name: str
    samples: list[list[int]]


class _Speedscope(msgspec.Struct):
    profiles: list[_Thread]
    shared: dict[str, list[SampledFrame]]


def find_py_spy() -> str:
    name = os.environ.get(PROGRAM, "py-spy")
    if not name:
        raise NotSampled(f"Sampling is switched off, since `{PROGRAM}` is empty.")
    # Installed as a tool, our dependencies' programs are not on the path.
    folders = os.pathsep.join([sysconfig.get_path("scripts"), *os.get_exec_path()])
    if program := shutil.which(name, path=folders):
        return program
    raise NotSampled(f"The sampler, `{Path(name).name}`, was not found.")


class PySpy:
    def __init__(self, pid: int, rate: int, output: Path, env: dict[str, str]) -> None:
        self._output = output
        self._log = output.with_suffix(".log")
        output.unlink(missing_ok=True)
        command = [find_py_spy(), "record", f"--pid={pid}", f"--rate={rate}", f"--output={output}"]
        command += ["--subprocesses", "--idle", "--function", "--full-filenames"]
        if sys.platform == "linux":  # On macOS, py-spy exits on this flag.
            command.append("--native")
        try:
            with self._log.open("wb") as log:
                self._process = subprocess.Popen(
                    [*command, "--format=speedscope"],
                    env={**os.environ, **env, "RUST_BACKTRACE": "0"},
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    start_new_session=True,
                )
        except OSError as error:
            raise NotSampled(f"py-spy could not be started: {error.strerror}.") from error

    def has_attached(self) -> bool:
        if self._process.poll() is not None:
            raise self._failure()
        return b"Sampling process" in self._log.read_bytes()

    def interrupt(self) -> None:
        """It then writes what it has seen."""
        self._process.send_signal(signal.SIGINT)

    def kill(self) -> None:
        self._process.kill()
        self._process.wait()

    def threads(self) -> list[ThreadSamples]:
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(_SECONDS_TO_WRITE)
        try:
            found = msgspec.json.decode(self._output.read_bytes(), type=_Speedscope)
        except (OSError, ValueError, msgspec.DecodeError):
            raise self._failure() from None
        frames = found.shared["frames"]
        return [
            # A frame with no file stands for a process.
            ThreadSamples(
                int(pid[1]), [tuple(frames[i] for i in s if frames[i].file) for s in it.samples]
            )
            for it in found.profiles
            if (pid := re.match(r"Process (\d+)", it.name))
        ]

    def _failure(self) -> NotSampled:
        said = self._log.read_text(errors="replace")
        if _REFUSED.search(said):
            return NotSampled(
                "This machine does not permit sampling. It needs `ptrace`: in a container, add "
                "`--cap-add SYS_PTRACE`; on macOS, run as root."
            )
        lines = [line for line in said.splitlines() if line.strip() and "py-spy>" not in line]
        cause = lines[0].removeprefix("Error: ").replace("`", "'")[:200] if lines else "no answer"
        return NotSampled(f"py-spy could not sample it: `{cause}`.")
