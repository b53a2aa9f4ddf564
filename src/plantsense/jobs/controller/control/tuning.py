"""The filters of the loop: the fastest that stay stable when the model is wrong."""

from dataclasses import replace

import numpy as np

from plantsense.jobs.controller.control.observer import observer_gains, step_fraction
from plantsense.jobs.controller.control.parameters import LawConstants, LoopTuning
from plantsense.jobs.controller.pid.margins import modulus_margin, noise_gain
from plantsense.jobs.controller.process import ProcessModel

GAIN_ERROR, DELAY_ERROR = 2.0, 0.5
MODULUS_MARGIN = 0.1  # from the critical point, on the worst of the mismatched plants
VALVE_NOISE = 0.01  # of the valve's range, that noise may cause
MAX_LEAD = 30.0  # the first move for a small set-point change, over the lasting one
MAX_SECOND_LEAD = 3.0  # how much sooner a set point gets through a second lag
SHORT_LAGS = (0.1, 0.3, 1.0)  # that may take the place of a second lag, as shares of it


def tune(process: ProcessModel, limits: tuple[float, float], calm: float) -> LoopTuning:
    """Of many observers, the one that rejects a load best within the margins and the noise."""
    lag, delay = process.lag_rows, process.delay_rows[0]
    second_lag = process.second_lag / process.seconds
    setpoint = min(calm * max(min(0.6, lag / 3), delay / 10, lag / MAX_LEAD), lag)
    transfer_rows = max(delay, lag / 4) + 4
    start = LoopTuning(
        setpoint=process.seconds * setpoint,
        fast=process.seconds,
        slow=process.seconds,
        response_rows=delay + 2,
        transfer_rows=transfer_rows,
        excitation_rows=2 * transfer_rows + lag / 2,
        actuator_rows=2 * (lag + transfer_rows),
        short_lag_rows=1.0,
        second_lead=float(np.clip(second_lag / (2 * setpoint), 1, MAX_SECOND_LEAD)),
    )
    starts = [replace(start, short_lag_rows=x * second_lag) for x in SHORT_LAGS if second_lag]
    allowed_noise = VALVE_NOISE / calm * (limits[1] - limits[0]) * abs(process.mean_gain)
    found = [_with_observer(process, each, calm, allowed_noise) for each in starts or [start]]
    return min(found, key=lambda pair: pair[0])[1]


def _with_observer(
    process: ProcessModel, tuning: LoopTuning, calm: float, allowed_noise: float
) -> tuple[float, LoopTuning]:
    """The lowest cost, and the tuning with the observer that has it."""
    lag, delay = process.lag_rows, process.delay_rows[0]
    times = np.geomspace(0.3, 10 * calm * (lag + delay + 1), 48)
    fast, slow = (grid.ravel() for grid in np.meshgrid(np.unique(np.minimum(times, lag)), times))
    near = (fast <= slow) & ((slow <= 3 * fast) | (fast == lag))
    fast, slow = fast[near], slow[near]
    frequencies = np.geomspace(0.01 / slow.max(), np.pi, 500)
    loop = _FrequencyResponse(process, tuning, fast, slow, frequencies)
    robust = loop.is_robust(GAIN_ERROR * calm) | (slow == slow.max()) & (fast == fast.max())
    relative_noise = noise_gain(loop.controller, frequencies, 1) * process.noise / allowed_noise
    cost = np.where(robust, loop.load_error() * np.maximum(relative_noise, 1) ** 3, np.inf)
    best = cost.argmin()
    return cost[best], replace(
        tuning,
        fast=process.seconds * float(fast[best]),
        slow=process.seconds * float(slow[best]),
        response_rows=max(tuning.response_rows, float(fast[best]) / 2),
    )


def robustness(
    process: ProcessModel, tuning: LoopTuning, plant: np.ndarray, frequencies: np.ndarray
) -> tuple[float, float]:
    """The peak sensitivity and the gain on noise, on a plant with this frequency response."""
    fast, slow = np.array([[tuning.fast], [tuning.slow]]) / process.seconds
    law = _FrequencyResponse(process, tuning, fast, slow, frequencies)
    controller, model = law.controller[0], law.plant(law.delay)
    mismatch = controller * (plant - model)
    peak = np.abs((1 - controller * model) / (1 + mismatch)).max()
    noise = noise_gain(controller / (1 + mismatch), frequencies, 1)
    return float(peak) if modulus_margin(mismatch) > 0 else np.inf, float(noise)


class _FrequencyResponse:
    """The frequency response of the law in `law.py`, one row per observer. Times are in rows."""

    def __init__(
        self,
        process: ProcessModel,
        tuning: LoopTuning,
        fast: np.ndarray,
        slow: np.ndarray,
        frequencies: np.ndarray,
    ) -> None:
        self.delay = process.delay_rows[0]
        self.z_inverse = z_inverse = np.exp(-1j * frequencies)
        fraction = step_fraction(process.lag_rows)
        pole, angle = 1 - fraction, LawConstants().observer_angle
        self.lag, self.second_lag = (
            z_inverse * self._lag(fraction),
            self._lag(process.second_fraction),
        )
        speed = max(step_fraction(tuning.setpoint / process.seconds) / fraction, 1)
        lead = speed * (1 + (tuning.second_lead - 1) * self.second_lag) - 1
        gains = [observer_gains(*pair, fraction, angle) for pair in zip(fast, slow, strict=True)]
        on_response, on_forcing = np.array(gains).T[:, :, None]
        integrator = on_forcing / (1 - z_inverse)
        innovation = 1 / (1 + self.lag * (pole / fraction * on_response + integrator))
        offset, load = 1 - (1 - on_response) * innovation, integrator * innovation
        predicted = load + pole**self.delay * (offset - load)
        self.controller = (load + lead * predicted) / (1 + lead * self.lag)
        if process.second_lag:
            self.controller *= self._lag(step_fraction(tuning.short_lag_rows)) / self.second_lag

    def is_robust(self, gain_error: float) -> np.ndarray:
        """Nyquist's test. The hold between rows is dead time too, and is just as uncertain."""
        stable = np.ones(len(self.controller), bool)
        for gain in (gain_error, 1 / GAIN_ERROR):
            for fraction in (1 - DELAY_ERROR, 1, 1 + DELAY_ERROR):
                mismatched = gain * self.plant(max(fraction * (self.delay + 1) - 1, 0))
                mismatch = self.controller[stable] * (mismatched - self.plant(self.delay))
                stable[stable] = modulus_margin(mismatch) > MODULUS_MARGIN
        return stable

    def load_error(self) -> np.ndarray:
        """The summed error after a unit step in the load."""
        sensitivity = 1 - self.controller * self.plant(self.delay)
        return np.abs(sensitivity[:, 0] / (1 - self.z_inverse[0]))  # at the lowest frequency

    def plant(self, delay: float) -> np.ndarray:
        whole, part = divmod(delay, 1)
        delayed = self.z_inverse**whole * (1 - part + part * self.z_inverse)
        return self.lag * self.second_lag * delayed

    def _lag(self, fraction: float) -> np.ndarray:
        return fraction / (1 - (1 - fraction) * self.z_inverse)
