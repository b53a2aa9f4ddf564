"""Declared options as the fields of a form, and what was typed into them as values."""

import re
from contextlib import suppress
from functools import partial
from typing import Any

from plantsense.errors import OptionError
from plantsense.options import Option
from plantsense.options.declaration import REQUIRED
from plantsense.options.kinds import Choice, Flag, Kind, Number, NumberOrTag, Range, Tag
from plantsense.settings import FilePath

# Quoted names are matched too, so that a comma in one is left alone.
_COMMA_NUMBER = re.compile(
    r"""(`[^`]*`|"[^"]*"|'[^']*')|(?<![\w,])(?<!\d\.)(\d+),(\d+)(?!\d*,\d)"""
)
_MAY_BE_THOUSANDS = re.compile(r"[1-9]\d{0,2},\d{3}")
_CONTROLS = {Flag: "flag", Choice: "choice", Range: "range", Tag: "tag", FilePath: "file"}


def field_of(option: Option) -> dict[str, Any]:
    each = option.kind.single
    return {
        "key": option.key,
        "label": option.key.replace("_", " ").capitalize(),
        "help": option.help,
        "flags": [*filter(None, [option.flag, option.opposite])],
        "control": next((name for k, name in _CONTROLS.items() if isinstance(each, k)), "text"),
        "several": is_list(option.kind),
        "names": getattr(each, "names", ()),
        "required": option.default is REQUIRED,
        "default": None if option.default is REQUIRED else option.default,
    }


def is_list(kind: Kind) -> bool:
    return kind.parsed_as == list[str]


def parsed(option: Option, typed: Any) -> Any:
    """The standard form of one typed value; of a list, as a list of one."""
    kind = option.kind.single
    if isinstance(typed, str) and not isinstance(kind, Tag | FilePath):
        typed = typed.strip()
    if kind.has_numbers:
        convert = number_of if isinstance(kind, Number | Range | NumberOrTag) else _numbers_in
        with_points = _each(partial(convert, option.name), typed)
        # The comma may also stand between two arguments, as in max(0,5*A).
        with suppress(OptionError):
            return option.check(_as_parsed(kind, with_points))
    return option.check(_as_parsed(kind, typed))


def number_of(name: str, typed: str) -> str:
    """A typed number with a decimal point. Other text stays as it is."""
    if _MAY_BE_THOUSANDS.fullmatch(digits := typed.strip().lstrip("+-")):
        either = f"{digits.replace(',', '.')} or {digits.replace(',', '')}"
        raise OptionError(name, f"{digits} could have decimals or thousands; write {either}.")
    return typed.replace(",", ".") if re.fullmatch(r"\d*,\d+(e[-+]?\d+)?", digits) else typed


def _numbers_in(name: str, text: str) -> str:
    return _COMMA_NUMBER.sub(lambda found: found[1] or number_of(name, found[0]), text)


def _as_parsed(kind: Kind, typed: Any) -> Any:
    """As the command line would pass it on."""

    def as_number(text: str) -> Any:
        with suppress(ValueError):
            return float(text)
        return text

    is_numeric = kind.parsed_as in (int, float, tuple[float, float])
    return _each(as_number, typed) if is_numeric else typed


def _each(convert: Any, typed: Any) -> Any:
    if isinstance(typed, list):
        return [_each(convert, each) for each in typed]
    return convert(typed) if isinstance(typed, str) else typed
