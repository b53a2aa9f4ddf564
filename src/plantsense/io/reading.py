"""Files and frames in, one clean table out."""

import os
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Unpack

import numpy as np
import polars as pl

from plantsense.data.limits import check_size
from plantsense.data.names import plain
from plantsense.data.table import FIRST_ROW, REPORTED, TIME, About, Source, Table, micros, stamps
from plantsense.durations import MICROSECOND, parse_duration
from plantsense.errors import PlantsenseError
from plantsense.files import PathLike
from plantsense.io.clocks import AmbiguousDates
from plantsense.io.export import Export
from plantsense.io.merging import merged
from plantsense.io.options import ReadOptions
from plantsense.io.sources import blaming, open_sheet, sheet_of_frame
from plantsense.io.streaming import Batches
from plantsense.options import checked
from plantsense.options.declaration import describe
from plantsense.times import parse_time

STREAM_FROM_BYTES = 64_000_000
_PATHS = (str, os.PathLike, list, tuple)


def read(*paths: Source, **options: Unpack[ReadOptions]) -> Table:
    """Read exports or lab sheets (text, workbook or Parquet; wide, long or pairs) as one table.

    The options settle what a file cannot; an error says when one is needed. A pandas or polars
    frame may stand in place of the paths, to be read with these options.

    Example:
        >>> plant = read("january.csv", "february.csv", timezone="Europe/Berlin")
    """
    options = checked(ReadOptions, options)
    if len(paths) == 1 and not isinstance(paths[0], _PATHS):
        return _read_frame(paths[0], options)
    return read_files(_files(paths), options)


read.__doc__ = f"{read.__doc__}{describe(ReadOptions)}"


def read_files(
    files: list[Path], options: ReadOptions, parsed: dict[Path, Export] | None = None
) -> Table:
    """`parsed` keeps files between calls with the same options, so that each is read once."""
    exports, parts = _open_all(files, options, {} if parsed is None else parsed), []
    for export in exports:
        with blaming(export.path):
            parts += export.parts
    return _table(_named_by_file(parts, files), _about(exports), options)


def as_table(data: Source) -> Table:
    """A Table from a Table, a path, a list of paths, or a polars or pandas frame."""
    if isinstance(data, Table) and _is_clean(data):
        return data
    return read(data)


def _read_frame(frame: Any, options: ReadOptions) -> Table:
    export = Export(sheet_of_frame(frame), options)
    return _table(export.parts, frame.about if isinstance(frame, Table) else export.about, options)


def read_batches(*paths: PathLike, **options: Unpack[ReadOptions]) -> Iterator[Table]:
    """What `read` gives: in ascending pieces, for large wide files with evenly sampled rows."""
    files, settings = _files(paths), checked(ReadOptions, options)
    size = sum(path.stat().st_size for path in files if path.is_file())
    if size > STREAM_FROM_BYTES and not settings.get("rows_every"):
        exports = _open_all(files, settings, {})
        batches = Batches(exports)
        if batches.equal_the_whole():
            about = _about(exports)
            yield from (Table.of(batch, about) for batch in batches)
            return
    yield read_files(files, settings)


def read_events(source: Any, **options: Unpack[ReadOptions]) -> pl.DataFrame:
    """A list of events, from a file or a frame, as the columns `start`, `end` and `label`."""
    from plantsense.io.events import events_of

    settings = checked(ReadOptions, options)
    if not isinstance(source, str | os.PathLike):
        return events_of(sheet_of_frame(source), settings)
    with blaming(Path(source)):
        return events_of(open_sheet(Path(source), settings), settings)


def _files(paths: tuple[Any, ...]) -> list[Path]:
    if len(paths) == 1 and isinstance(paths[0], list | tuple):
        paths = tuple(paths[0])
    if not paths or not all(isinstance(path, str | os.PathLike) for path in paths):
        raise PlantsenseError("Give the path of at least one file to read.")
    return [Path(path) for path in paths]


def _open_all(paths: list[Path], options: ReadOptions, known: dict[Path, Export]) -> list[Export]:
    """Open each file. Those whose dates are ambiguous follow the others, if these agree."""

    def opened(path: Path, options: ReadOptions) -> Export:
        with blaming(path):
            return Export(open_sheet(path, options), options, path)

    for path in paths:
        try:
            known[path] = known.get(path) or opened(path, options)
        except AmbiguousDates:
            if len(paths) == 1:
                raise
    clocks = [clock for path in paths if path in known for clock in known[path].parser.clocks]
    orders = {clock.order for clock in clocks if clock.rival}
    if len(orders) == 1:
        options = options | {"day_first": "dmy" in orders}
    return [known.get(path) or opened(path, options) for path in paths]


def _named_by_file(parts: list[pl.DataFrame], files: list[Path]) -> list[pl.DataFrame]:
    """Files of one "Value" each, over the same period, are of the tags they are named for."""
    lone = all(
        p.height and p.columns[0] == TIME and [*map(plain, p.columns[1:])] == ["value"]
        for p in parts
    )
    if not lone or not 1 < len(parts) == len({path.stem for path in files}):
        return parts
    spans = [micros(part[TIME])[[0, -1]] for part in parts]
    starts, ends = np.array(spans).T
    if ends.min() - starts.max() < (ends.max() - starts.min()) / 2:
        return parts
    return [
        part.rename({part.columns[1]: path.stem}) for part, path in zip(parts, files, strict=True)
    ]


def _about(exports: list[Export]) -> About:
    about = About(sources=[export.path for export in exports])
    for export in exports:
        prefix = f"{export.path.name}: " if len(exports) > 1 else ""
        about.units |= export.about.units
        about.descriptions |= export.about.descriptions
        about.notes += [prefix + note for note in export.about.notes]
        for tag, causes in export.about.bad.items():
            about.bad[tag] = dict(Counter(about.bad.get(tag)) + Counter(causes))
    return about


def _table(parts: list[pl.DataFrame], about: About, options: ReadOptions) -> Table:
    frame = merged(parts, about.notes)
    check_size(frame.height, frame.width - 1, "The table")
    every = options.get("rows_every")
    if every is not None and TIME not in frame.columns:
        step = parse_duration(every) // MICROSECOND
        if not 0 < step * frame.height < 10**17:
            raise PlantsenseError(f"The rows cannot be {every} apart.")
        first = parse_time(options.get("rows_from") or FIRST_ROW, options.get("timezone"))
        times = stamps(first + step * np.arange(frame.height), options.get("timezone"))
        frame = pl.DataFrame([times, *frame])
        about.default_times = not options.get("rows_from")
        about.notes.append(f"Gave the rows times {every} apart.")
    return Table.of(frame, about)


def _is_clean(table: Table) -> bool:
    """A polars operation can hand back a Table that no longer keeps its promises."""
    for name, kind in table.schema.items():
        is_time = isinstance(kind, pl.Datetime) and kind.time_unit == "us"
        if not (is_time if name in (TIME, REPORTED) else kind in (pl.Float64, pl.String)):
            return False
    return TIME not in table.columns or (not table[TIME].null_count() and table[TIME].is_sorted())
