"""The runner counts time in whole microseconds since 1970, in UTC."""

import time
from datetime import datetime, timedelta

from plantsense.durations import MICROSECOND
from plantsense.errors import PlantsenseError
from plantsense.times import as_datetime, from_micros, parse_time

SECOND = 1_000_000
DAY = 86_400 * SECOND


def now() -> int:
    return time.time_ns() // 1000


def span(duration: timedelta) -> int:
    return duration // MICROSECOND


def offset_at(micros: int, zone: str) -> int:
    """How far the wall clock of a zone is ahead of UTC."""
    return span(from_micros(micros, zone).utcoffset() or timedelta(0))


def parse_timestamp(given: object, zone: str, nearest_to_now: bool = False) -> int:
    """A time in a message: epoch seconds or milliseconds, or what `parse_time` reads.

    A local time in the hour that comes twice is the first, or else the one `nearest_to_now`.
    """
    if isinstance(given, int | float) and not isinstance(given, bool):
        if not 1e8 < given < 1e14:
            raise PlantsenseError("A time given as a number must be epoch seconds or milliseconds.")
        return round(given * (SECOND if given < 1e11 else 1000))
    if not isinstance(given, datetime | str):
        raise PlantsenseError("A time must be ISO 8601 text, or epoch seconds or milliseconds.")
    moment = as_datetime(given[:40] if isinstance(given, str) else given)
    both = [parse_time(moment.replace(fold=fold), zone) for fold in (0, 1)]
    return min(both, key=lambda time: abs(time - now())) if nearest_to_now else both[0]
