"""The control law in closed loop beside a PID, and the choice of the valve's overshoot."""

import copy
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np

from plantsense.errors import PlantsenseError, unknown_name
from plantsense.jobs.controller.control.law import ControlLaw
from plantsense.jobs.controller.control.tuning import VALVE_NOISE, robustness, tune
from plantsense.jobs.controller.evaluation import LoopRun, LoopTrial
from plantsense.jobs.controller.pid.settings import PidSettings
from plantsense.jobs.controller.process import ProcessModel
from plantsense.jobs.controller.simulation.closed_loop import run_trial, setpoints_of
from plantsense.jobs.controller.simulation.learned_plant import LearnedPlant
from plantsense.jobs.controller.simulation.reference_pid import LinearisedPlant, best_pid
from plantsense.plants.loop import LoopPlant, Stage

THE_MODEL = "the learned model"
MOST_STAGE_ROWS, MOST_SETPOINTS = 400, 20
VALVE_OVERSHOOTS = (1.0, 0.4, 0.3, 0.22, 0.16, 0.11, 0.07)  # as shares of the valve's range
# The PID's peak sensitivity is limited to the learned controller's, but only within this range.
# Below it, a loop that is far too slow would be compared with a PID that is just as slow.
PID_SENSITIVITIES = 1.4, 10.0
TRAVEL_COST = 0.3  # 10% more valve travel is worth 3% less error, both as shares of the PID's


