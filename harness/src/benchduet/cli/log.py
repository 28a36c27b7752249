"""Prints users' text so that neither a terminal nor GitHub Actions takes it for a command."""

import os
import re
import secrets
import sys
from collections.abc import Iterator
from contextlib import contextmanager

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


def say(text: str) -> None:
    """Writes a line to standard error."""
    text = _CONTROL.sub("\N{REPLACEMENT CHARACTER}", text)
    with commands_stopped(text):
        print(text, file=sys.stderr, flush=True)
