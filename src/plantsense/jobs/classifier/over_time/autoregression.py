"""A vector autoregression for each class: every reading predicted from the readings before it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from plantsense.jobs.classifier.over_time.recursions import student_log_likelihoods
from plantsense.jobs.classifier.over_time.settings import HMMSettings
from plantsense.jobs.classifier.shapes import require_array


class _Marginalisation(NamedTuple):
    """For one pattern of missing cells, whitened so that they are independent with variance 1."""

    whitening: np.ndarray  # from a window to the cells' distances from their conditional mean
    loadings: np.ndarray  # for each class, from the cells to the residuals
    gain: np.ndarray  # for each class, from the residuals to the likeliest cells
    log_determinants: np.ndarray


@dataclass(frozen=True)
class ClassAutoregression:
    """`window @ weights + offsets` is each class's standardised residual for each tag.

    A window is some consecutive rows, oldest first, less `centre`, side by side.
    """

    centre: np.ndarray  # tags
    weights: np.ndarray  # window × classes × tags
    offsets: np.ndarray  # classes × tags
    log_scales: np.ndarray  # classes
    precision: np.ndarray  # window × window: the prior of missing cells

    def __post_init__(self) -> None:
        require_array(self.log_scales, len(self.offsets))
        require_array(self.precision, len(self.weights), len(self.weights))

    @cached_property
    def lags(self) -> int:
        return len(self.weights) // len(self.centre) - 1

    def score(
        self, windows: np.ndarray, missing: np.ndarray | None, settings: HMMSettings
    ) -> tuple[np.ndarray, np.ndarray]:
        """The residuals (rows × classes × tags) and the log likelihoods (rows × classes)."""
        residuals = (windows @ self._flat_weights).reshape(-1, *self.offsets.shape)
        residuals += self.offsets
        costs = None if missing is None else self._marginalise(residuals, windows, missing)
        logs = student_log_likelihoods(
            residuals,
            self.log_scales,
            settings.degrees_of_freedom,
            settings.outlier_residual,
            settings.outlier_evidence,
        )
        return residuals, logs if costs is None else logs - costs

    def _marginalise(
        self, residuals: np.ndarray, windows: np.ndarray, missing: np.ndarray
    ) -> np.ndarray:
        """Integrate the missing cells out, in place. Returns the cost in log likelihood."""
        costs = np.zeros(residuals.shape[:2])
        changes = np.flatnonzero((missing[1:] != missing[:-1]).any(axis=1)) + 1
        for first, end in pairwise([0, *changes.tolist(), len(missing)]):
            if missing[first : first + 1].any():
                rows, terms = slice(first, end), self._cached_terms(missing[first].tobytes())
                imputed = residuals[rows].swapaxes(0, 1)
                imputed -= windows[rows] @ terms.whitening @ terms.loadings
                shifts = imputed @ terms.gain
                residuals[rows] = (imputed - shifts @ terms.loadings).swapaxes(0, 1)
                costs[rows] = np.square(shifts).sum(axis=2).T / 2 + terms.log_determinants
        return costs

    def _terms(self, pattern: bytes) -> _Marginalisation:
        cells = np.flatnonzero(np.frombuffer(pattern, bool))
        root = np.linalg.inv(np.linalg.cholesky(self.precision[np.ix_(cells, cells)]))
        loadings = root @ self.weights[cells].swapaxes(0, 1)
        classes, count, tags = loadings.shape
        # Ridge regression by QR, which stays accurate when the loadings are very large.
        identity = np.broadcast_to(np.eye(count), (classes, count, count))
        q, r = np.linalg.qr(np.concatenate([loadings.mT, identity], axis=1))
        gain = np.linalg.solve(r, q[:, :tags].mT).mT
        log_determinants = np.log(np.abs(r.diagonal(axis1=1, axis2=2))).sum(axis=1)
        return _Marginalisation(self.precision[:, cells] @ root.T, loadings, gain, log_determinants)

    @cached_property
    def _cached_terms(self) -> Callable[[bytes], _Marginalisation]:
        return lru_cache(maxsize=16)(self._terms)

    @cached_property
    def _flat_weights(self) -> np.ndarray:
        return self.weights.reshape(len(self.weights), -1)


def windows_of(rows: np.ndarray, lags: int) -> np.ndarray:
    """For each row that has `lags` rows before it, those and itself side by side."""
    if len(rows) <= lags:
        return np.empty((0, (lags + 1) * rows.shape[1]), rows.dtype)
    if len(rows) == lags + 1:  # a single step
        return rows.reshape(1, -1)
    return np.hstack([rows[lag : len(rows) - lags + lag] for lag in range(lags + 1)])
