"""Putting tags on a common scale."""

from dataclasses import dataclass
from statistics import NormalDist
from typing import Self

import numpy as np

from plantsense.numerics.compiled import vectorised

GLITCH_SPANS = 5.0
_NORMAL_95 = NormalDist().inv_cdf(0.95)
_UNBOUNDED = 1e300  # Vectorised loops may not be given infinities.


@dataclass(frozen=True)
class Scaler:
    """Standardises each column, and clips the result to `limit` standard deviations."""

    centre: np.ndarray
    scale: np.ndarray
    limit: float

    @classmethod
    def fit(cls, values: np.ndarray, limit: float = np.inf) -> Self:
        """By mean and standard deviation. A constant column gets the scale 1."""
        centre, scale = mean_and_spread(values)
        return cls(centre, np.where(varies(scale, centre), scale, 1.0), limit)

    def transform(self, values: np.ndarray) -> np.ndarray:
        return _standardise(values, self.centre, self.scale, min(self.limit, _UNBOUNDED))

    def inverse_transform(self, scaled: np.ndarray) -> np.ndarray:
        return self.centre + scaled * self.scale


def mean_and_spread(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each column's mean and standard deviation. A constant column's are exact at any length."""
    centre = values.mean(axis=0)
    # The rounding error of a sum grows with the rows; a second pass measures and removes it.
    deviations = values - centre
    error = deviations.mean(axis=0)
    deviations -= error
    return centre + error, np.sqrt(np.square(deviations, out=deviations).mean(axis=0))


def varies(spread: np.ndarray, centre: np.ndarray) -> np.ndarray:
    """Differences as small as rounding errors are no variation."""
    return spread > 1e-12 * np.abs(centre)


def glitch_bounds(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each column, the bounds beyond which a training reading is taken for a glitch."""
    low, high = np.quantile(values, [0.01, 0.99], axis=0)
    margin = np.where(high > low, GLITCH_SPANS * (high - low), np.inf)
    return low - margin, high + margin


@vectorised
def _standardise(
    values: np.ndarray, centre: np.ndarray, scale: np.ndarray, limit: float
) -> np.ndarray:
    rows, columns = values.shape
    if len(centre) != columns or len(scale) != columns:
        raise ValueError("the scaler does not fit the columns")
    scaled = np.empty((rows, columns))
    for row in range(rows):
        for column in range(columns):
            distance = (values[row, column] - centre[column]) / scale[column]
            scaled[row, column] = min(max(distance, -limit), limit)
    return scaled


def robust_std(residuals: np.ndarray) -> float:
    """The standard deviation of normal residuals, of which a tenth may be outliers."""
    # `np.quantile` takes five times as long for a few hundred.
    sizes = np.sort(np.abs(residuals), axis=None)
    return float(np.interp(0.9 * (len(sizes) - 1), np.arange(len(sizes)), sizes)) / _NORMAL_95
