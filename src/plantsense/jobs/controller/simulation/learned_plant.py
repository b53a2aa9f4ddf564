"""The process model as a plant to try controllers on."""

from collections import deque
from collections.abc import Sequence

import numpy as np

from plantsense.jobs.controller.process import ProcessModel, rate_factor
from plantsense.plants.loop import LoopPlant, Signal, Stage

UNMEASURED_LOAD = "unmeasured load"
_UNMEASURED_STEP, _MEASURED_STEP = 0.15, 0.3  # the size of a load change, in the linear response


class LearnedPlant(LoopPlant):
    """`tags` are the controlled one, the manipulated one and the loads. It starts at rest.

    `gain_factor` multiplies the gain about the starting point.
    """

    def __init__(
        self,
        process: ProcessModel,
        tags: Sequence[str],
        limits: tuple[float, float],
        setpoints: Sequence[float] = (),
        gain_factor: float = 1.0,
    ) -> None:
        self.process, self.gain_factor, self.limits = process, gain_factor, limits
        self.controlled, self.manipulated, *self.loads = tags
        self.trial = [Stage(value, {}) for value in setpoints] or self._standard_trial()
        valve = process.steady_valve(np.array(self.trial[0].setpoint))
        usual = zip(self.loads, (path.usual for path in process.paths[1:]), strict=True)
        inputs = {
            self.manipulated: float(np.clip(valve, *limits)),
            UNMEASURED_LOAD: 0.0,
            **dict(usual),
        }
        self.test_range = limits
        # The dead time that all paths share is the transmitter's; the rest comes before each lag.
        shared = round(min(process.delay_rows))
        self._responses = self._forcings(inputs)
        self._filling, self._origin = self._responses[0], process.sign * self._responses[0]
        self._lagged = self._sum_of_paths
        self._delay_lines = [
            deque([response] * (round(delay) - shared))
            for response, delay in zip(self._responses, process.delay_rows, strict=True)
        ]
        super().__init__(inputs, process.seconds, shared * process.seconds, process.noise, seed=0)

    @property
    def value(self) -> Signal:
        return self.process.curve.inverse.over(
            self._origin + self.gain_factor * (self._lagged - self._origin)
        )

    @property
    def _sum_of_paths(self) -> Signal:
        paths = zip(self.process.paths, self._responses, strict=True)
        return sum(path.gain * response for path, response in paths)

    def _advance(self, inputs: dict[str, Signal]) -> None:
        process, hold_up = self.process, self.process.hold_up
        for line, forcing in zip(self._delay_lines, self._forcings(inputs), strict=True):
            line.append(forcing)
        forcings = [line.popleft() for line in self._delay_lines]
        pole = np.exp(-process.seconds / hold_up.lag)
        self._filling = forcings[0] + pole * (self._filling - forcings[0])
        factor = rate_factor(
            self._responses[0], self._filling, hold_up.by_response, hold_up.by_filling
        )
        self._responses = [
            forcing + (response - forcing) * np.exp(-process.seconds / path.lag * factor)
            for path, forcing, response in zip(
                process.paths, forcings, self._responses, strict=True
            )
        ]
        self._lagged = self._lagged + process.second_fraction * (self._sum_of_paths - self._lagged)

    def _forcings(self, inputs: dict[str, Signal]) -> list[Signal]:
        effect = self.process.valve.over(inputs[self.manipulated]) + inputs[UNMEASURED_LOAD]
        loads = zip(self.loads, self.process.paths[1:], strict=True)
        return [effect, *(inputs[tag] - path.usual for tag, path in loads)]

    def _standard_trial(self) -> list[Stage]:
        """Set points across the learned range, and load changes where the curve is steepest."""
        points = np.linspace(*self.process.covered, 21)
        inverse_gains = np.diff(self.process.curve.over(points))[1:-2]
        # On a straight curve, rounding must not decide.
        steepest = points[2 + np.argmin(inverse_gains * (1 + 1e-6 * np.abs(np.arange(-8, 9))))]
        low, middle, high = points[2], points[10], points[18]
        setpoints = middle, high, points[5], steepest, steepest, low, points[12], points[16], middle
        upsets = 0, 0, 0, 0, -1, -1, 0, 0, 0
        stages = [
            Stage(float(setpoint), {UNMEASURED_LOAD: upset * _UNMEASURED_STEP})
            for setpoint, upset in zip(setpoints, upsets, strict=True)
        ]
        for tag, path in zip(self.loads, self.process.paths[1:], strict=True):
            if path.gain:
                moved = {tag: path.usual + _MEASURED_STEP / abs(path.gain)}
                stages += [Stage(float(middle), moved), Stage(float(middle), {})]
        return stages
