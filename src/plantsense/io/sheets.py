"""Any source as a grid of cells, in columns that are named by their position."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import polars as pl

from plantsense.data.table import About

Row = list[str]
OVERFLOW = "overflow"  # a column for a cell beyond the last one wanted


class Area(NamedTuple):
    """The rows from `start` on, in the first `width` columns."""

    start: int
    width: int

    @property
    def columns(self) -> list[str]:
        return [str(position) for position in range(self.width)]


@dataclass(frozen=True)
class Sheet:
    """Cells that are in memory, or that polars can scan."""

    cells: pl.DataFrame | pl.LazyFrame
    notes: tuple[str, ...] = ()
    names: Row | None = None  # of a frame or a Parquet file, which has no header among its cells
    separator: str = ""
    counts_from_1904: bool = False  # Excel's day numbers do
    about: About = field(default_factory=About)  # the units and descriptions of `names`

    @property
    def is_workbook(self) -> bool:
        return self.names is None and not self.separator

    def head(self, rows: int) -> list[Row]:
        return rows_of(self.cells.lazy().head(rows).collect())

    def whole(self) -> pl.DataFrame:
        return self.cells.lazy().collect()

    def fewest_rows(self) -> int:
        """A count that the rows surely reach, known without reading them."""
        return self.cells.lazy().select(pl.len()).collect().item()

    def sample(self, area: Area) -> pl.DataFrame:
        """The first rows, and others from all along the sheet."""
        if isinstance(self.cells, pl.DataFrame):
            return thinned(self.cells[area.start :, : area.width])
        rows, run = self.fewest_rows(), max(10_000 // area.width, 50)
        starts = [0, (rows - run) // 2, rows - run] if rows > 3 * run else range(0, rows + 1, run)
        return pl.concat(self.cells.slice(start, run).collect() for start in starts)

    def chunks(
        self, area: Area, numeric: Collection[str] = (), comma: bool = False
    ) -> Iterator[pl.DataFrame]:
        """At least one chunk. Columns in `numeric` may come as numbers, to save time."""
        if isinstance(self.cells, pl.DataFrame):
            yield self.cells[area.start :, : area.width]
            return
        size = max(8_000_000 // area.width, 1)
        for first in range(0, max(self.fewest_rows(), 1), size):
            yield self.cells.slice(first, size).collect()


def numbered(cells: pl.DataFrame) -> pl.DataFrame:
    return pl.DataFrame(column.alias(str(position)) for position, column in enumerate(cells))


def rows_of(cells: pl.DataFrame) -> list[Row]:
    return [[cell or "" for cell in row] for row in cells.rows()]


def thinned(cells: pl.DataFrame) -> pl.DataFrame:
    """About 30,000 cells: the first rows, an even choice of the others, and the last row."""
    half = max(15_000 // max(cells.width, 1), 50)
    if cells.height <= 2 * half:
        return cells
    return pl.concat([cells.head(half), cells[half : -1 : cells.height // half], cells.tail(1)])
