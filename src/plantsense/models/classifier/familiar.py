"""Where the training samples lie."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from plantsense.core.storage import stored
from plantsense.dynamics.imputing import impute
from plantsense.methods.kernels import Points
from plantsense.models.classifier.features import Features

_LANDMARKS = 400


@stored("familiar samples")
@dataclass(frozen=True)
class Familiar:
    """`reach` is how far from its nearest landmark a sample may lie, in feature columns."""

    landmarks: np.ndarray
    reach: float
    precision: np.ndarray  # of the scaled tags

    @classmethod
    def learn(cls, values: np.ndarray, features: Features) -> Self:
        points = np.random.default_rng(0).permutation(features.columns(values))
        landmarks, others = np.split(points, [min(_LANDMARKS, len(points) * 2 // 3)])
        reach = 2 * np.quantile(_distances(others, Points(landmarks)), 0.99) + 1
        scaled = features.scaled(values)
        covariance = scaled.T @ scaled / len(scaled) + 1e-3 * np.eye(scaled.shape[1])
        return cls(landmarks, float(reach), np.linalg.inv(covariance))

    def strangeness(self, columns: np.ndarray) -> np.ndarray:
        """Above one for a sample unlike any in training."""
        return _distances(columns, self._prepared) / self.reach

    def completed(self, values: np.ndarray, missing: np.ndarray, features: Features) -> np.ndarray:
        """Each missing value becomes what the sample's other values imply."""
        scaled = features.scaled(values)
        impute(scaled, missing, self.precision)
        return np.where(missing, features.centre + features.scale * scaled, values)

    @cached_property
    def _prepared(self) -> Points:
        return Points(self.landmarks)


def _distances(columns: np.ndarray, landmarks: Points) -> np.ndarray:
    return np.sqrt(np.abs(landmarks.distances(columns).min(axis=1)))
