"""What is estimated while the loop runs: the plant's gain, and the actuator's bias and delay."""

import math
from dataclasses import dataclass

from plantsense.jobs.controller.control.parameters import LawConstants


@dataclass
class BandPass:
    """The recent change in the forcing of a response: the lag is inverted, then band-passed."""

    last: float
    mean: float
    change: float = 0.0

    def update(self, response: float, fraction: float, fast: float, slow: float) -> None:
        forcing = self.last + (response - self.last) / fraction
        self.change -= math.expm1(-1 / fast) * (forcing - self.mean - self.change)
        self.mean -= math.expm1(-1 / slow) * (forcing - self.mean)
        self.last = response


@dataclass
class GainEstimator:
    """Recursive least squares of the measured change on the modelled change."""

    measured: BandPass
    modelled: BandPass
    value: float  # the plant's gain over the model's
    information: float = 0.0
    excited_rows: float = 0.0  # rows left in which the valve moves because of a new set point

    def reset_filters(self, measured: float, modelled: float) -> None:
        self.measured, self.modelled = BandPass(measured, measured), BandPass(modelled, modelled)

    def filter(
        self, measured: float, modelled: float, fraction: float, band: tuple[float, float]
    ) -> None:
        self.excited_rows = max(self.excited_rows - 1, 0.0)
        self.measured.update(measured, fraction, *band)
        self.modelled.update(modelled, fraction, *band)

    def update(self, lag_rows: float, noise: float, constants: LawConstants) -> None:
        measured, modelled, rows = self.measured.change, self.modelled.change, lag_rows + 1
        if abs(modelled) < max(constants.dead_zone, constants.dead_zone_sigmas * noise):
            return
        forgetting = math.exp(-(modelled**2) / (constants.gain_memory * rows))
        self.information = self.information * forgetting + modelled**2
        error = measured - self.value * modelled
        step = modelled * error / (self.information + constants.gain_prior * rows)
        if step < 0 and self.value + step < 1:
            step *= constants.gain_fall_share
        # A valve that cancels a load seems to have no effect. That estimate would raise the loop
        # gain until it oscillated, so only a set-point change may take the gain below 1.
        floor = constants.min_gain if self.excited_rows else min(self.value, 1.0)
        self.value = min(max(self.value + step, floor), constants.max_gain)


@dataclass
class ActuatorEstimator:
    """How the valve follows its command. A step test logs only the position, so cannot show it."""

    command: float = math.nan
    position: float = math.nan
    bias: float = 0.0  # the command less the position, at rest
    delay_rows: float = 0.0
    mean_square_error: float = 0.0
    mean_square_move: float = 0.0

    def update(self, position: float, span: float, memory: float, constants: LawConstants) -> None:
        error, move = self.command - position, position - self.position
        self.position = position
        if math.isnan(error + move):
            return
        # A larger error means that the valve is still moving, or is in manual.
        is_bias = abs(error) <= constants.max_actuator_bias * span
        self.bias += ((error if is_bias else 0) - self.bias) / memory
        self.mean_square_error += ((error - self.bias) ** 2 - self.mean_square_error) / memory
        self.mean_square_move += (move**2 - self.mean_square_move) / memory
        delay = math.sqrt(self.mean_square_error / (self.mean_square_move + (1e-6 * span) ** 2))
        delay = min(delay, constants.actuator_delay_growth * self.delay_rows + 1, memory)
        self.delay_rows += (delay - self.delay_rows) * constants.actuator_delay_smoothing
