"""Stability margins from a loop's frequency response.

`loop` is controller times plant, at rising frequencies along its last axis. They must start so low
that the phase is between -270° and 90°, and the plant must have no unstable pole.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np


@dataclass(frozen=True)
class StabilityMargins:
    """An unstable loop has an infinite peak sensitivity, and no other margin."""

    peak_sensitivity: float
    gain_margin: float
    phase_margin_deg: float
    delay_margin_s: float

    @property
    def is_stable(self) -> bool:
        return math.isfinite(self.peak_sensitivity)

    @classmethod
    def of(cls, loop: np.ndarray, frequencies: np.ndarray) -> Self:
        if (distance := float(modulus_margin(loop))) <= 0:
            return cls(math.inf, math.nan, math.nan, math.nan)
        log_gain, turns = np.log(np.abs(loop)), (_phase(loop) + np.pi) / (2 * np.pi)
        gains = np.exp(_at_crossings(np.sin(np.pi * turns), log_gain))
        phases = 2 * np.pi * (_at_crossings(log_gain, turns) % 1)
        delays = phases / _at_crossings(log_gain, frequencies)
        return cls(
            1 / distance,
            float((1 / gains[gains < 1]).min(initial=math.inf)),
            math.degrees(phases.min(initial=math.inf)),
            float(delays.min(initial=math.inf)),
        )


def modulus_margin(loop: np.ndarray) -> np.ndarray:
    """The least distance to -1, or 1 over the peak sensitivity. It is negative if unstable."""
    distance = np.abs(1 + loop).min(axis=-1)
    is_stable = np.abs(_phase(1 + loop)[..., -1]) < np.pi  # Nyquist's criterion
    return np.where(is_stable, distance, -distance)


def noise_gain(response: np.ndarray, frequencies: np.ndarray, seconds: float) -> np.ndarray:
    """The standard deviation of a filter's output, for unit white noise in rows `seconds` apart."""
    power = np.trapezoid(np.abs(response) ** 2, np.minimum(frequencies * seconds, np.pi))
    return np.sqrt(power / np.pi)


def _phase(response: np.ndarray) -> np.ndarray:
    first = np.angle(1j * response[..., :1]) - np.pi / 2
    steps = np.angle(response[..., 1:] * response[..., :-1].conj())
    return np.concatenate([first, steps], axis=-1).cumsum(axis=-1)


def _at_crossings(signal: np.ndarray, values: np.ndarray) -> np.ndarray:
    """`values`, interpolated at each place where `signal` changes its sign."""
    before = np.flatnonzero(np.diff(signal > 0))
    share = signal[before] / (signal[before] - signal[before + 1])
    return values[before] + share * (values[before + 1] - values[before])
