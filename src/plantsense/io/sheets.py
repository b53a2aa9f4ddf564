"""Any source as a header and chunks of cells, in columns named by position."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from functools import cached_property

import polars as pl

from plantsense.data.limits import check_size
from plantsense.data.names import plain
from plantsense.io.header import Header, find_header

HEAD_ROWS = 300  # among which the header is looked for
OVERFLOW = "overflow"  # a column for a cell beyond the last named one


@dataclass
class Sheet:
    """Cells that are already in memory, or that polars can scan."""

    header: Header
    cells: pl.DataFrame | pl.LazyFrame = field(default_factory=pl.DataFrame)
    notes: list[str] = field(default_factory=list)
    separator: str = ""
    typed: bool = False  # made by a program: no stray rows, and numbers are numbers

    @property
    def columns(self) -> list[str]:
        return [str(position) for position in range(len(self.header.names))]

    @cached_property
    def plain_names(self) -> dict[str, str]:
        return dict(zip(self.columns, map(plain, self.header.names), strict=True))

    @cached_property
    def sample(self) -> pl.DataFrame:
        """Rows from across the first chunk."""
        first = next(self.chunks())
        wanted = max(30_000 // first.width, 100)
        if first.height <= wanted:
            return first
        return pl.concat(
            [first.head(wanted // 2), first[wanted // 2 :: 2 * first.height // wanted]]
        )

    def fewest_rows(self) -> int:
        """A count that the rows surely reach, known without reading them."""
        return self.cells.lazy().select(pl.len()).collect().item()

    def chunks(self, numeric: Collection[str] = (), comma: bool = False) -> Iterator[pl.DataFrame]:
        """At least one chunk. Columns in `numeric` may come as numbers, to save time."""
        if isinstance(self.cells, pl.DataFrame):
            yield self.cells
            return
        rows = self.fewest_rows()
        size = max(8_000_000 // len(self.columns), 1)
        for first in range(0, max(rows, 1), size):
            yield self.cells.slice(first, size).collect()


def sheet_of_cells(cells: pl.DataFrame, note: str, separator: str = "") -> Sheet:
    """From cells of text, among which the header is still to be found."""
    header = find_header(rows_of(cells))
    body = cells[header.start :, : len(header.names)]
    body.columns = [str(position) for position in range(body.width)]
    return Sheet(header, body, [note], separator)


def turned(cells: pl.DataFrame, note: str, separator: str = "") -> Sheet:
    """The same for a table on its side, with a row for each tag."""
    check_size(0, cells.height, "It")
    return sheet_of_cells(cells.transpose(), f"{note} Its times run across.", separator)


def rows_of(cells: pl.DataFrame) -> list[list[str]]:
    return [[cell or "" for cell in row] for row in cells.head(HEAD_ROWS).rows()]
