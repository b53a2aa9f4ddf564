"""Delimited text as cells, read in blocks so that memory follows the table and not the file."""

import csv
import io
import re
from collections.abc import Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from statistics import median_high
from typing import Any

import polars as pl

from plantsense.errors import PlantsenseError
from plantsense.io.decoding import detect_encoding, utf8_blocks, utf8_excerpts
from plantsense.io.sheets import OVERFLOW, Area, Row, Sheet, thinned

_SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", " ": "spaces"}
_DATE_AND_TIME = re.compile(
    r"(?i)(?<![^ ])(?:\d+[-/.]\w+[-/.]\d+ \d+:[\d:.]+(?: [AP]M)?|date time)(?![^ ])"
)


def open_text(path: Path, encoding: str | None) -> Sheet:
    encoding = encoding or detect_encoding(path)
    lines = _first_lines(utf8_blocks(path, encoding), 300)
    if len(re.findall(r"[\x01-\x08\x0e-\x19]", "".join(lines[:3]))) > 2:
        raise PlantsenseError(
            "It is not text, a workbook or Parquet; if it is text, give --encoding."
        )
    if re.match(r"\s*(?:<[?!a-zA-Z][^,;\t]*>|[\[{]\s*[{\"])", "".join(lines[:2])):
        raise PlantsenseError("It is HTML, XML or JSON; save it as CSV or as a workbook.")
    lines = [line.replace("\0", "") for line in lines]
    quoted = all(re.fullmatch(r'"(?:[^"]|"")*"|', line.strip()) for line in lines)
    separator = _separator_of(_unquoted(lines) if quoted else lines)
    excerpts = utf8_excerpts(path, encoding, max(map(len, lines), default=0))
    ending = excerpts[-1] if excerpts else b"".join(utf8_blocks(path, encoding))
    is_cut = not quoted and separator != " " and _is_cut_short(ending, separator.encode())
    notes = [f"Text in {encoding}, separated by {_SEPARATORS[separator]}."]
    notes += ["Dropped 1 cell at the end of the last line, which is cut short."] * is_cut
    return TextSheet(
        pl.DataFrame(),
        tuple(notes),
        separator=separator,
        path=path,
        encoding=encoding,
        excerpts=excerpts,
        has_quoted_lines=quoted,
        is_cut_short=is_cut,
    )


