"""Compensation for a second lag, so that the rest of the law sees a plant with only one."""

import math
from dataclasses import dataclass


@dataclass
class LagCompensator:
    """A lead-lag filter replaces the second lag by a shorter one. Signals are linear responses."""

    measured: float  # the plant's and the model's, both behind the shorter lag
    modelled: float
    last: float  # the reading of the row before, if there was one
    predicted: float = math.nan  # the measurement one dead time ahead

    def lead(self, reading: float | None, second_lag: float, shorter: float) -> float | None:
        """The lags are given by their `step_fraction`. It takes two readings in a row."""
        last, self.last = self.last, math.nan if reading is None else reading
        if reading is None or math.isnan(last):
            return None
        before_lag = last + (reading - last) / second_lag
        self.measured += shorter * (before_lag - self.measured)
        return self.measured

    def lag(self, modelled: float, shorter: float) -> float:
        self.modelled += shorter * (modelled - self.modelled)
        return self.modelled

    def remaining(self, target: float, before_lag: float, second_lag: float) -> float:
        """The control error behind the second lag, from the predicted response before it."""
        if math.isnan(self.predicted):
            self.predicted = before_lag
        self.predicted += second_lag * (before_lag - self.predicted)
        return target - self.predicted
