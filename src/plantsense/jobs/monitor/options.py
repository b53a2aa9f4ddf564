"""The options of a monitor."""

from dataclasses import KW_ONLY, dataclass
from datetime import timedelta
from typing import Annotated

from plantsense.jobs.options import JobOptions, method_option
from plantsense.options import Option
from plantsense.options.kinds import Duration, Number

METHODS = ("auto", "pca")


@dataclass(eq=False, repr=False)
class MonitorOptions(JobOptions):
    """Learn what is normal, to detect faults and point at their tags."""

    job, class_name = "monitor", "Monitor"

    false_alarms: Annotated[
        float,
        Option(
            "The share of normal rows that may be in alarm.",
            Number(1e-6, 0.2, "write 1% as 0.01"),
            is_purpose=True,
        ),
    ] = 0.01
    method: Annotated[str, method_option(METHODS)] = "auto"
    on_delay: Annotated[
        str | timedelta | None,
        Option(
            "How long the score must stay up to alarm, and down to clear.",
            Duration(),
            is_purpose=True,
        ),
    ] = None
    deadband: Annotated[
        float,
        Option("How far below 1 the score must fall to clear.", Number(0, 0.5), is_purpose=True),
    ] = 0.15
    _: KW_ONLY
    settling_time: Annotated[
        str | timedelta | None,
        Option(
            "On a plant that drifts: how long a steady deviation alarms before it is a change.",
            Duration(),
            is_purpose=True,
        ),
    ] = None
