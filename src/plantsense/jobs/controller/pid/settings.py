"""The settings of a PID in the standard form."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class PidSettings:
    """gain (1 + 1 / (integral s) + derivative s) / (filter s + 1), in the tags' own units.

    The gain has the sign of the plant's. The proportional term sees the set point multiplied by
    `setpoint_weight`, and the derivative term does not see it.
    """

    gain: float
    integral_s: float
    derivative_s: float = 0.0
    filter_s: float = 0.0
    setpoint_weight: float = 1.0

    def at(self, s: np.ndarray) -> np.ndarray:
        """From the measurement to the valve, without the minus sign of the feedback."""
        action = 1 + 1 / self.integral_s / s + self.derivative_s * s
        return self.gain * action / (self.filter_s * s + 1)

    def from_setpoint(self, s: np.ndarray) -> np.ndarray:
        return self.gain * (self.setpoint_weight + 1 / self.integral_s / s)
