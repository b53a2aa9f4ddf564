"""Soft sensors as an engineer would assemble them from scikit-learn and LightGBM."""

import warnings
from collections.abc import Iterator
from itertools import product

import numpy as np
import pandas as pd
from lightgbm import LGBMRegressor
from sklearn.base import clone
from sklearn.cross_decomposition import PLSRegression
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, Matern, WhiteKernel
from sklearn.model_selection import GridSearchCV
from sklearn.svm import SVR

from benchmarks.sensor_cases import Case

_RESULTS_BETWEEN_REFITS = 20


def recipes(case: Case) -> dict[str, float]:
    """The RMSE of 4 learners × 3 kinds of input × refitted or not × 3 bias gains, and of none."""
    known = np.searchsorted(case.sampled + case.delay, np.arange(len(case.truth)), "right")
    first = case.truth[case.sampled[: known[case.split - 1]]]
    standard = (case.truth - first.mean()) / first.std()

    def rmse(estimate: np.ndarray, gain: float) -> float:
        residuals = pd.Series(np.r_[0, (standard - estimate)[case.sampled]])
        bias = residuals.ewm(alpha=gain, adjust=False).mean().to_numpy()[known] if gain else 0
        return case.rmse((estimate + bias) * first.std() + first.mean())

    errors = {"last lab result": rmse(np.zeros(len(standard)), 1)}
    with warnings.catch_warnings(action="ignore"):
        for (name, estimate), gain in product(_estimates(case, standard, known), (0, 0.3, 1)):
            errors[f"{name}, bias gain {gain}"] = rmse(estimate, gain)
    return errors


def _estimates(case: Case, y: np.ndarray, known: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
    first = case.sampled[: known[case.split - 1]]
    for kind, x in _inputs(case).items():
        for name, learner in _tuned(x[first], y[first]).items():
            estimate = learner.fit(x[first], y[first]).predict(x).ravel()
            yield f"{name} on {kind}", estimate.copy()
            span = _RESULTS_BETWEEN_REFITS * case.every
            for start in range(case.split, len(y), span):
                sampled, rows = case.sampled[: known[start]], slice(start, start + span)
                estimate[rows] = clone(learner).fit(x[sampled], y[sampled]).predict(x[rows])
            yield f"{name} on {kind}, refitted", estimate


def _inputs(case: Case) -> dict[str, np.ndarray]:
    early = case.inputs[: case.split]
    tags = pd.DataFrame((case.inputs - early.mean(axis=0)) / early.std(axis=0))
    return {
        "tags": tags.to_numpy(),
        "lags": np.hstack([tags.shift(lag).bfill() for lag in (0, 1, 2, 4, 8, 16)]),
        "filters": np.hstack(
            [tags.ewm(alpha=gain, adjust=False).mean() for gain in (1, 0.25, 0.06, 0.015)]
        ),
    }


def _tuned(x: np.ndarray, y: np.ndarray) -> dict:
    def searched(learner, **grid):
        search = GridSearchCV(learner, grid, scoring="neg_mean_squared_error")
        return search.fit(x, y).best_estimator_

    width = x.shape[1]
    kernel = ConstantKernel() * Matern(np.sqrt(width)) + WhiteKernel(0.1)
    kernel = GaussianProcessRegressor(kernel).fit(x, y).kernel_
    components = [count for count in (1, 2, 3, 5, 8, 12) if count <= width]
    trees = {"n_estimators": 200, "learning_rate": 0.05, "min_child_samples": 10}
    return {
        "PLS": searched(PLSRegression(scale=False), n_components=components),
        "SVR": searched(SVR(epsilon=0.05), C=[1, 10, 100], gamma=np.logspace(-2, 0, 3) / width),
        "Gaussian process": GaussianProcessRegressor(kernel, optimizer=None),
        "LightGBM": LGBMRegressor(**trees, n_jobs=1, verbose=-1),
    }
