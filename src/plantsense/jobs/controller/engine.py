"""The control law behind its guards: what happens on bad readings and odd set points."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from plantsense.jobs.controller.law import Law, LoopState
from plantsense.jobs.controller.observer import share_of
from plantsense.modelfile.codec import stored_form
from plantsense.runtime.block import Block
from plantsense.runtime.limits import FROZEN, MISSING, OUT_OF_RANGE
from plantsense.runtime.outputs import BAD, GOOD, UNCERTAIN, Outputs

SPIKE_ROWS = 2  # a jump that lasts longer is believed
RANGE_MARGIN = 0.02

Doubts = list[tuple[int, str]]


@stored_form("controller state", version=1)
@dataclass
class ControllerState:
    """Set `adapting` to False to freeze what has been learned online, and True to go on."""

    adapting: bool
    setpoint: float = math.nan
    loop: LoopState | None = None
    steepness: float = 1.0  # of the plant's curve, over the fitted one
    reading: float = math.nan  # the last one believed
    modelled: float = 0.0  # the model's level when that reading first came
    doubted_rows: int = 0

    def take_over(self) -> None:
        """Call just before the first step whose output is applied, for a bumpless transfer."""
        if self.loop is not None:
            self.loop.take_over()


@stored_form("controller engine", version=1)
@dataclass(frozen=True)
class ControllerEngine:
    """The block's tags are the controlled one, the manipulated one, then the loads."""

    law: Law
    adapt: bool
    quiet: bool  # whether a healthy measurement may repeat itself while the plant is at rest
    setpoint: float = math.nan  # until one is given

    def start(self) -> ControllerState:
        return ControllerState(self.adapt, self.setpoint)

    def restart(self, state: ControllerState) -> None:
        state.loop, state.doubted_rows = None, 0

    def run(self, state: ControllerState, block: Block) -> Outputs:
        answers = Outputs.of(output=np.empty(len(block)))
        outputs = answers.columns["output"]
        setpoints = None if block.setpoints is None else block.setpoints.tolist()
        rows = zip(block.values.tolist(), block.quality.tolist(), strict=True)
        for row, (values, quality) in enumerate(rows):
            if setpoints is not None:
                state.setpoint = setpoints[row]
            doubts: Doubts = []
            outputs[row] = self._step(state, block.tags, values, quality, doubts)
            if doubts:
                answers.status[row] = max(doubts)[0]
                answers.reason[row] = "; ".join(reason for _, reason in doubts)
        return answers

    def _step(
        self,
        state: ControllerState,
        tags: tuple[str, ...],
        values: list[float],
        quality: list[int],
        doubts: Doubts,
    ) -> float:
        measured, *inputs = values
        if state.loop is None:
            unread = [tag for tag, code in zip(tags[:2], quality, strict=False) if code == MISSING]
            if unread:
                doubts += [(BAD, f"{tag} has no good reading") for tag in unread]
                return math.nan
            state.loop, state.reading = self.law.begin(measured, inputs, state.steepness), math.nan
        loop = state.loop
        if any(quality):
            _judge_inputs(tags, quality, doubts)
            if quality[1] == MISSING and not math.isnan(loop.valve.output):
                inputs[0] = loop.valve.output - loop.valve.trim
        believed = self._believes(state, loop, tags[0], measured, quality[0], doubts)
        self.law.observe(loop, measured if believed else None, inputs, state.adapting)
        state.steepness = loop.steepness.value
        self._judge_setpoint(state.setpoint, doubts)
        if max(doubts, default=(GOOD, ""))[0] == BAD:
            loop.hold()
            return math.nan
        output, resting = self.law.steer(loop, state.setpoint, inputs[0])
        low, high = self.law.limits
        if output in (low, high) and not low <= resting <= high:
            doubts.append((UNCERTAIN, f"{tags[1]} is at its limit, short of the set point"))
        return output

    def _believes(
        self,
        state: ControllerState,
        loop: LoopState,
        tag: str,
        measured: float,
        quality: int,
        doubts: Doubts,
    ) -> bool:
        if doubt := self._fault(state, loop, measured, quality):
            doubts.append((doubt[0], f"{tag} {doubt[1]}"))
            state.doubted_rows += 1
            return False
        if measured != state.reading:
            state.reading, state.modelled = measured, loop.modelled.level
        state.doubted_rows = 0
        if not self._usual[0] <= measured <= self._usual[1]:
            doubts.append((UNCERTAIN, f"{tag} is outside the learned range"))
        return True

    def _fault(
        self, state: ControllerState, loop: LoopState, measured: float, quality: int
    ) -> tuple[int, str] | None:
        if quality == MISSING:
            return BAD, "has no good reading"
        process = self.law.process
        noise = process.noise * process.level.slope(measured)
        if quality == FROZEN:
            should_have_moved = abs(loop.modelled.level - state.modelled) > 0.05 + 10 * noise
            if should_have_moved or state.doubted_rows or not self.quiet:
                return BAD, "is frozen"
        if state.doubted_rows < SPIKE_ROWS and not math.isnan(state.reading):
            jump = abs(process.level.at(measured) - process.level.at(state.reading))
            if jump > self._largest_jump * max(state.steepness, 1) + 10 * noise:
                return UNCERTAIN, "jumped faster than the plant can, so it was passed over"
        return None

    def _judge_setpoint(self, setpoint: float, doubts: Doubts) -> None:
        if self._usual[0] <= setpoint <= self._usual[1]:
            return
        (low, high), covered = self.law.process.reach, self.law.process.covered
        learned = "the learned range of {:.4g} to {:.4g}".format(*covered)
        if math.isnan(setpoint):
            doubts.append((BAD, "there is no set point"))
        elif low <= setpoint <= high:
            doubts.append((UNCERTAIN, f"the set point is outside {learned}"))
        else:
            doubts.append((BAD, f"the set point is far outside {learned}"))

    @cached_property
    def _usual(self) -> tuple[float, float]:
        low, high = self.law.process.covered
        return low - RANGE_MARGIN * (high - low), high + RANGE_MARGIN * (high - low)

    @cached_property
    def _largest_jump(self) -> float:
        """Twice what the valve's whole range does to the level in one row."""
        process, (low, high) = self.law.process, self.law.limits
        fastest = min(path.lag for path in process.paths if path.gain) / process.seconds
        return 2 * (process.valve.at(high) - process.valve.at(low)) * share_of(fastest)


def _judge_inputs(tags: tuple[str, ...], quality: list[int], doubts: Doubts) -> None:
    """Holding still is no fault in a valve or a load, and the valve may leave the tested range."""
    for number, (tag, code) in enumerate(zip(tags[1:], quality[1:], strict=True)):
        if code == MISSING:
            doubts.append((UNCERTAIN, f"{tag} has no good reading"))
        elif code == OUT_OF_RANGE and number:
            doubts.append((UNCERTAIN, f"{tag} is out of range"))
