"""The filters of the loop: the fastest that stay stable when the model is wrong."""

import numpy as np

from plantsense.jobs.controller.control.observer import observer_gains, step_fraction
from plantsense.jobs.controller.control.parameters import LawConstants, LoopTuning
from plantsense.jobs.controller.process import ProcessModel

GAIN_ERROR, DELAY_ERROR = 2.0, 0.5
MODULUS_MARGIN = 0.1  # from the critical point, on the worst of the mismatched plants
VALVE_NOISE = 0.01  # of the valve's range, that noise may cause
MAX_LEAD = 30.0  # the first move for a small set-point change, over the lasting one


def tune(process: ProcessModel, limits: tuple[float, float], calm: float) -> LoopTuning:
    """Of many observers, the one that rejects a load best within the margins and the noise."""
    lag, delay = process.lag_rows, process.delay_rows[0]
    setpoint = min(calm * max(0.6, delay / 10, lag / MAX_LEAD), lag)
    times = np.geomspace(0.3, 10 * calm * (lag + delay + 1), 48)
    fast, slow = (grid.ravel() for grid in np.meshgrid(np.unique(np.minimum(times, lag)), times))
    near = (fast <= slow) & ((slow <= 3 * fast) | (fast == lag))
    fast, slow = fast[near], slow[near]
    loop = _FrequencyResponse(lag, delay, setpoint, fast, slow)
    robust = loop.is_robust(GAIN_ERROR * calm) | (slow == slow.max()) & (fast == fast.max())
    valve_noise = loop.noise_gain() * process.noise / abs(process.mean_gain)
    relative_noise = valve_noise / (VALVE_NOISE / calm * (limits[1] - limits[0]))
    cost = loop.load_error() * np.maximum(relative_noise, 1) ** 3
    best = np.where(robust, cost, np.inf).argmin()
    fast_seconds = process.seconds * float(fast[best])
    transfer_rows = max(delay, lag / 4) + 4
    return LoopTuning(
        setpoint=process.seconds * setpoint,
        fast=fast_seconds,
        slow=process.seconds * float(slow[best]),
        response_rows=max(delay + 2, fast_seconds / process.seconds / 2),
        transfer_rows=transfer_rows,
        excitation_rows=2 * transfer_rows + lag / 2,
        actuator_rows=2 * (lag + transfer_rows),
    )


class _FrequencyResponse:
    """The frequency response of the law in `law.py`, one row per observer. Times are in rows."""

    def __init__(
        self, lag: float, delay: float, setpoint: float, fast: np.ndarray, slow: np.ndarray
    ) -> None:
        self.delay = delay
        self.frequencies = np.geomspace(0.01 / slow.max(), np.pi, 700)
        self.z_inverse = z_inverse = np.exp(-1j * self.frequencies)
        fraction = step_fraction(lag)
        pole, lead = 1 - fraction, max(step_fraction(setpoint) / fraction - 1, 0)
        angle = LawConstants().observer_angle
        gains = [observer_gains(*pair, fraction, angle) for pair in zip(fast, slow, strict=True)]
        on_response, on_forcing = np.array(gains).T[:, :, None]
        self.lag = fraction * z_inverse / (1 - pole * z_inverse)
        integrator = on_forcing / (1 - z_inverse)
        innovation = 1 / (1 + self.lag * (pole / fraction * on_response + integrator))
        offset, load = 1 - (1 - on_response) * innovation, integrator * innovation
        predicted = load + pole**delay * (offset - load)
        self.controller = (load + lead * predicted) / (1 + lead * self.lag)

    def is_robust(self, gain_error: float) -> np.ndarray:
        """Nyquist's test. The hold between rows is dead time too, and is just as uncertain."""
        stable = np.ones(len(self.controller), bool)
        for gain in (gain_error, 1 / GAIN_ERROR):
            for fraction in (1 - DELAY_ERROR, 1, 1 + DELAY_ERROR):
                mismatched = gain * self._plant(max(fraction * (self.delay + 1) - 1, 0))
                distance = 1 + self.controller * (mismatched - self._plant(self.delay))
                phase = np.angle(distance[:, 1:] / distance[:, :-1]).sum(axis=1)
                stable &= np.abs(phase) < np.pi / 2
                stable &= np.abs(distance).min(axis=1) > MODULUS_MARGIN
        return stable

    def load_error(self) -> np.ndarray:
        """The summed error after a unit step in the load."""
        sensitivity = 1 - self.controller * self._plant(self.delay)
        return np.abs(sensitivity[:, 0] / (1 - self.z_inverse[0]))  # at the lowest frequency

    def noise_gain(self) -> np.ndarray:
        return np.sqrt(np.trapezoid(np.abs(self.controller) ** 2, self.frequencies) / np.pi)

    def _plant(self, delay: float) -> np.ndarray:
        whole, part = divmod(delay, 1)
        return self.lag * self.z_inverse**whole * (1 - part + part * self.z_inverse)
