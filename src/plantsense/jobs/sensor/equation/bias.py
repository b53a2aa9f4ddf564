"""The bias update of an equation: a level that stays, plus a recent part that fades.

This is the steady-state Kalman filter for errors that are a random walk plus an autoregression.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from plantsense.numerics.compiled import compiled
from plantsense.times import NEVER


class Bias(NamedTuple):
    level: float
    recent: float = 0.0
    time: int = NEVER  # of the row of the latest sample, in microseconds
    set_aside: float = 0.0  # the error of the last result if it was not used, or else zero


@dataclass(frozen=True)
class BiasRule:
    level_gain: float
    recent_gain: float
    fade_time: float  # of the recent part, in microseconds
    error_limit: float = math.inf

    def at(self, bias: Bias, times: np.ndarray) -> np.ndarray:
        return bias.level + bias.recent * np.exp(-np.maximum(times - bias.time, 0) / self.fade_time)

    def updated(self, bias: Bias, time: int, residual: float) -> Bias:
        """`residual` is a result less the formula's value at its row, which was at `time`.

        A result beyond the limit is set aside. A second on the same side moves the level.
        """
        recent = bias.recent * math.exp(-max(time - bias.time, 0) / self.fade_time)
        error, time = residual - bias.level - recent, max(time, bias.time)
        if abs(error) <= self.error_limit:
            level = bias.level + self.level_gain * error
            return Bias(level, recent + self.recent_gain * error, time)
        if error * bias.set_aside > 0:
            return Bias(bias.level + error, recent, time)
        return Bias(bias.level, recent, time, error)

    def errors(self, residuals: np.ndarray, times: np.ndarray, known: np.ndarray) -> np.ndarray:
        """What the update leaves of each column, without the limit, starting from no bias.

        `known` is the number of earlier results that each one may be corrected by.
        """
        gains = self.level_gain, self.recent_gain
        return _errors(np.ascontiguousarray(residuals), times / self.fade_time, known, *gains)


@compiled
def _errors(
    residuals: np.ndarray,
    times: np.ndarray,
    known: np.ndarray,
    level_gain: float,
    recent_gain: float,
) -> np.ndarray:
    count, columns = residuals.shape
    levels, recents = np.zeros((count + 1, columns)), np.zeros((count + 1, columns))
    errors = np.empty((count, columns))
    for row in range(count):
        last = known[row]
        fade = math.exp(times[max(row - 1, 0)] - times[row])
        fade_known = math.exp(times[max(last - 1, 0)] - times[row])
        for k in range(columns):
            errors[row, k] = residuals[row, k] - levels[last, k] - fade_known * recents[last, k]
            innovation = residuals[row, k] - levels[row, k] - fade * recents[row, k]
            levels[row + 1, k] = levels[row, k] + level_gain * innovation
            recents[row + 1, k] = fade * recents[row, k] + recent_gain * innovation
    return errors
