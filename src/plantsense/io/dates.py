"""Dates and times as people and programs spell them."""

import re
from datetime import date
from functools import lru_cache
from typing import NamedTuple

import polars as pl

from plantsense.errors import PlantsenseError
from plantsense.io.cells import to_numbers

HOUR = 3_600_000_000  # in microseconds
DAY = 24 * HOUR
_DAY_ZERO = r"1899-12-3[01][ T]"  # Excel and Access put it before a time of day
TIME_OF_DAY = (
    rf"(?i)^(?:{_DAY_ZERO})?"
    r"(?:上午|下午)? ?\d{1,2}:\d\d(?::\d\d(?:[.,:]\d+)?)? ?(?:[ap]\.?m\.?)?(?:Z|[+-][\d:]+)?$"
)
_WORD = r"[^\W\d_]{3,10}"
_STAMP = re.compile(
    r"(?i)'?(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    rf"(?P<a>\d{{1,4}}|{_WORD})[-/. 年]+(?P<b>\d{{1,2}}|{_WORD})[-/., 月]+(?P<c>\d{{4}}|\d{{1,2}})"
    r"[日.]?(?:[T_:, 日-]+(?:(?P<before>上午|下午|오전|오후) ?)?"
    r"(?P<H>\d{1,2})[:.h时時](?P<M>\d{1,2})分?(?:[:.]?(?P<S>\d{1,2})秒?(?P<f>[.,:]\d{1,9})?)?"
    r" ?(?P<p>[ap]\.? ?m\.?)? ?(?P<zone>Z|[A-Z]{3,4})? ?(?P<z>[+-]\d{1,2}(?::?\d\d)?)?)?"
)
# Rarer spellings, each rewritten into one that `_STAMP` knows.
_REWRITES = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"""^=?["'](.*)["']$|^L?DT#(.*)""", r"\1\2"),  # guarded from Excel; a PLC's literal
        (r"(?<=\d)(?:\[[\w/+-]+\]| \([A-Za-z ]+ Time\))$", ""),  # a zone's name after its offset
        (r"^([12]\d{3})(\d\d)(\d\d)(?!\d)", r"\1-\2-\3"),
        (r"^([12]\d{3})-?(\d\d)-?(\d\d)[T_ ]?(\d\d)(\d\d)", r"\1-\2-\3 \4:\5"),
        (r"^(\d\d?)([A-Za-z]{3})(?=\d)", r"\1-\2-"),
        (r"^(\w{3} \w{3} \d\d?) (\d\d:.*) (\d{4})$", r"\1 \3 \2"),  # the year last
        (r"^(\d\d?:[\d:.]+(?: [AP]M)?),? (\d+[-/.].*)", r"\2 \1"),  # the time first
    )
]
_MONTH_NAMES = (
    "jan jän ene gen, feb fév fev, mar mär mrz mrt, apr avr abr, may mai mag mei, jun giu, "
    "jul lug, aug aoû ago, sep set, oct okt out ott, nov, dec dez déc dic"
)
_MONTHS = {
    n: month for month, names in enumerate(_MONTH_NAMES.split(","), 1) for n in names.split()
}
# Not CST, IST or BST, each of which names several zones.
_ZONE_HOURS = {"Z": 0, "UTC": 0, "GMT": 0, "CET": 1, "CEST": 2, "MEZ": 1, "MESZ": 2, "JST": 9}
_ZONE_HOURS |= {"EST": -5, "EDT": -4, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7}
_SAME_DIGITS = str.maketrans("023456789", "1" * 9)
_EPOCH_DAY = date(1970, 1, 1).toordinal()


class Timestamp(NamedTuple):
    micros: int  # in UTC if there is an offset
    offset: int | None  # minutes east of UTC


def shape_of(text: str) -> str:
    """The text with all its digits alike, so that what is found for one cell serves many."""
    return text.translate(_SAME_DIGITS)


def is_date(text: str) -> bool:
    return _has_date_shape(shape_of(text))


@lru_cache(4096)
def _has_date_shape(text: str) -> bool:
    match = _match(text)
    if not match or (re.fullmatch(r"\s*[\d.]{8,}\s*", text) and text.count(".") < 2):
        return False
    a, b, c = match.group("a", "b", "c")
    words = [part.lower()[:3] for part in (a, b) if not part.isdigit()]
    if words:
        return len(words) == 1 and words[0] in _MONTHS
    if len(a) == 4:
        return len(c) < 3
    return len(a) < 3 and len(c) > 1 and not re.match(r"\d+(\.\d+)?\s", match[0])


def _match(text: str) -> re.Match[str] | None:
    tidy = " ".join(text.split())
    if len(tidy) > 90:
        return None
    match = _STAMP.fullmatch(tidy)
    if not match:
        for pattern, replacement in _REWRITES:
            tidy = pattern.sub(replacement, tidy)
        match = _STAMP.fullmatch(tidy)
    return match if match and (match["zone"] or "Z").upper() in _ZONE_HOURS else None


def parse_stamp(text: str, order: str) -> Timestamp | None:
    """Read the date in `order`, such as "dmy", unless its own form says otherwise."""
    match = _match(text)
    if not match:
        return None
    order = _own_order(match) or order
    day, seconds = _day(*(match["abc"[order.index(part)]] for part in "ymd")), _seconds(match)
    if day is None or seconds is None:
        return None
    offset = _offset(match)
    fraction = int((match["f"] or "")[1:7].ljust(6, "0"))
    return Timestamp((day * 86400 + seconds - 60 * (offset or 0)) * 10**6 + fraction, offset)


