"""The controller beside a PID tuned on each trial, what it makes of real logs, and its speed."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl

import plantsense as ps
from benchmarks.harness import Race, Scores, seconds
from plantsense.plants.cooler import Cooler
from plantsense.plants.ph_tank import PhTank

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


def accuracy(data: Path) -> Iterator[Scores]:
    header = ["Plant", "Error", "PID's error", "Ratio", "Travel / PID's"]
    yield Scores("Closed loop", header, list(_trials()))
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

    yield Race("controller step", seconds(stream, 3) / len(rows))


def _controller(plant, **options) -> ps.Controller:
    return ps.Controller(plant.controlled, plant.manipulated, plant.limits, **options)


def _trials() -> Iterator[list[object]]:
    cases = [("pH tank", PhTank, changes, {}) for changes in TANKS]
    cases += [("pH tank", PhTank, {}, {"acid": (15.0, 18.0)})]
    cases += [("cooler", Cooler, changes, {}) for changes in COOLERS]
    cases += [("cooler", Cooler, {}, {"inlet": (74.0, 88.0)})]
    for name, kind, changes, loads in cases:
        test = kind(**changes, seed=1).step_test(**loads)
        trial = _controller(kind, disturbances=list(loads)).fit(test).simulate(kind(**changes))
        words = [name, *(f"{key} {value:g}" for key, value in changes.items())]
        yield [
            ", ".join([*words, *(f"{tag} measured" for tag in loads)]),
            f"{trial.learned.error:.3f}",
            f"{trial.pid.error:.3f}",
            f"{trial.error_ratio:.2f}",
            f"{trial.travel_ratio:.1f}",
        ]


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
        found = model.fit(log).fitted_.evaluation
    except ps.PlantsenseError as refusal:
        return "Refused: " + str(refusal).split(";")[0]
    valve, run = found.responses[0], found.free_run
    return (
        f"Lag {valve.lag.value:.0f} ± {valve.lag.margin:.0f} s; free-run error {run.error:.2f}, "
        f"against {run.straight_error:.2f} for one gain and {run.spread:.2f} for a constant"
    )
