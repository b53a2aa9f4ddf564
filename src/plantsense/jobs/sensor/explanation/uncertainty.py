"""How well the data fixes each tag's gain, by the theory of linear regression."""

import numpy as np

from plantsense.numerics.gaussian import ridge_precision

_MOST_INFLATION = 10.0  # the usual limit for the variance inflation factor
_MOST_PARTNERS = 3
_PARTNER_SHARE = 0.4  # of the largest coefficient
_RIDGE = 1e-4


def gain_errors(signals: np.ndarray, results: np.ndarray) -> np.ndarray:
    """The standard error of each tag's gain, per standard deviation of the tag.

    `signals` is results × tags × delays, and a gain is the sum of a tag's coefficients. The
    residuals of a plant are correlated in time, which the Cochrane-Orcutt method allows for.
    """
    count, tags, delays = signals.shape
    columns, correlation = signals.reshape(count, -1), 0.0
    columns, results = columns - columns.mean(axis=0), results - results.mean()
    noise = prior = float(results.var()) or 1.0
    for _ in range(5):
        x, y = (each[1:] - correlation * each[:-1] for each in (columns, results))
        # A weak prior, so that more tags than results still give a finite error.
        inverse = ridge_precision(x.T @ x, max(noise / prior, 1e-9))
        slopes, fitted = inverse @ x.T @ y, np.sum(inverse * (x.T @ x))
        noise = float(np.sum((y - x @ slopes) ** 2) / max(len(y) - fitted - 1, 1))
        residuals = results - columns @ slopes
        correlation = max(residuals[1:] @ residuals[:-1] / (residuals @ residuals or 1), 0)
    return np.sqrt(noise * np.einsum("iaib->i", inverse.reshape(tags, delays, tags, delays)))


def collinear_tags(signals: np.ndarray) -> list[list[int]]:
    """For each column that the others almost fix, those that do most of it; else none."""
    centred = signals - signals.mean(axis=0)
    unit = centred / np.linalg.norm(centred, axis=0).clip(min=1e-12)
    precision = ridge_precision(unit.T @ unit, _RIDGE)
    partners = []
    for tag, row in enumerate(precision):
        sizes = np.abs(row) * (np.arange(len(row)) != tag)
        largest = np.argsort(-sizes, kind="stable")[:_MOST_PARTNERS]
        largest = largest[sizes[largest] > _PARTNER_SHARE * sizes.max()]
        partners.append(largest.tolist() if row[tag] > _MOST_INFLATION else [])
    return partners
