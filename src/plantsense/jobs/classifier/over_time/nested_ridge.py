"""Nested ridge regressions: each target may use one more column than the one before.

One Cholesky factor solves them all, because its leading blocks factor the shorter problems.
"""

from typing import NamedTuple

import numpy as np

_PENALTIES = np.logspace(-6, 3, 10)


class NestedRidge(NamedTuple):
    coefficients: np.ndarray  # columns × targets
    variances: np.ndarray  # of each target's error on new rows
    gains: np.ndarray  # of log evidence, over a model with only a mean


def fit_nested_ridge(
    covariance: np.ndarray, targets: np.ndarray, rows: int, floor: float
) -> NestedRidge:
    """Regress the combinations `targets` of some columns, each on the columns before its own.

    The targets belong to the last columns, in order. Each gets the penalty with most evidence.
    No variance is below `floor`.
    """
    from scipy.linalg.lapack import dtrtri

    width, count = targets.shape
    allowed = np.arange(width)[:, None] < width - count + np.arange(count)
    cross = covariance @ targets
    total = np.maximum((targets * cross).sum(axis=0), 0)
    best = NestedRidge(np.zeros((width, count)), total + floor, np.zeros(count))
    for penalty in _PENALTIES:
        # A class may have far more variance than the reference, which needs a larger penalty.
        penalty = max(penalty, 1e-12 * covariance.trace())
        factor = np.linalg.cholesky(covariance + penalty * np.eye(width))
        inverse = dtrtri(factor, lower=1)[0]
        projected = inverse @ cross * allowed
        penalised = np.maximum(total - np.square(projected).sum(axis=0), 0)
        complexity = np.log(factor.diagonal() ** 2 / penalty) @ allowed
        gains = (rows * np.log((total + floor) / (penalised + floor)) - complexity) / 2
        freedom = 1 + (1 - penalty * np.square(inverse).sum(axis=1)) @ allowed
        better = (gains > best.gains) & (freedom < rows / 2)
        coefficients = inverse.T @ projected[:, better]
        unexplained = np.maximum(
            penalised[better] - penalty * np.square(coefficients).sum(axis=0), 0
        )
        best.coefficients[:, better], best.gains[better] = coefficients, gains[better]
        best.variances[better] = unexplained / (1 - freedom[better] / rows) ** 2 + floor
    return best
