"""Ensembles of trees, grown by scikit-learn and stored as plain arrays."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.special import softmax

from plantsense.jobs.classifier.ensemble.members import SMOOTHING, LabelledFeatures
from plantsense.modelfile.codec import stored_form
from plantsense.numerics.compiled import compiled

_FOREST_TREES = 60
_FOREST_ROWS = 8000  # for each tree, which bounds the model file
_FOREST_FEATURES = 16  # tried at each split
_ROUNDS, _RATE, _LEAVES = 60, 0.3, 16
_ROUND_ROWS, _ROUND_FEATURES = 3000, 12


@dataclass(frozen=True)
class TreeArrays:
    """Decision trees. A node `n` below zero is leaf `-1 - n`; any other comes after its parent."""

    roots: np.ndarray
    features: np.ndarray  # that each node tests
    thresholds: np.ndarray
    children: np.ndarray  # nodes × 2: for "at most the threshold", and for "above it"
    leaves: np.ndarray  # leaves × classes

    def __post_init__(self) -> None:
        """One row reaches few nodes, so trying a row on loading would not find a damaged one."""
        count, children = len(self.thresholds), self.children
        nodes = np.r_[self.roots, children.ravel()]
        forwards = (children < 0) | (children > np.arange(count)[:, None])
        within = (-len(self.leaves) <= nodes) & (nodes < count)
        fits = self.features.shape == (count,) and children.shape == (count, 2)
        if not (fits and forwards.all() and within.all()):
            raise ValueError("a tree loops back on itself or leads nowhere")

    @classmethod
    def of(cls, trees: list[Any], leaf_rows: np.ndarray, leaves: np.ndarray) -> Self:
        """From scikit-learn's `tree_` objects, and the row of `leaves` for each leaf in turn."""
        sizes = [tree.node_count for tree in trees]
        firsts = np.cumsum([0, *sizes[:-1]])
        feature, left, right, threshold = (
            np.concatenate([getattr(tree, name) for tree in trees])
            for name in ("feature", "children_left", "children_right", "threshold")
        )
        inner, offset = left >= 0, np.repeat(firsts, sizes)
        node = (np.cumsum(inner) - 1).astype(np.int32)
        node[~inner] = -1 - leaf_rows
        return cls(
            roots=node[firsts],
            features=feature[inner].astype(np.int32),
            thresholds=_rounded_down(threshold[inner]),
            children=np.column_stack([node[left + offset], node[right + offset]])[inner],
            leaves=leaves,
        )

    def sums(self, rows: np.ndarray) -> np.ndarray:
        """For each row, the sum of the leaves that it reaches."""
        return _sums(rows, self.roots, self.features, self.thresholds, self.children, self.leaves)


@compiled
def _sums(
    rows: np.ndarray,
    roots: np.ndarray,
    features: np.ndarray,
    thresholds: np.ndarray,
    children: np.ndarray,
    leaves: np.ndarray,
) -> np.ndarray:
    total = np.zeros((len(rows), leaves.shape[1]))
    for root in roots:
        for row in range(len(rows)):
            node = root
            while node >= 0:
                is_above = rows[row, features[node]] > thresholds[node]
                node = children[node, int(is_above)]
            for k in range(leaves.shape[1]):
                total[row, k] += leaves[-1 - node, k]
    return total


def _rounded_down(thresholds: np.ndarray) -> np.ndarray:
    """To single precision, in which the features are, without moving past any of their values."""
    single = thresholds.astype(np.float32)
    return np.where(single > thresholds, np.nextafter(single, np.float32(-np.inf)), single)


@stored_form("extra trees", version=2)
@dataclass(frozen=True)
class ExtraTrees:
    """Extremely randomised trees on the tags and on their residuals."""

    trees: TreeArrays
    smoothing: float = SMOOTHING

    @classmethod
    def fit(
        cls, rows: LabelledFeatures, trees: int = _FOREST_TREES, rows_per_tree: int = _FOREST_ROWS
    ) -> Self:
        from sklearn.ensemble import ExtraTreesClassifier

        many = len(rows.codes) > rows_per_tree
        forest = ExtraTreesClassifier(
            trees,
            criterion="entropy",
            max_features=max(1, min(int(0.8 * rows.features.shape[1]), _FOREST_FEATURES)),
            bootstrap=many,
            max_samples=rows_per_tree if many else None,
            random_state=0,
        )
        return cls.of(forest.fit(rows.features, rows.codes))

    @classmethod
    def of(cls, forest: Any) -> Self:
        """Most leaves hold one class, and those share a row."""
        trees = [each.tree_ for each in forest.estimators_]
        shares = np.concatenate([tree.value[tree.children_left < 0, 0] for tree in trees])
        mixed, classes = shares.max(axis=1) < 1, shares.shape[1]
        mixtures, mixture = np.unique(shares[mixed], axis=0, return_inverse=True)
        leaf_rows = shares.argmax(axis=1)
        leaf_rows[mixed] = classes + mixture
        return cls(
            TreeArrays.of(trees, leaf_rows, np.vstack([np.eye(classes), mixtures]) / len(trees))
        )

    def scores(self, features: np.ndarray) -> np.ndarray:
        return np.log(self.trees.sums(features) + self.smoothing)


@stored_form("boosted trees", version=2)
@dataclass(frozen=True)
class BoostedTrees:
    """Small trees on the tags, each a Newton step for all the classes at once.

    They find sharp limits on single tags, which the other members blur. scikit-learn's
    HistGradientBoosting grows a tree for each class: at equal accuracy, it made `predict` 10%
    slower with 7 classes, and twice as slow with 30.
    """

    trees: TreeArrays
    smoothing: float = SMOOTHING

    @classmethod
    def fit(cls, rows: LabelledFeatures) -> Self:
        values, targets = np.ascontiguousarray(rows.scaled_tags), rows.one_hot
        start = np.log(targets.mean(axis=0) + 1e-3)
        logits, rng = np.tile(start, (len(values), 1)), np.random.RandomState(0)
        trees, leaves = [], []
        for _ in range(_ROUNDS):
            batch = rng.permutation(len(values))[:_ROUND_ROWS]
            tree, steps = _newton_step(
                values[batch], targets[batch], softmax(logits[batch], axis=1), rng
            )
            logits += steps[tree.apply(values)]
            trees.append(tree)
            leaves.append(steps[tree.children_left < 0] + start / _ROUNDS)
        stacked = np.vstack(leaves)
        return cls(TreeArrays.of(trees, np.arange(len(stacked)), stacked))

    def scores(self, features: np.ndarray) -> np.ndarray:
        return np.log(softmax(self.trees.sums(features), axis=1) + self.smoothing)


def _newton_step(
    values: np.ndarray, targets: np.ndarray, shares: np.ndarray, rng: np.random.RandomState
) -> tuple[Any, np.ndarray]:
    """A tree fitted to the errors, and what each of its nodes adds to the classes' logits."""
    from sklearn.tree import DecisionTreeRegressor

    errors, hessian = targets - shares, shares * (1 - shares)
    tried = min(max(2, int(0.3 * values.shape[1])), values.shape[1], _ROUND_FEATURES)
    regressor = DecisionTreeRegressor(
        max_leaf_nodes=_LEAVES, max_features=tried, min_samples_leaf=5, random_state=rng
    )
    scaled = errors / np.sqrt(hessian.mean(axis=0) + 1e-3)
    tree = regressor.fit(values, scaled, check_input=False).tree_
    in_node = np.eye(tree.node_count)[tree.apply(values)].T
    return tree, _RATE * (in_node @ errors) / (in_node @ hessian + 1)
