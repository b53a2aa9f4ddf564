"""Files and frames in, one clean table out."""

import csv
import os
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from plantsense.data.clocks import AmbiguousDates
from plantsense.data.durations import MICROSECOND, parse_duration
from plantsense.data.export import Export
from plantsense.data.frames import from_pandas, typed_sheet
from plantsense.data.limits import check_size
from plantsense.data.merging import merged
from plantsense.data.options import ReadOptions
from plantsense.data.periods import parse_time
from plantsense.data.sheets import Sheet
from plantsense.data.table import (
    REPORTED,
    TIME,
    About,
    Table,
    micros,
    stamps,
)
from plantsense.data.text import TextSheet
from plantsense.data.vendors import plain
from plantsense.errors import PlantsenseError
from plantsense.files import PathLike

STREAM_FROM_BYTES = 64_000_000


def read(
    *paths: PathLike,
    timezone: str | None = None,
    day_first: bool | None = None,
    encoding: str | None = None,
    sheet: str | int | None = None,
    time: str | None = None,
    quality: str | None = None,
    decimal: str | None = None,
    rows_every: str | timedelta | None = None,
    rows_from: str | datetime | None = None,
) -> Table:
    """Read exports or lab sheets (text, workbook or Parquet; wide, long or pairs) as one table.

    The options settle what a file cannot; an error says when one is needed.

    timezone: the zone of times that give none, such as "Europe/Berlin".
    day_first: whether 03/04/2024 is in April.
    encoding: of a text file, such as "cp1251".
    sheet: of a workbook, by name or by number from 1.
    time: the column of times, two joined as "Date+Hour", or "none" for independent samples.
    quality: a vendor's scheme of codes such as "opc", the good codes as "0,192", or "ignore".
    decimal: "." or ",".
    rows_every: the time between the rows of a table that has no times.
    rows_from: the time of its first row; by default the start of the year 2000.
    """
    options = ReadOptions(
        timezone, day_first, encoding, sheet, time, quality, decimal, rows_every, rows_from
    )
    if len(paths) == 1 and isinstance(paths[0], list | tuple):
        paths = tuple(paths[0])
    if not paths or not all(isinstance(path, str | os.PathLike) for path in paths):
        raise PlantsenseError("Give the path of at least one file to read.")
    files = [Path(path) for path in paths]
    parts, about = [], About(sources=files)
    for path, export in zip(files, _open_all(files, options), strict=True):
        with blaming(path):
            parts += export.parts()
        _add(about, export.about, f"{path.name}: " if len(files) > 1 else "")
    return _table(_named_by_file(parts, files), about, options)


def as_table(data: Any) -> Table:
    """A Table from a Table, a path, a list of paths, or a polars or pandas frame."""
    if isinstance(data, Table) and _is_clean(data):
        return data
    if isinstance(data, str | os.PathLike | list | tuple):
        return read(data)  # type: ignore[arg-type]
    export = Export(sheet_of_frame(data), ReadOptions())
    parts = export.parts()
    return _table(parts, data.about if isinstance(data, Table) else export.about, ReadOptions())


def read_batches(*paths: PathLike, **options: Any) -> Iterator[Table]:
    """What `read` gives, in ascending pieces if it is one large wide file in time order."""
    path = Path(paths[0]) if len(paths) == 1 else Path()
    if path.is_file() and path.stat().st_size > STREAM_FROM_BYTES:
        with blaming(path):
            export = Export(open_sheet(path, ReadOptions(**options)), ReadOptions(**options))
            if export.can_stream():
                about = replace(export.about, sources=[path])
                yield from (Table.of(batch, about) for batch in export.batches())
                return
    yield read(*paths, **options)


def read_events(source: Any, **options: Any) -> pl.DataFrame:
    """A list of events, from a file or a frame, as the columns `start`, `end` and `label`."""
    from plantsense.data.events import events_of

    settings = ReadOptions(**options)
    if not isinstance(source, str | os.PathLike):
        return events_of(sheet_of_frame(source), settings)
    with blaming(Path(source)):
        return events_of(open_sheet(Path(source), settings), settings)


def open_sheet(path: Path, options: ReadOptions) -> Sheet:
    """A file's first bytes say what it is, which its suffix often does not."""
    if not path.is_file():
        raise PlantsenseError(
            "It is not an ordinary file." if path.exists() else "There is no such file."
        )
    with path.open("rb") as file:
        magic = file.read(4)
    if magic == b"PAR1":
        return typed_sheet(pl.scan_parquet(path, glob=False))
    if magic in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"):
        from plantsense.data.workbook import open_workbook

        return open_workbook(path, options.sheet)
    return TextSheet(path, options.encoding)


