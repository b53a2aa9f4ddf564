"""Linear relations between columns, as a Gaussian's precision matrix."""

import numpy as np


def ridge_precision(covariance: np.ndarray, ridge: float | np.ndarray) -> np.ndarray:
    """The inverse of the covariance, with `ridge` (one, or one per column) on its diagonal."""
    return np.linalg.inv(covariance + ridge * np.eye(len(covariance)))
