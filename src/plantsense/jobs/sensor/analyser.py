"""Following an online analyser, whose results are too many for the model to learn from each.

The model learns from a few. Every result updates filters of the model's error, and those correct
the estimate. They work on whole blocks of rows, so more results cost almost nothing.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from plantsense.data.lab import LabResults, rows_in_force
from plantsense.numerics.compiled import compiled


class ErrorFilters(NamedTuple):
    """The arrays that each result changes."""

    outputs: np.ndarray
    last_errors: np.ndarray  # three, to tell a spike from a step
    # The weighted sum of the outputs that best predicts the error, and its normal equations.
    weights: np.ndarray
    gram: np.ndarray
    moments: np.ndarray


class RecentEstimates(NamedTuple):
    times: np.ndarray
    estimates: np.ndarray  # before the correction
    offsets: np.ndarray
    signals: np.ndarray  # the filters' outputs as they were used


@dataclass
class AnalyserState:
    count: int  # of all results, with those of the training
    # The result in force, then those that wait. Each is `reported` at the first row to use it.
    results: LabResults
    is_spike: bool  # the result in force
    filters: ErrorFilters
    recent: RecentEstimates
    last_encoded: np.ndarray  # the last row, once there is one


class Correction(NamedTuple):
    """For each row: the bias to add, and the result in force."""

    bias: np.ndarray
    latest: LabResults
    is_spike: np.ndarray


@dataclass(frozen=True)
class AnalyserRule:
    """Times are in microseconds."""

    trained_count: int
    last_trained: LabResults  # one result
    fade_time: int  # in which the correction falls by the factor e, if no result comes
    rows_kept: int
    gains: tuple[float, ...] = (1.0, 0.3, 0.05)  # of the filters
    memory: int = 500  # results, for their weight in the normal equations to fall by the factor e
    spike_from: float = 4.0  # standard deviations of the model
    # The model learns from one result in `count / spacing_unit`, or in `widest_spacing` if less.
    spacing_unit: int = 300
    widest_spacing: int = 200

    def start(self, width: int) -> AnalyserState:
        size = len(self.gains)
        outputs, weights, moments = np.zeros((3, size))
        filters = ErrorFilters(outputs, np.zeros(3), weights, np.zeros((size, size)), moments)
        recent = RecentEstimates(
            np.empty(0, np.int64), np.empty(0), np.empty(0), np.empty((0, size))
        )
        return AnalyserState(
            self.trained_count, self.last_trained, False, filters, recent, np.empty((0, width))
        )

    def receive(self, state: AnalyserState, results: LabResults) -> np.ndarray:
        """Queue the results that are newer than all before, and mark those for the model."""
        sampled = np.where(np.isfinite(results.values), results.sampled, state.results.sampled[-1])
        gaps = np.diff(np.maximum.accumulate(np.r_[state.results.sampled[-1], sampled]))
        is_new = gaps > 0
        counts = state.count + np.r_[0, is_new.cumsum()]
        state.count, state.results = int(counts[-1]), state.results.adding(results[is_new])
        slowest_from = self.spacing_unit * self.widest_spacing
        learned = self.spacing_unit * np.log(counts.clip(max=slowest_from))
        learned += (counts - slowest_from).clip(min=0) / self.widest_spacing
        # While the analyser is out of service, each lab result must count.
        return (np.diff(np.floor(learned)) > 0) | (gaps > self.fade_time)

    def correct(
        self,
        state: AnalyserState,
        times: np.ndarray,
        estimates: np.ndarray,
        stds: np.ndarray,
        jump: float,
    ) -> Correction:
        """`jump` is how far the model's learning has moved its estimate since the last row.

        The filters work on errors plus the sum of all jumps, so that no change is made twice.
        """
        offset = state.recent.offsets[-1:].sum() + jump
        new = times, estimates, np.full(len(times), offset), np.zeros((len(times), len(self.gains)))
        recent = RecentEstimates(*map(np.concatenate, zip(state.recent, new, strict=True)))
        in_force = np.searchsorted(state.results.reported[1:], times, "right")
        results = state.results[: in_force[-1] + 1]
        rows = rows_in_force(recent.times, results.sampled)
        # A result may be of a row that is no longer kept, or of none.
        next_times = recent.times[
            np.searchsorted(recent.times, results.sampled).clip(max=len(recent.times) - 1)
        ]
        rows[next_times - results.sampled > self.fade_time / 10] = -1
        ages = np.maximum(times - results.reported[in_force], 0)
        spikes = np.r_[state.is_spike, np.zeros(len(results) - 1, bool)]
        bias = _filter_errors(
            state.filters,
            recent,
            in_force,
            rows,
            results.values,
            spikes,
            np.exp(-ages / self.fade_time),
            self.spike_from * stds,
            np.array(self.gains),
            1 - 1 / self.memory,
        )
        state.results, state.is_spike = state.results[in_force[-1] :], bool(spikes[-1])
        state.recent = RecentEstimates(*(column[-self.rows_kept :] for column in recent))
        return Correction(bias, results[in_force], spikes[in_force])


@compiled
def _filter_errors(
    filters: ErrorFilters,
    recent: RecentEstimates,
    in_force: np.ndarray,
    sample_rows: np.ndarray,
    values: np.ndarray,
    spikes: np.ndarray,
    fading: np.ndarray,
    spike_limits: np.ndarray,
    gains: np.ndarray,
    forgetting: float,
) -> np.ndarray:
    """The bias of each of the last rows of `recent`. The first result has been taken already."""
    outputs, last, weights, gram, moments = filters
    bias, first, taken = np.zeros(len(in_force)), len(recent.times) - len(in_force), 0
    for row in range(len(in_force)):
        for result in range(taken + 1, in_force[row] + 1):
            then = sample_rows[result]
            if then < 0:
                continue
            error = values[result] - recent.estimates[then] + recent.offsets[then]
            last[0], last[1], last[2] = last[1], last[2], error
            median = max(min(last[0], last[1]), min(max(last[0], last[1]), error))
            if abs(error - median) > spike_limits[row]:
                error, spikes[result] = median, True
            # One sweep of coordinate descent, with each weight between zero and one.
            for i in range(len(gains)):
                signal = recent.signals[then, i]
                moments[i] = forgetting * moments[i] + signal * (error - recent.offsets[then])
                left = moments[i]
                for j in range(len(gains)):
                    gram[i, j] = forgetting * gram[i, j] + signal * recent.signals[then, j]
                    left -= gram[i, j] * weights[j]
                weights[i] = min(max(weights[i] + left / (gram[i, i] + 1e-300), 0.0), 1.0)
                outputs[i] += gains[i] * (error - outputs[i])
        taken = in_force[row]
        for i in range(len(gains)):
            signal = (outputs[i] - recent.offsets[first + row]) * fading[row]
            recent.signals[first + row, i] = signal
            bias[row] += weights[i] * signal
    return bias
