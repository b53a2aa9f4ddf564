"""The few tags of a steady plant that drift, and the baselines that follow them."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from plantsense.jobs.monitor.normal_data import SEGMENTS, NormalData
from plantsense.numerics.compiled import compiled
from plantsense.numerics.gaussian import ridge_precision
from plantsense.numerics.imputation import impute

_KPSS_LIMIT = 1.1  # Past the test's 1% point, 0.74, which tags that are only slow often reach.
_RIDGE = 1e-2
_LARGEST_PULL = 10.0  # standard deviations
_BASELINE_WINDOWS = 64  # to the length of the history


class MovingMeans(NamedTuple):
    means: np.ndarray
    counts: np.ndarray  # of the readings that each holds

    @classmethod
    def start(cls, columns: int) -> Self:
        return cls(np.zeros(columns), np.zeros(columns))


@dataclass(frozen=True)
class Drift:
    """A baseline follows the part of a drifting tag that the steady tags do not explain."""

    tags: np.ndarray
    unexplained: np.ndarray  # all tags × drifting tags
    steady_precision: np.ndarray
    largest_pull: np.ndarray
    gain: float

    def __post_init__(self) -> None:
        tags, drifting = self.unexplained.shape
        if self.steady_precision.shape != (tags, tags) or self.largest_pull.shape != (drifting,):
            raise ValueError("The drift does not fit its tags.")

    @classmethod
    def learn(cls, segments: "SegmentMeans", related: np.ndarray, rows: int) -> Self:
        covariance = segments.covariance * np.outer(related, related)
        tags, precision = _drifting_tags(segments.means * related, covariance, related)
        unexplained = np.eye(len(related))[:, tags] - precision @ covariance[:, tags]
        spread = np.sqrt((unexplained * (covariance @ unexplained)).sum(axis=0).clip(0))
        precision[tags, tags] = 1
        gain = 1 / max(rows / _BASELINE_WINDOWS, 4)
        return cls(tags, unexplained, precision, _LARGEST_PULL * spread, gain)

    def start(self) -> MovingMeans:
        return MovingMeans.start(len(self.tags))

    def baselines(self, state: MovingMeans, scaled: np.ndarray, absent: np.ndarray) -> np.ndarray:
        """For each row and tag; zero for a steady tag."""
        baselines = np.zeros(scaled.shape)
        if len(self.tags):
            if np.count_nonzero(absent):
                impute(scaled := scaled.copy(), absent, self.steady_precision)
            errors, skipped = scaled @ self.unexplained, absent.take(self.tags, axis=1)
            baselines[:, self.tags] = follow(errors, skipped, self.gain, self.largest_pull, state)
        return baselines


@dataclass(frozen=True)
class SegmentMeans:
    """The scaled tags' mean in each segment of the history, and their covariance."""

    means: np.ndarray
    covariance: np.ndarray

    @classmethod
    def of(cls, data: NormalData) -> Self:
        tags = data.width
        sums, counts = np.zeros((SEGMENTS, tags)), np.zeros((SEGMENTS, 1))
        products, rough = np.zeros((tags, tags)), None
        for _ in range(1 if data.statistics.good.min() > 0.99 else 4):
            sums[:], counts[:], products[:] = 0, 0, 0
            for piece in data.sample:
                rows, doubtful = data.scaled(piece)
                # A reading held through an outage would pass for drift.
                if rough is not None and doubtful.any():
                    impute(rows, doubtful, rough)
                sums[piece.segment] += rows.sum(axis=0)
                counts[piece.segment] += len(rows)
                products += rows.T @ rows
            rough = ridge_precision(products / counts.sum(), _RIDGE)
        return cls(sums / counts.clip(1), products / counts.sum())


def _drifting_tags(
    means: np.ndarray, covariance: np.ndarray, related: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The drifting tags, and the precision of the others.

    One tag's drift shows in its neighbours' errors too, so they are taken out one at a time.
    """
    precision = ridge_precision(covariance, _RIDGE)
    steady = related.copy()
    while (kpss := _kpss(means @ precision) * steady).max() > _KPSS_LIMIT:
        tag = kpss.argmax()
        steady[tag] = False
        precision -= np.outer(precision[tag], precision[tag]) / precision[tag, tag]
    return np.flatnonzero(related & ~steady), precision


def _kpss(means: np.ndarray) -> np.ndarray:
    """The statistic of Kwiatkowski, Phillips, Schmidt and Shin: large for a random walk."""
    excursions = np.cumsum(means - means.mean(axis=0), axis=0)
    return (excursions**2).mean(axis=0) / len(means) / (_local_variance(means) + 1e-30)


def _local_variance(means: np.ndarray) -> np.ndarray:
    return (np.diff(means, axis=0) ** 2).mean(axis=0) / 2


@compiled
def follow(
    signal: np.ndarray,
    absent: np.ndarray,
    gain: float,
    largest_pull: np.ndarray,
    state: MovingMeans,
) -> np.ndarray:
    """A moving mean of each column, on which no reading pulls by more than `largest_pull`."""
    means = np.empty(signal.shape)
    for row in range(signal.shape[0]):
        for tag in range(signal.shape[1]):
            if not absent[row, tag]:
                pull = signal[row, tag] - state.means[tag]
                if state.counts[tag]:
                    pull = min(max(pull, -largest_pull[tag]), largest_pull[tag])
                state.counts[tag] = min(state.counts[tag] + 1, 1 / gain)
                state.means[tag] += pull / state.counts[tag]
            means[row, tag] = state.means[tag]
    return means
