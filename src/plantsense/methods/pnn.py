"""Specht's probabilistic neural network."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax
from sklearn.base import ClassifierMixin

from plantsense.methods.calibration import best_temperature
from plantsense.methods.inputs import (
    ScaledEstimator,
    classification_data,
    require_choice,
    require_positive,
    rms_radius,
)
from plantsense.methods.kernels import BLOCK_CELLS, distance_blocks, squared_distances
from plantsense.methods.log_sum_exp import log_sum_exp
from plantsense.methods.validation import CV, Folds, make_folds, sample

PRIORS = ("equal", "empirical")
SIGMA_RANGE = (0.005, 2.0)  # times the rows' root-mean-square distance from their mean
MAX_TUNING_ROWS = 3_000


class PNN(ClassifierMixin, ScaledEstimator):
    """A class scores the mean of `exp(-‖x - xⱼ‖² / 2σ²)` over its training rows.

    It keeps every row, so more rows make prediction slower. Far from the data it gives the class
    of the nearest row. It fails when many inputs are irrelevant, since all have the same weight.

    Args:
        sigma: In standard deviations, or in the inputs' units without `standardize`. None
            validates 25 widths.
        priors: "equal" takes the mean over a class's rows. "empirical" takes the sum, which
            favours common classes and errs less when they stay common.
        standardize: Scale each input to unit variance.
        cv: A number of blocks of consecutive rows within each class, a splitter, or (train, test)
            index pairs.

    Attributes:
        patterns_: (rows, inputs), scaled and sorted by class.
        class_counts_: (classes,).
        sigma_: The width in use.
        temperature_: Probabilities go as `score ** (1 / temperature_)`, since the most accurate
            width is often overconfident. It is 1 when `sigma` is given.

    >>> PNN(1.0).fit([[0], [1], [9]], ["low", "low", "high"]).predict([[7]]).tolist()
    ['high']
    """

    def __init__(
        self,
        sigma: float | None = None,
        *,
        priors: str = "equal",
        standardize: bool = True,
        cv: CV = 5,
    ) -> None:
        self.sigma = sigma
        self.priors = priors
        self.standardize = standardize
        self.cv = cv

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        require_choice("priors", self.priors, PRIORS)
        X, y = classification_data(self, X, y)
        rows = self._learn_scaling(X, self.standardize)
        self.classes_, codes = np.unique(y, return_inverse=True)
        self.patterns_, self.class_counts_ = _by_class(rows, codes, len(self.classes_))
        self._set_width(rows, codes)
        return self

    def predict(self, X: ArrayLike) -> np.ndarray:
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        scores = self._log_scores(self._queries(X), self.patterns_, self.class_counts_)
        return softmax(scores / self.temperature_, axis=1)

    def _log_scores(self, rows: np.ndarray, patterns: np.ndarray, counts: np.ndarray) -> np.ndarray:
        logs = np.full((len(rows), len(counts)), -np.inf)
        for code, group in enumerate(np.split(patterns, np.cumsum(counts)[:-1])):
            if len(group):
                for part, block in distance_blocks(rows, group, -0.5 / self.sigma_**2):
                    logs[part, code] = log_sum_exp(block)
        return logs + np.log(_class_weights(counts, self.priors))

    def _set_width(self, rows: np.ndarray, codes: np.ndarray) -> None:
        require_positive(sigma=self.sigma)
        if self.sigma is None:
            self._tune(rows, codes)
        else:
            self.sigma_, self.temperature_ = float(self.sigma), 1.0

    def _tune(self, rows: np.ndarray, codes: np.ndarray) -> None:
        kept = sample(len(rows), MAX_TUNING_ROWS)
        folds = make_folds(self.cv, rows, codes, kept, by_class=True)
        rows, codes, classes = rows[kept], codes[kept], len(self.classes_)
        low, high = np.log(rms_radius(rows) * np.array(SIGMA_RANGE))
        self.sigma_ = self._search(HeldOutAccuracy(rows, codes, folds, self.priors), low, high)
        scores, truth = [np.empty((0, classes))], [codes[:0]]
        for train, test in folds:
            patterns, counts = _by_class(rows[train], codes[train], classes)
            scores.append(self._log_scores(rows[test], patterns, counts))
            truth.append(codes[test])
        usual = max(1.0, (0.1 * rms_radius(rows) / self.sigma_) ** 2)  # log scores grow as 1 / σ²
        self.temperature_ = best_temperature(np.vstack(scores), np.concatenate(truth), usual)

    def _search(self, accuracy: "HeldOutAccuracy", low: float, high: float) -> float:
        """The best σ between two logarithms; of equals, the middle one."""
        sigmas = np.exp(np.linspace(low, high, 25))
        scores = np.array([accuracy(sigma) for sigma in sigmas])
        best = sigmas[scores == scores.max()]
        return float(best[len(best) // 2])


class HeldOutAccuracy:
    """A PNN's cross-validated accuracy as a function of σ. The distances are computed once."""

    def __init__(self, rows: np.ndarray, codes: np.ndarray, folds: Folds, priors: str) -> None:
        self.tested = sum(len(test) for _, test in folds)
        self.unit = rms_radius(rows)
        self.blocks = []
        for train, test in folds:
            patterns, counts = _by_class(rows[train] / self.unit, codes[train], codes.max() + 1)
            present = np.flatnonzero(counts)
            starts = (np.cumsum(counts) - counts)[present]
            weights = _class_weights(counts, priors)[present]
            for part in np.array_split(
                test, min(len(test), len(test) * len(train) // BLOCK_CELLS + 1)
            ):
                distances = squared_distances(rows[part] / self.unit, patterns)
                # Relative to the nearest row nothing that matters underflows, even in float32.
                distances -= distances.min(axis=1, keepdims=True)
                is_true = codes[part, None] == present
                self.blocks.append((distances.astype(np.float32), starts, weights, is_true))

    def __call__(self, sigma: float) -> float:
        right = 0
        for distances, starts, weights, is_true in self.blocks:
            logs = distances * np.float32(-0.5 * (self.unit / sigma) ** 2)
            scores = np.add.reduceat(np.exp(logs, out=logs), starts, axis=1) * weights
            right += is_true[np.arange(len(scores)), scores.argmax(axis=1)].sum()
        return right / max(self.tested, 1)


def _by_class(rows: np.ndarray, codes: np.ndarray, classes: int) -> tuple[np.ndarray, np.ndarray]:
    return rows[np.argsort(codes, kind="stable")], np.bincount(codes, minlength=classes)


def _class_weights(counts: np.ndarray, priors: str) -> np.ndarray:
    return 1 / np.maximum(counts, 1) if priors == "equal" else np.ones(len(counts))
