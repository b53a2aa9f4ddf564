"""The learners against closed forms and scikit-learn."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import approx_fprime
from sklearn.cross_decomposition import PLSRegression
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import DotProduct, RationalQuadratic

from plantsense.jobs.sensor.bias_fitting import pls_path
from plantsense.jobs.sensor.delays import DelayChain, tap_delays
from plantsense.jobs.sensor.gp.ensemble import GPEnsemble
from plantsense.jobs.sensor.gp.kernel import DriftKernel
from plantsense.jobs.sensor.gp.posterior import GaussianProcess
from plantsense.jobs.sensor.gp.projections import FilterBank, RelevanceWeights
from plantsense.jobs.sensor.gp.tuning import GPTuner
from plantsense.jobs.sensor.gp.variational import variational_mean
from plantsense.jobs.sensor.gp.warp import OutputWarp
from plantsense.jobs.sensor.lab_buffer import LabBuffer
from plantsense.jobs.sensor.lab_samples import SampleData
from plantsense.jobs.sensor.row_buffer import RowBuffer
from plantsense.numerics.imputation import SeriesImputer

NO_WARP = OutputWarp(location=0.0, width=1.0, skew=0.0)
TIME_CONSTANTS = np.array([2.0, 30.0, 10.0, 20.0])


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def buffer_of(points, values):
    zeros = np.zeros(len(values))
    sampled = 10 * np.arange(len(values))
    zero = dict.fromkeys(["input_variance", "outlier_weight", "errors", "missed"], zeros)
    return LabBuffer(
        sampled,
        values,
        points,
        expected=values,
        rejected=zeros > 0,
        segments=zeros.astype(int),
        **zero,
    )


def posterior(kernel, lab):
    return GPEnsemble([GaussianProcess(kernel, NO_WARP, 0.5)], np.eye(3), interval=10.0).posterior(
        lab
    )


def test_without_drift_it_is_scikit_learns_gaussian_process(rng):
    points, values, queries = rng.normal(size=(40, 3)), rng.normal(size=40), rng.normal(size=(9, 3))
    kernel = DriftKernel(0.7, 0.3, 0.1, np.full(4, 1e-12), TIME_CONSTANTS, smoothness=1.0)
    same = 0.7 * RationalQuadratic(np.sqrt(0.5), alpha=1) + 0.3 * DotProduct(0, "fixed") + 1
    peer = GaussianProcessRegressor(same, alpha=0.1, optimizer=None).fit(points, values)
    estimates, _ = posterior(kernel, buffer_of(points, values)).predict(np.full(9, 500), queries)
    np.testing.assert_allclose(estimates, peer.predict(queries), atol=1e-7)


@pytest.mark.parametrize("smoothness", [0.0, 1.0])
def test_results_added_one_by_one_give_the_closed_form(rng, smoothness):
    points, values, queries = rng.normal(size=(90, 3)), rng.normal(size=90), rng.normal(size=(9, 3))
    kernel, lab = (
        DriftKernel(0.7, 0.3, 0.1, np.full(4, 0.2), TIME_CONSTANTS, smoothness),
        buffer_of(points, values),
    )
    learner = posterior(kernel, lab[:10])
    for count in range(11, 91):
        learner.extend(lab[:count])
    times = 890 + 7 * np.arange(9)
    among = kernel.between(points, points, np.abs(lab.sampled[:, None] - lab.sampled) / 10)
    across = kernel.between(queries, points, (times[:, None] - lab.sampled) / 10)
    expected = across @ np.linalg.solve(among + 0.1 * np.eye(90), values)
    np.testing.assert_allclose(learner.predict(times, queries)[0], expected, atol=1e-7)


@pytest.mark.parametrize(
    "projection",
    [RelevanceWeights(np.ones(6), np.r_[1, 3], 1.0, 1.0), FilterBank(6, np.r_[1, 3], filters=2)],
)
def test_the_gradient_is_that_of_the_loss(rng, projection):
    times, values = np.cumsum(rng.uniform(0.5, 1.5, 30)), rng.gamma(2, size=30)
    samples = SampleData(rng.normal(size=(30, 6, 2)), times, values, np.zeros(30))
    tuner = GPTuner(projection, smoothness=1.0, warps=True, likelihood_power=0.7)
    x = tuner.prior + rng.normal(0, 0.3, len(tuner.prior))
    numeric = approx_fprime(x, lambda x: tuner.loss(x, samples)[0], 1e-6)
    np.testing.assert_allclose(tuner.loss(x, samples)[1], numeric, atol=1e-3)


def test_the_warp_slope_is_its_derivative():
    warp, values = replace(NO_WARP, location=1.0, skew=0.8, scale=2.0), np.linspace(-5, 5, 11)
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
    steps = DelayChain.reaching(200).step_response(np.arange(5000), tags=1)
    np.testing.assert_allclose((1 - steps).sum(axis=0), tap_delays(200), atol=1e-6)


@pytest.mark.parametrize(("cells", "sweeps"), [([1], 1), ([0, 2], 2)])
def test_imputed_tags_are_regressed_on_the_rest_and_on_the_last_row(rng, cells, sweeps):
    mixing = rng.normal(size=(6, 6))
    covariance = mixing @ mixing.T / 6 + np.eye(6)
    imputer = SeriesImputer(np.linalg.inv(covariance)[:3], decay=np.zeros(3))
    rows, absent = rng.normal(size=(2, 3)), np.zeros((2, 3), bool)
    absent[1, cells] = True
    pair = np.r_[np.where(absent[1], rows[0], rows[1]), rows[0]]
    for cell in cells * sweeps:
        rest = np.arange(6) != cell
        pair[cell] = np.linalg.solve(covariance[rest][:, rest], covariance[rest, cell]) @ pair[rest]
    variances = imputer.run(imputer.start(), rows, absent)
    np.testing.assert_allclose(rows[1], pair[:3])
    np.testing.assert_array_equal(variances > 0, absent)


@pytest.mark.parametrize("stride", [1, 3])
def test_the_row_buffer_holds_the_latest_rows_however_they_are_cut(rng, stride):
    buffer, times = RowBuffer(stride, capacity=16, columns={"x": np.empty(0)}), np.arange(200)
    for part in np.split(times, np.unique(rng.integers(1, 200, 40))):
        buffer.add(part, x=part / 2)
    np.testing.assert_array_equal(np.sort(buffer.times), times[::stride][-16:])
    assert buffer.find(198, period=1, window=2, next_row_share=0.25) == {"x": 99}
    assert buffer.find(50, period=1, window=2, next_row_share=0.25) is None and buffer.has_dropped(
        50
    )


def test_the_variational_mean_of_a_normal_posterior_is_its_mean():
    # A prior of N(0, 1), and one observation of each with the variance 0.25.
    seen, ones = np.array([1.0, -2.0, 0.0]), np.ones(3)
    found = variational_mean(lambda x: x + 4 * (x - seen), 0 * ones, 0.4 * ones, ones, 200)
    np.testing.assert_allclose(found, 0.8 * seen, atol=0.05)


def test_the_variational_mean_leaves_a_narrow_minimum():
    def gradient(x):
        """Of a wide bowl around 0, with a narrow pit at 1."""
        return x + (x - 1) / 0.02**2 * 0.1 * np.exp(-0.5 * ((x - 1) / 0.02) ** 2)

    ones = np.ones(1)
    assert abs(variational_mean(gradient, ones, 0.4 * ones, ones, 60)) < 0.2


def test_the_median_is_the_latent_mean_through_the_inverse_warp(rng):
    points, values, queries = rng.normal(size=(40, 3)), rng.gamma(2, size=40), np.eye(3)
    kernel = DriftKernel(0.7, 0.3, 0.1, np.full(4, 1e-12), TIME_CONSTANTS, smoothness=1.0)
    warp, now = replace(NO_WARP, skew=0.8), np.full(3, 500)
    latent, _ = posterior(kernel, buffer_of(points, warp.forward(values))).predict(now, queries)
    by_mean = GPEnsemble([GaussianProcess(kernel, warp, 0.5)], np.eye(3), interval=10.0)
    mean, median = (
        ensemble.posterior(buffer_of(points, values)).predict(now, queries)[0]
        for ensemble in (by_mean, replace(by_mean, by_median=True))
    )
    np.testing.assert_allclose(warp.forward(median), latent, atol=1e-9)
    assert np.all(mean > median)  # The skew is to the right.
