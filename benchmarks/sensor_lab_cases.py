"""Real records with few lab results and many related tags."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.sensor_cases import gas_turbine
from plantsense import SoftSensor

REFINERY_QUALITIES = "olefins", "end_point", "vapour_pressure"
_RESULTS = 100, 160, 250  # of which 60% train
_NEAR_COPY = 0.95  # a correlation
_LAB_NOISE = 0.25  # in standard deviations of the quality


@dataclass
class LabCase:
    """`lab` has the columns `time` and `y`. The first 60% of its results train."""

    name: str
    plant: pl.DataFrame
    lab: pl.DataFrame
    delay_minutes: int

    def __post_init__(self) -> None:
        sampled, times = self.lab["time"].to_numpy(), self.plant["time"].to_numpy()
        self.results, self.cut = self.lab["y"].to_numpy(), len(sampled) * 3 // 5
        self.rows = np.searchsorted(times, sampled, "right") - 1
        reported = sampled + np.timedelta64(self.delay_minutes, "m")
        self.known = np.searchsorted(reported, sampled, "right")  # the count, at each sample

    def fit(self, **options: object) -> SoftSensor:
        sensor = SoftSensor("y", lab_delay=f"{self.delay_minutes}min", **options)
        return sensor.fit(self.plant[: self.rows[self.cut - 1] + 1], self.lab[: self.cut])

    def estimates(self, sensor: SoftSensor) -> np.ndarray:
        """At each sample. A row with no answer keeps the one before, as a display would."""
        outputs = sensor.predict(self.plant, self.lab)
        return outputs["estimate"].forward_fill().to_numpy()[self.rows]

    def error(self, estimates: np.ndarray) -> float:
        """The mean absolute error on the later results, because real sheets have gross errors."""
        return float(np.abs(estimates - self.results)[self.cut :].mean())


def refinery(data: Path) -> Iterator[LabCase]:
    plant = pl.read_parquet(data / "refinery/process.parquet")
    for quality in REFINERY_QUALITIES:
        lab = pl.read_csv(data / f"refinery/{quality}.csv", try_parse_dates=True).drop_nulls()
        lab = lab.unique("time", keep="last").filter(pl.col("time") >= plant["time"][0])
        yield LabCase(quality, plant, lab.sort("time").rename({quality: "y"}), 240)


def refinery_training(data: Path) -> Iterator[LabCase]:
    """Only the training results of `refinery`, whole and in parts, forwards and backwards."""
    for case in refinery(data):
        lab, plant = case.lab[: case.cut], case.plant[: case.rows[case.cut - 1] + 2]
        count = len(lab) * 4 // 5
        for name, part in {"all": lab, "early": lab[:count], "late": lab[-count:]}.items():
            forwards = replace(case, name=f"{case.name}, {name}", plant=plant, lab=part)
            yield from (forwards, _backwards(forwards))


def measured_qualities(data: Path) -> Iterator[LabCase]:
    cells = pl.read_csv(data / "flotation-hourly/data_cleaned.csv", try_parse_dates=True)
    cells = cells.rename({"NewDateTime": "time", "% Silica Concentrate": "y"})
    yield from sampled_sparsely("flotation", _earlier(cells), spacings=(4, 7, 12))
    turbine = _hourly(gas_turbine(data))
    for gas, other in (("x9", "x10"), ("x10", "x9")):
        table = _earlier(turbine).drop(other).rename({gas: "y"})
        yield from sampled_sparsely(f"turbine {gas}", table, spacings=(13, 37))


def tags_as_qualities(data: Path) -> Iterator[LabCase]:
    last = min(case.rows[case.cut - 1] for case in refinery(data))
    hydrotreater = pl.read_parquet(data / "refinery/process.parquet")[:last]
    unit = np.genfromtxt(data / "bibmon-real/real_process_data.csv", delimiter=",", skip_header=1)
    rig = pl.read_parquet(data / "cranfield/runs.parquet").drop("run", "t_s", "label")
    records = {
        "refinery": (hydrotreater.filter(hydrotreater[:, 1] > 30), 16),
        "aeration": (pl.read_parquet(data / "aeration/basin.parquet"), 8),
        "unit": (_hourly(unit[:, 1:]), 10),
        "rig": (_hourly(rig.to_numpy()), 8),
    }
    for name, (table, count) in records.items():
        yield from _tag_cases(name, table, count)


def sampled_sparsely(
    name: str, table: pl.DataFrame, spacings: tuple[int, ...]
) -> Iterator[LabCase]:
    """Stretches of a table whose column `y` is known at every row. Spacings are in rows."""
    rng = np.random.default_rng(0)
    for spacing in spacings:
        for results in _RESULTS:
            if (spare := len(table) - spacing * results) >= 0:
                stretch = table.slice(rng.integers(spare + 1), spacing * results)
                yield _sampled(f"{name}, {results} results, 1 row in {spacing}", stretch, spacing)


def _tag_cases(name: str, table: pl.DataFrame, count: int) -> Iterator[LabCase]:
    """A tag with noise added is the quality. Its near copies are no inputs."""
    rng, tags = np.random.default_rng(0), table.drop("time").fill_nan(None)
    lively = [tag.name for tag in tags if tag.n_unique() > 500 and tag.null_count() < len(tag) / 50]
    for k, tag in enumerate(rng.choice(lively, count, replace=False)):
        results = _RESULTS[k % len(_RESULTS)]
        spacing = min(rng.choice([12, 24, 40]), len(table) // results)
        first = rng.integers(len(table) - spacing * results + 1)
        stretch = tags.slice(first, spacing * results)
        likeness = stretch.select(pl.corr(other, tag).abs() for other in tags.columns).row(0)
        copies = [n for n, r in zip(tags.columns, likeness, strict=True) if (r or 0) > _NEAR_COPY]
        y = stretch[tag] + rng.normal(0, _LAB_NOISE * stretch[tag].std(), len(stretch))
        times = table["time"].slice(first, len(stretch))
        yield _sampled(f"{name}, {tag}", stretch.drop(copies).with_columns(times, y=y), spacing)


def _sampled(name: str, table: pl.DataFrame, spacing: int) -> LabCase:
    lab = table.select("time", "y").gather_every(spacing, spacing - 1).drop_nulls()
    delay = table["time"].diff().median().total_seconds() / 60 * spacing / 2
    return LabCase(name, table.drop("y"), lab, max(int(delay), 1))


def _backwards(case: LabCase) -> LabCase:
    """The same record with time reversed. Each result moves to the time of its row."""
    times = case.plant["time"].to_numpy()
    mirrored = times[0] + (times[-1] - times)
    lab = case.lab.with_columns(time=mirrored[case.rows]).reverse()
    lab = lab.unique("time", keep="last", maintain_order=True)
    plant = case.plant.with_columns(time=mirrored).reverse()
    return replace(case, name=f"{case.name}, backwards", plant=plant, lab=lab)


def _earlier(table: pl.DataFrame) -> pl.DataFrame:
    """Without the rows that test the sensor in other benchmarks."""
    return table[: len(table) * 3 // 5]


def _hourly(rows: np.ndarray) -> pl.DataFrame:
    times = np.datetime64("2025-01-01", "us") + np.arange(len(rows)).astype("m8[h]")
    return pl.DataFrame({"time": times} | {f"x{k}": column for k, column in enumerate(rows.T)})
