"""How the times in a column are written, and reading them. One format holds for all of it."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import islice

import polars as pl

from plantsense.errors import AmbiguityError, PlantsenseError
from plantsense.io import vendors
from plantsense.io.body import Body
from plantsense.io.cells import has_text, to_hours, to_numbers
from plantsense.io.dates import (
    DAY,
    HOUR,
    format_of,
    has_open_order,
    has_time_of_day,
    parse_stamp,
    possible_orders,
    time_of_day_text,
)
from plantsense.io.options import DATE_ORDERS, ReadOptions
from plantsense.io.time_columns import EXCEL, TimeColumns, TimeScale
from plantsense.times import to_micros

_EARLIEST, _LATEST = -100 * 365 * DAY, 7000 * 365 * DAY
_MIDNIGHT_WITH_OFFSET = r"(?i)[T ](?:0?0:?00(?::?00)?(?:[.,]0+)? ?[^\d\s:.,]|12:00(?::00)? ?am)"
_SWAPPED = {"dmy": "mdy", "mdy": "dmy"}
_ORDER_FLAGS = {
    "dmy": "--day-first",
    "mdy": "--month-first",
    "ymd": "--date-format ymd for the year first",
}
_ORDER_OPTIONS: dict[str, ReadOptions] = {
    "dmy": {"day_first": True},
    "mdy": {"day_first": False},
    "ymd": {"date_format": "ymd"},
}


@dataclass(frozen=True)
class TimeFormat:
    """One way to read the times of some columns."""

    source: TimeColumns
    order: str = "ymd"
    offset: int | None = None  # minutes east of UTC of the first time, if times are absolute
    pattern: str | None = None  # for polars' own parser, which is many times faster
    given: str = ""  # the user's format, beside which nothing else is accepted
    example: str = ""  # a date whose meaning depends on the order

    def describe(self) -> str:
        if self.given:
            return f"written as {self.given}"
        return self.source.scale.name if self.source.scale else DATE_ORDERS[self.order]

    def read(self, chunk: pl.DataFrame) -> pl.Series:
        """Times, null where there is none. They are in UTC if they say their offset."""
        source, cells = self.source, chunk[self.source.column]
        zone = None if self.offset is None else "UTC"
        if cells.dtype.is_temporal() and not source.of_day:
            times, zone = cells.dt.epoch("us"), getattr(cells.dtype, "time_zone", None)
        elif source.scale:
            times = _from_numbers(cells, source.scale)
        else:
            times = self._from_text(_text(source, chunk, bool(self.given)))
        if source.scale and source.of_day:
            hours = time_of_day_text(chunk[source.of_day], source.digits)
            times += TimeFormat(source)._from_text("1970-01-01 " + hours)
        if source.millis:
            times += (to_numbers(chunk[source.millis]) * 1000).cast(int, strict=False).fill_null(0)
        if not (times.min() or 0) > _EARLIEST or not (times.max() or 0) < _LATEST:  # type: ignore[operator]
            times = times.set(~times.is_between(_EARLIEST, _LATEST).fill_null(True), None)
        return times.cast(pl.Datetime("us", zone))

    def is_midnight(self, chunk: pl.DataFrame, times: pl.Series) -> pl.Series:
        """Which of the times that were read are a midnight on the clock they were written by."""
        if self.offset is None or self.source.scale:
            return (times.dt.time().to_physical() == 0).fill_null(False)
        return _text(self.source, chunk).str.contains(_MIDNIGHT_WITH_OFFSET) & times.is_not_null()

    def has_only_date(self, chunk: pl.DataFrame, is_midnight: pl.Series) -> pl.Series:
        """Which of the midnights are written without a time of day."""
        source = self.source
        if source.of_day:
            return is_midnight & ~has_text(chunk[source.of_day])
        if source.scale or self.given:
            return is_midnight & bool(source.scale and source.scale.name == EXCEL.name)
        text = _text(source, chunk)
        dates = [each for each in text.filter(is_midnight).unique() if not has_time_of_day(each)]
        return is_midnight & text.is_in(dates)

    def without_time_of_day(self) -> "TimeFormat":
        source, given = (
            replace(self.source, of_day=None),
            re.sub(r"[ ,T_-]*%[HI].*", "", self.given),
        )
        return replace(self, source=source, given=given, pattern=None)

    def _from_text(self, text: pl.Series) -> pl.Series:
        unread = pl.Series(dtype=pl.Int64).clear(len(text))
        times = _parse_all(text, self.pattern) if self.pattern else unread
        if times.null_count() == text.null_count():
            return times
        rows = (times.is_null() & text.is_not_null()).arg_true()
        rest = text.gather(rows)
        read = {each: self.parse(each) for each in rest.unique(maintain_order=True)}
        return times.scatter(rows, rest.replace_strict(read, return_dtype=pl.Int64))

    def parse(self, text: str) -> int | None:
        if self.given:
            with suppress(ValueError, re.error):
                return to_micros(datetime.strptime(text.strip(), self.given))
            return None
        stamp = parse_stamp(text, self.order)
        if not stamp and self.order in _SWAPPED and parse_stamp(text, _SWAPPED[self.order]):
            raise PlantsenseError(
                f"The date {text!r} cannot be read {self.describe()}; check --day-first or "
                "--month-first, and that all the dates are written alike."
            )
        if stamp and (stamp.offset is None) != (self.offset is None):
            raise PlantsenseError(f"Only some times give their offset from UTC; see {text!r}.")
        return stamp and stamp.micros


def possible_formats(source: TimeColumns, body: Body, options: ReadOptions) -> list[TimeFormat]:
    """The formats that fit the sample and the options: several, if the dates are ambiguous."""
    given = options.get("date_format") or ""
    if source.scale:
        return [TimeFormat(source, offset=0 if source.scale.is_utc else None)]
    if body.sample[source.column].dtype.is_temporal() and not source.of_day:
        return [TimeFormat(source)]
    if "%" in given:
        return [_given_format(source, body, given)]
    text = _text(source, body.sample).drop_nulls()
    texts = text[:: len(text) // 400 + 1].to_list() + text[-3:].to_list()
    orders, example = possible_orders(texts) or ["ymd"], ""
    is_open = any(map(has_open_order, texts[:: len(texts) // 20 + 1]))
    if is_open:
        if given in DATE_ORDERS:
            orders = [given]
        elif (day_first := options.get("day_first")) is not None and orders != ["ymd"]:
            orders = ["dmy" if day_first else "mdy"]
    if is_open or orders != ["ymd"]:
        compared = {*orders, _SWAPPED.get(orders[0], "dmy")}
        differing = (each for each in texts if len({parse_stamp(each, o) for o in compared}) > 1)
        example = next(differing, "")
    formats = [_format_in(order, source, texts, example) for order in orders]
    return _fitting_day_numbers(formats, body) if example else formats[:1]


def settled_order(choices: Iterable[list[TimeFormat]]) -> str | None:
    """The order of dates in the columns that leave no doubt, if these agree."""
    orders = {formats[0].order for formats in choices if len(formats) == 1 and formats[0].example}
    return orders.pop() if len(orders) == 1 else None


def choose_format(formats: list[TimeFormat], order: str | None) -> TimeFormat:
    """The only format, or else the one in the order that other columns or files have settled."""
    for each in formats:
        if len(formats) == 1 or each.order == order:
            return each
    raise AmbiguityError(
        f"Dates such as {formats[0].example.strip()!r} can be read in more than one order; "
        f"give {' or '.join(_ORDER_FLAGS[each.order] for each in formats)}.",
        {DATE_ORDERS[each.order].capitalize(): _ORDER_OPTIONS[each.order] for each in formats},
    )


def _format_in(order: str, source: TimeColumns, texts: list[str], example: str) -> TimeFormat:
    # The first may be a midnight, which some programs write as a bare date.
    read = [*islice(((text, stamp) for text in texts if (stamp := parse_stamp(text, order))), 8)]
    if not read:
        return TimeFormat(source, order, example=example)
    longest, meant = max(read, key=lambda pair: len(pair[0]))
    pattern = _if_it_reads(format_of(longest, order), longest, meant.micros)
    return TimeFormat(source, order, meant.offset, pattern, example=example)


def _given_format(source: TimeColumns, body: Body, given: str) -> TimeFormat:
    found = TimeFormat(source, offset=0 if "%z" in given else None, given=given)
    texts = _text(source, body.sample, is_given=True).drop_nulls().head(20)
    for text in texts:
        if (micros := found.parse(text)) is not None:
            return replace(found, pattern=_if_it_reads(given.replace(".%f", "%.f"), text, micros))
    if len(texts):
        raise PlantsenseError(f"The time {texts[0]!r} does not fit --date-format {given!r}.")
    return found


def _if_it_reads(pattern: str | None, text: str, micros: int) -> str | None:
    """The pattern, if polars gives the right time with it."""
    with suppress(pl.exceptions.PolarsError):
        if pattern and _parse_all(pl.Series([text]), pattern)[0] == micros:
            return pattern
    return None


def _fitting_day_numbers(formats: list[TimeFormat], body: Body) -> list[TimeFormat]:
    """A vendor's column of day numbers tells the order of the dates beside it."""
    vendor = vendors.vendor_of(body.header.names)
    columns = [c for c, name in body.plain_names.items() if vendor and name == vendor.serial != ""]
    if len(formats) == 1 or not columns:
        return formats
    micros = to_numbers(body.sample[columns[0]], comma=True) / 1e6 * DAY + EXCEL.origin
    errors = [(each.read(body.sample).dt.epoch("us") - micros).abs() for each in formats]
    fitting = [each for each, error in zip(formats, errors, strict=True) if (error < DAY).all()]
    return fitting[:1] or formats


