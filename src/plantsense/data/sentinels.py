"""Numbers such as -9999 that a system writes where it has no reading."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from plantsense.data.table import Table

_NINES = [10.0**digits - rest for digits in range(3, 11) for rest in (1, 0.1, 0.01, 0.75)]
_WORD_ENDS = [32767, 32768, 65535, 2**31 - 1, 2**31, 2**32 - 1, 8888, 88888]
_MAGNITUDES = np.array(_NINES + _WORD_ENDS)
_HUGE = 1e20


def is_surely_sentinel(values: np.ndarray) -> np.ndarray:
    """Whether each value is a sentinel, whatever the other readings of its tag are."""
    return np.isin(-values, _NINES) | (np.abs(values) >= _HUGE)


def find_sentinels(table: pl.DataFrame) -> dict[str, tuple[float, ...]]:
    """For each tag that has any, the sentinel values that lie far from its other readings."""
    columns = [column for column in table if column.dtype == pl.Float64]
    ends = np.array([(column.min(), column.max()) for column in columns], float).reshape(-1, 2)
    suspects = [columns[n] for n in np.flatnonzero(_is_candidate(ends).any(axis=1))]
    found = {column.name: _sentinels(column.to_numpy()) for column in suspects}
    return {tag: values for tag, values in found.items() if values}


def blank_sentinels(table: Table, sentinels: Mapping[str, tuple[float, ...]]) -> Table:
    """The table with those values as bad readings."""
    tags = [tag for tag in sentinels if table.schema.get(tag) == pl.Float64]
    blanked = [table[tag].replace(list(sentinels[tag]), np.nan) for tag in tags]
    return Table.of(table.with_columns(blanked), table.about) if blanked else table


def _is_candidate(values: np.ndarray) -> np.ndarray:
    # A historian may have kept -999.9 in single precision.
    magnitudes = np.minimum(np.abs(values), _HUGE).astype(np.float32)
    return np.isin(magnitudes, _MAGNITUDES.astype(np.float32)) | (np.abs(values) >= _HUGE)


def _sentinels(values: np.ndarray) -> tuple[float, ...]:
    values = values[np.isfinite(values)]
    candidate = _is_candidate(values)
    found, rest = np.unique(values[candidate]), values[~candidate]
    if len(found) > 10:  # a quantity that is simply huge
        return ()
    if not len(rest):
        return tuple(found[is_surely_sentinel(found)].tolist())
    low, high = np.quantile(rest, [0.001, 0.999])
    gaps = np.maximum(low - found, found - high)
    margin = np.where(found < 0, 0.1, 0.5) * (high - low)
    return tuple(found[gaps > np.maximum(margin, 0.2 * np.abs(found))].tolist())
