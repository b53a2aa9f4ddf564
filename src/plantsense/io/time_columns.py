"""Finding the columns that hold the times."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import takewhile
from typing import NamedTuple

import numpy as np
import polars as pl

from plantsense.data.names import plain
from plantsense.data.units import conversion
from plantsense.errors import AmbiguityError, PlantsenseError
from plantsense.io import vendors
from plantsense.io.body import Body
from plantsense.io.cells import to_numbers
from plantsense.io.dates import DAY, TIME_OF_DAY, is_date, parse_stamp, time_of_day_text
from plantsense.io.options import ELAPSED_UNITS, ReadOptions, is_none

_FIELDS = ("year", "month", "day", "hour", "minute", "second")
_DAY_OF_YEAR = ("doy", "dayofyear", "julianday", "jday", "julian", "yday", "day")
_OF_DAY = re.compile(
    r"(sampl(e|ing))?(time|hour)|hhmm(ss)?|h(ou)?rmin(ute)?|(uhr)?zeit|stunde|hora|heure|小时|时间"
)
_FRACTION = r":\d\d[.,]0*[1-9]"
_MILLIS = ("millitm", "millisecond", "milliseconds", "millis", "msec")


class TimeScale(NamedTuple):
    """Numbers that count time: the microseconds in each, and those from 1970 to their zero."""

    name: str
    unit: float
    origin: int = 0
    is_utc: bool = False
    is_elapsed: bool = False


EXCEL = TimeScale("Excel day numbers", DAY, -25569 * DAY)
# With the numbers that lie between about 1980 and 2080.
_SCALES = {
    EXCEL: (29_000, 66_000),
    TimeScale(".NET ticks", 0.1, -719162 * DAY): (6.24e17, 6.56e17),
    TimeScale("epoch seconds", 10**6, is_utc=True): (3e8, 3.5e9),
    TimeScale("epoch milliseconds", 1000, is_utc=True): (3e11, 3.5e12),
    TimeScale("epoch microseconds", 1, is_utc=True): (3e14, 3.5e15),
    TimeScale("epoch nanoseconds", 0.001, is_utc=True): (3e17, 3.5e18),
    TimeScale("Windows file times", 0.1, -134774 * DAY, is_utc=True): (1.19e17, 1.52e17),
}


@dataclass(frozen=True)
class TimeColumns:
    """The columns that together give one time for each row."""

    column: str
    scale: TimeScale | None = None  # if `column` holds numbers
    of_day: str | None = None  # a second column, with the time of day
    digits: int = 2  # of that, if it holds numbers; see `time_of_day_text`
    millis: str | None = None  # a further column, with the milliseconds
    fields: tuple[str, ...] = ()  # after a year: the month, the day, and perhaps the time
    is_day_of_year: bool = False  # the first of `fields` stands for both the month and the day

    @property
    def columns(self) -> list[str]:
        return [self.column, *self.fields, *filter(None, [self.of_day, self.millis])]

    @property
    def is_elapsed(self) -> bool:
        return bool(self.scale and self.scale.is_elapsed)


def find_times(body: Body, options: ReadOptions) -> tuple[list[TimeColumns], TimeColumns | None]:
    """What may time the rows, likeliest first, and the time of a lab's reports."""
    if is_none(options.get("time")):
        return [], None
    names, form = body.plain_names, options.get("date_format") or ""
    found = list(time_candidates(body))
    found = [each for each in found if not each.is_elapsed] or found
    found.sort(key=lambda each: _rank(each, body))
    given = body.columns_named(wanted) if (wanted := options.get("time")) else []
    if not given and form and not found:
        given = [next((column for column in names if vendors.TIME.search(names[column])), "0")]
    if given:
        own = [each for each in found if [each.column] == given and not each.scale]
        chosen = own[0] if own and "%" not in form else _chosen(body, given, form)
        rest = [each for each in found if not {*each.columns} & {*chosen.columns}]
        found = [chosen, *(each for each in rest if not each.is_elapsed)]
    if not found:
        _refuse_unread_times(body)
        return [], None
    reported = next((c for c in found[1:] if vendors.REPORTED.search(names[c.column])), None)
    reported = reported or _reported_that_day(body, found[0])
    return [each for each in found if each is not reported], reported


