"""Learners that give class probabilities for one row alone, each stored as plain arrays."""

from dataclasses import dataclass
from typing import Any, Protocol, Self

import numpy as np

from plantsense import methods
from plantsense.core.storage import stored
from plantsense.dynamics.tree_walk import mean_of_leaves
from plantsense.methods.kernels import squared_distances
from plantsense.methods.probabilities import softmax
from plantsense.models.adapter import StoredEstimator
from plantsense.models.classifier.examples import Examples
from plantsense.models.classifier.features import Features

PUBLISHED: dict[str, tuple[str, dict[str, Any]]] = {
    "prototypes": ("SubclassPrototypes", {}),
    "pca-bp": ("PCABackprop", {}),
    "swarm-pnn": ("SwarmPNN", {"priors": "empirical"}),
}
MOST_ROWS = 20_000
_TREES = 100
_TREE_ROWS = 4000  # Each tree sees at most this many rows, which bounds the model file.
_TREE_COLUMNS = 24
_KERNEL_ROWS = 3000
_KERNEL_DECAY, _KERNEL_RIDGE = 0.7, 0.3


class Scorer(Protocol):
    def probabilities(self, values: np.ndarray) -> np.ndarray:
        """Rows × classes."""


@stored("class forest")
@dataclass(frozen=True)
class Forest:
    """Extremely randomised trees on the tags and on their departures from each other."""

    features: Features
    roots: np.ndarray
    splits: np.ndarray
    thresholds: np.ndarray
    leaves: np.ndarray

    @classmethod
    def learn(cls, examples: Examples, trees: int = _TREES, rows: int = _TREE_ROWS) -> Self:
        from sklearn.ensemble import ExtraTreesClassifier

        values, codes = examples.sample(MOST_ROWS)
        features = Features.learn(values)
        columns, many = features.with_departures(values), len(codes) > rows
        forest = ExtraTreesClassifier(
            trees,
            criterion="entropy",
            max_features=max(1, min(int(0.8 * columns.shape[1]), _TREE_COLUMNS)),
            bootstrap=many,
            max_samples=rows if many else None,
            random_state=0,
        ).fit(columns, codes)
        return cls(features, *_as_arrays([each.tree_ for each in forest.estimators_]))

    def probabilities(self, values: np.ndarray) -> np.ndarray:
        columns = self.features.with_departures(values)
        return mean_of_leaves(columns, self.roots, self.splits, self.thresholds, self.leaves)


def _as_arrays(trees: list[Any]) -> tuple[np.ndarray, ...]:
    """scikit-learn's trees as `mean_of_leaves` takes them. Equal leaves are stored once."""
    sizes = [tree.node_count for tree in trees]
    firsts = np.cumsum([0, *sizes[:-1]])
    feature, left, right, threshold = (
        np.concatenate([getattr(tree, name) for tree in trees])
        for name in ("feature", "children_left", "children_right", "threshold")
    )
    inner, offset = left >= 0, np.repeat(firsts, sizes)
    shares = np.concatenate([tree.value[tree.children_left < 0, 0] for tree in trees])
    mixed, classes = shares.max(axis=1) < 1, shares.shape[1]
    mixtures, mixture = np.unique(shares[mixed], axis=0, return_inverse=True)
    leaf = shares.argmax(axis=1)
    leaf[mixed] = classes + mixture
    node = (np.cumsum(inner) - 1).astype(np.int32)
    node[~inner] = -1 - leaf
    splits = np.column_stack([feature, node[left + offset], node[right + offset]])[inner]
    leaves = np.vstack([np.eye(classes), mixtures])
    return node[firsts], splits.astype(np.int32), threshold[inner].astype(np.float32), leaves


@stored("class kernel machine")
@dataclass(frozen=True)
class KernelMachine:
    """A least-squares support vector machine with an exponential kernel."""

    features: Features
    points: np.ndarray
    weights: np.ndarray
    shares: np.ndarray

    @classmethod
    def learn(cls, examples: Examples) -> Self:
        from scipy.linalg import solve

        values, codes = examples.sample(_KERNEL_ROWS)
        features = Features.learn(values, departures=False)
        points, targets = features.scaled(values), np.eye(len(examples.classes))[codes]
        kernel, shares = _kernel(points, points), targets.mean(axis=0)
        kernel.flat[:: len(kernel) + 1] += _KERNEL_RIDGE
        return cls(features, points, solve(kernel, targets - shares, assume_a="pos"), shares)

    def probabilities(self, values: np.ndarray) -> np.ndarray:
        rows = self.features.scaled(values)
        parts = (rows[first : first + 128] for first in range(0, len(rows), 128))
        sums = np.vstack([_kernel(part, self.points) @ self.weights for part in parts])
        shares = np.maximum(sums + self.shares, 1e-3)
        return shares / shares.sum(axis=1, keepdims=True)


def _kernel(rows: np.ndarray, points: np.ndarray) -> np.ndarray:
    # The small term rounds off the cusp, where rounding in the distance would be magnified.
    distances = np.sqrt(squared_distances(rows, points) + 1e-6)
    distances *= -_KERNEL_DECAY / np.sqrt(points.shape[1])
    return np.exp(distances, out=distances)


@stored("class logistic")
@dataclass(frozen=True)
class Logistic:
    """Multinomial logistic regression, which does best when rows are few."""

    features: Features
    weights: np.ndarray
    offsets: np.ndarray

    @classmethod
    def learn(cls, examples: Examples) -> Self:
        from sklearn.linear_model import LogisticRegression

        values, codes = examples.sample(MOST_ROWS)
        features = Features.learn(values, departures=False)
        model = LogisticRegression(max_iter=1000, tol=1e-3).fit(features.scaled(values), codes)
        # With two classes only the second has weights.
        first = len(examples.classes) - len(model.coef_)
        weights = np.pad(model.coef_.T, ((0, 0), (first, 0)))
        return cls(features, weights, np.pad(model.intercept_, (first, 0)))

    def probabilities(self, values: np.ndarray) -> np.ndarray:
        return softmax(self.features.scaled(values) @ self.weights + self.offsets)


@stored("class estimator")
@dataclass(frozen=True)
class Published:
    """One of the published methods."""

    stored: StoredEstimator

    @classmethod
    def learn(cls, examples: Examples, method: str) -> Self:
        name, settings = PUBLISHED[method]
        values, codes = examples.sample(MOST_ROWS)
        return cls(StoredEstimator.of(getattr(methods, name)(**settings).fit(values, codes)))

    def probabilities(self, values: np.ndarray) -> np.ndarray:
        return self.stored.estimator.predict_proba(values)
