"""The tags' recent past at each lab result, for the regression behind the gains' intervals."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from plantsense.jobs.sensor.explanation.uncertainty import unit_columns
from plantsense.jobs.sensor.lab_samples import LabSamples
from plantsense.numerics.scaling import Scaler
from plantsense.runtime.training_data import TrainingData

_WINDOW_ENDS = 0.5 ** np.arange(5)  # shares of the reach
_MOST_TAGS = 48


def regression_signals(
    samples: LabSamples, scaler: Scaler, main: np.ndarray, reach: float
) -> np.ndarray:
    """Results × tags × delays: the sensor's tags, then those unused ones most like them.

    A tag's gain takes up the effect of unused tags that move with it, so its interval needs them.
    Each tag has its means over windows that go `reach` rows back, its value at the delay that the
    sensor found, which is in `main`, and its value at the delay of the used tag most like it.
    """
    training, used, found = samples.training, main.shape[1], []
    edges = np.unique(np.r_[0, np.ceil(_WINDOW_ENDS * reach).clip(min=1)]).astype(int)
    for tag, dead_time in enumerate(samples.constraints.dead_times_of(training.tags)[0]):
        values = (training.block.values[:, tag] - scaler.centre[tag]) / scaler.scale[tag]
        found.append(_window_means(samples, values, dead_time + edges))
    found += [_window_means(samples, values, edges) for values in _unused_tags(training)]
    windows = np.stack(found, axis=1)
    means = windows.mean(axis=2)
    correlations = unit_columns(means).T @ unit_columns(means[:, :used])
    correlations[range(used), range(used)] = 0
    partners = np.abs(correlations).argmax(axis=1)
    likeness = correlations[range(len(partners)), partners]
    # Without this, a tag would beat its twin only because the sensor has fitted its delay.
    borrowed = means + likeness * (main - means[:, :used])[:, partners]
    signals = np.dstack([windows, np.c_[main, means[:, used:]], borrowed])
    unused = used + np.argsort(-np.abs(likeness[used:]), kind="stable")
    return signals[:, np.r_[:used, unused][: max(_MOST_TAGS, used)]]


def _unused_tags(training: TrainingData) -> Iterator[np.ndarray]:
    """The measurements that the fit could have used, standardised, at the rows of the block."""
    binding = replace(training.binding, when=None)
    # A derived tag cannot move while the tags that it is made from are held.
    skipped = {*binding.sources, *binding.derived, *binding.texts}
    for tag in training.selected.tags:
        if tag not in skipped:
            values = training.column(tag)[training.source]
            if len(good := values[np.isfinite(values)]):
                # Clipped, so that a glitch does not set the scale.
                low, high = np.quantile(good[:: 1 + len(good) // 10_000], [0.002, 0.998])
                if high > low:
                    good = good.clip(low, high)
                    yield np.nan_to_num((values.clip(low, high) - good.mean()) / good.std())


def _window_means(samples: LabSamples, values: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """Between these ages in rows, at each result. Before a run begins, its first value holds."""
    starts = np.array([run.start for run in samples.training.runs])
    first = starts[np.searchsorted(starts, samples.rows, side="right") - 1, None]
    ends = samples.rows[:, None] + 1 - edges
    sums = np.r_[0, values.cumsum()][np.maximum(ends, first)]
    return -np.diff(sums + (ends - first).clip(max=0) * values[first]) / np.diff(edges)
