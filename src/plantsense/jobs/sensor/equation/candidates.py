"""The signals that an equation may choose from: each tag at many dead times and filter times."""

from typing import NamedTuple, Self

import numpy as np

from plantsense.jobs.sensor.delays import MAX_LAG, FilteredTags, recency
from plantsense.jobs.sensor.features import tag_scaler
from plantsense.jobs.sensor.lab_samples import LabSamples
from plantsense.numerics.delays import filter_gains, first_order_filter

_DEAD_TIMES, _FILTER_TIMES = 28, 9


class Candidates(NamedTuple):
    signals: FilteredTags
    values: np.ndarray  # samples × signals
    priors: np.ndarray  # the weight of each signal before any result is seen

    @classmethod
    def of(cls, samples: LabSamples, horizon: float) -> Self:
        """`horizon` is the longest dead time, in rows."""
        training, limits = samples.training, samples.training.preprocessor.limits
        steps = np.unique(np.r_[0, np.geomspace(1, horizon, _DEAD_TIMES).astype(int)])
        filter_times = np.r_[0, np.geomspace(1, horizon / 2, _FILTER_TIMES).round(1)]
        scaler, gains = tag_scaler(training.block), filter_gains(filter_times)
        # A polynomial must not be extrapolated, so a tag is clamped where it is out of range.
        low, high = scaler.transform(np.array([limits.low, limits.high]))
        starts = np.array([run.start for run in training.runs])
        first = starts[np.searchsorted(starts, samples.rows, side="right") - 1]
        least, most = samples.constraints.dead_times_of(training.tags)
        settings, values = [], []
        for tag, (shortest, longest) in enumerate(zip(least, most, strict=True)):
            column = (training.block.values[:, tag] - scaler.centre[tag]) / scaler.scale[tag]
            filtered = column.clip(low[tag], high[tag])[:, None].repeat(len(gains), axis=1)
            for run in training.runs:
                first_order_filter(filtered[run], gains, np.zeros(len(gains)), 0)
            dead_times = np.unique(np.minimum(shortest + steps, min(longest, MAX_LAG)))
            rows = np.maximum(samples.rows[:, None] - dead_times, first[:, None])
            values.append(filtered[rows].reshape(len(rows), -1))
            settings += [(tag, dead, time) for dead in dead_times for time in filter_times]
        tags, lags, times = map(np.array, zip(*settings, strict=True))
        priors = recency(lags - least[tags] + times, samples.period)
        signals = FilteredTags(tags, lags, times, low[tags], high[tags])
        return cls(signals, np.hstack(values), priors)

    def chosen(self, columns: list[int]) -> FilteredTags:
        return FilteredTags(**{name: array[columns] for name, array in vars(self.signals).items()})
