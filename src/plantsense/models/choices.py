"""The keyword arguments by which every job's class chooses its data."""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any

from plantsense.data.selection import Selection
from plantsense.errors import unknown_name


def selection_from(choices: Mapping[str, Any]) -> Selection:
    known = [field.name for field in fields(Selection)]
    for name in choices:
        if name not in known:
            raise unknown_name("setting", name, known)
    return Selection(**{name: value for name, value in choices.items() if value is not None})
