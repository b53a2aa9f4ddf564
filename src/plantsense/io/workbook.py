"""Excel and OpenDocument workbooks."""

import re
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

import fastexcel
import polars as pl

from plantsense.data.limits import MAX_SHEET_CELLS, MAX_UNPACKED_BYTES
from plantsense.errors import PlantsenseError, unknown_name
from plantsense.io.dates import is_date
from plantsense.io.header import times_across
from plantsense.io.sheets import Sheet, rows_of, sheet_of_cells, turned


def open_workbook(path: Path, wanted: str | int | None) -> Sheet:
    """The sheet asked for by name or number, or else the only one that holds a table."""
    try:
        _check_unpacked_size(path)
        book = fastexcel.read_excel(path.read_bytes())
        if wanted is not None:
            return _load(book, _find(str(wanted), book.sheet_names))
        return _only_table(book)
    except (fastexcel.FastExcelError, zipfile.BadZipFile, EOFError, NotImplementedError) as fault:
        raise PlantsenseError("It is damaged, locked by a password, or not a workbook.") from fault


def _find(wanted: str, names: list[str]) -> str:
    by_key = {str(number): name for number, name in enumerate(names, 1)}
    by_key |= {name.casefold(): name for name in names}
    if wanted.casefold() not in by_key:
        raise unknown_name("sheet", wanted, names)
    return by_key[wanted.casefold()]


def _only_table(book: fastexcel.ExcelReader) -> Sheet:
    if len(book.sheet_names) == 1:
        return _load(book, book.sheet_names[0])
    sheets = {}
    for name in book.sheet_names:
        with suppress(PlantsenseError):
            sheets[name] = _load(book, name)
    ranks = {name: _rank(sheet.sample) for name, sheet in sheets.items()}
    best = [name for name, rank in ranks.items() if rank == max(ranks.values())]
    if len(best) != 1:
        names = ", ".join(map(repr, best or book.sheet_names))
        raise PlantsenseError(f"It has the sheets {names}; choose one with --sheet.")
    sheets[best[0]].notes.append("No other sheet holds a table like it.")
    return sheets[best[0]]


def _rank(sample: pl.DataFrame) -> int:
    """2 for a table with dates, 1 for one with numbers, and 0 for a cover page or notes."""
    rows = [[cell for cell in row[:60] if cell] for row in sample.head(20).rows()]
    if sum(len(row) > 1 and any(map(is_date, row)) for row in rows) > max(len(rows) / 2, 1):
        return 2
    return int(sum(any(re.match(r"-?\d", cell) for cell in row) for row in rows) > len(rows) / 2)


def _load(book: fastexcel.ExcelReader, name: str) -> Sheet:
    text = book.load_sheet(name, header_row=None, dtypes="string").to_polars()
    if text.is_empty():
        raise PlantsenseError(f"Its sheet {name!r} is empty.")
    # As text, a number is cut to nine decimals.
    exact = book.load_sheet(name, header_row=None, dtypes="float").to_polars()
    cells = pl.DataFrame(
        _cells(*pair).alias(str(position))
        for position, pair in enumerate(zip(text, exact, strict=True))
    )
    note, top = f"Sheet {name!r} of a workbook.", times_across(rows_of(cells.head(30)))
    return sheet_of_cells(cells, note) if top is None else turned(cells[top:], note)


def _cells(text: pl.Series, exact: pl.Series) -> pl.Series:
    cut = (text.cast(pl.Float64, strict=False) != exact).fill_null(False)
    # A time of day comes as a time on Excel's day zero.
    return exact.cast(pl.String).zip_with(cut, text.str.strip_prefix("1899-12-31 "))


def _check_unpacked_size(path: Path) -> None:
    if not zipfile.is_zipfile(path):
        return
    with zipfile.ZipFile(path) as archive:
        size = sum(member.file_size for member in archive.infolist())
        if size > MAX_UNPACKED_BYTES:
            raise PlantsenseError(
                f"It unpacks to {size / 1e9:.1f} GB, over the {MAX_UNPACKED_BYTES / 1e9:g} GB "
                "allowed; save it as CSV."
            )
        for name in archive.namelist():
            if re.fullmatch(r"xl/worksheets/[^/]+\.xml", name):
                with archive.open(name) as sheet:
                    _check_extent(iter(partial(sheet.read, 4_000_000), b""))


def _check_extent(xml: Iterator[bytes]) -> None:
    """The parser sets memory aside for every cell up to the last, however few are filled.

    The extent that a sheet declares is no guide: it may be absent, or count empty cells.
    """
    letters, rows = {b"Z"}, 0
    for piece in xml:
        letters.update(re.findall(rb' r="([A-Z]{2,3})\d+"[^<>/]*>', piece))
        end = piece.rfind(b"c>")
        last = re.findall(rb' r="[A-Z]+(\d{1,9})"[^<>/]*>', piece[max(end - 40_000, 0) : end])
        rows = max([rows, *map(int, last)])
    column = max(letters, key=lambda name: (len(name), name))
    columns = sum((letter - 64) * 26**place for place, letter in enumerate(column[::-1]))
    if columns * rows > MAX_SHEET_CELLS:
        raise PlantsenseError(
            f"A sheet reaches to cell {column.decode()}{rows}, over the "
            f"{MAX_SHEET_CELLS:,} cells allowed; clear stray cells, or save it as CSV."
        )
