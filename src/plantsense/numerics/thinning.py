"""Long traces cut down for storing and drawing, with their spikes kept."""

import numpy as np


def thin(values: np.ndarray, most: int = 4000) -> np.ndarray:
    """At most about `most` rows: both ends, and the lowest and highest of each stretch.

    A stretch with no number keeps one row, so that holes stay visible.
    """
    count = len(values)
    if count <= most:
        return np.arange(count)
    width = -(-2 * count // most)
    stretches = np.pad(np.asarray(values, float), (0, -count % width), mode="edge")
    stretches = stretches.reshape(-1, width)
    holes = np.isnan(stretches)
    lows = np.where(holes, np.inf, stretches).argmin(axis=1)
    highs = np.where(holes, -np.inf, stretches).argmax(axis=1)
    firsts = np.arange(0, count, width)
    return np.unique(np.r_[0, firsts + lows, firsts + highs, count - 1].clip(max=count - 1))
