"""The cells of one sheet as typed rows, with a count of everything that was not a reading."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import chain

import numpy as np
import polars as pl

from plantsense.data.limits import check_size
from plantsense.data.table import REPORTED, TIME
from plantsense.errors import PlantsenseError
from plantsense.io import cells as cell_text
from plantsense.io.cells import (
    Spellings,
    Tallies,
    plain_numbers,
    to_numbers,
    to_states,
    unread,
)
from plantsense.io.clocks import Clock
from plantsense.io.layout import Block, Layout
from plantsense.io.options import ReadOptions
from plantsense.io.quality import condemn
from plantsense.io.sheets import OVERFLOW, Sheet
from plantsense.io.timing import learn

_TOTAL = r"(?i)^\s*(?:(?:grand |sub)?totals?|sum|summe|gesamt|合计|总计)\s*:?\s*$"
_PADDING = " \t\r\n\0\xa0\u3000"
PLACE = "place "  # before the position of its column
BROKEN = "a damaged time or too many cells"


class Parser:
    """Turns the chunks of a sheet into frames, one for each block of its layout."""

    def __init__(self, sheet: Sheet, options: ReadOptions) -> None:
        self.sheet, self.options = sheet, options
        self.layout = layout = Layout(sheet, options)
        self.clocks = [c for block in layout.blocks for c in (block.clock, block.reported) if c]
        learn(self.clocks, sheet, options, layout.vendor)
        self.values = [column for block in layout.blocks for column in block.values]
        if not self.values:
            raise PlantsenseError("It has no column of values.")
        check_size(0, len(self.values), "It")
        sample = sheet.sample.select(self.values)
        self.commas = cell_text.comma_columns(sample, sheet.separator, options.get("decimal"))
        self.text: set[str] = set()
        self.tallies, self.dropped, self.rows = Tallies(), Counter[str](), 0
        self.untidy: set[str] = set()  # columns on which the quick parser would fail
        self.spellings = defaultdict[str, Spellings](Spellings)
        self.example, self.has_second_header = "", False
        self.merged = _merged_columns(layout.blocks[0], sheet.sample)
        self.above: dict[str, str | None] = {}  # their last cells in the chunks so far

    def pieces(self, limited: bool = True) -> Iterator[list[pl.DataFrame]]:
        """One pass over the sheet. Afterwards, `retype` says whether it must be done again."""
        self.tallies, self.dropped, self.rows, self.above = Tallies(), Counter(), 0, {}
        blocks = self.layout.blocks
        check_size(limited and self.sheet.fewest_rows(), len(self.values), "It", estimate=True)
        judged = {column for block in blocks for column in chain(*block.quality.values())}
        comma = len(self.commas) > len(self.values) / 2
        numeric = {c for c in self.values if (c in self.commas) == comma and not blocks[0].keys}
        numeric -= self.text | judged | self.untidy
        # One chunk is typed while the next is being split into cells.
        with ThreadPoolExecutor(1) as worker:
            typing = None
            for chunk in self.sheet.chunks(numeric, comma):
                self.rows += chunk.height
                check_size(limited and self.rows, len(self.values), "It", estimate=True)
                if typing:
                    yield typing.result()
                    numeric -= self.untidy
                typing = worker.submit(self.read_blocks, chunk)
            if typing:
                yield typing.result()
        if self.dropped[BROKEN] > max(2, self.rows / 100):
            raise PlantsenseError(
                f"{self.dropped[BROKEN]:,} rows have {BROKEN}, such as that of {self.example!r}."
            )

    def guess_types(self) -> None:
        """Type the columns by the sample, which nearly always saves a second pass."""
        texts = [cells for cells in self.sheet.sample[self.values] if cells.dtype == pl.String]
        cells = pl.concat([pl.Series(dtype=pl.String), *texts])
        if cells.cast(pl.Float64, strict=False).null_count() > cells.null_count():
            self.read_blocks(self.sheet.sample)
            self.retype()

    def retype(self) -> bool:
        """Type the columns by the cells seen, and say whether that changed any."""
        if self.layout.shape == "long":
            return False
        text = {c for c in self.values if self.tallies[self.layout.tags[c]].is_text}
        changed, self.text = text != self.text, text
        return changed

    def _refuse_new_header(self, chunk: pl.DataFrame) -> None:
        """Exports pasted end to end may not list their tags in the same order."""
        written = self.sheet.header.written
        named = ((chunk[str(position)], name) for position, name in enumerate(written) if name)
        again = next((cells == name for cells, name in named if cells.dtype == pl.String), None)
        if again is None or not again.any():
            return
        for row in chunk.filter(again).unique().head(20).rows():
            self.has_second_header = True
            names = [cell.strip() if isinstance(cell, str) else "" for cell in row[: len(written)]]
            if names != written and sum(map(bool, names)) > 1:
                raise PlantsenseError(
                    "A second header further down names other columns; "
                    "save each table as a file of its own and give them together."
                )

    def read_blocks(self, chunk: pl.DataFrame) -> list[pl.DataFrame]:
        self._refuse_new_header(chunk)
        for column, (lead, beside) in self.merged.items():
            chunk = chunk.with_columns(self._filled_down(chunk, column, lead, beside))
        return [self._read(block, chunk) for block in self.layout.blocks]

    def _filled_down(self, chunk: pl.DataFrame, column: str, lead: str, beside: str) -> pl.Series:
        """Rows that have nothing in `lead` but go on `beside` it take the cell above."""
        said = _has_text(chunk[lead])
        latest = pl.when(said).then(pl.col(column).fill_null("")).forward_fill()
        cells = chunk.select(
            latest.fill_null(pl.lit(self.above.get(column), pl.String))
        ).to_series()
        self.above[column] = cells[-1] if len(cells) else self.above.get(column)
        goes_on = ~_has_text(chunk[column]) & _has_text(chunk[beside])
        return cells.zip_with(goes_on, chunk[column])

    def _read(self, block: Block, chunk: pl.DataFrame) -> pl.DataFrame:
        times = [block.clock.read(chunk).alias(TIME)] if block.clock else []
        keep = self._rows_kept(block, chunk, times[0] if times else None)
        if block.clock and block.reported:
            times.append(_reported(block.clock, block.reported, chunk, times[0]).alias(REPORTED))
        if not keep.all():
            chunk, times = chunk.filter(keep), [each.filter(keep) for each in times]
        columns = {column: chunk[column] for column in block.values}
        if block.keys:
            columns = {block.values[0]: _first_filled(chunk, block.values)}
        if self.options.get("quality") != "ignore":
            for codes, judged in block.quality.items():
                name, scheme = self.layout.names[codes], self.layout.scheme
                columns |= {c: condemn(columns[c], chunk[codes], name, scheme) for c in judged}
        if block.keys:
            return _records(block, chunk, times, columns[block.values[0]])
        typed = self._typed(columns)
        return pl.DataFrame([*times, *(typed[c].alias(self.layout.tags[c]) for c in columns)])

    def _rows_kept(self, block: Block, chunk: pl.DataFrame, times: pl.Series | None) -> pl.Series:
        keep = times.is_not_null() if times is not None else self._samples(chunk)
        broken = pl.repeat(False, chunk.height, eager=True)
        if OVERFLOW in chunk.columns and chunk[OVERFLOW].count():
            broken = keep & chunk[OVERFLOW].str.contains(r"\S").fill_null(False)
        if keep.all() and not broken.any():
            return keep
        first = chunk[block.clock.column if block.clock else "0"].to_physical().cast(pl.String)
        own = chunk.select(*block.values, first.alias("first"))
        filled = own.select(
            pl.any_horizontal(pl.all().cast(pl.String).str.contains(r"\S"))
        ).to_series()
        filled = filled.fill_null(False)
        if block.clock:
            broken |= ~keep & first.str.contains(r"^\s*\d+[-/.]\w+[-/.]\d").fill_null(False)
        self.example = self.example or next(iter(first.filter(broken)), "")
        self.dropped[BROKEN] += int(broken.sum())
        reason = "no time" if block.clock else "no sample"
        self.dropped[f"{reason} (notes, totals or repeated headers)"] += int(
            (~keep & ~broken & filled).sum()
        )
        return keep & ~broken

    def _samples(self, chunk: pl.DataFrame) -> pl.Series:
        """Which rows of a table without times are samples."""
        if self.sheet.typed:
            return pl.repeat(True, chunk.height, eager=True)
        cells = chunk.select(pl.col(self.sheet.columns).cast(pl.String).str.strip_chars())
        filled = cells.select(pl.sum_horizontal(pl.all().str.len_bytes() > 0)).to_series()
        first, names = cells[:, 0], self.sheet.header.written
        is_note = (filled == 1) & (cells.width > 2) & to_numbers(first).is_nan()
        stray = is_note | first.str.contains(_TOTAL) | (first == (names[0] if names else "\0"))
        return (filled > 0) & ~stray.fill_null(False)

    def _typed(self, columns: dict[str, pl.Series]) -> dict[str, pl.Series]:
        tags = self.layout.tags
        for column, cells in columns.items():
            self.tallies[tags[column]].filled += len(cells) - cells.null_count()
        texts = {column: cells for column, cells in columns.items() if cells.dtype == pl.String}
        typed = _finite([cells for column, cells in columns.items() if column not in texts])
        for comma in (False, True):
            alike = {c: cells for c, cells in texts.items() if (c in self.commas) == comma}
            typed |= self._numbers(pl.DataFrame([*alike.values()]), comma) if alike else {}
        for column in self.text & {*columns}:
            typed[column] = self.spellings[column].unified(
                to_states(columns[column].cast(pl.String))
            )
        return typed

    def _numbers(self, cells: pl.DataFrame, comma: bool) -> dict[str, pl.Series]:
        """Columns of text as numbers. The few odd cells of all of them are read together."""
        numbers = cells.select(plain_numbers(pl.all(), comma))
        stacked_cells, stacked = pl.concat(cells.get_columns()), pl.concat(numbers.get_columns())
        rows = unread(stacked_cells, stacked)
        if not len(rows):
            return numbers.to_dict()
        odd, owners = stacked_cells.gather(rows), rows // cells.height
        odd_numbers = to_numbers(odd, comma)
        tags = pl.Series([self.layout.tags[column] for column in cells.columns])
        self.tallies.note_odd(tags.gather(owners), odd, odd_numbers)
        stacked.scatter(rows, odd_numbers)
        typed = {
            c: stacked.slice(n * cells.height, cells.height) for n, c in enumerate(cells.columns)
        }
        for owner in owners.unique():
            column = cells.columns[owner]
            self.tallies.note_numbers(self.layout.tags[column], typed[column])
            self.untidy.add(column)
        return typed


def _has_text(cells: pl.Series) -> pl.Series:
    return cells.cast(pl.String).str.contains(r"\S").fill_null(False)


def _merged_columns(block: Block, sample: pl.DataFrame) -> dict[str, tuple[str, str]]:
    """The columns in which a date, tag or place is written once for several rows.

    Each comes with the column that starts such a group, and one that all its rows fill.
    """
    clock, merged = block.clock, {}
    if clock and block.keys:
        rows = sample.filter(_has_text(sample[block.values[0]]))
        for column in (*clock.columns, *block.keys[:1], *block.places):
            said = _has_text(rows[column])
            if said.any() and said[0] and said.sum() < 0.7 * len(said):
                merged[column] = (column, block.values[0])
        if block.reported and clock.column in merged:
            of_reports = dict.fromkeys(block.reported.columns, merged[clock.column])
            merged = of_reports | merged
    if clock and clock.of_day and clock.column not in merged:
        merged[clock.column] = (clock.column, clock.of_day)
    return {column: how for column, how in merged.items() if sample[column].dtype == pl.String}


def _finite(columns: list[pl.Series]) -> dict[str, pl.Series]:
    """Numbers as floats, with infinity as a bad reading."""
    floats = {c.name: c if c.dtype == pl.Float64 else c.cast(pl.Float64) for c in columns}
    for name, numbers in floats.items():
        if not math.isfinite(numbers.sum()):
            floats[name] = numbers.set(numbers.is_infinite().fill_null(False), np.nan)
    return floats


def _first_filled(chunk: pl.DataFrame, columns: list[str]) -> pl.Series:
    if len(columns) == 1:
        return chunk[columns[0]]
    cells = [pl.col(column).cast(pl.String) for column in columns]
    filled = [pl.when(~each.str.contains(r"(?i)^\s*(?:null)?\s*$")).then(each) for each in cells]
    return chunk.select(pl.coalesce(*filled, cells[0])).to_series()


def _records(
    block: Block, chunk: pl.DataFrame, times: list[pl.Series], values: pl.Series
) -> pl.DataFrame:
    """The rows of a long block. Its values are typed later, tag by tag."""
    keys = [pl.col(key).cast(pl.String).str.strip_chars(_PADDING) for key in block.keys]
    labels = {"unit": block.unit, "description": block.description}
    labels |= {f"{PLACE}{column}": column for column in block.places}
    texts = chunk.select(
        tag=pl.concat_str(keys, separator=".", ignore_nulls=True),
        **{role: pl.col(c).cast(pl.String).str.strip_chars() for role, c in labels.items() if c},
    )
    return texts.cast(pl.Categorical).with_columns(*times, values.alias("value"))


def _reported(sampling: Clock, clock: Clock, chunk: pl.DataFrame, sampled: pl.Series) -> pl.Series:
    """When results were known. In doubt this is the later time, so that nothing looks ahead."""
    times = clock.read(chunk)
    if clock.column == sampling.column:
        times = times.dt.offset_by("1d").zip_with((times < sampled).fill_null(False), times)
        return times.set(chunk[clock.of_day or ""].is_null(), None)
    has_hours = times.dt.time().to_physical().max()
    return times if has_hours else times.dt.offset_by("23h59m59s")
