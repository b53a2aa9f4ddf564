"""The PID with the least error after a load step, within limits on sensitivity and noise."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np
from scipy.optimize import minimize

from plantsense.jobs.controller.pid.margins import StabilityMargins, modulus_margin, noise_gain
from plantsense.jobs.controller.pid.settings import PidSettings
from plantsense.jobs.controller.transfer import TransferFunction

MAX_OVERSHOOT = 0.1  # of a set-point step, with the set-point weight
_TIME_STEPS = 2048


@dataclass(frozen=True)
class DesignLimits:
    peak_sensitivity: float  # on each of the uncertain plants
    high_frequency_gain: float  # as a multiple of the gain of SIMC's PI
    valve_noise: float  # its standard deviation, as a share of the valve's span


LIMITS = {
    "calm": DesignLimits(1.4, 4, 0.005),
    "normal": DesignLimits(1.7, 7, 0.01),
    "tight": DesignLimits(2.0, 12, 0.02),
}


def simc(plant: TransferFunction, slower: float = 1.0) -> PidSettings:
    """Skogestad's PI rule. The closed-loop time constant is `slower` times the dead time."""
    simple = plant.first_order()
    time = (1 + slower) * simple.delay
    return PidSettings(1 / (simple.slope * time), min(simple.lag, 4 * time))


