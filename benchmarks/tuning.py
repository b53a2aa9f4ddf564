"""PID tuning from short tests of random plants, judged on the true plant, and its speed."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl
from scipy.signal import lfilter, lsim

import plantsense as ps
from benchmarks.harness import Race, Scores, seconds
from plantsense.jobs.controller.pid.design import PidDesigner, simc
from plantsense.jobs.controller.transfer import TransferFunction
from plantsense.plants.ph_tank import PhTank

PLANTS = 40
BUMPS = [(10,), (5, -5), (5, -10, 5)]
# From a random generator and the number of rows, to add to the measurement.
FAULTS = {
    "Noise of 1% only": lambda random, rows: 0,
    "Noise of 8%": lambda random, rows: random.normal(0, 0.08, rows),
    "Filtered noise of 4%": lambda random, rows: lfilter(
        [0.44], [1, -0.9], random.normal(0, 0.04, rows)
    ),
    "A drift of 60%": lambda random, rows: np.linspace(0, 0.6, rows),
    "A random walk of 15%": lambda random, rows: random.normal(0, 0.15 / rows**0.5, rows).cumsum(),
}


def accuracy(data: Path) -> Iterator[Scores]:
    header = ["Test", "Refused", "Median Ms", "Highest Ms", "Ms over 1.8", "Load error / SIMC's"]
    yield Scores("Random plants", header, [[name, *_scores(name)] for name in FAULTS])
    heater = ps.PidTuner("T1", "Q1").fit(ps.read(data / "tclab" / "five-steps.csv", time="t_s"))
    found, error = heater.result_.responses[0], heater.result_.loop.error
    figures = found.gain, found.lag_s, found.second_lag_s, found.dead_time_s
    cells = [f"{each.value:.3g} ± {each.margin:.2g}" for each in figures]
    yield Scores("A heater", ["Gain", "Lag", "Second lag", "Dead time", "Error"], [[*cells, error]])


def speed(data: Path) -> Iterator[Race]:
    for steps in (20, 3000):
        test = PhTank().step_test(steps)
        took = seconds(lambda test=test: ps.PidTuner("pH", "base").fit(test))
        yield Race(f"tune, a curved gain, {test.height:,} rows", took)


def _scores(fault: str) -> list[object]:
    sensitivities, errors = [], []
    for seed in range(PLANTS):
        random = np.random.default_rng(seed)
        plant = _plant(random)
        try:
            pid = ps.PidTuner("y", "u").fit(_test(plant, fault, random)).settings_
        except ps.PlantsenseError:
            continue
        truth = PidDesigner(plant, [], noise=0, seconds=1, valve_span=100)
        sensitivities.append(truth.margins(pid).peak_sensitivity)
        errors.append(truth.load_error(pid) / truth.load_error(simc(plant)))
    ms, error = np.array(sensitivities), np.exp(np.log(errors).mean())
    return [
        PLANTS - len(ms),
        f"{np.median(ms):.2f}",
        f"{ms.max():.2f}",
        sum(ms > 1.8),
        f"{error:.2f}",
    ]


def _plant(random: np.random.Generator) -> TransferFunction:
    lag, delay = np.exp(random.uniform(np.log([5, 2]), np.log([250, 100])))
    sign = random.choice([-1, 1])
    if random.random() < 0.25:
        return TransferFunction(0.005 * sign, 0, lag / 5, round(delay))
    return TransferFunction(sign / lag, 1 / lag, lag * random.uniform(0.01, 0.7), round(delay))


def _test(plant: TransferFunction, fault: str, random: np.random.Generator) -> pl.DataFrame:
    hold = int(5 * (plant.second_lag + plant.delay + (plant.lag if plant.pole else 0)))
    bumps = BUMPS[random.integers(len(BUMPS))]
    valve = np.repeat([0.0, *np.cumsum(bumps)], hold)[hold // 2 :]
    rows = len(valve)
    arriving = np.r_[np.zeros(plant.delay), valve[1:], 0][:rows]
    system = [plant.slope], np.convolve([1, plant.pole], [plant.second_lag, 1])
    size = 5 * abs(plant.gain) * (1 if plant.pole else hold)
    unwanted = random.normal(0, 0.01, rows) + FAULTS[fault](random, rows)
    measured = lsim(system, arriving, np.arange(rows), interp=False)[1] + size * unwanted
    times = [datetime(2024, 1, 1) + timedelta(seconds=row) for row in range(rows)]
    return pl.DataFrame({"time": times, "u": 40 + valve, "y": 50 + measured})
