"""A profile. Its figures are per call of the benchmark; a list has one for each batch of calls."""

from __future__ import annotations

import re
from dataclasses import dataclass, field


@dataclass
class Function:
    calls: list[float]
    own: list[float]
    total: list[float]
    name: str = ""
    file: str | None = None
    line: int | None = None
    project: bool = False
    callees: dict[str, tuple[float, float]] = field(default_factory=dict)
    """By key: the mean count, and the seconds of one call in the quickest batch."""


@dataclass
class Operator:
    calls: list[float]
    total: list[float]
    bytes: list[float]
    shapes: dict[str, float] = field(default_factory=dict)


@dataclass
class Frame:
    file: str
    project: bool
    function: str
    line: int

    @property
    def unresumed(self) -> str:
        """Its function. After a graph break, dynamo runs the rest of one under another name."""
        return re.sub(r"^torch_dynamo_resume_in_(\w+)_at_\d+$", r"\1", self.function)


@dataclass
class GraphBreak:
    reason: str
    stack: list[Frame]


@dataclass
class Compilation:
    frames: int = 0
    breaks: list[GraphBreak] = field(default_factory=list)
    recompilations: int = 0
    guards: list[str] = field(default_factory=list)


@dataclass
class Profile:
    """A part that was not taken is `None`."""

    functions: dict[str, Function]
    peaks: dict[str, int] | None = None
    operators: dict[str, Operator] | None = None
    traffic: dict[str, list[float]] | None = None
    """Launches, copies and waits on a GPU; empty without one."""
    compilation: Compilation = field(default_factory=Compilation)
    incomplete: str | None = None
    """The error that cost it a part."""
