"""The keyword arguments by which every job's class chooses its data."""

from collections.abc import Mapping
from dataclasses import fields
from datetime import timedelta
from typing import Any

from plantsense.data.selection import Selection
from plantsense.errors import unknown_name


def selection_from(choices: Mapping[str, Any]) -> Selection:
    """Times, durations and lone names become the plain texts and tuples that a file can hold."""
    defaults = {field.name: field.default for field in fields(Selection)}
    plain: dict[str, Any] = {}
    for name, value in choices.items():
        if name not in defaults:
            raise unknown_name("setting", name, defaults)
        if value is None:
            continue
        if isinstance(defaults[name], tuple):
            plain[name] = tuple(map(_text, [value] if isinstance(value, str) else value))
        else:
            plain[name] = value if isinstance(value, bool) else _text(value)
    return Selection(**plain)


def _text(value: Any) -> str:
    if isinstance(value, timedelta):
        return f"{value.total_seconds():f}s"
    if isinstance(value, tuple | list):
        return "..".join(map(str, value))  # A period to skip, as a pair.
    return str(value)
