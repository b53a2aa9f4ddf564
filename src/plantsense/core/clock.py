"""Moments as users give them, and as whole microseconds since 1970."""

from contextlib import suppress
from datetime import UTC, datetime

import numpy as np

from plantsense.data.durations import MICROSECOND
from plantsense.data.table import moment
from plantsense.errors import PlantsenseError

Moment = datetime | np.datetime64 | str
_NAIVE_EPOCH = datetime(1970, 1, 1)
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def as_datetime(time: Moment | None) -> datetime:
    if isinstance(time, np.datetime64):
        time = time.astype("datetime64[us]").item()
    elif isinstance(time, str):
        with suppress(ValueError):
            time = datetime.fromisoformat(time)
    # pandas' NaT is a datetime that equals nothing.
    if not isinstance(time, datetime) or time != time:
        raise PlantsenseError(f"{time!r} is not a time; give a datetime or ISO 8601 text.")
    return time


def to_micros(time: datetime) -> int:
    """Counted in UTC for a time with a zone, and by the wall clock for one without."""
    return (time - (_NAIVE_EPOCH if time.tzinfo is None else _EPOCH)) // MICROSECOND


def format_time(micros: int, zone: str | None = None) -> str:
    return moment(micros, zone).strftime("%Y-%m-%d %H:%M:%S").removesuffix(":00")