def _text(source: TimeColumns, chunk: pl.DataFrame, is_given: bool = False) -> pl.Series:
    """The cells of all the columns as one text for each row."""
    text = chunk[source.column].cast(pl.String)
    if source.fields:
        columns = pl.col(source.column, *source.fields).cast(pl.String)
        parts = chunk.select(columns.str.strip_chars().str.strip_suffix(".0"))
        text = parts.select(pl.concat_str(pl.all(), separator=" ")).to_series()
        text = text if is_given else _joined_fields(parts, source.is_day_of_year)
    elif text.head(50).str.contains(r"^\d{8,}\.0$").any():  # such as 20240313, kept as a float
        text = text.str.strip_suffix(".0")
    if not source.of_day:
        return text
    day = text.str.strip_chars().str.replace(r"[ T]0?0:00?(:00?(\.0*)?)?$", "")
    return (day + " " + time_of_day_text(chunk[source.of_day], source.digits)).fill_null(text)


def _joined_fields(parts: pl.DataFrame, is_day_of_year: bool) -> pl.Series:
    fields = [pl.col(name) for name in parts.columns]
    if is_day_of_year:
        day = pl.format("{} {}", *fields[:2]).str.to_date("%Y %j", strict=False)
        date, hours = day.cast(pl.String), fields[2:]
    else:
        date, hours = pl.format("{}-{}-{}", *fields[:3]), fields[3:]
    zeros = [pl.lit(0)] * (3 - len(hours))
    return parts.select(pl.format("{} {}:{}:{}", date, *hours, *zeros)).to_series()


