"""A filter that follows a level, and the unmeasured load that is driving it."""

import math
from dataclasses import dataclass

from plantsense.modelfile.codec import stored_form

# The poles turn by this many radians in one slow time constant: a damping of about 0.8, which
# rejects a load sooner than real poles do at the same margin of stability.
TURN = 0.8


@stored_form("observer", version=1)
@dataclass
class Observer:
    level: float = 0.0
    drive: float = 0.0  # where the level is heading

    def coast(self, share: float) -> None:
        self.level += share * (self.drive - self.level)

    def correct(self, level: float, gains: tuple[float, float]) -> None:
        surprise = level - self.level
        self.level += gains[0] * surprise
        self.drive += gains[1] * surprise


def observer_gains(fast: float, slow: float, share: float) -> tuple[float, float]:
    """For time constants in rows, on a level that goes `share` of its way in each."""
    first, second = min(math.exp(-1 / fast), 1 - share), math.exp(-1 / slow)
    turning = 2 * math.sqrt(first * second) * (1 - math.cos(TURN / max(slow, 1)))
    return 1 - first * second / (1 - share), ((1 - first) * (1 - second) + turning) / share


def share_of(lag: float) -> float:
    """How much of the way to its drive a level goes in one row; never quite all."""
    return min(-math.expm1(-1 / lag), 1 - 1e-9)
