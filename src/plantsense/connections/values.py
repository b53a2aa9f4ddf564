"""The values that come from a plant, and those that go to it."""

import math
from datetime import datetime
from typing import NamedTuple

from plantsense.runtime.outputs import STATUS_NAMES

_LONGEST_TEXT = 200


class Reading(NamedTuple):
    value: float | str
    stamp: int
    is_stamped: bool = True  # else `stamp` is only the time of arrival


class StatusValue(str):
    """A status, which a numeric node takes as its `code`."""

    @property
    def code(self) -> int:
        return STATUS_NAMES.index(self)


Written = float | int | str


def as_value(given: object) -> float | str | None:
    """A finite number or a short text; None for anything else."""
    if isinstance(given, datetime):
        return given.isoformat()
    if not isinstance(given, int | float | str):
        return None
    try:
        number = float(given)
    except (ValueError, OverflowError):
        text = given.strip() if isinstance(given, str) else ""
        return text if 0 < len(text) <= _LONGEST_TEXT and text.isprintable() else None
    return number if math.isfinite(number) else None
