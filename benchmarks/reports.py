"""Reports of a year of minute data, beside plotly's own page of the same trends."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import plotly.graph_objects as go
import polars as pl

import plantsense as ps
from benchmarks.harness import Race, seconds
from plantsense.inspection.result import inspect
from plantsense.io.reading import as_table
from plantsense.plants.mill import simulate_mill

DAY, YEAR = 1440, 365 * 1440


def speed(data: Path) -> Iterator[Race]:
    columns = simulate_mill(30 * DAY + YEAR)
    times = np.datetime64("2025-01-01", "us") + np.arange(30 * DAY + YEAR).astype("m8[m]")
    lab = pl.DataFrame({"time": times, "fineness": columns.pop("fineness")}).gather_every(480, 7)
    plant = pl.DataFrame({"time": times, **columns})
    month, year = as_table(plant[: 30 * DAY]), as_table(plant[30 * DAY :])
    copies = (pl.exclude("time").name.suffix(f"-{copy}") for copy in range(33))
    wide = as_table(year.select("time", *copies))
    monitor = ps.Monitor().fit(month)
    sensor = ps.SoftSensor("fineness").fit(month, lab[:90])
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "report.html")

        def race(work: str, write, *peer) -> Race:
            taken = seconds(write)
            return Race(work, taken, *peer, note=f"{path.stat().st_size / 1e6:.1f} MB")

        sensor.report(path)
        peer = seconds(lambda: _plain_plotly(year, path), 2)
        yield race(
            "Inspect and report a year of minutes × 6 tags",
            lambda: inspect(year).report(path),
            f"plotly, trends alone ({path.stat().st_size / 1e6:.0f} MB)",
            peer,
        )
        found = inspect(wide)
        yield race("Report an inspection of a year × 198 tags", lambda: found.report(path))
        yield race("Report a fitted sensor", lambda: sensor.report(path))
        yield race(
            "Review a monitor on a year × 6 tags, with its report",
            lambda: monitor.review(year).report(path),
        )
        yield race(
            "Review a sensor on a year × 6 tags and 1,095 lab results, with its report",
            lambda: sensor.review(year, lab[90:]).report(path),
        )


def _plain_plotly(table: pl.DataFrame, path: Path) -> None:
    times = table["time"].to_numpy()
    lines = [go.Scattergl(x=times, y=table[tag].to_numpy(), name=tag) for tag in table.columns[1:]]
    go.Figure(lines).write_html(path)
