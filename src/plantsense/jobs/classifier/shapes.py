"""A check for stored arrays that few rows use. The one row that is run on loading misses them."""

import numpy as np


def require_array(array: np.ndarray, *shape: int, kind: type = float) -> None:
    if array.shape != shape or array.dtype != kind:
        raise ValueError("an array does not fit the rest of the model")
