"""The subclass minimum-distance classifier of Li Qing et al."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax
from sklearn.base import ClassifierMixin

from plantsense.errors import PlantsenseError
from plantsense.methods import leader
from plantsense.methods.calibration import best_temperature
from plantsense.methods.inputs import (
    ScaledEstimator,
    classification_data,
    require_counts,
    require_positive,
    rms_radius,
)
from plantsense.methods.kernels import nearest
from plantsense.methods.validation import CV, Folds, make_folds, sample

MAX_SHRINKS = 30
PATIENCE = 12
MAX_TUNING_ROWS = 5_000
MAX_SWEEPS = 10
MAX_SWEPT_ROWS = 50_000  # a class's rows times its sweeps; large classes settle in one pass


class SubclassPrototypes(ClassifierMixin, ScaledEstimator):
    """Splits each class into compact subclasses, and answers with the nearest subclass's class.

    A row joins the nearest prototype of its own class within a radius, or starts one. A huge
    radius gives the nearest-centroid rule and a tiny one the nearest-neighbour rule. It fails
    when many inputs are irrelevant, and a wrongly labelled row far from its class becomes a
    prototype.

    Args:
        radius: In standard deviations, or in the inputs' units without `standardize`. None shrinks
            it by 0.8 for the classes that are still confused, while validation improves.
        max_prototypes: Per class. `fit` widens the radius to stay within it; `partial_fit` stops
            adding.
        standardize: Scale each input to unit variance.
        cv: A number of blocks of consecutive rows within each class, a splitter, or (train, test)
            index pairs.

    Attributes:
        prototypes_: (prototypes, inputs), scaled.
        prototype_classes_, counts_: (prototypes,): the position in `classes_`, and rows joined.
        radii_: (classes,).
        temperature_: Probabilities go as `exp(-distance / temperature_)`.

    >>> SubclassPrototypes(0.5).fit([[0], [5], [10]], ["a", "b", "a"]).predict([[9]]).tolist()
    ['a']
    """

    def __init__(
        self,
        radius: float | None = None,
        *,
        max_prototypes: int = 2000,
        standardize: bool = True,
        cv: CV = 5,
    ) -> None:
        self.radius = radius
        self.max_prototypes = max_prototypes
        self.standardize = standardize
        self.cv = cv

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        require_positive(radius=self.radius)
        require_counts(max_prototypes=self.max_prototypes)
        X, y = classification_data(self, X, y)
        self.classes_ = np.unique(y)
        rows, codes = self._learn_scaling(X, self.standardize), self.classes_.searchsorted(y)
        kept = sample(len(y), MAX_TUNING_ROWS)
        radii = self._validate(rows[kept], codes[kept], make_folds(self.cv, X, y, kept, True))
        found = [self._subclasses(rows.compress(codes == k, 0), r) for k, r in enumerate(radii)]
        centres, counts, used = zip(*found, strict=True)
        self.prototypes_, self.counts_ = np.vstack(centres), np.concatenate(counts)
        self.prototype_classes_ = np.repeat(np.arange(len(found)), [len(c) for c in counts])
        self.radii_ = np.array(used)
        return self

    def partial_fit(self, X: ArrayLike, y: ArrayLike, classes: ArrayLike | None = None) -> Self:
        """Learn further rows, of known classes or new ones.

        The first call is `fit`: it fixes the scaling and the radii. `classes` only reserves
        columns in `predict_proba` for classes yet to come.
        """
        if hasattr(self, "prototypes_"):
            X, y = classification_data(self, X, y, reset=False)
            self._add_classes(y)
            rows, codes = self._scaled(X), self.classes_.searchsorted(y)
            for code in np.unique(codes):
                self._extend(code, rows[codes == code])
        else:
            self.fit(X, y)
        if classes is not None:
            self._add_classes(np.asarray(classes))
        return self

    def predict(self, X: ArrayLike) -> np.ndarray:
        index = nearest(self._queries(X), self.prototypes_)[0]
        return self.classes_[self.prototype_classes_[index]]

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        rows = self._queries(X)
        own = (self.prototypes_[self.prototype_classes_ == k] for k in range(len(self.classes_)))
        distances = np.column_stack([_distances(rows, centres) for centres in own])
        return softmax(-distances / self.temperature_, axis=1)

    def _subclasses(self, rows: np.ndarray, radius: float) -> tuple[np.ndarray, np.ndarray, float]:
        """One class's centres, their row counts and the radius used."""
        centres, labels, radius = leader.cluster(rows, radius, self.max_prototypes, True)
        for _ in range(min(MAX_SWEEPS, MAX_SWEPT_ROWS // max(len(rows), 1))):
            reassigned = nearest(rows, centres)[0]
            if np.array_equal(reassigned, labels):
                break
            labels = np.cumsum(np.bincount(reassigned) > 0)[reassigned] - 1
            sums = np.column_stack([np.bincount(labels, column) for column in rows.T])
            centres = sums / np.bincount(labels)[:, None]
        return centres, np.bincount(labels), radius

    def _validate(self, rows: np.ndarray, codes: np.ndarray, folds: Folds) -> np.ndarray:
        """Set the temperature and return each class's radius."""
        radii = np.full(len(self.classes_), float(self.radius or 2 * rms_radius(rows)))
        # A row whose class its fold never saw says nothing about any radius.
        folds = [(train, test[np.isin(codes[test], codes[train])]) for train, test in folds]
        truth = np.concatenate([codes[:0], *(codes[test] for _, test in folds)])
        distances = np.empty((len(truth), len(radii)))
        confused, fewest_errors, without_gain = np.arange(len(radii)), np.inf, 0
        for _ in range(1 if self.radius else MAX_SHRINKS):
            for code in confused if folds else ():
                distances[:, code] = self._held_out(rows, codes == code, folds, radii[code])
            predicted = distances.argmin(axis=1)
            wrong = predicted != truth
            without_gain += 1
            if wrong.sum() < fewest_errors:
                best, scores, fewest_errors, without_gain = radii.copy(), -distances, wrong.sum(), 0
            if fewest_errors == 0 or without_gain >= PATIENCE:
                break
            confused = np.union1d(predicted[wrong], truth[wrong])
            radii[confused] *= leader.SHRINK
        self.temperature_ = best_temperature(scores, truth, 0.1 * rms_radius(rows))
        return best

    def _held_out(
        self, rows: np.ndarray, own: np.ndarray, folds: Folds, radius: float
    ) -> np.ndarray:
        """From every tested row, the distance to one class in the training rows of its fold."""
        return np.concatenate(
            [
                _distances(rows[test], self._subclasses(rows[train[own[train]]], radius)[0])
                for train, test in folds
            ]
        )

    def _add_classes(self, labels: np.ndarray) -> None:
        if (labels.dtype.kind in "USO") != (self.classes_.dtype.kind in "USO"):
            raise PlantsenseError("The labels mix text and numbers; use one kind throughout.")
        classes = np.union1d(self.classes_, labels)
        moved = classes.searchsorted(self.classes_)
        radii = np.full(len(classes), self.radius or np.median(self.radii_), float)
        radii[moved] = self.radii_
        self.classes_, self.radii_ = classes, radii
        self.prototype_classes_ = moved[self.prototype_classes_]

    def _extend(self, code: int, rows: np.ndarray) -> None:
        own = self.prototype_classes_ == code
        before = self.counts_[own]
        centres, labels = leader.extend(
            self.prototypes_[own], before, rows, self.radii_[code], self.max_prototypes, True
        )
        counts = np.bincount(labels, minlength=len(centres))
        counts[: len(before)] += before
        self.prototypes_ = np.vstack([self.prototypes_[~own], centres])
        self.counts_ = np.append(self.counts_[~own], counts)
        self.prototype_classes_ = np.append(self.prototype_classes_[~own], [code] * len(centres))


def _distances(rows: np.ndarray, centres: np.ndarray) -> np.ndarray:
    if len(centres) == 0:
        return np.full(len(rows), np.inf)
    # Measured again directly: a square root would magnify the rounding of a distance near zero.
    return np.linalg.norm(rows - centres[nearest(rows, centres)[0]], axis=1)
