"""The table that a pull writes: a row for each reading, with its tag, quality and unit."""

from collections.abc import Iterable

import polars as pl

from plantsense.data.table import TIME

TAG, VALUE, QUALITY, UNIT = "tag", "value", "quality", "unit"
GOOD, UNCERTAIN, BAD = "Good", "Uncertain", "Bad"  # Each quality starts with one of these.


def in_time_order(tables: Iterable[pl.DataFrame]) -> pl.DataFrame:
    """Several tables as one. The values become text if any of them is text."""
    return pl.concat(tables, how="diagonal_relaxed").sort(TIME, maintain_order=True)
