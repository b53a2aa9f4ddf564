"""The rows fetched so far, kept on disk beside the output until the pull is complete."""

import json
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple, Self

import polars as pl

from plantsense.files import make_folder, replacing
from plantsense.history.source import Window
from plantsense.locks import holding_lock

CELLS_IN_A_FILE = 1_000_000


class FetchedWindow(NamedTuple):
    start: int
    end: int
    rows: int
    files: list[str]


class Spool:
    """A window counts once the index lists it, so a kill loses only the window in progress."""

    def __init__(self, folder: Path, request: str) -> None:
        self._folder, self._request, self._index = folder, request, folder / "index.json"
        try:
            index = json.loads(self._index.read_bytes())
            self.windows = [FetchedWindow(*each) for each in index[request]]
        except (OSError, ValueError, LookupError, TypeError):
            self.clear()
        if not all(file.is_file() for file in self.files):
            self.clear()

    @classmethod
    @contextmanager
    def beside(cls, output: Path, request: str) -> Iterator[Self]:
        """Rows that were fetched for another `request` are not used."""
        make_folder(folder := output.with_name(f"{output.name}.partial"))
        spool = None
        try:
            with holding_lock(folder / "lock", f"Another pull is writing {output}."):
                yield (spool := cls(folder, request))
                spool.clear()
        finally:
            if spool and not spool.rows:
                shutil.rmtree(folder, ignore_errors=True)

    @property
    def rows(self) -> int:
        return sum(window.rows for window in self.windows)

    @property
    def files(self) -> list[Path]:
        return [self._folder / name for window in self.windows for name in window.files]

    def clear_unless_within(self, period: Window) -> None:
        """A period that ends now has moved on since the pull was interrupted."""
        if self.windows and not period.start < self.windows[-1].end <= period.end:
            self.clear()

    def clear(self) -> None:
        self.windows = []
        self._index.unlink(missing_ok=True)

    def add(self, window: Window, pages: Iterable[pl.DataFrame]) -> None:
        names, rows = [], 0
        for number, table in enumerate(joined(pages, CELLS_IN_A_FILE)):
            names.append(f"{window.start}-{number}.parquet")
            rows += table.height
            with replacing(self._folder / names[-1]) as scratch:
                table.write_parquet(scratch, compression="lz4")
        self.windows.append(FetchedWindow(*window, rows, names))
        with replacing(self._index) as scratch:
            scratch.write_text(json.dumps({self._request: self.windows}))


def joined(tables: Iterable[pl.DataFrame], cells: int) -> Iterator[pl.DataFrame]:
    """Tables end to end, in batches of `cells` or more. A small rest joins the last batch."""
    full: list[pl.DataFrame] = []
    filling: list[pl.DataFrame] = []
    size = 0
    for table in filter(len, tables):
        filling.append(table)
        size += table.height * table.width
        if size >= cells:
            if full:
                yield pl.concat(full, how="vertical_relaxed")
            full, filling, size = filling, [], 0
    if full or filling:
        yield pl.concat(full + filling, how="vertical_relaxed")
