"""The covariance of two samples, from their inputs and from the time between them."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import cholesky, lapack

from plantsense.methods.kernels import squared_distances

# The drifting parts of the kernel, as positions in `drift_variances` and `time_constants`.
FAST, SLOW, NONLINEAR, LINEAR = range(4)
JITTER = 1 + 1e-10


@dataclass(frozen=True)
class DriftKernel:
    """A nonlinear and a linear term in the inputs, each partly drifting, and two drifting biases.

    Sizes are variances of the warped target; `time_constants` are in lab intervals. With
    `smoothness` 1 the fast bias has a slope (Matérn 3/2); with 0 it has none (Matérn 1/2).
    """

    nonlinear: float
    linear: float
    noise: float
    drift_variances: np.ndarray
    time_constants: np.ndarray
    smoothness: float

    def drifts(self, gaps: np.ndarray) -> list[np.ndarray]:
        """The covariance of each drifting part between samples so many lab intervals apart."""
        pairs = zip(self.drift_variances, self.time_constants, strict=True)
        return [variance * decay(gaps, time_constant) for variance, time_constant in pairs]

    def covariance(
        self,
        similarities: np.ndarray,
        products: np.ndarray,
        gaps: np.ndarray,
        drifts: list[np.ndarray],
    ) -> np.ndarray:
        covariance = (self.nonlinear + drifts[NONLINEAR]) * similarities
        covariance += (self.linear + drifts[LINEAR]) * products
        covariance += drifts[FAST] * (1 + gaps * (self.smoothness / self.time_constants[FAST]))
        covariance += drifts[SLOW] + 1
        return covariance

    def between(self, a: np.ndarray, b: np.ndarray, gaps: np.ndarray) -> np.ndarray:
        return self.covariance(similarity(a, b), a @ b.T, gaps, self.drifts(gaps))


def similarity(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Rational quadratic: as good here as a Matérn kernel, and it needs no exponential."""
    distances = squared_distances(a, b)
    distances += 1
    return np.reciprocal(distances, out=distances)


def decay(gaps: np.ndarray, time_constant: float) -> np.ndarray:
    # Stopped short of underflow, near which the processor slows down many times over.
    exponents = np.maximum(gaps * (-1 / time_constant), -60.0)
    return np.exp(exponents, out=exponents)


def noisy_cholesky(covariance: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """The upper factor of the covariance, which is overwritten, with noise on its diagonal."""
    # The jitter keeps rounding from making a huge, nearly singular matrix indefinite.
    covariance.flat[:: len(covariance) + 1] = covariance.diagonal() * JITTER + noise
    return cholesky(covariance.T, overwrite_a=True, check_finite=False)


def inverse_with_noise(covariance: np.ndarray, noise: np.ndarray) -> tuple[np.ndarray, float]:
    """The inverse of the covariance with noise added, and half its log determinant."""
    factor = noisy_cholesky(covariance, noise)
    half_log_determinant = np.log(factor.diagonal()).sum()
    triangle = lapack.dpotri(factor, overwrite_c=True)[0]
    inverse = triangle + triangle.T
    inverse.flat[:: len(inverse) + 1] /= 2
    return inverse, half_log_determinant
