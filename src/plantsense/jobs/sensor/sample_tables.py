"""Tables of samples: one row for each, and no times. Row numbers stand in for the times."""

from dataclasses import replace

import numpy as np
import polars as pl

from plantsense.data.table import Table
from plantsense.evaluation.replicates import replicate_groups
from plantsense.runtime.binding import Binding
from plantsense.runtime.training_data import TrainingData
from plantsense.text import counted


def with_replicates_together(training: TrainingData) -> TrainingData:
    """Each replicate moved up to the first row of its sample, so that the test sees new samples."""
    values = training.block.values
    groups = replicate_groups(values, np.zeros(len(values), int))
    _, first, group = np.unique(groups, return_index=True, return_inverse=True)
    if repeats := len(values) - len(first):
        training.notes.append(
            f"Kept {counted(repeats, 'replicate')} with their samples in the test."
        )
    order = np.argsort(first[group], kind="stable")
    return replace(training, table=Table.of(training.table[order], training.about))


def row_hashes(binding: Binding, table: pl.DataFrame) -> np.ndarray:
    """A number for each row's inputs, by which a sample is recognised in any table."""
    binding.require(table.columns)
    values = np.nan_to_num(binding.matrix(binding.from_frame(table))[0].astype(np.float32)) + 0
    factors = np.arange(1, values.shape[1] + 1, dtype=np.uint64) ** 5 * 0x9E3779B97F4A7C15
    return (values.view(np.uint32) @ (factors | 1)).view(np.int64)
