"""The options of a soft sensor."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from datetime import timedelta
from typing import Annotated, Any

from plantsense.durations import parse_duration
from plantsense.errors import OptionError, PlantsenseError
from plantsense.jobs.options import LAB, JobOptions, method_option
from plantsense.options import Option
from plantsense.options.kinds import Duration, Flag, Range, Several, Tag, Text

METHODS = ("auto", "equation", "pls", "fuzzy-lssvr", "rbf")
SIGNED_METHODS = ("auto", "equation", "pls")  # those that can hold the sign of a gain


class LabDelay(Duration):
    def meaning(self, standard: Any) -> timedelta:
        """Outside the test, a result with an unknown delay is used as soon as it is there."""
        return parse_duration(standard or "0s")


def parse_sign(text: str) -> tuple[str, int]:
    tag, _, sign = (part.strip() for part in text.rpartition("="))
    if not tag or sign not in ("+", "-"):
        raise PlantsenseError(f"write a tag and a sign, like TI104=-, not {text!r}.")
    return tag, 1 if sign == "+" else -1


def parse_dead_time(text: str) -> tuple[str, tuple[timedelta, timedelta | None]]:
    """A tag, with its shortest and longest dead time."""
    tag, _, times = (part.strip() for part in text.rpartition("="))
    first, is_range, last = (part.strip() for part in times.partition(".."))
    if not (tag and is_range and (first or last)):
        raise PlantsenseError(f"write a tag and a range, like TI104=10min..1h, not {text!r}.")
    shortest, longest = parse_duration(first or "0"), parse_duration(last) if last else None
    if longest is not None and longest < shortest:
        raise PlantsenseError(f"the shorter time comes first, unlike in {text!r}.")
    return tag, (shortest, longest)


class TagSign(Text):
    def check(self, value: Any) -> str:
        parse_sign(text := super().check(value))
        return text


class TagDeadTime(Text):
    has_numbers = True

    def check(self, value: Any) -> str:
        parse_dead_time(text := super().check(value))
        return text


@dataclass(eq=False, repr=False)
class SensorOptions(JobOptions):
    """Learn what the lab would say right now."""

    job, class_name, extra_tables = "sensor", "SoftSensor", (LAB,)

    target: Annotated[
        str,
        Option(
            "The quality: an analysis, or a column of the export.",
            Tag(),
            is_purpose=True,
            one_model_each=True,
        ),
    ]
    _: KW_ONLY
    lab_delay: Annotated[
        str | timedelta | None,
        Option(
            "From sampling to the result, where the lab sheet does not say.",
            LabDelay(),
            is_purpose=True,
        ),
    ] = None
    lab_inputs: Annotated[
        Sequence[str], Option("Other analyses to use as inputs.", Several(Tag()))
    ] = ()
    method: Annotated[str, method_option(METHODS)] = "auto"
    keep: Annotated[
        Sequence[str], Option("Use these tags, whatever the screening finds.", Several(Tag()))
    ] = ()
    sign: Annotated[
        Sequence[str],
        Option('Fix the sign of a gain: "TI104=-".', Several(TagSign()), is_purpose=True),
    ] = ()
    dead_time: Annotated[
        Sequence[str],
        Option('Bound a dead time: "TI104=10min..1h", or "*=..4h".', Several(TagDeadTime())),
    ] = ()
    quality_range: Annotated[
        tuple[float, float] | None,
        Option("The values that the quality can have.", Range(), is_purpose=True),
    ] = None
    log: Annotated[
        bool, Option("Fit the logarithm of the quality; outputs stay in lab units.", Flag())
    ] = False
    grade: Annotated[
        str | None, Option("A column of product grades, each to be scored apart.", Tag())
    ] = None

    @property
    def known_delay(self) -> timedelta:
        return LabDelay().meaning(self.lab_delay)

    def check_options(self) -> None:
        super().check_options()
        if self.target.casefold() in (name.casefold() for name in self.lab_inputs):
            raise OptionError(
                "lab_inputs", f"{self.target!r} is the target, and cannot be an input."
            )
        if self.sign and self.method not in (*SIGNED_METHODS, "compare"):
            raise OptionError(
                "sign", f"{self.method} cannot hold a sign; use {' or '.join(SIGNED_METHODS)}."
            )
