"""The torch half of a profile: operators with their shapes, and the traffic to a GPU."""

from __future__ import annotations

import re
import sys
import time
from collections import Counter
from collections.abc import Iterable
from typing import Any

from .. import cuda
from ..workload import Prepared
from .figures import Operator

_MARK = "benchduet call"
_OPERATOR = re.compile(r"(?!autograd::|torch::)\w+::\w+$")
_TRAFFIC = {
    "launches": re.compile(r"cu(da)?(Launch(Cooperative)?Kernel|GraphLaunch)"),
    "to_device": re.compile(r"Memcpy HtoD"),
    "to_host": re.compile(r"Memcpy DtoH"),
    "synchronisations": re.compile(r"cu(da)?(Stream|Device|Event|Ctx)Synchronize"),
}
_SHAPES_KEPT = 12
_SECONDS = 0.3


def profile_operators(
    prepared: Prepared, batches: list[int]
) -> tuple[dict[str, Operator], dict[str, list[float]]]:
    """Recording an operator costs many times what a small one does, so batches may be cut."""
    if sum(batches) == 1:
        return _record(prepared, batches)
    began = time.process_time()
    _record(prepared, [1])
    affordable = int(_SECONDS / max(time.process_time() - began, 1e-4))
    if affordable < sum(batches):
        batches = [max(1, affordable // 3)] * min(3, len(batches))
    return _record(prepared, batches)


def _record(
    prepared: Prepared, batches: list[int]
) -> tuple[dict[str, Operator], dict[str, list[float]]]:
    profiler = sys.modules["torch"].autograd.profiler
    options = {"use_device": "cuda"} if cuda.in_use() else {}
    tally = Tally(batches)
    for batch, size in enumerate(batches):
        with profiler.profile(
            record_shapes=True, profile_memory=True, use_kineto=True, **options
        ) as session:
            for _ in range(size):
                with prepared() as call:
                    cuda.synchronise()
                    with profiler.record_function(_MARK):
                        call()
                    cuda.synchronise()
        # The raw events: torch's own summary of them takes far longer than the calls did.
        tally.add(batch, session.kineto_results.events())
    for record in tally.operators.values():
        record.shapes = dict(Counter(record.shapes).most_common(_SHAPES_KEPT))
    return tally.operators, tally.traffic if options else {}


def _span(event: Any) -> tuple[int, int]:
    """Its start and its end in nanoseconds. Before torch 2.4, events count microseconds."""
    if hasattr(event, "start_ns"):
        return event.start_ns(), event.start_ns() + event.duration_ns()
    return 1000 * event.start_us(), 1000 * (event.start_us() + event.duration_us())


class Tally:
    """Counts what happened inside the marked calls, leaving out set-up and our own waits."""

    def __init__(self, batches: list[int]) -> None:
        self.traffic = {name: [0.0] * len(batches) for name in _TRAFFIC}
        self._batches = batches
        self.operators: dict[str, Operator] = {}

    def add(self, batch: int, events: Iterable[Any]) -> None:
        share = 1 / self._batches[batch]
        call_ends = -1
        running: dict[int, tuple[int, Operator]] = {}
        requests = set()
        on_card = []
        spans = ((*_span(event), event) for event in events)
        for start, end, event in sorted(spans, key=lambda each: (each[0], -each[1])):
            name = event.name()
            if name == "[memory]":
                ends, record = running.get(event.start_thread_id(), (-1, None))
                if record and start <= ends:
                    record.bytes[batch] += max(0, event.nbytes()) * share
            elif event.device_type().name != "CPU":
                on_card.append(event)
            elif name == _MARK:
                call_ends = end
            elif start > call_ends:
                continue
            elif _OPERATOR.match(name):
                # Only the outermost: what an operator calls inside is its own business.
                if start >= running.get(event.start_thread_id(), (-1, None))[0]:
                    record = self._count_operator(batch, event, end - start)
                    running[event.start_thread_id()] = (end, record)
            elif name.startswith("cu"):
                requests.add(event.correlation_id())
                self._count_traffic(batch, name)
        # A copy may run after the call has returned, so it is matched to its request.
        for event in on_card:
            if event.correlation_id() in requests:
                self._count_traffic(batch, event.name())

    def _count_operator(self, batch: int, event: Any, nanoseconds: int) -> Operator:
        zeros = ([0.0] * len(self._batches) for _ in range(3))
        record = self.operators.setdefault(event.name(), Operator(*zeros))  # type: ignore[arg-type]
        record.calls[batch] += 1 / self._batches[batch]
        record.total[batch] += nanoseconds / 1e9 / self._batches[batch]
        shapes = ", ".join([str(shape) for shape in event.shapes() if shape][:3])
        record.shapes[shapes] = record.shapes.get(shapes, 0) + 1 / sum(self._batches)
        return record

    def _count_traffic(self, batch: int, name: str) -> None:
        for kind, pattern in _TRAFFIC.items():
            if pattern.match(name):
                self.traffic[kind][batch] += 1 / self._batches[batch]