@dataclass(frozen=True)
class PidDesigner:
    """Designs and assesses PIDs for one plant. Its dead time must include the controller's scan."""

    plant: TransferFunction
    uncertain: list[TransferFunction]  # other plants that the test could also have come from
    noise: float  # the measurement's standard deviation, in rows `seconds` apart
    seconds: float
    valve_span: float

    def design(self, limits: DesignLimits, has_derivative: bool) -> PidSettings:
        """The derivative time is at most 1/4 of the integral time, so a series form exists."""
        reference = simc(self.plant)
        gain_limit = limits.high_frequency_gain * abs(reference.gain)

        def settings(logs: tuple[float, ...]) -> PidSettings:
            gain, integral, *others = np.exp(logs).tolist()
            pi = PidSettings(gain * reference.gain, integral * reference.integral_s)
            if not has_derivative:
                return pi
            # These are shares: of the integral time, and of the limit on the high-frequency gain.
            derivative = others[0] * pi.integral_s
            filter_s = abs(pi.gain) * derivative / (others[1] * gain_limit)
            return replace(pi, derivative_s=derivative, filter_s=filter_s)

        feasible: dict[tuple[float, ...], float] = {}

        @cache
        def slack(logs: tuple[float, ...]) -> np.ndarray:
            pid = settings(logs)
            distances = modulus_margin(pid.at(self._s) * self._plants)
            noise = self.valve_noise(pid) / (limits.valve_noise * self.valve_span)
            room = np.r_[limits.peak_sensitivity * distances - 1, -math.log(noise) / 4]
            if room.min() > -1e-3:
                feasible[logs] = cost(logs)
            return room

        @cache
        def cost(logs: tuple[float, ...]) -> float:
            return math.log(self.load_error(settings(logs)))

        # Start from SIMC, made slower until it is within the limits.
        # Without a lag, SIMC has no proportional term, and the search would not find one.
        pole = min(self.plant.pole, 4 / self._delay)
        lagging = replace(self.plant, slope=self.plant.gain * (pole or 1), pole=pole)
        for slower in np.geomspace(1, 1e5, 30).tolist():
            pi = simc(lagging, slower)
            shares = pi.gain / reference.gain, pi.integral_s / reference.integral_s
            start = np.log(
                [
                    *shares,
                    *[0.15, min(1.5 * shares[0] / limits.high_frequency_gain, 1)] * has_derivative,
                ]
            )
            if slack(tuple(start)).min() > 0:
                break
        bounds = [(log - 4, log + 4) for log in start]
        if has_derivative:
            bounds[2:] = (bounds[2][0], math.log(0.25)), (bounds[3][0], 0)
        minimize(
            lambda logs: cost(tuple(logs)),
            start,
            method="SLSQP",
            bounds=bounds,
            constraints={"type": "ineq", "fun": lambda logs: slack(tuple(logs))},
            options={"ftol": 1e-3, "maxiter": 30, "eps": 1e-3},
        )
        # The solver may end outside the limits, so take the best point that was inside them.
        best = settings(min(feasible, key=feasible.__getitem__))
        return self._with_setpoint_weight(best)

    def margins(self, pid: PidSettings) -> StabilityMargins:
        return StabilityMargins.of(pid.at(self._s) * self._plants[0], self._s.imag)

    def worst_sensitivity(self, pid: PidSettings) -> float:
        """The highest peak sensitivity on any of the plants."""
        distance = float(modulus_margin(pid.at(self._s) * self._plants).min())
        return 1 / distance if distance > 0 else math.inf

    def valve_noise(self, pid: PidSettings) -> float:
        controller = pid.at(self._s)
        to_valve = controller / (1 + controller * self._plants[0])
        return self.noise * float(noise_gain(to_valve, self._s.imag, self.seconds))

    def load_error(self, pid: PidSettings) -> float:
        """The integral of the absolute error (IAE) after a unit step in a load at the valve."""
        if math.isinf(pid.integral_s):
            return math.inf
        duration = self.duration(pid)
        area = np.abs(self.load_response(pid, duration)).mean() * duration
        # It is never less than the integral of the error, which is known exactly.
        return max(float(area), abs(pid.integral_s / pid.gain))

    def duration(self, pid: PidSettings) -> float:
        """Long enough for the loop to settle."""
        slow = pid.integral_s * self.plant.pole / abs(pid.gain * self.plant.slope)
        return 12 * self._delay + 6 * (pid.integral_s + slow)

    def load_response(self, pid: PidSettings, duration: float) -> np.ndarray:
        def transfer(s: np.ndarray) -> np.ndarray:
            plant = self.plant.at(s)
            return plant / (1 + plant * pid.at(s))

        return _step_response(transfer, duration)

    def setpoint_response(self, pid: PidSettings, duration: float) -> np.ndarray:
        def transfer(s: np.ndarray) -> np.ndarray:
            plant = self.plant.at(s)
            return plant * pid.from_setpoint(s) / (1 + plant * pid.at(s))

        return _step_response(transfer, duration)

    def _with_setpoint_weight(self, pid: PidSettings) -> PidSettings:
        """The largest weight, in tenths, that keeps the overshoot small."""
        for tenths in range(10, -1, -1):
            pid = replace(pid, setpoint_weight=tenths / 10)
            if self.setpoint_response(pid, self.duration(pid)).max() < 1 + MAX_OVERSHOOT:
                break
        return pid

    @cached_property
    def _delay(self) -> float:
        return self.plant.first_order().delay

    @cached_property
    def _s(self) -> np.ndarray:
        """Frequencies close enough together to follow the phase of the dead time."""
        low = np.geomspace(1e-5, 0.01, 40, endpoint=False) / self._delay
        highest = max(np.pi / self.seconds, 40 / self._delay)
        middle = np.geomspace(0.01, 10, 200, endpoint=False) / self._delay
        return 1j * np.r_[low, middle, np.geomspace(10 / self._delay, highest, 120)]

    @cached_property
    def _plants(self) -> np.ndarray:
        return np.array([plant.at(self._s) for plant in (self.plant, *self.uncertain)])


def _step_response(transfer: Callable[[np.ndarray], np.ndarray], duration: float) -> np.ndarray:
    """At even times from zero, by the inverse Fourier transform of the impulse response."""
    # The response is damped first and restored afterwards, so that its end does not wrap round.
    steps, damping = 2 * _TIME_STEPS, 4 / duration
    s = damping + 2j * np.pi * np.fft.rfftfreq(steps, duration / _TIME_STEPS)
    impulse = np.fft.irfft(transfer(s))[:_TIME_STEPS] * np.exp(np.arange(_TIME_STEPS) * 8 / steps)
    return impulse.cumsum() - impulse / 2