def _rank(times: TimeColumns, body: Body) -> tuple[bool, ...]:
    name, cells = body.plain_names[times.column], body.sample[times.of_day or times.column]
    return (
        bool(vendors.REPORTED.search(name)),
        not vendors.SAMPLED.search(name),
        cells.null_count() > len(cells) / 2,
        bool(re.search("change|modified|updated|export", name)),
        bool(re.search("start|begin|^from|^von|开始", name)),  # a period is known once it ends
        bool(times.scale),
        not (times.of_day or name in ("time", "timestamp", "datetime", "")),
    )


def time_candidates(body: Body) -> Iterator[TimeColumns]:
    names, vendor = body.plain_names, vendors.vendor_of(body.header.names)
    kinds = {column: _kind(body.sample[column]) for column in names}
    of_day = {c for c, kind in kinds.items() if kind == "time of day"}
    of_day -= {c for c in of_day if vendors.LIKE_DURATION.search(names[c])}
    of_day |= {c for c, kind in kinds.items() if kind == "other" and _OF_DAY.fullmatch(names[c])}
    if "date" not in kinds.values():
        yield from _in_fields(body, of_day)
    taken: set[str] = set()
    for column, name in names.items():
        found, after = None, str(int(column) + 1)
        if kinds[column] == "date" or (kinds[column] == "empty" and _awaits_times(name)):
            found = TimeColumns(column)
        elif kinds[column] == "other" and vendor and name and name == plain(vendor.elapsed):
            found = TimeColumns(column, _elapsed_since_start(body, column))
        elif kinds[column] == "other":
            # A tag's name may stand over its times, with nothing over the values beside them.
            found = counted_time(body, column, "") if name and names.get(after) == "" else None
            if not found and (_may_count(name) or column == "0"):
                found = counted_time(body, column, name)
        if not found or column in taken:
            continue
        beside = [c for step in (1, -1, 2) if (c := str(int(column) + step)) in of_day - taken]
        if beside and _is_time_of_day(body, found, beside[0], kinds[beside[0]]):
            found = replace(found, of_day=beside[0], digits=_digits(body.sample[beside[0]]))
            taken.add(beside[0])
        after = str(max(map(int, found.columns)) + 1)
        if names.get(after) in _MILLIS:
            has_fraction = body.sample[column].cast(pl.String).str.contains(_FRACTION).any()
            found = found if has_fraction else replace(found, millis=after)
        yield found


def _in_fields(body: Body, of_day: set[str]) -> Iterator[TimeColumns]:
    """A year, then a month and a day or the day of the year, and perhaps the time."""
    columns = {name: column for column, name in body.plain_names.items()}
    found = [columns[name] for name in takewhile(columns.__contains__, _FIELDS)]
    day_fields = 2 if len(found) == 1 else 3
    if day_fields == 2:
        found += [columns[name] for name in _DAY_OF_YEAR if name in columns][:1]
        found += [columns[name] for name in takewhile(columns.__contains__, _FIELDS[3:])]
        found = found if {*_DAY_OF_YEAR} & {*columns} else []
    if len(found) < day_fields:
        return
    times = TimeColumns(found[0], fields=tuple(found[1:]), is_day_of_year=day_fields == 2)
    if len(found) <= day_fields + 1 and of_day:
        hours = min(of_day, key=int)
        fields, digits = tuple(found[1:day_fields]), _digits(body.sample[hours])
        times = replace(times, fields=fields, of_day=hours, digits=digits)
    yield times


