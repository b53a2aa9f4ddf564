"""The kinds of value that an option can take. Each knows how to check one."""

import math
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, timedelta
from numbers import Integral, Real
from typing import Any
from zoneinfo import ZoneInfo

from plantsense.durations import duration_text, parse_duration
from plantsense.errors import PlantsenseError, unknown_name
from plantsense.times import as_datetime, parse_period, period_text


class Kind:
    """A standard form is text, a number, a truth value or a tuple of these, as files hold them."""

    has_numbers = False  # whether a comma between digits may be a decimal comma

    @property
    def parsed_as(self) -> Any:
        """The type that the command line gives."""
        return str

    @property
    def single(self) -> "Kind":
        """The kind of one value, also where a list of them is taken."""
        return self

    def check(self, value: Any) -> Any:
        """The standard form of `value`. Raises PlantsenseError if it is not of this kind."""
        raise NotImplementedError

    def meaning(self, standard: Any) -> Any:
        """Equal for two spellings of one value."""
        return standard


class Text(Kind):
    def check(self, value: Any) -> str:
        # A frame's columns and a workbook's sheets may be numbered.
        if isinstance(value, bool) or not isinstance(value, str | Integral):
            advice = "; the data goes to fit" if hasattr(value, "shape") else ""
            raise PlantsenseError(f"give a name or text, not a {type(value).__name__}{advice}.")
        return str(value)


class Tag(Text):
    """The name of a column, which a form can offer from a list."""


class Flag(Kind):
    @property
    def parsed_as(self) -> Any:
        return bool

    def check(self, value: Any) -> bool:
        if value not in (True, False):
            raise PlantsenseError(f"give true or false, not {value!r}.")
        return bool(value)


@dataclass(frozen=True)
class Number(Kind):
    has_numbers = True

    low: float = -math.inf
    high: float = math.inf
    advice: str = ""

    @property
    def parsed_as(self) -> Any:
        return float

    def check(self, value: Any) -> float:
        is_number = isinstance(value, Real) and not isinstance(value, bool)
        advice = f"; {self.advice}" if self.advice else ""
        if not (is_number and -1e300 < value < 1e300):
            raise PlantsenseError(f"give a number, not {value!r}{advice}.")
        if not self.low <= float(value) <= self.high:
            raise PlantsenseError(
                f"it must be from {self.low:g} to {self.high:g}, not {value}{advice}."
            )
        return float(value)


class Positive(Number):
    def check(self, value: Any) -> float:
        if (number := super().check(value)) <= 0:
            raise PlantsenseError(f"it must be above zero, not {value}.")
        return number


class Range(Kind):
    has_numbers = True

    @property
    def parsed_as(self) -> Any:
        return tuple[float, float]

    def check(self, value: Any) -> tuple[float, float]:
        with suppress(TypeError, ValueError):
            low, high = map(Number().check, value)
            if low < high:
                return low, high
        raise PlantsenseError(f"give a low and a high number, not {value}.")


class NumberOrTag(Kind):
    has_numbers = True

    def check(self, value: Any) -> float | str:
        if isinstance(value, str):
            with suppress(ValueError):
                value = float(value)
        return value if isinstance(value, str) else Number().check(value)


@dataclass(frozen=True)
class Choice(Kind):
    noun: str
    names: Sequence[str]

    def check(self, value: Any) -> str:
        if value not in self.names:
            raise unknown_name(self.noun, value, self.names)
        return str(value)


class Duration(Kind):
    has_numbers = True

    def check(self, value: Any) -> str:
        parse_duration(value)
        return duration_text(value) if isinstance(value, timedelta) else str(value)

    def meaning(self, standard: Any) -> Any:
        return standard and parse_duration(standard)


class Time(Kind):
    def check(self, value: Any) -> str:
        as_datetime(value)
        return str(value)


class TimeSpan(Kind):
    def check(self, value: Any) -> str:
        parse_period(value, "UTC")
        return period_text(value)


class Zone(Text):
    def check(self, value: Any) -> str:
        try:
            return ZoneInfo(super().check(value)).key
        except (LookupError, ValueError, OSError):
            raise PlantsenseError(
                f"There is no time zone {value!r}; give one like Europe/Berlin or UTC."
            ) from None


@dataclass(frozen=True)
class Several(Kind):
    """Any number of values of one kind. One value alone needs no list."""

    each: Kind

    @property
    def parsed_as(self) -> Any:
        return list[str]

    @property
    def single(self) -> Kind:
        return self.each

    def check(self, value: Any) -> tuple[Any, ...]:
        is_one = isinstance(value, str | date) or not isinstance(value, Iterable)
        return tuple(map(self.each.check, [value] if is_one else value))
