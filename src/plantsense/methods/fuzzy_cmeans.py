"""Fuzzy c-means clustering."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin
from sklearn.cluster import kmeans_plusplus
from sklearn.utils.validation import check_array, validate_data

from plantsense.errors import PlantsenseError
from plantsense.methods.cmeans import CMeans, memberships
from plantsense.methods.inputs import ScaledEstimator, require_counts, require_positive
from plantsense.methods.kernels import nearest
from plantsense.methods.validation import sample

MAX_CLUSTERS = 8
MAX_SEEDING_ROWS = 2_000


class FuzzyCMeans(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, ScaledEstimator):
    """Minimises `J = Σ uᵐ·‖x - v‖²` over centres v and memberships u that sum to 1 for each row.

    `transform` gives the memberships and `predict` the largest. Like k-means it takes the inputs
    in their own units. It fails with dozens of inputs, where the centres merge; lower `fuzziness`
    then.

    Args:
        n_clusters: None takes the count from 2 to 8 with the least Xie-Beni index.
        fuzziness: The exponent m, above 1.
        init: Starting centres, (clusters, inputs). None seeds as k-means++ does.
        max_iter: The largest number of steps.
        tol: Stop when no centre moves by more than this share of the rows' spread.
        random_state: The seed of the starting centres.

    Attributes:
        cluster_centers_: (clusters, inputs).
        labels_: (rows,).
        objective_, xie_beni_, n_iter_: J, `J / (rows · min‖vᵢ - vₖ‖²)` and the steps taken.

    >>> FuzzyCMeans(2).fit([[0], [0], [4], [4]]).transform([[2]]).round(2)
    array([[0.5, 0.5]])
    """

    def __init__(
        self,
        n_clusters: int | None = None,
        *,
        fuzziness: float = 2.0,
        init: ArrayLike | None = None,
        max_iter: int = 300,
        tol: float = 1e-5,
        random_state: int | None = 0,
    ) -> None:
        self.n_clusters = n_clusters
        self.fuzziness = fuzziness
        self.init = init
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: None = None) -> Self:
        require_counts(max_iter=self.max_iter)
        require_positive(fuzziness=self.fuzziness)
        if self.fuzziness <= 1:
            raise PlantsenseError(f"fuzziness must be above 1, not {self.fuzziness}.")
        rows = self._learn_scaling(validate_data(self, X, dtype=float), standardize=False)
        cmeans = CMeans(rows, self.fuzziness)
        tolerance = self.tol * np.linalg.norm(rows) / len(rows) ** 0.5
        centres, self.n_iter_ = self._converge(
            cmeans, self._starting_centres(rows, tolerance), tolerance
        )
        self.cluster_centers_ = centres + self.mean_
        self.labels_ = nearest(rows, centres)[0]
        self.objective_, self.xie_beni_ = cmeans.objective(centres), cmeans.xie_beni(centres)
        return self

    def transform(self, X: ArrayLike) -> np.ndarray:
        return memberships(self._queries(X), self.cluster_centers_ - self.mean_, self.fuzziness)

    def predict(self, X: ArrayLike) -> np.ndarray:
        return nearest(self._queries(X), self.cluster_centers_ - self.mean_)[0]

    @property
    def _n_features_out(self) -> int:
        return len(self.cluster_centers_)

    def _starting_centres(self, rows: np.ndarray, tolerance: float) -> np.ndarray:
        if self.init is not None:
            centres = check_array(self.init, dtype=float)
            if centres.shape != (self.n_clusters or len(centres), rows.shape[1]):
                raise PlantsenseError("init needs a row per cluster and a column per input.")
            return centres - self.mean_
        if self.n_clusters is not None:
            require_counts(n_clusters=self.n_clusters)
            if self.n_clusters > len(rows):
                raise PlantsenseError(f"n_samples={len(rows)} is fewer than the clusters.")
            limit = max(MAX_SEEDING_ROWS, self.n_clusters)
            return self._seeds(rows[sample(len(rows), limit)], self.n_clusters)
        subset = rows[sample(len(rows), MAX_SEEDING_ROWS)]
        counts = range(2, min(MAX_CLUSTERS, int(len(subset) ** 0.5)) + 1) or [min(2, len(subset))]
        cmeans = CMeans(subset, self.fuzziness)
        found = (
            self._converge(cmeans, self._seeds(subset, count), tolerance)[0] for count in counts
        )
        return min(found, key=cmeans.xie_beni)

    def _seeds(self, rows: np.ndarray, count: int) -> np.ndarray:
        return kmeans_plusplus(rows, count, random_state=self.random_state)[0]

    def _converge(
        self, cmeans: CMeans, centres: np.ndarray, tolerance: float
    ) -> tuple[np.ndarray, int]:
        for steps in range(1, self.max_iter + 1):
            previous, centres = centres, cmeans.step(centres)
            if abs(centres - previous).max() < tolerance:
                return centres, steps
        return centres, self.max_iter
