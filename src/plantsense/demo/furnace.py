"""A furnace's combustion states recognised, and an air leak caught and explained."""

from datetime import datetime, timedelta
from pathlib import Path

import polars as pl

from plantsense.io.writing import write_table
from plantsense.plants.furnace import FAULTS, simulate_furnace

TITLE = "Furnace: recognise its states, then catch an air leak and name the tags that show it"

_DAY = 24 * 60
_MINUTE = timedelta(minutes=1)
_BEFORE_FAULT, _IN_FAULT = 240, 180
MODELS = {
    "furnace-monitor": {"job": "monitor", "files": "furnace.csv", "exclude": "state"}
    | {"newer_files": "furnace-today.csv"},
    "furnace-states": {"job": "classifier", "files": "furnace.csv", "label": "state"}
    | {"newer_files": "furnace-later.csv"},
}


def write(folder: Path) -> list[list[str]]:
    history = _export(datetime(2025, 3, 3), 5 * _DAY, seed=0)
    write_table(history, folder / "furnace.csv")
    today = _export(datetime(2025, 3, 10), _DAY, seed=1, fault=(20 * 60, "air-leak"))
    write_table(today.drop("state"), folder / "furnace-today.csv")
    write_table(_export(datetime(2025, 3, 11), _DAY, seed=2), folder / "furnace-later.csv")
    _write_upsets(folder)
    commands = [
        "fit classifier furnace.csv --label state -o states.psm --report states.html",
        "predict states.psm furnace-today.csv -o furnace-states.csv",
        "fit monitor furnace.csv --exclude state -o furnace.psm --report furnace.html",
        "predict furnace.psm furnace-today.csv -o furnace-alarms.csv",
    ]
    return [command.split() for command in commands]


def _write_upsets(folder: Path) -> None:
    """Each fault four times over, a day apart, and the list of events that a plant would keep."""
    runs, events = [], []
    for day, fault in enumerate(FAULTS * 4):
        start = datetime(2025, 2, 1 + day)
        run = _export(start, _BEFORE_FAULT + _IN_FAULT, 10 + day, (_BEFORE_FAULT, fault))
        runs.append(run.drop("state"))
        events.append({"start": run["time"][_BEFORE_FAULT], "end": run["time"][-1], "fault": fault})
    write_table(pl.concat(runs), folder / "furnace-upsets.csv")
    write_table(pl.DataFrame(events), folder / "furnace-events.csv")


def _export(
    start: datetime, minutes: int, seed: int, fault: tuple[int, str] | None = None
) -> pl.DataFrame:
    times = pl.datetime_range(start, start + (minutes - 1) * _MINUTE, _MINUTE, eager=True)
    export = pl.DataFrame({"time": times, **simulate_furnace(minutes, seed, fault)})
    return export.with_columns(pl.col(pl.Float64).round(2))
