"""The regression that joins the Gaussian processes where results are few."""

import numpy as np
import polars as pl
import pytest
from scipy.signal import lfilter
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import DotProduct
from sklearn.linear_model import Lasso

import plantsense as ps
from plantsense.jobs.sensor.sparse_regression import Observations, SparseRegression, Variances


def observations(seed, slopes, count=120, noise=0.3, bias=0.0):
    rng, pole = np.random.default_rng(seed), np.exp(-1 / SparseRegression.bias_time)
    x = rng.normal(size=(count, len(slopes)))
    drift = lfilter([bias * np.sqrt(1 - pole**2)], [1, -pole], rng.normal(size=count))
    values = 50 + x @ slopes + drift + rng.normal(0, noise, count)
    return Observations(x, np.arange(count, dtype=float), values, np.zeros(count))


def test_without_a_bias_it_is_scikit_learns_bayesian_line():
    data, slopes = observations(0, np.r_[1, -2, 0.0], 40), np.r_[0.5, 2, 0.1]
    regression = SparseRegression(np.zeros(3), forgetting_time=np.inf)
    fit = regression.fit(data, Variances(slopes, bias=0.0, noise=0.2))
    x, mean = data.signals * np.sqrt(slopes), data.values.mean()
    kernel = DotProduct(np.sqrt(regression.level_variance * data.values.var()), "fixed")

    def peer(count):
        model = GaussianProcessRegressor(kernel, alpha=0.2, optimizer=None)
        return model.fit(x[:count], data.values[:count] - mean).predict(x) + mean

    np.testing.assert_allclose(data.signals @ fit.slopes + fit.intercept, peer(40), atol=1e-6)
    assert fit.errors[25] == pytest.approx(data.values[25] - peer(25)[25], abs=1e-6)


@pytest.mark.parametrize("seed", range(4))
def test_the_tuning_finds_the_tags_the_bias_and_the_noise(seed):
    data = observations(seed, np.r_[1, -1, np.zeros(38)], 200, noise=0.5, bias=0.6)
    found = SparseRegression(np.zeros(40), forgetting_time=np.inf).tune(data)
    assert found.slopes[:2].min() > 20 * found.slopes[2:].max()
    assert np.sqrt([found.noise, found.bias]) == pytest.approx([0.5, 0.6], rel=0.3)


@pytest.mark.parametrize("seed", range(4))
def test_no_slope_has_the_wrong_sign(seed):
    rng = np.random.default_rng(seed)
    true, signs = rng.normal(size=12), rng.choice([-1, 0, 1], 12)
    data, regression = observations(seed, true), SparseRegression(signs)
    slopes = regression.fit(data, regression.tune(data)).slopes
    assert (slopes * signs >= 0).all()
    assert slopes @ true > 0.7 * np.sum(true[true * signs >= 0] ** 2)


@pytest.mark.parametrize("seed", range(3))
def test_a_tag_that_begins_to_matter_after_the_fit_is_learned(make_unit, seed):
    """The peer is a lasso, fitted again at each result."""
    unit = make_unit(8000, tags=30, every=40, seconds=3600, seed=seed)
    x, rng = unit.plant.drop("time").to_numpy(), np.random.default_rng(seed)
    truth = x[:, 0] + np.where(np.arange(8000) < 2400, 0, 1.5) * x[:, 7]
    x, y = x[39::40], truth[39::40] + rng.normal(0, 0.15, 200)
    lab = unit.lab.with_columns(y=y)
    sensor = ps.SoftSensor("y", lab_delay="10min").fit(unit.plant[:2400], lab[:60])
    estimates = sensor.predict(unit.plant, lab)["estimate"].to_numpy()[39::40]
    peer = [Lasso(0.05).fit(x[:k], y[:k]).predict(x[[k]])[0] for k in range(120, 200)]
    assert np.abs(estimates - y)[120:].mean() < 1.1 * np.abs(peer - y[120:]).mean()


@pytest.mark.parametrize("method", ["auto", "pls"])
def test_it_runs_on_if_all_its_results_are_withdrawn(make_unit, method, caplog):
    unit = make_unit(1000, every=40)
    sensor = ps.SoftSensor("y", lab_delay="10min", method=method)
    stream = sensor.fit(unit.plant[:900], unit.lab[:22]).start()
    for sampled, row in zip(unit.lab["time"][:22], unit.plant[900:].to_dicts(), strict=False):
        stream.withdraw_lab(sampled)
        assert np.isfinite(stream.step(row["time"], row).estimate)
    assert "too few would be left" in caplog.text


def test_a_sign_costs_little_on_a_skewed_quality(make_unit):
    unit, rng = make_unit(5000, tags=12, every=25), np.random.default_rng(0)
    truth = unit.plant.select((0.7 * (pl.col("x0") - pl.col("x1"))).exp()).to_series().to_numpy()
    lab = unit.lab.with_columns(y=truth[24::25] * rng.lognormal(0, 0.1, 200))

    def error(**options):
        sensor = ps.SoftSensor("y", lab_delay="10min", **options).fit(unit.plant[:3000], lab[:120])
        return np.abs(sensor.predict(unit.plant, lab)["estimate"].to_numpy() - truth)[3000:].mean()

    assert error(sign=["x0=+", "x1=-"]) < 1.3 * error()
