"""Small fitted models, and the simulated readings that they run on."""

import copy
from dataclasses import replace
from datetime import datetime, timedelta
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

import plantsense as ps
from plantsense.plants.furnace import simulate_furnace
from plantsense.plants.mill import simulate_mill
from plantsense.plants.ph_tank import PhTank

ROWS = 3000
MILL = simulate_mill(2 * ROWS)
FINENESS = MILL.pop("fineness")
FURNACE = simulate_furnace(2 * ROWS)
STATES = FURNACE.pop("state")
MILL_TAGS = ("SI101", "TI102", "PDI103", "TI104")


def table(columns, seconds=60, start=datetime(2024, 1, 1)):
    rows = len(next(iter(columns.values())))
    times = [start + row * timedelta(seconds=seconds) for row in range(rows)]
    return pl.DataFrame({"time": times, **columns})


def _history(columns, seconds=60):
    return table({tag: values[:ROWS] for tag, values in columns.items()}, seconds)


@cache
def sensor(seconds=60, method="auto", tags=MILL_TAGS, target="fineness"):
    plant = _history({tag: MILL[tag] for tag in tags}, seconds)
    results = np.random.default_rng(0).normal(FINENESS, 0.1)
    lab = _history({target: results}, seconds)[30::40]
    return ps.SoftSensor(target, method=method).fit(plant, lab)


@cache
def sensor_with_units(temperature="°C", quality="%", scale=1):
    plant = _history({f"TI102 [{temperature}]": MILL["TI102"], "SI101": MILL["SI101"]})
    lab = _history({f"fineness [{quality}]": scale * FINENESS})[30::40]
    return ps.SoftSensor("fineness", method="pls").fit(as_export(plant), as_export(lab))


def as_export(frame):
    """Read from a file, so that the units in the header count."""
    with TemporaryDirectory() as folder:
        frame.write_csv(path := Path(folder, "export.csv"))
        return ps.read(path)


@cache
def monitor(method="auto"):
    return ps.Monitor(method=method).fit(_history(FURNACE))


@cache
def classifier():
    return ps.Classifier("state", normal="normal").fit(_history(FURNACE | {"state": STATES}))


@cache
def controller(limits=(0, 30), tested=(10, 22)):
    (tank := PhTank()).test_range = tested
    return ps.Controller("pH", "base", limits, setpoint=7).fit(tank.step_test(steps=40))


@cache
def useless_sensor():
    """Its results have nothing to do with its tag, and the last result foretells the later ones."""
    lab = _history({"fineness": np.where(np.arange(ROWS) < ROWS // 2, FINENESS[:ROWS], 12)})[30::40]
    return ps.SoftSensor("fineness", method="pls").fit(_history({"TI105": MILL["TI105"]}), lab)


def useless_controller():
    """As if its free run had been no better than a constant."""
    model = copy.copy(controller())
    evaluation = model.fitted_.evaluation
    run = replace(evaluation.free_run, error=evaluation.free_run.spread)
    model._fitted = replace(model.fitted_, evaluation=replace(evaluation, free_run=run))
    return model


def readings(row):
    """Every tag of the mill and the furnace, so many rows after the training data."""
    return {tag: float(values[ROWS + row % ROWS]) for tag, values in (MILL | FURNACE).items()}


def fineness(row):
    return round(float(FINENESS[ROWS + row % ROWS]), 2)