def _own_order(match: re.Match[str]) -> str | None:
    if not match["a"].isdigit():
        return "mdy"
    if len(match["a"]) == 4 or "年" in match[0]:
        return "ymd"
    return None if match["b"].isdigit() else "dmy"


@lru_cache(4096)
def _day(year: str, month: str, day: str) -> int | None:
    try:
        century = 0 if len(year) > 2 else 2000 if int(year) < 70 else 1900
        number = _MONTHS.get(month.lower()[:3]) or int(month)
        return date(int(year) + century, number, int(day)).toordinal() - _EPOCH_DAY
    except ValueError:
        return None


def _seconds(match: re.Match[str]) -> int | None:
    hour, minute, second = (int(part or 0) for part in match.group("H", "M", "S"))
    if (half := match["p"] or match["before"]) and hour <= 12:
        hour = hour % 12 + 12 * half.startswith(("p", "P", "下午", "오후"))
    seconds = hour * 3600 + minute * 60 + second
    return seconds if seconds <= 86400 and minute < 60 and second <= 60 else None


def _offset(match: re.Match[str]) -> int | None:
    if not match["z"]:
        return 60 * _ZONE_HOURS[match["zone"].upper()] if match["zone"] else None
    digits = match["z"][1:].replace(":", "")
    minutes = int(digits) * 60 if len(digits) < 3 else int(digits[:-2]) * 60 + int(digits[-2:])
    return -minutes if match["z"][0] == "-" else minutes


def possible_orders(texts: list[str]) -> list[str]:
    """The orders of day, month and year that these dates, in the file's order, leave open."""
    matches = [match for match in map(_match, texts) if match]
    open_ = [match for match in matches if not _own_order(match)]
    if not open_:
        return [_own_order(match) or "" for match in matches[-1:]]
    last, dates = open_[-1], {match.group("a", "b", "c") for match in open_}
    may_start_with_year = len(last["a"]) == 2 and len(last["c"]) <= 2
    days = {
        order: {_day(*(date[order.index(part)] for part in "ymd")) for date in dates} - {None}
        for order in ("dmy", "mdy", "ymd")[: 3 if may_start_with_year else 2]
    }
    most = max(map(len, days.values()))
    spans = {order: _span(each) for order, each in days.items() if len(each) == most}
    # A wrong order makes the date jump by a month or a year where it should move by a day.
    shortest = [order for order, span in spans.items() if span == min(spans.values())]
    is_logged = len(open_) >= 2 * len(dates) or len(dates) > 3
    separator = last[0][last.end("a")]
    if shortest == ["ymd"] and (is_logged or len(spans) == 1):
        return shortest
    if "ymd" not in shortest:
        spans.pop("ymd", None)
    # Dots rarely follow a month, so that order stays open only if the dates speak for it.
    if separator == "." and "dmy" in spans and not (shortest == ["mdy"] and is_logged):
        spans.pop("mdy", None)
    return [*spans]


def _span(days: set[int | None]) -> int:
    known = [day for day in days if day is not None]
    return max(known, default=0) - min(known, default=0)


def has_open_order(text: str) -> bool:
    match = _match(text)
    return bool(match and not _own_order(match))


def has_time_of_day(text: str) -> bool:
    match = _match(text)
    return bool(match and match["H"])


def time_of_day_text(cells: pl.Series, digits: int) -> pl.Series:
    """Times of day as they would be written after a date.

    `digits` says how numbers are meant: 2 for 14, 4 for 1430, 6 for 143000, 0 for part of a day.
    """
    cells = cells.cast(pl.String).str.strip_chars().str.replace(_DAY_ZERO, "").replace("", None)
    if not digits:
        nanos = (to_numbers(cells) * 86400).round().cast(int, strict=False) * 10**9
        return nanos.cast(pl.Time, strict=False).cast(pl.String).fill_null(cells)
    if cells.str.contains(r":\d\d:").all():
        return cells
    for period in cells.filter(cells.str.contains(r"^\d+:\d\d ?- ?\d+:\d\d$")).head(1):
        raise PlantsenseError(f"The time {period!r} is a period; give its end alone.")
    padded = cells.str.strip_suffix(".0").str.zfill(digits)
    spelled = padded.str.replace(r"(?i)^(\d\d?) ?(?:h|([ap]\.?m\.?))?$", "$1:00$2")
    return spelled.str.replace(r"^(\d\d)(\d\d)", "$1:$2")


def format_of(text: str, order: str) -> str | None:
    """The strptime format of dates written just like this one."""
    match = _STAMP.fullmatch(text.strip())
    if not match or match["before"]:
        return None
    order = _own_order(match) or order
    year, month, day = ("abc"[order.index(part)] for part in "ymd")
    fraction = match["f"] or "."
    codes = {
        year: "%Y" if len(match[year]) == 4 else "%y",
        month: "%m" if match[month].isdigit() else "%b",
        day: "%d",
        "H": "%I" if match["p"] else "%H",
        "f": "%.f" if fraction[0] == "." else f"{fraction[0]}%{len(fraction) - 1}f",
    } | {"M": "%M", "S": "%S", "p": "%p", "z": "%#z"}
    form = match[0]
    for part in sorted(filter(match.group, codes), key=match.start, reverse=True):
        form = form[: match.start(part)] + codes[part] + form[match.end(part) :]
    return form


def zone_at_offset(minutes: int) -> str:
    """The name of a zone that is always so far east of UTC; UTC itself, if there is none."""
    if minutes and minutes % 60 == 0 and -720 <= minutes <= 840:
        return f"Etc/GMT{-minutes // 60:+d}"
    return "Asia/Kolkata" if minutes == 330 else "UTC"
