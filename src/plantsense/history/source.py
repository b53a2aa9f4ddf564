"""What a pull needs from a server."""

from collections.abc import Iterator
from contextlib import AbstractContextManager
from pathlib import Path
from typing import NamedTuple, Protocol

import polars as pl


class Window(NamedTuple):
    """From `start` until just before `end`, in microseconds on the clock of the source's zone."""

    start: int
    end: int


class HistorySource(Protocol):
    zone: str | None  # None if its times are on a wall clock in an unknown zone
    needs_period: bool
    tags: list[str]  # that were asked for; known once connected
    identity: object  # what else decides its answers, beside the options

    def connected(self) -> AbstractContextManager[None]: ...

    def fetch(self, window: Window, is_first: bool) -> Iterator[pl.DataFrame]:
        """The rows of a window, in pages of a limited size."""

    def readings(self, files: list[Path]) -> Iterator[pl.DataFrame]:
        """Tables of readings, from the Parquet files that hold the fetched rows."""
