"""Bringing a table's rows to a rate that a fitted model can take."""

from collections.abc import Iterable, Iterator

import numpy as np

from plantsense.data.grid import is_regular, on_grid, period_of
from plantsense.data.sentinels import blank_sentinels
from plantsense.data.table import FIRST_ROW, TIME, Table, micros, zone_of
from plantsense.durations import format_duration
from plantsense.errors import PlantsenseError
from plantsense.runtime.preprocessing import Preprocessor
from plantsense.times import from_micros, parse_time

_FEW_ROWS = 20


def for_driver(preprocessor: Preprocessor, table: Table) -> Table:
    """Irregular readings go onto the model's grid; even rows at any rate stay as they are."""
    _refuse_training_times(preprocessor, table)
    return table if _needs_no_grid(preprocessor, table) else _gridded(preprocessor, table)


def pieces_for_driver(preprocessor: Preprocessor, tables: Iterable[Table]) -> Iterator[Table]:
    """`for_driver` for consecutive pieces. Once one is even, the rest are taken to be."""
    even = False
    for number, table in enumerate(tables):
        _refuse_training_times(preprocessor, table)
        even = even or _needs_no_grid(preprocessor, table)
        if even and number == 0:
            _refuse_slow_rows(preprocessor, table)
        yield table if even else _gridded(preprocessor, table)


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


def _gridded(preprocessor: Preprocessor, table: Table) -> Table:
    return on_grid(blank_sentinels(table, preprocessor.binding.sentinels), preprocessor.period)


def _needs_no_grid(preprocessor: Preprocessor, table: Table) -> bool:
    period = preprocessor.period_micros
    if not period or TIME not in table.columns:
        return True
    own = table.select(
        name for name in (TIME, *preprocessor.binding.sources) if name in table.columns
    )
    steps = np.diff(micros(own[TIME]))
    # A few rows with holes between them do not look even, but they may be on the grid.
    on_the_grid = steps.all() and not np.any(steps % period) and len(steps) < _FEW_ROWS
    return bool(on_the_grid) or is_regular(own)


def _refuse_slow_rows(preprocessor: Preprocessor, table: Table) -> None:
    """Each would follow a break, so that the model could never settle, or never alarm."""
    if preprocessor.period and TIME in table.columns and table.height > 3:
        step = period_of(table)
        if step > preprocessor.gap_periods * preprocessor.period:
            raise PlantsenseError(
                f"The rows are {format_duration(step)} apart and the model steps every "
                f"{format_duration(preprocessor.period)}; export faster, or fit again with --every."
            )
