"""Times as exports spell them. One spelling of the date holds for a whole column."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache, lru_cache

import polars as pl

from plantsense.errors import PlantsenseError

# The patterns are written to suit both polars and `re`.
_WORD = r"[^\W\d_]"
_OF_DAY = (
    r"(?:(?P<before>上午|下午|오전|오후) ?)?(?P<h>\d{1,2})[:.h时時](?P<m>\d{1,2})分?"
    r"(?:[:.]?(?P<s>\d{1,2})秒?(?:[.,:](?P<f>\d{1,9}))?)? ?(?:(?P<after>[ap])\.? ?m\.?)?"
)
_STAMP = (
    rf"(?i)^'?(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?(?P<a>\d{{1,4}}|{_WORD}{{3,10}})[-/. 年]+"
    rf"(?P<b>\d{{1,2}}|{_WORD}{{3,10}})[-/., 月]+(?P<c>\d{{4}}|\d{{1,2}})[日.]?"
    rf"(?:[T_:, 日-]+{_OF_DAY} ?(?P<utc>Z|UTC|GMT)? ?"
    r"(?:(?P<sign>[+-])(?P<oh>\d{1,2}):?(?P<om>\d\d)?)?)?$"
)
_COMPACT = r"^((?:19|20)\d\d)(\d\d)(\d\d)(?:[T_ ]?(\d\d):?(\d\d):?(\d\d)?)?"
TIME_OF_DAY = (
    r"(?i)^(?:上午|下午)? ?\d{1,2}:\d\d(?::\d\d(?:[.,:]\d+)?)? ?(?:[ap]\.?m\.?)?(?:Z|[+-][\d:]+)?$"
)
_MONTHS = {
    name: number
    for number, names in enumerate(
        (
            "jan jän ene gen",
            "feb fév fev",
            "mar mär mrz mrt",
            "apr avr abr",
            "may mai mag mei",
            "jun giu",
            "jul lug",
            "aug aoû ago",
            "sep set",
            "oct okt out ott",
            "nov",
            "dec dez déc dic",
        ),
        1,
    )
    for name in names.split()
}
_SAME_DIGITS = str.maketrans("023456789", "1" * 9)
_DAY = 86_400_000_000
_EXCEL_EPOCH = -25569 * _DAY
# The ranges that put a number between about 1980 and 2080, and its unit in microseconds.
_COUNTS = {
    "Excel day numbers": (29_000, 66_000, _DAY),
    "epoch seconds": (3e8, 3.5e9, 10**6),
    "epoch milliseconds": (3e11, 3.5e12, 1000),
    "epoch microseconds": (3e14, 3.5e15, 1),
    "epoch nanoseconds": (3e17, 3.5e18, 0.001),
}
_ORDER_NAMES = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}


class AmbiguousDates(PlantsenseError):
    """Nothing in the file tells the day from the month."""


@cache
def _stamp() -> re.Pattern[str]:
    return re.compile(_STAMP)


def shape_of(text: str) -> str:
    """The text with all its digits alike, so that what is found for one cell serves many."""
    return text.translate(_SAME_DIGITS)


def is_date(text: str) -> bool:
    return _has_date_shape(shape_of(text))


@lru_cache(4096)
def _has_date_shape(text: str) -> bool:
    match = _stamp().match(" ".join(text.split()))
    if not match:
        return bool(re.match(r"\d{8}[T_ ]\d\d", text))
    a, b, c = match.group("a", "b", "c")
    words = [part.lower()[:3] for part in (a, b) if not part.isdigit()]
    if words:
        return len(words) == 1 and words[0] in _MONTHS
    if len(a) == 4:
        return len(c) < 3
    return len(a) < 3 and len(c) > 1 and not re.match(r"\d+\.\d+\s|\d+\s", text)


def count_kind(numbers: pl.Series) -> str | None:
    """Which count since an epoch these numbers are, if they are one."""
    middle = numbers.drop_nans().median()
    if not isinstance(middle, float):
        return None
    if re.fullmatch(_COMPACT, f"{middle:.0f}") and len(f"{middle:.0f}") in (8, 14):
        return "digits"
    return next((kind for kind, (low, high, _) in _COUNTS.items() if low < middle < high), None)


@dataclass
class Clock:
    """How to get times from the columns of one file."""

    column: str
    of_day: str | None = None  # a second column, with the time of day
    count: str | None = None  # for numbers: a key of _COUNTS, or "digits"
    elapsed: float | None = None  # for numbers that count from the start: microseconds in each
    order: str = "ymd"
    offset: int | None = None  # minutes east of UTC of the first time, if times are absolute
    rival: str | None = None  # an order that was ruled out
    _format: str | None = field(default=None, repr=False)

    @property
    def columns(self) -> list[str]:
        return [self.column, *([self.of_day] if self.of_day else [])]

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
            text = self._text(chunk).drop_nulls()
            parts = _parts(text.gather_every(len(text) // 500 + 1).append(text.tail(1)))
            parts = parts.drop_nulls("a")
            orders = _possible_orders(parts, day_first) if parts.height else []
            if orders:
                self._adopt(orders[0], parts)
            if len(orders) == 1:
                return
            if orders and not _assemble(parts, orders[0]).equals(_assemble(parts, orders[1])):
                doubtful = doubtful or parts["text"][-1]
        if doubtful:
            raise AmbiguousDates(
                f"Dates such as {doubtful!r} can be read in more than one order; "
                "give --day-first or --month-first."
            )

    def _adopt(self, order: str, parts: pl.DataFrame) -> None:
        self.order, self.rival = order, {"dmy": "mdy", "mdy": "dmy"}.get(order)
        self.offset = next(iter(parts.select(_offset()).to_series().drop_nulls()), None)
        self._format = _quick_format(parts["text"][-1], _assemble(parts.tail(1), order), order)

    def read(self, chunk: pl.DataFrame) -> pl.Series:
        """Times, null where there is none. They are in UTC if they say their offset."""
        cells = chunk[self.column]
        if cells.dtype.is_temporal() and not self.of_day:
            return cells.cast(pl.Datetime("us", getattr(cells.dtype, "time_zone", None)))
        counts = self.count in _COUNTS or self.elapsed
        times = self._from_numbers(chunk) if counts else self._from_text(self._text(chunk))
        times = times.set(
            ~times.is_between(-370 * 366 * _DAY, 8000 * 365 * _DAY).fill_null(True), None
        )
        return times.cast(pl.Datetime("us", None if self.offset is None else "UTC"))

    def _text(self, chunk: pl.DataFrame) -> pl.Series:
        text = chunk[self.column].cast(pl.String)
        if not self.of_day:
            return text
        of_day = chunk[self.of_day].cast(pl.String).str.strip_chars().replace("", None)
        dates = (
            text.str.strip_chars().replace("", None).str.replace(r"[ T]0?0:00(:00(\.0*)?)?$", "")
        )
        # A sheet often gives the date on the first row of each day alone.
        joined = dates.forward_fill() + " " + of_day
        return joined.fill_null(text)

    def _from_numbers(self, chunk: pl.DataFrame) -> pl.Series:
        text = chunk[self.column].cast(pl.String).str.strip_chars().str.replace(",", ".")
        numbers = text.cast(pl.Float64, strict=False)
        if self.elapsed:
            return (numbers * self.elapsed).round().cast(pl.Int64, strict=False)
        unit = _COUNTS[self.count or ""][2]
        if unit != _DAY:
            return (numbers * unit).round().cast(pl.Int64, strict=False)
        if self.of_day:
            numbers += _days(chunk[self.of_day])
        # A day number cut to a few decimals misses its second by up to half of the last one.
        seconds = numbers * 86400
        places = text.str.extract(r"\.(\d*)").str.len_bytes().fill_null(0).clip(5, 9)
        whole = (seconds - seconds.round()).abs() <= 43201 * 0.1**places
        millis = (seconds.round().zip_with(whole, seconds) * 1000).round()
        return (millis * 1000 + _EXCEL_EPOCH).cast(pl.Int64, strict=False)

    def _from_text(self, text: pl.Series) -> pl.Series:
        times = pl.repeat(None, len(text), dtype=pl.Int64, eager=True)
        if self._format:
            quick = text.str.to_datetime(self._format, time_unit="us", strict=False, cache=False)
            times = quick.dt.epoch("us")
            times = times.set((times < -100 * 365 * _DAY).fill_null(False), None)  # 24 is not AD 24
        rows = (times.is_null() & text.is_not_null()).arg_true()
        if len(rows):
            rest = text.gather(rows)
            parts = _parts(rest.unique(maintain_order=True))
            times.scatter(rows, rest.replace_strict(parts["text"], self._from_parts(parts)))
        return times

    def _from_parts(self, parts: pl.DataFrame) -> pl.Series:
        times = _assemble(parts, self.order)
        if self.rival:
            others = parts.filter(times.is_null() & _assemble(parts, self.rival).is_not_null())
            if others.height:
                raise PlantsenseError(
                    f"The date {others['text'][0]!r} cannot be read {self.describe()}; check "
                    "--day-first or --month-first, and that all the dates are written alike."
                )
        odd = parts.filter(times.is_not_null(), _offset().is_null() != (self.offset is None))
        if odd.height:
            raise PlantsenseError(
                f"Some times give their offset from UTC and some do not; see {odd['text'][0]!r}."
            )
        return times


def _days(of_day: pl.Series) -> pl.Series:
    text = of_day.cast(pl.String).str.strip_chars()
    spelled = _assemble(_parts("1970-01-01 " + text), "ymd") / _DAY
    return spelled.fill_null(text.str.replace(",", ".").cast(pl.Float64, strict=False))


def _parts(text: pl.Series) -> pl.DataFrame:
    tidy = text.str.replace_all(r"\s+", " ").str.strip_chars()
    tidy = tidy.str.replace(_COMPACT, "$1-$2-$3 $4:$5:$6").str.replace(r" ::$|:$", "")
    tidy = tidy.str.replace("日", "日 ").str.strip_chars()
    return tidy.str.extract_groups(_STAMP).struct.unnest().with_columns(text=text)


def _number(name: str) -> pl.Expr:
    return pl.col(name).cast(pl.Int64, strict=False)


def _offset() -> pl.Expr:
    minutes = _number("oh") * 60 + _number("om").fill_null(0)
    signed = pl.when(pl.col("sign") == "-").then(-minutes).otherwise(minutes)
    return signed.fill_null(pl.when(pl.col("utc").is_not_null()).then(0))


def _assemble(parts: pl.DataFrame, order: str) -> pl.Series:
    """Microseconds, reading each date in `order` unless its own form says otherwise."""

    def part(letter: str) -> pl.Expr:
        usual, year_first, named = ("abc"[each.index(letter)] for each in (order, "ymd", "mdy"))
        unless_named = pl.when(_number("a").is_null()).then(named).otherwise(usual)
        return (
            pl.when(pl.col("a").str.contains(r"^\d{4}$")).then(year_first).otherwise(unless_named)
        )

    month_name = pl.col("M").str.to_lowercase().str.head(3)
    month = _number("M").fill_null(month_name.replace_strict(_MONTHS, default=None))
    year = _number("Y") + pl.when(_number("Y") < 70).then(2000).when(_number("Y") < 100).then(
        1900
    ).otherwise(0)
    date = pl.format("{}-{}-{}", year, month, "D").str.to_date("%Y-%m-%d", strict=False)
    half = pl.coalesce("after", "before").str.to_lowercase()
    hour = _number("h").fill_null(0)
    hour = (
        pl.when(half.is_null() | (hour > 12))
        .then(hour)
        .otherwise(hour % 12 + 12 * half.is_in(["p", "下午", "오후"]))
    )
    minute, second = _number("m").fill_null(0), _number("s").fill_null(0)
    seconds = hour * 3600 + minute * 60 + second
    fraction = pl.col("f").str.pad_end(6, "0").str.head(6).cast(pl.Int64, strict=False).fill_null(0)
    time = date.dt.epoch("d").cast(pl.Int64) * 86400 + seconds - 60 * _offset().fill_null(0)
    valid = (seconds <= 86400) & (minute < 60) & (second <= 60)
    fields = parts.with_columns(Y=part("y"), M=part("m"), D=part("d"))
    return fields.select(pl.when(valid).then(time * 10**6 + fraction)).to_series()


def _possible_orders(parts: pl.DataFrame, day_first: bool | None) -> list[str]:
    parts = parts.filter(pl.col("a").str.contains(r"^\d{1,2}$")) if _mixed(parts) else parts
    a, b, c, text = parts.select("a", "b", "c", "text").row(-1)
    if len(a) == 4 or "年" in text:
        return ["ymd"]
    if not a.isdigit():
        return ["mdy"]
    if not b.isdigit():
        return ["dmy"]
    if day_first is not None:
        return ["dmy" if day_first else "mdy"]
    # Of a year and a day with two digits each, the day is the one that changes more.
    if len(c) <= 2 and parts["c"].n_unique() > parts["a"].n_unique() + 1:
        return ["ymd"]
    orders = ["dmy", "mdy"]
    if len(c) <= 2 and f"{a}-" in text and parts["a"].n_unique() == 1:
        orders.append("ymd")
    unread = [_assemble(parts, order).null_count() for order in orders]
    orders = [order for order, count in zip(orders, unread, strict=True) if count == min(unread)]
    return orders[:1] if f"{a}." in text else orders  # no country puts the month first with dots


def _mixed(parts: pl.DataFrame) -> bool:
    """Whether some dates begin with a day or month, whatever the others do."""
    return bool(parts["a"].str.contains(r"^\d{1,2}$").any())


def _quick_format(example: str, meant: pl.Series, order: str) -> str | None:
    """A format for polars' own parser, many times faster, that reads the example as meant."""
    match = re.fullmatch(
        r"\d+([-/.])(\w+?)\1(\d+)([ T])\d+:\d+(:\d+)?(\.\d+)?( [AP]M|Z|[+-][\d:]+)?", example
    )
    if not match:
        return None
    mark, month, _, between, seconds, fraction, suffix = match.groups("")
    ending = {" AM": " %p", " PM": " %p", "Z": "Z", "": ""}.get(suffix, "%#z")
    of_day = ("%I" if "%p" in ending else "%H") + ":%M" + (":%S" if seconds else "")
    of_day += "%.f" if fraction else ""
    for year in ("%Y", "%y"):
        codes = {"y": year, "m": "%m" if month.isdigit() else "%b", "d": "%d"}
        form = mark.join(codes[letter] for letter in order) + between + of_day + ending
        read = pl.Series([example]).str.to_datetime(form, time_unit="us", strict=False)
        if meant[0] is not None and read.dt.epoch("us")[0] == meant[0]:
            return form
    return None
