"""The PID that the learned controller is compared with: the best that an engineer could install.

It works behind the plant's true static curve, has a set-point weight, and is tuned on the trial
itself. It must be as robust as the learned controller.
"""

import copy
from collections.abc import Mapping
from dataclasses import astuple, dataclass
from typing import Self

import numpy as np

from plantsense.jobs.controller.curve import MonotoneCurve
from plantsense.jobs.controller.evaluation import LoopRun
from plantsense.jobs.controller.pid.margins import modulus_margin, noise_gain
from plantsense.jobs.controller.pid.settings import PidSettings
from plantsense.jobs.controller.simulation.closed_loop import close_loop, replayed, setpoints_of
from plantsense.plants.loop import LoopPlant, Signal

_DRAWS, _CANDIDATES, _ELITE, _GENERATIONS = 800, 200, 16, 6
_CURVE_POINTS = 301


@dataclass(frozen=True)
class LinearisedPlant:
    """A plant behind a perfect characteriser, from a reading to the valve that holds it."""

    plant: LoopPlant
    curve: MonotoneCurve  # from `sign` times the measurement
    sign: float
    frequencies: np.ndarray  # in radians per row
    response: np.ndarray  # at those frequencies, to a small move. It settles at 1.

    @classmethod
    def of(cls, plant: LoopPlant, rows: int) -> Self:
        """Found by trying many valve positions side by side, each for so many rows."""
        start, positions = (
            plant.readings[plant.manipulated],
            np.linspace(*plant.limits, _CURVE_POINTS),
        )
        valves = np.r_[start, start + 1e-3 * np.ptp(plant.limits), positions]
        copies, step = copy.deepcopy(plant), np.zeros(rows + 1)
        for row in range(1, rows + 1):
            # The copies have the same noise, so it cancels.
            readings = np.broadcast_to(copies.step(valves)[plant.controlled], valves.shape)
            step[row] = readings[1] - readings[0]
        sign, frequencies = float(np.sign(step[-1])), np.geomspace(0.01 / rows, np.pi, 200)
        response = np.exp(-1j * np.outer(frequencies, np.arange(1, rows + 1))) @ np.diff(step)
        settled, kept = np.unique(sign * copies.value[2:], return_index=True)
        curve = MonotoneCurve(settled, positions[kept])
        return cls(plant, curve, sign, frequencies, response / step[-1])

    def characterised(self, measurement: Signal) -> Signal:
        return self.curve.over(self.sign * np.asarray(measurement))


class ReferencePid:
    """A PID on the characterised signal, or many side by side if the settings are arrays.

    For anti-windup, the integral stops while it would push the output further past a limit.
    """

    def __init__(self, linearised: LinearisedPlant, settings: PidSettings, rate: float) -> None:
        plant = linearised.plant
        self.linearised, self.settings, self.step = linearised, settings, rate * plant.seconds
        self.integral_rate = plant.seconds / settings.integral_s
        self.derivative_rows = settings.derivative_s / plant.seconds
        self.smoothing = plant.seconds / (plant.seconds + settings.filter_s)
        self.filtered = linearised.characterised(plant.readings[plant.controlled])
        weighted = settings.gain * (1 - settings.setpoint_weight) * self.filtered
        self.bias = plant.readings[plant.manipulated] + weighted

    def __call__(self, setpoint: float, readings: Mapping[str, Signal]) -> Signal:
        plant, gain = self.linearised.plant, self.settings.gain
        target, valve = self.linearised.characterised(setpoint), readings[plant.manipulated]
        measured = self.linearised.characterised(readings[plant.controlled])
        rise = self.smoothing * (measured - self.filtered)
        self.filtered = self.filtered + rise
        proportional = self.settings.setpoint_weight * target - self.filtered
        integral = gain * self.integral_rate * (target - self.filtered)
        wanted = self.bias + integral + gain * (proportional - self.derivative_rows * rise)
        low = np.maximum(plant.limits[0], valve - self.step)
        output = np.minimum(np.maximum(wanted, low), np.minimum(plant.limits[1], valve + self.step))
        self.bias = self.bias + np.where((wanted - output) * integral > 0, 0, integral)
        return output

    def frequency_response(self) -> np.ndarray:
        """A row for each PID."""
        change = 1 - np.exp(-1j * self.linearised.frequencies)[:, None]
        action = 1 + self.integral_rate / change + self.derivative_rows * change
        lag = self.smoothing / (self.smoothing + (1 - self.smoothing) * change)
        return (self.settings.gain * action * lag).T


def best_pid(
    linearised: LinearisedPlant,
    rows: int,
    guess: PidSettings,
    peak_sensitivity: float,
    most_noise_gain: float,
    rate_limit: float,
) -> tuple[PidSettings, LoopRun]:
    """Search by the cross-entropy method, with one generation in each pass of the trial."""
    plant, random = linearised.plant, np.random.default_rng(0)

    def pids(logs: np.ndarray) -> ReferencePid:
        gain, integral, derivative, filter_s, weight = np.exp(logs).T
        settings = PidSettings(gain, integral, derivative, filter_s, np.minimum(weight, 1))
        return ReferencePid(linearised, settings, rate_limit)

    def excess(logs: np.ndarray) -> np.ndarray:
        """How far each PID is outside the limits."""
        controller = pids(logs).frequency_response()
        loop = controller * linearised.response
        noise = noise_gain(controller / (1 + loop), linearised.frequencies, 1) / most_noise_gain
        return np.maximum(1 / peak_sensitivity - modulus_margin(loop), noise - 1).clip(min=0)

    elite, spread = np.log([astuple(guess)]), 0.7 * np.eye(5)
    for _ in range(_GENERATIONS):
        logs = np.r_[elite, random.multivariate_normal(elite[:4].mean(axis=0), spread, _DRAWS)]
        outside = excess(logs)
        nearest = outside.argsort(kind="stable")[:_CANDIDATES]
        logs, outside = logs[nearest], outside[nearest]
        values, valves = close_loop(plant, pids(logs), rows)
        errors = np.abs(values - setpoints_of(plant, rows)[:, None]).mean(axis=0)
        order = np.lexsort([errors, outside])
        elite = logs[order[:_ELITE]]
        spread = 2 * np.cov(elite.T) + 1e-4 * np.eye(5)
    best = PidSettings(*map(float, astuple(pids(elite[0]).settings)))
    return best, replayed(plant, valves[:, order[0]], rows)
