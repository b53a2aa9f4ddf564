"""The classic soft sensor: a fixed model, plus a bias that follows the lab."""

from dataclasses import dataclass

import numpy as np

from plantsense.jobs.sensor.book import Book
from plantsense.jobs.stored_estimator import StoredEstimator
from plantsense.modelfile.codec import stored_form


@stored_form("sensor line", version=1)
@dataclass(frozen=True)
class Line:
    intercept: float
    slopes: np.ndarray

    def predict(self, delayed: np.ndarray) -> np.ndarray:
        return delayed @ self.slopes + self.intercept


@stored_form("sensor bias update", version=1)
@dataclass(frozen=True)
class BiasUpdate:
    """Each result moves the bias by `gain` times its distance from the estimate."""

    model: Line | StoredEstimator
    gain: float
    variance: float

    def encode(self, delayed: np.ndarray) -> np.ndarray:
        model = self.model if isinstance(self.model, Line) else self.model.estimator
        return model.predict(delayed)[:, None]

    def believe(self, book: Book) -> "Bias":
        return Bias(self, book)


class Bias:
    def __init__(self, learner: BiasUpdate, book: Book) -> None:
        self._learner = learner
        self.extend(book)

    def extend(self, book: Book) -> None:
        book = book[book.newest(len(book))]
        book = book[~book.rejected]
        gains = np.where(np.diff(book.eras, prepend=0) != 0, 1.0, self._learner.gain)
        self._sampled = book.sampled
        self._biases = biases(book.values - book.codes[:, 0], gains)

    def predict(self, times: np.ndarray, codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        bias = self._biases[np.searchsorted(self._sampled, times, side="right")]
        return codes[:, 0] + bias, np.full(len(times), self._learner.variance)


def biases(errors: np.ndarray, gains: np.ndarray) -> np.ndarray:
    """The bias before each error, and after the last."""
    series = [0.0]
    for error, gain in zip(errors.tolist(), gains.tolist(), strict=True):
        series.append(series[-1] + gain * (error - series[-1]))
    return np.array(series)
