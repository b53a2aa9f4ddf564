"""The rows of a query as readings. The reader of exports decides what their columns mean."""

from collections.abc import Sequence
from datetime import date, datetime, timedelta
from decimal import Decimal
from typing import Any

import polars as pl

from plantsense.data.table import REPORTED, TIME
from plantsense.errors import PlantsenseError
from plantsense.history.readings import (
    BAD,
    GOOD,
    QUALITY,
    TAG,
    UNCERTAIN,
    UNIT,
    VALUE,
    in_time_order,
)
from plantsense.io import quality
from plantsense.io.columns import Counts
from plantsense.io.export import Export, ReadingLog
from plantsense.io.options import ReadOptions
from plantsense.io.series import TagRows
from plantsense.io.sources import sheet_of_frame

_CAUSE = "\0cause"  # ends the name of a column that says why a tag's readings are bad


def as_frame(names: list[str], rows: Sequence[Sequence[Any]]) -> pl.DataFrame:
    if len(set(names)) < len(names):
        raise PlantsenseError("Two columns of the query have the same name; rename one with AS.")
    columns = zip(names, zip(*rows, strict=True), strict=True)
    return pl.DataFrame([_column(cells).alias(name) for name, cells in columns])


def as_readings(rows: pl.DataFrame, options: ReadOptions) -> pl.DataFrame:
    try:
        parts, about = _ExportWithCauses(sheet_of_frame(rows), options).read()
    except PlantsenseError as fault:
        cause = str(fault)
        raise PlantsenseError(
            f"Cannot read the result of the query: {cause[0].lower()}{cause[1:]}"
        ) from None
    if TIME not in parts[0].columns:
        raise PlantsenseError(
            "The result of the query has no times; name their column with --time."
        )
    return in_time_order(
        _readings_of(part, tag, about.units.get(tag))
        for part in parts
        for tag in part.columns
        if tag + _CAUSE in part.columns
    )


class _ExportWithCauses(Export):
    def typed(self, series: TagRows, counts: Counts, log: ReadingLog) -> pl.DataFrame:
        frame = super().typed(series, counts, log)
        words = series.rows.texts.filter(pl.col("number").is_nan())
        causes = []
        for column, tag in series.tags.items():
            if tag in frame.columns:
                own = words.filter(pl.col("column") == column)
                empty = pl.Series(tag + _CAUSE, dtype=pl.String).clear(frame.height)
                causes.append(empty.scatter(own["row"], own["cell"]))
        return frame.with_columns(causes)


def _readings_of(part: pl.DataFrame, tag: str, unit: str | None) -> pl.DataFrame:
    times = [name for name in (TIME, REPORTED) if name in part.columns]
    own = pl.DataFrame([*part[times], part[tag].alias(VALUE), part[tag + _CAUSE].alias(QUALITY)])
    cause = pl.col(QUALITY)
    value = pl.col(VALUE).fill_nan(None) if part[tag].dtype.is_float() else pl.col(VALUE)
    names = (
        pl.when(value.is_not_null())
        .then(pl.lit(GOOD))
        .when(cause == quality.UNCERTAIN)
        .then(pl.lit(UNCERTAIN))
        .when(cause != quality.BAD)
        .then(f"{BAD}: " + cause)
        .otherwise(pl.lit(BAD))
    )
    return own.filter(pl.col(VALUE).is_not_null() | cause.is_not_null()).select(
        *times,
        pl.lit(tag).alias(TAG),
        value,
        names.alias(QUALITY),
        pl.lit(unit, pl.String).alias(UNIT),
    )


def _column(cells: Sequence[Any]) -> pl.Series:
    """SQLite may mix types in a column, and polars does not know every type of every driver."""
    kinds = set(map(type, cells)) - {type(None)}
    if kinds in (set(), {int}, {float}, {str}, {date}, {timedelta}):
        return pl.Series(cells)
    if kinds == {datetime}:
        times = pl.Series(cells)
        return (
            times.dt.convert_time_zone("UTC") if getattr(times.dtype, "time_zone", None) else times
        )
    convert = float if kinds <= {bool, int, float, Decimal} else str
    return pl.Series([None if cell is None else convert(cell) for cell in cells])
