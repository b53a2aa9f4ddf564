"""The mean of a posterior, by stochastic variational inference."""

from collections.abc import Callable

import numpy as np

_LEARNING_RATE = 0.3
_GRADIENT_MEMORY, _SQUARE_MEMORY = 0.6, 0.9  # Adam's two decay rates
_DAMPING = 0.3  # so that a parameter which hardly matters hardly moves


def variational_mean(
    gradient: Callable[[np.ndarray], np.ndarray],
    start: np.ndarray,
    widths: np.ndarray,
    prior_std: np.ndarray,
    steps: int,
) -> np.ndarray:
    """Minimise the mean of a loss over normal perturbations of at most these `widths`, by Adam.

    The loss includes a normal prior. A narrow minimum, as chance makes them, is smoothed away.
    """
    noise = np.random.default_rng(0).normal(0, widths, (steps, len(start)))
    noise[1::2] = -noise[:-1:2]  # In opposite pairs, their first-order effects cancel.
    x, mean, square, path = start, np.zeros(len(start)), np.zeros(len(start)), []
    for step, draw in enumerate(noise, 1):
        # Steep gradients mean a large curvature, and so a parameter that the data fixes well.
        shift = draw / np.sqrt(1 + widths * np.sqrt(square))
        # The mean gradient of the prior is known, so its noise is taken out.
        slope = gradient(x + shift) - shift / prior_std**2
        mean += (slope - mean) * (1 - _GRADIENT_MEMORY) / (1 - _GRADIENT_MEMORY**step)
        square += (slope**2 - square) * (1 - _SQUARE_MEMORY) / (1 - _SQUARE_MEMORY**step)
        size = np.sqrt(square + _DAMPING / prior_std**2)
        x = x - _LEARNING_RATE * prior_std.clip(max=1) * mean / size
        path.append(x)
    return np.mean(path[steps // 2 :], axis=0)
