"""A coal mill's untidy historian export and lab sheet, and a soft sensor built from them."""

from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl

from plantsense.plants.mill import DESCRIPTIONS, UNITS, simulate_mill

TITLE = "Coal mill: estimate the fineness that the lab reports every two hours"
START = datetime(2025, 3, 1)
DAY = 1440
_DAYS_TO_FIT_ON, _DAYS_AFTER = 14, 4
_SAMPLED_EVERY = 120
_LAB_NOISE = 0.15
MODELS = {
    "mill-fineness": {"job": "sensor", "files": "mill-plant.csv", "lab": "mill-lab.csv"}
    | {"target": "fineness", "newer_files": "mill-later.csv", "newer_lab": "mill-lab-later.csv"}
}


def write(folder: Path) -> list[list[str]]:
    cut, minutes = _DAYS_TO_FIT_ON * DAY, (_DAYS_TO_FIT_ON + _DAYS_AFTER) * DAY
    tags = simulate_mill(minutes)
    fineness = tags.pop("fineness")
    export = _untidy(tags)
    _write_export(export[:cut], folder / "mill-plant.csv")
    _write_export(export[cut:], folder / "mill-later.csv")
    sheet = _lab_sheet(fineness)
    known = sheet["Sampled"] < START + timedelta(minutes=cut)
    for name, rows in (("mill-lab.csv", known), ("mill-lab-later.csv", ~known)):
        sheet.filter(rows).write_csv(folder / name, datetime_format="%Y-%m-%d %H:%M")
    fit = "fit sensor mill-plant.csv --lab mill-lab.csv --target fineness"
    commands = [
        "inspect mill-plant.csv --report mill-data.html",
        f"{fit} -o mill.psm --report mill.html",
        "predict mill.psm mill-later.csv --lab mill-lab-later.csv -o mill-estimates.csv",
    ]
    return [command.split() for command in commands]


def _untidy(tags: dict[str, np.ndarray]) -> pl.DataFrame:
    """Text cells with what historians really hold: a frozen tag, status text, and a sentinel."""
    tags["TI102"][4 * DAY : 4 * DAY + 150] = tags["TI102"][4 * DAY]
    cells = {tag: np.char.mod("%.3f", values).astype(object) for tag, values in tags.items()}
    cells["PDI103"][2 * DAY + 300 : 2 * DAY + 345] = "Bad Input"
    cells["TI104"][11 * DAY + 600 : 11 * DAY + 660] = "I/O Timeout"
    cells["SI101"][15 * DAY + 480 : 15 * DAY + 540] = "Comm Fail"
    cells["TI105"][7 * DAY : 7 * DAY + 20] = "-9999"
    times = _times(np.arange(len(tags["TI102"]))).dt.to_string("%d-%b-%y %H:%M:%S")
    columns = [pl.Series(tag, column.tolist()) for tag, column in cells.items()]
    return pl.DataFrame([times.alias("Timestamp"), *columns])


def _write_export(rows: pl.DataFrame, path: Path) -> None:
    tags = rows.columns[1:]
    header = [
        ["Mill 2 trend export"],
        rows.columns,
        ["Description", *(DESCRIPTIONS[tag] for tag in tags)],
        ["Units", *(UNITS[tag] for tag in tags)],
    ]
    lines = "".join(",".join(cells) + "\n" for cells in header)
    path.write_text(lines + rows.write_csv(include_header=False), encoding="utf-8")


def _lab_sheet(fineness: np.ndarray) -> pl.DataFrame:
    """With a missed sample, and a result whose decimal point slipped."""
    rng = np.random.default_rng(1)
    rows = np.arange(_SAMPLED_EVERY, len(fineness) - _SAMPLED_EVERY, _SAMPLED_EVERY)
    rows += rng.integers(-10, 11, len(rows))
    results = rng.normal(fineness[rows], _LAB_NOISE)
    results[40] /= 10
    cells = [f"{result:.2f}" for result in results]
    cells[75] = "no sample"
    reported = rows + rng.integers(45, 100, len(rows))
    return pl.DataFrame(
        {"Sampled": _times(rows), "Reported": _times(reported), "fineness (%)": cells}
    )


def _times(minutes: np.ndarray) -> pl.Series:
    return pl.Series(np.datetime64(START, "us") + minutes.astype("timedelta64[m]"))
