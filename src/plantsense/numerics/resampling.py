"""Rows at any rate onto a grid, each row standing for the interval that ends at its stamp."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from plantsense.numerics.compiled import compiled
from plantsense.times import NEVER

BREAK = -1


class Resampled(NamedTuple):
    steps: np.ndarray  # of the grid that each row closes; BREAK for a row after a gap, closing one
    means: np.ndarray  # for each row that closes any
    one_each: bool  # whether every row closed exactly one


@dataclass
class Resampler:
    """The times of the last row and of the last step, and each tag's mean since that step."""

    last_row: int
    last_step: int
    means: np.ndarray
    weights: np.ndarray

    @classmethod
    def start(cls, tags: int) -> Self:
        return cls(NEVER, NEVER, np.zeros(tags), np.zeros(tags))

    def run(self, times: np.ndarray, values: np.ndarray, period: int, gap: int) -> Resampled:
        """Average faster rows by time, and count the grid steps that each row closes."""
        steps, means, one_each, self.last_row, self.last_step = _resample(
            times, values, period, gap, self.last_row, self.last_step, self.means, self.weights
        )
        return Resampled(steps, means, one_each)


@compiled
def _resample(
    times: np.ndarray,
    values: np.ndarray,
    period: int,
    gap: int,
    last_row: int,
    last_step: int,
    running: np.ndarray,
    weights: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, bool, int, int]:
    steps, means = np.zeros(len(times), np.int64), np.empty(values.shape)
    closed, one_each = 0, True
    for row in range(len(times)):
        now = times[row]
        span = min(now - last_row, period)
        if now - last_row > gap:
            steps[row], last_step = BREAK, now
            running[:] = 0.0
            weights[:] = 0.0
        else:
            # Half a row of slack, so that a jittering clock neither skips nor doubles a step.
            steps[row] = max((now - last_step + (span - 1) // 2) // period, 0)
            # Rows at about the grid's own rate set its phase; faster rows follow it.
            own_rate = steps[row] > 0 and 4 * span > 3 * period
            last_step = now if own_rate else last_step + steps[row] * period
        last_row, one_each = now, one_each and steps[row] == 1
        for tag in range(values.shape[1]):
            if np.isfinite(values[row, tag]):
                # A running mean, which leaves a lone or constant reading exactly as it is.
                weights[tag] += span
                running[tag] += (values[row, tag] - running[tag]) * (span / weights[tag])
            if steps[row]:
                means[closed, tag] = running[tag] if weights[tag] else np.nan
                running[tag] = weights[tag] = 0.0
        closed += steps[row] != 0
    return steps, means[:closed], one_each, last_row, last_step
