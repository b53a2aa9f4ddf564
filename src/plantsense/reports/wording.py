"""Labels and figures as the pages spell them."""

from plantsense.core.clock import format_time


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
