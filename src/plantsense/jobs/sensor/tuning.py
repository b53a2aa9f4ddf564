"""Tuning one Gaussian process by its marginal likelihood, under a weak prior."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.linalg import lapack

from plantsense.jobs.sensor.kernel import (
    CURVE_DRIFT,
    FAST,
    LINE_DRIFT,
    SLOW,
    Kernel,
    cholesky_with,
)
from plantsense.jobs.sensor.lessons import Samples
from plantsense.jobs.sensor.views import Filtered, Weighted
from plantsense.jobs.sensor.warp import Warp

# Logarithms of: curve, line, noise; the four drifts; their lifetimes.
_KERNEL_PRIOR = np.log([0.5, 0.3, 0.05, 0.05, 0.05, 0.05, 0.015, 1.5, 30, 10, 20])
_KERNEL_LEEWAY = np.array([2, 2, 3, 3, 3, 3, 2, 1, 1.5, 1.5, 1.5])
# The knee and the logarithm of its width, in standard deviations of the quality, and the skew.
_WARP_PRIOR = np.array([0.0, 0.5, 0.0])
_WARP_LEEWAY = np.array([1.5, 0.7, 0.7])
_KERNEL, _WARP, _VIEW = slice(0, 11), slice(11, 14), slice(14, None)
_LEAST_NOISE = 1e-7
_RESULTS_PER_BLOCK = 400


@dataclass
class Tuner:
    """The parameters `x` of one process: its kernel, its warp and its view of the inputs."""

    view: Weighted | Filtered
    smooth: float
    warps: bool

    def __post_init__(self) -> None:
        self.prior = np.r_[_KERNEL_PRIOR, _WARP_PRIOR, self.view.prior]
        self.leeway = np.r_[_KERNEL_LEEWAY, _WARP_LEEWAY, self.view.leeway]
        self.x = self.prior

    def tune(self, samples: Samples, evaluations: int) -> None:
        """Go on from the present `x`. More evaluations than about 25 only fit the noise."""
        from scipy.optimize import minimize  # Slow to import, and a running sensor does without.

        bounds = np.column_stack([self.prior - 6 * self.leeway, self.prior + 4 * self.leeway])
        options = {"maxfun": evaluations, "maxiter": evaluations, "maxcor": 25}
        self.x = minimize(
            self.loss, self.x, (samples,), "L-BFGS-B", jac=True, bounds=bounds, options=options
        ).x

    def kernel(self, x: np.ndarray) -> Kernel:
        curve, line, noise, *rest = np.exp(x[_KERNEL]).tolist()
        drifts, lifetimes = np.reshape(rest, (2, 4))
        return Kernel(curve, line, noise + _LEAST_NOISE, drifts, lifetimes, self.smooth)

    def warp(self, x: np.ndarray, values: np.ndarray) -> Warp:
        knee, log_width, skew = x[_WARP].tolist()
        spread = float(values.std()) or 1.0
        knee = float(values.mean()) + spread * knee
        return Warp(knee, spread * float(np.exp(log_width)), skew).standardising(values)

    def points(self, x: np.ndarray, delayed: np.ndarray) -> np.ndarray:
        return self.view.project(x[_VIEW], delayed)

    def loss(self, x: np.ndarray, samples: Samples) -> tuple[float, np.ndarray]:
        """The negative log posterior and its gradient.

        Stretches of time count as independent, so that the cost is linear in the results.
        """
        kernel, values = self.kernel(x), samples.values
        warp = self.warp(x, values)
        warped, stretch = warp.forward(values), np.log(warp.slope(values)).sum()
        points = self.points(x, samples.delayed)
        noise = kernel.noise + samples.doubt / (values.var() or 1.0)
        loss = 0.5 * np.sum(((x - self.prior) / self.leeway) ** 2) - stretch
        gradient = (x - self.prior) / self.leeway**2
        by_warped, by_points = np.empty(len(values)), np.empty(points.shape)
        for rows in blocks(len(values)):
            part = _block_loss(kernel, points[rows], samples.times[rows], warped[rows], noise[rows])
            loss += part[0]
            gradient[_KERNEL] += part[1]
            by_points[rows], by_warped[rows] = part[2:]
        gradient[_VIEW] += self.view.gradient(x[_VIEW], samples.delayed, points, by_points)
        for place in range(_WARP.start, _WARP.stop) if self.warps else ():
            nudged = self.warp(x + 1e-6 * (np.arange(len(x)) == place), values)
            change = by_warped @ (nudged.forward(values) - warped)
            gradient[place] += (change - np.log(nudged.slope(values)).sum() + stretch) / 1e-6
        return loss, gradient

    def surprises(self, samples: Samples, trusted: np.ndarray) -> np.ndarray:
        """Each result's distance from what the other trusted ones say, in standard errors."""
        kernel, values = self.kernel(self.x), samples.values
        warped = self.warp(self.x, values[trusted]).forward(values)
        points = self.points(self.x, samples.delayed)
        muted = np.where(trusted, 0, 100 * (1 + warped**2))
        noise = kernel.noise + samples.doubt / (values[trusted].var() or 1.0) + muted
        surprises = np.empty(len(values))
        for rows in blocks(len(values)):
            apart = np.abs(samples.times[rows, None] - samples.times[rows])
            inverse, _ = _invert(kernel.between(points[rows], points[rows], apart), noise[rows])
            variances = np.maximum(1 / inverse.diagonal() - muted[rows], kernel.noise)
            surprises[rows] = inverse @ warped[rows] / inverse.diagonal() / np.sqrt(variances)
        return surprises


