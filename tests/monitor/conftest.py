import numpy as np
import polars as pl
import pytest
from scipy.signal import lfilter

from plantsense import Monitor

TRAINED = 3000


def as_frame(rows, names=None, first=0):
    """One row a minute. The tags are T0, T1, ... unless named."""
    times = np.datetime64("2024-01-01", "us") + (first + np.arange(len(rows))) * 60_000_000
    names = names or [f"T{tag}" for tag in range(rows.shape[1])]
    return pl.DataFrame({"time": times, **dict(zip(names, rows.T, strict=True))})


def steady_rows(count, tags=10, seed=0):
    """Tags of about unit spread, driven by a few hidden loads, with a tenth of that as noise."""
    rng, hidden = np.random.default_rng(seed), max(tags // 4, 3)
    loads = lfilter([0.44], [1, -0.9], rng.normal(size=(count, hidden)), axis=0)
    gains = rng.normal(size=(hidden, tags))
    return 50 + loads @ (gains / np.linalg.norm(gains, axis=0)) + rng.normal(0, 0.1, (count, tags))


@pytest.fixture(scope="session")
def frame():
    return as_frame


@pytest.fixture(scope="session")
def steady():
    return steady_rows


@pytest.fixture(scope="session")
def monitor():
    return Monitor().fit(as_frame(steady_rows(20_000)[:TRAINED]))


@pytest.fixture
def later():
    """The normal rows that follow those which `monitor` has learned."""
    return steady_rows(20_000)[TRAINED:]


@pytest.fixture(scope="session")
def watch():
    """A monitor's outputs for rows that come long after its training."""
    return lambda monitor, rows, names=None: monitor.predict(as_frame(rows, names, 100_000))
