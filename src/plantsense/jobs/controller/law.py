"""Internal model control, one row at a time.

The model runs beside the plant on the valve position that was really applied. An observer takes
what the model misses for an unmeasured load. Together they foretell the level one dead time ahead,
and the model's inverse gives the valve position that brings that level to the set point's.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from plantsense.jobs.controller.adaptation import Steepness
from plantsense.jobs.controller.follower import Follower
from plantsense.jobs.controller.internal_model import InternalModel
from plantsense.jobs.controller.observer import Observer, observer_gains, share_of
from plantsense.jobs.controller.process import Process
from plantsense.jobs.controller.tuning import Tuning
from plantsense.modelfile.codec import stored_form

QUIET_PACE = 0.4  # of the observer, while all it sees may be noise
LATE_FACTOR = 1.8  # rows added to the set-point filter for each by which the valve is late
PROBING_MOVE = 0.05  # a change of set point, as a level, that shows how steep the plant is


@stored_form("loop state", version=1)
@dataclass
class LoopState:
    model: InternalModel
    # The plant's level and the model's are observed apart, so that a new steepness applies to the
    # recent past as well. The unmeasured load is the first's drive less the second's.
    measured: Observer
    modelled: Observer
    steepness: Steepness
    surprise: float = 0.0
    target: float = math.nan
    valve: Follower = field(default_factory=Follower)
    eased: float = 0.0  # from 0 to 1 as the controller takes over

    def take_over(self) -> None:
        """The next output is the valve's own position, and those after it ease away from there."""
        self.valve, self.eased = Follower(), 0.0

    def hold(self) -> None:
        """No output in this row. The longer that lasts, the more gently control comes back."""
        self.valve.output, self.eased = math.nan, self.eased / 2

    @property
    def offset(self) -> float:
        """Of the plant's level from the model's."""
        return self.measured.level - self.steepness.value * self.modelled.level

    @property
    def load(self) -> float:
        """Where that offset is heading."""
        return self.measured.drive - self.steepness.value * self.modelled.drive


@stored_form("control law", version=1)
@dataclass(frozen=True)
class Law:
    process: Process
    tuning: Tuning
    limits: tuple[float, float]
    rate_limit: float = math.inf  # valve units per second

    def __post_init__(self) -> None:
        if not (-math.inf < self.limits[0] < self.limits[1] < math.inf and self.rate_limit > 0):
            raise ValueError("impossible limits")

    def begin(self, measured: float, inputs: Sequence[float], steepness: float = 1.0) -> LoopState:
        """The state of a plant taken to be at rest."""
        model = InternalModel.at_rest(self.process, inputs)
        level, modelled = self.process.level.at(measured), model.level(self.process)
        observers = Observer(level, level), Observer(modelled, modelled)
        state = LoopState(model, *observers, Steepness(steepness))
        state.steepness.rest_at(level, modelled)
        return state

    def observe(
        self, state: LoopState, measured: float | None, inputs: Sequence[float], adapt: bool
    ) -> None:
        """Move the model on by one row, and correct it by the measurement if there is one."""
        process = self.process
        state.model.advance(process, inputs)
        memory = 2 * (process.lag_rows + self._easing_rows)
        state.valve.follow(inputs[0], self.limits[1] - self.limits[0], memory)
        modelled = state.model.level(process)
        share = share_of(state.model.lag_rows(process, self._delay))
        state.measured.coast(share)
        state.modelled.coast(share)
        if measured is None:
            state.steepness.rest_at(state.steepness.value * modelled + state.offset, modelled)
            return
        level, noise = process.level.at(measured), process.noise * process.level.slope(measured)
        changes = state.steepness.changes(level, modelled, share, self._response_rows)
        if adapt:
            state.steepness.learn(*changes, process.lag_rows, noise / share / self._response_rows)
        gains = self._gains(state, level - state.steepness.value * modelled, share, noise)
        state.measured.correct(level, gains)
        state.modelled.correct(modelled, gains)

    def steer(self, state: LoopState, setpoint: float, applied: float) -> tuple[float, float]:
        """The output, and the position at which the valve would hold the set point."""
        share = share_of(state.model.lag_rows(self.process))
        staying, wanted, resting = self._positions(state, self._target(state, setpoint), share)
        step = self.rate_limit * self.process.seconds
        # A valve that is slow to come back must start back early.
        push = min(self.tuning.push, math.sqrt(step * (abs(resting - staying) + 1e-12) / share))
        wanted = _clip(
            _clip(wanted, resting - push, resting + push) + state.valve.trim, *self.limits
        )
        here = applied + state.valve.trim
        state.valve.output = _clip(
            here + _clip(state.eased * (wanted - here), -step, step), *self.limits
        )
        state.eased = min(state.eased + 1 / self._easing_rows, 1.0)
        return state.valve.output, resting

    def _positions(self, state: LoopState, target: float, share: float) -> list[float]:
        """Valve positions: to stay put, to close in as tuned, and to do so at the plant's pace."""
        process, model, delay = self.process, state.model, self._delay
        steepness, load = state.steepness.value, state.load
        fading = math.exp(-delay / model.lag_rows(process, delay / 2))
        offset = load + (state.offset - load) * fading
        gap = target - steepness * model.level(process, delay) - offset
        # What the loads will do to the level in the row in which this move arrives.
        coming = share * (load - offset)
        coming += steepness * (model.level(process, delay + 1, 1) - model.level(process, delay, 1))
        scale, effect = process.sign / (share * steepness), model.levels[0][0]
        # Closing in faster than the valve follows would make it hunt.
        quick = share_of(
            self.tuning.setpoint / process.seconds + LATE_FACTOR * state.valve.late_rows
        )
        parts = 0.0, max(share, quick), share
        return [process.valve.inverse.at(effect + scale * (part * gap - coming)) for part in parts]

    def _target(self, state: LoopState, setpoint: float) -> float:
        target = self.process.level.at(setpoint)
        if abs(target - state.target) > PROBING_MOVE:
            state.steepness.probing = 2 * self._easing_rows + self.process.lag_rows / 2
        state.target = target
        return target

    def _gains(
        self, state: LoopState, offset: float, share: float, noise: float
    ) -> tuple[float, float]:
        state.surprise += (offset - state.offset - state.surprise) / 2
        quiet = noise / math.hypot(noise, state.surprise)
        seconds = self.process.seconds * (1 - (1 - QUIET_PACE) * quiet**2)
        return observer_gains(self.tuning.fast / seconds, self.tuning.slow / seconds, share)

    @cached_property
    def _delay(self) -> float:
        return self.process.delay_rows[0]

    @cached_property
    def _response_rows(self) -> float:
        return max(self._delay + 2, self.tuning.fast / self.process.seconds / 2)

    @cached_property
    def _easing_rows(self) -> float:
        return max(self._delay, self.process.lag_rows / 4) + 4


def _clip(value: float, low: float, high: float) -> float:
    return low if value < low else high if value > high else value
