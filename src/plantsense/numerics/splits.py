"""Dividing rows into folds for validation."""

import numpy as np


def consecutive_folds(rows: int, folds: int) -> np.ndarray:
    """The fold of each row. A fold is unbroken, since rows close in time are alike."""
    return np.arange(rows) * folds // max(rows, 1)
