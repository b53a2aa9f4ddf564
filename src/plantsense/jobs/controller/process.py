"""The process model: a valve characteristic, lags with dead times, then a static curve.

This is a Hammerstein-Wiener model. The signal between its two curves is the *linear response*. It
is scaled so that the step test spans about -1 to 1, and the measurement rises with it. A *forcing*
is the input of a lag, and so the value at which that lag's response would settle.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from plantsense.jobs.controller.curve import MonotoneCurve
from plantsense.numerics.compiled import compiled
from plantsense.plants.loop import Signal

MAX_DELAY_ROWS = 50_000


@dataclass(frozen=True)
class InputPath:
    """How one input reaches the measurement. Times are in seconds."""

    gain: float
    lag: float
    delay: float
    usual: float = 0.0


@dataclass(frozen=True)
class HoldUp:
    """How the lag changes with the response, and with a vessel that fills in `lag` seconds."""

    by_response: float = 0.0
    by_filling: float = 0.0
    lag: float = 1.0

    @property
    def log_range(self) -> float:
        """Of the settled lag, to each side of its usual value, over the range of the test."""
        return abs(self.by_response + self.by_filling)


@dataclass(frozen=True)
class ProcessModel:
    seconds: float  # between rows
    valve: MonotoneCurve  # from the valve's position to its effect
    paths: tuple[InputPath, ...]  # the valve's, whose gain is 1 or -1, then each measured load's
    hold_up: HoldUp
    curve: MonotoneCurve  # from the measurement to the response, over the range of the data
    noise: float  # the measurement's standard deviation
    # Outside the data, a slope below the mean slope keeps the controller's gain low.
    extrapolation_slope: float = 0.7
    setpoint_margin: float = 0.5  # past each end of the covered range, as a share of it
    second_lag: float = 0.0  # in seconds, after the sum of all paths; zero if there is none

    def __post_init__(self) -> None:
        lags = [self.seconds, self.hold_up.lag, *(path.lag for path in self.paths)]
        delays = (0 <= path.delay <= MAX_DELAY_ROWS * self.seconds for path in self.paths)
        if not (
            self.paths
            and all(delays)
            and 0 <= self.second_lag < math.inf
            and all(0 < lag < math.inf for lag in lags)
        ):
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
    def second_fraction(self) -> float:
        """The part of a step that the second lag completes in one row."""
        return -math.expm1(-self.seconds / self.second_lag) if self.second_lag else 1.0

    @cached_property
    def delay_rows(self) -> list[float]:
        return [path.delay / self.seconds for path in self.paths]

    @cached_property
    def mean_gain(self) -> float:
        """Of the measurement on the valve, from one end of the curve to the other."""
        ends = np.array(self.covered)
        return float(np.diff(ends)[0] / np.diff(self.steady_valve(ends))[0])

    @cached_property
    def setpoint_range(self) -> tuple[float, float]:
        """The set points that the controller accepts."""
        low, high = self.covered
        margin = self.setpoint_margin * (high - low)
        return low - margin, high + margin

    @cached_property
    def covered(self) -> tuple[float, float]:
        return float(self.curve.xs[0]), float(self.curve.xs[-1])

    @cached_property
    def lineariser(self) -> MonotoneCurve:
        """`curve`, extrapolated past the data."""
        return self.curve.extrapolated(self.extrapolation_slope)

    def steady_valve(self, measurement: np.ndarray) -> np.ndarray:
        """The valve position that holds each measurement, at the usual loads."""
        return self.valve.inverse.over(self.sign * self.lineariser.over(measurement))


@compiled
def rate_factor(response: Signal, filling: Signal, by_response: float, by_filling: float) -> Signal:
    """How much faster than usual the vessel mixes. It saturates outside the tested -1 to 1."""
    return np.exp(2 * (by_response * np.tanh(response / 2) + by_filling * np.tanh(filling / 2)))


@compiled
def variable_lag(
    forcings: np.ndarray,
    rates: np.ndarray,
    starts: np.ndarray,
    by_response: float,
    by_filling: float,
    filling_rate: float,
) -> np.ndarray:
    """Lag each row of `forcings`, from rest wherever `starts` is set. The first sets the rate."""
    responses = np.empty_like(forcings)
    filling, factor = 0.0, 1.0
    filled = 1 - np.exp(-filling_rate)
    for now in range(forcings.shape[1]):
        if starts[now]:
            filling = forcings[0, now]
        else:
            filling += filled * (forcings[0, now] - filling)
            factor = rate_factor(responses[0, now - 1], filling, by_response, by_filling)
        for path in range(len(forcings)):
            forcing = forcings[path, now]
            gap = 0.0 if starts[now] else responses[path, now - 1] - forcing
            responses[path, now] = forcing + gap * np.exp(-factor * rates[path])
    return responses
