"""The table in a sheet: its header, and the rows below it."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import polars as pl

from plantsense.data.limits import check_size
from plantsense.data.names import plain
from plantsense.errors import PlantsenseError, unknown_name
from plantsense.io.dates import is_date
from plantsense.io.header import Header, find_header, is_data_row, is_header_row, times_across
from plantsense.io.options import ReadOptions, rows_in
from plantsense.io.sheets import Area, Row, Sheet, numbered, rows_of

_HEAD_ROWS = 300  # among which the header is looked for


@dataclass(frozen=True)
class Body:
    """The rows below a header. Their layout and formats are decided from `sample`."""

    sheet: Sheet
    header: Header
    sample: pl.DataFrame

    @cached_property
    def names(self) -> dict[str, str]:
        """The name of each column, by its position."""
        return {str(position): name for position, name in enumerate(self.header.names)}

    @cached_property
    def plain_names(self) -> dict[str, str]:
        return {column: plain(name) for column, name in self.names.items()}

    def name_of(self, column: str) -> str:
        return self.names[column] or f"column_{int(column) + 1}"

    def columns_named(self, wanted: str) -> list[str]:
        """The column that an option names, or several that it joins with plus signs."""
        known = {f"column_{int(column) + 1}": column for column in self.names}
        for names in (self.header.written, self.header.names):
            known |= {name.casefold(): str(n) for n, name in reversed([*enumerate(names)]) if name}
        parts = [wanted] if wanted.strip().casefold() in known else wanted.split("+")
        for name in parts:
            if name.strip().casefold() not in known:
                raise unknown_name("column", name, filter(None, self.header.names))
        return [known[name.strip().casefold()] for name in parts]

    def chunks(self, numeric: Collection[str] = (), comma: bool = False) -> Iterator[pl.DataFrame]:
        return self.sheet.chunks(Area(self.header.start, len(self.names)), numeric, comma)


def find_body(sheet: Sheet, options: ReadOptions) -> Body:
    if sheet.names is not None:
        return Body(sheet, Header.of(sheet.names), sheet.sample(Area(0, len(sheet.names))))
    if (table := options.get("table")) is not None:
        sheet = _one_table(sheet, str(table))
    given = rows_in(str(options["header_rows"])) if options.get("header_rows") else None
    rows = sheet.head(_HEAD_ROWS + (given.stop if given else 0))
    check_size(0, max(map(len, rows), default=0) // 2, "It")
    if given is None and (top := times_across(rows)) is not None:
        cells = sheet.whole()[top:]
        check_size(0, cells.height, "It")
        sheet = _in_memory(sheet, numbered(cells.transpose()), "Its times run across.")
        rows = sheet.head(_HEAD_ROWS)
    if given is None and table is None:
        _refuse_several_tables(rows)
    header = find_header(rows, given)
    return Body(sheet, header, sheet.sample(Area(header.start, len(header.names))))


@dataclass(frozen=True)
class Subtable:
    """One of several tables below each other."""

    title: str
    names: Row
    rows: range  # with its header


def _subtables(rows: list[Row]) -> list[Subtable]:
    """A table begins at each header that follows data, and ends with its last row of data."""
    tables: list[Subtable] = []
    title, names, top = "", [""], None
    for number, row in enumerate(rows):
        cells = [cell.strip() for cell in row if cell.strip()]
        if len(cells) > 1 and is_data_row(cells):
            if top is not None:
                tables.append(Subtable(title.strip("[]"), names, range(top, number)))
            if tables:
                tables[-1] = replace(tables[-1], rows=range(tables[-1].rows.start, number + 1))
            title, top = "", None
        elif top is None and is_header_row(row, names):
            names, top = cells, number
        elif top is None and cells:
            title = " ".join(cells)
    return tables


def _refuse_several_tables(head: list[Row]) -> None:
    """A header that comes again unchanged, as on each page of a report, starts no new table."""
    tables = _subtables([row[:8] for row in head])
    timed = [t for t in tables if sum(any(map(is_date, head[n][:5])) for n in t.rows[-3:]) > 1]
    if len({tuple(table.names) for table in timed}) > 1:
        raise PlantsenseError(f"It holds several tables ({_listed(tables)}); choose with --table.")


def _one_table(sheet: Sheet, wanted: str) -> Sheet:
    cells = sheet.whole()
    tables = _subtables(rows_of(cells))
    for number, table in enumerate(tables, 1):
        if wanted.casefold() in (str(number), table.title.casefold()):
            rows = cells[table.rows.start : table.rows.stop]
            return _in_memory(sheet, rows, f"Table {number} of {len(tables)}.")
    raise PlantsenseError(
        f"It has no table {wanted!r}; its tables are {_listed(tables) or 'none'}."
    )


def _listed(tables: list[Subtable]) -> str:
    titles = (table.title or " ".join(table.names[:3]) for table in tables[:8])
    return ", ".join(f"{number} {title[:40]!r}" for number, title in enumerate(titles, 1))


def _in_memory(sheet: Sheet, cells: pl.DataFrame, note: str) -> Sheet:
    return Sheet(cells, (*sheet.notes, note), None, sheet.separator, sheet.counts_from_1904)
