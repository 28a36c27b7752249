"""Joins both sides' stacks into the one tree that a report waits."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from benchduet.explain.stacks import Stacks
from benchduet.model import Flame, Routine

# These bound the size of a report, which holds a graph for each cause.
_MOST_FRAMES = 500
_DEEPEST = 200


@dataclass
class _Node:
    seconds: list[float] = field(default_factory=lambda: [0.0, 0.0])
    """On the base and the head, with what it calls."""
    callees: dict[Routine, "_Node"] = field(default_factory=lambda: defaultdict(_Node))

    def widths(self) -> Iterator[float]:
        for callee in self.callees.values():
            yield max(callee.seconds)
            yield from callee.widths()


def flame_of(
    base: Stacks, head: Stacks, samples: tuple[int, int] | None = None, notes: Sequence[str] = ()
) -> Flame | None:
    """Of aligned stacks. The narrowest frames are left in their callers' own time."""
    root = _Node()
    for side, stacks in enumerate((base, head)):
        for stack, seconds in stacks.items():
            node = root
            for routine in stack[:_DEEPEST]:
                node = node.callees[routine]
                node.seconds[side] += seconds
    too_narrow = max(sorted(root.widths(), reverse=True)[_MOST_FRAMES:], default=0.0)
    routines: dict[Routine, int] = {}
    frames: list[tuple[int, int, float, float]] = []

    def wide(node: _Node) -> list[tuple[Routine, _Node]]:
        kept = [pair for pair in node.callees.items() if max(pair[1].seconds) > too_narrow]
        return sorted(kept, key=lambda pair: -max(pair[1].seconds))

    def write(above: _Node, depth: int) -> None:
        for routine, node in wide(above):
            was, now = (
                _rounded(node.seconds[side] - sum(it.seconds[side] for _, it in wide(node)))
                for side in (0, 1)
            )
            frames.append((depth, routines.setdefault(routine, len(routines)), was, now))
            write(node, depth + 1)

    write(root, 0)
    if not frames:
        return None
    return Flame(
        routines=tuple(routines), frames=tuple(frames), samples=samples, notes=tuple(notes)
    )


def _rounded(seconds: float) -> float:
    return float(f"{seconds:.4g}") if seconds > 1e-13 else 0.0
