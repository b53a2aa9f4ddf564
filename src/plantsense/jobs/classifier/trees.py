"""Ensembles of trees, grown by scikit-learn and stored as plain arrays."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.special import softmax

from plantsense.jobs.classifier.panel import Lesson, doubted_log
from plantsense.jobs.classifier.tree_walk import sum_of_leaves
from plantsense.modelfile.codec import stored_form

_FOREST_TREES = 80
_FOREST_ROWS = 8000  # for each tree, which bounds the model file
_FOREST_COLUMNS = 24  # tried at each split
_ROUNDS, _RATE, _LEAVES = 60, 0.3, 16
_ROUND_ROWS, _ROUND_COLUMNS = 3000, 12


@stored_form("class trees", version=1)
@dataclass(frozen=True)
class Trees:
    """The arrays that `sum_of_leaves` takes."""

    roots: np.ndarray
    splits: np.ndarray
    thresholds: np.ndarray
    leaves: np.ndarray

    def __post_init__(self) -> None:
        """One row reaches few nodes, so trying a row on loading would not find a damaged one."""
        count, children = len(self.thresholds), self.splits[:, 1:]
        nodes = np.r_[self.roots, children.ravel()]
        forwards = (children < 0) | (children > np.arange(count)[:, None])
        within = (-len(self.leaves) <= nodes) & (nodes < count)
        if self.splits.shape != (count, 3) or not (forwards.all() and within.all()):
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
        splits = np.column_stack([feature, node[left + offset], node[right + offset]])[inner]
        return cls(node[firsts], splits.astype(np.int32), _rounded_down(threshold[inner]), leaves)

    def sums(self, columns: np.ndarray) -> np.ndarray:
        return sum_of_leaves(columns, self.roots, self.splits, self.thresholds, self.leaves)


def _rounded_down(thresholds: np.ndarray) -> np.ndarray:
    """To single precision, in which the columns are, without moving past any of their values."""
    single = thresholds.astype(np.float32)
    return np.where(single > thresholds, np.nextafter(single, np.float32(-np.inf)), single)


@stored_form("class forest", version=1)
@dataclass(frozen=True)
class Forest:
    """Extremely randomised trees on the tags and on their departures from each other."""

    trees: Trees

    @classmethod
    def learn(cls, lesson: Lesson, trees: int = _FOREST_TREES, rows: int = _FOREST_ROWS) -> Self:
        from sklearn.ensemble import ExtraTreesClassifier

        many = len(lesson.codes) > rows
        forest = ExtraTreesClassifier(
            trees,
            criterion="entropy",
            max_features=max(1, min(int(0.8 * lesson.columns.shape[1]), _FOREST_COLUMNS)),
            bootstrap=many,
            max_samples=rows if many else None,
            random_state=0,
        )
        return cls.of(forest.fit(lesson.columns, lesson.codes))

    @classmethod
    def of(cls, forest: Any) -> Self:
        """Most leaves hold one class, and those share a row."""
        trees = [each.tree_ for each in forest.estimators_]
        shares = np.concatenate([tree.value[tree.children_left < 0, 0] for tree in trees])
        mixed, classes = shares.max(axis=1) < 1, shares.shape[1]
        mixtures, mixture = np.unique(shares[mixed], axis=0, return_inverse=True)
        leaf_rows = shares.argmax(axis=1)
        leaf_rows[mixed] = classes + mixture
        return cls(Trees.of(trees, leaf_rows, np.vstack([np.eye(classes), mixtures]) / len(trees)))

    def scores(self, columns: np.ndarray) -> np.ndarray:
        return doubted_log(self.trees.sums(columns))


@stored_form("class boosted trees", version=1)
@dataclass(frozen=True)
class Boosted:
    """Small trees on the tags, each a Newton step for all the classes at once.

    They find sharp limits on single tags, which the other members blur.
    """

    trees: Trees

    @classmethod
    def learn(cls, lesson: Lesson) -> Self:
        values, targets = np.ascontiguousarray(lesson.scaled), lesson.targets
        start = np.log(targets.mean(axis=0) + 1e-3)
        logs, rng = np.tile(start, (len(values), 1)), np.random.RandomState(0)
        trees, leaves = [], []
        for _ in range(_ROUNDS):
            rows = rng.permutation(len(values))[:_ROUND_ROWS]
            tree, steps = _newton_step(
                values[rows], targets[rows], softmax(logs[rows], axis=1), rng
            )
            logs += steps[tree.apply(values)]
            trees.append(tree)
            leaves.append(steps[tree.children_left < 0] + start / _ROUNDS)
        stacked = np.vstack(leaves)
        return cls(Trees.of(trees, np.arange(len(stacked)), stacked))

    def scores(self, columns: np.ndarray) -> np.ndarray:
        return doubted_log(softmax(self.trees.sums(columns), axis=1))


def _newton_step(
    values: np.ndarray, targets: np.ndarray, shares: np.ndarray, rng: np.random.RandomState
) -> tuple[Any, np.ndarray]:
    """A tree fitted to the errors, and what each of its nodes adds to the classes' logs."""
    from sklearn.tree import DecisionTreeRegressor

    errors, curvature = targets - shares, shares * (1 - shares)
    tried = min(max(2, int(0.3 * values.shape[1])), values.shape[1], _ROUND_COLUMNS)
    grower = DecisionTreeRegressor(
        max_leaf_nodes=_LEAVES, max_features=tried, min_samples_leaf=5, random_state=rng
    )
    scaled = errors / np.sqrt(curvature.mean(axis=0) + 1e-3)
    tree = grower.fit(values, scaled, check_input=False).tree_
    members = np.eye(tree.node_count)[tree.apply(values)].T
    return tree, _RATE * (members @ errors) / (members @ curvature + 1)
