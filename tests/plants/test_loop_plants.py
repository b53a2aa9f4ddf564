import numpy as np
import pytest
from scipy.integrate import solve_ivp
from scipy.optimize import brentq

from plantsense.plants.cooler import Cooler
from plantsense.plants.ph_tank import PhTank


def test_the_tank_starts_at_the_published_operating_point():
    tank = PhTank(noise=0)
    assert tank.readings["pH"] == pytest.approx(7.026, abs=1e-3)
    assert tank.level == pytest.approx(13.96, abs=0.01)


@pytest.mark.parametrize(("base", "ph"), [(12, 5.737), (16.5, 7.957), (20, 10.011)])
def test_the_tank_settles_at_the_steady_states_of_the_published_model(base, ph):
    tank = PhTank(noise=0)
    for _ in range(600):
        tank.step(base)
    assert tank.readings["pH"] == pytest.approx(ph, abs=1e-3)


def test_the_tank_follows_its_differential_equations():
    def rates(_, state):
        level, wa, wb = state
        flows = np.array([16.6, 0.55, 21.0])
        return [
            (flows.sum() - 4.59 * (level + 11.5) ** 0.607) / 207,
            flows @ (np.array([3e-3, -0.03, -3.05e-3]) - wa) / (207 * level),
            flows @ (np.array([0, 0.03, 5e-5]) - wb) / (207 * level),
        ]

    def balance(ph, wa, wb):
        ratio = (1 + 2 * 10 ** (ph - 10.25)) / (1 + 10 ** (6.35 - ph) + 10 ** (ph - 10.25))
        return wa + 10 ** (ph - 14) - 10**-ph + wb * ratio

    tank = PhTank(noise=0, delay=0)
    start = [tank.level, -0.01428 / 32.75, 0.01728 / 32.75]
    path = solve_ivp(rates, (0, 200), start, t_eval=np.arange(5, 201, 5), rtol=1e-9, atol=1e-12)
    expected = [brentq(balance, 0, 14, (wa, wb)) for _, wa, wb in path.y.T]
    assert [tank.step(21.0)["pH"] for _ in expected] == pytest.approx(expected, abs=0.003)


def test_the_reading_is_late_by_the_delay():
    tank = PhTank(noise=0, delay=15)
    read, true = zip(*[(tank.step(20.0)["pH"], tank.value) for _ in range(10)], strict=True)
    assert read[3:] == true[:-3]


@pytest.mark.parametrize("plant", [PhTank, Cooler])
def test_copies_side_by_side_match_single_plants(plant):
    valves = np.random.default_rng(0).uniform(*plant.limits, (3, 4)).repeat(40, axis=0)
    many = plant()
    together = np.array([many.step(row)[plant.controlled] + 0 * row for row in valves])
    for copy in range(4):
        one = plant()
        alone = [one.step(valve)[plant.controlled] for valve in valves[:, copy]]
        assert together[:, copy] == pytest.approx(alone, abs=1e-6)


def test_more_water_cools_and_a_hotter_inlet_warms():
    def settled(valve, **loads):
        cooler = Cooler(noise=0)
        return [cooler.step(valve, **loads)["outlet"] for _ in range(300)][-1]

    assert 20 < settled(80.0) < settled(50.0) < settled(50.0, inlet=90.0) < 90
