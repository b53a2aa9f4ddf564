"""A linear model of one input's effect on the measurement."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np


@dataclass(frozen=True)
class TransferFunction:
    """slope (lead s + 1) exp(-delay s) / ((s + pole) (second_lag s + 1)), with times in seconds.

    With a pole of zero the plant is integrating. A test that is too short to show the gain and the
    first lag still shows `slope`, their ratio. That is all that a controller needs of them.
    """

    slope: float
    pole: float
    second_lag: float
    delay: float
    lead: float = 0.0  # below zero for an inverse response

    @property
    def lag(self) -> float:
        return 1 / self.pole if self.pole else math.inf

    @property
    def gain(self) -> float:
        """Per second, if the plant is integrating."""
        return self.slope / (self.pole or 1)

    def at(self, s: np.ndarray) -> np.ndarray:
        numerator = self.slope * (self.lead * s + 1) * np.exp(-self.delay * s)
        return numerator / ((s + self.pole) * (self.second_lag * s + 1))

    def scaled(self, factor: float) -> Self:
        return replace(self, slope=factor * self.slope)

    def longest_lag_first(self) -> Self:
        if self.second_lag <= self.lag:
            return self
        pole = 1 / self.second_lag
        return replace(self, slope=self.gain * pole, pole=pole, second_lag=self.lag)

    def first_order(self) -> Self:
        """One lag and a dead time, by Skogestad's half rule. A lead cancels the lags in turn."""
        cancelled = min(max(self.lead, 0), self.second_lag)
        second_lag, lead = self.second_lag - cancelled, self.lead - cancelled
        delay = self.delay + second_lag / 2 + max(-lead, 0)
        lag = max(self.lag + second_lag / 2 - max(lead, 0), self.lag / 10)
        return type(self)(self.gain / lag if self.pole else self.slope, 1 / lag, 0.0, delay)
