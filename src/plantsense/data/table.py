"""The one clean table that every file and frame becomes."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import polars as pl

from plantsense.files import PathLike

TIME = "time"
REPORTED = "reported"
FIRST_ROW = "2000-01-01"  # where rows that are given times start by default


class PandasFrame(Protocol):
    """A pandas DataFrame, told without importing pandas."""

    @property
    def iloc(self) -> Any: ...


# Wherever data is taken.
Source = PathLike | Sequence[PathLike] | pl.DataFrame | pl.LazyFrame | PandasFrame


@dataclass
class About:
    """What a file said beside its values, and how it was understood."""

    units: dict[str, str] = field(default_factory=dict)
    descriptions: dict[str, str] = field(default_factory=dict)
    sources: list[Path] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    bad: dict[str, dict[str, int]] = field(default_factory=dict)  # tag, then cause, then count
    beyond_limits: dict[str, int] = field(default_factory=dict)  # cells like <0.5, by tag
    default_times: bool = False  # whether the rows had no times, and got some from FIRST_ROW on
    is_long: bool = False  # whether the file had no rows of its own, only each tag's readings


class Table(pl.DataFrame):
    """A polars frame of readings, with `about`.

    `time` ascends, and is absent from a table of independent samples. A tag is Float64, where null
    means that nothing was recorded and NaN is a bad reading, or String for states and labels.
    A lab sheet may repeat a time, and may have a `reported` time too.
    """

    @classmethod
    def of(cls, frame: pl.DataFrame, about: About) -> "Table":
        table = cls(frame)
        table.about = about
        return table

    @property
    def about(self) -> About:
        return self.__dict__.setdefault("_about", About())

    @about.setter
    def about(self, about: About) -> None:
        self.__dict__["_about"] = about


def tags_of(table: pl.DataFrame) -> list[str]:
    """Every column but the times."""
    return [name for name, kind in table.schema.items() if not kind.is_temporal()]


def zone_of(table: pl.DataFrame) -> str | None:
    return getattr(table.schema.get(TIME), "time_zone", None)


def micros(series: pl.Series) -> np.ndarray:
    """Microseconds since 1970: in UTC if the times have a zone, else on the wall clock."""
    return series.dt.epoch("us").to_numpy()


def stamps(times: np.ndarray, zone: str | None = None) -> pl.Series:
    """The `time` column whose `micros` are `times`."""
    return pl.Series(TIME, times, pl.Int64).cast(pl.Datetime("us", zone))
