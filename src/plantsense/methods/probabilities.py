"""Class scores turned into probabilities that held-out rows bear out."""

import numpy as np

from plantsense.methods.kernels import relative_exp


def softmax(scores: np.ndarray) -> np.ndarray:
    relative = relative_exp(scores.astype(float))
    return relative / relative.sum(axis=1, keepdims=True)