@dataclass(frozen=True)
class LoopSimulator:
    """One plant's trial. `loads` are the plant's tags for the law's measured loads."""

    law: ControlLaw
    plant: LoopPlant
    loads: Sequence[str]
    rows: int
    calm: float
    adapt: bool

    @classmethod
    def on_model(
        cls,
        law: ControlLaw,
        tags: Sequence[str],
        calm: float,
        adapt: bool,
        setpoints: Sequence[float] = (),
        gain_factor: float = 1.0,
        delay_factor: float = 1.0,
    ) -> Self:
        """A slow plant that is sampled fast is tried in longer steps, and tuned for those."""
        _check_setpoints(law.process, setpoints)
        if (times := math.ceil(stage_rows(law.process) / MOST_STAGE_ROWS)) > 1:
            process = replace(law.process, seconds=times * law.process.seconds)
            resampled = replace(law, process=process, tuning=tune(process, law.limits, calm))
            law = resampled.with_valve_overshoot(law.tuning.valve_overshoot)
        paths = tuple(replace(path, delay=delay_factor * path.delay) for path in law.process.paths)
        truth = replace(law.process, paths=paths)
        plant = LearnedPlant(truth, tags, law.limits, setpoints, gain_factor)
        return cls(law, plant, tags[2:], stage_rows(law.process), calm, adapt)

    @classmethod
    def on_plant(
        cls,
        law: ControlLaw,
        plant: LoopPlant,
        loads: Sequence[str],
        calm: float,
        adapt: bool,
        setpoints: Sequence[float] = (),
    ) -> Self:
        if plant.seconds != law.process.seconds:
            raise PlantsenseError(
                f"The plant takes steps of {plant.seconds:g} s, but the controller was fitted on "
                f"rows {law.process.seconds:g} s apart."
            )
        if (rows := stage_rows(law.process)) > 10 * MOST_STAGE_ROWS:
            raise PlantsenseError("The trial would take too many steps; fit with a longer --every.")
        if law.limits[0] < plant.limits[0] or law.limits[1] > plant.limits[1]:
            raise PlantsenseError(
                f"The controller's limits go beyond those of {plant.title}, "
                "{:g} to {:g}; it was fitted for another plant.".format(*plant.limits)
            )
        for tag in set(loads) - plant.readings.keys():
            raise unknown_name(f"tag in {plant.title} named", tag, plant.readings)
        plant = copy.copy(plant)
        plant.limits, plant.trial = law.limits, [Stage(x, {}) for x in setpoints] or plant.trial
        _check_setpoints(law.process, [stage.setpoint for stage in plant.trial])
        return cls(law, plant, loads, rows, calm, adapt)

    def trial(self, name: str, overshoot: float | None = None) -> LoopTrial:
        plant, (settings, pid, sensitivity) = self.plant, self._reference
        return LoopTrial(
            plant=name,
            is_on_model=isinstance(plant, LearnedPlant),
            controlled=plant.controlled,
            manipulated=plant.manipulated,
            seconds=float(plant.seconds),
            setpoint=setpoints_of(plant, self.rows),
            load_changes=self._load_changes(),
            learned=self.run(overshoot or self.law.tuning.valve_overshoot),
            pid=pid,
            pid_settings=settings,
            peak_sensitivity=sensitivity,
            calm=self.calm,
        )

    def best_valve_overshoot(self) -> float:
        """More overshoot reaches a set point sooner but wears the valve. The PID is the scale."""
        pid, span = self._reference[1], self.law.span
        best, least = span, math.inf
        for overshoot in (share * span for share in VALVE_OVERSHOOTS):
            run = self.run(overshoot)
            cost = run.error / pid.error + TRAVEL_COST * run.travel / pid.travel
            if cost > least:
                break
            best, least = overshoot, cost
        return best

    def run(self, overshoot: float) -> LoopRun:
        law = self.law.with_valve_overshoot(overshoot)
        tags = self.plant.controlled, self.plant.manipulated, *self.loads
        measured, *inputs = (float(self.plant.readings[tag]) for tag in tags)
        state = law.start(measured, inputs)

        def control(setpoint: float, readings: Mapping[str, float]) -> float:
            measured, *inputs = (float(readings[tag]) for tag in tags)
            law.observe(state, measured, inputs, self.adapt)
            return law.control(state, setpoint, inputs[0]).output

        return run_trial(self.plant, control, self.rows)

    @cached_property
    def _reference(self) -> tuple[PidSettings, LoopRun, float]:
        """The PID, its run, and the limit on its peak sensitivity."""
        process, linearised = self.law.process, LinearisedPlant.of(self.plant, 2 * self.rows)
        response = linearised.response, linearised.frequencies
        sensitivity, noise_gain = robustness(process, self.law.tuning, *response)
        sensitivity = float(np.clip(sensitivity, *PID_SENSITIVITIES))
        # The PID may have the valve noise that the learned controller's tuning aims at, or has.
        allowed = VALVE_NOISE * self.law.span * abs(process.mean_gain) / (process.noise + 1e-12)
        delay = process.delay + process.seconds
        integral = min(process.lag + delay / 3, 6 * delay) + process.second_lag
        gain = min((process.lag + delay / 3) / (2.5 * delay), allowed)
        derivative = min(delay, process.lag) / 3 + process.second_lag / 2
        guess = PidSettings(gain, integral, derivative, derivative / 4, 0.7)
        limits = sensitivity, max(allowed, noise_gain), self.law.rate_limit
        return *best_pid(linearised, self.rows, guess, *limits), sensitivity

    def _load_changes(self) -> list[tuple[float, str]]:
        changes, usual = [], self.plant.readings
        for number, stages in enumerate(pairwise(self.plant.trial), 1):
            before, after = (usual | stage.loads for stage in stages)
            for tag in usual:
                if before[tag] != after[tag]:
                    direction = "up" if after[tag] > before[tag] else "down"
                    changes.append(
                        (float(number * self.rows * self.plant.seconds), f"{tag} {direction}")
                    )
        return changes


def stage_rows(process: ProcessModel) -> int:
    """Long enough for the loop to settle."""
    lags = (process.lag + process.second_lag) / process.seconds
    return round(4 * lags + 10 * max(process.delay_rows) + 30)


def _check_setpoints(process: ProcessModel, setpoints: Sequence[float]) -> None:
    if len(setpoints) > MOST_SETPOINTS:
        raise PlantsenseError(f"A trial takes at most {MOST_SETPOINTS} set points.")
    for setpoint in setpoints:
        if not process.setpoint_range[0] <= setpoint <= process.setpoint_range[1]:
            raise PlantsenseError(
                f"The set point {setpoint:g} is far outside the learned range of "
                "{:.4g} to {:.4g}.".format(*process.covered)
            )
