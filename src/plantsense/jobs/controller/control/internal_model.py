"""The process model as it runs beside the plant, a row at a time."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from plantsense.jobs.controller.process import ProcessModel, rate_factor


@dataclass
class InternalModel:
    """Histories are newest first, and reach back to the longest dead time."""

    forcings: list[float]
    responses: list[list[float]]  # one history for each path
    rate_factors: list[float]
    filling: float

    @classmethod
    def at_rest(cls, process: ProcessModel, inputs: Sequence[float]) -> Self:
        forcings, rows = _forcings(process, inputs), int(max(process.delay_rows)) + 2
        rate_factors = [_rate_factor(process, forcings[0], forcings[0])] * rows
        return cls(forcings, [[forcing] * rows for forcing in forcings], rate_factors, forcings[0])

    def advance(self, process: ProcessModel, inputs: Sequence[float]) -> None:
        self.forcings = _forcings(process, inputs)
        filled = -math.expm1(-process.seconds / process.hold_up.lag)
        self.filling += filled * (self.forcings[0] - self.filling)
        factor = _rate_factor(process, self.responses[0][0], self.filling)
        _shift(self.rate_factors, factor)
        for path, forcing, past in zip(process.paths, self.forcings, self.responses, strict=True):
            pole = math.exp(-factor * process.seconds / path.lag)
            _shift(past, forcing + pole * (past[0] - forcing))

    def response(self, process: ProcessModel, ahead: float = 0.0, first_path: int = 0) -> float:
        """The response that the measurement will show `ahead` rows from now, if the inputs stay."""
        total = 0.0
        for number in range(first_path, len(self.responses)):
            path, past = process.paths[number], self.responses[number]
            back = process.delay_rows[number] - ahead
            if back < 0:
                forcing = self.forcings[number]
                rate = self.rate_factors[0] * process.seconds / path.lag
                response = forcing + (past[0] - forcing) * math.exp(back * rate)
            else:
                whole = int(back)
                response = past[whole] + (back - whole) * (past[whole + 1] - past[whole])
            total += path.gain * response
        return total

    def lag_rows(self, process: ProcessModel, back: float = 0.0) -> float:
        """The valve's lag as it was `back` rows ago."""
        return process.lag_rows / self.rate_factors[int(back)]


def _forcings(process: ProcessModel, inputs: Sequence[float]) -> list[float]:
    forcings = [value - path.usual for value, path in zip(inputs, process.paths, strict=True)]
    forcings[0] = process.valve.at(inputs[0])
    return forcings


def _rate_factor(process: ProcessModel, response: float, filling: float) -> float:
    return rate_factor(response, filling, process.hold_up.by_response, process.hold_up.by_filling)


def _shift(history: list[float], newest: float) -> None:
    history.pop()
    history.insert(0, newest)
