"""Tags that wandered in training, and the baselines that follow them from then on."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from plantsense.jobs.monitor.history import STRETCHES, History
from plantsense.jobs.monitor.recursions import follow
from plantsense.modelfile.codec import stored_form
from plantsense.numerics.imputation import impute

_KPSS_LIMIT = 1.1  # Past the test's 1% point, 0.74, which tags that are only slow often reach.
_RIDGE = 1e-2
_REACH = 10.0  # standard deviations
_BASELINE_WINDOWS = 64  # to the length of the history


@stored_form("monitor drift", version=1)
@dataclass(frozen=True)
class Drift:
    """A baseline follows the part of a wandering tag that the steady tags do not explain."""

    tags: np.ndarray
    unexplained: np.ndarray  # all tags × wandering tags
    steady_precision: np.ndarray
    reach: np.ndarray
    gain: float

    def __post_init__(self) -> None:
        tags, wandering = self.unexplained.shape
        if self.steady_precision.shape != (tags, tags) or self.reach.shape != (wandering,):
            raise ValueError("The drift does not fit its tags.")

    @classmethod
    def learn(cls, slow: "SlowView", related: np.ndarray, rows: int) -> Self:
        covariance = slow.covariance * np.outer(related, related)
        tags, precision = _wanderers(slow.means * related, covariance, related)
        unexplained = np.eye(len(related))[:, tags] - precision @ covariance[:, tags]
        spread = np.sqrt((unexplained * (covariance @ unexplained)).sum(axis=0).clip(0))
        precision[tags, tags] = 1
        gain = 1 / max(rows / _BASELINE_WINDOWS, 4)
        return cls(tags, unexplained, precision, _REACH * spread, gain)

    def start(self) -> np.ndarray:
        return np.zeros((len(self.tags), 2))

    def baselines(self, state: np.ndarray, scaled: np.ndarray, absent: np.ndarray) -> np.ndarray:
        """For each row and tag; zero for a steady tag."""
        baselines = np.zeros(scaled.shape)
        if len(self.tags):
            if np.count_nonzero(absent):
                impute(scaled := scaled.copy(), absent, self.steady_precision)
            errors, skipped = scaled @ self.unexplained, absent.take(self.tags, axis=1)
            baselines[:, self.tags] = follow(errors, skipped, self.gain, self.reach, state)
        return baselines


@dataclass(frozen=True)
class SlowView:
    """The scaled tags' mean in each stretch of the history, and their covariance."""

    means: np.ndarray
    covariance: np.ndarray

    @classmethod
    def of(cls, history: History) -> Self:
        tags = history.width
        sums, counts = np.zeros((STRETCHES, tags)), np.zeros((STRETCHES, 1))
        products, rough = np.zeros((tags, tags)), None
        for _ in range(1 if history.survey.good.min() > 0.99 else 4):
            sums[:], counts[:], products[:] = 0, 0, 0
            for piece in history.sample:
                rows, doubtful = history.scaled(piece)
                # A reading held through an outage would pass for drift.
                if rough is not None and doubtful.any():
                    impute(rows, doubtful, rough)
                sums[piece.stretch] += rows.sum(axis=0)
                counts[piece.stretch] += len(rows)
                products += rows.T @ rows
            rough = np.linalg.inv(products / counts.sum() + _RIDGE * np.eye(tags))
        return cls(sums / counts.clip(1), products / counts.sum())

    @property
    def memory(self) -> np.ndarray:
        """Each tag's autocorrelation from one stretch to the next."""
        return self.means.var(axis=0, ddof=1) - _local_variance(self.means)


def _wanderers(
    means: np.ndarray, covariance: np.ndarray, related: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The wandering tags, and the precision of the others.

    One tag's drift shows in its neighbours' errors too, so they are taken out one at a time.
    """
    precision = np.linalg.inv(covariance + _RIDGE * np.eye(len(related)))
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
