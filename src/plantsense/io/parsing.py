"""The one pass over the body: chunks of cells as times and numbers."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import accumulate, chain

import numpy as np
import polars as pl

from plantsense.data.limits import check_size
from plantsense.data.table import REPORTED, TIME
from plantsense.errors import PlantsenseError
from plantsense.io.body import Body
from plantsense.io.cells import has_text, plain_numbers, to_numbers, unread_rows
from plantsense.io.dates import is_date
from plantsense.io.header import is_other_header
from plantsense.io.layout import ColumnGroup, Layout
from plantsense.io.options import ReadOptions
from plantsense.io.quality import apply_quality
from plantsense.io.reported import reported_that_day, reported_times
from plantsense.io.sheets import OVERFLOW, rows_of
from plantsense.io.time_columns import TimeColumns
from plantsense.io.time_formats import TimeFormat

_TOTAL = r"(?i)^\s*(?:(?:grand |sub)?totals?|sum|summe|gesamt|合计|总计)\s*:?\s*$"
_NO_UNIT = ["", "-", "–", "none", "None", "N/A", "n/a", "NA"]
_PADDING = " \t\r\n\0\xa0\u3000"
_NO_TEXTS = pl.DataFrame(
    schema={"column": pl.String, "row": pl.UInt32, "cell": pl.String, "number": pl.Float64}
)
DAMAGED = "a damaged time or too many cells"


@dataclass(frozen=True)
class Rows:
    """The parsed rows of one group of columns.

    `frame` has the times, the labels, and each column of values as numbers, with NaN for a word.
    `texts` keeps each cell that was not a plain number: its column, row, cell and number. So a
    column can still become text, or change its unit, once all of it has been seen.
    """

    frame: pl.DataFrame
    texts: pl.DataFrame

    @classmethod
    def concat(cls, pieces: list["Rows"]) -> "Rows":
        starts = accumulate((piece.frame.height for piece in pieces), initial=0)
        texts = [
            piece.texts.with_columns(piece.texts["row"] + start)
            for piece, start in zip(pieces, starts, strict=False)
            if piece.texts.height
        ]
        return cls(pl.concat(piece.frame for piece in pieces), pl.concat(texts or [_NO_TEXTS]))


class BodyParser:
    """Serves for one pass. Afterwards, `dropped` counts the rows that were no data, by cause."""

    def __init__(
        self,
        body: Body,
        layout: Layout,
        formats: Mapping[TimeColumns, TimeFormat],
        options: ReadOptions,
    ) -> None:
        self._body, self._layout, self._formats = body, layout, formats
        self._uses_quality, self._zone = options.get("quality") != "ignore", options.get("timezone")
        self.dropped = Counter[str]()
        self.damaged_example, self.repeats_header = "", False
        self._merged = _merged_columns(layout.groups[0], body.sample)
        self._above: dict[str, str | None] = {}  # their last cells in the chunks so far
        self._has_words, self._keeps_spelling = _columns_with_words(body.sample, layout)

    def pieces(self, limited: bool = True) -> Iterator[list[Rows]]:
        """For each chunk, the rows of each group. If `limited`, all must fit in memory."""
        layout, rows, width = self._layout, 0, len(self._layout.tags)
        check_size(limited and self._body.sheet.fewest_rows(), width, "It", estimate=True)
        judged = {column for group in layout.groups for column in chain(*group.quality.values())}
        comma = len(layout.commas) > width / 2
        numeric = {column for column in layout.tags if (column in layout.commas) == comma}
        numeric -= {*layout.tags} if layout.shape == "long" else judged | self._has_words
        # One chunk is parsed while the next is being split into cells.
        with ThreadPoolExecutor(1) as worker:
            parsing = None
            for chunk in self._body.chunks(numeric, comma):
                rows += chunk.height
                check_size(limited and rows, width, "It", estimate=True)
                if parsing:
                    yield parsing.result()
                    numeric -= self._has_words
                parsing = worker.submit(self._parse, chunk)
            if parsing:
                yield parsing.result()
        if self.dropped[DAMAGED] > max(2, rows / 100):
            raise PlantsenseError(
                f"{self.dropped[DAMAGED]:,} rows have {DAMAGED}, "
                f"such as that of {self.damaged_example!r}."
            )

    def _parse(self, chunk: pl.DataFrame) -> list[Rows]:
        for column, (lead, beside) in self._merged.items():
            chunk = chunk.with_columns(self._filled_down(chunk, column, lead, beside))
        return [self._parse_group(group, chunk) for group in self._layout.groups]

    def _filled_down(self, chunk: pl.DataFrame, column: str, lead: str, beside: str) -> pl.Series:
        """Rows that have nothing in `lead` but go on `beside` it take the cell above."""
        latest = pl.when(has_text(chunk[lead])).then(pl.col(column).fill_null("")).forward_fill()
        above = pl.lit(self._above.get(column), pl.String)
        cells = chunk.select(latest.fill_null(above)).to_series()
        self._above[column] = cells[-1] if len(cells) else self._above.get(column)
        return cells.zip_with(~has_text(chunk[column]) & has_text(chunk[beside]), chunk[column])

    def _parse_group(self, group: ColumnGroup, chunk: pl.DataFrame) -> Rows:
        times = [self._formats[group.time].read(chunk).alias(TIME)] if group.time else []
        keep = self._rows_kept(group, chunk, times[0] if times else None)
        if not keep.all():
            chunk, times = chunk.filter(keep), [each.filter(keep) for each in times]
        if group.time and group.reported:
            times.append(self._reported(group, group.reported, chunk, times[0]).alias(REPORTED))
        cells = {column: chunk[column] for column in group.values}
        if group.keys:
            cells = {group.values[0]: _first_filled(chunk, group.values)}
        for codes, judged in group.quality.items() if self._uses_quality else ():
            name, scheme = self._body.names[codes], self._layout.scheme
            cells |= {c: apply_quality(cells[c], chunk[codes], name, scheme) for c in judged}
        numbers, texts = self._numbers(cells)
        labels = [_label(chunk[c], c in group.units.values()) for c in group.labels]
        return Rows(pl.DataFrame([*times, *labels, *(numbers[c].alias(c) for c in cells)]), texts)

    def _reported(
        self, group: ColumnGroup, report: TimeColumns, chunk: pl.DataFrame, sampled: pl.Series
    ) -> pl.Series:
        form = self._formats[report]
        if group.time and report.column == group.time.column:
            return reported_that_day(form, chunk, sampled)
        is_workbook = self._body.sheet.is_workbook
        return reported_times(
            form, chunk, sampled, keys=group.keys, zone=self._zone, is_workbook=is_workbook
        )

    def _rows_kept(
        self, group: ColumnGroup, chunk: pl.DataFrame, times: pl.Series | None
    ) -> pl.Series:
        keep = times.is_not_null() if times is not None else self._are_samples(chunk)
        damaged = keep & (has_text(chunk[OVERFLOW]) if OVERFLOW in chunk.columns else False)
        if keep.all() and not damaged.any():
            return keep
        if group is self._layout.groups[0] and self._body.sheet.names is None:
            self._check_headers(chunk, ~keep)
        first = chunk[group.time.column if group.time else "0"].to_physical().cast(pl.String)
        if group.time:
            damaged |= ~keep & first.str.contains(r"^\s*\d+[-/.]\w+[-/.]\d").fill_null(False)
        self.damaged_example = self.damaged_example or next(iter(first.filter(damaged)), "")
        self.dropped[DAMAGED] += int(damaged.sum())
        others = chunk.select(*group.values, first.alias("first")).filter(~keep & ~damaged)
        filled = others.select(pl.any_horizontal(pl.all().cast(pl.String).str.contains(r"\S")))
        cause = f"no {'time' if group.time else 'sample'} (notes, totals or repeated headers)"
        self.dropped[cause] += int(filled.to_series().sum())
        return keep & ~damaged

    def _check_headers(self, chunk: pl.DataFrame, dropped: pl.Series) -> None:
        """Exports pasted end to end may not list the same tags in the same order and units."""
        header, cells = self._body.header, chunk.select(*self._body.names)
        is_new = cells.filter(dropped).select(pl.struct(pl.all()).is_first_distinct()).to_series()
        for at in dropped.arg_true().filter(is_new).head(100):
            rows = rows_of(cells.slice(max(at - 1, 0), 5).cast(pl.String))
            before, row, *after = rows if at else [[], *rows]
            # A summary may follow a table, under a header of its own. It has no times.
            goes_on = not dropped.slice(at, 4).all() or any(map(is_date, chain(*after)))
            if [cell.strip() for cell in row] == header.written and any(header.written):
                self.repeats_header = True
            elif goes_on and is_other_header(header, before, row, next(iter(after), [])):
                raise PlantsenseError(
                    "A second header further down names other columns or units; "
                    "choose one table with --table, by its number or its title."
                )

    def _are_samples(self, chunk: pl.DataFrame) -> pl.Series:
        """Which rows of a table without times are samples."""
        if self._body.sheet.names is not None:
            return pl.repeat(True, chunk.height, eager=True)
        cells = chunk.select(pl.col(*self._body.names).cast(pl.String).str.strip_chars())
        filled = cells.select(pl.sum_horizontal(pl.all().str.len_bytes() > 0)).to_series()
        first, header = cells[:, 0], self._body.header
        is_note = (filled == 1) & (cells.width > 2) & to_numbers(first).is_nan()
        is_header = (first == header.written[0]) & any(header.written)
        return (filled > 0) & ~(is_note | is_header | first.str.contains(_TOTAL)).fill_null(False)

    def _numbers(self, columns: dict[str, pl.Series]) -> tuple[dict[str, pl.Series], pl.DataFrame]:
        """Each column as numbers, and the cells that were not plain numbers."""
        numbers = {
            name: _finite(cells) for name, cells in columns.items() if cells.dtype != pl.String
        }
        texts = [_NO_TEXTS]
        for comma in (False, True):
            names = [c for c in columns if c not in numbers and (c in self._layout.commas) == comma]
            if not names:
                continue
            # The columns go end to end, so that the few other cells of all are read together.
            cells = pl.DataFrame({name: columns[name] for name in names})
            plain = cells.select(plain_numbers(pl.all(), comma)).with_columns(
                pl.lit(None, pl.Float64).alias(name) for name in self._keeps_spelling & {*names}
            )
            all_cells, all_numbers = pl.concat(cells.get_columns()), pl.concat(plain.get_columns())
            positions, height = unread_rows(all_cells, all_numbers), cells.height
            if len(positions):
                found = pl.DataFrame(
                    {
                        "column": pl.Series(names).gather(positions // height),
                        "row": positions % height,
                        "cell": (others := all_cells.gather(positions)),
                        "number": to_numbers(others, comma),
                    }
                )
                all_numbers.scatter(positions, found["number"])
                self._has_words |= {*found["column"].unique()}
                # Spaces and thousands marks say nothing more, unless they are part of a code.
                says_more = (
                    pl.col("cell").str.contains(r"[^\d\s.,'+eE-]") | pl.col("number").is_nan()
                )
                is_code = pl.col("column").is_in(self._keeps_spelling)
                texts.append(found.drop_nulls("number").filter(says_more | is_code))
            numbers |= {name: all_numbers.slice(n * height, height) for n, name in enumerate(names)}
        return numbers, pl.concat(texts)


def _columns_with_words(sample: pl.DataFrame, layout: Layout) -> tuple[set[str], set[str]]:
    """The columns with more than plain numbers, and those among them that may hold codes.

    The spelling of a code matters: 01 is not 1.
    """
    names = [column for column in layout.tags if sample[column].dtype == pl.String]
    if not names or not sample.height:
        return set(), set()
    cells = pl.concat(sample[names].get_columns())
    others = cells.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False).is_null()
    words, filled = (
        each.to_numpy().reshape(len(names), -1).sum(axis=1)
        for each in (others & cells.is_not_null(), cells.is_not_null())
    )
    mixed = {
        name: share for name, share in zip(names, words / filled.clip(1), strict=True) if share
    }
    codes = {c for c in mixed if mixed[c] > 0.5 or sample[c].str.contains(r"^0\d").any()}
    return {*mixed}, codes


def _merged_columns(group: ColumnGroup, sample: pl.DataFrame) -> dict[str, tuple[str, str]]:
    """The columns in which a date, tag or sample point is written once for several rows.

    Each comes with the column that starts such a run of rows, and one that all its rows fill.
    """
    time, merged = group.time, {}
    if time and group.keys:
        rows = sample.filter(has_text(sample[group.values[0]]))
        for column in (*time.columns, *group.keys[:1], *group.points):
            filled = has_text(rows[column])
            if filled.any() and filled[0] and filled.sum() < 0.7 * len(filled):
                merged[column] = (column, group.values[0])
        if group.reported and time.column in merged:
            merged = dict.fromkeys(group.reported.columns, merged[time.column]) | merged
    if time and time.of_day and time.column not in merged:
        merged[time.column] = (time.column, time.of_day)
    return {column: how for column, how in merged.items() if sample[column].dtype == pl.String}


def _label(cells: pl.Series, is_unit: bool) -> pl.Series:
    text = cells.cast(pl.String)
    text = text.str.strip_suffix(".0") if cells.dtype.is_float() else text.str.strip_chars(_PADDING)
    return (text.replace(_NO_UNIT, None) if is_unit else text).cast(pl.Categorical)


def _finite(cells: pl.Series) -> pl.Series:
    """Numbers as floats, with infinity as a bad reading."""
    numbers = cells if cells.dtype == pl.Float64 else cells.cast(pl.Float64)
    if math.isfinite(numbers.sum()):
        return numbers
    return numbers.set(numbers.is_infinite().fill_null(False), np.nan)


def _first_filled(chunk: pl.DataFrame, columns: list[str]) -> pl.Series:
    if len(columns) == 1:
        return chunk[columns[0]]
    cells = [pl.col(column).cast(pl.String) for column in columns]
    filled = [pl.when(~each.str.contains(r"(?i)^\s*(?:null)?\s*$")).then(each) for each in cells]
    return chunk.select(pl.coalesce(*filled, cells[0])).to_series()
