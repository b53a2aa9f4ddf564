"""Delimited text, read in blocks so that memory follows the table and not the file."""

import codecs
import csv
import io
import re
from collections.abc import Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path
from statistics import median_high

import polars as pl

from plantsense.data.limits import MAX_LINE_BYTES, check_size
from plantsense.errors import PlantsenseError
from plantsense.io.header import Header, find_header, times_across
from plantsense.io.sheets import HEAD_ROWS, OVERFLOW, Sheet, turned

BLOCK_BYTES = 4_000_000
_HEAD_BYTES = 100_000
_CUT_OFF = "Dropped 1 cell at the end of the last line, which is cut short."
_ENCODINGS = ("utf-8", "utf-16", "utf-16-le", "cp1252", "cp1251", "gb18030", "cp932")
# Western accents and symbols come one or two together. The second form is a Chinese sign, like ℃.
_OTHER_SCRIPT = re.compile(rb"[\x80-\xff]{3}|\xa1[\xa1-\xfe]")
_SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", " ": "spaces"}
_DATE_AND_TIME = re.compile(
    r"(?i)(?<![^ ])(?:\d+[-/.]\w+[-/.]\d+ \d+:[\d:.]+(?: [AP]M)?|date time)(?![^ ])"
)


def open_text(path: Path, encoding: str | None) -> Sheet:
    sheet = TextSheet(path, encoding)
    if not sheet.is_on_its_side:
        return sheet
    cells = pl.concat(sheet.chunks()).drop(OVERFLOW)
    return turned(cells, sheet.notes[0], sheet.separator)


