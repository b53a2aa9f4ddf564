"""Tables through the driver, and its outputs as a table."""

from collections.abc import Iterator
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import polars as pl

from plantsense.data.table import micros, zone_of
from plantsense.errors import PlantsenseError
from plantsense.runtime.block import LearningEngine
from plantsense.runtime.driver import Driver
from plantsense.runtime.outputs import STATUS_NAMES, Columns, Outputs
from plantsense.threads import one_thread

_CELLS_AT_ONCE = 500_000
_KINDS = {float: pl.Float64, int: pl.Int8}


def require_times(table: pl.DataFrame) -> None:
    if "time" not in table.columns:
        raise PlantsenseError(
            "This job needs times, and the table has none; name their column with --time, or "
            "say how far apart the rows are with --rows-every (rows_every= of read in Python)."
        )


def slices(rows: int, tags: int) -> Iterator[slice]:
    """Pieces small enough that working copies of them cost little memory."""
    size = max(_CELLS_AT_ONCE // max(tags, 25), 1)
    return (slice(first, first + size) for first in range(0, rows, size))


def replay(driver: Driver, table: pl.DataFrame, setpoints: np.ndarray | None = None) -> Outputs:
    """One answer for each row of a table."""
    binding, times = driver.preprocessor.binding, np.arange(table.height)
    binding.require(table.columns)
    if driver.preprocessor.period:
        require_times(table)
        driver.agree_on_zone(zone_of(table) is not None)
        times = micros(table["time"]).copy()
    # An engine that learns as it runs alternates between NumPy and SciPy.
    with one_thread(table.height > 1000 and isinstance(driver.engine, LearningEngine)):
        parts = [
            driver.feed(
                times[rows],
                binding.from_frame(table[rows]),
                None if setpoints is None else setpoints[rows],
            )
            for rows in slices(table.height, len(binding.tags))
        ]
    return Outputs.joined(parts or [Outputs.refused(driver.columns, 0, "")])


def as_frame(
    outputs: Outputs, columns: Columns, table: pl.DataFrame, first_row: int = 1
) -> pl.DataFrame:
    """The outputs beside the times of their table, or beside row numbers if it has none."""
    numbers = np.arange(first_row, first_row + table.height)
    index = table["time"] if "time" in table.columns else pl.Series("row", numbers)
    values = [_series(name, outputs.columns[name], kind) for name, kind in columns.items()]
    status = pl.Series("status", STATUS_NAMES).gather(outputs.status)
    return pl.DataFrame([index, *values, status, _series("reason", outputs.reason, str)])


def as_pandas(outputs: pl.DataFrame, like: Any) -> Any:
    # Column by column, because polars' own conversion needs pyarrow.
    pandas = nw.dependencies.get_pandas()
    frame = pandas.DataFrame({column.name: column.to_numpy() for column in outputs})
    if zone := getattr(outputs.schema.get("time"), "time_zone", None):
        frame["time"] = frame["time"].dt.tz_localize("UTC").dt.tz_convert(zone)
    if isinstance(like.index, pandas.DatetimeIndex) and "time" in frame:
        frame.index = pandas.DatetimeIndex(frame["time"]).rename(None)
    elif "row" in frame and len(frame) == len(like):
        frame.index = like.index
    return frame


def _series(name: str, column: np.ndarray, kind: type) -> pl.Series:
    if kind is str:
        return pl.Series(name, column.tolist(), pl.String)
    return pl.Series(name, column, nan_to_null=True).cast(_KINDS[kind])
