"""Tags on a common scale, and how far each is from what the others imply."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from plantsense.jobs.classifier.shapes import require_array
from plantsense.modelfile.codec import stored_form
from plantsense.numerics.imputation import impute

_MOST_TAGS_IN_PRODUCTS = 12
_ROWS_PER_TERM = 10
_FARTHEST = 1e3  # in standard deviations; keeps products of wild readings finite


@stored_form("class features", version=1)
@dataclass(frozen=True)
class Features:
    """A fault often leaves every tag in its usual range and breaks a balance between them.

    Balances are sums of products, such as flow × temperature, so with enough rows each tag is
    predicted from the others and their products. Its departure is the error of that prediction.
    """

    centre: np.ndarray
    scale: np.ndarray
    precision: np.ndarray  # of the scaled tags
    relations: np.ndarray  # terms × departures

    def __post_init__(self) -> None:
        require_array(self.precision, len(self.centre), len(self.centre))

    @classmethod
    def learn(cls, values: np.ndarray) -> Self:
        rows, tags = values.shape
        low, high = np.quantile(values, [0.01, 0.99], axis=0)
        reach = np.where(high > low, 5 * (high - low), np.inf)
        values = values.clip(low - reach, high + reach)
        scale = np.where(np.ptp(values, axis=0) > 0, values.std(axis=0), 1.0)
        centre = values.mean(axis=0)
        scaled = (values - centre) / scale
        precision = np.linalg.inv(scaled.T @ scaled / rows + 1e-3 * np.eye(tags))
        if tags < 2 or rows < _ROWS_PER_TERM * tags:
            return cls(centre, scale, precision, np.zeros((1 + tags, 0)))
        pairs = np.triu_indices(tags)
        if tags > _MOST_TAGS_IN_PRODUCTS or rows < _ROWS_PER_TERM * len(pairs[0]):
            pairs = np.triu_indices(0)
        return cls(centre, scale, precision, _relations(_terms(scaled, *pairs), tags, *pairs))

    def columns(self, values: np.ndarray, gaps: np.ndarray | None = None) -> np.ndarray:
        """The scaled tags and then their departures, in the single precision that trees use.

        A cell marked in `gaps` becomes what the other cells of its row imply.
        """
        scaled = np.minimum(np.maximum((values - self.centre) / self.scale, -_FARTHEST), _FARTHEST)
        if gaps is not None:
            impute(scaled, gaps, self.precision)
        departures = scaled @ self.relations[: len(self.centre)] + self.relations[-1]
        first, second = self._pairs
        if len(first):
            departures += (
                scaled[:, first] * scaled[:, second] @ self.relations[len(self.centre) : -1]
            )
        return np.concatenate([scaled, departures], axis=1, dtype=np.float32)

    @cached_property
    def _pairs(self) -> tuple[np.ndarray, ...]:
        tags = len(self.centre)
        return np.triu_indices(tags if len(self.relations) > 1 + tags else 0)


def _terms(scaled: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    products = scaled[:, first] * scaled[:, second]
    return np.concatenate([scaled, products, np.ones((len(scaled), 1))], axis=1)


def _relations(terms: np.ndarray, tags: int, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    gram = terms.T @ terms + 0.1 * np.eye(terms.shape[1])
    inverse = np.linalg.inv(gram)
    relations = np.empty((len(gram), tags))
    for tag in range(tags):
        # Leave out the tag's own terms, by the inverse of a partitioned matrix.
        own = np.r_[tag, tags + np.flatnonzero((first == tag) | (second == tag))]
        relations[:, tag] = inverse[:, own] @ np.linalg.inv(inverse[np.ix_(own, own)])[:, 0]
    return relations / np.maximum((terms @ relations).std(axis=0), 1e-2)
