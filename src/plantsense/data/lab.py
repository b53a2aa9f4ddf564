"""One analysis as a list of results, in the order in which they became known."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import time, timedelta
from typing import Self

import numpy as np
import polars as pl

from plantsense.data.sentinels import is_surely_sentinel
from plantsense.data.table import REPORTED, TIME, micros, tags_of
from plantsense.durations import MICROSECOND
from plantsense.errors import PlantsenseError, unknown_name

NEXT_ROW_SHARE = 0.25


@dataclass(frozen=True)
class LabResults:
    """Results in order of arrival, with times in microseconds.

    A correction is a later entry with the same `sampled`. A stream withdraws a result with NaN.
    """

    sampled: np.ndarray = field(default_factory=lambda: np.empty(0, np.int64))
    reported: np.ndarray = field(default_factory=lambda: np.empty(0, np.int64))
    values: np.ndarray = field(default_factory=lambda: np.empty(0))

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: np.ndarray | slice) -> Self:
        return type(self)(self.sampled[rows], self.reported[rows], self.values[rows])

    def final(self) -> Self:
        """The last result for each sample, in order of sample time."""
        _, from_the_end = np.unique(self.sampled[::-1], return_index=True)
        return self[len(self) - 1 - from_the_end]

    def adding(self, results: Self) -> Self:
        joined = type(self)(
            np.concatenate([self.sampled, results.sampled]),
            np.concatenate([self.reported, results.reported]),
            np.concatenate([self.values, results.values]),
        )
        return joined[np.argsort(joined.reported, kind="stable")]

    def first_rows(self, times: np.ndarray, last_time: int) -> np.ndarray:
        """The first of the rows at `times` that may use each result; `len(times)` if none may.

        A result waits until it is reported and until the row it describes has run, so that no
        estimate holds its own answer. `last_time` is that of the row before these.
        """
        described = np.searchsorted(times, self.sampled) + (self.sampled > last_time)
        return np.maximum(np.searchsorted(times, self.reported), described).clip(max=len(times))

    def latest(self, times: np.ndarray, max_age: int) -> np.ndarray:
        """At each time, the most recently sampled result known by then; NaN if it is too old."""
        if not len(self):
            return np.full(len(times), np.nan)
        known_at = np.maximum(self.reported, self.sampled + 1)
        known = self[np.argsort(known_at, kind="stable")]
        is_newest = known.sampled == np.maximum.accumulate(known.sampled)
        newest = np.maximum.accumulate(np.where(is_newest, np.arange(len(known)), 0))
        count = np.searchsorted(np.sort(known_at), times, side="right")
        chosen = known[newest[count - 1]]
        return np.where((count > 0) & (times - chosen.sampled <= max_age), chosen.values, np.nan)


def find_tag(name: str, known: Iterable[str]) -> str:
    """`name` itself, or else the only known name that differs from it just in case or a unit."""
    known = list(known)
    if name in known:
        return name
    bare = re.sub(r"\s*[\[(][^\[(]*[\])]$", "", name.strip())
    matches = [tag for tag in known if tag.casefold() in (name.strip().casefold(), bare.casefold())]
    if len(matches) != 1:
        raise unknown_name("tag", name, known)
    return matches[0]


def lab_results(
    table: pl.DataFrame, name: str, delay: timedelta, *, in_plant_file: bool = False
) -> LabResults:
    """The results of one analysis. Those with no reported time are known `delay` after sampling.

    In a table of samples, row numbers stand in for the times.
    """
    name = find_tag(name, tags_of(table))
    if TIME not in table.columns and not in_plant_file:
        raise PlantsenseError(f"The results for {name!r} have no column of sample times.")
    if table[name].dtype == pl.String:
        raise PlantsenseError(f"{name!r} holds text such as {table[name].max()!r}, not numbers.")
    values = table[name].to_numpy()
    rows = np.flatnonzero(np.isfinite(values) & ~is_surely_sentinel(values))
    if TIME not in table.columns:
        return LabResults(rows, rows, values[rows])
    if in_plant_file:
        rows = rows[_is_new(values[rows], table[name].is_not_null().to_numpy()[rows - 1])]
    sampled = micros(table[TIME])[rows]
    _refuse_bare_dates(table[TIME].gather(rows), name)
    reported = sampled + delay // MICROSECOND
    if table.schema.get(REPORTED) == pl.Datetime:
        stated = table[REPORTED].gather(rows).dt.epoch("us")
        reported = np.maximum(stated.fill_null(pl.Series(reported)).to_numpy(), sampled)
    order = np.argsort(reported, kind="stable")
    order = order[~_is_corrected_that_day(table, rows)[order]]
    return LabResults(sampled[order], reported[order], values[rows][order])


def _is_corrected_that_day(table: pl.DataFrame, rows: np.ndarray) -> np.ndarray:
    """A report with only a date counts at the day's end, but must not undo a later row of it."""
    if table.schema.get(REPORTED) != pl.Datetime:
        return np.zeros(len(rows), bool)
    is_last = pl.struct(TIME, pl.col(REPORTED).dt.date()).is_last_distinct()
    has_only_date = (pl.col(REPORTED).dt.time() == time(23, 59, 59)).fill_null(False)
    return table[rows, [TIME, REPORTED]].select(has_only_date & ~is_last).to_series().to_numpy()


def _refuse_bare_dates(sampled: pl.Series, name: str) -> None:
    """A day's results would pass for corrections of one, all known since midnight."""
    if sampled.n_unique() < 0.7 * len(sampled) - 2 and not sampled.dt.time().to_physical().max():
        raise PlantsenseError(
            f"{name!r} has several results a day but no times of day; add a column of them "
            "beside the dates, or name it like --time Date+Hour."
        )


def _is_new(values: np.ndarray, follows_a_reading: np.ndarray) -> np.ndarray:
    """Tell results from the historian's repeats of them, by what came before each alone."""
    changed = np.ones(len(values), bool)
    changed[1:] = ~np.isclose(values[1:], values[:-1], rtol=1e-9, atol=0)
    position = np.arange(len(values))
    repeats = position - np.maximum.accumulate(np.where(changed, position, 0))
    change_rate = changed.cumsum() / (position + 1)
    analyser = (position >= 10) & (change_rate > 0.7) & (repeats < 3)
    lone = ~follows_a_reading & (change_rate > 0.2)
    return changed | analyser | lone


def matching_window(period: int) -> int:
    """How long before a row's stamp a sample may be taken and still belong to it."""
    return 2 * period


def rows_in_force(
    times: np.ndarray, sampled: np.ndarray, next_row_share: float = NEXT_ROW_SHARE
) -> np.ndarray:
    """The row whose estimate is shown at each sample time: the last one at or before it.

    Sample times are inexact, so one in the last share of a step belongs to the next row.
    """
    after = np.searchsorted(times, sampled).clip(max=len(times) - 1)
    before = np.maximum(after - 1, 0)
    is_near = times[after] - sampled <= next_row_share * (times[after] - times[before])
    return np.where(is_near, after, before)


def rows_described(
    times: np.ndarray, sampled: np.ndarray, period: int, next_row_share: float = NEXT_ROW_SHARE
) -> np.ndarray:
    """`rows_in_force`, or -1 where no row follows the sample soon enough."""
    if not len(times):
        return np.full(len(sampled), -1)
    rows = np.searchsorted(times, sampled)
    early_by = np.append(times, np.iinfo(np.int64).max // 2)[rows] - sampled
    return np.where(
        early_by <= matching_window(period), rows_in_force(times, sampled, next_row_share), -1
    )