def sheet_of_frame(frame: Any) -> Sheet:
    if isinstance(frame, pl.LazyFrame | pl.DataFrame):
        return typed_sheet(frame)
    if type(frame).__module__.startswith("pandas") and hasattr(frame, "index"):
        return typed_sheet(from_pandas(frame if frame.ndim == 2 else frame.to_frame()))
    raise PlantsenseError(
        f"Give a path, or a polars or pandas DataFrame, not {type(frame).__name__}."
    )


@contextmanager
def blaming(path: Path) -> Iterator[None]:
    """Whatever is wrong with a file, say it in one sentence that names the file."""
    try:
        yield
    except PlantsenseError as fault:
        cause = str(fault)
        raise type(fault)(f"Cannot read {path}: {cause[0].lower()}{cause[1:]}") from None
    except UnicodeError as fault:
        name = getattr(fault, "encoding", "that encoding")
        raise PlantsenseError(f"Cannot read {path} as {name}; give its --encoding.") from fault
    except (OSError, csv.Error, zlib.error, pl.exceptions.PolarsError) as fault:
        cause = getattr(fault, "strerror", None) or str(fault).partition("\n")[0]
        raise PlantsenseError(f"Cannot read {path}: {cause.rstrip('.')}.") from fault


def _open_all(paths: list[Path], options: ReadOptions) -> list[Export]:
    """Open each file. Those whose dates are ambiguous follow the others, if these agree."""

    def opened(path: Path, options: ReadOptions) -> Export:
        with blaming(path):
            return Export(open_sheet(path, options), options)

    exports = {}
    for path in paths:
        try:
            exports[path] = opened(path, options)
        except AmbiguousDates:
            if len(paths) == 1:
                raise
    orders = {c.order for export in exports.values() for c in export.parser.clocks if c.rival}
    if len(orders) == 1:
        options = replace(options, day_first="dmy" in orders)
    return [exports.get(path) or opened(path, options) for path in paths]


def _named_by_file(parts: list[pl.DataFrame], files: list[Path]) -> list[pl.DataFrame]:
    """Files of one "Value" each, over the same period, are of the tags they are named for."""
    lone = all(
        p.width == 2 and p.columns[0] == TIME and plain(p.columns[1]) == "value" for p in parts
    )
    if not lone or not 1 < len(parts) == len({path.stem for path in files}):
        return parts
    spans = [micros(part[TIME])[[0, -1]] for part in parts if part.height]
    starts, ends = np.array(spans).T
    if ends.min() - starts.max() < (ends.max() - starts.min()) / 2:
        return parts
    return [
        part.rename({part.columns[1]: path.stem}) for part, path in zip(parts, files, strict=True)
    ]


def _add(about: About, more: About, prefix: str) -> None:
    about.units |= more.units
    about.descriptions |= more.descriptions
    about.notes += [prefix + note for note in more.notes]
    for tag, causes in more.bad.items():
        about.bad[tag] = dict(Counter(about.bad.get(tag)) + Counter(causes))


def _table(parts: list[pl.DataFrame], about: About, options: ReadOptions) -> Table:
    frame = merged(parts, about.notes)
    check_size(frame.height, frame.width - 1, "The table")
    if options.rows_every is not None and TIME not in frame.columns:
        step = parse_duration(options.rows_every) // MICROSECOND
        if not 0 < step * frame.height < 10**17:
            raise PlantsenseError(f"The rows cannot be {options.rows_every} apart.")
        first = parse_time(options.rows_from or "2000-01-01", options.timezone)
        times = stamps(first + step * np.arange(frame.height), options.timezone)
        frame = pl.DataFrame([times, *frame])
        about.notes.append(f"Gave the rows times {options.rows_every} apart.")
    return Table.of(frame, about)


def _is_clean(table: Table) -> bool:
    """A polars operation can hand back a Table that no longer keeps its promises."""
    for name, kind in table.schema.items():
        is_time = isinstance(kind, pl.Datetime) and kind.time_unit == "us"
        if not (is_time if name in (TIME, REPORTED) else kind in (pl.Float64, pl.String)):
            return False
    return TIME not in table.columns or (not table[TIME].null_count() and table[TIME].is_sorted())
