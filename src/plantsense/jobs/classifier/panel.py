"""Learners that judge one row alone, and how their opinions are pooled."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol, Self

import numpy as np
from scipy.special import softmax

from plantsense.jobs.classifier.examples import Examples, spread_rows
from plantsense.jobs.classifier.features import Features
from plantsense.modelfile.codec import stored_form

MOST_ROWS = 20_000
_DOUBT = 0.01  # added to a member's probabilities, so that none has a veto
_LEAST_WEIGHT = 0.05  # of the heaviest; a lighter member is not worth its time
_ENOUGH_TESTED = 1500
_PULL = 0.2  # towards even weights, which bounds them where no held-out row is missed


class Lesson(NamedTuple):
    """Rows to learn from. `columns` are the scaled tags, and then their departures."""

    columns: np.ndarray
    codes: np.ndarray
    tags: int

    @property
    def scaled(self) -> np.ndarray:
        return self.columns[:, : self.tags]

    @property
    def targets(self) -> np.ndarray:
        return np.eye(self.codes.max() + 1)[self.codes]

    def at_most(self, rows: int) -> Self:
        kept = spread_rows(self.codes, rows)
        return self._replace(columns=self.columns[kept], codes=self.codes[kept])


class Member(Protocol):
    def scores(self, columns: np.ndarray) -> np.ndarray:
        """Rows × classes, on the scale of log probabilities."""


Learner = Callable[[Lesson], Member]


def doubted_log(probabilities: np.ndarray) -> np.ndarray:
    return np.log(probabilities + _DOUBT)


@stored_form("class panel", version=1)
@dataclass(frozen=True)
class Panel:
    """Multiplies the probabilities of its members, each raised to the power of its weight."""

    features: Features
    members: list[Member]
    weights: np.ndarray

    @classmethod
    def learn(
        cls, examples: Examples, learners: Sequence[Learner], weights: np.ndarray | None = None
    ) -> Self:
        values, codes = examples.sample(MOST_ROWS)
        features = Features.learn(values)
        lesson = Lesson(features.columns(values), codes, values.shape[1])
        members = [learn(lesson) for learn in learners]
        return cls(features, members, np.ones(len(members)) if weights is None else weights)

    @classmethod
    def calibrated(cls, examples: Examples, learners: Sequence[Learner]) -> Self:
        """With the weights under which rows that the members did not see are likeliest."""
        scores, codes = [], []
        for train, test in reversed(examples.splits()):
            values, truth = test.sample(MOST_ROWS)
            panel = cls.learn(train, learners)
            scores.append(panel.opinions(panel.features.columns(values)))
            codes.append(truth)
            if sum(map(len, codes)) >= _ENOUGH_TESTED:
                break
        weights = np.full(len(learners), 1 / len(learners))
        if scores:
            weights = _likeliest(np.vstack(scores), np.concatenate(codes), weights)
        kept = np.flatnonzero(weights >= _LEAST_WEIGHT * weights.max())
        return cls.learn(examples, [learners[member] for member in kept.tolist()], weights[kept])

    def opinions(self, columns: np.ndarray) -> np.ndarray:
        """Rows × classes × members."""
        return np.array([member.scores(columns) for member in self.members]).transpose(1, 2, 0)

    def scores(self, columns: np.ndarray) -> np.ndarray:
        return self.opinions(columns) @ self.weights


def _likeliest(opinions: np.ndarray, codes: np.ndarray, even: np.ndarray) -> np.ndarray:
    from scipy.optimize import minimize

    rows, classes, _ = opinions.shape
    # One row's worth of doubt, so that a few easy rows cannot justify certainty.
    targets = (rows * np.eye(classes)[codes] + 1 / classes) / (rows + 1)

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        shares, pull = softmax(opinions @ weights, axis=1), weights - even
        surprise = -(targets * np.log(shares + 1e-300)).sum()
        slope = np.einsum("rc,rcm->m", shares - targets, opinions)
        return (surprise + _PULL * pull @ pull) / rows, (slope + 2 * _PULL * pull) / rows

    return minimize(loss, even, jac=True, bounds=[(1e-3, 10)] * len(even)).x
