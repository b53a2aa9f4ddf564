"""A column of times, as text or as counts since an epoch. One spelling holds for all of it."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass

import polars as pl

from plantsense.data.dates import format_of, parse_stamp, possible_orders
from plantsense.errors import PlantsenseError

_DAY = 86_400_000_000
_EXCEL_EPOCH = -25569 * _DAY
_EARLIEST, _LATEST = -100 * 365 * _DAY, 7000 * 365 * _DAY
EXCEL = "Excel day numbers"
# The ranges that put a number between about 1980 and 2080, and its unit in microseconds.
_COUNTS = {
    EXCEL: (29_000, 66_000, _DAY),
    "epoch seconds": (3e8, 3.5e9, 10**6),
    "epoch milliseconds": (3e11, 3.5e12, 1000),
    "epoch microseconds": (3e14, 3.5e15, 1),
    "epoch nanoseconds": (3e17, 3.5e18, 0.001),
}
_ORDER_NAMES = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}


class AmbiguousDates(PlantsenseError):
    """Nothing in the file tells the day from the month."""


def count_kind(number: float) -> str | None:
    """Which count since an epoch this number is, or "digits" for one like 20240313."""
    digits = f"{number:.0f}"
    if re.fullmatch(r"(19|20)\d{6}(\d{4}|\d{6})?", digits) and parse_stamp(digits, "ymd"):
        return "digits"
    return next((kind for kind, (low, high, _) in _COUNTS.items() if low < number < high), None)


@dataclass
class Clock:
    """How to get times from the columns of one sheet."""

    column: str
    of_day: str | None = None  # a second column, with the time of day
    fields: tuple[str, ...] = ()  # the columns after a year: month, day, and perhaps the time
    count: str | None = None  # for numbers, their `count_kind`
    elapsed: float | None = None  # for numbers that count from the start: microseconds in each
    order: str = "ymd"
    rival: str | None = None  # the order that the file or the user ruled out
    offset: int | None = None  # minutes east of UTC of the first time, if times are absolute
    format: str | None = None  # for polars' own parser, which is many times faster

    @property
    def columns(self) -> list[str]:
        return [self.column, *self.fields, *([self.of_day] if self.of_day else [])]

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

    def _examples(self, chunk: pl.DataFrame) -> list[str]:
        text = self._text(chunk).drop_nulls()
        return text[:: len(text) // 400 + 1].to_list() + text[-3:].to_list()

    def _adopt(self, order: str, texts: list[str]) -> None:
        self.order, self.format = order, None
        self.rival = {"dmy": "mdy", "mdy": "dmy"}.get(order)
        # The first may be a midnight, which some programs write as a bare date.
        read = [(text, stamp) for text in texts if (stamp := parse_stamp(text, order))][:8]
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
        if cells.dtype.is_temporal() and not self.of_day:
            return _plausible(cells.dt.epoch("us"), getattr(cells.dtype, "time_zone", None))
        counts = self.count in _COUNTS or self.elapsed
        times = self._from_numbers(chunk) if counts else self._from_text(self._text(chunk))
        return _plausible(times, None if self.offset is None else "UTC")

    def _text(self, chunk: pl.DataFrame) -> pl.Series:
        if self.fields:
            parts = [
                pl.col(c).cast(pl.String).str.strip_chars().str.strip_suffix(".0")
                for c in self.columns
            ]
            spelled = pl.format("{}-{}-{} {}:{}:{}", *parts, *[pl.lit(0)] * (6 - len(parts)))
            return chunk.select(spelled).to_series()
        if not self.of_day:
            text = chunk[self.column].cast(pl.String)
            return text.str.strip_suffix(".0") if self.count else text
        date, of_day = (
            pl.col(c).cast(pl.String).str.strip_chars().replace("", None) for c in self.columns
        )
        day = date.str.replace(r"[ T]0?0:00(:00(\.0*)?)?$", "")
        of_day = of_day.str.replace(r"^(\d\d?)(\.0)?$", "$1:00")
        # A sheet often gives the date on the first row of each day alone.
        return chunk.select((day.forward_fill() + " " + of_day).fill_null(date)).to_series()

    def _from_numbers(self, chunk: pl.DataFrame) -> pl.Series:
        text = pl.col(self.column).cast(pl.String).str.strip_chars().str.replace(",", ".")
        number = text.cast(pl.Float64, strict=False)
        if self.count != EXCEL:
            micros = number * (self.elapsed or _COUNTS[self.count or ""][2])
            return chunk.select(micros.round().cast(pl.Int64, strict=False)).to_series()
        seconds = (number + (pl.lit(_days(chunk[self.of_day])) if self.of_day else 0)) * 86400
        # A day number cut to a few decimals misses its second by up to half of the last one.
        places = text.str.extract(r"\.(\d*)").str.len_bytes().fill_null(0).clip(5, 9)
        whole = (seconds - seconds.round()).abs() <= 43201 * 0.1**places
        millis = (pl.when(whole).then(seconds.round()).otherwise(seconds) * 1000).round()
        return chunk.select((millis * 1000 + _EXCEL_EPOCH).cast(pl.Int64, strict=False)).to_series()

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


def _days(of_day: pl.Series) -> pl.Series:
    """Times of day, spelled out or as Excel's fractions, in days."""
    text = of_day.cast(pl.String).str.strip_chars()
    spelled = Clock("")._from_text("1970-01-01 " + text) / _DAY
    return spelled.fill_null(text.str.replace(",", ".").cast(pl.Float64, strict=False))
