"""The table in a sheet: its header, and the rows below it."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from plantsense.data.limits import check_size
from plantsense.data.names import ROW_ID, plain
from plantsense.errors import AmbiguityError, PlantsenseError, unknown_name
from plantsense.io.dates import is_date
from plantsense.io.header import Header, find_header, is_data_row, starts_table, times_across
from plantsense.io.options import ReadOptions, rows_in
from plantsense.io.sheets import Area, Row, Sheet, numbered, rows_of
from plantsense.text import counted

_HEAD_ROWS = 300  # among which the header is looked for
_COLUMNS_COMPARED = 12  # to tell one table from another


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

    def is_row_id(self, column: str) -> bool:
        return bool(self.names[column] and ROW_ID.fullmatch(self.plain_names[column]))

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
    if (names := sheet.names) is not None:
        units = [sheet.about.units.get(name, "") for name in names]
        descriptions = [sheet.about.descriptions.get(name, "") for name in names]
        header = Header(names, units, descriptions, written=names)
        return Body(sheet, header, sheet.sample(Area(0, len(names))))
    given = rows_in(str(options["header_rows"])) if options.get("header_rows") else None
    rows = sheet.head(_HEAD_ROWS + (given.stop if given else 0))
    check_size(0, max(map(len, rows), default=0) // 2, "It")
    if "table" in options or (given is None and _has_several_tables(rows)):
        sheet = _one_table(sheet, str(options["table"]) if "table" in options else None)
        rows = sheet.head(_HEAD_ROWS)
    if given is None and (top := times_across(rows)) is not None:
        cells = sheet.whole()[top:]
        check_size(0, cells.height, "It")
        sheet = _in_memory(sheet, numbered(cells.transpose()), "Its times run across.")
        rows = sheet.head(_HEAD_ROWS)
    header = find_header(rows, given)
    return Body(sheet, header, sheet.sample(Area(header.start, len(header.names))))


@dataclass
class Subtable:
    """One of several tables below each other."""

    title: str
    names: Row
    top: int  # the row of its header
    data: list[int]  # its rows of data


def _subtables(rows: list[Row]) -> list[Subtable]:
    tables: list[Subtable] = []
    title, is_in_header = "", False
    for number, (before, row, after) in enumerate(
        zip([[], *rows], rows, [*rows[1:], []], strict=False)
    ):
        cells = [cell.strip() for cell in row if cell.strip()]
        if len(cells) > 1 and is_data_row(cells):
            title, is_in_header = "", False
            if tables:
                tables[-1].data.append(number)
        elif len(cells) == 1:
            title, is_in_header = cells[0].strip("[]"), False
        elif not is_in_header and starts_table(
            before, row, after, tables[-1].names[0] if tables else ""
        ):
            tables.append(Subtable(title, cells, number, []))
            is_in_header = True
    return [table for table in tables if table.data]


def _has_several_tables(head: list[Row]) -> bool:
    """Settings above a table do not count, nor does a header that comes again on each page."""
    if sum(not re.match(r"\s*[-+.]?\d", row[0]) for row in head if any(row)) < 2:
        return False
    tables = _subtables([row[:_COLUMNS_COMPARED] for row in head])
    timed = [t for t in tables if sum(any(map(is_date, head[n])) for n in t.data[-3:]) > 1]
    return len({tuple(t.names) for t in timed or [t for t in tables if len(t.data) > 2]}) > 1


def _one_table(sheet: Sheet, wanted: str | None) -> Sheet:
    cells = sheet.whole()
    tables = dict(enumerate(_subtables(rows_of(cells[:, :_COLUMNS_COMPARED])), 1))
    for number, table in tables.items():
        if wanted and wanted.casefold() in (str(number), table.title.casefold()):
            rows = cells[table.top : table.data[-1] + 1]
            return _in_memory(sheet, rows, f"Table {number} of {len(tables)}.")
    largest = sorted(sorted(tables, key=lambda number: -len(tables[number].data))[:6])
    titles = {n: (tables[n].title or " ".join(tables[n].names[:3]))[:40] for n in largest}
    listing = ", ".join(f"{number} {title!r}" for number, title in titles.items())
    holds = f"holds {counted(len(tables), 'table')}" + f" ({listing})" * bool(tables)
    if wanted is None:
        raise AmbiguityError(
            f"It {holds}; choose one with --table, by its number or its title.",
            {f"Table {number}: {title}": {"table": number} for number, title in titles.items()},
        )
    raise PlantsenseError(f"It has no table {wanted!r}; it {holds}.")


def _in_memory(sheet: Sheet, cells: pl.DataFrame, note: str) -> Sheet:
    return Sheet(cells, (*sheet.notes, note), None, sheet.separator, sheet.counts_from_1904)
