"""The process model as a plant to try controllers on."""

from collections import deque
from collections.abc import Sequence

import numpy as np

from plantsense.jobs.controller.mixing import pace
from plantsense.jobs.controller.process import Process
from plantsense.plants.loop import LoopPlant, Signal, Stage

UPSET = "unmeasured load"
_UNMEASURED, _MEASURED = 0.15, 0.3  # the size of a load change, as a level


class LearnedPlant(LoopPlant):
    """`tags` are the controlled one, the manipulated one and the loads. It starts at rest.

    `steepness` multiplies the gain about the starting point.
    """

    def __init__(
        self,
        process: Process,
        tags: Sequence[str],
        limits: tuple[float, float],
        setpoints: Sequence[float] = (),
        steepness: float = 1.0,
    ) -> None:
        self.process, self.steepness, self.limits = process, steepness, limits
        self.controlled, self.manipulated, *self.loads = tags
        self.trial = [Stage(value, {}) for value in setpoints] or self._standard_trial()
        valve = process.steady_valve(np.array(self.trial[0].setpoint))
        usual = zip(self.loads, (path.usual for path in process.paths[1:]), strict=True)
        inputs = {self.manipulated: float(np.clip(valve, *limits)), UPSET: 0.0, **dict(usual)}
        self.test_range = limits
        # The dead time that all paths share is the transmitter's; the rest comes before each lag.
        shared = round(min(process.delay_rows))
        self._levels = self._drives(inputs)
        self._filling, self._origin = self._levels[0], process.sign * self._levels[0]
        self._pipes = [
            deque([level] * (round(delay) - shared))
            for level, delay in zip(self._levels, process.delay_rows, strict=True)
        ]
        super().__init__(inputs, process.seconds, shared * process.seconds, process.noise, seed=0)

    @property
    def value(self) -> Signal:
        paths = zip(self.process.paths, self._levels, strict=True)
        level = sum(path.gain * level for path, level in paths)
        return self.process.curve.inverse.over(
            self._origin + self.steepness * (level - self._origin)
        )

    def _advance(self, inputs: dict[str, Signal]) -> None:
        process, hold_up = self.process, self.process.hold_up
        for pipe, drive in zip(self._pipes, self._drives(inputs), strict=True):
            pipe.append(drive)
        drives = [pipe.popleft() for pipe in self._pipes]
        kept = np.exp(-process.seconds / hold_up.lag)
        self._filling = drives[0] + kept * (self._filling - drives[0])
        speed = pace(self._levels[0], self._filling, hold_up.by_level, hold_up.by_filling)
        self._levels = [
            drive + (level - drive) * np.exp(-process.seconds / path.lag * speed)
            for path, drive, level in zip(process.paths, drives, self._levels, strict=True)
        ]

    def _drives(self, inputs: dict[str, Signal]) -> list[Signal]:
        effect = self.process.valve.over(inputs[self.manipulated]) + inputs[UPSET]
        loads = zip(self.loads, self.process.paths[1:], strict=True)
        return [effect, *(inputs[tag] - path.usual for tag, path in loads)]

    def _standard_trial(self) -> list[Stage]:
        """Set points across the learned range, and load changes where the curve is steepest."""
        points = np.linspace(*self.process.covered, 21)
        flatness = np.diff(self.process.curve.over(points))[1:-2]
        # On a straight curve, rounding must not decide.
        steepest = points[2 + np.argmin(flatness * (1 + 1e-6 * np.abs(np.arange(-8, 9))))]
        low, middle, high = points[2], points[10], points[18]
        setpoints = middle, high, points[5], steepest, steepest, low, points[12], points[16], middle
        upsets = 0, 0, 0, 0, -1, -1, 0, 0, 0
        stages = [
            Stage(float(setpoint), {UPSET: upset * _UNMEASURED})
            for setpoint, upset in zip(setpoints, upsets, strict=True)
        ]
        for tag, path in zip(self.loads, self.process.paths[1:], strict=True):
            if path.gain:
                moved = {tag: path.usual + _MEASURED / abs(path.gain)}
                stages += [Stage(float(middle), moved), Stage(float(middle), {})]
        return stages
