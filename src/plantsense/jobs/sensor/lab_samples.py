"""The lab results that a fit learns from: matched with plant rows, and checked."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import timedelta
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from plantsense.data.lab import (
    NEXT_ROW_SHARE,
    LabResults,
    find_tag,
    lab_results,
    matching_window,
    rows_described,
    rows_in_force,
)
from plantsense.data.leaks import is_copy, refuse_leaks
from plantsense.data.table import Table, tags_of
from plantsense.errors import PlantsenseError
from plantsense.jobs.sensor.constraints import Constraints
from plantsense.jobs.sensor.delays import recency, tap_delays
from plantsense.runtime.training_data import TrainingData
from plantsense.text import counted
from plantsense.times import format_time

_FEWEST_RESULTS = 20
_INTERVALS_USABLE = 3
_HORIZON_INTERVALS = 8
_SHORTEST_HORIZON = 48
_TIMELESS_INTERVAL = 1e15
_ENOUGH_PER_TAG, _ENOUGH_RESULTS = 12, 300
_MANY_RESULTS = 3000
_SLOWEST_ANALYSER = timedelta(minutes=20) / timedelta(microseconds=1)


@dataclass(frozen=True)
class LabSamples:
    """One entry per sample, in order of sample time, each with its final value."""

    training: TrainingData
    sampled: np.ndarray
    reported: np.ndarray
    values: np.ndarray
    constraints: Constraints = field(default_factory=Constraints)
    next_row_share: float = NEXT_ROW_SHARE  # see `rows_in_force`

    @classmethod
    def of(cls, training: TrainingData, results: LabResults) -> Self:
        """Those of the results that fall on a training row."""
        final, period = results.final(), training.period_micros
        final = final[rows_described(training.times, final.sampled, period) >= 0]
        return cls(training, final.sampled, final.reported, final.values)

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, chosen: np.ndarray) -> Self:
        return replace(
            self,
            sampled=self.sampled[chosen],
            reported=self.reported[chosen],
            values=self.values[chosen],
        )

    def on_model_scale(self) -> Self:
        return replace(self, values=self.constraints.scale.to_model(self.values))

    @property
    def period(self) -> int:
        return self.training.period_micros

    @cached_property
    def rows(self) -> np.ndarray:
        """The row of the training block that each result describes."""
        return rows_in_force(self.training.block.times, self.sampled, self.next_row_share)

    @cached_property
    def interval(self) -> float:
        """The usual time between samples, in microseconds."""
        return _usual_interval(self.sampled, self.period)

    @property
    def are_few(self) -> bool:
        """Whether the results are too few to show which of the tags matter."""
        return len(self) < min(_ENOUGH_PER_TAG * len(self.training.tags), _ENOUGH_RESULTS)

    @property
    def is_from_analyser(self) -> bool:
        """Whether the results are so frequent that a year of them is too many to learn from."""
        is_dense = self.interval <= min(3 * self.period, _SLOWEST_ANALYSER)
        return is_dense or are_many_and_frequent(self.sampled, self.period)

    @cached_property
    def horizon(self) -> float:
        """How many rows back the inputs may matter.

        People sample about as often as a quality moves. An analyser is faster than that, so the
        correlation time of its results counts too.
        """
        if not self.period:
            return 0
        spacing = self.interval / self.period
        rows = max(_HORIZON_INTERVALS * spacing, _SHORTEST_HORIZON)
        rows = max(
            rows,
            min(2 * _correlation_length(self.values) * spacing, len(self.training.times) / 100),
        )
        return max(min(rows, len(self.training.times) / 6), 4)

    @property
    def tap_recency(self) -> np.ndarray:
        """The prior weight of each tap of the delay chain that reaches the `horizon`."""
        return recency(tap_delays(self.horizon), self.period)


class SampleData(NamedTuple):
    """Results as a learner sees them. `times` count lab intervals."""

    delayed: np.ndarray
    times: np.ndarray
    values: np.ndarray
    input_variance: np.ndarray

    def take(self, rows: np.ndarray) -> "SampleData":
        return SampleData(*(column[rows] for column in self))

    def median_residuals(self) -> np.ndarray:
        """Each result less the median of its six neighbours in time. It needs no model."""
        windows = np.lib.stride_tricks.sliding_window_view(np.pad(self.values, 3, "reflect"), 7)
        return self.values - np.median(np.delete(windows, 3, axis=1), axis=1)


def are_many_and_frequent(sampled: np.ndarray, period: int) -> bool:
    """Whether these sample times, in order, are an analyser's however many rows lie between."""
    return len(sampled) > _MANY_RESULTS and _usual_interval(sampled, period) <= _SLOWEST_ANALYSER


