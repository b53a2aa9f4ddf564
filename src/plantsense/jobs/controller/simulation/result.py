"""What `Controller.simulate` returns."""

import numpy as np
import polars as pl

from plantsense.jobs.controller.evaluation import LoopTrial
from plantsense.jobs.controller.report import trial_page
from plantsense.jobs.controller.summary import trial_summary
from plantsense.jobs.controller.verdict import judge_trial
from plantsense.reports.page import Page
from plantsense.reports.reportable import Reportable
from plantsense.verdict import Verdict


class SimulationResult(LoopTrial, Reportable):
    """The figures of a closed-loop trial, with their verdict, summary, table and report."""

    @property
    def verdict(self) -> Verdict:
        return judge_trial(self)

    def summary(self) -> str:
        return trial_summary(self)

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
