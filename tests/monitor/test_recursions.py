"""The compiled loops against closed forms."""

import numpy as np
import pytest
from scipy.signal import lfilter

from plantsense.jobs.monitor.charts import Charts
from plantsense.jobs.monitor.recursions import follow, latch
from plantsense.numerics.imputation import impute


def test_a_chart_is_an_exponential_mean_in_units_of_its_limit():
    signals = np.random.default_rng(0).normal(size=(2, 50, 3))
    charts = Charts(np.array([1, 0]), np.array([1, 8]), np.full((2, 3), 0.5), np.full((2, 3), 2.0))
    points = charts.points(charts.start(), signals)
    np.testing.assert_allclose(points[0], (signals[1] - 0.5) / 2)
    smoothed = lfilter([1 / 8], [1, -7 / 8], (signals[0] - 0.5) / 2, axis=0)
    np.testing.assert_allclose(points[1], smoothed)


def test_charts_that_do_not_fit_their_signals_are_refused():
    charts = Charts(np.array([2]), np.array([1]), np.zeros((1, 3)), np.ones((1, 3)))
    for shape in [(2, 5, 3), (3, 5, 4)]:
        with pytest.raises(ValueError, match="do not fit"):
            charts.points(charts.start(), np.zeros(shape))


def test_the_latch_has_an_on_delay_a_deadband_and_an_off_delay():
    scores = np.array([2, 0, 2, 2, 0.9, 0.9, 0.9, 0.5, 0.9, 0.5, 0.5, 0.9])
    alarms = latch(scores, 1, 0.85, np.zeros(2, np.int64))
    assert alarms.tolist() == [0, 0, 0, 1, 1, 1, 1, 1, 1, 1, 0, 0]


def test_a_baseline_starts_as_a_plain_mean_skips_holes_and_resists_spikes():
    signal, absent = np.array([[2.0], [4], [99], [1000]]), np.array([[0], [0], [1], [0]], bool)
    means = follow(signal, absent, 0.1, np.array([6.0]), np.zeros((1, 2)))
    assert means[:, 0].tolist() == [2, 3, 3, 5]


def test_absent_cells_become_their_conditional_mean():
    rng = np.random.default_rng(0)
    covariance = np.cov(rng.normal(size=(6, 20)))
    rows, absent = rng.normal(size=(200, 6)), (rng.random((50, 6)) < 0.4).repeat(4, axis=0)
    filled = rows.copy()
    impute(filled, absent, np.linalg.inv(covariance))
    for row, holes, found in zip(rows, absent, filled, strict=True):
        weights = np.linalg.solve(covariance[np.ix_(~holes, ~holes)], row[~holes])
        row[holes] = covariance[np.ix_(holes, ~holes)] @ weights
        np.testing.assert_allclose(found, row, atol=1e-10)
