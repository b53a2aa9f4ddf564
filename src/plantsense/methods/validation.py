"""The folds on which the estimators choose their own settings."""

from collections.abc import Iterable
from numbers import Integral
from typing import Any

import numpy as np

from plantsense.errors import PlantsenseError
from plantsense.numerics.splits import consecutive_folds

Folds = list[tuple[np.ndarray, np.ndarray]]
CV = int | Iterable[tuple[Any, Any]] | Any  # a count, (train, test) pairs or a splitter


def make_folds(cv: CV, X: np.ndarray, y: np.ndarray, kept: np.ndarray, by_class: bool) -> Folds:
    """Folds among the rows `kept`, as positions in `kept`. Too few rows may leave none.

    A count gives blocks of consecutive rows, within each class if `by_class`, since rows that are
    close in time are alike.
    """
    if isinstance(cv, Integral):
        return _blocks(int(cv), y[kept] if by_class else np.zeros(len(kept)))
    if isinstance(cv, str) or not (hasattr(cv, "split") or isinstance(cv, Iterable)):
        raise PlantsenseError(f"cv must be a count, a splitter or (train, test) pairs, not {cv!r}.")
    try:
        folds = restricted(cv.split(X, y) if hasattr(cv, "split") else cv, kept, len(X))
    except IndexError:
        raise PlantsenseError(f"cv names rows that X, with {len(X)}, does not have.") from None
    if any(np.isin(test, train).any() for train, test in folds):
        raise PlantsenseError("cv tests on rows that it also trains on; keep them apart.")
    return folds


def restricted(pairs: Iterable[tuple[Any, Any]], kept: np.ndarray, count: int) -> Folds:
    """Folds over `count` rows as positions in `kept`, without those left with an empty side."""
    position = np.full(count, -1)
    position[kept] = np.arange(len(kept))
    moved = (
        (position[np.asarray(a)], position[np.asarray(b)]) for a, b in pairs if len(a) * len(b)
    )
    folds = ((train[train >= 0], test[test >= 0]) for train, test in moved)
    return [(train, test) for train, test in folds if len(train) and len(test)]


def sample(count: int, limit: int) -> np.ndarray:
    """At most `limit` of `count` row numbers, in order. Random, to avoid aliasing."""
    if count <= limit:
        return np.arange(count)
    return np.sort(np.random.default_rng(0).choice(count, limit, replace=False))


def _blocks(count: int, groups: np.ndarray) -> Folds:
    if count < 2:
        raise PlantsenseError(f"cv must be at least 2 folds, not {count}.")
    block = np.empty(len(groups), int)
    for group in np.unique(groups):
        members = np.flatnonzero(groups == group)
        # A class of one row is never held out, since it could only be predicted wrongly.
        block[members] = consecutive_folds(len(members), count) if len(members) > 1 else -1
    tested = np.unique(block[block >= 0])
    return [(np.flatnonzero(block != k), np.flatnonzero(block == k)) for k in tested]