def _is_time_of_day(body: Body, date: TimeColumns, column: str, kind: str) -> bool:
    """Whether the column completes the date. A "Time" may also be how long something took."""
    dates, cells, name = body.sample[date.column], body.sample[column], body.plain_names[column]
    if date.scale and (date.is_elapsed or date.scale != _excel(body)):
        return False
    timed = dates.cast(pl.String).str.contains(r"[1-9]\d?:\d\d|:\d?[1-9]|^\d+[.,]\d*[1-9]\d*$")
    if timed.sum() > timed.count() / 10:
        return False
    hours = time_of_day_text(cells[:: len(cells) // 200 + 1], _digits(cells)).drop_nulls()
    valid = sum(parse_stamp(f"1970-01-01 {each}", "ymd") is not None for each in hours)
    is_named = len(name) < 4 or _OF_DAY.search(name) or _may_count(name)
    # Where each row has a date of its own, nothing but a name speaks for a time of day.
    if not is_named and not vendors.SAMPLED.search(name) and dates.n_unique() == len(dates) > 2:
        return False
    return valid > 0.8 * len(hours) or (kind == "time of day" and bool(is_named))


def _reported_that_day(body: Body, sampled: TimeColumns) -> TimeColumns | None:
    """A sheet may give one date, and the times of day of the sample and of the report."""
    for column, name in body.plain_names.items():
        is_report = vendors.REPORTED.search(name) and sampled.of_day not in (None, column)
        if is_report and _kind(body.sample[column]) == "time of day":
            return replace(sampled, of_day=column)
    return None


def _awaits_times(name: str) -> bool:
    return name == "reported" or bool(vendors.ONLY_TIME.fullmatch(name))


def _may_count(name: str) -> bool:
    is_lab_time = re.fullmatch(r"(sampled|reported|collected)(at|on)?", name)
    return bool(is_lab_time or vendors.TIME.search(name))


def _kind(cells: pl.Series) -> str:
    if cells.dtype != pl.String:
        return "date" if cells.dtype.is_temporal() else "other" if cells.count() else "empty"
    filled = cells.drop_nulls() if cells.null_count() else cells
    spread = map(filled.item, range(0, len(filled), len(filled) // 12 + 1))
    texts = [*filter(None, map(str.strip, spread))]
    if not texts:
        return "empty"
    if 2 * sum(bool(re.match(TIME_OF_DAY, text)) for text in texts) > len(texts):
        return "time of day"
    return "date" if 2 * sum(map(is_date, texts)) >= len(texts) else "other"


def _digits(of_day: pl.Series) -> int:
    numbers = to_numbers(of_day).drop_nans().drop_nulls().to_numpy()
    if (numbers % 1).any() and numbers.max() <= 1:
        return 0
    padded = of_day.cast(pl.String).str.extract(r"^\s*(\d+)").str.len_bytes().fill_null(0)
    return 6 if (padded > 4).any() or (numbers > 2400).any() else 4 if (padded > 2).any() else 2


def _excel(body: Body) -> TimeScale:
    return EXCEL._replace(origin=EXCEL.origin + 1462 * DAY * body.sheet.counts_from_1904)


def _elapsed(unit: str, origin: int = 0) -> TimeScale | None:
    seconds = conversion(unit.lower(), "s") if unit else None  # As a time, "MS" is no conductance.
    name = f"time elapsed in {unit}" + ("" if origin else ", counted from 1970-01-01")
    return seconds and TimeScale(name, seconds[0] * 10**6, origin, is_elapsed=True)


def _elapsed_since_start(body: Body, column: str) -> TimeScale | None:
    """Seconds, of which the first is at the date and time that stand above the header."""
    above = {plain(row[0]): row[1].strip() for row in body.header.skipped if len(row) > 1}
    hour = re.sub(r"([.,]\d{6})\d+", r"\1", above.get("time", ""))
    start = parse_stamp(f"{above.get('date')} {hour}", "ymd")
    first = to_numbers(body.sample[column]).fill_nan(None).drop_nulls().head(1).sum()
    return _elapsed("seconds", start.micros - round(first * 10**6) if start else 0)


def _finite(cells: pl.Series) -> np.ndarray:
    numbers = to_numbers(cells).to_numpy()
    return numbers[np.isfinite(numbers)]


def counted_time(body: Body, column: str, name: str, is_sure: bool = False) -> TimeColumns | None:
    """A column of numbers as times, if they count from an epoch or from the start of a run."""
    numbers = _finite(body.sample[column])
    if not len(numbers):
        return None
    middle, steps = np.median(numbers), np.diff(numbers)
    scale = next((each for each, (low, high) in _SCALES.items() if low < middle < high), None)
    is_ordered = steps.any() and max(np.mean(steps >= 0), np.mean(steps <= 0)) >= 0.9
    elapsed = _elapsed(body.header.units[int(column)] if name else "")
    if elapsed and not (scale and scale.is_utc):
        is_named = re.fullmatch("t|time|zeit|elapsed(time)?|时间", name)
        return TimeColumns(column, elapsed) if is_sure or (is_ordered and is_named) else None
    digits = f"{middle:.0f}"  # such as 20240313
    is_date = re.fullmatch(r"(19|20)\d{6}(\d{4}|\d{6})?", digits) and parse_stamp(digits, "ymd")
    if not is_date and (not scale or np.quantile(numbers, 0.02) < _SCALES[scale][0]):
        return None
    # "Run time" can pass through the range of day numbers, but a time column says what it is.
    is_named = vendors.ONLY_TIME.fullmatch(name) or re.search("date|stamp|sampl|report", name)
    if is_sure or is_named or (is_ordered and (not name or scale != EXCEL)):
        return TimeColumns(column, None if is_date else _excel(body) if scale == EXCEL else scale)
    return None


def _chosen(body: Body, columns: list[str], form: str) -> TimeColumns:
    """The times that --time names: one column, or a date and a time of day."""
    column, *others = columns
    cells = body.sample[column]
    found: TimeColumns | None = TimeColumns(column)
    if "%" in form:
        return TimeColumns(column, fields=tuple(others))
    if form in ("excel", *ELAPSED_UNITS):
        found = TimeColumns(column, _excel(body) if form == "excel" else _elapsed(form))
    elif _kind(cells) != "date":
        found = _chosen_numbers(body, column)
    if found is None or len(others) > 1 or (others and found.is_elapsed):
        raise _unread(body.name_of(column), cells)
    if not others:
        return found
    return replace(found, of_day=others[0], digits=_digits(body.sample[others[0]]))


def _chosen_numbers(body: Body, column: str) -> TimeColumns | None:
    """Numbers that are no dates are elapsed time: in seconds, unless the name gives a unit."""
    name, cells = body.name_of(column), body.sample[column]
    numbers = _finite(cells)
    if cells.dtype == pl.String and cells.str.contains(r"^\s*\d+:\d\d:\d\d").any():
        return TimeColumns(column, _elapsed("seconds"))
    words = re.findall(r"[A-Z]?[a-z]+|[A-Z]+", name)
    named = next(filter(None, map(_elapsed, words[::-1])), None)
    found = counted_time(body, column, plain(name), is_sure=True)
    if found and found.scale == _excel(body) and not re.search("date|day|stamp", plain(name)):
        if not named and not (numbers % 1).any():
            raise AmbiguityError(
                f"The numbers in {name!r} could be Excel's days or elapsed time; "
                "give --date-format excel or --date-format seconds.",
                {"Excel's days": {"date_format": "excel"}, "Seconds": {"date_format": "seconds"}},
            )
        found = None if named else found
    if found or len(numbers) <= cells.count() / 2:
        return found
    return TimeColumns(column, named or _elapsed("seconds"))


def _refuse_unread_times(body: Body) -> None:
    """Times that cannot be read must not pass for a table of independent samples."""
    for column, name in body.plain_names.items():
        cells = body.sample[column]
        if cells.dtype != pl.String or not cells.count():
            continue
        has_hours = cells.str.contains(r"\d.*[\sT]\d{1,2}:\d\d").sum() > cells.count() / 2
        if has_hours or (vendors.ONLY_TIME.fullmatch(name) and to_numbers(cells).is_nan().all()):
            raise _unread(body.name_of(column), cells)


def _unread(name: str, cells: pl.Series) -> PlantsenseError:
    example = next(iter(cells.drop_nulls()), "")
    return PlantsenseError(
        f"Cannot read {str(example)[:40]!r} in column {name!r} as a date and time; give its "
        "--date-format, or name another column (or none) with --time."
    )
