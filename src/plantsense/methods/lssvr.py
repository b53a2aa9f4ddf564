"""Least-squares support vector regression."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import linalg
from sklearn.base import RegressorMixin

from plantsense.errors import PlantsenseError
from plantsense.methods.inputs import (
    ScaledEstimator,
    regression_data,
    require_counts,
    require_positive,
    rms_radius,
)
from plantsense.methods.kernels import distance_blocks, gaussian_sums, squared_distances
from plantsense.methods.penalty_path import held_out_errors
from plantsense.methods.validation import CV, Folds, make_folds, sample

SIGMAS_PER_RADIUS = 2.0 ** np.arange(3, -4, -1)
PENALTIES = np.logspace(-1, 5, 13)
MAX_FITTED_ROWS = 20_000

Grid = float | Sequence[float] | np.ndarray | None


class LSSVR(RegressorMixin, ScaledEstimator):
    """Solves `[[0, 1'], [1, K + I/C]] [b; α] = [0; y]` with `K = exp(-‖x - x'‖² / 2σ²)`.

    It fails far from the training rows, where it returns the constant `b`.

    Args:
        sigma: The kernel's width, or several to validate. None tries 1/8 to 8 times the rows'
            root-mean-square distance from their mean.
        C: The weight of the errors (γ in the literature), or several. None tries 0.1 to 100,000.
        max_support: With more rows, a sample of this size is validated and carries the kernels,
            whose coefficients are then fitted to up to 20,000 rows.
        standardize: Scale each input to unit variance.
        cv: A number of blocks of consecutive rows, a splitter, or (train, test) index pairs.

    Attributes:
        support_: (kernels, inputs), scaled.
        dual_coef_, intercept_: α and b.
        sigma_, C_: The settings in use.
        cv_errors_: Mean squared held-out errors, (sigmas, Cs); zeros if nothing was validated.

    >>> x = np.linspace(0, 3, 50)[:, None]
    >>> LSSVR().fit(x, np.sin(x[:, 0])).predict([[1.5]]).round(2)
    array([1.])
    """

    def __init__(
        self,
        sigma: Grid = None,
        C: Grid = None,
        *,
        max_support: int = 1500,
        standardize: bool = True,
        cv: CV = 5,
    ) -> None:
        self.sigma = sigma
        self.C = C
        self.max_support = max_support
        self.standardize = standardize
        self.cv = cv

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        require_counts(max_support=self.max_support)
        X, y = regression_data(self, X, y)
        rows, y_mean = self._learn_scaling(X, self.standardize), y.mean()
        y = y - y_mean
        kept = sample(len(y), self.max_support)
        self.support_ = rows[kept]
        distances = squared_distances(self.support_, self.support_)
        self._choose_settings(distances, y[kept], make_folds(self.cv, X, y, kept, by_class=False))
        kernel = _gaussian(distances, self.sigma_)
        if len(kept) == len(y):
            self.dual_coef_, bias = _solve(kernel, y, self.C_)
        else:
            fitted = sample(len(y), max(MAX_FITTED_ROWS, self.max_support))
            self.dual_coef_, bias = self._solve_reduced(kernel, rows[fitted], y[fitted])
        self.intercept_ = float(bias + y_mean)
        return self

    def predict(self, X: ArrayLike) -> np.ndarray:
        rows, gamma = self._queries(X), 0.5 / self.sigma_**2
        return gaussian_sums(rows, self.support_, self.dual_coef_, gamma) + self.intercept_

    def _choose_settings(self, distances: np.ndarray, y: np.ndarray, folds: Folds) -> None:
        sigmas = _candidates("sigma", self.sigma, rms_radius(self.support_) * SIGMAS_PER_RADIUS)
        penalties = _candidates("C", self.C, PENALTIES)
        self.cv_errors_ = np.zeros((len(sigmas), len(penalties)))
        if folds and self.cv_errors_.size > 1:
            for errors, sigma in zip(self.cv_errors_, sigmas, strict=True):
                errors[:] = held_out_errors(_gaussian(distances, sigma), y, penalties, folds)
        row, column = np.unravel_index(self.cv_errors_.argmin(), self.cv_errors_.shape)
        self.sigma_, self.C_ = float(sigmas[row]), float(penalties[column])

    def _solve_reduced(
        self, kernel: np.ndarray, rows: np.ndarray, y: np.ndarray
    ) -> tuple[np.ndarray, float]:
        """The same loss over more rows, with kernels on the support alone (Nyström)."""
        values, vectors = np.linalg.eigh(kernel)
        retained = values > 1e-10 * values[-1]
        basis = vectors[:, retained] / np.sqrt(values[retained])
        size = basis.shape[1]
        gram, moments, mean = np.zeros((size, size)), np.zeros(size), np.zeros(size)
        for part, block in distance_blocks(rows, self.support_, -0.5 / self.sigma_**2, rows=1024):
            features = np.exp(block, out=block) @ basis
            gram += features.T @ features
            moments += y[part] @ features
            mean += features.sum(axis=0) / len(y)
        gram += np.eye(size) / self.C_ - len(y) * np.outer(mean, mean)
        weights = np.linalg.solve(gram, moments - y.sum() * mean)
        return basis @ weights, float(y.mean() - mean @ weights)


def _candidates(name: str, given: Grid, default: np.ndarray) -> np.ndarray:
    values = default if given is None else np.ravel(given)
    for value in values.tolist() or [given]:
        require_positive(**{name: value})
    return values.astype(float)


def _gaussian(distances: np.ndarray, sigma: float) -> np.ndarray:
    logs = distances * (-0.5 / sigma**2)
    return np.exp(logs, out=logs)


def _solve(kernel: np.ndarray, y: np.ndarray, penalty: float) -> tuple[np.ndarray, float]:
    kernel[np.diag_indices_from(kernel)] += 1 / penalty
    try:
        factor = linalg.cho_factor(kernel.T, overwrite_a=True, check_finite=False)
    except linalg.LinAlgError:
        raise PlantsenseError(f"C = {penalty:g} is too large for rows this alike.") from None
    for_y, for_ones = linalg.cho_solve(factor, np.column_stack([y, np.ones(len(y))])).T
    bias = for_y.sum() / for_ones.sum()
    return for_y - bias * for_ones, bias
