"""The control law in closed loop beside a PID, and the choice of the valve's overshoot."""

import copy
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Self

from plantsense.errors import PlantsenseError, unknown_name
from plantsense.jobs.controller.control.law import ControlLaw
from plantsense.jobs.controller.control.tuning import tune
from plantsense.jobs.controller.evaluation import LoopRun, LoopTrial, PidGains
from plantsense.jobs.controller.process import ProcessModel
from plantsense.jobs.controller.simulation.closed_loop import best_pid, run_trial, setpoints_of
from plantsense.jobs.controller.simulation.learned_plant import LearnedPlant
from plantsense.plants.loop import LoopPlant, Stage

THE_MODEL = "the learned model"
MOST_STAGE_ROWS, MOST_SETPOINTS = 400, 20
VALVE_OVERSHOOTS = (1.0, 0.4, 0.3, 0.22, 0.16, 0.11, 0.07)  # as shares of the valve's range
TRAVEL_BUDGET = 1.4  # times the PID's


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
        plant, (gains, pid) = self.plant, self._pid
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
            gains=gains,
            calm=self.calm,
        )

    def best_valve_overshoot(self) -> float:
        """More overshoot reaches a set point sooner but wears the valve. The PID is the scale."""
        pid, span = self._pid[1], self.law.limits[1] - self.law.limits[0]
        costs = {}
        for overshoot in (share * span for share in VALVE_OVERSHOOTS):
            run = self.run(overshoot)
            excess = max(run.travel / pid.travel - TRAVEL_BUDGET, 0)
            costs[overshoot] = run.error / pid.error + excess / 2
            if not excess:
                break
        return min(costs, key=costs.__getitem__)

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
    def _pid(self) -> tuple[PidGains, LoopRun]:
        process = self.law.process
        delay = process.delay + process.seconds
        integral = min(process.lag + delay / 3, 8 * delay)
        gain = (process.lag + delay / 3) / (3 * delay * process.mean_gain)
        guess = PidGains(gain, integral, min(delay, process.lag) / 3)
        return best_pid(self.plant, self.rows, guess, self.law.rate_limit)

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
    return round(4 * process.lag_rows + 10 * max(process.delay_rows) + 30)


def _check_setpoints(process: ProcessModel, setpoints: Sequence[float]) -> None:
    if len(setpoints) > MOST_SETPOINTS:
        raise PlantsenseError(f"A trial takes at most {MOST_SETPOINTS} set points.")
    for setpoint in setpoints:
        if not process.setpoint_range[0] <= setpoint <= process.setpoint_range[1]:
            raise PlantsenseError(
                f"The set point {setpoint:g} is far outside the learned range of "
                "{:.4g} to {:.4g}.".format(*process.covered)
            )
