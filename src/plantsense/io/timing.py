"""Finding the columns of a sheet that hold its times."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import takewhile

import numpy as np
import polars as pl

from plantsense.data.names import plain
from plantsense.durations import MICROSECOND, parse_duration
from plantsense.errors import PlantsenseError, unknown_name
from plantsense.io import vendors
from plantsense.io.cells import to_numbers
from plantsense.io.clocks import EXCEL, AmbiguousDates, Clock, count_kind
from plantsense.io.dates import TIME_OF_DAY, is_date
from plantsense.io.options import ReadOptions
from plantsense.io.sheets import Sheet
from plantsense.io.vendors import Vendor

_FIELDS = ("year", "month", "day", "hour", "minute", "second")
_OF_DAY = re.compile(r"(sampl(e|ing))?(time|hour)|hhmm(ss)?|(uhr)?zeit|stunde|hora|heure|小时|时间")
_FRACTION = r":\d\d[.,]0*[1-9]"
_MILLIS = ("millitm", "millisecond", "milliseconds", "millis", "msec")


def find_clocks(
    sheet: Sheet, options: ReadOptions, vendor: Vendor | None
) -> tuple[list[Clock], Clock | None]:
    """The clocks that may time the rows, likeliest first, and the one for a lab's reports."""
    if (options.get("time") or "").casefold() == "none":
        return [], None
    names = sheet.plain_names
    clocks = list(candidate_clocks(sheet))
    if named := options.get("time"):
        chosen = _chosen(sheet, named)
        chosen = next(
            (c for c in clocks if c.column == chosen.column and not chosen.of_day), chosen
        )
        clocks = [
            chosen,
            *(c for c in clocks if not (c.elapsed or {*c.columns} & {*chosen.columns})),
        ]
    else:
        clocks = [clock for clock in clocks if not clock.elapsed] or clocks
        clocks.sort(key=lambda clock: _rank(clock, names[clock.column]))
    if not clocks:
        _refuse_unread_times(sheet, names)
    reported = next((c for c in clocks[1:] if vendors.REPORTED.search(names[c.column])), None)
    if clocks and not reported:
        reported = _reported_that_day(sheet, clocks[0])
    return [clock for clock in clocks if clock is not reported], reported


def learn(clocks: list[Clock], sheet: Sheet, options: ReadOptions, vendor: Vendor | None) -> None:
    """Settle how dates are spelled. One clock, or a vendor's day numbers, may settle another."""
    doubts = []
    for clock in clocks:
        try:
            clock.learn(_from_sample_on(sheet), options.get("day_first"))
        except AmbiguousDates as doubt:
            doubts.append((clock, doubt))
    settled = {c.order for c in clocks if c.rival and all(c is not each for each, _ in doubts)}
    for clock, error in doubts:
        day_first = "dmy" in settled if len(settled) == 1 else _by_serials(clock, sheet, vendor)
        if day_first is None:
            raise error
        clock.learn(_from_sample_on(sheet), day_first)


def _by_serials(clock: Clock, sheet: Sheet, vendor: Vendor | None) -> bool | None:
    names = [plain(name) for name in sheet.header.names]
    if not vendor or not vendor.serial or vendor.serial not in names:
        return None
    days = to_numbers(sheet.sample[:, names.index(vendor.serial)], comma=True) / 1e6 - 25569
    for day_first in (True, False):
        clock.learn([sheet.sample], day_first)
        if ((clock.read(sheet.sample).dt.epoch("s") / 86400 - days).abs() < 0.9).all():
            return day_first
    return None


def _from_sample_on(sheet: Sheet) -> Iterator[pl.DataFrame]:
    yield sheet.sample
    yield from sheet.chunks()


def _rank(clock: Clock, name: str) -> tuple[bool, ...]:
    return (
        bool(vendors.REPORTED.search(name)),
        not vendors.SAMPLED.search(name),
        bool(re.search("start|begin|^from|^von|开始", name)),  # a period is known once it ends
        bool(clock.count),
        not (clock.of_day or name in ("time", "timestamp", "datetime", "")),
    )


def candidate_clocks(sheet: Sheet) -> Iterator[Clock]:
    names = sheet.plain_names
    kinds = {column: _kind(sheet.sample[column]) for column in sheet.columns}
    of_day = {c for c, kind in kinds.items() if kind == "time of day"}
    of_day |= {c for c, kind in kinds.items() if kind == "other" and _OF_DAY.fullmatch(names[c])}
    if "date" not in kinds.values():
        yield from _spelled_in_fields(names)
    taken: set[str] = set()
    for column, name in names.items():
        cells = sheet.sample[column]
        clock = None
        if kinds[column] == "date" or (kinds[column] == "empty" and _awaits_times(name)):
            clock = Clock(column)
        elif kinds[column] == "other" and _heads_a_pair(names, column):
            clock = counting_clock(cells, "", "")
        if not clock and kinds[column] == "other" and (_may_count(name) or column == "0"):
            clock = counting_clock(cells, sheet.header.units[int(column)], name)
        if not clock or column in taken:
            continue
        beside = [c for step in (1, -1, 2) if (c := str(int(column) + step)) in of_day - taken]
        if beside and _lacks_time_of_day(clock, cells):
            timed = replace(clock, of_day=beside[0], digits=_digits(sheet.sample[beside[0]]))
            # A "Time" beside a date may also be how long something took.
            hours = timed.since_midnight(sheet.sample)
            if hours.count() > 0.8 * sheet.sample[beside[0]].count() or kinds[beside[0]] != "other":
                clock = timed
                taken.add(beside[0])
        after = str(max(map(int, clock.columns)) + 1)
        if names.get(after) in _MILLIS and not cells.cast(pl.String).str.contains(_FRACTION).any():
            clock.millis = after
        yield clock


