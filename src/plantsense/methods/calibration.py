"""Temperature scaling: class scores as probabilities that match the validation rows."""

import numpy as np
from scipy.special import softmax


def best_temperature(scores: np.ndarray, codes: np.ndarray, unit: float = 1.0) -> float:
    """The divisor of held-out scores, within a factor 1,000 of `unit`, with least Brier loss.

    The targets are smoothed by the weight of one row, so a few easy rows do not give certainty.
    """
    if len(codes) == 0:
        return unit
    targets = np.full(scores.shape, 1 / scores.shape[1])
    targets[np.arange(len(codes)), codes] += len(codes)
    targets /= len(codes) + 1

    def loss(temperature: float) -> float:
        return float(np.square(softmax(scores / temperature, axis=1) - targets).sum())

    coarse = min(unit * np.logspace(2.5, -2.5, 11), key=loss)
    return float(min(coarse * np.logspace(0.4, -0.4, 9), key=loss))
