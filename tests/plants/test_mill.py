import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from plantsense.plants.mill import DESCRIPTIONS, UNITS, simulate_mill
from plantsense.plants.signals import lagged, red_noise


@pytest.mark.parametrize("minutes", [0, 1, 500])
def test_every_tag_is_described_and_repeatable(minutes):
    mill = simulate_mill(minutes, seed=3)
    assert mill.keys() == DESCRIPTIONS.keys() == UNITS.keys()
    for tag, values in simulate_mill(minutes, seed=3).items():
        assert values.shape == (minutes,) and np.isfinite(values).all()
        assert_array_equal(values, mill[tag])


def test_fineness_follows_the_feed_late_and_ignores_the_bearing():
    mill = simulate_mill(30_000)
    change = {tag: values[10:] - values[:-10] for tag, values in mill.items()}

    def link(tag, delay):
        return np.corrcoef(change[tag][: -delay or None], change["fineness"][delay:])[0, 1]

    assert 10 <= max(range(60), key=lambda delay: link("SI101", delay)) <= 30
    assert link("SI101", 18) > 0.3
    assert abs(link("TI105", 18)) < 0.1


def test_worn_balls_grind_coarser():
    fineness = simulate_mill(60 * 1440)["fineness"]
    assert 0.8 < fineness[-14_400:].mean() - fineness[:14_400].mean() < 2.5


def test_a_lag_has_the_first_order_step_response():
    response = lagged(1.0 * (np.arange(40) >= 1), 5, delay=3)
    assert_allclose(response, 1 - np.exp(-np.maximum(np.arange(40) - 3, 0) / 5), atol=1e-12)


def test_wander_has_unit_spread():
    assert red_noise(np.random.default_rng(0), 100_000, 10).std() == pytest.approx(1, abs=0.03)
