"""Tuning one Gaussian process by its marginal likelihood, under a weak prior.

`by_x` is the gradient of the loss with respect to `x`.
"""

from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from plantsense.jobs.sensor.gp.kernel import (
    FAST,
    LINEAR,
    NONLINEAR,
    SLOW,
    DriftKernel,
    inverse_with_noise,
    similarity,
)
from plantsense.jobs.sensor.gp.projections import FilterBank, RelevanceWeights
from plantsense.jobs.sensor.gp.variational import variational_mean
from plantsense.jobs.sensor.gp.warp import OutputWarp
from plantsense.jobs.sensor.lab_samples import SampleData


class KernelPrior(NamedTuple):
    """Of the logarithms of: nonlinear, linear, noise; four drift variances; their times."""

    mean: np.ndarray
    std: np.ndarray


FLEXIBLE = KernelPrior(
    np.log([0.5, 0.3, 0.05, 0.05, 0.05, 0.05, 0.015, 1.5, 30, 10, 20]),
    np.array([2, 2, 3, 3, 3, 3, 2, 1, 1.5, 1.5, 1.5]),
)
# Few results can be fitted too well by chance, so these do not easily believe in little noise.
NOISY = KernelPrior(
    np.log([1, 0.5, 0.15, 0.05, 0.05, 0.06, 0.025, 1.2, 45, 15, 20]),
    np.array([1, 1.3, 0.8, 3, 3, 3, 2, 1, 1.5, 1.5, 1.5]),
)
MOSTLY_LINEAR = KernelPrior(np.r_[np.log([0.2, 2]), NOISY.mean[2:]], NOISY.std)
# The location and the log of the width, in standard deviations of the target, and the skew.
_WARP_PRIOR = np.array([0.0, 0.5, 0.0])
_WARP_PRIOR_STD = np.array([1.5, 0.7, 0.7])
_KERNEL, _WARP, _PROJECTION = slice(0, 11), slice(11, 14), slice(14, None)
_LEAST_NOISE = 1e-7
_RESULTS_PER_BLOCK = 400


@dataclass
class GPTuner:
    """The parameters `x` of one process: its kernel, its warp and its projection of the inputs."""

    projection: RelevanceWeights | FilterBank
    smoothness: float
    warps: bool
    kernel_prior: KernelPrior = FLEXIBLE
    # The uncertainty of the projection that the tuning allows for, as a share of the prior's.
    uncertainty: float = 0.0
    likelihood_power: float = 1.0  # below one, the prior counts for more (a tempered posterior)

    def __post_init__(self) -> None:
        self.prior = np.r_[self.kernel_prior.mean, _WARP_PRIOR, self.projection.prior]
        self.prior_std = np.r_[self.kernel_prior.std, _WARP_PRIOR_STD, self.projection.prior_std]
        self.x = self.prior

    def tune(self, data: SampleData, evaluations: int) -> None:
        """Go on from the present `x`. A search for the mode fits noise after about 25 steps."""
        if self.uncertainty:
            widths = np.zeros(len(self.x))
            widths[_PROJECTION] = self.uncertainty * self.projection.prior_std
            self.x = variational_mean(
                lambda x: self.loss(x, data)[1], self.x, widths, self.prior_std, evaluations
            )
            return
        from scipy.optimize import minimize  # Slow to import, and a running sensor does without.

        bounds = np.column_stack([self.prior - 6 * self.prior_std, self.prior + 4 * self.prior_std])
        options = {"maxfun": evaluations, "maxiter": evaluations, "maxcor": 25}
        self.x = minimize(
            self.loss, self.x, (data,), "L-BFGS-B", jac=True, bounds=bounds, options=options
        ).x

    def kernel(self, x: np.ndarray) -> DriftKernel:
        nonlinear, linear, noise, *rest = np.exp(x[_KERNEL]).tolist()
        drifts, times = np.reshape(rest, (2, 4))
        return DriftKernel(nonlinear, linear, noise + _LEAST_NOISE, drifts, times, self.smoothness)

    def warp(self, x: np.ndarray, values: np.ndarray) -> OutputWarp:
        location, log_width, skew = x[_WARP].tolist()
        std = float(values.std()) or 1.0
        location = float(values.mean()) + std * location
        return OutputWarp(location, std * float(np.exp(log_width)), skew).standardising(values)

    def points(self, x: np.ndarray, delayed: np.ndarray) -> np.ndarray:
        return self.projection.project(x[_PROJECTION], delayed)

    def loss(self, x: np.ndarray, data: SampleData) -> tuple[float, np.ndarray]:
        """The negative log posterior and its gradient.

        Blocks of time count as independent, so that the cost is linear in the results.
        """
        kernel, values = self.kernel(x), data.values
        warp = self.warp(x, values)
        warped, log_jacobian = warp.forward(values), np.log(warp.slope(values)).sum()
        points = self.points(x, data.delayed)
        noise = kernel.noise + data.input_variance / (values.var() or 1.0)
        loss, gradient = -log_jacobian, np.zeros(len(x))
        by_warped, by_points = np.empty(len(values)), np.empty(points.shape)
        for rows in _blocks(len(values)):
            block = points[rows], data.times[rows], warped[rows], noise[rows]
            block_loss, by_kernel, by_points[rows], by_warped[rows] = _block_loss(kernel, *block)
            loss += block_loss
            gradient[_KERNEL] += by_kernel
        by_projection = self.projection.gradient(x[_PROJECTION], data.delayed, points, by_points)
        gradient[_PROJECTION] += by_projection
        for place in range(_WARP.start, _WARP.stop) if self.warps else ():
            stepped = self.warp(x + 1e-6 * (np.arange(len(x)) == place), values)
            change = by_warped @ (stepped.forward(values) - warped)
            gradient[place] += (change - np.log(stepped.slope(values)).sum() + log_jacobian) / 1e-6
        power, distances = self.likelihood_power, (x - self.prior) / self.prior_std
        return (
            power * loss + distances @ distances / 2,
            power * gradient + distances / self.prior_std,
        )

    def residuals(self, data: SampleData, accepted: np.ndarray) -> np.ndarray:
        """Standardised leave-one-out residuals, given the accepted results."""
        kernel, values = self.kernel(self.x), data.values
        warped = self.warp(self.x, values[accepted]).forward(values)
        points = self.points(self.x, data.delayed)
        extra_noise = np.where(accepted, 0, 100 * (1 + warped**2))
        noise = kernel.noise + data.input_variance / (values[accepted].var() or 1.0) + extra_noise
        residuals = np.empty(len(values))
        for rows in _blocks(len(values)):
            gaps = np.abs(data.times[rows, None] - data.times[rows])
            inverse, _ = inverse_with_noise(
                kernel.between(points[rows], points[rows], gaps), noise[rows]
            )
            variances = np.maximum(1 / inverse.diagonal() - extra_noise[rows], kernel.noise)
            residuals[rows] = inverse @ warped[rows] / inverse.diagonal() / np.sqrt(variances)
        return residuals


