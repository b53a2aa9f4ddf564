"""Writing a file so that a failure or an interruption leaves the old one whole."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

from plantsense.errors import PlantsenseError

PathLike = str | os.PathLike[str]
TABLE_SUFFIXES = {
    ".csv",
    ".tsv",
    ".txt",
    ".dat",
    ".parquet",
    ".xls",
    ".xlsx",
    ".xlsm",
    ".xlsb",
    ".ods",
}


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path beside `path`, which takes its place if the block ends well."""
    target = Path(path).resolve()
    if target.exists() and not target.is_file():
        raise PlantsenseError(f"Cannot write {path}: it is not an ordinary file.")
    scratch = target.with_name(f".{uuid4().hex}.part")
    try:
        scratch.touch()
        yield scratch
        with scratch.open("r+b") as written:
            os.fsync(written.fileno())
        scratch.replace(target)
    except OSError as fault:
        raise PlantsenseError(f"Cannot write {path}: {fault.strerror or fault}.") from fault
    finally:
        scratch.unlink(missing_ok=True)


def make_folder(path: Path) -> None:
    try:
        path.mkdir(parents=True, exist_ok=True)
    except OSError as fault:
        raise PlantsenseError(f"Cannot make the folder {path}: {fault.strerror}.") from None


def check_report_path(path: PathLike) -> None:
    """This also keeps a slip such as `inspect --report a.csv b.csv` from destroying an export."""
    if Path(path).suffix.lower() not in (".html", ".htm"):
        raise PlantsenseError(f"Cannot write a report to {path}; name an .html file.")


def check_table_path(path: PathLike) -> None:
    if Path(path).suffix.lower() in (".xlsx", ".xls", ".xlsm", ".ods", ".psm", ".html"):
        raise PlantsenseError(f"Cannot write {path}: name a .csv or .parquet file.")


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
