"""A least-squares support vector machine that learns which directions matter."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from plantsense.jobs.classifier.panel import Lesson
from plantsense.methods.kernels import Points
from plantsense.modelfile.codec import stored_form

_ROWS, _METRIC_ROWS, _METRIC_ROUNDS = 3000, 1000, 2
_DECAY = 1.4  # over the root mean square distance from the centre
_RIDGE = 0.01
_LOG_ODDS = 4.0  # of an output of one against an output of zero
_TAIL = 3.0  # standard deviations
_ROWS_AT_ONCE = 64


@stored_form("class kernel machine", version=1)
@dataclass(frozen=True)
class KernelMachine:
    """A Matérn 3/2 kernel on `tags @ metric`, fitted to one output for each class."""

    metric: np.ndarray
    points: np.ndarray
    weights: np.ndarray
    offsets: np.ndarray

    @classmethod
    def learn(cls, lesson: Lesson) -> Self:
        """Each round stretches the directions in which the last fit was steep."""
        few, metric = lesson.at_most(_METRIC_ROWS), np.eye(lesson.tags)
        for _ in range(_METRIC_ROUNDS):
            metric = cls._fit(few, metric)._steep_directions()
        return cls._fit(lesson.at_most(_ROWS), metric)

    def scores(self, columns: np.ndarray) -> np.ndarray:
        rows = _tamed(columns[:, : len(self.metric)]) @ self.metric
        scores = np.empty((len(rows), len(self.offsets)))
        for first in range(0, len(rows), _ROWS_AT_ONCE):
            part = slice(first, first + _ROWS_AT_ONCE)
            scores[part] = _matern(self._prepared.distances(rows[part])) @ self.weights
        return scores + self.offsets

    @cached_property
    def _prepared(self) -> Points:
        return Points(self.points)

    @classmethod
    def _fit(cls, lesson: Lesson, metric: np.ndarray) -> Self:
        from scipy.linalg import cho_factor, cho_solve

        values, targets = _tamed(lesson.scaled), _LOG_ODDS * lesson.targets
        metric = metric * _DECAY / (np.sqrt((values @ metric).var(axis=0).sum()) or 1.0)
        points, offsets = values @ metric, targets.mean(axis=0)
        kernel = _matern(Points(points).distances(points))
        kernel.flat[:: len(kernel) + 1] += _RIDGE
        factor = cho_factor(kernel.T, overwrite_a=True, check_finite=False)
        return cls(metric, points, cho_solve(factor, targets - offsets), offsets)

    def _steep_directions(self) -> np.ndarray:
        """The fourth root of the summed outer products of the outputs' gradients."""
        pulls = np.exp(-np.sqrt(np.abs(self._prepared.distances(self.points))))
        steepness = np.zeros_like(self.metric)
        for weights in self.weights.T[:, :, None]:
            slopes = pulls @ (weights * self.points) - pulls @ weights * self.points
            steepness += slopes.T @ slopes
        sizes, directions = np.linalg.eigh(self.metric @ steepness @ self.metric.T)
        return directions * np.abs(sizes) ** 0.25


def _tamed(scaled: np.ndarray) -> np.ndarray:
    """Long tails are drawn in, or they would decide every distance."""
    return _TAIL * np.arcsinh(scaled / _TAIL, dtype=float)


def _matern(squares: np.ndarray) -> np.ndarray:
    """In place, from squared distances that may have been rounded below zero."""
    distances = np.sqrt(np.abs(squares, out=squares), out=squares)
    decay = np.negative(distances)
    distances += 1
    distances *= np.exp(decay, out=decay)
    return distances
