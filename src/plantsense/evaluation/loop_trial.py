"""What a closed-loop trial of set-point and load changes showed, beside the best PID."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from plantsense.core.storage import stored
from plantsense.evaluation.standing import Standing
from plantsense.evaluation.text import number, seconds_text, text_table
from plantsense.notebook import Shown


@stored("loop run")
@dataclass(frozen=True)
class LoopRun:
    """One controller's trial. `value` is the true controlled value, free of noise."""

    value: np.ndarray
    valve: np.ndarray
    error: float  # mean absolute
    travel: float


@stored("pid gains")
@dataclass(frozen=True)
class PidGains:
    gain: float
    integral_seconds: float
    derivative_seconds: float


@stored("loop trial")
@dataclass(frozen=True)
class LoopTrial(Shown):
    """The learned controller beside a PID. Rows are `seconds` apart."""

    plant: str
    only_the_model: bool
    controlled: str
    manipulated: str
    seconds: float
    setpoint: np.ndarray
    load_changes: list[tuple[float, str]]  # seconds from the start, and what changed
    learned: LoopRun
    pid: LoopRun
    gains: PidGains

    @property
    def error_ratio(self) -> float:
        return self.learned.error / self.pid.error

    @property
    def travel_ratio(self) -> float:
        return self.learned.travel / self.pid.travel

    @property
    def standing(self) -> Standing:
        return "good" if self.error_ratio < 1 else "doubtful"

    def table(self) -> pl.DataFrame:
        return pl.DataFrame(
            {
                "seconds": self.seconds * np.arange(1, len(self.setpoint) + 1),
                "setpoint": self.setpoint,
                "controlled": self.learned.value,
                "output": self.learned.valve,
                "pid_controlled": self.pid.value,
                "pid_output": self.pid.valve,
            }
        )

    def summary(self) -> str:
        runs = {"learned controller": self.learned, "PID tuned on this trial": self.pid}
        rows = [[name, number(run.error), number(run.travel)] for name, run in runs.items()]
        header = ["", f"mean error of {self.controlled}", f"travel of {self.manipulated}"]
        gains = self.gains
        lines = [
            f"On {self.plant}, the controller has {self.error_ratio:.2f} times the error of the "
            f"best PID, with {self.travel_ratio:.1f} times its valve travel.",
            text_table(header, rows),
            f"The trial lasts {seconds_text(self.seconds * len(self.setpoint))} in steps of "
            f"{seconds_text(self.seconds)}. The PID has gain {number(gains.gain)}, integral time "
            f"{seconds_text(gains.integral_seconds)} and derivative time "
            f"{seconds_text(gains.derivative_seconds)}.",
        ]
        if self.only_the_model:
            lines.append("This is only the model: the plant will differ, so begin in shadow.")
        return "\n".join(lines)
