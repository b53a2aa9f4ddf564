"""The options that choose the tags and rows that a model learns from."""

from collections.abc import Sequence
from dataclasses import InitVar, dataclass
from datetime import date, timedelta
from typing import Annotated, Any

from plantsense.options import Option, Options
from plantsense.options.kinds import Duration, Flag, Several, Tag, Text, Time, TimeSpan


class Condition(Text):
    has_numbers = True

    def check(self, value: Any) -> str:
        from plantsense.data.expressions import Expression  # It needs NumPy, and --help does not.

        if text := super().check(value):
            Expression(text)
        return text


class Formula(Text):
    has_numbers = True

    def check(self, value: Any) -> str:
        from plantsense.data.expressions import parse_derived

        parse_derived(text := super().check(value))
        return text


@dataclass(kw_only=True, eq=False, repr=False)
class Selection(Options):
    tags: Annotated[
        Sequence[str], Option("Use only these tags; * is a wildcard.", Several(Tag()))
    ] = ()
    exclude: Annotated[Sequence[str], Option("Leave out these tags.", Several(Tag()))] = ()
    # Kept as `start_time`, since a model's `start` is the method that starts a stream.
    start: InitVar[
        Annotated[
            str | date | None,
            Option("The first time to use.", Time(), "from", attribute="start_time"),
        ]
    ] = None
    end: Annotated[str | date | None, Option("The last time to use.", Time(), "to")] = None
    skip: Annotated[
        Sequence[str | date | tuple[str | date | None, str | date | None]],
        Option("Leave out a period, START..END.", Several(TimeSpan())),
    ] = ()
    when: Annotated[
        str | None,
        Option('Work only while this holds: "FI101 > 20".', Condition(), is_purpose=True),
    ] = None
    derive: Annotated[Sequence[str], Option('Add a tag: "ratio = A / B".', Several(Formula()))] = ()
    every: Annotated[
        str | timedelta | None, Option("Average to one row in this time: 5min.", Duration())
    ] = None
    keep_shutdowns: Annotated[bool, Option("Learn from likely shutdowns too.", Flag())] = False
    allow_leaks: Annotated[bool, Option("Keep inputs that give the answer away.", Flag())] = False

    def __post_init__(self, start: str | date | None) -> None:
        self.start_time = start
        self.check_options()