def _usual_interval(sampled: np.ndarray, period: int) -> float:
    """Without times it is so long that nothing drifts from one row number to the next."""
    if not period:
        return _TIMELESS_INTERVAL
    return float(max(np.median(np.diff(sampled)), period))


def _correlation_length(values: np.ndarray) -> int:
    """The count of results, a power of two, over which their correlation falls below a half."""
    centred, lag = values - values.mean(), 1
    while 4 * lag < len(values) and centred[lag:] @ centred[:-lag] > 0.5 * centred @ centred:
        lag *= 2
    return lag


def with_lab_inputs(
    training: TrainingData, lab: Table | None, names: Sequence[str], delay: timedelta
) -> TrainingData:
    """Add other analyses as inputs, each usable for a few of its intervals once reported."""
    if not names:
        return training
    if lab is None:
        raise PlantsenseError("--lab-inputs names analyses of a lab sheet; give it with --lab.")
    results = {find_tag(name, tags_of(lab)): lab_results(lab, name, delay) for name in names}
    ages = {}
    for name, found in results.items():
        if name in training.tags:
            raise PlantsenseError(f"{name!r} is both a plant tag and an analysis; --exclude it.")
        if len(sampled := np.unique(found.sampled)) < 3:
            raise PlantsenseError(f"{name!r} has too few results to be an input.")
        lateness = np.quantile(found.reported - found.sampled, 0.95)
        ages[name] = int(_INTERVALS_USABLE * np.quantile(np.diff(sampled), 0.75) + lateness)
    return training.with_analyses(results, ages, lab.about)


def usable_samples(training: TrainingData, results: LabResults, target: str) -> LabSamples:
    samples = LabSamples.of(training, results)
    if len(results) and not len(samples):
        zone = training.preprocessor.zone
        lab, plant = (
            f"{format_time(times.min(), zone)} to {format_time(times.max(), zone)}"
            for times in (results.sampled, training.times)
        )
        raise PlantsenseError(
            f"The results for {target!r} ({lab}) do not overlap the plant data ({plant}); "
            "export the same period, or check how the dates are read."
        )
    if len(samples) < _FEWEST_RESULTS:
        raise PlantsenseError(
            f"Too few results: {target!r} has {len(samples)} within the plant data, and a sensor "
            f"needs at least {_FEWEST_RESULTS}."
        )
    if np.mean(samples.values == np.median(samples.values)) > 0.95:
        raise PlantsenseError(f"{target!r} hardly ever changes, so there is nothing to learn.")
    if causes := _why_left_out(training, np.setdiff1d(results.sampled, samples.sampled)):
        parts = ", ".join(f"{count:,} {cause}" for cause, count in causes.most_common())
        training.notes.append(f"Left out {counted(causes.total(), 'lab result')}: {parts}.")
    if repeats := len(results) - len(np.unique(results.sampled)):
        training.notes.append(
            f"Replaced {counted(repeats, 'lab result')} by a later one with the same sample time."
        )
    return samples


def _why_left_out(training: TrainingData, sampled: np.ndarray) -> Counter[str]:
    causes = np.full(len(sampled), "with no plant row", object)
    window = matching_window(training.period_micros)
    for period in reversed(training.left_out):
        first, end = np.searchsorted(sampled, [period.start - window, period.end + window])
        # A reason is a phrase, or a noun such as "shutdown".
        causes[first:end] = period.reason if " " in period.reason else f"in {period.reason}s"
    return Counter(causes)


def refuse_target_leaks(samples: LabSamples, target: str) -> None:
    training = samples.training
    rows = np.searchsorted(training.times, samples.sampled)
    copies = [tag for tag in training.tags if is_copy(training.column(tag), rows, samples.values)]
    if target in training.table.columns:
        inputs = {tag: training.column(tag) for tag in training.tags}
        refuse_leaks(inputs, training.table[target].to_numpy(), target, copies)
    else:
        inputs = {tag: training.column(tag)[rows] for tag in training.tags}
        refuse_leaks(inputs, samples.values, target, copies)
