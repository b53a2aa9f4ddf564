"""The learners against closed forms and scikit-learn."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import approx_fprime
from sklearn.cross_decomposition import PLSRegression
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import DotProduct, RationalQuadratic

from plantsense.jobs.sensor.bias_fitting import pls_path
from plantsense.jobs.sensor.book import Book
from plantsense.jobs.sensor.committee import Committee
from plantsense.jobs.sensor.kernel import Kernel
from plantsense.jobs.sensor.lessons import Samples
from plantsense.jobs.sensor.posterior import Member
from plantsense.jobs.sensor.taps import Chain, tap_delays
from plantsense.jobs.sensor.tuning import Tuner
from plantsense.jobs.sensor.views import Filtered, Weighted
from plantsense.jobs.sensor.warp import Warp

NO_WARP = Warp(knee=0.0, width=1.0, skew=0.0)
LIVES = np.array([2.0, 30.0, 10.0, 20.0])


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def book_of(points, values):
    zeros = np.zeros(len(values))
    sampled = 10 * np.arange(len(values))
    return Book(sampled, values, points, zeros, values, zeros, zeros, zeros, zeros.astype(int))


def belief(kernel, book):
    return Committee([Member(kernel, NO_WARP, 0.5)], np.eye(3), interval=10.0).believe(book)


def test_without_drift_it_is_scikit_learns_gaussian_process(rng):
    points, values, queries = rng.normal(size=(40, 3)), rng.normal(size=40), rng.normal(size=(9, 3))
    kernel = Kernel(0.7, 0.3, 0.1, np.full(4, 1e-12), LIVES, smooth=1.0)
    same = 0.7 * RationalQuadratic(np.sqrt(0.5), alpha=1) + 0.3 * DotProduct(0, "fixed") + 1
    peer = GaussianProcessRegressor(same, alpha=0.1, optimizer=None).fit(points, values)
    estimates, _ = belief(kernel, book_of(points, values)).predict(np.full(9, 500), queries)
    np.testing.assert_allclose(estimates, peer.predict(queries), atol=1e-7)


@pytest.mark.parametrize("smooth", [0.0, 1.0])
def test_results_added_one_by_one_give_the_closed_form(rng, smooth):
    points, values, queries = rng.normal(size=(90, 3)), rng.normal(size=90), rng.normal(size=(9, 3))
    kernel, book = Kernel(0.7, 0.3, 0.1, np.full(4, 0.2), LIVES, smooth), book_of(points, values)
    learner = belief(kernel, book[:10])
    for count in range(11, 91):
        learner.extend(book[:count])
    times = 890 + 7 * np.arange(9)
    among = kernel.between(points, points, np.abs(book.sampled[:, None] - book.sampled) / 10)
    across = kernel.between(queries, points, (times[:, None] - book.sampled) / 10)
    expected = across @ np.linalg.solve(among + 0.1 * np.eye(90), values)
    np.testing.assert_allclose(learner.predict(times, queries)[0], expected, atol=1e-7)


@pytest.mark.parametrize("view", [Weighted(6, 2, size=1.0, leeway=1.0), Filtered(6, 2, filters=2)])
def test_the_gradient_is_that_of_the_loss(rng, view):
    times, values = np.cumsum(rng.uniform(0.5, 1.5, 30)), rng.gamma(2, size=30)
    samples = Samples(rng.normal(size=(30, 6, 2)), times, values, np.zeros(30))
    tuner = Tuner(view, smooth=1.0, warps=True)
    x = tuner.prior + rng.normal(0, 0.3, len(tuner.prior))
    numeric = approx_fprime(x, lambda x: tuner.loss(x, samples)[0], 1e-6)
    np.testing.assert_allclose(tuner.loss(x, samples)[1], numeric, atol=1e-3)


def test_the_warp_slope_is_its_derivative():
    warp, values = replace(NO_WARP, knee=1.0, skew=0.8, scale=2.0), np.linspace(-5, 5, 11)
    numeric = (warp.forward(values + 1e-6) - warp.forward(values - 1e-6)) / 2e-6
    np.testing.assert_allclose(warp.slope(values), numeric, rtol=1e-6)


def test_pls_is_scikit_learns(rng):
    x = rng.normal(size=(60, 6)) @ rng.normal(size=(6, 6))
    y = x @ rng.normal(size=6) + rng.normal(size=60)
    intercepts, slopes = pls_path(x, y)
    for count in (1, 2, 4):
        peer = PLSRegression(count, scale=False).fit(x, y)
        ours = x @ slopes[:, count - 1] + intercepts[count - 1]
        np.testing.assert_allclose(ours, peer.predict(x), atol=1e-7)


def test_each_tap_has_the_mean_delay_it_is_named_for():
    steps = Chain.reaching(200).after_step(np.arange(5000), tags=1)
    np.testing.assert_allclose((1 - steps).sum(axis=0), tap_delays(200), atol=1e-6)
