"""Recognising the samples that a classifier learned from, in any table."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from plantsense.evaluation.replicates import repeats_by_chance
from plantsense.jobs.classifier.examples import Examples
from plantsense.numerics.scaling import Scaler, glitch_bounds

_DIMENSIONS = 8
_CLOSE = 0.01  # a share of the samples, and of the volume around them
_ROUNDING = 1e-5  # standard deviations
_PROBES = 2000


@dataclass(frozen=True)
class SeenSamples:
    """The training samples in a random projection, which is small and keeps near rows near.

    A row within `radius` of one is a copy of it, a rounded copy or a close replicate.
    """

    scaler: Scaler
    projection: np.ndarray
    points: np.ndarray
    radius: float

    @classmethod
    def of(cls, examples: Examples) -> Self | None:
        """None where the content of a row cannot show that it was learned from."""
        rows = examples.sample_rows()
        values = examples.block.values[rows]
        if examples.groups is None or repeats_by_chance(values):
            return None
        scaler, tags = Scaler.fit(values.clip(*glitch_bounds(values)), 1e3), values.shape[1]
        random = np.random.default_rng(0).normal(size=(tags, min(tags, _DIMENSIONS)))
        projection = np.linalg.qr(random)[0]
        points = (scaler.transform(values) @ projection).astype(np.float32)
        distinct = points[np.unique(examples.groups[rows], return_index=True)[1]]
        spacing = _distances(distinct, distinct[:: 1 + len(distinct) // _PROBES], rank=2)
        # So about one new sample in 10,000 is taken for a training sample.
        radius = np.quantile(spacing, _CLOSE, method="lower") * _CLOSE ** (1 / points.shape[1])
        return cls(scaler, projection, points, max(float(radius), _ROUNDING))

    def contains(self, values: np.ndarray) -> np.ndarray:
        rows = self.scaler.transform(values) @ self.projection
        return np.isfinite(_distances(self.points, rows, rank=1, within=self.radius))


def _distances(
    points: np.ndarray, rows: np.ndarray, rank: int, within: float = np.inf
) -> np.ndarray:
    """From each row to its nearest point of this rank; infinite if there is none `within`."""
    from scipy.spatial import KDTree

    return np.ravel(KDTree(points).query(rows, [rank], distance_upper_bound=within)[0])