class TextSheet(Sheet):
    def __init__(self, path: Path, encoding: str | None) -> None:
        self.path, self.encoding = path, encoding or _encoding_of(path)
        lines = [line.decode() for line in islice(self._lines(), HEAD_ROWS)]
        # Of very long lines, fewer are enough.
        lines = lines[: max(50, _HEAD_BYTES // max(map(len, lines), default=1))]
        if "".join(lines[:3]).rstrip("\0").count("\0") > 2:
            raise PlantsenseError(
                "It is not text, a workbook or Parquet; if it is text, give --encoding."
            )
        if re.match(r"\s*(?:<[?!a-zA-Z][^,;\t]*>|[\[{]\s*[{\"])", "".join(lines[:2])):
            raise PlantsenseError("It is HTML, XML or JSON; save it as CSV or as a workbook.")
        # A spreadsheet that took each line for one cell saves it in quotes.
        self.wrapped = all(re.fullmatch(r'"(?:[^"]|"")*"|', line.strip()) for line in lines)
        self.separator = _separator_of(self._unwrapped(lines))
        rows, ends = [], [0]
        for row, end in self._rows(lines):
            rows.append(row)
            ends.append(end)
        if self.separator == " ":
            # A title falls apart into words, which must not pass for names.
            width = median_high([len(row) for row in rows if row] or [0])
            rows = [row if len(row) == width else [] for row in rows]
        check_size(0, max(map(len, rows), default=0) // 2, "It")
        top = times_across(rows)
        self.is_on_its_side = top is not None
        header = find_header(rows) if top is None else Header([""] * len(rows[top]), start=top)
        self.skip = ends[header.start]
        if self.separator == " ":
            header.skipped = sum(map(bool, map(str.strip, lines[: self.skip]))) - bool(
                header.written
            )
        note = f"Text in {self.encoding}, separated by {_SEPARATORS[self.separator]}."
        super().__init__(header, notes=[note], separator=self.separator)

    def chunks(self, numeric: Collection[str] = (), comma: bool = False) -> Iterator[pl.DataFrame]:
        blocks = self._blocks()
        yield self._parse(self._without_cut_cell(self._below_header(blocks)), numeric, comma)
        # One block is fetched while the last is being parsed.
        with ThreadPoolExecutor(1) as worker:
            fetching = worker.submit(next, blocks, b"")
            while block := fetching.result():
                fetching = worker.submit(next, blocks, b"")
                yield self._parse(self._without_cut_cell(block), numeric, comma)

    def _below_header(self, blocks: Iterator[bytes]) -> bytes:
        skip = self.skip
        for block in blocks:
            lines = block.split(b"\n", skip)
            skip -= len(lines) - 1
            if not skip and lines[-1]:
                return lines[-1]
        return b""

    def fewest_rows(self) -> int:
        size, probe, counts = self.path.stat().st_size, 1_000_000, []
        with self.path.open("rb") as file:
            for start in range(0, size - probe, max(size // 8, 50 * probe)):
                file.seek(start)
                counts.append(file.read(probe).count(b"\n"))
        return int(0.8 * min(counts, default=0) * size / probe)

    def _without_cut_cell(self, block: bytes) -> bytes:
        """In a file that was cut off, the last cell may hold half of a number."""
        if block.endswith(b"\n") or self.wrapped or self.separator == " ":
            return block
        mark, (*before, last) = self.separator.encode(), block.rsplit(b"\n", 20)[-20:]
        counts = {line.count(mark) for line in before}
        if len(counts) != 1 or not 0 < last.count(mark) < min(counts) or not last[:1].isdigit():
            return block
        if _CUT_OFF not in self.notes:
            self.notes.append(_CUT_OFF)
        return block.rpartition(mark)[0]

    def _blocks(self) -> Iterator[bytes]:
        """Whole lines of UTF-8. The first block is small, as it serves as a sample."""
        size = BLOCK_BYTES // 16
        with self._open() as file:
            while block := _read_lines(file, size):
                # A quoted cell may hold line breaks.
                odd = b'"' in block and block.count(b'"') % 2
                for line in islice(iter(file.readline, b""), 50 if odd else 0):
                    block += line
                    if line.count(b'"') % 2:
                        break
                if len(block) - block.rfind(b"\n", 0, -1) > MAX_LINE_BYTES:
                    raise PlantsenseError(f"It has a line of over {MAX_LINE_BYTES:,} bytes.")
                yield block
                wanted = max(self.path.stat().st_size // 24, 2000 * block.find(b"\n"))
                size = min(max(wanted, BLOCK_BYTES), 8 * BLOCK_BYTES)

    def _lines(self) -> Iterator[bytes]:
        return chain.from_iterable(map(io.BytesIO, self._blocks()))

    def _open(self) -> io.BufferedReader:
        file = self.path.open("rb")
        head = file.peek(4096)
        if self.encoding.lower() in ("utf-8", "utf-8-sig") and not re.search(rb"\r[^\n]", head):
            file.seek(3 * head.startswith(codecs.BOM_UTF8))
            return file
        return io.BufferedReader(_Recoded(io.TextIOWrapper(file, self.encoding)))

    def _unwrapped(self, lines: list[str]) -> list[str]:
        if not self.wrapped:
            return lines
        return [
            line.strip().removeprefix('"').removesuffix('"').replace('""', '"') for line in lines
        ]

    def _rows(self, lines: list[str]) -> Iterator[tuple[list[str], int]]:
        """Each row by the forgiving parser, with the number of the line it ends on."""
        lines = self._unwrapped(lines)
        if self.separator == " ":
            lines = [_DATE_AND_TIME.sub(r'"\g<0>"', " ".join(line.split())) for line in lines]
        lines = [line.replace("\r", "").replace("\0", "") for line in lines]
        reader = csv.reader(lines, delimiter=self.separator, skipinitialspace=True)
        return ((row, reader.line_num) for row in reader)

    def _parse(self, block: bytes, numeric: Collection[str], comma: bool) -> pl.DataFrame:
        """The quickest parser that can read this block rightly."""
        names = [*self.columns, OVERFLOW]
        if not self.wrapped and self.separator != " ":
            for numbers in [numeric, ()] if numeric else [()]:
                with suppress(pl.exceptions.ComputeError):
                    frame = self._parse_strictly(block, names, numbers, comma)
                    if not (comma and numbers and _has_points(frame, block)):
                        return frame
        rows = self._rows(block.decode().splitlines(keepends=True))
        cells = [[cell or None for cell in row[: len(names)]] for row, _ in rows]
        padded = [row + [None] * (len(names) - len(row)) for row in cells]
        return pl.DataFrame(padded, dict.fromkeys(names, pl.String), orient="row")

    def _parse_strictly(
        self, block: bytes, names: list[str], numbers: Collection[str], comma: bool
    ) -> pl.DataFrame:
        if b'"' in block and f'{self.separator} "'.encode() in block:
            raise pl.exceptions.ComputeError("polars would split a quoted cell after a space")
        return pl.read_csv(
            # polars would take some first bytes for the mark of a compressed file.
            b"\n" + block if block[:1] in b"x(\x1f" else block,
            has_header=False,
            missing_columns="insert",
            extra_columns="ignore",
            separator=self.separator,
            schema={name: pl.Float64 if name in numbers else pl.String for name in names},
            decimal_comma=comma,
            truncate_ragged_lines=True,
        )


def _read_lines(file: io.BufferedReader, size: int) -> bytes:
    """That many bytes and the rest of the line, where possible without a second copy."""
    if not file.seekable():
        return file.read(size) + file.readline(MAX_LINE_BYTES)
    start = file.tell()
    file.seek(start + size)
    size += len(file.readline(MAX_LINE_BYTES))
    file.seek(start)
    return file.read(size)


def _has_points(frame: pl.DataFrame, block: bytes) -> bool:
    """Whether a number had a point, which polars takes for decimals even among commas."""
    in_text = frame.select(pl.col(pl.String).str.count_matches(".", literal=True).sum()).row(0)
    return block.count(b".") > sum(in_text)


class _Recoded(io.RawIOBase):
    """A text stream as UTF-8 bytes."""

    def __init__(self, text: io.TextIOWrapper) -> None:
        self.text = text

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: memoryview) -> int:  # type: ignore[override]
        data = self.text.read(len(buffer) // 4).removeprefix("\ufeff").encode()
        buffer[: len(data)] = data
        return len(data)

    def close(self) -> None:
        self.text.close()
        super().close()


def _encoding_of(path: Path) -> str:
    with path.open("rb") as file:
        head = file.read(200_000)
    if b"\0" not in head and "\ufffd" not in head.decode(errors="replace")[:-1]:
        return "utf-8"
    if b"\0" not in head:
        # Among thousands of digits, a few names are too little for the detector to go by.
        words = re.split(rb"[\0-?]+", head.rpartition(b"\n")[0] or head)
        head = b" ".join(word for word in dict.fromkeys(words) if not word.isascii())
        if not _OTHER_SCRIPT.search(head):
            return "Windows-1252"
    import chardet

    return chardet.detect(head, include_encodings=_ENCODINGS)["encoding"] or "utf-8"


def _separator_of(lines: list[str]) -> str:
    """The first separator that most lines have. Commas come late, as they may be decimal."""
    unquoted = re.sub(r'"[^"]*"', "x", "\n".join(line.strip("\r\n") for line in lines))
    lines = [line for line in unquoted.split("\n") if line.strip()]
    commas = {line.count(",") for line in lines}
    for separator in "\t;|,":
        has = [separator in line for line in lines]
        # If the header has commas alone, like every row, the others are inside cells.
        is_inside = has[:1] == [False] and len(commas) == 1 and max(commas) > 1
        if 2 * sum(has[len(has) // 3 :]) > len(has[len(has) // 3 :]) and not is_inside:
            return separator
    spaced = sum(bool(re.search(r"\d\s+[-+]?[\d.]+(?:\s|$|[eE])", line)) for line in lines)
    return " " if spaced > len(lines) / 2 else ","
