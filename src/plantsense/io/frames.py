"""Parquet files, and polars and pandas frames, whose columns come with types."""

from datetime import timedelta
from typing import Any

import numpy as np
import polars as pl

from plantsense.errors import PlantsenseError
from plantsense.io.dates import is_date, zone_at_offset
from plantsense.io.sheets import Sheet


def typed_sheet(frame: pl.DataFrame | pl.LazyFrame) -> Sheet:
    schema = frame.collect_schema()
    if not schema:
        raise PlantsenseError("The table has no columns.")
    columns = [_simplified(n, name, kind) for n, (name, kind) in enumerate(schema.items())]
    return Sheet(frame.select(columns), names=schema.names())


def _simplified(position: int, name: str, kind: pl.DataType) -> pl.Expr:
    column = pl.nth(position).alias(str(position))
    if kind.is_nested() or kind in (pl.Object, pl.Binary):
        raise PlantsenseError(f"The column {name!r} holds {kind}, not numbers, text or times.")
    if kind in (pl.Datetime, pl.Date) or kind.is_integer():
        return column
    if kind == pl.Duration:
        return column.dt.total_microseconds() / 1e6
    is_number = kind.is_numeric() or kind in (pl.Boolean, pl.Null)
    return column.cast(pl.Float64 if is_number else pl.String)


def from_pandas(frame: Any) -> pl.DataFrame:
    """By way of NumPy, so that pyarrow is not needed. NaN is pandas' "nothing recorded"."""
    index = frame.index
    if hasattr(index, "to_timestamp"):
        index = index.to_timestamp()
    if index.dtype.kind == "m":  # elapsed times count from 1970, as they do in a file
        index = index + np.datetime64(0, "us")
    columns = [(_label(name), column) for name, column in frame.items()]
    if index.dtype.kind == "M" or (index.dtype.kind == "O" and index.nlevels == 1):
        if _holds_times(index) and "time" not in dict(columns):
            columns.insert(0, ("time", index.to_series()))
    elif index.nlevels > 1 or index.name == "time":
        levels = index.to_frame()
        columns = [(_label(name), level) for name, level in levels.items()] + columns
    if len(dict(columns)) < len(columns):
        raise PlantsenseError("Two columns of the frame have the same name.")
    return pl.DataFrame([_series(column).alias(name) for name, column in columns])


def _holds_times(index: Any) -> bool:
    return index.dtype.kind == "M" or (len(index) > 0 and is_date(str(index[0])))


def _label(name: object) -> str:
    return " ".join(map(str, name)) if isinstance(name, tuple) else str(name)


def _series(column: Any) -> pl.Series:
    kind = column.dtype.kind
    if kind == "M":
        return _times(column)
    if kind == "m":
        return pl.Series(column.dt.total_seconds().to_numpy(), nan_to_null=True)
    if kind in "fiub":
        return pl.Series(column.to_numpy(float, na_value=np.nan), nan_to_null=True)
    cells = zip(column.tolist(), column.isna().tolist(), strict=True)
    return pl.Series([None if absent else str(cell) for cell, absent in cells], dtype=pl.String)


def _times(column: Any) -> pl.Series:
    zone = column.dt.tz
    if zone is None:
        return pl.Series(column.to_numpy("datetime64[us]"))
    instants = pl.Series(column.dt.tz_convert(None).to_numpy("datetime64[us]"))
    name = getattr(zone, "key", None) or getattr(zone, "zone", None)
    # A fixed offset has no name. In UTC, its midnights would no longer show as dates.
    name = name or zone_at_offset((zone.utcoffset(None) or timedelta()) // timedelta(minutes=1))
    return instants.dt.replace_time_zone("UTC").dt.convert_time_zone(name)
