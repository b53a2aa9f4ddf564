"""Where the training samples lie."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from plantsense.methods.kernels import Points
from plantsense.modelfile.codec import stored_form

_LANDMARKS = 400


@stored_form("familiar samples", version=1)
@dataclass(frozen=True)
class Familiar:
    """`reach` is how far from its nearest landmark a sample may lie, in feature columns."""

    landmarks: np.ndarray
    reach: float

    @classmethod
    def learn(cls, columns: np.ndarray) -> Self:
        points = np.random.default_rng(0).permutation(columns)
        landmarks, others = np.split(points, [min(_LANDMARKS, len(points) * 2 // 3)])
        reach = 2 * np.quantile(_distances(others, Points(landmarks)), 0.99) + 1
        return cls(landmarks, float(reach))

    def strangeness(self, columns: np.ndarray) -> np.ndarray:
        """Above one for a sample unlike any in training."""
        return _distances(columns, self._prepared) / self.reach

    @cached_property
    def _prepared(self) -> Points:
        return Points(self.landmarks)


def _distances(columns: np.ndarray, landmarks: Points) -> np.ndarray:
    return np.sqrt(np.abs(landmarks.distances(columns).min(axis=1)))
