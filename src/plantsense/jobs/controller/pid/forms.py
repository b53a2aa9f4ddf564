"""PID settings as a control system takes them."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from plantsense.jobs.controller.pid.settings import PidSettings

_EQUATIONS = {
    "standard": "P × (1 + 1/(I s) + D s)",
    "series": "P × (1 + 1/(I s)) × (1 + D s)",
    "parallel": "P + I/s + D s",
}


class TypedSettings(NamedTuple):
    """The four numbers to type in. They have no sign, and a term that is not used is zero."""

    proportional: float
    integral: float
    derivative: float
    filter: float


@dataclass(frozen=True)
class PidForm:
    """An algorithm, with the units of its settings."""

    name: str = "standard"
    is_band: bool = False
    time_unit: str = "seconds"
    span_ratio: float | None = None  # the measurement's span over the valve's, if both are known

    def typed(self, pid: PidSettings) -> TypedSettings:
        gain = abs(pid.gain) * (self.span_ratio or 1)
        rate, derivative = self._seconds / pid.integral_s, pid.derivative_s / self._seconds
        if self.name == "series":
            factor = (1 + math.sqrt(max(1 - 4 * derivative * rate, 0))) / 2
            gain, rate, derivative = gain * factor, rate / factor, derivative / factor
        elif self.name == "parallel":
            rate, derivative = gain * rate, gain * derivative
        filter_time = pid.filter_s / self._seconds
        return TypedSettings(self._gain(gain), self._rate(rate), derivative, filter_time)

    def standard(self, typed: TypedSettings, sign: float) -> PidSettings:
        """The inverse of `typed`."""
        gain, rate = self._gain(typed.proportional), self._rate(typed.integral)
        derivative = typed.derivative
        if self.name == "series":
            factor = 1 + derivative * rate
            gain, rate, derivative = gain * factor, rate / factor, derivative / factor
        elif self.name == "parallel":
            rate, derivative = rate / gain, derivative / gain
        return PidSettings(
            gain=math.copysign(gain / (self.span_ratio or 1), sign),
            integral_s=self._seconds / rate if rate else math.inf,
            derivative_s=derivative * self._seconds,
            filter_s=typed.filter * self._seconds,
        )

    @property
    def equation(self) -> str:
        equation = _EQUATIONS[self.name]
        if self.time_unit == "repeats":
            equation = equation.replace("1/(I s)", "I/s")
        return equation.replace("P", "100/P") if self.is_band else equation

    @property
    def headings(self) -> list[str]:
        """For each of the typed settings."""
        unit = "s" if self.time_unit == "seconds" else "min"
        integral = "repeats/min" if self.time_unit == "repeats" else unit
        integral = f"1/{unit}" if self.name == "parallel" else integral
        proportional = "P, band %" if self.is_band else "P, gain"
        return [proportional, f"I, {integral}", f"D, {unit}", f"filter, {unit}"]

    @property
    def _seconds(self) -> float:
        return 1 if self.time_unit == "seconds" else 60

    def _gain(self, value: float) -> float:
        """To the typed value, and back."""
        return 100 / value if self.is_band else value

    def _rate(self, value: float) -> float:
        """To the typed value, and back."""
        is_time = self.name != "parallel" and self.time_unit != "repeats"
        return 1 / value if is_time and value else value
