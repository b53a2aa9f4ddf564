"""Lab results lined up with the plant rows they describe, and the time scales they imply."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from plantsense.data.lab import LabResults, rows_described
from plantsense.runtime.training_data import TrainingData

_INTERVALS_REMEMBERED = 8
_FEWEST_ROWS_REMEMBERED = 48


@dataclass(frozen=True)
class Lessons:
    """One entry per sample, in order of sample time, each with its final value."""

    training: TrainingData
    sampled: np.ndarray
    reported: np.ndarray
    values: np.ndarray

    @classmethod
    def of(cls, training: TrainingData, results: LabResults) -> Self:
        """Those of the results that fall on a training row."""
        final, period = results.final(), training.period_micros
        final = final[rows_described(training.times, final.sampled, period) >= 0]
        return cls(training, final.sampled, final.reported, final.values)

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, chosen: np.ndarray) -> Self:
        columns = self.sampled, self.reported, self.values
        return type(self)(self.training, *(column[chosen] for column in columns))

    @property
    def period(self) -> int:
        return self.training.period_micros

    @cached_property
    def rows(self) -> np.ndarray:
        """The row of the training block that each result describes."""
        times = self.training.block.times
        return np.searchsorted(times, self.sampled).clip(max=len(times) - 1)

    @cached_property
    def interval(self) -> float:
        """The usual time between samples, in microseconds."""
        return float(max(np.median(np.diff(self.sampled)), self.period))

    @cached_property
    def horizon(self) -> float:
        """How many rows back the inputs may matter.

        People sample about as often as a quality moves. An analyser is faster than that, so the
        time that its results take to forget themselves counts too.
        """
        spacing = self.interval / self.period
        rows = max(_INTERVALS_REMEMBERED * spacing, _FEWEST_ROWS_REMEMBERED)
        rows = max(rows, min(2 * _memory(self.values) * spacing, len(self.training.times) / 100))
        return max(min(rows, len(self.training.times) / 6), 4)


class Samples(NamedTuple):
    """Results as a learner sees them. `times` count lab intervals; `doubt` is a variance."""

    delayed: np.ndarray
    times: np.ndarray
    values: np.ndarray
    doubt: np.ndarray

    def take(self, rows: np.ndarray) -> "Samples":
        return Samples(*(column[rows] for column in self))


def _memory(values: np.ndarray) -> int:
    """The count of results, a power of two, over which their correlation falls below a half."""
    centred, lag = values - values.mean(), 1
    while 4 * lag < len(values) and centred[lag:] @ centred[:-lag] > 0.5 * centred @ centred:
        lag *= 2
    return lag
