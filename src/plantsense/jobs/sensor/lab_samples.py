"""Lab results lined up with the plant rows they describe, and the time scales they imply."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from plantsense.data.lab import LabResults, rows_described
from plantsense.jobs.sensor.lab_rules import IntervalRule, OutlierRule
from plantsense.runtime.training_data import TrainingData

_HORIZON_INTERVALS = 8
_SHORTEST_HORIZON = 48


@dataclass(frozen=True)
class LabSamples:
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
        correlation time of its results counts too.
        """
        spacing = self.interval / self.period
        rows = max(_HORIZON_INTERVALS * spacing, _SHORTEST_HORIZON)
        rows = max(
            rows,
            min(2 * _correlation_length(self.values) * spacing, len(self.training.times) / 100),
        )
        return max(min(rows, len(self.training.times) / 6), 4)


class RegressionData(NamedTuple):
    """Results as a learner sees them. `times` count lab intervals."""

    delayed: np.ndarray
    times: np.ndarray
    values: np.ndarray
    input_variance: np.ndarray

    def take(self, rows: np.ndarray) -> "RegressionData":
        return RegressionData(*(column[rows] for column in self))

    def median_residuals(self) -> np.ndarray:
        """Each result less the median of its six neighbours in time. It needs no model."""
        windows = np.lib.stride_tricks.sliding_window_view(np.pad(self.values, 3, "reflect"), 7)
        return self.values - np.median(np.delete(windows, 3, axis=1), axis=1)


def outlier_weights(residuals: np.ndarray) -> np.ndarray:
    """`OutlierRule.weight` for residuals whose scale is estimated from themselves."""
    rule = IntervalRule()
    scale = np.quantile(np.abs(residuals), rule.coverage) / rule.normal_width
    return OutlierRule().weight(residuals / scale) if scale else np.zeros(len(residuals))


def is_rejected(outlier_weight: np.ndarray) -> np.ndarray:
    return outlier_weight >= OutlierRule.rejected_from


def _correlation_length(values: np.ndarray) -> int:
    """The count of results, a power of two, over which their correlation falls below a half."""
    centred, lag = values - values.mean(), 1
    while 4 * lag < len(values) and centred[lag:] @ centred[:-lag] > 0.5 * centred @ centred:
        lag *= 2
    return lag
