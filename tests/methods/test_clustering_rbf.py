import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import softmax
from sklearn.model_selection import KFold

from plantsense.methods import ClusteringRBF


def step_curve(rows, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.uniform(0, 10, rows)
    return x[:, None], np.tanh(4 * (x - 5)) + 0.02 * rng.normal(size=rows)


def test_centres_and_starting_weights_follow_the_rule():
    model = ClusteringRBF(1.5, width=1.5, ridge=1e12, standardize=False)
    model.fit([[0], [1], [2], [1.4], [9]], [1, 3, 10, 20, 7])
    assert_allclose(model.centres_ + model.mean_, [[0], [2], [9]], atol=1e-12)
    assert_allclose(model.weights_, [2, 15, 7])


def test_weights_are_the_least_squares_solution():
    X, y = step_curve(100)
    model = ClusteringRBF(0.6, width=0.6, ridge=1e-12, standardize=False).fit(X, y)
    units = softmax(-(((X - model.mean_ - model.centres_.T) / 0.6) ** 2), axis=1)
    assert_allclose(model.predict(X), units @ np.linalg.lstsq(units, y)[0], atol=1e-8)


def test_a_tiny_radius_gives_each_row_a_centre():
    X, y = step_curve(30)
    model = ClusteringRBF(1e-5).fit(X, y)
    assert len(model.centres_) == 30
    assert_allclose(model.predict(X), y, atol=1e-8)


def test_the_radius_follows_the_detail():
    x = np.random.default_rng(0).uniform(0, 10, (400, 1))
    slow, fast = (
        ClusteringRBF().fit(x, np.sin(k * x[:, 0]) + 0.1 * np.cos(999 * x[:, 0])) for k in (0.5, 6)
    )
    assert len(fast.centres_) > 2 * len(slow.centres_)
    assert fast.score(x + 0.01, np.sin(6 * (x[:, 0] + 0.01))) > 0.98


@pytest.mark.parametrize("sign", [1, -1])
def test_monotone_removes_the_ripples(sign):
    X, y = step_curve(150)
    grid = np.linspace(-5, 15, 2000)[:, None]
    free, monotone = (
        ClusteringRBF(monotone=m, cv=KFold(3)).fit(X, sign * y) for m in (False, True)
    )
    assert np.diff(sign * free.predict(grid)).min() < -1e-4
    assert np.diff(sign * monotone.predict(grid)).min() > -1e-12
    assert monotone.score(X, sign * y) > 0.998
    monotone.partial_fit([[8.0]] * 50, [-sign * 0.5] * 50)
    assert np.diff(sign * monotone.predict(grid)).min() > -1e-12


@pytest.mark.parametrize("batch", [1, 40])
@pytest.mark.parametrize("radius", [None, 0.4])
def test_online_learning_covers_new_ground_and_keeps_the_old(batch, radius):
    x = np.linspace(0, 12, 240)[:, None]
    y = np.sin(x[:, 0])
    model = ClusteringRBF(radius, standardize=False).partial_fit(x[:80], y[:80])
    for start in range(80, 240, batch):
        model.partial_fit(x[start : start + batch], y[start : start + batch])
    assert np.sqrt(np.mean((model.predict(x) - y) ** 2)) < 0.05
    assert model.counts_.sum() == 240


def test_the_radius_stops_shrinking_at_the_error_target():
    x = np.random.default_rng(0).uniform(-3, 3, (200, 1))
    rough, fine = (ClusteringRBF(tolerance=t).fit(x, abs(x[:, 0])) for t in (0.1, 0.005))
    assert len(rough.centres_) < len(fine.centres_) / 2
    assert rough.score(x, abs(x[:, 0])) > 1 - 0.1**2


def test_the_limit_widens_the_radius():
    X, y = step_curve(500)
    model = ClusteringRBF(1e-3, max_centres=25).fit(np.sort(X, axis=0), y[X[:, 0].argsort()])
    assert len(model.centres_) <= 25
    assert model.score(X, y) > 0.98
