"""The control law with its input checks: what happens on bad readings and odd set points."""

import math
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from plantsense.jobs.controller.control.adaptation import ActuatorEstimator
from plantsense.jobs.controller.control.law import ControlLaw, LoopState
from plantsense.jobs.controller.control.observer import step_fraction
from plantsense.modelfile.codec import stored_form
from plantsense.runtime.block import Block
from plantsense.runtime.limits import FROZEN, MISSING, OUT_OF_RANGE
from plantsense.runtime.outputs import BAD, UNCERTAIN, Outputs

Fault = tuple[int, str]  # a status and its reason
CONTROLLED, VALVE, FIRST_LOAD = range(3)  # the order of a block's tags


@dataclass(frozen=True)
class MeasurementChecks:
    """When a reading of the controlled tag is rejected, or is called out of range."""

    spike_rows: int = 2  # a jump that lasts longer is accepted
    spike_factor: float = 2.0  # times the effect of the valve's whole range in one row
    frozen_change: float = 0.05  # of the model's response, that a working instrument must show
    noise_sigmas: float = 10.0  # times the noise, added to both of those limits
    range_margin: float = 0.02  # of the learned range


@stored_form("controller state", version=2)
@dataclass
class ControllerState:
    """Set `adapting` to False to freeze what has been learned online, and True to go on."""

    adapting: bool
    setpoint: float = math.nan
    loop: LoopState | None = None
    steepness: float = 1.0  # the plant's gain over the model's
    reading: float = math.nan  # the last one that was accepted
    modelled: float = 0.0  # the model's response when that reading first came
    rejected_rows: int = 0

    def take_over(self) -> None:
        """Call just before the first step whose output is applied, for a bumpless transfer."""
        if self.loop is not None:
            self.loop.actuator, self.loop.transfer = ActuatorEstimator(), 0.0


@stored_form("controller engine", version=2)
@dataclass(frozen=True)
class ControllerEngine:
    law: ControlLaw
    adapt: bool
    is_noise_free: bool  # whether a healthy measurement may repeat while the plant is at rest
    setpoint: float = math.nan  # until one is given
    checks: MeasurementChecks = field(default_factory=MeasurementChecks)

    def start(self) -> ControllerState:
        return ControllerState(self.adapt, self.setpoint)

    def restart(self, state: ControllerState) -> None:
        state.loop, state.rejected_rows = None, 0

    def run(self, state: ControllerState, block: Block) -> Outputs:
        outputs = Outputs.of(output=np.empty(len(block)))
        positions = outputs.columns["output"]
        setpoints = None if block.setpoints is None else block.setpoints.tolist()
        rows = zip(block.values.tolist(), block.quality.tolist(), strict=True)
        for row, (values, quality) in enumerate(rows):
            if setpoints is not None:
                state.setpoint = setpoints[row]
            positions[row], faults = self._step(state, block.tags, values, quality)
            if faults:
                outputs.status[row] = max(status for status, _ in faults)
                outputs.reason[row] = "; ".join(reason for _, reason in faults)
        return outputs

    def _step(
        self, state: ControllerState, tags: tuple[str, ...], values: list[float], quality: list[int]
    ) -> tuple[float, list[Fault]]:
        measured, valve, *loads = values
        if state.loop is None:
            if unread := [tags[n] for n in (CONTROLLED, VALVE) if quality[n] == MISSING]:
                return math.nan, [(BAD, f"{tag} has no good reading") for tag in unread]
            state.loop = self.law.start(measured, [valve, *loads], state.steepness)
            state.reading = math.nan
        loop, faults = state.loop, _input_faults(tags, quality) if any(quality) else []
        if quality[VALVE] == MISSING and not math.isnan(loop.actuator.command):
            valve = loop.actuator.command - loop.actuator.bias
        if rejection := self._rejection(state, loop, measured, quality[CONTROLLED]):
            status, problem = rejection
            faults.append((status, f"{tags[CONTROLLED]} {problem}"))
            state.rejected_rows += 1
        else:
            if measured != state.reading:
                state.reading, state.modelled = measured, loop.modelled.response
            state.rejected_rows = 0
            if not self._is_in_range(measured):
                faults.append((UNCERTAIN, f"{tags[CONTROLLED]} is outside the learned range"))
        self.law.observe(loop, None if rejection else measured, [valve, *loads], state.adapting)
        state.steepness = loop.gain.value
        if not self._is_in_range(state.setpoint):
            faults.append(self._setpoint_fault(state.setpoint))
        if faults and any(status == BAD for status, _ in faults):
            self.law.hold(loop)
            return math.nan, faults
        output, steady = self.law.control(loop, state.setpoint, valve)
        low, high = self.law.limits
        if output in (low, high) and not low <= steady <= high:
            faults.append((UNCERTAIN, f"{tags[VALVE]} is at its limit, short of the set point"))
        return output, faults

    def _rejection(
        self, state: ControllerState, loop: LoopState, measured: float, quality: int
    ) -> Fault | None:
        """Why the measurement cannot be used, if it cannot."""
        if quality == MISSING:
            return BAD, "has no good reading"
        process, checks = self.law.process, self.checks
        noise = checks.noise_sigmas * (process.noise * process.lineariser.slope(measured))
        if quality == FROZEN:
            must_move = abs(loop.modelled.response - state.modelled) > checks.frozen_change + noise
            if must_move or state.rejected_rows or not self.is_noise_free:
                return BAD, "is frozen"
        if state.rejected_rows < checks.spike_rows and not math.isnan(state.reading):
            jump = abs(process.lineariser.at(measured) - process.lineariser.at(state.reading))
            if jump > self._largest_jump * max(state.steepness, 1) + noise:
                return UNCERTAIN, "jumped faster than the plant can, so it was passed over"
        return None

    def _setpoint_fault(self, setpoint: float) -> Fault:
        if math.isnan(setpoint):
            return BAD, "there is no set point"
        low, high = self.law.process.setpoint_range
        learned = "the learned range of {:.4g} to {:.4g}".format(*self.law.process.covered)
        if low <= setpoint <= high:
            return UNCERTAIN, f"the set point is outside {learned}"
        return BAD, f"the set point is far outside {learned}"

    def _is_in_range(self, value: float) -> bool:
        low, high = self.law.process.covered
        margin = self.checks.range_margin * (high - low)
        return low - margin <= value <= high + margin

    @cached_property
    def _largest_jump(self) -> float:
        process, (low, high) = self.law.process, self.law.limits
        fastest = min(path.lag for path in process.paths if path.gain) / process.seconds
        effect = process.valve.at(high) - process.valve.at(low)
        return self.checks.spike_factor * effect * step_fraction(fastest)


def _input_faults(tags: tuple[str, ...], quality: list[int]) -> list[Fault]:
    """A valve or a load may stay constant, and the valve may leave the tested range."""
    faults = []
    for n in range(VALVE, len(tags)):
        if quality[n] == MISSING:
            faults.append((UNCERTAIN, f"{tags[n]} has no good reading"))
        elif quality[n] == OUT_OF_RANGE and n >= FIRST_LOAD:
            faults.append((UNCERTAIN, f"{tags[n]} is out of range"))
    return faults
