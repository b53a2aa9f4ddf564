"""The published methods against general-purpose peers that do the same work.

Every race also compares the results, and says in its note how closely they agree.
"""

import contextlib
import logging
import tempfile
import tracemalloc
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TypeVar

import numpy as np
import skfuzzy
from sklearn.cluster import MiniBatchKMeans
from sklearn.datasets import make_blobs, make_friedman1
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV, KFold, StratifiedKFold
from sklearn.preprocessing import scale

from benchmarks.harness import Race, seconds
from plantsense.methods import (
    LSSVR,
    PNN,
    ClusteringRBF,
    FuzzyCMeans,
    SubclassPrototypes,
    SwarmPNN,
)
from plantsense.methods.cmeans import memberships
from plantsense.methods.kernels import nearest
from plantsense.methods.lssvr import PENALTIES
from plantsense.methods.pnn import SIGMA_RANGE

T = TypeVar("T")


def speed(data: Path) -> Iterator[Race]:
    for race, small, large in [
        (pnn_prediction, 500, 10_000),
        (fuzzy_cmeans, 1_000, 100_000),
        (lssvr_tuning, 200, 1_500),
        (swarm_tuning, 200, 980),
        (prototypes, 10_000, 1_000_000),
        (clustering_rbf, 10_000, 1_000_000),
    ]:
        yield race(small, repeat=3)
        yield race(large, repeat=1)


def timed(work: Callable[[], T], repeat: int) -> tuple[float, T]:
    results: list[T] = []
    return seconds(lambda: results.append(work()), repeat), results[-1]


