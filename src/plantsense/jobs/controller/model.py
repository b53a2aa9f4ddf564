"""The controller as users see it."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl

from plantsense.data.options import Selection
from plantsense.data.table import Source, Table
from plantsense.errors import PlantsenseError
from plantsense.io.reading import as_table
from plantsense.jobs.capabilities import ControlLoop
from plantsense.jobs.controller import report
from plantsense.jobs.controller.engine import ControllerEngine
from plantsense.jobs.controller.evaluation import ControllerEvaluation, FreeRun
from plantsense.jobs.controller.law import Law
from plantsense.jobs.controller.log import Log
from plantsense.jobs.controller.loop_trial import LoopTrial
from plantsense.jobs.controller.options import ControllerOptions
from plantsense.jobs.controller.screening import screen
from plantsense.jobs.controller.simulation import THE_MODEL, Bench
from plantsense.jobs.controller.tuning import tune
from plantsense.jobs.model import Model
from plantsense.jobs.provenance import Provenance
from plantsense.plants.loop import LoopPlant
from plantsense.reports.page import Page, Section
from plantsense.reports.wording import ON_NEW_ROWS
from plantsense.runtime.outputs import Status
from plantsense.runtime.preprocessing import Preprocessor
from plantsense.runtime.training_data import TrainingData

SETPOINT = "setpoint"


class ControllerOutput(NamedTuple):
    """One row of a controller. `output` is where the valve should go."""

    time: Any  # as it was given
    output: float | None
    status: Status
    reason: str


class Controller(
    ControllerOptions, Model[ControllerEngine, ControllerEvaluation, ControllerOutput]
):
    """Learns a loop from a step test, and then says where the valve should go.

    It refuses data from a closed loop, and plants that do not settle by themselves.
    """

    output_type = ControllerOutput
    needs_shutdowns = True

    def fit(self, data: Source) -> Self:
        # These bring in SciPy's solvers, which a running controller does without.
        from plantsense.jobs.controller import findings
        from plantsense.jobs.controller.identification import identify

        self.check_options()
        limits = self._limits
        # A step that shuts the valve looks like a shutdown, but is part of the test.
        training = self._training(as_table(data), self.selection(keep_shutdowns=True))
        log = Log.of(training)
        screen(log, limits)
        log = log.without_spikes()
        found = identify(log, self.method)
        rate_limit = (self.rate_limit or math.inf) / 60
        law = Law(found.process, tune(found.process, limits, self.calm), limits, rate_limit)
        bench = Bench.on_model(law, log.tags, self.calm, self.adapt)
        law = replace(law, tuning=replace(law.tuning, push=bench.fair_push() / self.calm))
        later = slice(log.first_held_out, None)
        seen = training.block.times[later], log.valve[later], log.measured[later]
        mean = float(np.nanmean(log.measured[: later.start]))
        evaluation = ControllerEvaluation(
            controlled=self.controlled,
            manipulated=self.manipulated,
            unit=training.preprocessor.units.get(self.controlled, ""),
            responses=findings.responses(found, log),
            tested=(float(log.valve.min()), float(log.valve.max())),
            curve=findings.static_curve(found, log),
            free_run=FreeRun.of(*seen, found.free_run, mean, found.straight_run),
            trial=bench.trial(THE_MODEL, law.tuning.push),
            remarks=findings.comparison(found) + findings.remarks(found.process, log),
        )
        setpoint = math.nan if isinstance(self.setpoint, str | None) else float(self.setpoint)
        engine = ControllerEngine(law, bool(self.adapt), log.is_quiet, setpoint)
        preprocessor = _allowing(training.preprocessor, limits)
        return self._keep_fit(preprocessor, engine, evaluation, Provenance.of(training))

    def _evaluate(
        self, table: Table, lab: Source | None, events: Source | None
    ) -> ControllerEvaluation:
        """The fit's evaluation, with the free run taken over newer data."""
        from plantsense.jobs.controller.identification import free_run

        preprocessor = self.fitted_.preprocessor
        choices = Selection(derive=self.derive, when=self.when, keep_shutdowns=True)
        training = self._training(table, choices)
        log, times = Log.of(training).without_spikes(), training.block.times
        unseen = ~preprocessor.is_trained(times)
        if not np.isfinite(log.measured[unseen]).any():
            raise PlantsenseError(f"The data has no readings of {self.controlled} that are new.")
        predicted = free_run(self._law.process, log, 0)
        fitted = self.evaluation_
        seen = times[unseen], log.valve[unseen], log.measured[unseen]
        run = FreeRun.of(*seen, predicted[unseen], float(fitted.curve.rows_measurement.mean()))
        return replace(fitted, free_run=run)

    def simulate(
        self,
        plant: LoopPlant | None = None,
        *,
        setpoints: Sequence[float] = (),
        gain_factor: float = 1.0,
        delay_factor: float = 1.0,
    ) -> LoopTrial:
        """Set-point and load changes in closed loop, beside a PID tuned on that very trial.

        Without a `plant` from `plantsense.plants` it runs on the learned model, whose gain and
        dead time the factors put wrong on purpose. `setpoints` replace the usual trial.
        """
        if not (0.1 <= gain_factor <= 10 and 0 <= delay_factor <= 10):
            raise PlantsenseError(
                "The gain factor must be 0.1 to 10, and the delay factor 0 to 10."
            )
        factors = gain_factor, delay_factor
        if plant is None:
            bench = Bench.on_model(
                self._law, self._roles, self.calm, self.adapt, setpoints, *factors
            )
            wrong = f" with {gain_factor:g} times its gain and {delay_factor:g} times its dead time"
            return bench.trial(THE_MODEL + ("" if factors == (1, 1) else wrong))
        if factors != (1, 1):
            raise PlantsenseError("The gain and delay factors are for the learned model only.")
        bench = Bench.on_plant(self._law, plant, self.disturbances, self.adapt, setpoints)
        return bench.trial(plant.title)

    @property
    def _law(self) -> Law:
        return self.engine_.law

    @property
    def _roles(self) -> tuple[str, ...]:
        return self.controlled, self.manipulated, *self.disturbances

    def _training(self, table: Table, selection: Selection) -> TrainingData:
        roles = self._roles
        training = TrainingData.choose(table, selection, roles=roles, tags=roles, drop_wild=True)
        for tag in roles:
            if tag not in training.tags:
                raise PlantsenseError(f"{tag} holds text, but a controller needs numbers.")
        return training

    @property
    def control_loop(self) -> ControlLoop:
        roles = self.controlled, self.manipulated
        return ControlLoop(*roles, self._limits, self.rate_limit, self.setpoint)

    @property
    def _limits(self) -> tuple[float, float]:
        low, high = self.limits
        return low, high

    def evidence(
        self, evaluation: ControllerEvaluation, preprocessor: Preprocessor
    ) -> list[Section]:
        return [Section(ON_NEW_ROWS, "", [report.free_run(evaluation, preprocessor)])]

    def _own_page(self) -> Page:
        return report.controller_page(self.evaluation_, self.fitted_)

    def _setpoints(self, table: Table) -> np.ndarray | None:
        tag = self.setpoint if isinstance(self.setpoint, str) else SETPOINT
        if tag in table.columns:
            # A set point is often stored only when it changes.
            return table[tag].cast(pl.Float64, strict=False).forward_fill().to_numpy()
        if isinstance(self.setpoint, str | None):
            raise PlantsenseError(
                f"The data has no column {tag!r} with the set point; add one, or fit with "
                "--setpoint and a number or a tag."
            )
        return None


def _allowing(preprocessor: Preprocessor, limits: tuple[float, float]) -> Preprocessor:
    """What the valve can read is set by its limits, and not by how far the test took it."""
    usual, (low, high) = preprocessor.limits, limits
    lowest, highest = usual.lowest.copy(), usual.highest.copy()
    lowest[1], highest[1] = low - (high - low), high + (high - low)
    return replace(preprocessor, limits=replace(usual, lowest=lowest, highest=highest))
