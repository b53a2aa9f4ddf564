from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest

import plantsense as ps
from plantsense.plants.furnace import simulate_furnace


def _timed(columns, day=0):
    table = pl.DataFrame(columns)
    start = datetime(2025, 1, 1) + timedelta(days=day)
    end = start + timedelta(minutes=table.height - 1)
    return table.insert_column(0, pl.datetime_range(start, end, "1m", eager=True).alias("time"))


def _upset(fault, day, before=150, during=200):
    columns = simulate_furnace(before + during, day, (before, fault))
    columns["state"] = np.array(["normal"] * before + [fault] * during)
    return _timed(columns, day)


def _samples(rows, seed=0, apart=2.0):
    """Three equally likely Gaussian classes with unit spread, and a tag of pure noise."""
    rng = np.random.default_rng(seed)
    codes = rng.integers(3, size=rows)
    values = rng.normal(apart * np.array([[0, 0, 0], [1, 0, 0], [0, 1, 0]])[codes])
    return pl.DataFrame(values, list("abc")).with_columns(grade=np.array(["x", "y", "z"])[codes])


@pytest.fixture(scope="session")
def timed():
    return _timed


@pytest.fixture(scope="session")
def upset():
    return _upset


@pytest.fixture(scope="session")
def samples():
    return _samples


@pytest.fixture(scope="session")
def states():
    return ps.Classifier("state").fit(_timed(simulate_furnace(4000, 0)))


@pytest.fixture(scope="session")
def upsets():
    return pl.concat(map(_upset, ["burner-fouling", "sensor-drift"] * 4, range(8)))


@pytest.fixture(scope="session")
def faults(upsets):
    return ps.Classifier("state", normal="normal").fit(upsets)


@pytest.fixture(scope="session")
def grades():
    return ps.Classifier("grade").fit(_samples(700))
