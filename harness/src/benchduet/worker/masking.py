"""Removes secrets from text. It is here because a worker's variables may differ from the runner's.

A `conftest.py` that loads an `.env` file is the usual cause.
"""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable
from functools import lru_cache
from urllib.parse import quote, quote_plus, unquote

MASK = "***"

_SECRET_NAME = re.compile(
    r"(?i)(token|secret|passw(or)?d|passphrase|credential|(api|access|private)key)s?(?![a-z])"
    r"|(?<![a-z])(auth|authorization|cookie|dsn|jwt|keys?|pass|pat|pw|webhook)(?![a-z])|.pwd$"
)
# Shorter values are switches and numbers, such as USE_AUTH=false or MAX_TOKENS=4096.
_SHORTEST = 6
# The password after a user, or a long user with no password, which is how git takes a token.
_IN_URL = re.compile(r"(?<=://)(?:([^\s/:@]*:)([^\s/]+)|([^\s/:@]{16,}))(?=@)")
# A long message is cut short, by pytest or by us, so one end of a secret may be all that is left.
_SHORTEST_END = 8
_CUT_AFTER = r"(?=\.\.\.|\u2026|`|$)"
_CUT_BEFORE = r"(?:(?<=\.\.\.)|(?<=\u2026))"
_LONGEST_END = 200


def mask(text: str) -> str:
    return masker()(text)


def masker() -> Callable[[str], str]:
    """`mask`, for many texts: it reads the environment once."""
    secrets = _pattern(tuple(os.environ.items()))

    def masked(text: str) -> str:
        text = secrets.sub(MASK, text) if secrets else text
        return _IN_URL.sub(lambda found: (found[1] or "") + MASK, text)

    return masked


def secret_values(variables: Iterable[tuple[str, str]]) -> list[str]:
    """Longest first."""
    values: set[str] = set()
    for name, value in variables:
        values.update(unquote(found[2] or found[3]) for found in _IN_URL.finditer(value))
        # A variable such as SSH_KEY_FILE says where a secret is, and is none itself.
        if _SECRET_NAME.search(name) and not os.path.exists(value):  # noqa: PTH110
            values.update(line.strip() for line in value.splitlines())
    return sorted((it for it in values if len(it) >= _SHORTEST), key=len, reverse=True)


@lru_cache(maxsize=4)
def _pattern(variables: tuple[tuple[str, str], ...]) -> re.Pattern[str] | None:
    secrets = secret_values(variables)
    whole = [re.escape(form) for secret in secrets for form in _spellings(secret)]
    ends = [end for secret in secrets for end in _cut_ends(secret)]
    return re.compile("|".join([*whole, *ends]), re.MULTILINE) if secrets else None


def _spellings(secret: str) -> set[str]:
    """As it is, in a URL, and escaped as in a `repr` or a test's id."""
    raw = os.fsencode(secret)
    return {secret, quote(raw, safe=""), quote_plus(raw), repr(secret)[1:-1], ascii(secret)[1:-1]}


def _cut_ends(secret: str) -> list[str]:
    lengths = range(min(len(secret) - 1, _LONGEST_END), _SHORTEST_END - 1, -1)
    starts = "|".join(re.escape(secret[:length]) for length in lengths)
    ends = "|".join(re.escape(secret[-length:]) for length in lengths)
    return [f"(?:{starts}){_CUT_AFTER}", f"{_CUT_BEFORE}(?:{ends})"] if lengths else []
