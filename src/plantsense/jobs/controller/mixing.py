"""A first-order lag whose pace depends on how full the vessel is."""

from typing import Any

import numpy as np

from plantsense.numerics.compiled import compiled


@compiled
def pace(level: Any, filling: Any, by_level: float, by_filling: float) -> Any:
    """How much faster than usual the vessel mixes. It levels off outside the tested -1 to 1."""
    return np.exp(2 * (by_level * np.tanh(level / 2) + by_filling * np.tanh(filling / 2)))


@compiled
def mix(
    drives: np.ndarray,
    rates: np.ndarray,
    starts: np.ndarray,
    by_level: float,
    by_filling: float,
    filling_rate: float,
) -> np.ndarray:
    """Lag each row of `drives`, from rest wherever `starts` is set. The first sets the pace."""
    levels = np.empty_like(drives)
    filling, speed = 0.0, 1.0
    filled = 1 - np.exp(-filling_rate)
    for now in range(drives.shape[1]):
        if starts[now]:
            filling = drives[0, now]
        else:
            filling += filled * (drives[0, now] - filling)
            speed = pace(levels[0, now - 1], filling, by_level, by_filling)
        for path in range(len(drives)):
            drive = drives[path, now]
            gap = 0.0 if starts[now] else levels[path, now - 1] - drive
            levels[path, now] = drive + gap * np.exp(-speed * rates[path])
    return levels
