"""The classic soft sensor: a fixed model, plus a bias that follows the lab."""

from dataclasses import dataclass

import numpy as np

from plantsense.jobs.sensor.lab_buffer import LabBuffer
from plantsense.jobs.stored_estimator import StoredEstimator
from plantsense.modelfile.codec import stored_form


@stored_form("sensor linear predictor", version=2)
@dataclass(frozen=True)
class LinearPredictor:
    intercept: float
    slopes: np.ndarray

    def predict(self, delayed: np.ndarray) -> np.ndarray:
        return delayed @ self.slopes + self.intercept


@stored_form("sensor bias update", version=2)
@dataclass(frozen=True)
class BiasUpdate:
    """Each result moves the bias by `gain` times its distance from the estimate."""

    model: LinearPredictor | StoredEstimator
    gain: float
    variance: float

    def encode(self, delayed: np.ndarray) -> np.ndarray:
        model = self.model if isinstance(self.model, LinearPredictor) else self.model.estimator
        return model.predict(delayed)[:, None]

    def posterior(self, lab: LabBuffer) -> "BiasFilter":
        return BiasFilter(self, lab)


class BiasFilter:
    """An exponential filter of the model's errors, which restarts at each level shift."""

    def __init__(self, learner: BiasUpdate, lab: LabBuffer) -> None:
        self._learner = learner
        self.extend(lab)

    def extend(self, lab: LabBuffer) -> None:
        lab = lab[lab.newest(len(lab))]
        lab = lab[~lab.rejected]
        gains = np.where(np.diff(lab.segments, prepend=0) != 0, 1.0, self._learner.gain)
        self._sampled = lab.sampled
        self._biases = biases(lab.values - lab.encoded[:, 0], gains)

    def predict(self, times: np.ndarray, encoded: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        bias = self._biases[np.searchsorted(self._sampled, times, side="right")]
        return encoded[:, 0] + bias, np.full(len(times), self._learner.variance)


def biases(errors: np.ndarray, gains: np.ndarray) -> np.ndarray:
    """The bias before each error, and after the last."""
    series = [0.0]
    for error, gain in zip(errors.tolist(), gains.tolist(), strict=True):
        series.append(series[-1] + gain * (error - series[-1]))
    return np.array(series)
