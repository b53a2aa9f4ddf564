"""A file or a frame as a sheet of cells."""

import csv
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from plantsense.errors import AmbiguityError, PlantsenseError
from plantsense.io.delimited import open_text
from plantsense.io.frames import from_pandas, typed_sheet
from plantsense.io.metadata import read_metadata
from plantsense.io.options import ReadOptions
from plantsense.io.sheets import Sheet


def open_sheet(path: Path, options: ReadOptions) -> Sheet:
    """A file's first bytes say what it is, which its suffix often does not."""
    if path.is_dir():
        raise PlantsenseError(f"It is a folder; name the files in it, as in {path / '*.csv'}.")
    if not path.is_file():
        raise PlantsenseError(
            "It is not an ordinary file." if path.exists() else "There is no such file."
        )
    with path.open("rb") as file:
        magic = file.read(4)
    if magic.startswith(b"PK") and path.suffix.lower() == ".psm":
        raise PlantsenseError("It is a model and holds no table; `plantsense report` shows it.")
    if magic == b"PAR1":
        return replace(typed_sheet(pl.scan_parquet(path, glob=False)), about=read_metadata(path))
    if magic in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"):
        from plantsense.io.workbook import open_workbook

        return open_workbook(path, options.get("sheet"))
    if magic.startswith((b"\x1f\x8b", b"7z\xbc", b"Rar!", b"\xfd7z", b"\x28\xb5\x2f")):
        raise PlantsenseError("It is compressed; unpack it first.")
    return open_text(path, options.get("encoding"))


def sheet_of_frame(frame: Any) -> Sheet:
    if isinstance(frame, pl.LazyFrame | pl.DataFrame):
        return typed_sheet(frame)
    if type(frame).__module__.startswith("pandas") and hasattr(frame, "index"):
        return typed_sheet(from_pandas(frame if frame.ndim == 2 else frame.to_frame()))
    raise PlantsenseError(
        f"Give a path, or a polars or pandas DataFrame, not {type(frame).__name__}."
    )


@contextmanager
def naming_file(path: Path) -> Iterator[None]:
    """Whatever is wrong with a file, say it in one sentence that names the file."""
    try:
        yield
    except PlantsenseError as fault:
        cause = str(fault)
        message = f"Cannot read {path}: {cause[0].lower()}{cause[1:]}"
        if isinstance(fault, AmbiguityError):
            raise AmbiguityError(message, fault.answers) from None
        raise PlantsenseError(message) from None
    except UnicodeError as fault:
        raise PlantsenseError(f"Cannot decode {path}; give its --encoding.") from fault
    except pl.exceptions.PanicException as fault:
        raise PlantsenseError(f"Cannot read {path}: it is damaged.") from fault
    except (OSError, csv.Error, zlib.error, pl.exceptions.PolarsError) as fault:
        cause = getattr(fault, "strerror", None) or str(fault).partition("\n")[0]
        raise PlantsenseError(f"Cannot read {path}: {cause.rstrip('.')}.") from fault
