"""The rows of a test of one loop."""

from collections.abc import Sequence
from copy import copy

from plantsense.data.options import Selection
from plantsense.data.table import Table
from plantsense.errors import PlantsenseError
from plantsense.runtime.training_data import TrainingData


def loop_training(table: Table, selection: Selection, roles: Sequence[str]) -> TrainingData:
    """`roles` are the controlled tag, the manipulated tag and the loads."""
    # A step that shuts the valve looks like a shutdown, but is part of the test.
    selection = copy(selection).set_params(keep_shutdowns=True)
    training = TrainingData.choose(
        table, selection, roles=roles, tags=roles, drop_wild=True, exact_steps=True
    )
    for tag in roles:
        if tag not in training.tags:
            raise PlantsenseError(f"{tag} holds text, but a controller needs numbers.")
    return training
