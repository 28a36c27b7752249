"""The ways to measure a call.

`clock` times slices. The others each get calls of their own, once a pair, and their metrics are
judged, shown, gated and stored. A new one is a file with such a function, and a line below.
Those for compiling, leaks and start-up have to follow a benchmark from before its set-up, so
`benchmark_loop.py` calls them itself.
"""

from ..workload import Instrument
from .memory import peak_memory

INSTRUMENTS: list[Instrument] = [
    peak_memory,
]
