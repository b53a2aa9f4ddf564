"""Running a plant's trial in closed loop, and finding the best PID on that same trial."""

import copy
import math
from collections.abc import Callable, Mapping

import numpy as np

from plantsense.jobs.controller.evaluation import LoopRun, PidGains
from plantsense.plants.loop import LoopPlant, Signal

# From the set point and the readings by tag to the valve position.
Control = Callable[[float, Mapping[str, Signal]], Signal]

_CANDIDATES, _ELITE, _GENERATIONS = 200, 12, 5


def run_trial(plant: LoopPlant, control: Control, rows: int) -> LoopRun:
    """Hold each stage of the plant's trial for `rows` steps. The plant given is left as it was."""
    values, valves = _close_loop(plant, control, rows)
    travel = np.abs(np.diff(valves, prepend=plant.readings[plant.manipulated])).sum()
    error = np.abs(values - setpoints_of(plant, rows)).mean()
    return LoopRun(values, valves, float(error), float(travel))


def setpoints_of(plant: LoopPlant, rows: int) -> np.ndarray:
    return np.repeat([float(stage.setpoint) for stage in plant.trial], rows)


def best_pid(
    plant: LoopPlant, rows: int, guess: PidGains, rate_limit: float = math.inf
) -> tuple[PidGains, LoopRun]:
    """Search by the cross-entropy method, with one generation in each pass of the trial."""
    random, setpoints = np.random.default_rng(0), setpoints_of(plant, rows)[:, None]
    times = guess.integral_seconds, guess.derivative_seconds
    elite, spread = np.log([[abs(guess.gain), *times]]), np.eye(3)
    for _ in range(_GENERATIONS):
        logs = np.r_[elite, random.multivariate_normal(elite[0], spread, _CANDIDATES)]
        settings = np.exp(logs).T * [[np.sign(guess.gain)], [1], [1]]
        values, valves = _close_loop(plant, Pid(plant, settings, rate_limit), rows)
        errors = np.abs(values - setpoints).mean(axis=0)
        order = errors.argsort()
        elite = logs[order[:_ELITE]]
        spread = 2 * np.cov(elite.T) + 1e-4 * np.eye(3)
    best = order[0]
    run = run_trial(plant, _replaying(valves[:, best]), rows)
    return PidGains(*settings[:, best].tolist()), run


def _replaying(valves: np.ndarray) -> Control:
    moves = iter(valves.tolist())
    return lambda setpoint, readings: next(moves)


def _close_loop(plant: LoopPlant, control: Control, rows: int) -> tuple[np.ndarray, np.ndarray]:
    plant, values, valves = copy.deepcopy(plant), [], []
    for setpoint, loads in plant.trial:
        for _ in range(rows):
            valves.append(control(setpoint, plant.readings))
            plant.step(valves[-1], **loads)
            values.append(plant.value)
    # Until the first move has come through, all copies of the plant share one value.
    shape = np.shape(valves[0])
    values = [v if np.shape(v) == shape else np.full(shape, v) for v in values]
    return np.array(values, float), np.array(valves, float)


class Pid:
    """Many PIDs side by side. The derivative is of the filtered measurement.

    For anti-windup, the integral stops at any limit.
    """

    def __init__(self, plant: LoopPlant, settings: np.ndarray, rate: float) -> None:
        gain, integral, derivative = settings
        self.plant, self.gain, self.step = plant, gain, rate * plant.seconds
        self.integral_gain = gain * plant.seconds / integral
        self.smoothing = np.minimum(0.5, 10 * plant.seconds / derivative)
        self.derivative_gain = gain * derivative / plant.seconds * self.smoothing
        self.bias = plant.readings[plant.manipulated]
        self.smoothed = plant.readings[plant.controlled]

    def __call__(self, setpoint: float, readings: Mapping[str, Signal]) -> Signal:
        measured, valve = readings[self.plant.controlled], readings[self.plant.manipulated]
        error, rise = setpoint - measured, measured - self.smoothed
        self.smoothed = self.smoothed + self.smoothing * rise
        wanted = self.bias + self.gain * error - self.derivative_gain * rise
        low, high = self.plant.limits
        low, high = np.maximum(low, valve - self.step), np.minimum(high, valve + self.step)
        output = np.minimum(np.maximum(wanted, low), high)
        self.bias = self.bias + np.where(output == wanted, self.integral_gain * error, 0)
        return output
