"""Files and frames in, one clean table out."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import polars as pl

from plantsense.data.table import About, Table
from plantsense.errors import PlantsenseError
from plantsense.files import PathLike


def read(*paths: PathLike, **options: Any) -> Table:
    frames = []
    for path in map(Path, paths):
        if not path.is_file():
            raise PlantsenseError(f"There is no file {path}.")
        parquet = path.suffix == ".parquet"
        frames.append(pl.read_parquet(path) if parquet else pl.read_csv(path, infer_schema=False))
    return _clean(pl.concat(frames, how="diagonal_relaxed"), About(sources=[*map(Path, paths)]))


def read_batches(*paths: PathLike, **options: Any) -> Iterator[Table]:
    yield read(*paths, **options)


def read_events(source: Any, **options: Any) -> pl.DataFrame:
    if isinstance(source, pl.DataFrame):
        return source
    return pl.read_csv(source, try_parse_dates=True).select("start", "end", "label")


def as_table(data: Any) -> Table:
    if isinstance(data, Table):
        return data
    if isinstance(data, str | os.PathLike):
        return read(data)
    if isinstance(data, list | tuple):
        return read(*data)
    if not isinstance(data, pl.DataFrame):
        if data.index.dtype.kind == "M":
            data = data.rename_axis("time").reset_index()
        data = pl.DataFrame(
            {
                str(name): [None if v != v or v is None else str(v) for v in column]
                if column.dtype.kind == "O"
                else column.to_numpy()
                for name, column in data.items()
            }
        )
    return _clean(data, About())


def _clean(frame: pl.DataFrame, about: About) -> Table:
    columns = []
    for column in frame:
        if column.name in ("time", "reported") or column.dtype == pl.Datetime:
            times = column.str.to_datetime() if column.dtype == pl.String else column
            name = "reported" if column.name == "reported" else "time"
            columns.append(times.dt.cast_time_unit("us").alias(name))
            continue
        numbers = column.cast(pl.Float64, strict=False)
        if numbers.count() == 0 and column.count() and column[0] != "Bad Input":
            columns.append(column.cast(pl.String))
        else:
            columns.append(
                numbers.scatter((numbers.is_null() & column.is_not_null()).arg_true(), float("nan"))
            )
    frame = pl.DataFrame(columns)
    return Table.of(frame.sort("time", maintain_order=True) if "time" in frame else frame, about)
