"""One file or frame, read whole: its parts, and the account of how it was understood."""

import logging
from collections import Counter
from collections.abc import Iterator

import numpy as np
import polars as pl

from plantsense.data.cells import Spellings, plain_numbers, to_numbers, to_states, unread
from plantsense.data.grid import is_regular
from plantsense.data.limits import check_size
from plantsense.data.options import ReadOptions
from plantsense.data.ordering import HOUR, in_order
from plantsense.data.parsing import BROKEN, PLACE, Parser
from plantsense.data.sheets import Sheet
from plantsense.data.table import REPORTED, TIME, About, counted, micros, tags_of
from plantsense.data.vendors import ANALYSIS
from plantsense.errors import PlantsenseError

log = logging.getLogger(__name__)
_SHAPES = {
    "wide": "Wide: a column for each tag",
    "long": "Long: a row for each reading",
    "pairs": "Pairs: a time column for each tag",
}


class Export:
    """A part is a frame of tags that share a clock, in time order."""

    def __init__(self, sheet: Sheet, options: ReadOptions) -> None:
        self.parser = Parser(sheet, options)
        self.layout, self.options = self.parser.layout, options
        self.counts = Counter[str]()
        self.about = About()
        self._empty: list[str] = []
        self.parser.guess_types()

    @property
    def zone(self) -> str | None:
        """The zone asked for, or else that of the first offset, so that times look as written."""
        offset = self.parser.clocks[0].offset if self.parser.clocks else None
        if self.options.timezone or offset is None:
            return self.options.timezone
        if offset and offset % 60 == 0 and -720 <= offset <= 840:
            return f"Etc/GMT{-offset // 60:+d}"
        return "Asia/Kolkata" if offset == 330 else "UTC"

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
            frames = [frame.drop(self._nameless_and_empty(), strict=False) for frame in frames]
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

    def can_stream(self) -> bool:
        """Read the sheet through once, to type its columns and see that its rows ascend evenly."""
        block = self.layout.blocks[0]
        if self.layout.shape != "wide" or block.place or self.options.rows_every:
            return False
        last, rows = None, 0
        for batch in self.batches():
            rows += batch.height
            if block.clock:
                times = micros(batch[TIME])
                if (last is not None and times[0] <= last) or not is_regular(batch):
                    return False
                last = times[-1]
        self.account()
        self.parser.retype()
        self._empty = self._nameless_and_empty()
        return rows > 0

    def batches(self) -> Iterator[pl.DataFrame]:
        """The rows of a wide sheet. The last few wait for the next chunk, which may repeat them."""
        waiting = None
        for (piece,) in self.parser.pieces(limited=False):
            rows = piece.drop(self._empty)
            rows = rows if waiting is None else pl.concat([waiting, rows])
            cut = _settled_rows(rows)
            waiting = rows[cut:]
            if cut:
                yield self.ordered(rows[:cut])
        if waiting is not None and waiting.height:
            yield self.ordered(waiting)

    def ordered(self, part: pl.DataFrame) -> pl.DataFrame:
        if TIME not in part.columns:
            return part
        if REPORTED in part.columns and not self.zone and part[REPORTED].dtype != part[TIME].dtype:
            if part[REPORTED].count():
                raise PlantsenseError("Only some of its times have a zone; give --timezone.")
            part = part.drop(REPORTED)
        return in_order(part, self.zone, self.counts)

    def _nameless_and_empty(self) -> list[str]:
        nameless = [
            tag for column, tag in self.layout.tags.items() if not self.layout.names[column]
        ]
        return [tag for tag in nameless if not self.parser.tallies[tag].filled]

    def _by_place(self, frame: pl.DataFrame) -> Iterator[pl.DataFrame]:
        if PLACE not in frame.columns:
            yield frame
            return
        check_size(0, frame[PLACE].n_unique() * frame.width, "It")
        for (place,), rows in frame.partition_by(PLACE, as_dict=True, include_key=False).items():
            yield rows.rename({tag: f"{place}.{tag}" for tag in tags_of(rows) if place})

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
        if "place" in kept.columns:
            placed = pl.concat_str(
                pl.col("place").cast(pl.String), tag, separator=".", ignore_nulls=True
            )
            several = pl.col("place").drop_nulls().n_unique().over("tag") > 1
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
        tallies = self.parser.tallies.items()
        about.bad = {tag: dict(t.causes) for tag, t in tallies if t.words and not t.is_text}
        about.notes = [*self.parser.sheet.notes, *self._understood(), *self._left_out()]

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
        if any(block.quality for block in layout.blocks) and self.options.quality != "ignore":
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


def _settled_rows(rows: pl.DataFrame) -> int:
    """How many rows come before the last time, or before a last hour that could come twice."""
    if TIME not in rows.columns or rows.is_empty():
        return rows.height
    times = micros(rows[TIME])
    is_night = not 5 * HOUR < times[-1] % (24 * HOUR) < 23 * HOUR
    since = times[-1] - (2 * HOUR if is_night else 0)
    cut = int(np.argmax(times >= since))
    # Rows that do not ascend must not pile up: the check that follows will find them out.
    return cut if times[0] <= times[-1] + HOUR else rows.height
