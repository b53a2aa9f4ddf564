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
    table = _with_starting_position(table, roles[1])
    training = TrainingData.choose(
        table, selection, roles=roles, tags=roles, drop_wild=True, exact_steps=True
    )
    for tag in roles:
        if tag not in training.tags:
            raise PlantsenseError(f"{tag} holds text, but a controller needs numbers.")
    return training


def _with_starting_position(table: Table, valve: str) -> Table:
    """A logger may write a step as two rows at one time, and such rows are averaged.

    At the first time, their mean would pass for the starting position, and double the gain.
    """
    if TIME not in table.columns or table.schema.get(valve) != pl.Float64:
        return table
    is_first, position = pl.col(TIME) == pl.col(TIME).first(), pl.col(valve)
    start = position.filter(is_first & position.is_not_nan()).first()
    held = pl.when(is_first).then(start.fill_null(position)).otherwise(position)
    return Table.of(table.with_columns(held.alias(valve)), table.about)
