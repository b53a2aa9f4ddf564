"""Files and frames in, one clean table out."""

import os
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from datetime import time, timedelta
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
from plantsense.io.columns import converted_to
from plantsense.io.export import Contents, Export
from plantsense.io.merging import merged
from plantsense.io.options import ReadOptions
from plantsense.io.sources import naming_file, open_sheet, sheet_of_frame
from plantsense.io.streaming import batches_of
from plantsense.io.time_formats import settled_order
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
    files: list[Path],
    options: ReadOptions,
    parsed: dict[Path, Export] | None = None,
    every: timedelta | None = None,
) -> Table:
    """`parsed` keeps files between calls with the same options, so that each is read once.

    `every` is the step for a long export that is so sparse that it must go onto a grid at once.
    """
    return _read_all(_open_all(files, options, {} if parsed is None else parsed), options, every)


def _read_all(exports: list[Export], options: ReadOptions, every: timedelta | None = None) -> Table:
    order, contents = _date_order(exports), []
    for export in exports:
        with naming_file(export.path):
            contents.append(export.read(order))
    contents = _in_same_units(_named_by_file(contents))
    parts = [part for each in contents for part in each.parts]
    about = _about([each.about for each in contents])
    return _table(merged(parts, about.notes, every), about, options)


def as_table(data: Source) -> Table:
    """A Table from a Table, a path, a list of paths, or a polars or pandas frame."""
    if isinstance(data, Table) and _is_clean(data):
        return data
    return read(data)


def _read_frame(frame: Any, options: ReadOptions) -> Table:
    parts, about = Export(sheet_of_frame(frame), options).read()
    about.sources = []
    if isinstance(frame, Table):
        units = {} if options.get("ignore_units") else frame.about.units
        about = replace(frame.about, units=units, notes=[*frame.about.notes])
    return _table(merged(parts, about.notes, None), about, options)


def read_batches(*paths: PathLike, **options: Unpack[ReadOptions]) -> Iterator[Table]:
    """What `read` gives: in ascending pieces, for large wide files with evenly sampled rows."""
    files, settings = _files(paths), checked(ReadOptions, options)
    size = sum(path.stat().st_size for path in files if path.is_file())
    exports = _open_all(files, settings, {})
    is_large = size > STREAM_FROM_BYTES and not settings.get("rows_every")
    if is_large and (found := batches_of(exports, _date_order(exports))):
        batches, abouts = found
        about = _about(abouts)
        yield from (Table.of(batch, about) for batch in batches)
    else:
        yield _read_all(exports, settings)


def read_events(source: Any, label: str = "", **options: Unpack[ReadOptions]) -> pl.DataFrame:
    """A list of events, from a file or a frame, as the columns `start`, `end` and `label`.

    With a `label`, every event gets that one, and the list needs none of its own.
    """
    from plantsense.io.events import events_of

    settings = checked(ReadOptions, options)
    if not isinstance(source, str | os.PathLike):
        return events_of(sheet_of_frame(source), settings, label)
    with naming_file(Path(source)):
        return events_of(open_sheet(Path(source), settings), settings, label)


def _files(paths: tuple[Any, ...]) -> list[Path]:
    if len(paths) == 1 and isinstance(paths[0], list | tuple):
        paths = tuple(paths[0])
    if not paths or not all(isinstance(path, str | os.PathLike) for path in paths):
        raise PlantsenseError("Give the path of at least one file to read.")
    return [Path(path) for path in paths]


def _open_all(paths: list[Path], options: ReadOptions, known: dict[Path, Export]) -> list[Export]:
    for path in paths:
        if path not in known:
            with naming_file(path):
                known[path] = Export(open_sheet(path, options), options, path)
    return [known[path] for path in paths]


def _date_order(exports: list[Export]) -> str | None:
    """Files whose dates are ambiguous follow the others, if these agree."""
    return settled_order(each for export in exports for each in export.possible_formats.values())


def _named_by_file(contents: list[Contents]) -> list[Contents]:
    """Files of one "Value" each, over the same period, are of the tags they are named for."""
    parts = [part for each in contents for part in each.parts]
    stems = [each.about.sources[0].stem for each in contents]
    are_lone = all(
        p.height and p.columns[0] == TIME and [*map(plain, p.columns[1:])] == ["value"]
        for p in parts
    )
    if not are_lone or not 1 < len(parts) == len({*stems}):
        return contents
    starts, ends = np.array([micros(part[TIME])[[0, -1]] for part in parts]).T
    if ends.min() - starts.max() < (ends.max() - starts.min()) / 2:
        return contents
    return [_renamed(each, stem) for each, stem in zip(contents, stems, strict=True)]


def _renamed(contents: Contents, tag: str) -> Contents:
    (part,), about = contents
    by_tag: dict[str, Any] = {
        field: dict(zip([tag], getattr(about, field).values(), strict=False))
        for field in ("units", "descriptions", "bad", "beyond_limits")
    }
    return Contents([part.rename({part.columns[1]: tag})], replace(about, **by_tag))


def _in_same_units(contents: list[Contents]) -> list[Contents]:
    """Each tag in the unit that it has in the first file that declares one."""
    units: dict[str, str] = {}
    converted = []
    for parts, about in contents:
        units = about.units | units
        other = {tag: unit for tag, unit in about.units.items() if unit != units[tag]}
        with naming_file(about.sources[0]):
            parts = [
                part.with_columns(
                    converted_to(part[tag], other[tag], units[tag])
                    for tag in other
                    if part.schema.get(tag) == pl.Float64
                )
                for part in parts
            ]
        notes = [f"Converted {tag} from {unit} to {units[tag]}." for tag, unit in other.items()]
        converted.append(Contents(parts, replace(about, notes=about.notes + notes)))
    return converted


def _about(files: list[About]) -> About:
    about = About(sources=[each.sources[0] for each in files])
    for each in files:
        prefix = f"{each.sources[0].name}: " if len(files) > 1 else ""
        about.units = each.units | about.units
        about.descriptions |= each.descriptions
        about.beyond_limits = dict(Counter(about.beyond_limits) + Counter(each.beyond_limits))
        about.is_long |= each.is_long
        about.notes += [prefix + note for note in each.notes]
        for tag, causes in each.bad.items():
            about.bad[tag] = dict(Counter(about.bad.get(tag)) + Counter(causes))
    return about


def _table(frame: pl.DataFrame, about: About, options: ReadOptions) -> Table:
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
    if REPORTED in table.columns and table[REPORTED].dt.time().max() == time.min:
        return False  # These are dates, which the reader moves to the end of their day.
    return TIME not in table.columns or (not table[TIME].null_count() and table[TIME].is_sorted())
