"""The building blocks of the illustrative plants, one row a minute."""

from itertools import accumulate

import numpy as np


def lagged(signal: np.ndarray, minutes: float, delay: int = 0) -> np.ndarray:
    """A signal after a dead time and a first-order lag, both starting at rest."""
    delayed = signal[np.maximum(np.arange(len(signal)) - delay, 0)]
    gain = float(-np.expm1(-1 / minutes))
    levels = accumulate(delayed.tolist(), lambda level, value: level + gain * (value - level))
    return np.fromiter(levels, float, len(signal))


def red_noise(rng: np.random.Generator, rows: int, minutes: float) -> np.ndarray:
    """First-order autoregressive noise of unit variance, with a time constant of `minutes`."""
    shocks = rng.standard_normal(rows)
    shocks[1:] /= np.sqrt(np.tanh(0.5 / minutes))
    return lagged(shocks, minutes)


def random_schedule(
    rng: np.random.Generator, rows: int, kinds: int, minutes: tuple[int, int]
) -> np.ndarray:
    """Which of `kinds` holds at each row. All take a turn, in random order, before any returns."""
    rounds = rows // (kinds * minutes[0]) + 1
    order = np.concatenate([rng.permutation(kinds) for _ in range(rounds)])
    return np.repeat(order, rng.integers(*minutes, len(order)))[:rows]
