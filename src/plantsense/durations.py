"""Lengths of time as people write them."""

import re
from datetime import timedelta

from plantsense.errors import PlantsenseError

MICROSECOND = timedelta(microseconds=1)
_SECONDS = {
    name: seconds
    for names, seconds in {
        "ms millisecond milliseconds": 0.001,
        "s sec secs second seconds": 1,
        "m min mins minute minutes": 60,
        "h hr hrs hour hours": 3600,
        "d day days": 86400,
        "w week weeks": 604800,
    }.items()
    for name in names.split()
}
_PART = r"(\d+(?:\.\d*)?|\.\d+)\s*([a-z]+)\s*"
_LONGEST = timedelta(days=36500)


def parse_duration(value: str | timedelta) -> timedelta:
    """Read "90s", "4min", "2.5 h" or "1h30min". Only zero may come without a unit."""
    seconds = value.total_seconds() if isinstance(value, timedelta) else _seconds(str(value))
    if not 0 <= seconds <= _LONGEST.total_seconds():
        raise PlantsenseError(f"The duration {value} must be between zero and 100 years.")
    return timedelta(seconds=seconds)


def _seconds(text: str) -> float:
    lowered = text.strip().lower()
    if lowered == "0":
        return 0
    parts = re.findall(_PART, lowered) if re.fullmatch(f"(?:{_PART})+", lowered) else []
    if not parts or any(unit not in _SECONDS for _, unit in parts):
        raise PlantsenseError(f"{text!r} is not a duration; write it like 90s, 4min, 2h or 1d.")
    return sum(float(number) * _SECONDS[unit] for number, unit in parts)


def format_duration(duration: timedelta) -> str:
    """A short, rounded form such as "2.5 h"."""
    seconds = duration.total_seconds()
    for unit, since in (("d", 172800), ("h", 3600), ("min", 60), ("s", 1), ("ms", 1e-6)):
        if abs(seconds) >= since:
            return f"{seconds / _SECONDS[unit]:.1f}".removesuffix(".0") + f" {unit}"
    return "0 s"


def duration_text(duration: timedelta) -> str:
    """An exact form that `parse_duration` reads."""
    return f"{duration.total_seconds():f}".rstrip("0").rstrip(".") + "s"
