"""One file or frame, read whole: its parts, and the account of how it was understood."""

import logging
from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl

from plantsense.data.limits import check_size
from plantsense.data.table import REPORTED, TIME, About, tags_of
from plantsense.errors import PlantsenseError
from plantsense.io.cells import Spellings, plain_numbers, to_numbers, to_states, unread
from plantsense.io.options import ReadOptions
from plantsense.io.ordering import in_order, past_midnight
from plantsense.io.parsing import BROKEN, PLACE, Parser
from plantsense.io.places import by_place, place_column
from plantsense.io.sheets import Sheet
from plantsense.io.vendors import ANALYSIS
from plantsense.text import counted

log = logging.getLogger(__name__)
_SHAPES = {
    "wide": "Wide: a column for each tag",
    "long": "Long: a row for each reading",
    "pairs": "Pairs: a time column for each tag",
}


class Export:
    """A part is a frame of tags that share a clock, in time order."""

    def __init__(self, sheet: Sheet, options: ReadOptions, path: Path = Path()) -> None:
        self.path = path
        self.parser = Parser(sheet, options)
        self.layout, self.options = self.parser.layout, options
        self.counts = Counter[str]()
        self.about = About()
        self.parser.guess_types()

    @property
    def zone(self) -> str | None:
        """The zone asked for, or else that of the first offset, so that times look as written."""
        offset = self.parser.clocks[0].offset if self.parser.clocks else None
        if self.options.get("timezone") or offset is None:
            return self.options.get("timezone")
        if offset and offset % 60 == 0 and -720 <= offset <= 840:
            return f"Etc/GMT{-offset // 60:+d}"
        return "Asia/Kolkata" if offset == 330 else "UTC"

    @cached_property
    def parts(self) -> list[pl.DataFrame]:
        pieces = list(self.parser.pieces())
        if self.parser.retype():
            pieces.clear()
            pieces = list(self.parser.pieces())
        frames = [pl.concat(chunks) for chunks in zip(*pieces, strict=True)]
        pieces.clear()
        if not any(frame.height for frame in frames):
            raise PlantsenseError("It has no rows of data.")
        if self.layout.shape == "long":
            parts = list(self._by_tag(frames.pop()))
        else:
            frames = [frame.drop(self.nameless_and_empty(), strict=False) for frame in frames]
            parts = [part for frame in frames for part in self._by_place(frame)]
        if self.parser.has_second_header and any(map(_covers_times_again, parts)):
            raise PlantsenseError(
                "It has several tables for the same times; save each as a file of its own."
            )
        parts = [self.ordered(part) for part in parts if tags_of(part)]
        if not parts:
            raise PlantsenseError("It has no column of values.")
        self.account()
        return parts

    def ordered(self, part: pl.DataFrame) -> pl.DataFrame:
        if TIME not in part.columns:
            return part
        if REPORTED in part.columns and not self.zone and part[REPORTED].dtype != part[TIME].dtype:
            if part[REPORTED].count():
                raise PlantsenseError("Only some of its times have a zone; give --timezone.")
            part = part.drop(REPORTED)
        if self.parser.clocks[0].of_day:
            part = past_midnight(part, self.counts)
        return in_order(part, self.zone, self.counts)

    def nameless_and_empty(self) -> list[str]:
        nameless = [
            tag for column, tag in self.layout.tags.items() if not self.layout.names[column]
        ]
        return [tag for tag in nameless if not self.parser.tallies[tag].filled]

    def _by_place(self, frame: pl.DataFrame) -> list[pl.DataFrame]:
        column = place_column(frame)
        if column is None:
            return [frame]
        self.about.notes.append(f"Gave each {column!r} tags of its own.")
        return by_place(frame, column)

    def _by_tag(self, records: pl.DataFrame) -> Iterator[pl.DataFrame]:
        records = self._with_numbers(self._named(records))
        check_size(0, records["tag"].n_unique(), "It")
        times = [name for name in (TIME, REPORTED) if name in records.columns]
        for (tag,), rows in records.partition_by("tag", as_dict=True).items():
            name, tally = str(tag), self.parser.tallies[str(tag)]
            tally.filled += rows["value"].count()
            self.parser.tallies.note_numbers(name, rows["number"])
            # A record with no value says that the reading has been lost.
            values = to_states(rows["value"]) if tally.is_text else rows["number"].fill_null(np.nan)
            for role, known in (
                ("unit", self.about.units),
                ("description", self.about.descriptions),
            ):
                if role in rows.columns and (said := rows[role].cast(pl.String).drop_nulls()).len():
                    known[name] = said[-1]
            yield pl.DataFrame([*rows[times], values.alias(name)])

    def _named(self, records: pl.DataFrame) -> pl.DataFrame:
        """The records of real tags, each under the name that its column will have."""
        vendor, tag = self.layout.vendor, pl.col("tag").cast(pl.String)
        names = records["tag"].unique().cast(pl.String)
        wrong = names.filter(
            names.str.contains(vendor.not_tags if vendor and vendor.not_tags else "^$")
        )
        kept = records.filter(~tag.is_in([*wrong, ""])) if len(wrong) else records
        self.parser.dropped["no tag"] += records.height - kept.height
        if self.layout.plain[self.layout.blocks[0].keys[0]] in ANALYSIS:
            kept = kept.with_columns(Spellings().unified(kept["tag"].cast(pl.String)))
        for column in reversed(self.layout.blocks[0].places):
            place = pl.col(f"{PLACE}{column}").cast(pl.String).replace("", None)
            placed = pl.concat_str(place, tag, separator=".", ignore_nulls=True)
            several = place.drop_nulls().n_unique().over("tag") > 1
            kept = kept.with_columns(tag=pl.when(several).then(placed).otherwise(tag))
        if names.is_in([TIME, REPORTED]).any():
            kept = kept.with_columns(
                tag.replace({name: f"{name} (2)" for name in (TIME, REPORTED)})
            )
        return kept

    def _with_numbers(self, records: pl.DataFrame) -> pl.DataFrame:
        cells, comma = records["value"], bool(self.parser.commas)
        if cells.dtype != pl.String:
            numbers = cells.cast(pl.Float64)
            return records.with_columns(number=numbers + numbers * 0)
        numbers = records.select(plain_numbers(pl.col("value"), comma)).to_series()
        rows = unread(cells, numbers)
        odd = to_numbers(cells.gather(rows), comma)
        self.parser.tallies.note_odd(
            records["tag"].gather(rows).cast(pl.String), cells.gather(rows), odd
        )
        return records.with_columns(number=numbers.scatter(rows, odd))

    def account(self) -> None:
        """Fill in `about`, once all the rows have been seen."""
        header, about = self.parser.sheet.header, self.about
        for column, tag in self.layout.tags.items() if self.layout.shape != "long" else ():
            for known, row in (
                (about.units, header.units),
                (about.descriptions, header.descriptions),
            ):
                if row[int(column)]:
                    known[tag] = row[int(column)]
        about.units = {tag: unit for tag, unit in about.units.items() if unit.strip("-–[] ")}
        tallies = self.parser.tallies.items()
        about.bad = {tag: dict(t.causes) for tag, t in tallies if t.words and not t.is_text}
        about.notes = [*self.parser.sheet.notes, *self._understood(), *about.notes]
        about.notes += self._left_out()

    def _understood(self) -> Iterator[str]:
        layout, parser = self.layout, self.parser
        yield _SHAPES[layout.shape] + ("; decimal commas." if parser.commas else ".")
        block = layout.blocks[0]
        for clock, what in ((block.clock, "Times"), (block.reported, "Reported times")):
            if clock:
                names = " and ".join(
                    repr(layout.names[c] or f"column_{int(c) + 1}") for c in clock.columns
                )
                yield f"{what} from {names}, {clock.describe()}" + (
                    f", in {self.zone}." if self.zone else "."
                )
        if not block.clock:
            yield "No times: the rows are independent samples."
        if (
            any(block.quality for block in layout.blocks)
            and self.options.get("quality") != "ignore"
        ):
            yield "Quality applied" + (
                f", with codes as in {layout.scheme.name}." if layout.scheme else "."
            )

    def _left_out(self) -> Iterator[str]:
        tallies = [tally for tally in self.parser.tallies.values() if not tally.is_text]
        if skipped := self.parser.sheet.header.skipped:
            yield f"Skipped {counted(skipped, 'line')} above the table."
        if unused := self.layout.unused():
            yield f"Did not use {counted(len(unused), 'column')}: {', '.join(unused[:10])}."
        for reason, count in self.parser.dropped.items():
            if count:
                yield f"Dropped {counted(count, 'row')} with {reason}."
        if count := self.parser.dropped[BROKEN]:
            log.warning(
                "Dropped %s with %s: %r.", counted(count, "row"), BROKEN, self.parser.example
            )
        if count := self.counts["past midnight"]:
            yield f"Moved {counted(count, 'row')} of night shifts to the day after their date."
        if count := self.counts["repeats"]:
            yield f"Dropped {counted(count, 'repeated row')}."
        if count := sum(tally.words for tally in tallies):
            yield f"Took {counted(count, 'cell')} with status text or poor quality as bad."
        if count := sum(tally.limits for tally in tallies):
            yield f"Took {counted(count, 'result')} beyond a detection limit as the limit itself."


def _covers_times_again(part: pl.DataFrame) -> bool:
    if TIME not in part.columns or part[TIME].is_sorted() or part[TIME].is_sorted(descending=True):
        return False
    return part[TIME].n_unique() < 0.7 * part.n_unique()
