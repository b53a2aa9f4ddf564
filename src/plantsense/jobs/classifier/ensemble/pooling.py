"""An ensemble of classifiers: a weighted sum of their log probabilities."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import log_softmax

from plantsense.jobs.classifier.ensemble.features import ResidualFeatures
from plantsense.jobs.classifier.ensemble.members import ClassScorer, FitMember, LabelledFeatures
from plantsense.jobs.classifier.examples import Examples

_LEAST_WEIGHT = 0.05  # of the largest; a member with less is not worth its time
_CALIBRATION_ROWS = 1500
_SHRINKAGE = 0.2  # towards equal weights, which bounds them when every held-out row is right


@dataclass(frozen=True)
class ClassifierEnsemble:
    features: ResidualFeatures
    members: list[ClassScorer]
    weights: np.ndarray

    @classmethod
    def fit(cls, examples: Examples, members: Sequence[FitMember]) -> Self:
        """Every member gets the weight 1."""
        values, codes = examples.sample()
        features = ResidualFeatures.fit(values)
        rows = LabelledFeatures(features.transform(values), codes, values.shape[1])
        return cls(features, [fit(rows) for fit in members], np.ones(len(members)))

    @classmethod
    def fit_calibrated(cls, examples: Examples, members: Sequence[FitMember]) -> Self:
        """With the weights that maximise the likelihood of held-out rows."""
        scores, codes = [], []
        for train, test in reversed(examples.splits()):
            values, truth = test.sample()
            ensemble = cls.fit(train, members)
            scores.append(ensemble.member_scores(ensemble.features.transform(values)))
            codes.append(truth)
            if sum(map(len, codes)) >= _CALIBRATION_ROWS:
                break
        weights = np.full(len(members), 1 / len(members))
        if scores:
            weights = _likeliest_weights(np.vstack(scores), np.concatenate(codes), weights)
        kept = np.flatnonzero(weights >= _LEAST_WEIGHT * weights.max()).tolist()
        return replace(cls.fit(examples, [members[k] for k in kept]), weights=weights[kept])

    def member_scores(self, features: np.ndarray) -> np.ndarray:
        """Rows × classes × members."""
        return np.array([member.scores(features) for member in self.members]).transpose(1, 2, 0)

    def scores(self, features: np.ndarray) -> np.ndarray:
        return self.member_scores(features) @ self.weights


def _likeliest_weights(scores: np.ndarray, codes: np.ndarray, equal: np.ndarray) -> np.ndarray:
    from scipy.optimize import minimize

    rows, classes, _ = scores.shape
    # Label smoothing by one row, so that a few easy rows cannot justify certainty.
    targets = (rows * np.eye(classes)[codes] + 1 / classes) / (rows + 1)

    def loss_and_gradient(weights: np.ndarray) -> tuple[float, np.ndarray]:
        logs, offset = log_softmax(scores @ weights, axis=1), weights - equal
        loss = _SHRINKAGE * offset @ offset - (targets * logs).sum()
        gradient = 2 * _SHRINKAGE * offset + np.einsum("rc,rcm->m", np.exp(logs) - targets, scores)
        return loss / rows, gradient / rows

    return minimize(loss_and_gradient, equal, jac=True, bounds=[(1e-3, 10)] * len(equal)).x
