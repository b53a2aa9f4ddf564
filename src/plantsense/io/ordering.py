"""Rows into time order: newest-first files, daylight saving and repeats."""

from collections import Counter
from datetime import timedelta

import numpy as np
import polars as pl

from plantsense.data.table import REPORTED, TIME, micros, stamps, zone_of
from plantsense.errors import PlantsenseError
from plantsense.io.dates import DAY, HOUR
from plantsense.times import ALWAYS, NEVER, from_micros

MOVED, REPEATS = "moved past midnight", "repeats"  # the counts of rows that are kept here


def in_order(
    part: pl.DataFrame, zone: str | None, is_log: bool, counts: Counter[str]
) -> pl.DataFrame:
    """Rows that are given in the file's order, in ascending time and without repeats.

    A log has its dates and its times of day in separate columns.
    """
    steps = np.diff(part[TIME].to_physical().to_numpy())
    if not zone and (steps > 0).all():
        return part
    if (steps < 0).any() and (steps > 0).any():
        part = _with_dates_advanced(part, is_log, counts)
        steps = np.diff(micros(part[TIME]))
    # Newest first. The order matters for rows of one time, and in the hour that comes twice.
    if np.sum(steps < 0) > np.sum(steps > 0) and (zone or steps.max() <= HOUR):
        part = part.reverse()
    times = micros(part[TIME])
    for name in {TIME, REPORTED} & {*part.columns} if zone else ():
        part = part.with_columns(in_zone(part[name], zone or ""))
    if (np.diff(micros(part[TIME])) > 0).all():
        return part
    part = without_repeats(part, counts)
    if not zone_of(part) and len(part) > len(np.unique(times)):
        _refuse_repeated_hour(micros(part[TIME]))
    return part if part[TIME].is_sorted() else part.sort(TIME, maintain_order=True)


def _with_dates_advanced(part: pl.DataFrame, is_log: bool, counts: Counter[str]) -> pl.DataFrame:
    """Some files keep the old date at midnight, or in a log sheet until the night shift ends."""
    times = micros(part[TIME])
    steps = np.diff(times)
    direction = 1 if np.sum(steps > 0) >= np.sum(steps < 0) else -1
    ascending = times[::direction]
    late = _late_midnights(ascending)[::direction]
    if is_log and direction == 1 and (np.diff(times + late * DAY) < 0).any():
        late |= _night_shifts(times)
    counts[MOVED] += int(late.sum())
    return part.with_columns(stamps(times + late * DAY, zone_of(part))) if late.any() else part


def _night_shifts(times: np.ndarray) -> np.ndarray:
    """The rows after midnight, if days run from, say, 06:00 to 05:00 under one date."""
    starts = np.flatnonzero(np.diff(times // DAY, prepend=-1))
    late = times < np.repeat(times[starts], np.diff(starts, append=len(times)))
    days = len(np.unique(times[late] // DAY))
    is_usual = 2 * days >= len(starts) > 1 and (times[late] % DAY < 9 * HOUR).all()
    return late & is_usual & (np.diff(times + late * DAY) >= 0).all()


def _late_midnights(times: np.ndarray) -> np.ndarray:
    """The rows in the minute of midnight that are out of order, and in order a day later."""
    is_midnight = times % DAY < HOUR // 60
    others = pl.Series(times).scatter(np.flatnonzero(is_midnight), None)
    before = others.fill_null(strategy="forward").fill_null(NEVER).to_numpy()
    after = others.fill_null(strategy="backward").fill_null(ALWAYS).to_numpy()
    moved = times + DAY
    late = is_midnight & (times < before) & (before < moved) & (moved < after)
    # A file in no order has such rows by chance.
    if np.sum(np.diff(times + late * DAY) < 0) > late.sum() / 2:
        return np.zeros(len(times), bool)
    # In such a file, a first row that is over a day before the next has the old date too.
    return late | (is_midnight & (before == NEVER) & (moved < after) & late.any())


def without_repeats(part: pl.DataFrame, counts: Counter[str]) -> pl.DataFrame:
    shared = part[TIME].is_duplicated()
    if not shared.any():
        return part
    rows = part.filter(shared).select(pl.struct(pl.all()).is_last_distinct()).to_series()
    counts[REPEATS] += len(rows) - int(rows.sum())
    return part.filter((~shared).scatter(shared.arg_true(), rows))


def in_zone(times: pl.Series, zone: str) -> pl.Series:
    if getattr(times.dtype, "time_zone", None):
        return times.dt.convert_time_zone(zone)
    placed = times.dt.replace_time_zone(zone, ambiguous="null", non_existent="null")
    if placed.null_count() == times.null_count():
        return placed
    early, late = (
        times.dt.replace_time_zone(zone, ambiguous=which, non_existent="null")
        for which in ("earliest", "latest")
    )
    twice = (early != late).fill_null(False).arg_true().to_numpy()
    second = np.zeros(len(times), bool)
    second[twice] = _is_second_pass(micros(times.gather(twice)))
    return _skipped_hour(times, late.zip_with(pl.Series(second), early), zone)


def _is_second_pass(times: np.ndarray) -> np.ndarray:
    """For wall-clock times in hours that come twice, whether each is from the second time round."""
    second = np.zeros(len(times), bool)
    nights = (times + 12 * HOUR) // DAY
    for night in np.unique(nights):
        steps = np.diff(times[nights == night], prepend=times.min() - 1)
        # The clock steps back, unless the rows were sorted or are an hour apart.
        second[nights == night] = (steps < 0).cumsum() > 0 if (steps < 0).any() else steps == 0
    return second


def _skipped_hour(times: pl.Series, placed: pl.Series, zone: str) -> pl.Series:
    """A sample scheduled in the hour that spring skips was taken an hour later by the clock."""
    skipped = placed.is_null() & times.is_not_null()
    if not skipped.any():
        return placed
    later = times.filter(skipped) + timedelta(hours=1)
    if later.n_unique() > 2 * later.dt.year().n_unique() or later.is_in(times.implode()).any():
        raise PlantsenseError(
            f"The time {times.filter(skipped)[0]} does not exist in {zone}; if the clock keeps no "
            "daylight saving, give a fixed --timezone such as Etc/GMT-1 (for UTC+1)."
        )
    moved = later.dt.replace_time_zone(zone, ambiguous="earliest", non_existent="null")
    if moved.null_count():
        raise PlantsenseError(f"The time {times.filter(skipped)[0]} does not exist in {zone}.")
    return placed.scatter(skipped.arg_true(), moved)


def _refuse_repeated_hour(times: np.ndarray) -> None:
    """Without a zone, the two passes of the autumn hour would be shuffled together."""
    steps = np.diff(times)
    back = np.flatnonzero(steps < 0 if (steps < 0).any() else steps == 0)
    autumn = [row for row in back[:500] if steps[row] > -HOUR and _clocks_go_back(times[row + 1])]
    if autumn and 2 * len(autumn) > len(back[:500]) and np.median(steps) <= HOUR:
        raise PlantsenseError(
            f"The hour of {from_micros(times[autumn[0] + 1])} comes twice, as when daylight saving "
            "ends; give the plant's zone, such as --timezone Europe/Berlin."
        )


def _clocks_go_back(time: int) -> bool:
    when = from_micros(time)
    week = (when.month == 10 and when.day > 24) or (when.month in (4, 11) and when.day < 8)
    return week and when.weekday() == 6 and 1 <= when.hour <= 3
