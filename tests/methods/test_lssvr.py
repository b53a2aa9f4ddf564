import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import KFold, LeaveOneOut, TimeSeriesSplit

from plantsense.methods import LSSVR


def wave(rows, noise=0.1, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.uniform(-2, 2, (rows, 2))
    return X, 50 + np.sin(2 * X[:, 0]) * X[:, 1] + noise * rng.normal(size=rows)


def textbook(X, y, queries, sigma, C):
    system = np.pad(
        rbf_kernel(X, gamma=0.5 / sigma**2) + np.eye(len(y)) / C, (1, 0), constant_values=1
    )
    system[0, 0] = 0
    bias, *alphas = np.linalg.solve(system, np.r_[0, y])
    return rbf_kernel(queries, X, gamma=0.5 / sigma**2) @ alphas + bias


def test_solves_the_bordered_system():
    (X, y), (queries, _) = wave(40), wave(10, seed=1)
    model = LSSVR(0.8, 30, standardize=False).fit(X, y)
    assert_allclose(model.predict(queries), textbook(X, y, queries, 0.8, 30), rtol=1e-10)


@pytest.mark.parametrize(
    "cv", [KFold(4), KFold(10), LeaveOneOut(), TimeSeriesSplit(3, gap=2), TimeSeriesSplit(9, gap=1)]
)
def test_validation_shortcuts_equal_refitting(cv):
    X, y = wave(30)
    model = LSSVR([0.5, 3], [0.1, 1e4], standardize=False, cv=cv).fit(X, y)
    for sigma, errors in zip(model.sigma, model.cv_errors_, strict=True):
        for C, error in zip(model.C, errors, strict=True):
            misses = [textbook(X[a], y[a], X[b], sigma, C) - y[b] for a, b in cv.split(X)]
            assert error == pytest.approx(np.mean(np.concatenate(misses) ** 2), rel=1e-6)


@pytest.mark.parametrize("rows", [1920, 1861])
def test_the_shortcut_for_large_folds_equals_refitting(rows):
    X, y = wave(rows)
    train, test = np.arange(rows // 2), np.arange(rows // 2, rows)
    model = LSSVR(0.3, [1, 1e4], standardize=False, max_support=rows, cv=[(train, test)]).fit(X, y)
    for C, error in zip(model.C, model.cv_errors_[0], strict=True):
        misses = textbook(X[train], y[train], X[test], 0.3, C) - y[test]
        assert error == pytest.approx(np.mean(misses**2), rel=1e-6)


@pytest.mark.filterwarnings("error")
def test_a_penalty_too_large_to_solve_for_is_never_chosen():
    assert LSSVR(5, [100, 1e30]).fit(*wave(100)).C_ == 100


def test_tuning_sees_through_the_noise():
    assert LSSVR().fit(*wave(200)).score(*wave(500, noise=0, seed=1)) > 0.99


def test_a_reduced_support_still_learns_from_every_row():
    (X, y), (queries, _) = wave(600, noise=0.5), wave(50, seed=1)
    model = LSSVR(1.0, 10, max_support=100, standardize=False).fit(X, y)
    assert len(model.support_) == 100
    assert_allclose(model.predict(queries), textbook(X, y, queries, 1, 10), atol=0.01)
