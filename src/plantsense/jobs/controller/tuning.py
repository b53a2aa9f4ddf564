"""The filters of the loop: the fastest that stay stable when the model is wrong."""

import math
from dataclasses import dataclass

import numpy as np

from plantsense.jobs.controller.observer import observer_gains, share_of
from plantsense.jobs.controller.process import Process
from plantsense.modelfile.codec import stored_form

GAIN_ERROR, DELAY_ERROR = 2.0, 0.5
CLEARANCE = 0.1  # from the critical point, on the worst of the wrong plants
JITTER = 0.01  # of the valve's range, that noise may cause
MOST_KICK = 30.0  # the first move for a small set-point change, over the lasting one


@stored_form("loop tuning", version=1)
@dataclass(frozen=True)
class Tuning:
    """Time constants in seconds, and how far the valve may go past where it will come to rest."""

    setpoint: float
    fast: float  # the two of the load observer
    slow: float
    push: float = math.inf

    def __post_init__(self) -> None:
        if not all(value > 0 for value in (self.setpoint, self.fast, self.slow, self.push)):
            raise ValueError("impossible filters")


def tune(process: Process, limits: tuple[float, float], calm: float) -> Tuning:
    """Of many observers, the one that rejects a load best within the margins and the noise."""
    lag, delay = process.lag_rows, process.delay_rows[0]
    setpoint = min(calm * max(0.6, delay / 10, lag / MOST_KICK), lag)
    times = np.geomspace(0.3, 10 * calm * (lag + delay + 1), 48)
    fast, slow = (grid.ravel() for grid in np.meshgrid(np.unique(np.minimum(times, lag)), times))
    near = (fast <= slow) & ((slow <= 3 * fast) | (fast == lag))
    fast, slow = fast[near], slow[near]
    loop = _Loop(lag, delay, setpoint, fast, slow)
    robust = loop.survives(GAIN_ERROR * calm) | (slow == slow.max()) & (fast == fast.max())
    valve_noise = loop.noise_gain() * process.noise / abs(process.mean_gain)
    jitter = valve_noise / (JITTER / calm * (limits[1] - limits[0]))
    cost = loop.load_error() * np.maximum(jitter, 1) ** 3
    best = np.where(robust, cost, np.inf).argmin()
    return Tuning(*(process.seconds * float(rows) for rows in (setpoint, fast[best], slow[best])))


class _Loop:
    """The frequency response of the law in `law.py`, one row per observer. Times are in rows."""

    def __init__(
        self, lag: float, delay: float, setpoint: float, fast: np.ndarray, slow: np.ndarray
    ) -> None:
        self.delay = delay
        self.frequencies = np.geomspace(0.01 / slow.max(), np.pi, 700)
        self.back = back = np.exp(-1j * self.frequencies)
        share = share_of(lag)
        kept, kick = 1 - share, max(share_of(setpoint) / share - 1, 0)
        gains = [observer_gains(*pair, share) for pair in zip(fast, slow, strict=True)]
        on_level, on_drive = np.array(gains).T[:, :, None]
        self.lagging = share * back / (1 - kept * back)
        summing = on_drive / (1 - back)
        surprise = 1 / (1 + self.lagging * (kept / share * on_level + summing))
        offset, load = 1 - (1 - on_level) * surprise, summing * surprise
        ahead = load + kept**delay * (offset - load)
        self.answer = (load + kick * ahead) / (1 + kick * self.lagging)

    def survives(self, gain_error: float) -> np.ndarray:
        """Nyquist's test. The hold between rows is dead time too, and is just as uncertain."""
        stable = np.ones(len(self.answer), bool)
        for gain in (gain_error, 1 / GAIN_ERROR):
            for share in (1 - DELAY_ERROR, 1, 1 + DELAY_ERROR):
                wrong = gain * self._plant(max(share * (self.delay + 1) - 1, 0))
                distance = 1 + self.answer * (wrong - self._plant(self.delay))
                turns = np.angle(distance[:, 1:] / distance[:, :-1]).sum(axis=1)
                stable &= (np.abs(turns) < np.pi / 2) & (np.abs(distance).min(axis=1) > CLEARANCE)
        return stable

    def load_error(self) -> np.ndarray:
        """The summed error after a unit step in the load."""
        return np.abs((1 - self.answer * self._plant(self.delay))[:, 0] / (1 - self.back[0]))

    def noise_gain(self) -> np.ndarray:
        return np.sqrt(np.trapezoid(np.abs(self.answer) ** 2, self.frequencies) / np.pi)

    def _plant(self, delay: float) -> np.ndarray:
        whole, part = divmod(delay, 1)
        return self.lagging * self.back**whole * (1 - part + part * self.back)
