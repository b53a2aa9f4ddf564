"""Numbers, durations and small tables as they are printed in verdicts."""

import math
from collections.abc import Sequence
from datetime import timedelta

from rich.cells import cell_len

from plantsense.durations import MICROSECOND, format_duration


def number(value: float, unit: str = "", digits: int = 3) -> str:
    """To a few significant digits, without an exponent in the range that plants use."""
    if not math.isfinite(value):
        return "-"
    text = f"{value:.0f}" if 10 ** (digits - 1) <= abs(value) < 1e9 else f"{value:.{digits}g}"
    return f"{text} {unit}".rstrip()


def percent(share: float) -> str:
    """With a decimal where the share is small or nearly all, so that neither rounds away."""
    if not math.isfinite(share):
        return "-"
    if 0.99 < share < 1:
        return f"{min(share, 0.999):.1%}"
    return f"{number(100 * share, digits=2)}%" if not 0 < share < 1e-4 else "<0.01%"


def signed(value: float, unit: str = "") -> str:
    return ("+" if value > 0 else "") + number(value, unit, digits=2)


def lasting(micros: float) -> str:
    return format_duration(float(micros) * MICROSECOND) if micros else "none"


def seconds_text(seconds: float) -> str:
    return format_duration(timedelta(seconds=seconds))


def aligned(rows: Sequence[Sequence[str]], sides: str) -> list[str]:
    """Lines of a table. Each of `sides` is < or >. A Chinese character takes two places."""
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]

    def padded(text: str, side: str, width: int) -> str:
        return f"{text:{side}{width + len(text) - cell_len(text)}}"

    return ["  ".join(map(padded, row, sides, widths)).rstrip() for row in rows]


def text_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """The first column to the left and the others to the right, indented."""
    lines = aligned([header, *rows], "<" + ">" * (len(header) - 1))
    return "\n".join(f"  {line}".rstrip() for line in lines)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "s")


def listed(names: list[str], most: int = 8) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more
