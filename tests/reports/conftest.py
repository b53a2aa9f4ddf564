"""One small model of each job, with tag names that would do harm if taken for markup."""

from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest

import plantsense as ps
from plantsense.plants.furnace import simulate_furnace
from plantsense.plants.mill import simulate_mill
from plantsense.plants.ph_tank import PhTank

DAY = 1440
NAMES = SimpleNamespace(
    script="</script><script>window.hacked=1</script>",
    image="<img src=x onerror=window.hacked=1>",
    link='<a href="x">温度</a> <b>حرارة</b>',
    plotly="%{y} $x$ &lt<br><extra>",
)


def timed(columns, start="2025-03-01"):
    rows = len(next(iter(columns.values())))
    times = np.datetime64(start, "us") + np.arange(rows).astype("m8[m]")
    return pl.DataFrame({"time": times, **columns})


@pytest.fixture(scope="session")
def names():
    return NAMES


@pytest.fixture(scope="session", name="timed")
def timed_fixture():
    return timed


@pytest.fixture(scope="session")
def sensor():
    plant = timed(simulate_mill(9 * DAY))
    plant = plant.rename({"PDI103": NAMES.script, "TI104": NAMES.link, "fineness": NAMES.plotly})
    lab = plant.select("time", NAMES.plotly).gather_every(60, 30)
    noise = np.random.default_rng(0).normal(0, 0.15, lab.height)
    noise[20] = 100
    lab, plant = lab.with_columns(pl.col(NAMES.plotly) + noise), plant.drop(NAMES.plotly)
    model = ps.SoftSensor(NAMES.plotly, lab_delay="0s").fit(plant[: 6 * DAY], lab[: 6 * 24])
    return SimpleNamespace(
        model=model, old=plant[: 6 * DAY], new=plant[6 * DAY :], lab=lab[6 * 24 :], all_lab=lab
    )


@pytest.fixture(scope="session")
def furnace():
    def run(start, minutes, seed, fault=None):
        table = timed(simulate_furnace(minutes, seed, fault), start)
        states = pl.col("state").replace({"overheated": NAMES.image, "excess-air": NAMES.link})
        return table.with_columns(states).rename({"AI206": NAMES.image, "PI207": NAMES.plotly})

    return SimpleNamespace(
        old=run("2025-03-01", 4 * DAY, 0),
        new=run("2025-03-10", 3 * DAY, 2),
        leaking=run("2025-03-10", DAY, 1, (720, "air-leak")),
    )


@pytest.fixture(scope="session")
def monitor(furnace):
    return ps.Monitor(exclude="state").fit(furnace.old)


@pytest.fixture(scope="session")
def classifier(furnace):
    return ps.Classifier("state").fit(furnace.old)


@pytest.fixture(scope="session")
def controller():
    def steps(seed, later="0d", **loads):
        table = pl.DataFrame(PhTank(seed=seed).step_test(steps=40, **loads))
        table = table.with_columns(pl.col("time").dt.offset_by(later))
        return table.rename({"pH": NAMES.link, "base": NAMES.script})

    model = ps.Controller(NAMES.link, NAMES.script, (0, 30)).fit(steps(0))
    return SimpleNamespace(
        model=model, new=steps(1, "9d"), loaded=steps(1, "9d", acid=(13.0, 19.0))
    )
