"""Bringing a table's rows to a rate that a fitted model can take."""

from collections.abc import Iterable, Iterator

import numpy as np

from plantsense.data.grid import FEW_ROWS, is_stored_on_change, on_grid, one_row_per_stamp
from plantsense.data.sentinels import blank_sentinels
from plantsense.data.table import FIRST_ROW, TIME, Table, micros, zone_of
from plantsense.durations import MICROSECOND, format_duration
from plantsense.errors import PlantsenseError
from plantsense.runtime.driver import Driver
from plantsense.runtime.outputs import Outputs
from plantsense.runtime.preprocessing import Preprocessor
from plantsense.times import from_micros, parse_time


def for_driver(preprocessor: Preprocessor, table: Table) -> Table:
    """Tags stored on change go onto the model's grid; whole rows at any rate stay as they are."""
    _refuse_training_times(preprocessor, table)
    return _rows(preprocessor, table, _needs_grid(preprocessor, table))


def pieces_for_driver(
    preprocessor: Preprocessor, tables: Iterable[Table]
) -> Iterator[tuple[Table, Table]]:
    """Consecutive pieces, each beside its `for_driver`. Once one needs no grid, the rest do not."""
    needs_grid = True
    for number, table in enumerate(tables):
        _refuse_training_times(preprocessor, table)
        needs_grid = needs_grid and _needs_grid(preprocessor, table)
        rows = _rows(preprocessor, table, needs_grid)
        if number == 0 and not needs_grid:
            _refuse_slow_rows(preprocessor, rows)
        yield rows if table.about.is_long else table, rows


def outputs_at(table: Table, rows: Table, outputs: Outputs, driver: Driver) -> Outputs:
    """For each row of `table`, the latest of the `outputs` that the driver gave for `rows`."""
    if rows is table:
        return outputs
    times, answered = micros(table[TIME]), micros(rows[TIME])
    latest = np.searchsorted(answered, times, "right") - 1
    is_current = (latest >= 0) & (times - answered[latest] < driver.preprocessor.period_micros)
    waiting = Outputs.refused(driver.columns, 1, "the first period is not over yet")
    return Outputs.joined([waiting, outputs])[np.where(is_current, latest + 1, 0)]


def _refuse_training_times(preprocessor: Preprocessor, table: Table) -> None:
    """Rows without times all get the same ones, so newer rows would pass for the training rows."""
    if not (table.about.default_times and preprocessor.trained):
        return
    zone, period = zone_of(table), preprocessor.period_micros
    if preprocessor.is_trained(np.array([parse_time(FIRST_ROW, zone) + period])).any():
        after = from_micros(preprocessor.trained[1] + period, zone)
        raise PlantsenseError(
            "These rows would get the times of the training rows; give --rows-from "
            f"{after:%Y-%m-%dT%H:%M:%S} if they came later, or --rows-from {FIRST_ROW} if they "
            "are those rows (rows_from= of read in Python)."
        )


def _rows(preprocessor: Preprocessor, table: Table, needs_grid: bool) -> Table:
    if not (needs_grid or (preprocessor.period and _repeats_a_time(table))):
        return table
    table = blank_sentinels(table, preprocessor.binding.sentinels)
    return on_grid(table, preprocessor.period) if needs_grid else one_row_per_stamp(table)


def _repeats_a_time(table: Table) -> bool:
    return TIME in table.columns and not np.diff(micros(table[TIME])).all()


def _needs_grid(preprocessor: Preprocessor, table: Table) -> bool:
    period = preprocessor.period_micros
    if not period or TIME not in table.columns:
        return False
    own = table.select(
        name for name in (TIME, *preprocessor.binding.sources) if name in table.columns
    )
    steps = np.diff(micros(own[TIME]))
    # Empty cells in a few rows that could be the model's own steps are only missing readings.
    if len(steps) < FEW_ROWS and (preprocessor.uneven or not np.any(steps % period)):
        return False
    return is_stored_on_change(own)


def _refuse_slow_rows(preprocessor: Preprocessor, table: Table) -> None:
    """Each would follow a break, so that the model could never settle, or never alarm."""
    if preprocessor.period and TIME in table.columns and table.height > 3:
        step = int(np.quantile(np.diff(micros(table[TIME])), 0.4)) * MICROSECOND
        if step > preprocessor.gap_periods * preprocessor.period:
            raise PlantsenseError(
                f"The rows are {format_duration(step)} apart and the model steps every "
                f"{format_duration(preprocessor.period)}; export faster, or fit again with --every."
            )
