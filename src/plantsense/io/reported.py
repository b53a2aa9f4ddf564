"""When lab results became known. In doubt it is the later time, so that nothing looks ahead."""

import polars as pl

from plantsense.io.time_formats import TimeFormat


def reported_that_day(form: TimeFormat, chunk: pl.DataFrame, sampled: pl.Series) -> pl.Series:
    """From the date of the sample, and the time of day of its report."""
    times = form.read(chunk)
    times = times.dt.offset_by("1d").zip_with((times < sampled).fill_null(False), times)
    return times.set(chunk[form.source.of_day or ""].is_null(), None)


def reported_times(
    form: TimeFormat, chunk: pl.DataFrame, sampled: pl.Series, is_workbook: bool
) -> pl.Series:
    """A report with only a date counts from the last second of that day."""
    times = form.read(chunk)
    is_midnight = form.is_midnight(chunk, times)
    is_date = form.has_only_date(chunk, is_midnight)
    is_too_early = times.dt.epoch("us") < sampled.dt.epoch("us")
    # Many programs write a date as its midnight. That shows if no report has another time, or if
    # one would come before its sample. A workbook keeps no difference between the two.
    if (
        is_midnight.sum() == times.count()
        or (is_midnight & ~is_date & is_too_early).any()
        or (is_workbook and not form.source.of_day)
    ):
        is_date = is_midnight
    if times.has_nulls() and (form.given or form.source.of_day):
        is_date |= times.is_null()
        times = times.fill_null(form.without_time_of_day().read(chunk))
    return times.dt.offset_by("1d").dt.offset_by("-1s").zip_with(is_date, times)
