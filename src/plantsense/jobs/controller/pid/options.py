"""The options of PID tuning."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from datetime import timedelta
from pathlib import Path
from typing import Annotated

from plantsense.data.options import Selection
from plantsense.errors import OptionError, PlantsenseError
from plantsense.files import PathLike
from plantsense.jobs.controller.options import check_roles
from plantsense.options import Option
from plantsense.options.kinds import Choice, Duration, Flag, Number, Positive, Range, Several, Tag

FORMS = ("standard", "series", "parallel")


@dataclass(eq=False, repr=False)
class TunerOptions(Selection):
    """Find settings for the plant's own PID from a bump test."""

    controlled: Annotated[str, Option("The loop's measurement (PV).", Tag())]
    manipulated: Annotated[str, Option("The controller's output (OP).", Tag())]
    _: KW_ONLY
    setpoint: Annotated[str | None, Option("The set point (SP), for a test in auto.", Tag())] = None
    disturbances: Annotated[
        Sequence[str], Option("Measured loads that moved during the test.", Several(Tag()))
    ] = ()
    integrating: Annotated[
        bool | None,
        Option("The kind of plant; else the data decides.", Flag(), opposite="--self-regulating"),
    ] = None
    speed: Annotated[
        str, Option("calm, normal or tight.", Choice("speed", ("calm", "normal", "tight")))
    ] = "normal"
    derivative: Annotated[
        bool, Option("Recommend a PID; else a PI.", Flag(), opposite="--no-derivative")
    ] = True
    scan: Annotated[
        str | timedelta | None,
        Option("The controller's scan time; else 1s, or the rows' period if shorter.", Duration()),
    ] = None
    form: Annotated[
        str,
        Option("The control system's PID: standard, series or parallel.", Choice("form", FORMS)),
    ] = "standard"
    band: Annotated[bool, Option("Give a proportional band in %, not a gain.", Flag())] = False
    time_unit: Annotated[
        str,
        Option(
            "seconds, minutes, or repeats for minutes with the integral in repeats per minute.",
            Choice("time unit", ("seconds", "minutes", "repeats")),
        ),
    ] = "seconds"
    controlled_span: Annotated[
        Sequence[float] | None, Option("The measurement's range, for a gain in % per %.", Range())
    ] = None
    manipulated_span: Annotated[
        Sequence[float] | None, Option("The output's range, for a gain in % per %.", Range())
    ] = None
    present_gain: Annotated[
        float | None,
        Option("The present gain or band. Give present settings in that same form.", Positive()),
    ] = None
    present_integral: Annotated[
        float | None, Option("The present integral setting.", Number(0))
    ] = None
    present_derivative: Annotated[
        float | None, Option("The present derivative setting.", Number(0))
    ] = None
    present_filter: Annotated[float | None, Option("The present filter time.", Number(0))] = None

    def check_options(self) -> None:
        super().check_options()
        check_roles(self.controlled, self.manipulated, self.disturbances)
        if self.setpoint in (self.controlled, self.manipulated, *self.disturbances):
            raise OptionError("setpoint", f"{self.setpoint} already has another role.")
        if self.band or self.controlled_span or self.manipulated_span:
            for name in ("controlled_span", "manipulated_span"):
                if getattr(self, name) is None:
                    raise OptionError(name, "a band or a gain in % per % needs both spans.")
        others = self.present_integral, self.present_derivative, self.present_filter
        if self.present_gain is None and any(others):
            raise OptionError("present_gain", "give it with the other present settings.")


def check_json_path(path: PathLike) -> None:
    """With the name left out, `-o *.csv` would write over the first export."""
    if Path(path).suffix.lower() != ".json":
        raise PlantsenseError(f"Cannot write a tuning to {path}; name a .json file.")
