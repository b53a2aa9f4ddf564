"""What the readings show about a valve: whether they are current, and whether it follows."""

import math

from plantsense.connections.values import Reading
from plantsense.live.model_config import ModelConfig
from plantsense.times import NEVER

_LEAST_PROGRESS = 0.25  # of the tolerance, for a valve to count as moving


class ValveMonitor:
    def __init__(self) -> None:
        self.is_stuck = False  # from then until its reading moves
        self._reading: Reading | None = None
        self._held_output: float | str | None = None
        self._changed = self._restamped = self._output_changed = NEVER
        self._deviating_since: int | None = None
        self._deviating_from = self._output_at_change = math.nan

    def observe(self, time: int, reading: Reading | None, config: ModelConfig) -> None:
        """Times are those of the cycles, so the server's clock need not be right."""
        if reading is None or not isinstance(reading.value, float):
            return
        if self._reading and reading.value != self._reading.value:
            self._changed = time
        if self._reading and reading.is_stamped and reading.stamp != self._reading.stamp:
            self._restamped = time
        self._reading = reading
        if abs(reading.value - self._deviating_from) > config.valve_tolerance:
            self.is_stuck = False

    def observe_output(self, time: int, held: float | str | None) -> None:
        """What the output node holds while the controller waits, if that can be read."""
        if held != self._held_output:
            self._held_output, self._output_changed = held, time

    def is_current(self, time: int, position: float, config: ModelConfig) -> bool:
        """Whether the valve is known to be at `position`, so that to write it moves nothing."""
        held, has_changed = self._held_output, time - self._changed <= config.valve_timeout
        if isinstance(held, float) and abs(held - position) > config.largest_move:
            # Either the node does not track the valve, or the reading has stopped.
            return has_changed and self._changed >= self._output_changed
        if has_changed or self.is_stuck:
            return has_changed
        is_output_node = config.site.writes_to(config.loop.manipulated) == "output"
        return is_output_node or time - self._restamped <= config.valve_timeout

    def reset(self, output: float) -> None:
        self._deviating_since, self._output_at_change, self.is_stuck = None, output, False

    def check(self, time: int, position: float, output: float, config: ModelConfig) -> None:
        """A valve is stuck if it stays away from the output and comes no nearer.

        So a slow valve is not stuck, and neither is one with a small offset.
        """
        deviation, tolerance = output - position, config.valve_tolerance
        if time == self._changed:
            self._output_at_change = output
        elif abs(output - self._output_at_change) > tolerance / 2:
            tolerance /= 2  # No offset or noise explains a reading that does not change at all.
        progress = (position - self._deviating_from) * math.copysign(1, deviation)
        if abs(deviation) <= tolerance / 2 or progress > _LEAST_PROGRESS * tolerance:
            self._deviating_since = None
        if abs(deviation) <= tolerance:
            return
        if self._deviating_since is None:
            self._deviating_since, self._deviating_from = time, position
        elif time - self._deviating_since >= config.valve_timeout:
            self.is_stuck, self._deviating_from = True, position
