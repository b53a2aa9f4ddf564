"""Tables through the driver, and its answers as a table."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from plantsense.core.answers import STATUS_NAMES, Answers, Columns
from plantsense.core.block import LearningEngine
from plantsense.core.driver import Driver
from plantsense.data.table import micros, zone_of
from plantsense.errors import PlantsenseError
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


def replay(driver: Driver, table: pl.DataFrame, setpoints: np.ndarray | None = None) -> Answers:
    """One answer for each row of a table."""
    binding, times = driver.intake.binding, np.arange(table.height)
    binding.require(table.columns)
    if driver.intake.period:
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
    return Answers.joined(parts or [Answers.refused(driver.columns, 0, "")])


def as_frame(
    answers: Answers, columns: Columns, table: pl.DataFrame, first_row: int = 1
) -> pl.DataFrame:
    """The answers beside the times of their table, or beside row numbers if it has none."""
    numbers = np.arange(first_row, first_row + table.height)
    index = table["time"] if "time" in table.columns else pl.Series("row", numbers)
    outputs = [_series(name, answers.columns[name], kind) for name, kind in columns.items()]
    status = pl.Series("status", STATUS_NAMES).gather(answers.status)
    return pl.DataFrame([index, *outputs, status, _series("reason", answers.reason, str)])


def _series(name: str, column: np.ndarray, kind: type) -> pl.Series:
    if kind is str:
        return pl.Series(name, column.tolist(), pl.String)
    return pl.Series(name, column, nan_to_null=True).cast(_KINDS[kind])
