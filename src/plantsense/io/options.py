"""The options of `read`: what a user can settle that a file cannot."""

from datetime import date, timedelta
from typing import Annotated, Any, TypedDict, cast

from plantsense.errors import PlantsenseError
from plantsense.options import Option
from plantsense.options.kinds import Choice, Duration, Flag, Text, Time, Zone


class Encoding(Text):
    def check(self, value: Any) -> str:
        try:
            "x".encode(name := super().check(value))
        except (LookupError, ValueError):
            raise PlantsenseError(
                f"There is no text encoding {value!r}; try one like cp1252."
            ) from None
        return name


class Sheet(Text):
    def check(self, value: Any) -> Any:
        return value if type(value) is int else super().check(value)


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
        str | int | None, Option("The sheet of a workbook, by name or by number from 1.", Sheet())
    ]
    time: Annotated[
        str | None,
        Option("The time column; two as Date+Hour; or none, for independent samples.", Text()),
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


def site_wide(options: ReadOptions) -> ReadOptions:
    kept = {name: value for name, value in options.items() if name in SiteOptions.__annotations__}
    return cast(ReadOptions, kept)
