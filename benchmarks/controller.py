"""The controller beside a PID tuned on each trial, what it makes of real logs, and its speed."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from itertools import count, product
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR

import plantsense as ps
from benchmarks.harness import Race, Scores, seconds
from plantsense.jobs.controller.simulation.closed_loop import Control
from plantsense.jobs.controller.simulation.reference_pid import LinearisedPlant, ReferencePid
from plantsense.plants.cooler import Cooler
from plantsense.plants.loop import LoopPlant
from plantsense.plants.ph_tank import PhTank
from plantsense.plants.two_lags import TwoLags

TANKS = [
    {},
    {"delay": 0},
    {"delay": 30},
    {"delay": 60},
    {"area": 100},
    {"area": 600},
    {"area": 400, "delay": 50},
    {"buffer": 0.1},
    {"buffer": 0.3, "delay": 20},
    {"buffer": 1.0},
    {"noise": 0.05},
]
COOLERS = [{}, {"lag": 300}, {"delay": 90}]
LINEAR = [
    {},
    {"second_lag": 0},
    {"second_lag": 60, "delay": 10},
    {"second_lag": 30, "delay": 0},
    {"lag": 10, "second_lag": 0, "delay": 90},
    {"lag": 300, "second_lag": 0, "delay": 5},
    {"lag": 3, "second_lag": 0, "delay": 0},
    {"noise": 0.5},
    {"noise": 3},
]
CHANGED = [(PhTank, 20, (7, 8, 6, 9)), (PhTank, 60, (7, 8, 6, 9)), (Cooler, 20, (55, 58, 50))]


def accuracy(data: Path) -> Iterator[Scores]:
    header = ["Plant", "Error", "PID's error", "Ratio", "Travel / PID's", "Ms", "At a limit"]
    yield Scores("Closed loop", header, list(_trials()))
    header = ["Plant", "Gain", "Dead time", "Error left", "PID's error left"]
    yield Scores("A plant that has changed", header, list(_changed_plants()))
    yield Scores("Public logs", ["Log", "Manipulated", "Outcome"], list(_logs(data)))


def speed(data: Path) -> Iterator[Race]:
    model = _controller(PhTank()).fit(PhTank().step_test(steps=20))  # compiles the loops
    for steps in (100, 3000):
        test = PhTank().step_test(steps)
        took = seconds(lambda test=test: _controller(PhTank()).fit(test))
        yield Race(f"fit controller, {test.height:,} rows", took)
    rows = PhTank().step_test().drop("time").to_dicts()
    times = [datetime(2025, 1, 1) + timedelta(seconds=5 * row) for row in range(len(rows))]

    def stream() -> None:
        running = model.start()
        for time, readings in zip(times, rows, strict=True):
            running.step(time, readings, setpoint=7)

    table = np.array([[row["pH"], row["base"]] for row in rows[:501]])
    peer = make_pipeline(StandardScaler(), SVR()).fit(table[:-1], table[1:, 0])
    one_row = seconds(lambda: [peer.predict(row[None]) for row in table], 3) / len(table)
    name = "scikit-learn scaler and SVR, one row"
    yield Race("controller step", seconds(stream, 3) / len(rows), name, one_row)


def _controller(plant, **options) -> ps.Controller:
    return ps.Controller(plant.controlled, plant.manipulated, plant.limits, **options)


def _trials() -> Iterator[list[object]]:
    cases = [("pH tank", PhTank, changes, {}) for changes in TANKS]
    cases += [("pH tank", PhTank, {}, {"acid": (15.0, 18.0)})]
    cases += [("cooler", Cooler, changes, {}) for changes in COOLERS]
    cases += [("cooler", Cooler, {}, {"inlet": (74.0, 88.0)})]
    cases += [("linear", TwoLags, changes, {}) for changes in LINEAR]
    for name, kind, changes, loads in cases:
        test = kind(**changes, seed=1).step_test(**loads)
        trial = _controller(kind, disturbances=list(loads)).fit(test).simulate(kind(**changes))
        words = [name, *(f"{key.replace('_', ' ')} {value:g}" for key, value in changes.items())]
        errors = np.abs(trial.learned.value - trial.setpoint)
        at_limit = errors[np.isin(trial.learned.valve, kind.limits)].sum() / errors.sum()
        yield [
            ", ".join([*words, *(f"{tag} measured" for tag in loads)]),
            f"{trial.learned.error:.3f}",
            f"{trial.pid.error:.3f}",
            f"{trial.error_ratio:.2f}",
            f"{trial.travel_ratio:.1f}",
            f"{trial.peak_sensitivity:.2f}",
            f"{at_limit:.0%}",
        ]


def _changed_plants() -> Iterator[list[object]]:
    """Both controllers keep the settings that they got on the plant as it was."""
    for kind, delay, setpoints in CHANGED:
        model = _controller(kind).fit(kind(delay=delay, seed=1).step_test())
        settings = model.simulate(kind(delay=delay)).pid_settings
        linearised = LinearisedPlant.of(kind(delay=delay), 400)
        name = f"{kind.title.removeprefix('the simulated ')}, delay {delay}"
        for gain, later in product((0.5, 2), (0.5, 1.5)):
            ours, theirs = kind(delay=later * delay), kind(delay=later * delay)
            pairs = (ours, _stepping(model)), (theirs, ReferencePid(linearised, settings, np.inf))
            errors = (f"{_error_left(*pair, gain, setpoints):.3f}" for pair in pairs)
            yield [name, f"× {gain:g}", f"× {later:g}", *errors]


def _stepping(model: ps.Controller) -> Control:
    stream = model.start()
    times = (datetime(2025, 1, 1) + timedelta(seconds=5 * row) for row in count())
    return lambda setpoint, readings: stream.step(next(times), readings, setpoint=setpoint).output


def _error_left(plant: LoopPlant, control: Control, gain: float, setpoints: tuple) -> float:
    """The largest error in the last 40 of 600 rows at any set point."""
    start = valve = plant.readings[plant.manipulated]
    errors = []
    for setpoint in np.repeat(setpoints, 600).tolist():
        valve = control(setpoint, plant.readings | {plant.manipulated: valve})
        plant.step(max(start + gain * (valve - start), 0))
        errors.append(abs(plant.value - setpoint))
    return float(np.reshape(errors, (-1, 600))[:, -40:].max())


def _logs(data: Path) -> Iterator[list[object]]:
    for path in sorted((data / "ph-rig").glob("*.csv")):
        log = ps.read(path, day_first=False)
        pump = max(("%, Base", "%, Acid"), key=lambda tag: log[tag].n_unique())
        yield [path.stem, pump, _outcome(log, ps.Controller("pH", pump, (0, 100)))]
    _, acid, base, ph = np.loadtxt(data / "daisy" / "pHdata.dat").T
    times = [datetime(2024, 1, 1) + timedelta(seconds=10 * row) for row in range(len(ph))]
    log = pl.DataFrame({"time": times, "acid": acid, "base": base, "pH": ph})
    for name, model in {
        "base": ps.Controller("pH", "base", (0, 2)),
        "base, acid measured": ps.Controller("pH", "base", (0, 2), disturbances=["acid"]),
        "base / acid": ps.Controller("pH", "ratio", (0, 0.25), derive="ratio = base / acid"),
    }.items():
        yield ["DaISy pHdata", name, _outcome(log, model)]


def _outcome(log: pl.DataFrame, model: ps.Controller) -> str:
    try:
        found = model.fit(log).evaluation_
    except ps.PlantsenseError as refusal:
        return "Refused: " + str(refusal).split(";")[0]
    valve, run = found.responses[0], found.free_run
    return (
        f"Lag {valve.lag.value:.0f} ± {valve.lag.margin:.0f} s; free-run error {run.error:.2f}, "
        f"against {run.linear_error:.2f} for one gain and {run.spread:.2f} for a constant"
    )
