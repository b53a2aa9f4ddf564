"""The engine for independent samples."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from plantsense.core.answers import UNCERTAIN, Answers
from plantsense.core.block import Block
from plantsense.core.degrading import degrade
from plantsense.core.storage import stored
from plantsense.dynamics.holding import MISSING
from plantsense.methods.kernels import nearest
from plantsense.methods.probabilities import softmax
from plantsense.models.classifier.answering import log_probabilities, name_classes
from plantsense.models.classifier.examples import Examples
from plantsense.models.classifier.features import Features
from plantsense.models.classifier.importance import tag_weights
from plantsense.models.classifier.scorers import Scorer

_LANDMARKS = 400
_LEAST_WEIGHT = 0.05
_TUNING_ROWS = 20_000


@stored("familiar samples")
@dataclass(frozen=True)
class Familiar:
    """Where the training samples lie."""

    features: Features
    landmarks: np.ndarray
    reach: float
    covariance: np.ndarray

    @classmethod
    def learn(cls, examples: Examples) -> Self:
        values = examples.sample(_TUNING_ROWS)[0]
        features = Features.learn(values)
        points = np.random.default_rng(0).permutation(features.with_departures(values))
        landmarks, others = np.split(points, [min(_LANDMARKS, len(points) * 2 // 3)])
        reach = 2 * np.sqrt(np.quantile(nearest(others, landmarks)[1], 0.99)) + 1
        scaled = features.scaled(values)
        covariance = scaled.T @ scaled / len(scaled) + 1e-3 * np.eye(scaled.shape[1])
        return cls(features, landmarks, float(reach), covariance)

    def strangeness(self, values: np.ndarray) -> np.ndarray:
        """Above one for a sample unlike any in training."""
        points = self.features.with_departures(values).astype(float)
        return np.sqrt(nearest(points, self.landmarks)[1]) / self.reach

    def completed(self, values: np.ndarray, missing: np.ndarray) -> np.ndarray:
        """Each missing value becomes what the sample's other values imply."""
        values, features = values.copy(), self.features
        for row in np.flatnonzero(missing.any(axis=1)):
            gap, read = missing[row], ~missing[row]
            known = features.scaled(values[row])[read]
            implied = np.linalg.solve(self.covariance[read][:, read], known)
            implied = self.covariance[gap][:, read] @ implied
            values[row, gap] = features.centre[gap] + features.scale[gap] * implied
        return values


@stored("grader")
@dataclass(frozen=True)
class Grader:
    """Multiplies the probabilities of its members, each raised to the power of its weight."""

    classes: tuple[str, ...]
    members: list[Scorer]
    weights: np.ndarray
    familiar: Familiar
    tag_weights: np.ndarray

    @classmethod
    def learn(cls, examples: Examples, learners: Sequence[Callable[[Examples], Scorer]]) -> Self:
        weights = _blend_weights(examples, learners)
        kept = np.flatnonzero(weights >= _LEAST_WEIGHT * weights.max())
        members = [learners[member](examples) for member in kept]
        familiar = Familiar.learn(examples)
        return cls(examples.classes, members, weights[kept], familiar, tag_weights(examples))

    def start(self) -> None:
        return None

    def restart(self, state: None) -> None:
        pass

    def run(self, state: None, block: Block) -> Answers:
        values, missing = block.values, block.quality == MISSING
        if np.count_nonzero(missing):
            values = self.familiar.completed(values, missing)
        scores = _scores(self.members, values) @ self.weights
        strangeness = self.familiar.strangeness(values)
        # Far from the training samples no member has earned its confidence.
        scores /= np.maximum(strangeness, 1)[:, None] ** 2
        answers = name_classes(self.classes, softmax(scores), scores.argmax(axis=1))
        answers.flag(strangeness > 1, UNCERTAIN, "unlike any training sample")
        degrade(answers, block, self.tag_weights, bad_above=0.6)
        return answers


def _scores(members: Sequence[Scorer], values: np.ndarray) -> np.ndarray:
    """Rows × classes × members."""
    return np.array([log_probabilities(member, values) for member in members]).transpose(1, 2, 0)


def _blend_weights(
    examples: Examples, learners: Sequence[Callable[[Examples], Scorer]]
) -> np.ndarray:
    """The weights under which rows that the members did not see are likeliest."""
    from scipy.optimize import minimize

    even = np.full(len(learners), 1 / len(learners))
    tests = [(train, *test.sample(_TUNING_ROWS)) for train, test in examples.splits()]
    if not tests:
        return even
    scores = np.vstack([_scores([f(train) for f in learners], rows) for train, rows, _ in tests])
    codes = np.concatenate([codes for *_, codes in tests])
    # One row's worth of doubt, so that a few easy rows cannot justify certainty.
    targets = np.eye(scores.shape[1])[codes] + 1 / (len(codes) * scores.shape[1])

    def loss(weights: np.ndarray) -> float:
        surprise = -(targets * np.log(softmax(scores @ weights) + 1e-300)).sum()
        return float(surprise + np.square(weights - even).sum()) / len(codes)

    return minimize(loss, even, bounds=[(1e-3, 10)] * len(even)).x
