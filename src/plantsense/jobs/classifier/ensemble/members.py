"""What a member of an ensemble learns from, and what it offers."""

from collections.abc import Callable
from typing import NamedTuple, Protocol, Self

import numpy as np

from plantsense.jobs.classifier.examples import stratified_rows

# Added to a member's probabilities before the logarithm, so that no member can exclude a class.
SMOOTHING = 0.01


class LabelledFeatures(NamedTuple):
    """Rows of `ResidualFeatures` with their classes. The first `tags` features are the tags."""

    features: np.ndarray
    codes: np.ndarray
    tags: int

    @property
    def scaled_tags(self) -> np.ndarray:
        return self.features[:, : self.tags]

    @property
    def one_hot(self) -> np.ndarray:
        return np.eye(self.codes.max() + 1)[self.codes]

    def at_most(self, rows: int) -> Self:
        kept = stratified_rows(self.codes, rows)
        return self._replace(features=self.features[kept], codes=self.codes[kept])


class ClassScorer(Protocol):
    """A member of an ensemble. Each is a stored form."""

    def scores(self, features: np.ndarray) -> np.ndarray:
        """Rows × classes, on the scale of log probabilities."""


FitMember = Callable[[LabelledFeatures], ClassScorer]
