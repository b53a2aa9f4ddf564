"""A closed-loop trial of set-point and load changes, and the best PID on that very trial."""

import copy
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import timedelta

import numpy as np
import polars as pl

from plantsense.core.storage import stored
from plantsense.data.durations import format_duration
from plantsense.evaluation.standing import Standing
from plantsense.evaluation.text import number, text_table
from plantsense.notebook import Shown
from plantsense.plants.loop import LoopPlant, Signal

# From the set point and the readings by tag to the valve position.
Control = Callable[[float, Mapping[str, Signal]], Signal]

_CANDIDATES, _ELITE, _GENERATIONS = 200, 12, 5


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


def seconds_text(seconds: float) -> str:
    return format_duration(timedelta(seconds=seconds))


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
    """Search around `guess` by the cross-entropy method, a generation in each pass of the trial."""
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
    """The derivative is of the filtered measurement, and the integral stops at any limit."""

    def __init__(self, plant: LoopPlant, settings: np.ndarray, rate: float) -> None:
        gain, integral, derivative = settings
        self.plant, self.gain, self.step = plant, gain, rate * plant.seconds
        self.integral_gain = gain * plant.seconds / integral
        self.smoothing = np.minimum(0.5, 10 * plant.seconds / derivative)
        self.derivative_gain = gain * derivative / plant.seconds * self.smoothing
        self.bias, self.smoothed = (
            plant.readings[plant.manipulated],
            plant.readings[plant.controlled],
        )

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
