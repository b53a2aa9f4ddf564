"""Times as users write them, and as whole microseconds since 1970.

Microseconds count in UTC for data with a time zone, and by the wall clock for data without.
"""

import re
from datetime import UTC, date, datetime
from typing import TYPE_CHECKING, TypeAlias
from zoneinfo import ZoneInfo

from plantsense.durations import MICROSECOND
from plantsense.errors import PlantsenseError

if TYPE_CHECKING:
    from numpy import datetime64

Moment: TypeAlias = "date | datetime64 | str"

ALWAYS = 2**62  # later than any time
NEVER = -ALWAYS  # earlier than any time
_NAIVE_EPOCH = datetime(1970, 1, 1)
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def as_datetime(time: "Moment | None", *, end: bool = False) -> datetime:
    """The one parser of a time that a user gives: year first, with - or / in the date.

    As an `end`, a date is its whole day.
    """
    # pandas' NaT is a datetime that equals nothing.
    if isinstance(time, datetime) and time == time:
        return time
    text = str(time).strip().replace("/", "-")
    try:
        parsed = datetime.fromisoformat(text)
    except ValueError:
        raise PlantsenseError(
            f"{str(time)!r:.60} is not a time; write it like 2024-03-13 or '2024-03-13 11:54'."
        ) from None
    is_whole_day = end and re.fullmatch(r"\d{4}-?\d\d-?\d\d", text)
    return datetime.combine(parsed, datetime.max.time()) if is_whole_day else parsed


def to_micros(time: datetime) -> int:
    return (time - (_NAIVE_EPOCH if time.tzinfo is None else _EPOCH)) // MICROSECOND


def from_micros(micros: int, zone: str | None = None) -> datetime:
    naive = _NAIVE_EPOCH + int(micros) * MICROSECOND
    return naive.replace(tzinfo=UTC).astimezone(ZoneInfo(zone)) if zone else naive


def parse_time(time: Moment, zone: str | None, *, end: bool = False) -> int:
    """Microseconds on the clock of data in `zone`. As an `end`, a date is its whole day."""
    parsed = as_datetime(time, end=end)
    if parsed.tzinfo and not zone:
        raise PlantsenseError(f"{time} has a zone and the data has none; give --timezone.")
    return to_micros(parsed if parsed.tzinfo or not zone else parsed.replace(tzinfo=ZoneInfo(zone)))


def period_text(period: object) -> str:
    """A period as "START..END", from that text or from a pair of times."""
    if isinstance(period, tuple | list):
        return "..".join("" if end is None else str(end) for end in period)
    return str(period)


def parse_period(period: object, zone: str | None) -> tuple[int, int]:
    """The ends of "START..END", of which one may be left open. A date alone is that day."""
    text = period_text(period)
    first, last = text.split("..", 1) if ".." in text else (text, text)
    start = parse_time(first, zone) if first.strip() else NEVER
    end = parse_time(last, zone, end=True) if last.strip() else ALWAYS
    if start >= end or (start, end) == (NEVER, ALWAYS):
        raise PlantsenseError(f"{text!r} is not a period; write START..END, the earlier first.")
    return start, end


def format_time(micros: int, zone: str | None = None) -> str:
    return from_micros(micros, zone).strftime("%Y-%m-%d %H:%M:%S").removesuffix(":00")
