"""Small workloads that every peer can run. peers.py copies this file into a git repository.

A call does 10 equal pieces of work, so a head that does 11 is 10% slower.
"""

import hashlib
import heapq
import json
import random
import re
import zlib
from collections import Counter
from fractions import Fraction

UNITS = {}  # A head that is slower on purpose lists its benchmarks here.

_random = random.Random(0)
_NUMBERS = [_random.random() for _ in range(2000)]
_WORDS = ["".join(_random.choices("abcdefgh", k=_random.randint(2, 6))) for _ in range(1500)]
_TEXT = " ".join(_WORDS)
_RECORDS = [{"id": i, "word": word, "at": _NUMBERS[i]} for i, word in enumerate(_WORDS[:100])]
_JSON = json.dumps(_RECORDS)


def _fibonacci(n):
    return n if n < 2 else _fibonacci(n - 1) + _fibonacci(n - 2)


PIECES = {
    "arithmetic": lambda: sum(i * i % 7 for i in range(300)),
    "recursion": lambda: _fibonacci(15),
    "sort": lambda: sorted(_NUMBERS),
    "heap": lambda: heapq.nsmallest(50, _NUMBERS),
    "count": lambda: Counter(_WORDS),
    "regex": lambda: re.findall(r"\b[a-d]\w*h\b", _TEXT),
    "json_dump": lambda: json.dumps(_RECORDS),
    "json_load": lambda: json.loads(_JSON),
    "compress": lambda: zlib.compress(_TEXT.encode()),
    "digest": lambda: hashlib.sha256(_TEXT.encode()).digest(),
    "fractions": lambda: sum(Fraction(1, i) for i in range(1, 60)),
    "allocate": lambda: [{"at": [number]} for number in _NUMBERS],
}


def run(name):
    piece = PIECES[name]
    for _ in range(UNITS.get(name, 10)):
        piece()