def _spelled_in_fields(names: dict[str, str]) -> Iterator[Clock]:
    columns = {name: column for column, name in names.items()}
    found = [columns[name] for name in takewhile(columns.__contains__, _FIELDS)]
    if len(found) >= 3:
        yield Clock(found[0], fields=tuple(found[1:]))


def _reported_that_day(sheet: Sheet, clock: Clock) -> Clock | None:
    """A sheet may give one date, and the times of day of the sample and of the report."""
    for column, name in sheet.plain_names.items():
        is_report = vendors.REPORTED.search(name) and clock.of_day not in (None, column)
        if is_report and _kind(sheet.sample[column]) == "time of day":
            return replace(clock, of_day=column)
    return None


def _heads_a_pair(names: dict[str, str], column: str) -> bool:
    """Whether a tag's name stands over its times, with nothing over the values beside them."""
    return bool(names[column]) and names.get(str(int(column) + 1)) == ""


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
    if 2 * sum(map(is_date, texts)) >= len(texts):
        return "date"
    return (
        "time of day"
        if 2 * sum(bool(re.match(TIME_OF_DAY, t)) for t in texts) > len(texts)
        else "other"
    )


def _lacks_time_of_day(clock: Clock, cells: pl.Series) -> bool:
    if clock.elapsed or (clock.count and (to_numbers(cells) > 1e8).any()):
        return False
    timed = cells.cast(pl.String).str.contains(r"[1-9]\d?:\d\d|:\d?[1-9]|^\d+[.,]\d*[1-9]\d*$")
    return timed.sum() <= timed.count() / 10


def _digits(of_day: pl.Series) -> int:
    """How times of day are written as numbers: 14, 1430, 143000, or a fraction of the day."""
    numbers = to_numbers(of_day).drop_nans().drop_nulls().to_numpy()
    if (numbers % 1).any() and numbers.max() <= 1:
        return 0
    padded = of_day.cast(pl.String).str.extract(r"^\s*(\d+)").str.len_bytes().fill_null(0)
    return 6 if (padded > 4).any() or (numbers > 2400).any() else 4 if (padded > 2).any() else 2


def counting_clock(cells: pl.Series, unit: str, name: str, chosen: bool = False) -> Clock | None:
    """A clock for a column of numbers, if they count from an epoch or from the start of a run."""
    numbers = to_numbers(cells).to_numpy()
    numbers = numbers[np.isfinite(numbers)]
    if not len(numbers):
        return None
    kind, steps = count_kind(np.median(numbers)), np.diff(numbers)
    ordered = steps.any() and max(np.mean(steps >= 0), np.mean(steps <= 0)) >= 0.9
    timed_unit = re.fullmatch(r"(?i)ms|s|secs?|seconds|min|minutes|h|hrs?|hours", unit)
    if timed_unit and not (kind or "").startswith("epoch"):
        is_clock = chosen or (ordered and re.fullmatch("t|time|zeit|elapsed(time)?|时间", name))
        return (
            Clock(cells.name, elapsed=parse_duration(f"1{unit}") / MICROSECOND)
            if is_clock
            else None
        )
    # "Run time" can pass through the range of day numbers, but a clock says what it is.
    named = (
        chosen or vendors.ONLY_TIME.fullmatch(name) or re.search("date|stamp|sampl|report", name)
    )
    is_clock = named or (ordered and (not name or kind != EXCEL))
    return Clock(cells.name, count=kind) if kind and is_clock else None


def _chosen(sheet: Sheet, wanted: str) -> Clock:
    """The clock that --time names: one column, or a date and a time joined by a plus sign."""
    known = {f"column_{int(column) + 1}": column for column in sheet.columns}
    known |= dict(zip(sheet.header.written, sheet.columns, strict=False))
    known |= dict(zip(sheet.header.names[::-1], sheet.columns[::-1], strict=True))
    folded = {name.casefold(): column for name, column in known.items()}
    columns = []
    for name in [wanted] if wanted.casefold() in folded else wanted.split("+", 1):
        if name.strip().casefold() not in folded:
            raise unknown_name("column", name, filter(None, sheet.header.names))
        columns.append(folded[name.strip().casefold()])
    cells = sheet.sample[columns[0]]
    unit = sheet.header.units[int(columns[0])]
    clock = (
        Clock(columns[0])
        if _kind(cells) == "date"
        else counting_clock(cells, unit, "", chosen=True)
    )
    if clock is None:
        raise _unread(wanted, cells)
    if len(columns) > 1:
        clock.of_day, clock.digits = columns[1], _digits(sheet.sample[columns[1]])
    return clock


def _refuse_unread_times(sheet: Sheet, names: dict[str, str]) -> None:
    """Times that cannot be read must not pass for a table of independent samples."""
    for column, name in names.items():
        cells = sheet.sample[column]
        if cells.dtype != pl.String or not cells.count():
            continue
        clock_like = cells.str.contains(r"\d.*[\sT]\d{1,2}:\d\d").sum() > cells.count() / 2
        if clock_like or (vendors.ONLY_TIME.fullmatch(name) and to_numbers(cells).is_nan().all()):
            raise _unread(sheet.header.names[int(column)], cells)


def _unread(name: str, cells: pl.Series) -> PlantsenseError:
    example = next(iter(cells.drop_nulls()), "")
    return PlantsenseError(
        f"Cannot read {str(example)[:40]!r} in column {name!r} as a date and time; write it like "
        "2024-03-13 11:54:00, or name another column (or none) with --time."
    )
