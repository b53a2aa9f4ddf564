"""The options of `read`: what a user can settle that a file cannot."""

import re
from collections.abc import Mapping
from datetime import date, timedelta
from typing import Annotated, Any, TypedDict, cast

from plantsense.errors import PlantsenseError
from plantsense.options import Option, checked, options_of
from plantsense.options.kinds import Choice, Duration, Flag, Kind, Several, Text, Time, Zone

DATE_ORDERS = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}
ELAPSED_UNITS = ("ms", "seconds", "minutes", "hours", "days")


class Encoding(Text):
    def check(self, value: Any) -> str:
        try:
            "x".encode(name := super().check(value))
        except (LookupError, ValueError):
            raise PlantsenseError(
                f"There is no text encoding {value!r}; try one like cp1252."
            ) from None
        return name


class NameOrNumber(Text):
    def check(self, value: Any) -> Any:
        return value if type(value) is int else super().check(value)


class RowNumbers(Text):
    def check(self, value: Any) -> str:
        text = super().check(value).strip().casefold()
        if text != "none" and not (
            re.fullmatch(r"[1-9]\d{0,5}(-\d{1,6})?", text) and rows_in(text)
        ):
            raise PlantsenseError(
                f"give a row such as 3, rows such as 2-3, or none, not {value!r}."
            )
        return text


class DateFormat(Text):
    def check(self, value: Any) -> str:
        text = super().check(value)
        if "%" not in text and text not in (*DATE_ORDERS, *ELAPSED_UNITS, "excel"):
            raise PlantsenseError(
                f"give {', '.join(DATE_ORDERS)}, a format such as '%d.%m.%y %H:%M', excel, or the "
                f"unit of elapsed time ({', '.join(ELAPSED_UNITS)}), not {value!r}."
            )
        return text


class SiteOptions(TypedDict, total=False):
    """These hold for a whole site, and so for its lab sheets and events as for its exports."""

    timezone: Annotated[str | None, Option("The zone of local times: Europe/Berlin.", Zone())]
    day_first: Annotated[
        bool | None, Option("Whether 01/02/2024 is in February.", Flag(), opposite="--month-first")
    ]
    decimal: Annotated[
        str | None, Option("The decimal mark: . or ,", Choice("decimal mark", (".", ",")))
    ]


class ReadOptions(SiteOptions, total=False):
    encoding: Annotated[str | None, Option("The text encoding: cp1252, gbk, ...", Encoding())]
    sheet: Annotated[
        str | int | None,
        Option("The sheet of a workbook, by name or by number from 1.", NameOrNumber()),
    ]
    table: Annotated[
        str | int | None,
        Option("One of several tables in a file, by title or by number from 1.", NameOrNumber()),
    ]
    header_rows: Annotated[
        str | int | None,
        Option("The row with the column names; several as 2-3; or none.", RowNumbers()),
    ]
    time: Annotated[
        str | None,
        Option("The time column; two as Date+Hour; or none, for independent samples.", Text()),
    ]
    date_format: Annotated[
        str | None,
        Option("How times are written: ymd, '%d.%m.%y %H:%M', excel, minutes, ...", DateFormat()),
    ]
    tag_column: Annotated[
        str | None, Option("The column that holds tag names; several as A+B; or none.", Text())
    ]
    value_column: Annotated[
        str | None, Option("The column that holds the values of those tags.", Text())
    ]
    point_column: Annotated[
        str | None,
        Option("The column that holds the sample point; several as A+B; or none.", Text()),
    ]
    ignore_units: Annotated[
        bool | None, Option("Take numbers as they are written, whatever their units.", Flag())
    ]
    quality: Annotated[
        str | None,
        Option("A quality scheme (opc, wonderware, ...), the good codes, or ignore.", Text()),
    ]
    rows_every: Annotated[
        str | timedelta | None,
        Option("For a file without times: the time between rows.", Duration()),
    ]
    rows_from: Annotated[
        str | date | None, Option("For a file without times: the time of its first row.", Time())
    ]


class ReadingOptions(Kind):
    """Any of `ReadOptions`, as a mapping or as texts like `sheet=Results`."""

    @property
    def parsed_as(self) -> Any:
        return list[str]

    def check(self, value: Any) -> dict[str, Any]:
        if not isinstance(value, Mapping):
            value = dict(map(_named_option, Several(Text()).check(value)))
        return dict(checked(ReadOptions, value))


def _named_option(text: str) -> tuple[str, Any]:
    key, equals, value = (part.strip() for part in text.partition("="))
    if not equals:
        raise PlantsenseError(f"write an option and its value, like sheet=Results, not {text!r}.")
    name = key.replace("-", "_")
    is_flag = name in (declared := options_of(ReadOptions)) and type(declared[name].kind) is Flag
    return name, {"true": True, "false": False}.get(value.lower(), value) if is_flag else value


def rows_in(header_rows: str) -> range:
    """The positions, from 0, of rows such as "3" or "2-3"."""
    numbers = [int(number) for number in re.findall(r"\d+", header_rows)]
    return range(numbers[0] - 1, numbers[-1]) if numbers else range(0)


def is_none(option: str | None) -> bool:
    return (option or "").casefold() == "none"


def site_wide(options: Mapping[str, Any]) -> ReadOptions:
    kept = {name: value for name, value in options.items() if name in SiteOptions.__annotations__}
    return cast(ReadOptions, kept)
