"""A curved gain as a table that a control system can hold."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from plantsense.jobs.controller.process import ProcessModel

POINTS = 21  # what a function generator block usually holds


@dataclass(frozen=True)
class Characteriser:
    """Straight pieces from the measurement to a signal that is linear in the valve.

    The signal covers the same range as the measurement.
    """

    measurement: np.ndarray
    output: np.ndarray

    @classmethod
    def of(cls, process: ProcessModel) -> Self:
        """The points are evenly spaced along the curve, so steep and flat parts both get some."""
        fine = np.linspace(*process.covered, 401)
        travel = np.abs(process.steady_valve(fine) - process.steady_valve(fine[:1]))
        output = fine[0] + np.ptp(fine) * travel / travel[-1]
        along = np.linspace(*process.covered, POINTS)
        measurement = np.interp(along, (fine + output) / 2, fine)
        return cls(measurement, np.interp(measurement, fine, output))

    @property
    def steepest(self) -> float:
        """The plant's highest gain over its mean gain."""
        return float(1 / self._slopes.min())

    @property
    def gain_schedule(self) -> np.ndarray:
        """From each point to the next, the factor on a controller gain that suits the steepest."""
        return self._slopes * self.steepest

    @property
    def _slopes(self) -> np.ndarray:
        return np.diff(self.output) / np.diff(self.measurement)