@dataclass(frozen=True, kw_only=True)
class TextSheet(Sheet):
    """Cells that stay in their file until they are asked for."""

    path: Path
    encoding: str
    excerpts: list[bytes]
    has_quoted_lines: bool  # as a spreadsheet saves them if it took each line for one cell
    is_cut_short: bool  # so that its last cell may hold half of a number

    def head(self, rows: int) -> list[Row]:
        found = [*self._reader(_first_lines(self._blocks(), rows))]
        if self.separator != " ":
            return found
        # A title falls apart into words, which must not pass for names. One blank cell stands in.
        width = median_high([len(row) for row in found if row] or [0])
        return [row if len(row) in (0, width) else [" "] for row in found]

    def whole(self) -> pl.DataFrame:
        rows = [*self._reader(b"".join(self._blocks()).decode().split("\n"))]
        return _frame_of(rows, Area(0, max(map(len, rows))).columns)

    def fewest_rows(self) -> int:
        size, probe, counts = self.path.stat().st_size, 1_000_000, []
        with self.path.open("rb") as file:
            for start in range(0, size - probe, max(size // 8, 50 * probe)):
                file.seek(start)
                counts.append(file.read(probe).count(b"\n"))
        return int(0.8 * min(counts, default=0) * size / probe)

    def sample(self, area: Area) -> pl.DataFrame:
        first = self._parse(next(self._blocks_from(area.start)), area)
        if not self.excerpts:
            return thinned(first)
        later = self._parse(self._repaired(b"".join(self.excerpts)), area)
        return pl.concat([thinned(first), later])

    def chunks(
        self, area: Area, numeric: Collection[str] = (), comma: bool = False
    ) -> Iterator[pl.DataFrame]:
        blocks = self._blocks_from(area.start)
        yield self._parse(next(blocks), area, numeric, comma)
        # One block is fetched while the last is being parsed.
        with ThreadPoolExecutor(1) as worker:
            fetching = worker.submit(next, blocks, None)
            while (block := fetching.result()) is not None:
                fetching = worker.submit(next, blocks, None)
                yield self._parse(block, area, numeric, comma)

    def _blocks(self) -> Iterator[bytes]:
        return map(self._repaired, utf8_blocks(self.path, self.encoding))

    def _blocks_from(self, row: int) -> Iterator[bytes]:
        """At least one block, from that row on."""
        reader = self._reader(_first_lines(self._blocks(), row + 300) if row else [])
        skip = max((reader.line_num for _ in islice(reader, row)), default=0)
        blocks, rest = self._blocks(), b""
        for block in blocks:
            *skipped, rest = block.split(b"\n", skip)
            skip -= len(skipped)
            if rest and not skip:
                break
        return chain([b"" if skip else rest], blocks)

    def _repaired(self, block: bytes) -> bytes:
        """Without NUL bytes, and without cells that were cut off.

        After a power cut, a logger leaves NUL bytes and then goes on with a new row.
        """
        separator = self.separator.encode()
        if b"\0" in block:
            *cut, last = re.split(rb'(?<!\0)\0{2,}+(?="?\w)', block)
            whole = [each[: max(each.rfind(b"\n"), each.rfind(separator), 0)] for each in cut]
            block = b"\n".join([*whole, last]).replace(b"\0", b"")
        if self.is_cut_short and not block.endswith(b"\n"):
            return block.rpartition(separator)[0]
        return block

    def _reader(self, lines: list[str]) -> Any:
        """Python's parser, which is slow but accepts stray quotes."""
        lines = _unquoted(lines) if self.has_quoted_lines else lines
        if self.separator == " ":
            lines = [_DATE_AND_TIME.sub(r'"\g<0>"', " ".join(line.split())) for line in lines]
        lines = [line.replace("\r", "") for line in lines]
        return csv.reader(lines, delimiter=self.separator, skipinitialspace=True)

    def _parse(
        self, block: bytes, area: Area, numeric: Collection[str] = (), comma: bool = False
    ) -> pl.DataFrame:
        """By the quickest parser that can read this block rightly."""
        names = [*area.columns, OVERFLOW]
        # polars would split a quoted cell that follows a space.
        is_padded = b'"' in block and f'{self.separator} "'.encode() in block
        if not (self.has_quoted_lines or self.separator == " " or is_padded):
            for numbers in [numeric, ()] if numeric else [()]:
                with suppress(pl.exceptions.ComputeError):
                    frame = self._parse_strictly(block, names, numbers, comma)
                    if not (comma and numbers and _has_points(frame, block)):
                        return frame
        return _frame_of([*self._reader(block.decode().splitlines(keepends=True))], names)

    def _parse_strictly(
        self, block: bytes, names: list[str], numbers: Collection[str], comma: bool
    ) -> pl.DataFrame:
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


def _first_lines(blocks: Iterator[bytes], count: int) -> list[str]:
    lines = [line.decode() for line in islice(chain.from_iterable(map(io.BytesIO, blocks)), count)]
    # Of very long lines, fewer are enough.
    return lines[: max(count - 250, 100_000 // max(map(len, lines), default=1))]


def _unquoted(lines: list[str]) -> list[str]:
    return [line.strip().removeprefix('"').removesuffix('"').replace('""', '"') for line in lines]


def _frame_of(rows: list[Row], names: list[str]) -> pl.DataFrame:
    cells = [[cell or None for cell in row[: len(names)]] for row in rows]
    padded = [row + [None] * (len(names) - len(row)) for row in cells]
    return pl.DataFrame(padded, dict.fromkeys(names, pl.String), orient="row")


def _has_points(frame: pl.DataFrame, block: bytes) -> bool:
    """Whether a number had a point, which polars takes for decimals even among commas."""
    in_text = frame.select(pl.col(pl.String).str.count_matches(".", literal=True).sum()).row(0)
    return block.count(b".") > sum(in_text)


def _is_cut_short(ending: bytes, separator: bytes) -> bool:
    """Whether the last line is a row with fewer cells than all those before it."""
    *before, last = ending.rsplit(b"\n", 20)[-20:]
    counts = {line.count(separator) for line in before}
    return len(counts) == 1 and 0 < last.count(separator) < min(counts) and last[:1].isdigit()


def _separator_of(lines: list[str]) -> str:
    """The first separator that most lines have. Commas come late, as they may be decimal."""
    unquoted = re.sub(r'"[^"]*"', "x", "\n".join(line.strip("\r\n") for line in lines))
    lines = [line for line in unquoted.split("\n") if line.strip()]
    lines = [line for line in lines if not line.startswith("#")] or lines
    commas = {line.count(",") for line in lines}
    for separator in "\t;|,":
        has = [separator in line for line in lines]
        # If the header has commas alone, like every row, the others are inside cells.
        is_inside = has[:1] == [False] and len(commas) == 1 and max(commas) > 1
        if 2 * sum(has[len(has) // 3 :]) > len(has[len(has) // 3 :]) and not is_inside:
            return separator
    spaced = sum(bool(re.search(r"\d\s+[-+]?[\d.]+(?:\s|$|[eE])", line)) for line in lines)
    return " " if spaced > len(lines) / 2 else ","