def _from_numbers(cells: pl.Series, scale: TimeScale) -> pl.Series:
    text = pl.first().cast(pl.String).str.strip_chars().str.replace(",", ".")
    number = text.cast(pl.Float64, strict=False)
    if scale.is_elapsed and cells.dtype == pl.String:
        number = number.fill_null(to_hours(cells) * HOUR / scale.unit)
    micros = number * scale.unit
    if scale.name == EXCEL.name:
        # A day number cut to a few decimals misses its second by up to half of the last one.
        places = text.str.extract(r"\.(\d*)").str.len_bytes().fill_null(0).clip(5, 9)
        second = (micros / 1e6).round() * 1e6
        is_near = (micros - second).abs() <= 0.50001 * DAY * 0.1**places
        micros = pl.when(is_near).then(second).otherwise(micros)
    micros += scale.origin
    if scale.origin and not scale.is_elapsed:  # so far from it, a float holds no microseconds
        micros = (micros / 1000).round() * 1000
    return cells.to_frame().select(micros.round().cast(pl.Int64, strict=False)).to_series()


def _parse_all(text: pl.Series, pattern: str) -> pl.Series:
    is_padded = any(cell and cell != cell.strip() for cell in text[:3])
    cells = pl.first().str.strip_chars() if is_padded else pl.first()
    times = cells.str.to_datetime(pattern, time_unit="us", strict=False, cache=False)
    micros = text.to_frame().select(times.dt.epoch("us").alias("micros"))
    # To polars, the year 24 is in the first century.
    return micros.select(pl.when(pl.first() > _EARLIEST).then("micros")).to_series()
