"""Public qualities known at every row, of which a sensor is shown only sparse, late samples."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl

from plantsense import SoftSensor


@dataclass
class Case:
    """Every `every`-th row is sampled and reported `delay` rows later. The last 40% is the test."""

    name: str
    inputs: np.ndarray
    truth: np.ndarray
    every: int
    delay: int
    lab_error: np.ndarray | float = 0.0

    def __post_init__(self) -> None:
        self.split = len(self.truth) * 3 // 5
        self.sampled = np.arange(1, len(self.truth) // self.every + 1) * self.every - 1

    def rmse(self, estimate: np.ndarray) -> float:
        """Over the test, in standard deviations of the truth there."""
        errors = (estimate - self.truth)[self.split :]
        return float(np.sqrt(np.mean(errors**2) / self.truth[self.split :].var()))

    def tables(self, rows: int | None = None) -> tuple[pl.DataFrame, pl.DataFrame]:
        """The export and the lab sheet as they stood after so many rows, a minute apart."""
        inputs = self.inputs[:rows]
        times = np.datetime64("2025-01-01", "us") + np.arange(len(inputs)).astype("m8[m]")
        known = self.sampled + self.delay < len(inputs)
        results = (self.truth[self.sampled] + self.lab_error)[known]
        plant = pl.DataFrame({"time": times} | {f"x{k}": x for k, x in enumerate(inputs.T)})
        return plant, pl.DataFrame({"time": times[self.sampled[known]], "y": results})

    def fit(self, method: str = "auto") -> SoftSensor:
        sensor = SoftSensor("y", lab_delay=f"{self.delay}min", method=method)
        return sensor.fit(*self.tables(self.split))

    def score(self, sensor: SoftSensor) -> tuple[float, float]:
        """RMSE and coverage. A row with no answer keeps the one before, as a display would."""
        outputs = sensor.predict(*self.tables()).fill_null(strategy="forward")
        inside = (outputs["lower"].to_numpy() <= self.truth) & (
            self.truth <= outputs["upper"].to_numpy()
        )
        return self.rmse(outputs["estimate"].to_numpy()), float(inside[self.split :].mean())

    def dirty(self, seed: int = 0) -> "Case":
        """4% of results off by 8 standard deviations, and a ten-row outage in each 200 rows."""
        rng, (rows, tags), inputs = (
            np.random.default_rng(seed),
            self.inputs.shape,
            self.inputs.copy(),
        )
        starts = rng.integers(rows - 10, size=(rows // 200, 1))
        inputs[starts + np.arange(10), rng.integers(tags, size=starts.shape)] = np.nan
        signs = rng.choice([-1, 0, 1], len(self.sampled), p=[0.02, 0.96, 0.02])
        return replace(self, inputs=inputs, lab_error=8 * self.truth.std() * signs)


def gas_turbine(data: Path) -> np.ndarray:
    """All its years: nine tags, then CO and NOx."""
    files = sorted(data.glob("gas-turbine/gt_*.csv"))
    return np.concatenate([np.loadtxt(file, delimiter=",") for file in files])


def public_cases(data: Path) -> Iterator[Case]:
    column = np.loadtxt(data / "debutanizer/debutanizer_data.txt", skiprows=5)
    yield Case("Debutanizer, butane", column[:, :-1], column[:, -1], 8, 4)
    sulphur = np.loadtxt(data / "sru/SRU_data.txt", skiprows=1)
    for name, gas in zip(("H₂S", "SO₂"), sulphur.T[5:], strict=True):
        yield Case(f"Sulphur recovery, {name}", sulphur[:, :5], gas, 15, 8)
    turbine = gas_turbine(data)
    for name, gas in zip(("CO", "NOx"), turbine.T[9:], strict=True):
        yield Case(f"Gas turbine, {name}", turbine[:, :9], gas, 25, 4)
    cells = pl.read_csv(data / "flotation-hourly/data_cleaned.csv")[:, 1:14]
    silica = cells.drop_in_place(cells.columns[8])
    yield Case("Flotation, silica", cells.to_numpy(), silica.to_numpy(), 4, 2)
    _, coolant, concentration, temperature = np.loadtxt(data / "daisy/cstr.dat").T
    yield Case("Simulated reactor", np.c_[coolant, temperature], concentration, 19, 10)
    evaporator = np.loadtxt(data / "daisy/evaporator.dat")
    yield Case("Evaporator, dry matter", np.delete(evaporator, 3, 1), evaporator[:, 3], 10, 5)
