"""When lab results became known. In doubt it is the later time, so that nothing looks ahead."""

from datetime import time, timedelta

import polars as pl

from plantsense.io.time_formats import TimeFormat


def reported_that_day(form: TimeFormat, chunk: pl.DataFrame, sampled: pl.Series) -> pl.Series:
    """From the date of the sample, and the time of day of its report."""
    times = form.read(chunk)
    times = times.dt.offset_by("1d").zip_with((times < sampled).fill_null(False), times)
    return times.set(chunk[form.source.of_day or ""].is_null(), None)


def reported_times(
    form: TimeFormat,
    chunk: pl.DataFrame,
    sampled: pl.Series,
    *,
    keys: list[str],
    zone: str | None,
    is_workbook: bool,
) -> pl.Series:
    """A report with only a date counts from the last second of that day at the plant.

    The columns in `keys` name the analysis of each row, and `zone` is the plant's, if it is given.
    """
    times = form.read(chunk)
    zone = zone if getattr(times.dtype, "time_zone", None) else None  # else already on its clock
    is_midnight = form.is_midnight(chunk, times)
    if zone:
        is_midnight |= (times.dt.convert_time_zone(zone).dt.time() == time.min).fill_null(False)
    is_date = form.has_only_date(chunk, is_midnight)
    is_too_early = times.dt.epoch("us") < sampled.dt.epoch("us")
    # Many programs write a date as its midnight. That shows if one would come before its sample,
    # or if no report of the analysis has another time. A workbook keeps no difference.
    if (is_midnight & ~is_date & is_too_early).any() or (is_workbook and not form.source.of_day):
        is_date = is_midnight
    is_date |= is_midnight & _for_whole_analysis(is_midnight | times.is_null(), chunk, keys)
    if times.has_nulls() and (form.given or form.source.of_day):
        is_date |= times.is_null()
        times = times.fill_null(form.without_time_of_day().read(chunk))
    return _end_of_day(times, zone).zip_with(is_date, times)


def _for_whole_analysis(holds: pl.Series, chunk: pl.DataFrame, keys: list[str]) -> pl.Series | bool:
    if not keys:
        return holds.all()
    return chunk.with_columns(holds=holds).select(pl.col("holds").all().over(keys)).to_series()


def _end_of_day(midnights: pl.Series, zone: str | None) -> pl.Series:
    starts = midnights
    if zone:  # A date may be stored as the midnight of another clock, but its noon is in that day.
        starts = (midnights + timedelta(hours=12)).dt.convert_time_zone(zone).dt.truncate("1d")
    return starts.dt.offset_by("1d").dt.offset_by("-1s").cast(midnights.dtype)
