"""The options of a soft sensor."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from datetime import timedelta
from typing import Annotated

from plantsense.durations import parse_duration
from plantsense.errors import OptionError
from plantsense.jobs.options import LAB, JobOptions
from plantsense.options import Option
from plantsense.options.kinds import Choice, Duration, Several, Tag

METHODS = ("auto", "pls", "fuzzy-lssvr", "rbf")


class LabDelay(Duration):
    def meaning(self, standard: str | None) -> timedelta:
        """Outside the test, a result with an unknown delay is used as soon as it is there."""
        return parse_duration(standard or "0s")


@dataclass(eq=False, repr=False)
class SensorOptions(JobOptions):
    """Learn what the lab would say right now."""

    job, class_name, extra_tables = "sensor", "SoftSensor", (LAB,)

    target: Annotated[
        str, Option("The quality: an analysis, or a column of the export.", Tag(), is_purpose=True)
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
    method: Annotated[
        str,
        Option(
            f"{', '.join(METHODS)}, or compare to keep the best.",
            Choice("method", (*METHODS, "compare")),
        ),
    ] = "auto"

    def check_options(self) -> None:
        super().check_options()
        if self.target.casefold() in (name.casefold() for name in self.lab_inputs):
            raise OptionError(
                "lab_inputs", f"{self.target!r} is the target, and cannot be an input."
            )
