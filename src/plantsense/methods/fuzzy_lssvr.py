"""The fuzzy multi-model LS-SVR of Wang Jiesheng, Gao Xianwen and Zhang Li."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin

from plantsense.errors import PlantsenseError
from plantsense.methods.cmeans import FUZZINESS, memberships
from plantsense.methods.inputs import ScaledEstimator, regression_data, require_counts
from plantsense.methods.kernels import gaussian_sums
from plantsense.methods.lssvr import LSSVR, Grid
from plantsense.methods.messy_ga import MessyGA
from plantsense.methods.validation import CV, make_folds, restricted, sample

MAX_SEARCH_ROWS = 2_000


class FuzzyLSSVR(RegressorMixin, ScaledEstimator):
    """One LS-SVR for each fuzzy cluster of the z-scored inputs, blended by membership.

    A messy genetic algorithm picks the number of clusters and their centres. It looks at the
    inputs alone, so it fails to improve on one `LSSVR` unless the clusters behave differently.

    Args:
        sigma, C, max_support, cv: As for `LSSVR`; each cluster validates its own settings.
        max_clusters: The largest number of clusters.
        min_cluster_size: The fewest rows in a cluster. If no split allows this, there is one.
        overlap: A row trains each cluster where its membership is at least this share of its
            largest. 1 gives the paper's disjoint subsets, whose models are then blended in
            regions they never saw.
        population, generations: The size and the length of the genetic search.
        random_state: The seed of that search.

    Attributes:
        centres_: (clusters, inputs), scaled.
        fuzziness_: The exponent of the memberships.
        supports_, dual_coefs_: Lists with an array for each cluster.
        intercepts_, sigmas_, Cs_: (clusters,).
        history_: The best fitness, `1 / (1 + Xie-Beni)`, after each generation.

    >>> x = np.r_[np.linspace(0, 1, 30), np.linspace(5, 6, 30)][:, None]
    >>> len(FuzzyLSSVR().fit(x, np.sin(x[:, 0])).centres_)
    2
    """

    def __init__(
        self,
        sigma: Grid = None,
        C: Grid = None,
        *,
        max_clusters: int = 8,
        min_cluster_size: int = 20,
        overlap: float = 0.1,
        population: int = 20,
        generations: int = 30,
        max_support: int = 800,
        cv: CV = 5,
        random_state: int | None = 0,
    ) -> None:
        self.sigma = sigma
        self.C = C
        self.max_clusters = max_clusters
        self.min_cluster_size = min_cluster_size
        self.overlap = overlap
        self.population = population
        self.generations = generations
        self.max_support = max_support
        self.cv = cv
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        require_counts(
            max_clusters=self.max_clusters,
            min_cluster_size=self.min_cluster_size,
            population=self.population,
            generations=self.generations,
        )
        if not 0 <= self.overlap <= 1:
            raise PlantsenseError(f"overlap must be from 0 to 1, not {self.overlap}.")
        X, y = regression_data(self, X, y)
        rows = self._learn_scaling(X)
        self.centres_, self.history_ = self._search(rows)
        self.fuzziness_ = FUZZINESS
        shares = memberships(rows, self.centres_, self.fuzziness_)
        members = shares >= self.overlap * shares.max(axis=1, keepdims=True)
        models = self._local_models(rows, y, members)
        self.supports_ = [model.support_ + model.mean_ for model in models]
        self.dual_coefs_ = [model.dual_coef_ for model in models]
        self.intercepts_ = np.array([model.intercept_ for model in models])
        self.sigmas_ = np.array([model.sigma_ for model in models])
        self.Cs_ = np.array([model.C_ for model in models])
        return self

    def predict(self, X: ArrayLike) -> np.ndarray:
        rows = self._queries(X)
        models = zip(self.supports_, self.dual_coefs_, 0.5 / self.sigmas_**2, strict=True)
        outputs = np.column_stack([gaussian_sums(rows, *model) for model in models])
        weights = memberships(rows, self.centres_, self.fuzziness_)
        return np.sum(weights * (outputs + self.intercepts_), axis=1)

    def _search(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        subset = rows[sample(len(rows), MAX_SEARCH_ROWS)]
        max_clusters = min(self.max_clusters, len(subset) // self.min_cluster_size)
        search = MessyGA(
            subset, max_clusters, self.min_cluster_size, np.random.default_rng(self.random_state)
        )
        return search.run(self.population, self.generations)

    def _local_models(self, rows: np.ndarray, y: np.ndarray, members: np.ndarray) -> list[LSSVR]:
        folds = make_folds(self.cv, rows, y, np.arange(len(y)), by_class=False)
        models = []
        for own in map(np.flatnonzero, members.T):
            local = restricted(folds, own, len(y))
            # A regime that came only once can lie within one fold; it then gets blocks of its own.
            tested = sum(len(test) for _, test in local)
            cv = local if tested and max(len(test) for _, test in local) < 0.6 * len(own) else 5
            model = LSSVR(
                self.sigma, self.C, max_support=self.max_support, standardize=False, cv=cv
            )
            models.append(model.fit(rows[own], y[own]))
        return models
