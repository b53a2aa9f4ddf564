"""Which empty cells are missing readings, and which come from the way that a tag is stored."""

import numpy as np
import polars as pl

from plantsense.data.grid import GAP_INTERVALS, Readings, is_stored_on_change
from plantsense.data.periods import runs_of
from plantsense.data.table import tags_of
from plantsense.inspection.findings import Sampling

_LATE = 1.5  # times the usual interval, which leaves room for jitter
_FEWEST_INTERVALS = 10
_FEWEST_CHANGES = 100
_ROWS_SAMPLED = 20_000


def rows_are_shared(table: pl.DataFrame) -> bool:
    """Whether unevenly spaced rows are meant for all the tags, or each tag has its own times."""
    if not is_stored_on_change(table):
        return True
    # A row that no tag needs was written by a clock.
    is_empty = table.select(pl.all_horizontal(pl.col(tags_of(table)).is_null())).to_series()
    return is_empty.sum() > table.height / 100


def sampling_of(column: pl.Series, times: np.ndarray | None, *, shared_rows: bool) -> Sampling:
    """A reading is due in every row if readings often come in neighbouring rows."""
    if column.null_count() in (0, len(column)):
        return "every row"
    if times is not None and has_deadband(column, times):
        return "on change"
    filled = column.is_not_null().to_numpy()
    neighbours = np.count_nonzero(filled[1:] & filled[:-1])
    # With 1 in 5, a tag that lost up to 80% of its readings at random is still recognised.
    is_due = shared_rows and neighbours >= max(column.count() - 1, 1) / 5
    return "every row" if is_due else "less often"


def has_deadband(column: pl.Series, times: np.ndarray) -> bool:
    """Whether only changes above some size were stored.

    Small changes are then absent, and a change after a long wait is no larger than the others.
    """
    is_text, (rows, readings) = column.dtype == pl.String, Readings.of(column.head(_ROWS_SAMPLED))
    values = readings.to_numpy()
    if not is_text:
        rows, values = rows[np.isfinite(values)], values[np.isfinite(values)]
    if len(rows) < _FEWEST_CHANGES:
        return False
    waits = np.diff(times[rows])
    changes = 1.0 * (values[1:] != values[:-1]) if is_text else np.abs(np.diff(values))
    small, usual = np.quantile(changes, [0.02, 0.5])
    after_wait = changes[waits > _LATE * waits.min()]
    # For readings that are taken by the clock, `small` is about 4% of `usual`.
    return bool(small > 0.15 * usual and len(after_wait) and np.median(after_wait) < 1.5 * usual)


def missing_runs(column: pl.Series, positions: np.ndarray, sampling: Sampling) -> np.ndarray:
    """The runs of empty rows in which a reading was due. `positions` are the rows' times."""
    empty = column.is_null().to_numpy()
    runs = runs_of(empty)
    first, after = runs.T
    waits = positions[after.clip(max=len(empty) - 1)] - positions[(first - 1).clip(min=0)]
    if sampling == "every row":
        # Another tag may have added a row between two punctual readings of this one.
        intervals = np.diff(positions[:_ROWS_SAMPLED][~empty[:_ROWS_SAMPLED]])
        usual = np.quantile(intervals, 0.1) if len(intervals) else 0
        return runs[(waits >= _LATE * usual) | (first == 0) | (after == len(empty))]
    intervals = np.diff(positions[~empty])
    if len(intervals) < _FEWEST_INTERVALS:
        return runs[:0]
    return runs[waits > GAP_INTERVALS * np.quantile(intervals, 0.99, method="lower")]


def skipped_rows(table: pl.DataFrame, times: np.ndarray, period: int) -> int:
    """How many rows an even clock lacks, in breaks that are too short to be gaps."""
    steps = np.diff(times) / period
    late = steps[(steps > _LATE) & (steps <= GAP_INTERVALS)]
    if not len(late) or all(has_deadband(table[tag], times) for tag in tags_of(table)):
        return 0
    return int((late.round() - 1).sum())
