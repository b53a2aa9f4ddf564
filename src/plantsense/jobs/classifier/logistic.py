"""Multinomial logistic regression, which does best when rows are few."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import softmax

from plantsense.jobs.classifier.panel import Lesson, doubted_log
from plantsense.modelfile.codec import stored_form


@stored_form("class logistic", version=1)
@dataclass(frozen=True)
class Logistic:
    weights: np.ndarray
    offsets: np.ndarray

    @classmethod
    def learn(cls, lesson: Lesson) -> Self:
        from sklearn.linear_model import LogisticRegression

        model = LogisticRegression(max_iter=1000, tol=1e-3)
        model.fit(lesson.scaled.astype(float), lesson.codes)
        # With two classes only the second has weights.
        first = len(model.classes_) - len(model.coef_)
        weights = np.pad(model.coef_.T, ((0, 0), (first, 0)))
        return cls(weights, np.pad(model.intercept_, (first, 0)))

    def scores(self, columns: np.ndarray) -> np.ndarray:
        logits = columns[:, : len(self.weights)] @ self.weights + self.offsets
        return doubted_log(softmax(logits, axis=1))
