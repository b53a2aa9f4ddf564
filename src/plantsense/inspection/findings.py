"""What was found in a table, as plain data."""

from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path
from typing import Literal

import numpy as np
import polars as pl

from plantsense.data.periods import NO_RUNS

Fault = Literal["bad", "missing", "frozen", "interpolated"]
# Whether a reading is due in every row. If not, an empty cell is no fault by itself.
Sampling = Literal["every row", "on change", "less often"]
# Why a tag has one value throughout, as far as its name and its value can tell.
Constant = Literal["set point", "probably stuck", "unknown"]

MOST_STATES = 100


@dataclass
class TagFindings:
    """The figures and the faults of one tag."""

    name: str
    unit: str = ""
    description: str = ""
    readings: int = 0  # bad ones too
    low: float | None = None
    median: float | None = None
    high: float | None = None
    states: dict[str, int] = field(default_factory=dict)  # of a text tag, commonest first
    bad: dict[str, int] = field(default_factory=dict)  # by cause, sentinels among them
    sampling: Sampling = "every row"
    missing_share: float = 0.0  # of the table's rows
    constant: Constant | None = None
    periods: dict[Fault, np.ndarray] = field(default_factory=dict)  # only the faults that occur
    unusable: str | None = None  # why `fit` would leave it out

    @property
    def bad_share(self) -> float:
        return sum(self.bad.values()) / max(self.readings, 1)

    @property
    def may_be_stuck(self) -> bool:
        return self.constant in ("probably stuck", "unknown")

    @property
    def faults(self) -> set[str]:
        others = {"bad": self.bad, "constant": self.may_be_stuck, "unusable": self.unusable}
        return {*self.periods, *filter(others.get, others)}


@dataclass
class Findings:
    """The findings on a whole table.

    A list of periods is an array with a start and an end in each row, both included. They are
    times in microseconds, or row numbers from 1 in a table without times.
    """

    rows: int
    tags: list[TagFindings]
    table: pl.DataFrame = field(repr=False)  # with sentinels as bad readings
    sources: list[Path] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    span: tuple[int, int] | None = None  # None without times
    zone: str | None = None
    period: timedelta | None = None  # None unless the rows are a time series
    regular: bool = True
    skipped_rows: int = 0  # absent from an even clock, in breaks too short to be gaps
    gaps: np.ndarray = field(default_factory=NO_RUNS.copy)
    shutdowns: np.ndarray = field(default_factory=NO_RUNS.copy)
