"""Labels and figures as the pages spell them."""

from collections.abc import Sequence
from pathlib import Path

from plantsense.files import sha256
from plantsense.times import format_time

ON_NEW_ROWS = "On the new rows"


def capital(text: str) -> str:
    return text[:1].upper() + text[1:]


def labelled(name: str, unit: str) -> str:
    return f"{name} ({unit})" if unit else name


def time_unit(longest: float) -> tuple[str, int]:
    """For an axis that runs to so many seconds: the name of its unit, and that in seconds."""
    if longest < 240:
        return "Seconds", 1
    return ("Minutes", 60) if longest <= 4 * 3600 else ("Hours", 3600)


def span_text(start: int, end: int, zone: str | None) -> str:
    return f"{format_time(start, zone)} to {format_time(end, zone)}"


def hashed(paths: Sequence[Path]) -> list[tuple[str, str]]:
    return [(path.name, sha256(path)) for path in paths if path.is_file()]


def files_text(files: Sequence[tuple[str, str]]) -> str:
    lines = [f"{name} (SHA-256 {digest})" for name, digest in files]
    return "\n".join(lines) or "a table in memory"
