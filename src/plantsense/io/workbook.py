"""Excel and OpenDocument workbooks as cells."""

import io
import re
import zipfile
from contextlib import suppress
from pathlib import Path
from typing import Any

import fastexcel
import polars as pl

from plantsense.data.limits import MAX_SHEET_CELLS, MAX_UNPACKED_BYTES
from plantsense.errors import AmbiguityError, PlantsenseError, unknown_name
from plantsense.io.dates import is_date
from plantsense.io.sheets import Sheet, numbered, rows_of

_WORKSHEET = re.compile(r"xl/worksheets/[^/]+\.xml")
_ERROR_CELL = b' t="e"'
_FAULTS = (fastexcel.FastExcelError, zipfile.BadZipFile, EOFError, RuntimeError, ValueError)
_DAMAGED = "It is damaged, locked by a password, or not a workbook."


def open_workbook(path: Path, wanted: str | int | None) -> Sheet:
    """The sheet asked for by name or number, or else the only one that holds a table."""
    try:
        data = path.read_bytes()
        book = ZippedWorkbook(data) if data.startswith(b"PK") else XlsWorkbook(data)
        name = _only_table(book) if wanted is None else _find(str(wanted), book.names)
        cells = book.cells(name)
    except PlantsenseError:
        raise
    except _FAULTS as fault:
        raise PlantsenseError(_DAMAGED) from fault
    if cells.is_empty():
        raise PlantsenseError(f"Its sheet {name!r} is empty.")
    notes = [f"Sheet {name!r} of a workbook."]
    if wanted is None and len(book.names) > 1:
        notes.append("No other sheet holds a table like it.")
    return Sheet(numbered(cells), tuple(notes), counts_from_1904=book.counts_from_1904)


class ZippedWorkbook:
    """An xlsx, xlsb or ods file."""

    def __init__(self, data: bytes) -> None:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            _check_unpacked_size(archive)
            has_settings = "xl/workbook.xml" in archive.namelist()
            settings = archive.read("xl/workbook.xml") if has_settings else b""
            self._book = fastexcel.read_excel(
                _with_errors_as_text(archive) if _scan(archive) else data
            )
        self.names = self._book.sheet_names
        self.counts_from_1904 = bool(re.search(rb'date1904="(?:1|true)"', settings))

    def cells(self, name: str, rows: int | None = None) -> pl.DataFrame:
        def read(kind: fastexcel.DType) -> pl.DataFrame:
            sheet = self._book.load_sheet(
                name, header_row=None, skip_rows=0, n_rows=rows, dtypes=kind
            )
            return sheet.to_polars()

        texts = read("string")
        if rows or texts.is_empty():
            return texts
        columns = [*map(_with_every_digit, texts, read("float"))]
        if any(_are_durations(text).any() for text in texts):
            hours = read("duration").select(pl.all().dt.total_milliseconds() / 3.6e6)
            columns = [*map(_with_durations, columns, hours)]
        return pl.DataFrame(columns)


class XlsWorkbook:
    """The format before 2007. fastexcel would tell neither its errors nor its first day."""

    def __init__(self, data: bytes) -> None:
        import xlrd

        try:
            self._book = xlrd.open_workbook(file_contents=data, logfile=io.StringIO())
        except Exception as fault:  # It has no one type of error for a damaged file.
            raise PlantsenseError(_DAMAGED) from fault
        self.names, self.counts_from_1904 = self._book.sheet_names(), bool(self._book.datemode)

    def cells(self, name: str, rows: int | None = None) -> pl.DataFrame:
        sheet, columns = self._book.sheet_by_name(name), list[pl.Series]()
        for cells in (sheet.col_slice(column, 0, rows) for column in range(sheet.ncols)):
            days = [cell.value if isinstance(cell.value, float) else None for cell in cells]
            texts = pl.Series([*map(self._text, cells)], dtype=pl.String)
            if columns or texts.count():
                columns.append(_with_durations(texts, pl.Series(days, dtype=pl.Float64) * 24))
        return pl.DataFrame({str(position): cells for position, cells in enumerate(columns)})

    def _text(self, cell: Any) -> str | None:
        import xlrd

        if cell.ctype == xlrd.XL_CELL_ERROR:
            return xlrd.error_text_from_code.get(cell.value, "#ERROR!")
        if cell.ctype == xlrd.XL_CELL_DATE:
            with suppress(OverflowError, ValueError):
                return str(xlrd.xldate_as_datetime(cell.value, self._book.datemode))
        return (
            f"{cell.value}".removesuffix(".0" if cell.ctype == xlrd.XL_CELL_NUMBER else "") or None
        )


def _find(wanted: str, names: list[str]) -> str:
    by_key = {str(number): name for number, name in enumerate(names, 1)}
    by_key |= {name.casefold(): name for name in names}
    if wanted.casefold() not in by_key:
        raise unknown_name("sheet", wanted, names)
    return by_key[wanted.casefold()]


