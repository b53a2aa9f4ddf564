"""Moments and periods as users write them, and stretches of rows."""

import re
from dataclasses import dataclass
from datetime import UTC, date, datetime
from zoneinfo import ZoneInfo

import numpy as np

from plantsense.data.durations import MICROSECOND
from plantsense.data.table import moment
from plantsense.errors import PlantsenseError

ALWAYS = 2**62


@dataclass(frozen=True)
class Period:
    """From the first row to the last, in microseconds."""

    start: int
    end: int
    reason: str

    def describe(self, zone: str | None = None) -> str:
        return " to ".join(
            f"{moment(time, zone):%Y-%m-%d %H:%M}" for time in (self.start, self.end)
        )


def parse_time(when: str | date, zone: str | None, *, end: bool = False) -> int:
    """Microseconds on the clock of a table in `zone`. As an `end`, a date is its whole day."""
    text = str(when).strip().replace("/", "-")
    if end and re.fullmatch(r"\d{4}-?\d\d-?\d\d", text):
        text += " 23:59:59.999999"
    try:
        parsed = datetime.fromisoformat(text)
    except ValueError:
        raise PlantsenseError(
            f"{str(when)!r} is not a time; write it like 2024-03-13 or '2024-03-13 11:54'."
        ) from None
    if parsed.tzinfo and not zone:
        raise PlantsenseError(f"{when} has a zone and the data has none; give --timezone.")
    parsed = parsed.replace(tzinfo=parsed.tzinfo or (ZoneInfo(zone) if zone else UTC))
    return (parsed - datetime(1970, 1, 1, tzinfo=UTC)) // MICROSECOND


def parse_period(text: str, zone: str | None) -> tuple[int, int]:
    """The ends of "START..END", of which one may be left open. A date alone is that day."""
    first, last = text.split("..", 1) if ".." in text else (text, text)
    start = parse_time(first, zone) if first.strip() else -ALWAYS
    end = parse_time(last, zone, end=True) if last.strip() else ALWAYS
    if start >= end or end - start == 2 * ALWAYS:
        raise PlantsenseError(f"{text!r} is not a period; write START..END, the earlier first.")
    return start, end


def runs_of(mask: np.ndarray) -> np.ndarray:
    """The first row of each stretch where `mask` holds, and the row after its last."""
    return np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2)


def mask_of(runs: np.ndarray, rows: int) -> np.ndarray:
    mask = np.zeros(rows, bool)
    for start, stop in runs:
        mask[start:stop] = True
    return mask


def periods_of(runs: np.ndarray, times: np.ndarray, reason: str) -> list[Period]:
    return [Period(int(times[start]), int(times[stop - 1]), reason) for start, stop in runs]
