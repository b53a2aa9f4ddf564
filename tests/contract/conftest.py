"""One fitted model of every job and method, each with untidy later rows to run on."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cache

import numpy as np
import polars as pl
import pytest

import plantsense as ps
from plantsense.plants.furnace import simulate_furnace
from plantsense.plants.mill import simulate_mill
from plantsense.plants.ph_tank import PhTank

LATER_ROWS = 160
MODELS = [
    *(f"sensor:{method}" for method in ("auto", "equation", "pls", "fuzzy-lssvr", "rbf")),
    "sensor_on_few_results",
    "sensor_with_a_sign",
    *(f"monitor:{method}" for method in ("auto", "pca")),
    "drifting_monitor",
    *(
        f"{job}:{method}"
        for job in ("classifier", "grader")
        for method in ("auto", "prototypes", "pca-bp", "swarm-pnn")
    ),
    *(f"controller:{method}" for method in ("auto", "linear")),
]
UNEVEN = [f"{job}:auto:uneven" for job in ("sensor", "monitor", "classifier", "controller")]
MODELS += UNEVEN


@dataclass
class Subject:
    model: object
    later: pl.DataFrame
    lab: pl.DataFrame | None = None

    def predict(self, rows=None, model=None):
        return (model or self.model).predict(self.later if rows is None else rows, self.lab)


def timed(columns, uneven=False):
    """A minute apart, or from 15 to 105 seconds."""
    rows = len(next(iter(columns.values())))
    steps = np.random.default_rng(0).integers(15, 106, rows) if uneven else np.full(rows, 60)
    seconds = (steps.cumsum() - steps[0]).tolist()
    times = [datetime(2025, 1, 1) + timedelta(seconds=second) for second in seconds]
    return pl.DataFrame({"time": times} | columns)


def spoiled(rows, tag):
    """With bad readings, a frozen stretch, a few missing rows and a long gap."""
    values = rows[tag].to_numpy().copy()
    values[20:26], values[60:95] = np.nan, values[60]
    kept = np.delete(np.arange(rows.height), np.r_[40:42, 110:130])
    return rows.with_columns(pl.Series(tag, values))[kept]


def sensor(method, uneven=False):
    table = timed(simulate_mill(1500 + LATER_ROWS), uneven)
    lab = table.select("time", "fineness")[::20]
    wrong = pl.when(pl.int_range(pl.len()) == 77).then(90.0).otherwise("fineness")
    lab = lab.with_columns(fineness=wrong)
    plant = table.drop("fineness")
    model = ps.SoftSensor("fineness", lab_delay="25min", method=method)
    return Subject(model.fit(plant[:1500], lab[:75]), spoiled(plant[1500:], "PDI103"), lab)


def sensor_on_few_results():
    """They are too noisy to pass its test, so it is judged again as it runs."""
    table = timed(simulate_mill(1500 + LATER_ROWS))
    plant, lab = table.drop("fineness"), table.select("time", "fineness")[::60]
    lab = lab.with_columns(pl.col("fineness") + np.random.default_rng(0).normal(0, 15, len(lab)))
    model = ps.SoftSensor("fineness", lab_delay="25min").fit(plant[:1500], lab[:25])
    assert model.engine_.learner.ensemble.by_median and model.engine_.validation
    return Subject(model, spoiled(plant[1500:], "PDI103"), lab)


def sensor_with_a_sign():
    """Its results are few, and come often enough later for the regression to be tuned again."""
    table = timed(simulate_mill(1500 + LATER_ROWS))
    plant, lab = table.drop("fineness"), table.select("time", "fineness")
    lab = pl.concat([lab[:1500:40], lab[1500::10]])
    model = ps.SoftSensor("fineness", lab_delay="25min", sign=["SI101=+"])
    return Subject(model.fit(plant[:1500], lab[:38]), spoiled(plant[1500:], "PDI103"), lab)


def monitor(method, uneven=False):
    table = timed(simulate_furnace(1500 + LATER_ROWS, 0, (1570, "air-leak")), uneven).drop("state")
    return Subject(
        ps.Monitor(method=method).fit(table[:1500]), spoiled(table[1500:], table.columns[1])
    )


def drifting_monitor():
    """One change has been accepted, and another settles in the later rows."""
    rng, count = np.random.default_rng(0), 1500 + LATER_ROWS
    walks = rng.normal(0, 0.02, (count, 5)).cumsum(axis=0)
    rows = np.sin(np.arange(count) / 9)[:, None] + walks + rng.normal(0, 0.1, walks.shape)
    rows[1500:, 0] += 3
    table = timed(dict(zip("abcde", rows.T, strict=True)))
    model = ps.Monitor(settling_time="16min").fit(table[:1500]).accept(table, tags=["a"])
    later = table[1500:].with_columns(pl.col("c") + 5 * (pl.int_range(pl.len()) > 10))
    subject = Subject(model, spoiled(later, "b"))
    assert "c" in subject.predict()["changed"]
    return subject


def classifier(method, uneven=False):
    table = timed(simulate_furnace(1500 + LATER_ROWS, 0), uneven)
    model = ps.Classifier("state", method=method, independent=False).fit(table[:1500])
    return Subject(model, spoiled(table[1500:].drop("state"), model.tags_[0]))


def grader(method):
    rng = np.random.default_rng(0)
    grades = rng.integers(3, size=150 + LATER_ROWS)
    table = pl.DataFrame({name: rng.normal(grades**power, 0.5) for power, name in enumerate("abc")})
    labelled = table.with_columns(grade=np.array(["x", "y", "z"])[grades])
    model = ps.Classifier("grade", method=method).fit(labelled[:150])
    return Subject(model, spoiled(table[150:], "b"))


def controller(method, uneven=False):
    table = PhTank().step_test(steps=40)
    if uneven:
        table = table.filter(np.random.default_rng(0).random(table.height) < 0.6)
    model = ps.Controller("pH", "base", (0, 30), setpoint=7, method=method)
    return Subject(model.fit(table[:-LATER_ROWS]), spoiled(table[-LATER_ROWS:], "pH"))


@cache
def build(name):
    job, *options = name.split(":")
    return globals()[job](*options)


@pytest.fixture(scope="session", params=UNEVEN)
def uneven_subject(request):
    return build(request.param)


@pytest.fixture(scope="session", params=MODELS)
def subject(request):
    return build(request.param)


@pytest.fixture(scope="session", params=[name for name in MODELS if name.endswith("auto")])
def default_subject(request):
    return build(request.param)
