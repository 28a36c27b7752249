"""Prints users' text without secrets, and so that no terminal or CI takes it for a command."""

import os
import re
import secrets
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from benchduet.errors import BenchduetError
from benchduet.worker.masking import mask

INTERRUPTED = 130
_LOG_WIDTH = 120
_CLEAR_LINE = "\r\x1b[K"
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


@contextmanager
def commands_stopped(text: str) -> Iterator[None]:
    """In Actions, suspends workflow commands while text that might hold one is printed."""
    risky = "##[" in text or re.search(r"(?:^|[\r\n])\s*::", text)
    if not (risky and os.environ.get("GITHUB_ACTIONS")):
        yield
        return
    token = secrets.token_hex(16)
    print(f"::stop-commands::{token}", file=sys.stderr, flush=True)
    try:
        yield
    finally:
        sys.stdout.flush()
        print(f"::{token}::", file=sys.stderr, flush=True)


def _loggable(text: str) -> str:
    """All that goes to standard error passes here. Secrets go first, while they are whole."""
    return _CONTROL.sub("\N{REPLACEMENT CHARACTER}", mask(text))


def say_in_place(text: str) -> None:
    """Replaces the terminal's current line."""
    line = "".join(filter(str.isprintable, _loggable(text)))
    width = shutil.get_terminal_size().columns - 1
    with suppress(OSError):  # The terminal has hung up.
        print(_CLEAR_LINE + line[:width], end="", file=sys.stderr, flush=True)


def say(text: str) -> None:
    """Writes a line to standard error."""
    text = _loggable(text)
    # With the terminal gone or the disk full, there is still a run to finish and clean up after.
    with suppress(OSError), commands_stopped(text):
        print(text, file=sys.stderr, flush=True)


def show(text: str, file: Path | None = None) -> None:
    """To the file, else to standard output; in UTF-8 whatever the locale."""
    if file:
        try:
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(text.encode(errors="replace"))
            return
        except OSError as error:
            show(text)
            raise BenchduetError(
                f"--output {file}: {error.strerror}. The text is on standard output instead."
            ) from error
    try:
        with commands_stopped(text):
            sys.stdout.flush()
            sys.stdout.buffer.write(text.encode(errors="replace"))
            sys.stdout.flush()
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        # A reader that has had enough, as `head` has, changes no exit code.
        if not isinstance(error, BrokenPipeError):
            raise BenchduetError(f"Cannot write to standard output: {error.strerror}.") from error
        say("benchduet: Standard output was closed before all was written.")


def width_for(file: Path | None) -> int:
    return _LOG_WIDTH if file else shutil.get_terminal_size((_LOG_WIDTH, 24)).columns


def wants_colour(file: Path | None) -> bool:
    capable = sys.stdout.isatty() and os.environ.get("TERM") != "dumb"
    forced = os.environ.get("FORCE_COLOR", "") not in ("", "0")
    return (capable or forced) and not (file or os.environ.get("NO_COLOR"))
