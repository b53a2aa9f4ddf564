"""Curved and multi-mode relations, as a mixture of Gaussians with linear relations in each."""

import warnings
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from plantsense.jobs.monitor.normal_data import FOLDS
from plantsense.numerics.compiled import compiled
from plantsense.numerics.gaussian import ridge_precision

_MOST_MODES = 8
_MOST_CELLS = 160  # modes × tags, which bounds the time for each row
_ROWS_PER_CELL = 60
_RIDGE = 1e-2
_LEAST_GAIN = 0.05  # in log likelihood over one Gaussian, for each row and tag


@dataclass(frozen=True)
class OperatingModes:
    shares: np.ndarray
    means: np.ndarray  # modes × tags
    precisions: np.ndarray  # modes × tags × tags

    @classmethod
    def of(cls, rows: np.ndarray, memberships: np.ndarray) -> Self:
        """`memberships` is rows × modes."""
        counts = memberships.sum(axis=0) + 1e-6
        means = memberships.T @ rows / counts[:, None]
        precisions = [
            ridge_precision((share[:, None] * (rows - mean)).T @ (rows - mean), _RIDGE)
            for mean, share in zip(means, (memberships / counts).T, strict=True)
        ]
        return cls(counts / counts.sum(), means, np.array(precisions))

    def residuals(self, rows: np.ndarray) -> np.ndarray:
        """Each tag's standardised error given the others, in the mode that the others point to."""
        errors = (rows @ self._stacked).reshape(len(rows), *self.means.shape)
        return _in_likeliest_mode(rows, errors, self.means, *self._terms)

    @property
    def response(self) -> np.ndarray:
        """How far a step of one in a tag moves its residual, on average."""
        return self.shares @ self._terms[1]

    @cached_property
    def _stacked(self) -> np.ndarray:
        return np.hstack(list(self.precisions))

    @cached_property
    def _terms(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        roots = np.sqrt(self.precisions.diagonal(axis1=1, axis2=2))
        log_weights = np.log(self.shares) + np.linalg.slogdet(self.precisions)[1] / 2
        at_mean = np.einsum("ki,kij->kj", self.means, self.precisions)
        return at_mean, roots, log_weights[:, None] - np.log(roots)


def learn_modes(
    rows: np.ndarray, folds: np.ndarray, related: np.ndarray
) -> tuple[OperatingModes, list[OperatingModes]] | None:
    """From all the rows, and without each fold. None if one Gaussian does about as well."""
    tags = int(related.sum())
    count = min(_MOST_MODES, _MOST_CELLS // max(tags, 1), len(rows) // (_ROWS_PER_CELL * tags or 1))
    if tags < 2 or count < 2:
        return None
    from sklearn.mixture import GaussianMixture  # Slow to import; a running monitor does without.

    values = rows[:, related]
    with warnings.catch_warnings(action="ignore"):  # A rough mixture serves as well.
        one, many = (
            GaussianMixture(modes, reg_covar=_RIDGE, max_iter=15, random_state=0).fit(values)
            for modes in (1, count)
        )
    if one.bic(values) - many.bic(values) < 2 * _LEAST_GAIN * values.size:
        return None
    rows, memberships = rows * related, many.predict_proba(values)
    without = [OperatingModes.of(rows[folds != k], memberships[folds != k]) for k in range(FOLDS)]
    return OperatingModes.of(rows, memberships), without


@compiled
def _in_likeliest_mode(
    rows: np.ndarray,
    errors: np.ndarray,
    means: np.ndarray,
    at_mean: np.ndarray,
    roots: np.ndarray,
    log_weights: np.ndarray,
) -> np.ndarray:
    """A tag has no say in the choice of its own mode, or a fault could choose one that fits it."""
    count, modes, tags = errors.shape
    residuals, best = np.zeros((count, tags)), np.empty(tags)
    for row in range(count):
        best.fill(-np.inf)
        for mode in range(modes):
            distance = 0.0
            for tag in range(tags):
                errors[row, mode, tag] -= at_mean[mode, tag]
                distance += errors[row, mode, tag] * (rows[row, tag] - means[mode, tag])
            for tag in range(tags):
                residual = errors[row, mode, tag] / roots[mode, tag]
                likelihood = log_weights[mode, tag] - (distance - residual**2) / 2
                if likelihood > best[tag]:
                    best[tag], residuals[row, tag] = likelihood, residual
    return residuals