def blocks(count: int) -> list[slice]:
    edges = np.linspace(0, count, 1 + -(-count // _RESULTS_PER_BLOCK)).astype(int)
    return [slice(first, end) for first, end in pairwise(edges)]


def _invert(covariance: np.ndarray, noise: np.ndarray) -> tuple[np.ndarray, float]:
    """The inverse of the covariance with noise added, and half its log determinant."""
    factor = cholesky_with(covariance, noise)
    half_log_determinant = np.log(factor.diagonal()).sum()
    triangle = lapack.dpotri(factor, overwrite_c=True)[0]
    inverse = triangle + triangle.T
    inverse.flat[:: len(inverse) + 1] /= 2
    return inverse, half_log_determinant


def _block_loss(
    kernel: Kernel, points: np.ndarray, times: np.ndarray, warped: np.ndarray, noise: np.ndarray
) -> tuple[float, np.ndarray, np.ndarray, np.ndarray]:
    """The loss of one stretch, and its gradient by the kernel's logs, the points and the values."""
    apart = np.abs(times[:, None] - times)
    likeness, products = kernel.likeness(points, points), points @ points.T
    fading = kernel.fading(apart)
    inverse, loss = _invert(kernel.covariance(likeness, products, apart, fading), noise)
    weights = inverse @ warped
    by_cell = 0.5 * (inverse - np.outer(weights, weights))

    by_curve, by_line = by_cell * likeness, by_cell * products
    ages = apart / kernel.lifetimes[FAST]
    carriers = {FAST: by_cell, SLOW: by_cell, CURVE_DRIFT: by_curve, LINE_DRIFT: by_line}
    parts = [carriers[part] * fading[part] for part in range(4)]
    by_drift = np.array([part.sum() for part in parts])
    by_life = np.array([np.vdot(part, apart) for part in parts]) / kernel.lifetimes
    by_drift[FAST] += kernel.smooth * by_life[FAST]
    by_life[FAST] += kernel.smooth * (np.vdot(parts[FAST], ages**2) - by_life[FAST])
    by_noise = (kernel.noise - _LEAST_NOISE) * by_cell.trace()
    steady = kernel.curve * by_curve.sum(), kernel.line * by_line.sum(), by_noise

    pulls = 4 * (kernel.curve * by_curve + parts[CURVE_DRIFT]) * likeness
    mixing = pulls + 2 * by_cell * (kernel.line + fading[LINE_DRIFT])
    by_points = mixing @ points - pulls.sum(axis=1)[:, None] * points
    return loss + 0.5 * weights @ warped, np.r_[steady, by_drift, by_life], by_points, weights
