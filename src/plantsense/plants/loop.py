"""What the plants with a control valve share: a late, noisy transmitter and a step test."""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any, NamedTuple

import numpy as np
import polars as pl

# A number, or an array of them to run many copies of a plant side by side.
Signal = Any
START = datetime(2024, 1, 1)


class Stage(NamedTuple):
    """One part of a trial: a set point, and the loads that differ from their usual values."""

    setpoint: float
    loads: dict[str, float]


class LoopPlant(ABC):
    """A plant with one valve and one measurement, which moves on by `seconds` at each `step`."""

    title: str
    controlled: str
    manipulated: str
    limits: tuple[float, float]
    test_range: tuple[float, float]
    trial: Sequence[Stage]

    def __init__(
        self, inputs: dict[str, float], seconds: float, delay: float, noise: float, seed: int
    ) -> None:
        self.seconds, self.noise = seconds, noise
        self.readings: dict[str, Signal] = {}
        self._usual = inputs
        self._random = np.random.default_rng(seed)
        length = round(delay / seconds) + 1
        self._delay_line = deque([self.value] * length, maxlen=length)
        self._read(inputs)

    @property
    @abstractmethod
    def value(self) -> Signal:
        """The true controlled value now, before the transmitter delays it and adds noise."""

    @abstractmethod
    def _advance(self, inputs: dict[str, Signal]) -> None:
        """Move the physics on by one step."""

    def step(self, valve: Signal, **loads: float) -> dict[str, Signal]:
        """Apply the valve and any unusual loads for one step; return the readings by tag."""
        inputs = self._usual | loads | {self.manipulated: valve}
        self._advance(inputs)
        self._delay_line.append(self.value)
        return self._read(inputs)

    def step_test(
        self, steps: int = 100, hold: int = 30, **loads: tuple[float, float]
    ) -> pl.DataFrame:
        """Log random valve positions, each held for `hold` rows, and loads within given ranges."""
        rows = steps * hold
        valve = self._random.uniform(*self.test_range, steps).repeat(hold)
        # Loads move at other times than the valve, so that their effect can be told apart.
        moving = {
            tag: self._random.uniform(*span, steps).repeat(hold * 7 // 4)
            for tag, span in loads.items()
        }
        log = [
            self.step(valve[row], **{tag: values[row] for tag, values in moving.items()})
            for row in range(rows)
        ]
        times = [START + timedelta(seconds=self.seconds * row) for row in range(rows)]
        columns = {tag: np.array([row[tag] for row in log], float) for tag in self.readings}
        return pl.DataFrame({"time": times, **columns})

    def _read(self, inputs: dict[str, Signal]) -> dict[str, Signal]:
        measured = self._delay_line[0] + self._random.normal(0, self.noise)
        self.readings = {self.controlled: measured} | inputs
        return self.readings
