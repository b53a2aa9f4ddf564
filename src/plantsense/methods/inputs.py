"""Checking and scaling of what the estimators are given."""

from collections.abc import Collection
from numbers import Integral, Real

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from plantsense.errors import PlantsenseError, unknown_name

LARGEST = 1e100  # squared distances between such values still fit a float


class ScaledEstimator(BaseEstimator):
    """An estimator that works on `(X - mean_) / scale_`."""

    def _learn_scaling(self, X: np.ndarray, standardize: bool = True) -> np.ndarray:
        if max(X.max(), -X.min()) > LARGEST:
            raise PlantsenseError(f"X holds a value beyond {LARGEST:g}; remove that row.")
        self.mean_ = np.einsum("ij->j", X) / len(X)
        rows = np.subtract(X, self.mean_, order="C")
        spread = np.sqrt(np.einsum("ij,ij->j", rows, rows) / len(X))
        varies = spread > len(X) * np.finfo(float).eps * abs(self.mean_)
        self.scale_ = np.where(varies & bool(standardize), spread, 1.0)
        rows /= self.scale_
        return rows

    def _scaled(self, X: np.ndarray) -> np.ndarray:
        bound = LARGEST * self.scale_
        return np.ascontiguousarray((X - self.mean_).clip(-bound, bound) / self.scale_)

    def _queries(self, X: ArrayLike) -> np.ndarray:
        """Checked and scaled rows. A plain array skips checks that cost more than a prediction."""
        if (
            type(X) is np.ndarray
            and X.dtype == float
            and hasattr(self, "scale_")
            and not hasattr(self, "feature_names_in_")
            and X.shape[1:] == self.scale_.shape
            and X.size
            and np.isfinite(X).all()
        ):
            return self._scaled(X)
        check_is_fitted(self)
        return self._scaled(validate_data(self, X, dtype=float, reset=False))


def regression_data(
    estimator: BaseEstimator, X: ArrayLike, y: ArrayLike, reset: bool = True
) -> tuple[np.ndarray, np.ndarray]:
    rows, targets = validate_data(estimator, X, y, dtype=float, y_numeric=True, reset=reset)
    targets = targets.astype(float)
    if not abs(targets).max() <= LARGEST:
        raise PlantsenseError(f"y holds NaN or a value beyond {LARGEST:g}; remove that row.")
    return rows, targets


def classification_data(
    estimator: BaseEstimator, X: ArrayLike, y: ArrayLike, reset: bool = True
) -> tuple[np.ndarray, np.ndarray]:
    rows, labels = validate_data(estimator, X, y, dtype=float, reset=reset)
    if labels.dtype.kind not in "iubU":  # these are always classes, and the check sorts them
        check_classification_targets(labels)
    return rows, labels


def rms_radius(rows: np.ndarray) -> float:
    """The root-mean-square distance of rows from their mean, or 1 if all are the same."""
    return float(np.sqrt((rows - rows[0]).var(axis=0).sum())) or 1.0


def require_positive(**settings: object) -> None:
    """Each setting is None or a positive number."""
    for name, value in settings.items():
        if value is not None and not (
            isinstance(value, Real) and 1 / LARGEST <= float(value) <= LARGEST
        ):
            raise PlantsenseError(f"{name} must be a positive, finite number, not {value!r}.")


def require_counts(**settings: int) -> None:
    for name, value in settings.items():
        if not isinstance(value, Integral) or value < 1:
            raise PlantsenseError(f"{name} must be a whole number from 1 up, not {value!r}.")


def require_choice(kind: str, name: str, known: Collection[str]) -> None:
    if name not in known:
        raise unknown_name(kind, str(name), known)
