"""Multinomial logistic regression, which does best when rows are few."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import softmax

from plantsense.jobs.classifier.ensemble.members import SMOOTHING, LabelledFeatures
from plantsense.modelfile.codec import stored_form


@stored_form("logistic classifier", version=2)
@dataclass(frozen=True)
class LogisticClassifier:
    weights: np.ndarray
    offsets: np.ndarray
    smoothing: float = SMOOTHING

    @classmethod
    def fit(cls, rows: LabelledFeatures) -> Self:
        from sklearn.linear_model import LogisticRegression

        model = LogisticRegression(max_iter=1000, tol=1e-3)
        model.fit(rows.scaled_tags.astype(float), rows.codes)
        # With two classes only the second has weights.
        first = len(model.classes_) - len(model.coef_)
        weights = np.pad(model.coef_.T, ((0, 0), (first, 0)))
        return cls(weights, np.pad(model.intercept_, (first, 0)))

    def scores(self, features: np.ndarray) -> np.ndarray:
        logits = features[:, : len(self.weights)] @ self.weights + self.offsets
        return np.log(softmax(logits, axis=1) + self.smoothing)
