"""The compiled loops against closed forms."""

import numpy as np
import pytest
from scipy.signal import lfilter

from plantsense.jobs.monitor.alarms import AlarmRule, latch
from plantsense.jobs.monitor.charts.bank import ChartBank, advance, new_heights
from plantsense.jobs.monitor.charts.drift import MovingMeans, follow
from plantsense.numerics.imputation import impute


def one_chart(signal, window, up=2.0, down=2.0):
    """Of three tags, around a centre of 0.5."""
    return ChartBank(
        signals=np.array([signal]),
        windows=np.array([window]),
        two_sided=np.array([True]),
        alone=np.array([False]),
        weights=np.zeros(1),
        ceilings=np.array([100.0]),
        centres=np.full((1, 3), 0.5),
        offsets=np.zeros((1, 3)),
        limits=np.array([np.full((1, 3), up), np.full((1, 3), down)]),
        ranges=np.full((2, 1, 3), np.inf),
        largest_input=100.0,
    )


@pytest.mark.parametrize("window", [1, 8])
def test_a_chart_is_an_exponential_mean_in_units_of_the_limit_on_its_side(window):
    signals, bank = np.random.default_rng(0).normal(size=(2, 50, 3)), one_chart(1, window, 2, 4.0)
    advance(bank, bank.start(), signals, 0, 50, 0, 1.0, heights := new_heights(50, 3))
    mean = lfilter([1 / window], [1, 1 / window - 1], signals[1] - 0.5, axis=0)
    np.testing.assert_allclose(heights.related, np.maximum(mean / 2, -mean / 4))


def test_charts_that_do_not_fit_their_signals_are_refused():
    bank = one_chart(2, 1)
    for shape in [(2, 5, 3), (3, 5, 4)]:
        with pytest.raises(ValueError, match="do not fit"):
            advance(bank, bank.start(), np.zeros(shape), 0, 5, 0, 1.0, new_heights(5, shape[2]))


def test_the_latch_has_an_on_delay_a_deadband_and_an_off_delay():
    scores = np.array([2, 0, 2, 2, 0.9, 0.9, 0.9, 0.5, 0.9, 0.5, 0.5, 0.9])
    alarms = AlarmRule(delay=1, release=0.85).alarms(scores)
    assert alarms.tolist() == [0, 0, 0, 1, 1, 1, 1, 1, 1, 1, 0, 0]


def test_a_gross_excursion_does_not_wait_for_the_on_delay():
    rule, scores = AlarmRule(delay=3, gross=2.0), np.array([1.5, 0, 3, 0])
    latch(rule, scores, scores, rule.start(), alarms := np.empty(4))
    assert alarms.tolist() == [0, 0, 1, 1]


def test_a_baseline_starts_as_a_plain_mean_skips_holes_and_resists_spikes():
    signal, absent = np.array([[2.0], [4], [99], [1000]]), np.array([[0], [0], [1], [0]], bool)
    means = follow(signal, absent, 0.1, np.array([6.0]), MovingMeans(np.zeros(1), np.zeros(1)))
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
