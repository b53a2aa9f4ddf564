"""The options of a controller and of a batch doser."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Annotated

from plantsense.errors import OptionError, PlantsenseError
from plantsense.jobs.options import JobOptions
from plantsense.options import Option, Options
from plantsense.options.kinds import (
    Choice,
    Flag,
    Number,
    NumberOrTag,
    Positive,
    Range,
    Several,
    Tag,
)

MOST_DISTURBANCES = 5


@dataclass(eq=False, repr=False)
class ControllerOptions(JobOptions):
    """Learn a controller from a step test."""

    job, class_name = "controller", "Controller"

    controlled: Annotated[
        str, Option("The measurement to hold at its set point.", Tag(), is_purpose=True)
    ]
    manipulated: Annotated[
        str, Option("The valve, pump or flow, as it was really applied.", Tag(), is_purpose=True)
    ]
    limits: Annotated[
        Sequence[float], Option("The lowest and highest output.", Range(), is_purpose=True)
    ]
    _: KW_ONLY
    disturbances: Annotated[
        Sequence[str],
        Option("Measured loads, for feedforward. They must move in the test.", Several(Tag())),
    ] = ()
    rate_limit: Annotated[
        float | None,
        Option("The most that the output may move in a minute.", Positive(), is_purpose=True),
    ] = None
    calm: Annotated[
        float, Option("From 1 (fast) to 10 (slow and gentle).", Number(1, 10), is_purpose=True)
    ] = 1.0
    adapt: Annotated[
        bool,
        Option(
            "Follow changes in the curve while running.",
            Flag(),
            opposite="--no-adapt",
            is_purpose=True,
        ),
    ] = True
    setpoint: Annotated[
        float | str | None,
        Option("A number, or the tag that holds the set point.", NumberOrTag(), is_purpose=True),
    ] = None
    method: Annotated[
        str,
        Option(
            "rbf for a curve, linear for one gain, auto to choose, or compare to test both.",
            Choice("method", ("auto", "rbf", "linear", "compare")),
        ),
    ] = "auto"

    def check_options(self) -> None:
        super().check_options()
        check_roles(self.controlled, self.manipulated, self.disturbances)


def check_roles(controlled: str, manipulated: str, disturbances: Sequence[str]) -> None:
    roles = controlled, manipulated, *disturbances
    if len(set(roles)) < len(roles):
        raise PlantsenseError("The controlled, manipulated and disturbance tags must all differ.")
    if len(disturbances) > MOST_DISTURBANCES:
        raise OptionError("disturbances", f"give at most {MOST_DISTURBANCES}.")


@dataclass(eq=False, repr=False)
class DoserOptions(Options):
    """The options of a batch doser."""

    seconds: Annotated[str, Option("The column of the total seconds dosed.", Tag())]
    controlled: Annotated[str, Option("The column of the settled measurement.", Tag())]
    tolerance: Annotated[
        float | None, Option("How near is near enough; else 1% of the logged range.", Positive())
    ] = None

    def __post_init__(self) -> None:
        self.check_options()
