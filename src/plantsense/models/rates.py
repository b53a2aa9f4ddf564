"""Bringing a table's rows to a rate that a fitted model can take."""

from collections.abc import Iterable, Iterator

import numpy as np

from plantsense.core.intake import GAP_PERIODS, Intake
from plantsense.data.durations import format_duration
from plantsense.data.grid import is_regular, on_grid, period_of
from plantsense.data.sentinels import blank_sentinels
from plantsense.data.table import TIME, Table, micros
from plantsense.errors import PlantsenseError

_FEW_ROWS = 20


def for_driver(intake: Intake, table: Table) -> Table:
    """Irregular readings go onto the model's grid; even rows at any rate stay as they are."""
    return table if _needs_no_grid(intake, table) else _gridded(intake, table)


def pieces_for_driver(intake: Intake, tables: Iterable[Table]) -> Iterator[Table]:
    """`for_driver` for consecutive pieces. Once one is even, the rest are taken to be."""
    even = False
    for number, table in enumerate(tables):
        even = even or _needs_no_grid(intake, table)
        if even and number == 0:
            _refuse_slow_rows(intake, table)
        yield table if even else _gridded(intake, table)


def _gridded(intake: Intake, table: Table) -> Table:
    return on_grid(blank_sentinels(table, intake.binding.sentinels), intake.period)


def _needs_no_grid(intake: Intake, table: Table) -> bool:
    period = intake.period_micros
    if not period or TIME not in table.columns:
        return True
    own = table.select(name for name in (TIME, *intake.binding.sources) if name in table.columns)
    steps = np.diff(micros(own[TIME]))
    # A few rows with holes between them do not look even, but they may be on the grid.
    on_the_grid = steps.all() and not np.any(steps % period) and len(steps) < _FEW_ROWS
    return bool(on_the_grid) or is_regular(own)


def _refuse_slow_rows(intake: Intake, table: Table) -> None:
    """Each would follow a break, so that the model could never settle, or never alarm."""
    if intake.period and TIME in table.columns and table.height > 3:
        step = period_of(table)
        if step > GAP_PERIODS * intake.period:
            raise PlantsenseError(
                f"The rows are {format_duration(step)} apart and the model steps every "
                f"{format_duration(intake.period)}; export faster, or fit again with --every."
            )
