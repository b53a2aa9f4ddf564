"""A least-squares support vector machine that learns which directions matter."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from plantsense.jobs.classifier.ensemble.members import LabelledFeatures
from plantsense.methods.kernels import Points
from plantsense.modelfile.codec import stored_form

_ROWS, _METRIC_ROWS, _METRIC_ROUNDS = 3000, 1000, 2
_DECAY = 1.4  # over the root mean square distance from the centre
_RIDGE = 0.01
_LOG_ODDS = 4.0  # of an output of one against an output of zero
_LINEAR_RANGE = 3.0  # standard deviations
_ROWS_AT_ONCE = 64


@stored_form("lssvm classifier", version=2)
@dataclass(frozen=True)
class LSSVMClassifier:
    """A Matérn 3/2 kernel on `tags @ metric`, fitted to one output for each class."""

    metric: np.ndarray
    points: np.ndarray
    weights: np.ndarray
    offsets: np.ndarray
    linear_range: float = _LINEAR_RANGE  # of the arcsinh transform of the tags

    @classmethod
    def fit(cls, rows: LabelledFeatures) -> Self:
        """Each round stretches the directions in which the last fit has large gradients."""
        few, metric = rows.at_most(_METRIC_ROWS), np.eye(rows.tags)
        for _ in range(_METRIC_ROUNDS):
            metric = cls._solve(few, metric)._gradient_metric()
        return cls._solve(rows.at_most(_ROWS), metric)

    def scores(self, features: np.ndarray) -> np.ndarray:
        rows = _arcsinh(features[:, : len(self.metric)], self.linear_range) @ self.metric
        scores = np.empty((len(rows), len(self.offsets)))
        for first in range(0, len(rows), _ROWS_AT_ONCE):
            part = slice(first, first + _ROWS_AT_ONCE)
            scores[part] = _matern(self._prepared_points.distances(rows[part])) @ self.weights
        return scores + self.offsets

    @cached_property
    def _prepared_points(self) -> Points:
        return Points(self.points)

    @classmethod
    def _solve(cls, rows: LabelledFeatures, metric: np.ndarray) -> Self:
        from scipy.linalg import cho_factor, cho_solve

        values, targets = _arcsinh(rows.scaled_tags, _LINEAR_RANGE), _LOG_ODDS * rows.one_hot
        metric = metric * _DECAY / (np.sqrt((values @ metric).var(axis=0).sum()) or 1.0)
        points, offsets = values @ metric, targets.mean(axis=0)
        kernel = _matern(Points(points).distances(points))
        kernel.flat[:: len(kernel) + 1] += _RIDGE
        factor = cho_factor(kernel.T, overwrite_a=True, check_finite=False)
        return cls(metric, points, cho_solve(factor, targets - offsets), offsets)

    def _gradient_metric(self) -> np.ndarray:
        """The fourth root of the summed outer products of the outputs' gradients."""
        decay = np.exp(-np.sqrt(np.abs(self._prepared_points.distances(self.points))))
        outer_products = np.zeros_like(self.metric)
        for weights in self.weights.T[:, :, None]:
            gradients = decay @ (weights * self.points) - decay @ weights * self.points
            outer_products += gradients.T @ gradients
        eigenvalues, directions = np.linalg.eigh(self.metric @ outer_products @ self.metric.T)
        return directions * np.abs(eigenvalues) ** 0.25


def _arcsinh(scaled: np.ndarray, linear_range: float) -> np.ndarray:
    """Compresses long tails, which would otherwise decide every distance."""
    return linear_range * np.arcsinh(scaled / linear_range, dtype=float)


def _matern(squares: np.ndarray) -> np.ndarray:
    """In place, from squared distances that may have been rounded below zero."""
    distances = np.sqrt(np.abs(squares, out=squares), out=squares)
    decay = np.negative(distances)
    distances += 1
    distances *= np.exp(decay, out=decay)
    return distances