def _only_table(book: ZippedWorkbook | XlsWorkbook) -> str:
    if len(book.names) == 1:
        return book.names[0]
    heads = {name: book.cells(name, rows=60) for name in book.names}
    ranks = {name: _rank(head) for name, head in heads.items() if not head.is_empty()}
    best = [name for name, rank in ranks.items() if rank == max(ranks.values())]
    if len(best) != 1:
        names = ", ".join(map(repr, best or book.names))
        raise AmbiguityError(
            f"It has the sheets {names}; choose one with --sheet.",
            {name: {"sheet": name} for name in best or book.names},
        )
    return best[0]


def _rank(head: pl.DataFrame) -> int:
    """2 for a table with dates, 1 for one with numbers, and 0 for a cover page or notes."""
    rows = [cells for row in rows_of(head[:, :60]) if (cells := [*filter(None, row)])][1:]
    rows = rows[len(rows) // 3 :]
    dated = [sum(map(is_date, row)) for row in rows_of(head[:30, :60]) if row.count("") < len(row)]
    is_timed = sum(len(row) > 1 and any(map(is_date, row)) for row in rows) > max(len(rows) / 2, 1)
    if is_timed or max(dated, default=0) > 2:
        return 2
    return int(sum(any(re.match(r"-?\d", cell) for cell in row) for row in rows) > len(rows) / 2)


def _with_every_digit(text: pl.Series, numbers: pl.Series) -> pl.Series:
    """As text, a number is cut to nine decimals."""
    is_cut = (text.cast(pl.Float64, strict=False) != numbers).fill_null(False)
    return numbers.cast(pl.String).zip_with(is_cut, text)


def _are_durations(text: pl.Series) -> pl.Series:
    """Times of day and durations come as dates soon after Excel's day zero."""
    return text.str.contains(r"^(?:1899|19[0-4]\d)-\d\d-\d\d ").fill_null(False)


def _with_durations(text: pl.Series, hours: pl.Series) -> pl.Series:
    """Those cells as a time of day if none is longer than a day, and otherwise in hours."""
    chosen = _are_durations(text) & hours.is_not_null()
    if (hours.filter(chosen) > 24).any():
        return (hours.cast(pl.String) + " h").zip_with(chosen, text).alias(text.name)
    of_day = text.str.slice(len("1899-12-31 ")).set((hours == 24).fill_null(False), "24:00:00")
    return of_day.zip_with(chosen, text)


def _with_errors_as_text(archive: zipfile.ZipFile) -> bytes:
    """The parser gives an error cell as an empty one, and fails on newer errors like #SPILL!."""
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as copy:
        for name in dict.fromkeys(archive.namelist()):
            part = archive.read(name)
            is_sheet = _WORKSHEET.fullmatch(name)
            copy.writestr(name, part.replace(_ERROR_CELL, b' t="str"') if is_sheet else part)
    return packed.getvalue()


def _check_unpacked_size(archive: zipfile.ZipFile) -> None:
    size = sum(member.file_size for member in archive.infolist())
    if size > MAX_UNPACKED_BYTES:
        raise PlantsenseError(
            f"It unpacks to {size / 1e9:.1f} GB, over the {MAX_UNPACKED_BYTES / 1e9:g} GB "
            "allowed; save it as CSV."
        )


def _scan(archive: zipfile.ZipFile) -> bool:
    """Refuse a sheet that reaches too far, and say whether any sheet has error cells.

    The parser sets memory aside for every cell up to the last, however few are filled. The extent
    that a sheet declares is no guide: it may be absent, or count empty cells.
    """
    has_errors = False
    for name in filter(_WORKSHEET.fullmatch, archive.namelist()):
        letters, rows, before = {b"Z"}, 0, b""
        with archive.open(name) as sheet:
            while piece := sheet.read(4_000_000):
                has_errors |= _ERROR_CELL in piece or _ERROR_CELL in before[-8:] + piece[:8]
                letters.update(re.findall(rb' r="([A-Z]{2,3})\d+"[^<>/]*>', piece))
                end = piece.rfind(b"c>")
                tail, before = piece[max(end - 40_000, 0) : end], piece
                rows = max([rows, *map(int, re.findall(rb' r="[A-Z]+(\d{1,9})"[^<>/]*>', tail))])
        column = max(letters, key=lambda name: (len(name), name))
        columns = sum((letter - 64) * 26**place for place, letter in enumerate(column[::-1]))
        if columns * rows > MAX_SHEET_CELLS:
            raise PlantsenseError(
                f"A sheet reaches to cell {column.decode()}{rows}, over the "
                f"{MAX_SHEET_CELLS:,} cells allowed; clear stray cells, or save it as CSV."
            )
    return has_errors
