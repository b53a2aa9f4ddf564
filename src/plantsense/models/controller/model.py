"""The controller as users see it."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, ClassVar, Self, cast

import numpy as np
import polars as pl

from plantsense.core.answers import Columns
from plantsense.core.intake import Intake
from plantsense.core.provenance import Provenance
from plantsense.core.training import Training
from plantsense.data.reading import as_table
from plantsense.data.selection import Selection
from plantsense.data.table import Table
from plantsense.errors import PlantsenseError, unknown_name
from plantsense.evaluation.controller import ControllerEvaluation, FreeRun
from plantsense.evaluation.loop_trial import LoopTrial
from plantsense.models.base import Fitted, Model
from plantsense.models.controller.engine import ControllerEngine
from plantsense.models.controller.law import Law
from plantsense.models.controller.log import Log
from plantsense.models.controller.screening import screen
from plantsense.models.controller.simulation import THE_MODEL, Bench
from plantsense.models.controller.tuning import tune
from plantsense.plants.loop import LoopPlant

METHODS = ("auto", "rbf", "linear", "compare")
SETPOINT = "setpoint"
CALMEST, MOST_DISTURBANCES = 10, 5


class Controller(Model):
    """Learns a loop from a step test, and then says where the valve should go.

    Args:
        controlled: The measurement to hold at its set point.
        manipulated: The valve, pump or flow, as it was really applied.
        limits: The lowest and highest output.
        disturbances: Measured loads, for feedforward. They must have moved during the test.
        rate_limit: The most that the output may move in a minute.
        calm: From 1 to 10. The loop is about this many times as slow, and as tolerant of a
            higher gain.
        adapt: Whether to follow changes in the steepness of the curve while running.
        setpoint: A number to use until `step` is given one, or the tag that `predict` reads it
            from. Without it, `predict` needs a column named "setpoint".
        method: "rbf" for a curve, "linear" for one gain, "auto" to choose, or "compare" to
            choose by the held-out rows.

    It refuses data from a closed loop, and plants that do not settle by themselves.
    """

    job = "controller"
    columns: ClassVar[Columns] = {"output": float}

    def __init__(
        self,
        controlled: str,
        manipulated: str,
        limits: Sequence[float],
        *,
        disturbances: Sequence[str] = (),
        rate_limit: float | None = None,
        calm: float = 1.0,
        adapt: bool = True,
        setpoint: float | str | None = None,
        method: str = "auto",
        **choices: Any,
    ) -> None:
        super().__init__(**choices)
        # A frame's columns may be numbered, and a table names them as text.
        self.controlled, self.manipulated = str(controlled), str(manipulated)
        loads = [disturbances] if isinstance(disturbances, str | int) else disturbances
        self.limits, self.disturbances = tuple(limits), tuple(map(str, loads))
        self.rate_limit, self.calm, self.adapt = rate_limit, calm, adapt
        self.setpoint, self.method = setpoint, method

    def fit(self, data: Any) -> Self:
        # These bring in SciPy's solvers, which a running controller does without.
        from plantsense.models.controller import findings
        from plantsense.models.controller.identification import identify

        limits = self._checked_limits()
        training = self._training(as_table(data), self.selection)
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
            unit=training.intake.units.get(self.controlled, ""),
            responses=findings.responses(found, log),
            tested=(float(log.valve.min()), float(log.valve.max())),
            curve=findings.static_curve(found, log),
            free_run=FreeRun.of(*seen, found.free_run, mean, found.straight_run),
            trial=bench.trial(THE_MODEL, law.tuning.push),
            remarks=findings.comparison(found) + findings.remarks(found.process, log),
        )
        setpoint = math.nan if isinstance(self.setpoint, str | None) else float(self.setpoint)
        engine = ControllerEngine(law, bool(self.adapt), log.is_quiet, setpoint)
        intake = _allowing(training.intake, limits)
        self.fitted_ = Fitted(intake, engine, evaluation, Provenance.of(training))
        return self

    def evaluate(self, data: Any, lab: Any = None) -> ControllerEvaluation:
        """The fit's evaluation, with the free run taken over newer data."""
        from plantsense.models.controller.identification import free_run

        intake = self.fitted_.intake
        choices = Selection(derive=self.selection.derive, when=self.selection.when)
        training = self._training(as_table(data), choices)
        log, times = Log.of(training).without_spikes(), training.block.times
        unseen = ~intake.is_trained(times)
        if not np.isfinite(log.measured[unseen]).any():
            raise PlantsenseError(f"The data has no readings of {self.controlled} that are new.")
        predicted = free_run(self._law.process, log, 0)
        fitted = cast(ControllerEvaluation, self.fitted_.evaluation)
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
        return cast(ControllerEngine, self.fitted_.engine).law

    @property
    def _roles(self) -> tuple[str, ...]:
        return self.controlled, self.manipulated, *self.disturbances

    def _training(self, table: Table, selection: Selection) -> Training:
        # A step that shuts the valve looks like a shutdown, but is part of the test.
        selection = replace(selection, keep_shutdowns=True)
        roles = self._roles
        training = Training.choose(table, selection, roles=roles, tags=roles, drop_wild=True)
        for tag in roles:
            if tag not in training.tags:
                raise PlantsenseError(f"{tag} holds text, but a controller needs numbers.")
        return training

    def _checked_limits(self) -> tuple[float, float]:
        if self.method not in METHODS:
            raise unknown_name("controller method", self.method, METHODS)
        if len(set(self._roles)) < len(self._roles):
            raise PlantsenseError(
                "The controlled, manipulated and disturbance tags must all differ."
            )
        if len(self.disturbances) > MOST_DISTURBANCES:
            raise PlantsenseError(f"A controller takes at most {MOST_DISTURBANCES} disturbances.")
        if not 1 <= self.calm <= CALMEST:
            raise PlantsenseError(f"calm must be from 1 to {CALMEST}, not {self.calm}.")
        if self.rate_limit is not None and not self.rate_limit > 0:
            raise PlantsenseError(f"The rate limit must be above zero, not {self.rate_limit}.")
        if len(self.limits) != 2 or not -math.inf < self.limits[0] < self.limits[1] < math.inf:
            raise PlantsenseError(f"The limits must be a low and a high number, not {self.limits}.")
        return float(self.limits[0]), float(self.limits[1])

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


def _allowing(intake: Intake, limits: tuple[float, float]) -> Intake:
    """What the valve can read is set by its limits, and not by how far the test took it."""
    guard_limits, (low, high) = intake.guard.limits.copy(), limits
    guard_limits[1, :2] = low - (high - low), high + (high - low)
    return replace(intake, guard=replace(intake.guard, limits=guard_limits))
