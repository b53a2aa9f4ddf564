"""The radial basis function (RBF) network that learns the static curve."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.optimize import nnls

from plantsense.jobs.controller.curve import MonotoneCurve

TABLE_POINTS = 161
FEWEST_UNITS, MOST_UNITS, SHRINK = 4, 40, 0.8
MIN_SLOPE = 0.005  # of the mean slope, so that the curve can always be inverted
_SPARE_UNITS = 2  # past each end, or the normalised network would level off there
_FOLDS = 4


@dataclass(frozen=True)
class MonotoneRBF:
    """A normalised RBF network on one input, with `units` radii between `low` and `high`.

    The centres lie one radius apart, where nearest-neighbour clustering puts them on a line that
    the data covers. Rising weights then give a rising curve. One unit stands for a straight line.
    """

    low: float
    high: float
    units: int

    @classmethod
    def validated(cls, x: np.ndarray, y: np.ndarray, folds: np.ndarray) -> Self:
        """Shrink the radius for as long as that helps to find `x` from `y` on rows left out."""
        radii = np.arange(np.log(FEWEST_UNITS / MOST_UNITS) / np.log(SHRINK))
        counts = np.round(FEWEST_UNITS / SHRINK**radii).astype(int).tolist()
        networks = [cls(float(x.min()), float(x.max()), units) for units in counts]
        errors = np.array([each._validation_error(x, y, folds % _FOLDS) for each in networks])
        return networks[np.argmax(errors <= 1.02 * errors.min())]

    def features(self, x: np.ndarray) -> np.ndarray:
        """Columns that each climb from 0 to 1: a weight on one is a rise between two centres."""
        position = (x[:, None] - self.low) / (self.high - self.low) * self.units
        if self.units == 1:
            return position
        centres = np.arange(-_SPARE_UNITS, self.units + _SPARE_UNITS + 1)
        gaussians = np.exp(-(((position - centres) / 1.2) ** 2))
        tails = gaussians[:, ::-1].cumsum(axis=1)[:, ::-1]
        return tails[:, 1:] / tails[:, :1]

    def fit(
        self, x: np.ndarray, y: np.ndarray, weights: np.ndarray, nuisance: np.ndarray | None = None
    ) -> MonotoneCurve:
        """The best rising curve, once the `nuisance` columns have explained what they can."""
        features = self.features(x)
        free = np.column_stack([np.ones(len(x)), *([] if nuisance is None else [nuisance])])
        both = np.column_stack([features, y]) * weights[:, None]
        explained = np.linalg.lstsq(free * weights[:, None], both, rcond=1e-8)[0]
        rest = both - (free * weights[:, None]) @ explained
        rises = self._rises(rest[:, :-1], rest[:, -1], np.ptp(y))
        table = np.linspace(self.low, self.high, TABLE_POINTS if self.units > 1 else 2)
        offset = explained[0, -1] - explained[0, :-1] @ rises
        return MonotoneCurve(table, offset + self.features(table) @ rises)

    def _rises(self, features: np.ndarray, y: np.ndarray, height: float) -> np.ndarray:
        least = MIN_SLOPE * height / self.units
        # Where rows are few, neighbouring rises are drawn towards each other.
        smoothing = 0.3 * np.diff(np.eye(features.shape[1]), axis=0)
        target = np.r_[y - least * features.sum(axis=1), np.zeros(len(smoothing))]
        system = np.column_stack([np.vstack([features, smoothing]), target])
        square = np.asarray(np.linalg.qr(system, "r"))
        return least + nnls(square[:, :-1], square[:, -1], maxiter=10_000)[0]

    def _validation_error(self, x: np.ndarray, y: np.ndarray, folds: np.ndarray) -> float:
        errors = []
        for fold in np.unique(folds):
            out = folds == fold
            curve = self.fit(x[~out], y[~out], np.ones(np.count_nonzero(~out)))
            errors.append(curve.inverse.over(y[out]) - x[out])
        return float(np.abs(np.concatenate(errors)).mean())
