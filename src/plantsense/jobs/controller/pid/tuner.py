"""PID tuning as users see it."""

import json
from typing import Self

from plantsense.data.table import Source
from plantsense.errors import PlantsenseError, unknown_name
from plantsense.files import PathLike, replacing
from plantsense.io.reading import as_table
from plantsense.jobs.controller.identification.loop import identify_loop
from plantsense.jobs.controller.identification.screening import screen
from plantsense.jobs.controller.identification.step_test import StepTest
from plantsense.jobs.controller.pid.options import TunerOptions, check_json_path
from plantsense.jobs.controller.pid.report import tuning_page
from plantsense.jobs.controller.pid.result import TuningResult
from plantsense.jobs.controller.pid.settings import PidSettings
from plantsense.jobs.controller.pid.summary import tuning_summary
from plantsense.jobs.controller.pid.verdict import judge_tuning
from plantsense.jobs.controller.training import loop_training
from plantsense.jobs.provenance import Provenance
from plantsense.options.declaration import describe
from plantsense.reports.page import Page
from plantsense.reports.reportable import Reportable
from plantsense.verdict import Verdict


class PidTuner(TunerOptions, Reportable):
    """Finds settings for the plant's own PID, from bumps in manual or set-point changes in auto.

    `fit` raises PlantsenseError if the data cannot tell how the plant responds.

    Example:
        >>> tuner = PidTuner("TI101", "TV101").fit("bump.csv")
        >>> print(tuner.summary())
    """

    _result: TuningResult | None = None

    def fit(self, data: Source) -> Self:
        self.check_options()
        roles = self.controlled, self.manipulated, *self.disturbances
        training = loop_training(as_table(data), self, roles)
        if self.setpoint and self.setpoint not in training.table.columns:
            raise unknown_name("tag", self.setpoint, training.table.columns)
        test = StepTest.of(training, self.setpoint)
        screen(test)
        result = TuningResult.of(identify_loop(test.without_spikes(), self.integrating), self)
        self._times, self._preprocessor = training.block.times, training.preprocessor
        self._result, self._provenance = result, Provenance.of(training)
        return self

    @property
    def result_(self) -> TuningResult:
        """The model's figures in `responses`, and each tuning with its margins in `tunings`."""
        if self._result is None:
            raise PlantsenseError("This tuner has not been fitted yet; call fit first.")
        return self._result

    @property
    def settings_(self) -> PidSettings:
        """The recommended settings, in the standard form and the tags' own units."""
        return self.result_.recommended.settings

    @property
    def verdict_(self) -> Verdict:
        return judge_tuning(self.result_)

    def summary(self) -> str:
        """The verdict, the model, the settings with their margins, and what was left out."""
        text, notes = tuning_summary(self.result_), self._provenance.notes
        return "\n".join([text, *([""] if notes else []), *notes])

    def page(self) -> Page:
        return tuning_page(self.result_, self._times, self._preprocessor, self._provenance)

    def save(self, path: PathLike) -> None:
        """Write all the figures as JSON."""
        check_json_path(path)
        verdict = self.verdict_
        content = {"level": verdict.level, "verdict": verdict.in_full()} | self.result_.as_dict()
        # JSON has no infinity, so the margin of an unstable loop becomes null.
        finite = json.loads(json.dumps(content), parse_constant=lambda _: None)
        with replacing(path) as scratch:
            scratch.write_text(json.dumps(finite, indent=2, ensure_ascii=False) + "\n", "utf-8")


PidTuner.__doc__ = f"{PidTuner.__doc__}{describe(TunerOptions)}"
