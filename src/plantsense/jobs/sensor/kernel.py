"""How alike two samples are, by their inputs and by the time between them."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import cholesky

from plantsense.methods.kernels import squared_distances
from plantsense.modelfile.codec import stored_form

# The parts of the kernel that fade with time, as positions in `drifts` and `lifetimes`.
FAST, SLOW, CURVE_DRIFT, LINE_DRIFT = range(4)
JITTER = 1 + 1e-10


@stored_form("sensor kernel", version=1)
@dataclass(frozen=True)
class Kernel:
    """A curve and a line in the inputs, each partly drifting, plus a fast and a slow bias.

    Strengths are variances of the warped quality; `lifetimes` are in lab intervals. With
    `smooth` 1 the fast bias has a slope that carries on; with 0 it is rough.
    """

    curve: float
    line: float
    noise: float
    drifts: np.ndarray
    lifetimes: np.ndarray
    smooth: float

    @staticmethod
    def likeness(a: np.ndarray, b: np.ndarray) -> np.ndarray:
        """Rational quadratic: as good here as a Matérn kernel, and it needs no exponential."""
        distances = squared_distances(a, b)
        distances += 1
        return np.reciprocal(distances, out=distances)

    def fading(self, apart: np.ndarray) -> list[np.ndarray]:
        """What is left of each drifting part between samples so many intervals apart."""
        pairs = zip(self.drifts, self.lifetimes, strict=True)
        return [strength * _decay(apart, life) for strength, life in pairs]

    def covariance(
        self,
        likeness: np.ndarray,
        products: np.ndarray,
        apart: np.ndarray,
        fading: list[np.ndarray],
    ) -> np.ndarray:
        covariance = (self.curve + fading[CURVE_DRIFT]) * likeness
        covariance += (self.line + fading[LINE_DRIFT]) * products
        covariance += fading[FAST] * (1 + apart * (self.smooth / self.lifetimes[FAST]))
        covariance += fading[SLOW] + 1
        return covariance

    def between(self, a: np.ndarray, b: np.ndarray, apart: np.ndarray) -> np.ndarray:
        return self.covariance(self.likeness(a, b), a @ b.T, apart, self.fading(apart))


def _decay(apart: np.ndarray, life: float) -> np.ndarray:
    # Stopped short of underflow, near which the processor slows down many times over.
    exponents = np.maximum(apart * (-1 / life), -60.0)
    return np.exp(exponents, out=exponents)


def cholesky_with(covariance: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """The upper factor of the covariance, which is overwritten, with noise on its diagonal."""
    # The extra sliver keeps rounding from making a huge, nearly singular matrix indefinite.
    covariance.flat[:: len(covariance) + 1] = covariance.diagonal() * JITTER + noise
    return cholesky(covariance.T, overwrite_a=True, check_finite=False)
