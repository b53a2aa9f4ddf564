"""An ensemble of classifiers: a weighted sum of their log probabilities."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import NamedTuple, Self

import numpy as np
from scipy.special import log_softmax

from plantsense.jobs.classifier.ensemble.features import ResidualFeatures
from plantsense.jobs.classifier.ensemble.members import ClassScorer, FitMember, LabelledFeatures
from plantsense.jobs.classifier.examples import Examples

_LEAST_WEIGHT = 0.05  # of the largest; a member with less is not worth its time
_CALIBRATION_ROWS = 400
_SHRINKAGE = 0.2  # towards equal weights, which bounds them when every held-out row is right


class HeldOutScores(NamedTuple):
    scores: np.ndarray  # rows × classes × members
    codes: np.ndarray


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

    def held_out_scores(self, test: Examples) -> HeldOutScores:
        values, codes = test.sample()
        return HeldOutScores(self.member_scores(self.features.transform(values)), codes)

    def pruned(self, weights: np.ndarray) -> Self:
        """With these weights, and without the members whose weight is zero."""
        members = [*compress(self.members, weights)]
        return replace(self, members=members, weights=weights[weights > 0])

    def member_scores(self, features: np.ndarray) -> np.ndarray:
        """Rows × classes × members."""
        return np.array([member.scores(features) for member in self.members]).transpose(1, 2, 0)

    def scores(self, features: np.ndarray) -> np.ndarray:
        return self.member_scores(features) @ self.weights


def cross_validate(examples: Examples, members: Sequence[FitMember]) -> list[HeldOutScores]:
    """The members' scores on as many folds as it takes to choose their weights."""
    folds = []
    for train, test in reversed(examples.splits()):
        folds.append(ClassifierEnsemble.fit(train, members).held_out_scores(test))
        if sum(len(fold.codes) for fold in folds) >= _CALIBRATION_ROWS:
            break
    return folds


def member_weights(folds: list[HeldOutScores], members: int) -> np.ndarray:
    """Those that maximise the likelihood of the held-out rows. A small one becomes zero."""
    weights = np.full(members, 1 / members)
    if folds:
        scores, codes = map(np.concatenate, zip(*folds, strict=True))
        weights = _likeliest_weights(scores, codes, weights)
    return weights * (weights >= _LEAST_WEIGHT * weights.max())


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
