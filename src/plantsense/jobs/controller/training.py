"""The rows of a test of one loop."""

from collections.abc import Sequence
from copy import copy

import polars as pl

from plantsense.data.options import Selection
from plantsense.data.table import TIME, Table
from plantsense.errors import PlantsenseError
from plantsense.runtime.training_data import TrainingData


def loop_training(table: Table, selection: Selection, roles: Sequence[str]) -> TrainingData:
    """`roles` are the controlled tag, the manipulated tag and the loads."""
    # A step that shuts the valve looks like a shutdown, but is part of the test.
    selection = copy(selection).set_params(keep_shutdowns=True)
    table = _with_valve_as_applied(table, roles[1])
    training = TrainingData.choose(
        table, selection, roles=roles, tags=roles, drop_wild=True, exact_steps=True
    )
    for tag in roles:
        if tag not in training.tags:
            raise PlantsenseError(f"{tag} holds text, but a controller needs numbers.")
    return training


def _with_valve_as_applied(table: Table, valve: str) -> Table:
    """A logger may write a step as two rows at one time. Up to then, the first was applied.

    Their mean would halve a step in the first row, and so double the plant's gain.
    """
    if TIME not in table.columns or table.schema.get(valve) != pl.Float64:
        return table
    first = pl.col(valve).drop_nulls().drop_nans().first().over(TIME).fill_null(pl.col(valve))
    return Table.of(table.with_columns(first), table.about)
