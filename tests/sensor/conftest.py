from datetime import datetime, timedelta
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from scipy.signal import lfilter

import plantsense as ps

START = datetime(2025, 1, 1)
NOISE = 0.05


def simulate(rows=3000, tags=3, every=20, seconds=60, seed=0):
    """y = 10 + 2·(x0, 12 rows late, lagged by 8) − x1. The other tags have no effect."""
    rng = np.random.default_rng(seed)
    x = lfilter([0.3], [1, -0.95], rng.normal(size=(rows, tags)), axis=0)
    pole = np.exp(-1 / 8)
    truth = 10 + 2 * lfilter([0] * 12 + [1 - pole], [1, -pole], x[:, 0]) - x[:, 1]
    times = [START + timedelta(seconds=seconds * row) for row in range(rows)]
    plant = pl.DataFrame({"time": times} | {f"x{tag}": x[:, tag] for tag in range(tags)})
    lab = pl.DataFrame({"time": times, "y": rng.normal(truth, NOISE)})[every - 1 :: every]
    return SimpleNamespace(plant=plant, lab=lab, truth=truth, times=times)


@pytest.fixture(scope="session")
def make_unit():
    return simulate


@pytest.fixture(scope="session")
def unit():
    return simulate(rows=5000)


@pytest.fixture(scope="session")
def sensor(unit):
    """Fitted on the first 3,000 rows, which have 150 results."""
    return ps.SoftSensor("y", lab_delay="10min").fit(unit.plant[:3000], unit.lab[:150])
