"""The learned plant: a valve characteristic, lags with dead times, then a static curve.

Everything between the two curves is a *level*: the valve's effect, scaled so that the step test
spans about -1 to 1, and signed so that the measurement rises with it.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from plantsense.jobs.controller.curve import Curve
from plantsense.jobs.controller.mixing import mix
from plantsense.modelfile.codec import stored_form

MAX_DELAY_ROWS = 50_000
REACH = 0.5  # past each end of the range that the data covers, as a share of it


@stored_form("process path", version=1)
@dataclass(frozen=True)
class Path:
    """How one input reaches the measurement. Times are in seconds."""

    gain: float
    lag: float
    delay: float
    usual: float = 0.0


@stored_form("hold-up", version=1)
@dataclass(frozen=True)
class HoldUp:
    """How the lag changes with the level, and with a vessel that fills in `lag` seconds."""

    by_level: float = 0.0
    by_filling: float = 0.0
    lag: float = 1.0


@stored_form("process", version=1)
@dataclass(frozen=True)
class Process:
    seconds: float  # between rows
    valve: Curve  # from the valve's position to its effect
    paths: tuple[Path, ...]  # the valve's, whose gain is 1 or -1, then each measured load's
    hold_up: HoldUp
    curve: Curve  # from the measurement to the level, over the range that the data covers
    noise: float

    def __post_init__(self) -> None:
        lags = [self.seconds, self.hold_up.lag, *(path.lag for path in self.paths)]
        delays = (0 <= path.delay <= MAX_DELAY_ROWS * self.seconds for path in self.paths)
        if not (self.paths and all(delays) and all(0 < lag < math.inf for lag in lags)):
            raise ValueError("impossible lags or dead times")

    @property
    def lag(self) -> float:
        return self.paths[0].lag

    @property
    def delay(self) -> float:
        return self.paths[0].delay

    @property
    def sign(self) -> float:
        return self.paths[0].gain

    @cached_property
    def lag_rows(self) -> float:
        return self.lag / self.seconds

    @cached_property
    def delay_rows(self) -> list[float]:
        return [path.delay / self.seconds for path in self.paths]

    @cached_property
    def mean_gain(self) -> float:
        """Of the measurement on the valve, from one end of the curve to the other."""
        ends = np.array(self.covered)
        return float(np.diff(ends)[0] / np.diff(self.steady_valve(ends))[0])

    @cached_property
    def reach(self) -> tuple[float, float]:
        """The set points that feedback may be trusted to find."""
        low, high = self.covered
        return low - REACH * (high - low), high + REACH * (high - low)

    @cached_property
    def covered(self) -> tuple[float, float]:
        return float(self.curve.xs[0]), float(self.curve.xs[-1])

    @cached_property
    def level(self) -> Curve:
        """`curve`, carried on past the data."""
        return self.curve.extended_cautiously()

    def steady_valve(self, measurement: np.ndarray) -> np.ndarray:
        """The valve position that holds each measurement, at the usual loads."""
        return self.valve.inverse.over(self.sign * self.level.over(measurement))


def respond(
    inputs: np.ndarray,
    starts: np.ndarray,
    seconds: float,
    valve: Curve,
    paths: tuple[Path, ...],
    hold_up: HoldUp,
    rows: np.ndarray,
) -> np.ndarray:
    """The level that the measurement shows at `rows`, given inputs × rows and each run's start."""
    drives = inputs - np.array([[path.usual] for path in paths])
    drives[0] = valve.over(inputs[0])
    rates = np.array([seconds / path.lag for path in paths])
    levels = mix(drives, rates, starts, hold_up.by_level, hold_up.by_filling, seconds / hold_up.lag)
    firsts = np.flatnonzero(starts)
    first = firsts[firsts.searchsorted(rows, "right") - 1]
    total = np.zeros(len(rows))
    for path, level in zip(paths, levels, strict=True):
        whole, part = divmod(path.delay / seconds, 1)
        newer, older = (level[np.maximum(rows - int(whole) - back, first)] for back in (0, 1))
        total += path.gain * (newer + part * (older - newer))
    return total