def two_classes(rows: int, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """Overlapping classes in 52 dimensions, as a faint fault gives."""
    labels = np.arange(rows) % 2
    return np.random.default_rng(seed).normal(0.25 * labels[:, None], 1, (rows, 52)), labels


def pnn_prediction(rows: int, repeat: int) -> Race:
    (X, y), (queries, _) = two_classes(rows), two_classes(rows, seed=1)
    model = PNN(2.0, standardize=False).fit(X, y)
    means = np.eye(2)[y] / np.bincount(y)
    ours, said = timed(lambda: model.predict(queries), repeat)
    peer, scores = timed(lambda: rbf_kernel(queries, X, gamma=1 / 8) @ means, repeat)
    tracemalloc.start()
    model.predict(queries)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    note = (
        f"{np.mean(said == scores.argmax(axis=1)):.0%} the same labels; "
        f"{peak / 1e6:.0f} MB against a kernel of {8 * rows**2 / 1e6:.0f} MB"
    )
    return Race(f"PNN prediction, {rows:,} × {rows:,} × 52", ours, "rbf_kernel, summed", peer, note)


def fuzzy_cmeans(rows: int, repeat: int, steps: int = 30) -> Race:
    X = make_blobs(rows, 10, centers=8, random_state=0)[0]
    start = memberships(X, X[:8]).T
    ours, model = timed(lambda: FuzzyCMeans(init=X[:8], max_iter=steps, tol=0).fit(X), repeat)
    peer, found = timed(lambda: skfuzzy.cmeans(X.T, 8, 2, 0, steps, init=start), repeat)
    note = f"{steps} steps; centres within {abs(model.cluster_centers_ - found[0]).max():.0e}"
    return Race(f"Fuzzy c-means, {rows:,} × 10, 8 clusters", ours, "scikit-fuzzy", peer, note)


def lssvr_tuning(rows: int, repeat: int) -> Race:
    X, y = make_friedman1(rows, noise=1, random_state=0)
    X, y, sigmas = scale(X), scale(y), np.array([2.0, 4.0, 8.0])
    grid = {"gamma": 0.5 / sigmas**2, "alpha": 1 / PENALTIES}
    search = GridSearchCV(
        KernelRidge(kernel="rbf"), grid, scoring="neg_mean_squared_error", cv=KFold()
    )
    ours, model = timed(lambda: LSSVR(sigmas).fit(X, y), repeat)
    peer, _ = timed(lambda: search.fit(X, y), repeat)
    note = (
        f"3 widths × {len(PENALTIES)} penalties × 5 folds; "
        f"held-out error {model.cv_errors_.min():.4f} against {-search.best_score_:.4f}"
    )
    return Race(f"Tuning an LS-SVR, {rows:,} rows", ours, "GridSearchCV(KernelRidge)", peer, note)


def swarm_tuning(rows: int, repeat: int) -> Race:
    X, y = two_classes(rows)
    X, folds = scale(X), list(StratifiedKFold().split(X, y))
    parts = [
        (X[test], X[train], np.eye(2)[y[train]] / np.bincount(y[train]), y[test])
        for train, test in folds
    ]

    def error(log_sigma: float) -> float:
        gamma = 0.5 * np.exp(-2 * log_sigma)
        said = ((rbf_kernel(a, b, gamma=gamma) @ w).argmax(axis=1) != c for a, b, w, c in parts)
        return sum(map(np.sum, said)) / rows

    def search() -> float:
        np.random.seed(0)  # noqa: NPY002 - pyswarms draws from the global generator
        bounds = tuple(np.log(52**0.5 * np.array(SIGMA_RANGE))[:, None])
        swarm = GlobalBestPSO(10, 1, {"c1": 2, "c2": 2, "w": 0.65}, bounds, velocity_clamp=(-1, 1))
        return swarm.optimize(
            lambda at: np.array([error(x) for x in at[:, 0]]), 100, verbose=False
        )[0]

    ours, model = timed(lambda: SwarmPNN(target=1, cv=folds).fit(X, y), repeat)
    with pyswarms_contained():
        from pyswarms.single import GlobalBestPSO

        peer, least = timed(search, 1)
    note = f"10 particles × 100 steps; accuracy {model.history_[-1]:.3f} against {1 - least:.3f}"
    return Race(f"Swarm tuning of σ, {rows:,} × 52", ours, "pyswarms, rbf_kernel", peer, note)


@contextlib.contextmanager
def pyswarms_contained() -> Iterator[None]:
    """pyswarms takes over the root logger and writes a log into the working folder."""
    root = logging.getLogger()
    handlers, level = root.handlers[:], root.level
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder,
        contextlib.chdir(folder),
    ):
        try:
            yield
        finally:
            root.handlers[:] = handlers
            root.setLevel(level)


def prototypes(rows: int, repeat: int) -> Race:
    X, blob = make_blobs(rows, 10, centers=60, random_state=0)
    model = SubclassPrototypes(1.3)
    model.fit(X[:100], blob[:100] % 3)  # compiles the loop
    ours, _ = timed(lambda: model.fit(X, blob % 3), repeat)
    centres = model.prototypes_ * model.scale_ + model.mean_
    return against_kmeans("Prototypes", X, ours, centres, repeat)


def clustering_rbf(rows: int, repeat: int) -> Race:
    X = make_blobs(rows, 10, centers=60, random_state=0)[0]
    y = np.sin(X[:, 0] / 3) + X[:, 1] / 5
    model = ClusteringRBF(1.5, width=3.0, ridge=0.01).fit(X[:100], y[:100])
    ours, _ = timed(lambda: model.fit(X, y), repeat)
    centres = model.centres_ * model.scale_ + model.mean_
    return against_kmeans("Clustering RBF", X, ours, centres, repeat)


def against_kmeans(name: str, X: np.ndarray, ours: float, centres: np.ndarray, repeat: int) -> Race:
    peer, kmeans = timed(lambda: MiniBatchKMeans(len(centres), random_state=0).fit(X), repeat)
    scatter = nearest(X, centres)[1].sum() / kmeans.inertia_
    note = f"radius given, {len(centres)} centres; scatter {scatter:.2f} of the peer's"
    return Race(f"{name}, {len(X):,} × 10", ours, "MiniBatchKMeans", peer, note)
