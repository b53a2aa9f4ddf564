"""Tables out, as CSV that is safe to open in a spreadsheet, or as Parquet."""

import sys
from collections.abc import Callable, Iterable
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from plantsense.data.table import Table
from plantsense.files import PathLike, check_table_path, replacing
from plantsense.io.cells import FORMULA
from plantsense.io.metadata import as_metadata

_ROWS_AT_ONCE = 100_000


def write_table(frames: pl.DataFrame | Iterable[pl.DataFrame], path: PathLike | None) -> None:
    """Write a frame, or batches of one: Parquet if `path` says so, else CSV; None is stdout."""
    batches = [frames] if isinstance(frames, pl.DataFrame) else frames
    if path is None:
        return write_csv(batches, sys.stdout.write)
    check_table_path(path)
    with replacing(path) as scratch:
        if is_parquet(path):
            return _write_parquet(batches, scratch)
        with scratch.open("w", encoding="utf-8", newline="") as file:
            write_csv(batches, file.write)


def is_parquet(path: PathLike | None) -> bool:
    return path is not None and Path(path).suffix.lower() in (".parquet", ".pq")


def write_csv(batches: Iterable[pl.DataFrame], write: Callable[[str], object]) -> None:
    first = True
    for batch in batches:
        names = _as_text(pl.Series(batch.columns, dtype=pl.String))
        for start in range(0, max(batch.height, 1), _ROWS_AT_ONCE):
            rows = batch.slice(start, _ROWS_AT_ONCE)
            cells = [as_cells(column).alias(name) for column, name in zip(rows, names, strict=True)]
            write(pl.DataFrame(cells).write_csv(include_header=first))
            first = False


def _as_text(cells: pl.Series) -> pl.Series:
    is_number = cells.cast(pl.Float64, strict=False).is_finite().fill_null(False)
    return cells.zip_with(is_number, cells.str.replace(f"^({FORMULA})", "'$1"))


def as_cells(column: pl.Series) -> pl.Series:
    kind = column.dtype
    if kind.is_float():
        return column.fill_nan(None)
    if isinstance(kind, pl.Datetime):
        return column.dt.to_string("%Y-%m-%d %H:%M:%S%.f" + ("%:z" if kind.time_zone else ""))
    if kind in (pl.String, pl.Categorical, pl.Enum):
        return _as_text(column.cast(pl.String).replace("", None))
    return column


def _write_parquet(batches: Iterable[pl.DataFrame], path: Path) -> None:
    """Batches wait on disk, not in memory, until the last has come."""
    rest = iter(batches)
    first, second = next(rest, pl.DataFrame()), next(rest, None)
    metadata = as_metadata(first.about) if isinstance(first, Table) else None
    if second is None:
        return first.write_parquet(path, metadata=metadata)
    with TemporaryDirectory(dir=path.parent) as folder:
        parts = []
        for number, batch in enumerate(chain([first, second], rest)):
            parts.append(Path(folder, f"{number}.parquet"))
            batch.write_parquet(parts[-1], compression="lz4")
        scans = [pl.scan_parquet(part, glob=False) for part in parts]
        pl.concat(scans, how="vertical_relaxed").sink_parquet(path, metadata=metadata)