def _blocks(count: int) -> list[slice]:
    edges = np.linspace(0, count, 1 + -(-count // _RESULTS_PER_BLOCK)).astype(int)
    return [slice(first, end) for first, end in pairwise(edges)]


def _block_loss(
    kernel: DriftKernel, points: np.ndarray, times: np.ndarray, y: np.ndarray, noise: np.ndarray
) -> tuple[float, np.ndarray, np.ndarray, np.ndarray]:
    """The loss of one block, and its gradient by the kernel's logs, the points and `y`."""
    gaps = np.abs(times[:, None] - times)
    similarities, products = similarity(points, points), points @ points.T
    drifts = kernel.drifts(gaps)
    inverse, loss = inverse_with_noise(
        kernel.covariance(similarities, products, gaps, drifts), noise
    )
    weights = inverse @ y
    by_cell = 0.5 * (inverse - np.outer(weights, weights))

    by_nonlinear, by_linear = by_cell * similarities, by_cell * products
    ages = gaps / kernel.time_constants[FAST]
    factors = {FAST: by_cell, SLOW: by_cell, NONLINEAR: by_nonlinear, LINEAR: by_linear}
    parts = [factors[part] * drifts[part] for part in range(4)]
    by_drift = np.array([part.sum() for part in parts])
    by_time = np.array([np.vdot(part, gaps) for part in parts]) / kernel.time_constants
    by_drift[FAST] += kernel.smoothness * by_time[FAST]
    by_time[FAST] += kernel.smoothness * (np.vdot(parts[FAST], ages**2) - by_time[FAST])
    by_noise = (kernel.noise - _LEAST_NOISE) * by_cell.trace()
    steady = kernel.nonlinear * by_nonlinear.sum(), kernel.linear * by_linear.sum(), by_noise

    by_distance = 4 * (kernel.nonlinear * by_nonlinear + parts[NONLINEAR]) * similarities
    mixing = by_distance + 2 * by_cell * (kernel.linear + drifts[LINEAR])
    by_points = mixing @ points - by_distance.sum(axis=1)[:, None] * points
    return loss + 0.5 * weights @ y, np.r_[steady, by_drift, by_time], by_points, weights
