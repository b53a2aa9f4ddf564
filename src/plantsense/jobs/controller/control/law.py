"""Internal model control, one row at a time.

The model runs beside the plant on the valve position that was really applied. An observer treats
the model's error as an unmeasured load. Together they predict the linear response one dead time
ahead, and the model's inverse gives the valve position that brings it to the set point.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, Self

from plantsense.jobs.controller.control.adaptation import ActuatorEstimator, BandPass, GainEstimator
from plantsense.jobs.controller.control.internal_model import InternalModel
from plantsense.jobs.controller.control.observer import (
    DisturbanceObserver,
    observer_gains,
    step_fraction,
)
from plantsense.jobs.controller.control.parameters import LawConstants, LoopTuning
from plantsense.jobs.controller.control.second_lag import LagCompensator
from plantsense.jobs.controller.process import ProcessModel


class ControlMove(NamedTuple):
    output: float
    steady: float  # the valve position that would hold the set point, whatever the limits


@dataclass
class LoopState:
    model: InternalModel
    # The plant and the model have an observer each, so that a new gain applies to the recent past
    # as well. The unmeasured load is the difference between their forcings.
    measured: DisturbanceObserver
    modelled: DisturbanceObserver
    gain: GainEstimator
    innovation: float = 0.0  # smoothed
    target: float = math.nan  # the linearised set point
    actuator: ActuatorEstimator = field(default_factory=ActuatorEstimator)
    transfer: float = 0.0  # the progress of the bumpless transfer, from 0 to 1
    compensator: LagCompensator | None = None  # if the process has a second lag

    @property
    def offset(self) -> float:
        """Of the plant's response from the model's."""
        return self.measured.response - self.gain.value * self.modelled.response

    @property
    def load(self) -> float:
        """Where that offset will settle."""
        return self.measured.forcing - self.gain.value * self.modelled.forcing


@dataclass(frozen=True)
class ControlLaw:
    """For each row, call `observe` and then `control` or `hold`. `inputs` begin with the valve."""

    process: ProcessModel
    tuning: LoopTuning
    limits: tuple[float, float]
    rate_limit: float = math.inf  # valve units per second
    constants: LawConstants = field(default_factory=LawConstants)

    def __post_init__(self) -> None:
        if not (-math.inf < self.limits[0] < self.limits[1] < math.inf and self.rate_limit > 0):
            raise ValueError("impossible limits")

    def with_valve_overshoot(self, overshoot: float) -> Self:
        return replace(self, tuning=replace(self.tuning, valve_overshoot=overshoot))

    def start(self, measured: float, inputs: Sequence[float], gain: float = 1.0) -> LoopState:
        """The state of a plant that is assumed to be at rest."""
        model = InternalModel.at_rest(self.process, inputs)
        linearised, modelled = self.process.lineariser.at(measured), model.response(self.process)
        return LoopState(
            model,
            DisturbanceObserver(linearised, linearised),
            DisturbanceObserver(modelled, modelled),
            GainEstimator(BandPass(linearised, linearised), BandPass(modelled, modelled), gain),
            compensator=LagCompensator(linearised, modelled, linearised)
            if self.process.second_lag
            else None,
        )

    def observe(
        self, state: LoopState, measured: float | None, inputs: Sequence[float], adapt: bool
    ) -> None:
        """Advance the model by one row, and correct it by the measurement if there is one."""
        process, tuning, constants, gain = self.process, self.tuning, self.constants, state.gain
        state.model.advance(process, inputs)
        state.actuator.update(inputs[0], self.span, tuning.actuator_rows, constants)
        modelled = state.model.response(process)
        fraction = step_fraction(state.model.lag_rows(process, process.delay_rows[0]))
        state.measured.predict(fraction)
        state.modelled.predict(fraction)
        linearised, noise = None, process.noise
        if measured is not None:
            linearised = process.lineariser.at(measured)
            noise *= process.lineariser.slope(measured)
        if compensator := state.compensator:
            shorter = step_fraction(tuning.short_lag_rows)
            linearised = compensator.lead(linearised, process.second_fraction, shorter)
            modelled = compensator.lag(modelled, shorter)
            noise *= shorter / process.second_fraction
        if linearised is None:
            gain.reset_filters(gain.value * modelled + state.offset, modelled)
            return
        gain.filter(linearised, modelled, fraction, self._band)
        if adapt:
            gain.update(process.lag_rows, noise / fraction / tuning.response_rows, constants)
        innovation = linearised - gain.value * modelled - state.offset
        state.innovation += (innovation - state.innovation) * constants.innovation_smoothing
        gains = self._observer_gains(state.innovation, noise, fraction)
        state.measured.correct(linearised, *gains)
        state.modelled.correct(modelled, *gains)

    def control(self, state: LoopState, setpoint: float, applied: float) -> ControlMove:
        tuning, actuator = self.tuning, state.actuator
        target = self.process.lineariser.at(setpoint)
        if abs(target - state.target) > self.constants.exciting_step:
            state.gain.excited_rows = tuning.excitation_rows
        state.target = target
        fraction = step_fraction(state.model.lag_rows(self.process))
        holding, wanted, steady = self._positions(state, fraction)
        step = self.rate_limit * self.process.seconds
        # A rate-limited valve must start to return early.
        returnable = math.sqrt(step * (abs(steady - holding) + 1e-12) / fraction)
        overshoot = min(tuning.valve_overshoot, returnable)
        wanted = _clip(wanted, steady - overshoot, steady + overshoot)
        wanted, present = _clip(wanted + actuator.bias, *self.limits), applied + actuator.bias
        move = _clip(state.transfer * (wanted - present), -step, step)
        actuator.command = _clip(present + move, *self.limits)
        state.transfer = min(state.transfer + 1 / tuning.transfer_rows, 1.0)
        return ControlMove(actuator.command, steady)

    def hold(self, state: LoopState) -> None:
        """No output in this row. The longer that lasts, the more slowly control returns."""
        state.actuator.command = math.nan
        if state.compensator:
            state.compensator.predicted = math.nan
        state.transfer *= self.constants.transfer_decay

    @cached_property
    def span(self) -> float:
        return self.limits[1] - self.limits[0]

    def _positions(self, state: LoopState, fraction: float) -> list[float]:
        """Valve positions that keep the error, close it as tuned, and close it as in open loop."""
        process, model, gain, load = self.process, state.model, state.gain.value, state.load
        delay = process.delay_rows[0]
        decay = math.exp(-delay / model.lag_rows(process, delay / 2))
        offset = load + (state.offset - load) * decay
        predicted = gain * model.response(process, delay) + offset
        error = with_lead = state.target - predicted
        if state.compensator:
            # To get through the second lag sooner, the response before it goes past the target.
            remaining = state.compensator.remaining(
                state.target, predicted, process.second_fraction
            )
            with_lead += (self.tuning.second_lead - 1) * remaining
        # What the loads will do to the response in the row in which this move arrives.
        of_loads = model.response(process, delay + 1, 1) - model.response(process, delay, 1)
        feedforward = fraction * (load - offset) + gain * of_loads
        scale, effect = process.sign / (fraction * gain), model.responses[0][0]
        # A loop that is faster than the valve would oscillate.
        slower = self.constants.actuator_delay_factor * state.actuator.delay_rows
        tuned = step_fraction(self.tuning.setpoint / process.seconds + slower)
        return [
            process.valve.inverse.at(effect + scale * (change - feedforward))
            for change in (0.0, max(fraction, tuned) * with_lead, fraction * error)
        ]

    def _observer_gains(
        self, innovation: float, noise: float, fraction: float
    ) -> tuple[float, float]:
        """The observer slows down while its innovation may be only noise."""
        noise_share = (noise / math.hypot(noise, innovation)) ** 2
        seconds = self.process.seconds * (1 - (1 - self.constants.noise_bandwidth) * noise_share)
        fast, slow = self.tuning.fast / seconds, self.tuning.slow / seconds
        return observer_gains(fast, slow, fraction, self.constants.observer_angle)

    @cached_property
    def _band(self) -> tuple[float, float]:
        rows = self.tuning.response_rows
        return self.constants.band_fast * rows, self.constants.band_slow * rows


def _clip(value: float, low: float, high: float) -> float:
    return low if value < low else high if value > high else value
