"""One file or frame, taken through the stages."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from plantsense.data.table import REPORTED, TIME, About, micros
from plantsense.errors import PlantsenseError
from plantsense.io.body import find_body
from plantsense.io.columns import CellCounts, Counts, in_unit, new_counts, tag_values
from plantsense.io.dates import zone_at_offset
from plantsense.io.layout import ColumnGroup, find_layout
from plantsense.io.notes import describe_changes, describe_layout
from plantsense.io.options import ReadOptions, is_none
from plantsense.io.ordering import in_order
from plantsense.io.parsing import BodyParser, Rows
from plantsense.io.series import Separation, TagRows, split_long, split_wide
from plantsense.io.sheets import Sheet
from plantsense.io.time_columns import TimeColumns
from plantsense.io.time_formats import TimeFormat, choose_format, possible_formats, settled_order

Formats = dict[TimeColumns, TimeFormat]


class Contents(NamedTuple):
    parts: list[pl.DataFrame]  # each of tags that share their times, in time order
    about: About


@dataclass
class ReadingLog:
    """What is learned about a file while its rows are cleaned."""

    about: About = field(default_factory=About)
    cells: dict[str, CellCounts] = field(default_factory=dict)  # by tag
    rows: Counter[str] = field(default_factory=Counter)  # that were dropped or moved, by cause
    used: list[str] = field(default_factory=list)  # columns that went into the names of tags


class Export:
    """A file whose layout is known. `read` parses it."""

    def __init__(self, sheet: Sheet, options: ReadOptions, path: Path = Path()) -> None:
        self.path, self.options = path, options
        self.body = find_body(sheet, options)
        self.layout = find_layout(self.body, options)
        self.possible_formats = {
            times: possible_formats(times, self.body, options)
            for group in self.layout.groups
            for times in group.times
        }
        self._read: dict[tuple[TimeFormat, ...], Contents] = {}

    def formats(self, order: str | None) -> Formats:
        """`order` is that of other files' dates. It counts if this file leaves its own open."""
        order = settled_order(self.possible_formats.values()) or order
        return {times: choose_format(each, order) for times, each in self.possible_formats.items()}

    def parser(self, formats: Formats) -> BodyParser:
        return BodyParser(self.body, self.layout, formats, self.options)

    def read(self, order: str | None = None) -> Contents:
        formats = self.formats(order)
        if (key := tuple(formats.values())) not in self._read:
            self._read[key] = self._contents(formats)
        return self._read[key]

    def _contents(self, formats: Formats) -> Contents:
        parser, log, parts = self.parser(formats), ReadingLog(), []
        parsed = [Rows.concat([*pieces]) for pieces in zip(*parser.pieces(), strict=True)]
        if not any(rows.frame.height for rows in parsed):
            raise PlantsenseError("It has no rows of data.")
        for group in self.layout.groups:
            for series, counts in self._series(parsed.pop(0), group, log):
                parts.append(self.typed(series, counts, log))
        if parser.repeats_header and any(map(_covers_times_again, parts)):
            raise PlantsenseError(
                "It has several tables for the same times; choose one with --table."
            )
        parts = [part for part in parts if {*part.columns} - {TIME, REPORTED}]
        if not parts:
            raise PlantsenseError("It has no column of values.")
        parts = [self.ordered(part, formats, log) for part in parts]
        return Contents(parts, self.about(formats, parser, log))

    def _series(
        self, rows: Rows, group: ColumnGroup, log: ReadingLog
    ) -> list[tuple[TagRows, Counts]]:
        found: Separation | None
        if group.keys:
            found = split_long(rows, group, self.layout, self.body)
        else:
            (counts,) = new_counts([(rows, group.values)])
            if not (found := self.separated(rows, group, counts)):
                tags = {column: self.layout.tags[column] for column in group.values}
                return [(TagRows(rows, tags, units=group.units), counts)]
        log.about.notes += found.notes
        log.rows["no tag"] += found.nameless
        log.used += found.used
        all_counts = new_counts([(series.rows, [*series.tags]) for series in found.series])
        return [*zip(found.series, all_counts, strict=True)]

    def separated(self, rows: Rows, group: ColumnGroup, counts: Counts) -> Separation | None:
        declined = is_none(self.options.get("tag_column")) or is_none(
            self.options.get("point_column")
        )
        return split_wide(rows, group, self.layout, self.body, counts, search=not declined)

    def typed(self, series: TagRows, counts: Counts, log: ReadingLog) -> pl.DataFrame:
        """The times and tags of a series. Their units and descriptions go into the log."""
        frame, header = series.rows.frame, self.body.header
        columns = [frame[name] for name in (TIME, REPORTED) if name in frame.columns]
        uses_units = not self.options.get("ignore_units")
        for column, tag in series.tags.items():
            cells = counts[column]
            if not (cells.filled or self.body.names[column] or series.is_long):
                continue
            unit = header.units[int(column)] if header.units[int(column)].strip("-–[] ") else ""
            units = frame[series.units[column]] if column in series.units else pl.Series()
            unit = units.drop_nulls()[0] if units.count() else unit
            values = tag_values(series.rows, column, cells, tag, unit if uses_units else None)
            if not cells.is_text:
                if units.count() and uses_units:
                    values = in_unit(values, units, unit)
                values = values.fill_null(np.nan) if series.is_long else values
                unit = unit or next(iter(cells.units), "")
            columns.append(values)
            log.cells[tag] = cells
            if unit and uses_units:
                log.about.units[tag] = unit
            if text := series.description if series.is_long else header.descriptions[int(column)]:
                log.about.descriptions[tag] = text
        return pl.DataFrame(columns)

    def ordered(self, part: pl.DataFrame, formats: Formats, log: ReadingLog) -> pl.DataFrame:
        if TIME not in part.columns:
            return part
        zone = self.zone(formats)
        if REPORTED in part.columns and not zone and part[REPORTED].dtype != part[TIME].dtype:
            if part[REPORTED].count():
                raise PlantsenseError("Only some of its times have a zone; give --timezone.")
            part = part.drop(REPORTED)
        return in_order(part, zone, bool(next(iter(formats)).of_day), log.rows)

    def zone(self, formats: Formats) -> str | None:
        """The zone asked for, or else that of the first offset, so that times look as written."""
        offset = next((each.offset for each in formats.values()), None)
        if self.options.get("timezone") or offset is None:
            return self.options.get("timezone")
        return zone_at_offset(offset)

    def about(self, formats: Formats, parser: BodyParser, log: ReadingLog) -> About:
        """The account of the file, once all its rows have been seen."""
        numeric = {tag: cells for tag, cells in log.cells.items() if not cells.is_text}
        notes = [
            *describe_layout(self.body, self.layout, formats, self.zone(formats), self.options),
            *log.about.notes,
            *describe_changes(self.body, self.layout, log.used, parser, log.rows, numeric),
        ]
        bad = {tag: dict(cells.causes) for tag, cells in numeric.items() if cells.words}
        bad |= {tag: c.outages for tag, c in log.cells.items() if c.is_text and c.outages}
        named = log.about.units, log.about.descriptions
        limits = {tag: cells.limits for tag, cells in numeric.items() if cells.limits}
        return About(*named, [self.path], notes, bad, limits, is_long=self.layout.shape != "wide")


def _covers_times_again(part: pl.DataFrame) -> bool:
    """Whether later rows go over the same period again, with other readings."""
    if TIME not in part.columns or part[TIME].is_sorted() or part[TIME].is_sorted(descending=True):
        return False
    times = micros(part.unique(maintain_order=True)[TIME])
    steps = np.diff(times)
    turns = min(int(np.sum(steps < 0)), int(np.sum(steps > 0)))
    jumps = int(np.sum(np.abs(np.diff(np.argsort(times, kind="stable"))) > 1))
    return len(np.unique(times)) < 0.7 * len(times) or jumps > max(4 * turns, len(times) / 3)
