from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
from scipy.signal import lfilter

from plantsense import Controller
from plantsense.plants.ph_tank import PhTank

LATER = datetime(2025, 1, 1)


class Logs:
    """Step tests of plants whose truth is known, a row a second."""

    def __init__(self):
        self.random = np.random.default_rng(0)

    def steps(self, count=20, hold=60, low=30, high=70):
        return self.random.uniform(low, high, count).repeat(hold)

    def noise(self, like, size=0.1):
        return self.random.normal(0, size, len(like))

    @staticmethod
    def lagged(drive, lag, delay=0):
        kept = np.exp(-1 / lag)
        level = drive[0] + lfilter([1 - kept], [1, -kept], drive - drive[0])
        return np.r_[np.full(delay, level[0]), level][: len(drive)]

    def in_auto(self, changes=(0, 5, 0), wander=0.02):
        """A PI on a gain of 1.5, a lag of 30 s and a dead time of 5 s, under a wandering load."""
        sp = 50 + np.repeat(np.array(changes, float), 400)
        u, y, level, bias = np.full(len(sp) + 1, 40.0), self.noise(sp, 0.05), 0.0, 40.0
        for row, load in enumerate(self.noise(sp, wander).cumsum()):
            level -= np.expm1(-1 / 30) * (1.5 * (u[max(row - 5, 0)] - 40) + load - level)
            y[row] += 50 + level
            bias += 0.03 * (sp[row] - y[row])
            u[row + 1] = bias + 0.8 * (sp[row] - y[row])
        return self.frame(u=u[:-1], y=y, sp=sp)

    @staticmethod
    def frame(**columns):
        rows = len(next(iter(columns.values())))
        times = [datetime(2024, 1, 1) + timedelta(seconds=row) for row in range(rows)]
        return pl.DataFrame({"time": times, **columns})


class Loop:
    """A stream that steers a plant through the public `step`."""

    def __init__(self, model, plant):
        self.stream, self.plant, self.now = model.start(), plant, LATER
        self.valve = plant.readings[plant.manipulated]

    def step(self, setpoint, read=None, actuator=None, **loads):
        """`read` replaces readings, and `actuator` turns the output into what is applied."""
        self.now += timedelta(seconds=self.plant.seconds)
        result = self.stream.step(self.now, self.plant.readings | (read or {}), setpoint=setpoint)
        if result.output is not None:
            self.valve = actuator(result.output) if actuator else result.output
        self.plant.step(self.valve, **loads)
        return result

    def run(self, rows, setpoint, **how):
        """The true values and the outputs."""
        both = [(self.step(setpoint, **how).output, self.plant.value) for _ in range(rows)]
        return np.array(both, float).T[::-1]


@pytest.fixture
def logs():
    return Logs()


@pytest.fixture(scope="session")
def ph_model():
    return Controller("pH", "base", (0, 30)).fit(PhTank(seed=1).step_test(steps=60))


@pytest.fixture
def loop_of():
    return Loop


@pytest.fixture
def loop(ph_model):
    settled = Loop(ph_model, PhTank())
    settled.run(60, 7)
    return settled
