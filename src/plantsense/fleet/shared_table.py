"""A table as plain arrays, which processes can share and a network can carry without a copy."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from plantsense.data.table import About, Table


@dataclass(frozen=True)
class SharedTable:
    columns: dict[str, np.ndarray | pl.Series]
    unrecorded: dict[str, np.ndarray]  # A table tells these nulls from NaN, and an array cannot.
    about: About

    @classmethod
    def of(cls, table: pl.DataFrame) -> Self:
        numbers = [column for column in table if column.dtype == pl.Float64]
        columns = table.to_dict() | {column.name: column.to_numpy() for column in numbers}
        nulls = {c.name: c.is_null().to_numpy() for c in numbers if c.has_nulls()}
        # A worker may be on a machine where these paths lead nowhere, or to other files.
        return cls(columns, nulls, replace(getattr(table, "about", About()), sources=[]))

    def table(self) -> Table:
        """A view of the arrays, with an `about` of its own."""
        columns = {name: pl.Series(name, values).rechunk() for name, values in self.columns.items()}
        for name, nulls in self.unrecorded.items():
            columns[name] = columns[name].set(pl.Series(nulls), None)
        return Table.of(pl.DataFrame(columns), replace(self.about, notes=[*self.about.notes]))
