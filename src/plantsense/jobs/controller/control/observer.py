"""A state observer for the linear response, and for the unmeasured load that forces it."""

import math
from dataclasses import dataclass


@dataclass
class DisturbanceObserver:
    response: float
    forcing: float  # where the response will settle

    def predict(self, fraction: float) -> None:
        self.response += fraction * (self.forcing - self.response)

    def correct(self, response: float, on_response: float, on_forcing: float) -> None:
        innovation = response - self.response
        self.response += on_response * innovation
        self.forcing += on_forcing * innovation


def observer_gains(fast: float, slow: float, fraction: float, angle: float) -> tuple[float, float]:
    """Pole placement for two time constants in rows, on a lag with this `step_fraction`."""
    first, second = min(math.exp(-1 / fast), 1 - fraction), math.exp(-1 / slow)
    rotation = 2 * math.sqrt(first * second) * (1 - math.cos(angle / max(slow, 1)))
    return 1 - first * second / (1 - fraction), ((1 - first) * (1 - second) + rotation) / fraction


def step_fraction(lag_rows: float) -> float:
    """The part of a step that a first-order lag completes in one row. It is always below 1."""
    return min(-math.expm1(-1 / lag_rows), 1 - 1e-9)
