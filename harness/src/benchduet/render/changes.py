"""The one place that words a change. A ratio is the head over the base.

A percentage is of the base. A large change is a factor, and the estimate decides that for its
interval too, so that no line has both.
"""

import math
from dataclasses import dataclass

from benchduet.render.units import MISSING, significant, usable

# What rounds to a factor of 2.0.
_DOUBLE = 1.995
_NONE = "0.0%"


@dataclass(frozen=True)
class Wording:
    rise: str
    fall: str
    """Each with `{}` for the amount."""
    factor_below: float
    """A fall to this ratio or less is a factor."""

    def change(self, ratio: float | None) -> str:
        """As in `12% slower` or `down 49%`."""
        if ratio is None or not usable(ratio):
            return MISSING
        return self._worded(ratio, estimate=ratio)

    def span(
        self, ends: tuple[float, float] | None, estimate: float | None = None, worded: bool = True
    ) -> str:
        """As in `9% to 15% slower`. Ends on both sides of no change always keep their words."""
        if ends is None or not all(map(usable, ends)):
            return ""
        low, high = sorted(ends)
        if estimate is None or not usable(estimate):
            estimate = math.sqrt(low * high)
        if low < 1 <= high:
            return f"{self._worded(low, estimate)} to {self._worded(high, estimate)}"
        near_first = (low, high) if low >= 1 else (high, low)
        amounts = " to ".join(dict.fromkeys(self._amount(end, estimate) for end in near_first))
        # Without words, it would be read in the estimate's direction.
        if worded or (low >= 1) != (estimate >= 1):
            return self._direction(low).format(amounts)
        return amounts

    def _worded(self, ratio: float, estimate: float) -> str:
        amount = self._amount(ratio, estimate)
        return amount if amount == _NONE else self._direction(ratio).format(amount)

    def _direction(self, ratio: float) -> str:
        return self.rise if ratio >= 1 else self.fall

    def _amount(self, ratio: float, estimate: float) -> str:
        if not self.factor_below < estimate < _DOUBLE:
            return f"{significant(max(ratio, 1 / ratio), 2)}×"
        percent = abs(ratio - 1) * 100
        if ratio < 1 and round(percent) == 100:
            return "over 99%"
        return f"{percent:.1f}%" if percent < 9.95 else f"{percent:.0f}%"


TIME = Wording("{} slower", "{} faster", factor_below=1 / _DOUBLE)
# "Down 60%" is plainer than "down 2.5×", until whole percents no longer tell falls apart.
NUMBER = Wording("up {}", "down {}", factor_below=0.01)


def ratio_of(base: float, head: float) -> float | None:
    """There is none where either is zero or negative."""
    return head / base if usable(base) and usable(head) else None


def shift(base: float, head: float) -> str:
    """As in `up 12%`, for a number that is no time. Without a ratio it is only `up` or `down`."""
    if ratio := ratio_of(base, head):
        return NUMBER.change(ratio)
    return "up" if head > base else "down"
