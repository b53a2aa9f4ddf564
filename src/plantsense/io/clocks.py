"""A column of times, as text or as counts since an epoch. One spelling holds for all of it."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

import polars as pl

from plantsense.errors import PlantsenseError
from plantsense.io.cells import to_numbers
from plantsense.io.dates import format_of, parse_stamp, possible_orders

_DAY = 86_400_000_000
_EARLIEST, _LATEST = -100 * 365 * _DAY, 7000 * 365 * _DAY
EXCEL = "Excel day numbers"
# The range that puts a number between about 1980 and 2080; its unit and origin in microseconds.
# Those called "epoch" count in UTC.
_COUNTS = {
    EXCEL: (29_000, 66_000, _DAY, -25569 * _DAY),
    ".NET ticks": (6.24e17, 6.56e17, 0.1, -719162 * _DAY),
    "epoch seconds": (3e8, 3.5e9, 10**6, 0),
    "epoch milliseconds": (3e11, 3.5e12, 1000, 0),
    "epoch microseconds": (3e14, 3.5e15, 1, 0),
    "epoch nanoseconds": (3e17, 3.5e18, 0.001, 0),
    "epoch of Windows file times": (1.19e17, 1.52e17, 0.1, -134774 * _DAY),
}
_ORDER_NAMES = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}


class AmbiguousDates(PlantsenseError):
    """Nothing in the file tells the day from the month."""


def count_kind(number: float) -> str | None:
    """Which count since an epoch this number is, or "digits" for one like 20240313."""
    digits = f"{number:.0f}"
    if re.fullmatch(r"(19|20)\d{6}(\d{4}|\d{6})?", digits) and parse_stamp(digits, "ymd"):
        return "digits"
    return next((kind for kind, (low, high, *_) in _COUNTS.items() if low < number < high), None)


@dataclass
class Clock:
    """How to get times from the columns of one sheet."""

    column: str
    of_day: str | None = None  # a second column, with the time of day
    digits: int = 2  # of a time of day written as a number: 4 for 1430; 0 for Excel's fraction
    millis: str | None = None  # a further column, with the milliseconds
    fields: tuple[str, ...] = ()  # the columns after a year: month, day, and perhaps the time
    count: str | None = None  # for numbers, their `count_kind`
    elapsed: float | None = None  # for numbers that count from the start: microseconds in each
    order: str = "ymd"
    rival: str | None = None  # the order that the file or the user ruled out
    offset: int | None = None  # minutes east of UTC of the first time, if times are absolute
    format: str | None = None  # for polars' own parser, which is many times faster

    @property
    def columns(self) -> list[str]:
        return [self.column, *self.fields, *filter(None, [self.of_day, self.millis])]

    def describe(self) -> str:
        if self.elapsed:
            return "time elapsed, counted from 1970-01-01"
        return self.count if self.count in _COUNTS else _ORDER_NAMES[self.order]

    def learn(self, chunks: Iterable[pl.DataFrame], day_first: bool | None) -> None:
        """Settle the order of day and month, reading no more chunks than that takes."""
        if self.count in _COUNTS or self.elapsed:
            self.offset = 0 if (self.count or "").startswith("epoch") else None
            return
        doubtful = None
        for chunk in chunks:
            if chunk[self.column].dtype.is_temporal() and not self.of_day:
                return
            texts = self._examples(chunk)
            orders = possible_orders(texts, day_first)
            if orders:
                self._adopt(orders[0], texts)
            if len(orders) == 1:
                return
            differing = (t for t in texts if len({parse_stamp(t, each) for each in orders}) > 1)
            doubtful = doubtful or next(differing, None)
        if doubtful:
            raise AmbiguousDates(
                f"Dates such as {doubtful.strip()!r} can be read in more than one order; "
                "give --day-first or --month-first."
            )
        self.rival = None  # dates such as 3/3/2025 rule nothing out

    def _examples(self, chunk: pl.DataFrame) -> list[str]:
        text = self._text(chunk).drop_nulls()
        return text[:: len(text) // 400 + 1].to_list() + text[-3:].to_list()

    def _adopt(self, order: str, texts: list[str]) -> None:
        self.order, self.format = order, None
        self.rival = {"dmy": "mdy", "mdy": "dmy"}.get(order)
        # The first may be a midnight, which some programs write as a bare date.
        read = [*islice(((t, stamp) for t in texts if (stamp := parse_stamp(t, order))), 8)]
        if not read:
            return
        example, meant = max(read, key=lambda pair: len(pair[0]))
        self.offset, form = meant.offset, format_of(example, order)
        with suppress(pl.exceptions.PolarsError):
            if form and _quickly(pl.Series([example]), form)[0] == meant.micros:
                self.format = form

    def read(self, chunk: pl.DataFrame) -> pl.Series:
        """Times, null where there is none. They are in UTC if they say their offset."""
        cells = chunk[self.column]
        zone = None if self.offset is None else "UTC"
        if cells.dtype.is_temporal() and not self.of_day:
            times, zone = cells.dt.epoch("us"), getattr(cells.dtype, "time_zone", None)
        elif self.count in _COUNTS or self.elapsed:
            times = self._from_numbers(chunk)
        else:
            times = self._from_text(self._text(chunk))
        if self.millis:
            times += (to_numbers(chunk[self.millis]) * 1000).cast(int, strict=False).fill_null(0)
        return _plausible(times, zone)

    def _text(self, chunk: pl.DataFrame) -> pl.Series:
        if self.fields:
            parts = [
                pl.col(c).cast(pl.String).str.strip_chars().str.strip_suffix(".0")
                for c in (self.column, *self.fields)
            ]
            spelled = pl.format("{}-{}-{} {}:{}:{}", *parts, *[pl.lit(0)] * (6 - len(parts)))
            return chunk.select(spelled).to_series()
        text = chunk[self.column].cast(pl.String)
        text = text.str.strip_suffix(".0") if self.count else text
        if not self.of_day:
            return text
        day = text.str.strip_chars().str.replace(r"[ T]0?0:00(:00(\.0*)?)?$", "")
        return (day + " " + self._time_of_day(chunk)).fill_null(text)

    def _time_of_day(self, chunk: pl.DataFrame) -> pl.Series:
        """The second column, spelled as it would be after a date."""
        cells = chunk[self.of_day or ""].cast(pl.String).str.strip_chars().replace("", None)
        if not self.digits:
            nanos = (to_numbers(cells) * 86400).round().cast(int, strict=False) * 10**9
            return nanos.cast(pl.Time, strict=False).cast(pl.String).fill_null(cells)
        if cells.str.contains(r":\d\d:").all():
            return cells
        for period in cells.filter(cells.str.contains(r"^\d+:\d\d ?- ?\d+:\d\d$")).head(1):
            raise PlantsenseError(f"The time {period!r} is a period; give its end alone.")
        padded = cells.str.strip_suffix(".0").str.zfill(self.digits)
        spelled = padded.str.replace(r"(?i)^(\d\d?) ?(?:h|([ap]\.?m\.?))?$", "$1:00$2")
        return spelled.str.replace(r"^(\d\d)(\d\d)", "$1:$2")

    def _from_numbers(self, chunk: pl.DataFrame) -> pl.Series:
        text = pl.col(self.column).cast(pl.String).str.strip_chars().str.replace(",", ".")
        number = text.cast(pl.Float64, strict=False)
        unit, origin = (self.elapsed, 0) if self.elapsed else _COUNTS[self.count or ""][2:]
        micros = number * unit
        if self.count == EXCEL:
            # A day number cut to a few decimals misses its second by up to half of the last one.
            places = text.str.extract(r"\.(\d*)").str.len_bytes().fill_null(0).clip(5, 9)
            second = (micros / 1e6).round() * 1e6
            is_near = (micros - second).abs() <= 0.50001 * _DAY * 0.1**places
            micros = pl.when(is_near).then(second).otherwise(micros)
        if origin:  # so far from it, a float no longer holds microseconds
            micros = ((micros + origin) / 1000).round() * 1000
        times = chunk.select(micros.round().cast(pl.Int64, strict=False)).to_series()
        return times + self.since_midnight(chunk) if self.of_day else times

    def since_midnight(self, chunk: pl.DataFrame) -> pl.Series:
        return Clock("")._from_text("1970-01-01 " + self._time_of_day(chunk))

    def _from_text(self, text: pl.Series) -> pl.Series:
        times = (
            _quickly(text, self.format)
            if self.format
            else pl.Series(dtype=pl.Int64).clear(len(text))
        )
        if times.null_count() == text.null_count():
            return times
        rows = (times.is_null() & text.is_not_null()).arg_true()
        rest = text.gather(rows)
        read = {each: self._slowly(each) for each in rest.unique(maintain_order=True)}
        return times.scatter(rows, rest.replace_strict(read, return_dtype=pl.Int64))

    def _slowly(self, text: str) -> int | None:
        stamp = parse_stamp(text, self.order)
        if not stamp and self.rival and parse_stamp(text, self.rival):
            raise PlantsenseError(
                f"The date {text!r} cannot be read {self.describe()}; check --day-first or "
                "--month-first, and that all the dates are written alike."
            )
        if stamp and (stamp.offset is None) != (self.offset is None):
            raise PlantsenseError(f"Only some times give their offset from UTC; see {text!r}.")
        return stamp and stamp.micros


def _quickly(text: pl.Series, form: str) -> pl.Series:
    padded = any(cell and cell != cell.strip() for cell in text[:3])
    cells = pl.first().str.strip_chars() if padded else pl.first()
    times = cells.str.to_datetime(form, time_unit="us", strict=False, cache=False).dt.epoch("us")
    # To polars, the year 24 is in the first century.
    return (
        text.to_frame()
        .select(times.alias("t"))
        .select(pl.when(pl.first() > _EARLIEST).then("t"))
        .to_series()
    )


def _plausible(times: pl.Series, zone: str | None) -> pl.Series:
    if times.count() and not (times.min() > _EARLIEST and times.max() < _LATEST):  # type: ignore[operator]
        times = times.set(~times.is_between(_EARLIEST, _LATEST).fill_null(True), None)
    return times.cast(pl.Datetime("us", zone))
