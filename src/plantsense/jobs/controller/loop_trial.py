"""What a closed-loop trial of set-point and load changes showed, beside the best PID."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from plantsense.jobs.controller.loop_report import trial_page
from plantsense.modelfile.codec import stored_form
from plantsense.reports.page import Page
from plantsense.reports.reportable import Reportable
from plantsense.text import number, seconds_text, text_table
from plantsense.verdict import Verdict


@stored_form("loop run", version=1)
@dataclass(frozen=True)
class LoopRun:
    """One controller's trial. `value` is the true controlled value, free of noise."""

    value: np.ndarray
    valve: np.ndarray
    error: float  # mean absolute
    travel: float


@stored_form("pid gains", version=1)
@dataclass(frozen=True)
class PidGains:
    gain: float
    integral_seconds: float
    derivative_seconds: float


@stored_form("loop trial", version=1)
@dataclass(frozen=True)
class LoopTrial(Reportable):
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
    def verdict(self) -> Verdict:
        warning = "The loop was tried only on the model: the plant will differ, so begin in shadow."
        return Verdict(
            "good" if self.error_ratio < 1 else "doubtful",
            f"On {self.plant}, the controller has {self.error_ratio:.2f} times the error of the "
            f"best PID, with {self.travel_ratio:.1f} times its valve travel.",
            [warning] if self.only_the_model else [],
        )

    def page(self) -> Page:
        return trial_page(self)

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
            self.verdict,
            text_table(header, rows),
            f"The trial lasts {seconds_text(self.seconds * len(self.setpoint))} in steps of "
            f"{seconds_text(self.seconds)}. The PID has gain {number(gains.gain)}, integral time "
            f"{seconds_text(gains.integral_seconds)} and derivative time "
            f"{seconds_text(gains.derivative_seconds)}.",
        ]
        return "\n".join([*lines, *self.verdict.reasons])
