"""Rows at any rate as a model's steps. A row stands for the interval that ends at its stamp."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from plantsense.numerics.compiled import compiled
from plantsense.times import NEVER

BREAK = -1
OWN_RATE = 0.75  # of the period: rows further apart than this are not averaged


@dataclass(frozen=True)
class UnevenRows:
    """A model that learned from uneven rows takes each row as one step. Times are microseconds."""

    fastest: int  # but rows are averaged while their running mean interval is below this
    longest: int  # and a longer interval means that rows are missing
    smoothing: float = 0.1  # the weight of the latest interval in that running mean


_EVEN = UnevenRows(0, 0)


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
    mean_interval: float = 0.0  # between uneven rows

    @classmethod
    def start(cls, tags: int) -> Self:
        return cls(NEVER, NEVER, np.zeros(tags), np.zeros(tags))

    def run(
        self,
        times: np.ndarray,
        values: np.ndarray,
        period: int,
        gap: int,
        uneven: UnevenRows | None,
    ) -> Resampled:
        """Average faster rows by time, and count the steps that each row closes."""
        rule = uneven or _EVEN
        limits = period, gap, rule.fastest, rule.longest, rule.smoothing
        clock = self.last_row, self.last_step, self.mean_interval
        resampled, clock = _resample(times, values, *limits, *clock, self.means, self.weights)
        self.last_row, self.last_step, self.mean_interval = clock
        return Resampled(*resampled)


@compiled
def _resample(
    times: np.ndarray,
    values: np.ndarray,
    period: int,
    gap: int,
    fastest: int,
    longest: int,
    smoothing: float,
    last_row: int,
    last_step: int,
    mean_interval: float,
    running: np.ndarray,
    weights: np.ndarray,
) -> tuple[tuple[np.ndarray, np.ndarray, bool], tuple[int, int, float]]:
    steps, means = np.zeros(len(times), np.int64), np.empty(values.shape)
    closed, one_each = 0, True
    for row in range(len(times)):
        now = times[row]
        span = min(now - last_row, period)
        mean_interval += smoothing * (min(now - last_row, longest) - mean_interval)
        if now - last_row > gap:
            steps[row], last_step, mean_interval = BREAK, now, period
            running[:] = 0.0
            weights[:] = 0.0
        elif now - last_row <= longest and mean_interval >= fastest:
            steps[row], last_step = 1, now
        else:
            # Half a row of slack, so that a jittering clock neither skips nor doubles a step.
            steps[row] = max((now - last_step + (span - 1) // 2) // period, 0)
            # Rows at about the grid's own rate set its phase; faster rows follow it.
            own_rate = steps[row] > 0 and span > OWN_RATE * period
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
    return (steps, means[:closed], one_each), (last_row, last_step, mean_interval)
