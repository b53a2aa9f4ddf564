"""The scaled tags, and the residual of each tag given the others."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from plantsense.jobs.classifier.shapes import require_array
from plantsense.numerics.gaussian import ridge_precision
from plantsense.numerics.imputation import impute
from plantsense.numerics.scaling import Scaler, glitch_bounds

_MOST_TAGS_IN_PRODUCTS = 12
_ROWS_PER_TERM = 10
_SCALED_LIMIT = 1e3  # keeps the products of outliers finite


@dataclass(frozen=True)
class ResidualFeatures:
    """A fault often leaves every tag in its usual range and breaks a balance between them.

    Balances are sums of products, such as flow × temperature, so with enough rows each tag is
    regressed on the others and their products. The residuals are features, beside the tags.
    """

    scaler: Scaler
    precision: np.ndarray  # of the scaled tags
    coefficients: np.ndarray  # terms × residuals; the terms are tags, products and a constant

    def __post_init__(self) -> None:
        require_array(self.precision, len(self.scaler.centre), len(self.scaler.centre))

    @classmethod
    def fit(cls, values: np.ndarray) -> Self:
        rows, tags = values.shape
        values = values.clip(*glitch_bounds(values))
        scaler = Scaler.fit(values, _SCALED_LIMIT)
        scaled = scaler.transform(values)
        precision = ridge_precision(scaled.T @ scaled / rows, 1e-3)
        if tags < 2 or rows < _ROWS_PER_TERM * tags:
            return cls(scaler, precision, np.zeros((1 + tags, 0)))
        pairs = np.triu_indices(tags)
        if tags > _MOST_TAGS_IN_PRODUCTS or rows < _ROWS_PER_TERM * len(pairs[0]):
            pairs = np.triu_indices(0)
        return cls(scaler, precision, _residual_coefficients(scaled, *pairs))

    def transform(self, values: np.ndarray, missing: np.ndarray | None = None) -> np.ndarray:
        """The tags and then the residuals, in the single precision that trees use.

        A cell marked in `missing` is imputed from the other cells of its row.
        """
        scaled, tags = self.scaler.transform(values), len(self.precision)
        if missing is not None:
            impute(scaled, missing, self.precision)
        residuals = scaled @ self.coefficients[:tags] + self.coefficients[-1]
        first, second = self._pairs
        if len(first):
            residuals += scaled[:, first] * scaled[:, second] @ self.coefficients[tags:-1]
        return np.concatenate([scaled, residuals], axis=1, dtype=np.float32)

    @cached_property
    def _pairs(self) -> tuple[np.ndarray, ...]:
        tags = len(self.precision)
        return np.triu_indices(tags if len(self.coefficients) > 1 + tags else 0)


def _residual_coefficients(scaled: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    rows, tags = scaled.shape
    terms = np.hstack([scaled, scaled[:, first] * scaled[:, second], np.ones((rows, 1))])
    inverse = ridge_precision(terms.T @ terms, 0.1)
    coefficients = np.empty((len(inverse), tags))
    for tag in range(tags):
        # Leave out the tag's own terms, by the inverse of a partitioned matrix.
        own = np.r_[tag, tags + np.flatnonzero((first == tag) | (second == tag))]
        coefficients[:, tag] = inverse[:, own] @ np.linalg.inv(inverse[np.ix_(own, own)])[:, 0]
    return coefficients / np.maximum((terms @ coefficients).std(axis=0), 1e-2)
