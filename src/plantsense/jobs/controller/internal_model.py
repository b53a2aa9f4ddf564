"""The process model as it runs beside the plant, a row at a time."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from plantsense.jobs.controller.mixing import pace
from plantsense.jobs.controller.process import Process
from plantsense.modelfile.codec import stored_form


@stored_form("internal model", version=1)
@dataclass
class InternalModel:
    """Histories are newest first, and reach back to the longest dead time."""

    drives: list[float]
    levels: list[list[float]]  # one history for each path
    paces: list[float]
    filling: float

    @classmethod
    def at_rest(cls, process: Process, inputs: Sequence[float]) -> Self:
        drives, rows = _drives(process, inputs), int(max(process.delay_rows)) + 2
        paces = [_pace(process, drives[0], drives[0])] * rows
        return cls(drives, [[drive] * rows for drive in drives], paces, drives[0])

    def advance(self, process: Process, inputs: Sequence[float]) -> None:
        self.drives = _drives(process, inputs)
        filled = -math.expm1(-process.seconds / process.hold_up.lag)
        self.filling += filled * (self.drives[0] - self.filling)
        speed = _pace(process, self.levels[0][0], self.filling)
        _shift(self.paces, speed)
        for path, drive, levels in zip(process.paths, self.drives, self.levels, strict=True):
            kept = math.exp(-speed * process.seconds / path.lag)
            _shift(levels, drive + kept * (levels[0] - drive))

    def level(self, process: Process, ahead: float = 0.0, first_path: int = 0) -> float:
        """The level that the measurement will show `ahead` rows from now, if the inputs stay."""
        total = 0.0
        for number in range(first_path, len(self.levels)):
            path, levels = process.paths[number], self.levels[number]
            back = process.delay_rows[number] - ahead
            if back < 0:
                drive, rate = self.drives[number], self.paces[0] * process.seconds / path.lag
                level = drive + (levels[0] - drive) * math.exp(back * rate)
            else:
                whole = int(back)
                level = levels[whole] + (back - whole) * (levels[whole + 1] - levels[whole])
            total += path.gain * level
        return total

    def lag_rows(self, process: Process, back: float = 0.0) -> float:
        """The valve's lag as it was `back` rows ago."""
        return process.lag_rows / self.paces[int(back)]


def _drives(process: Process, inputs: Sequence[float]) -> list[float]:
    drives = [value - path.usual for value, path in zip(inputs, process.paths, strict=True)]
    drives[0] = process.valve.at(inputs[0])
    return drives


def _pace(process: Process, level: float, filling: float) -> float:
    return pace(level, filling, process.hold_up.by_level, process.hold_up.by_filling)


def _shift(history: list[float], newest: float) -> None:
    history.pop()
    history.insert(0, newest)
