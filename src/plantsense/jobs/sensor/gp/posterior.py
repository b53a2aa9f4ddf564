"""One Gaussian process, given the stored lab results. Each adds a row to its Cholesky factor."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import blas

from plantsense.jobs.sensor.gp.kernel import (
    FAST,
    JITTER,
    LINEAR,
    NONLINEAR,
    SLOW,
    DriftKernel,
    noisy_cholesky,
)
from plantsense.jobs.sensor.gp.prediction import GPTerms
from plantsense.jobs.sensor.gp.warp import OutputWarp
from plantsense.jobs.sensor.lab_buffer import LabBuffer

_ROWS_AT_ONCE = 96  # of the covariance, so that they stay in the processor's cache


@dataclass(frozen=True)
class GaussianProcess:
    kernel: DriftKernel
    warp: OutputWarp
    usual_novelty: float  # one less the similarity of a typical sample to its nearest neighbour
    # A fit leaves the next two as they are here. Older model files have other values.
    prior_weight: float = 1.0  # in the ensemble
    # Of a squared error beyond the usual noise, the share that is taken for more noise. Student's
    # t distribution with 3 degrees of freedom gives about a quarter, and a normal one none.
    heavy_tail_share: float = 0.0
    shift_variance: float = 9.0  # the prior variance of a confirmed level shift


class GPPosterior:
    """`columns` are this GP's part of the encoded inputs; `interval` is its unit of time."""

    def __init__(
        self, gp: GaussianProcess, columns: slice, interval: float, lab: LabBuffer
    ) -> None:
        self._gp, self._columns, self._interval, self._lab = gp, columns, interval, lab
        self.points, self._warped, self._noise = self._observations(lab)
        covariance = np.zeros((len(lab), len(lab)))  # Only its lower triangle is read.
        for first in range(0, len(lab), _ROWS_AT_ONCE):
            end = first + _ROWS_AT_ONCE
            covariance[first:end, :end] = self._covariance(first, end)
        factor = noisy_cholesky(covariance, self._noise)
        # Packed column by column, so that a new result only appends.
        self._factor = factor.T[np.tri(len(lab), dtype=bool)]
        self._diagonal = factor.diagonal().copy()
        self._innovations = blas.dtpsv(len(lab), self._factor, self._warped, trans=1)
        self._weights = blas.dtpsv(len(lab), self._factor, self._innovations)

    def extend(self, lab: LabBuffer) -> None:
        known, self._lab = len(self._diagonal), lab
        old, new = (self.points, self._warped, self._noise), self._observations(lab[known:])
        self.points, self._warped, self._noise = map(np.concatenate, zip(old, new, strict=True))
        row = self._covariance(known, known + 1)[0]
        column = blas.dtpsv(known, self._factor, row[:-1], trans=1)
        std = np.sqrt(max(row[-1] * JITTER - column @ column, 0) + self._noise[-1])
        used = known * (known + 1) // 2
        if len(self._factor) <= used + known:
            self._factor = np.pad(self._factor, (0, 64 * known))
        self._factor[used : used + known + 1] = np.append(column, std)
        self._diagonal = np.append(self._diagonal, std)
        innovation = (self._warped[-1] - column @ self._innovations) / std
        self._innovations = np.append(self._innovations, innovation)
        self._weights = blas.dtpsv(len(lab), self._factor, self._innovations)

    def score(self, rows: np.ndarray) -> tuple[float, float]:
        """For results each predicted from those before it: the median predicted variance, on the
        warped scale, and the mean squared error, in the target's units."""
        variances = self._diagonal[rows] ** 2 - self._noise[rows] + self._gp.kernel.noise
        # Scaled down where inputs were imputed, since that error is not the GP's own.
        errors = self._innovations[rows] * np.sqrt(variances)
        errors /= self._gp.warp.slope(self._lab.values[rows])
        return float(np.median(variances)), float(np.mean(errors**2))

    def as_of(
        self, origin: int, weight: float, usual_variance: float
    ) -> tuple[np.ndarray, np.ndarray, GPTerms]:
        """The posterior mean at the sample time `origin`, in parts that afterwards only decay.

        The first two weigh the similarities and the inputs, in a steady and a drifting part.
        """
        kernel, lab, weights = self._gp.kernel, self._lab, self._weights
        gaps = np.abs(origin - lab.sampled) / self._interval
        drifts = kernel.drifts(gaps)
        nonlinear = np.array([kernel.nonlinear * weights, drifts[NONLINEAR] * weights])
        linear = np.array([kernel.linear * weights, drifts[LINEAR] * weights])
        segment = lab.segments[lab.sampled <= origin].max(initial=0)
        shifted = (lab.segments == segment) & (segment > 0)
        slope = drifts[FAST] * weights * (kernel.smoothness / kernel.time_constants[FAST])
        terms = GPTerms(
            weight=weight,
            constant_bias=weights @ (1 + self._gp.shift_variance * shifted),
            fast_bias=drifts[FAST] @ weights + slope @ gaps,
            fast_bias_slope=slope.sum(),
            slow_bias=drifts[SLOW] @ weights,
            fast_variance=kernel.drift_variances[FAST],
            slow_variance=kernel.drift_variances[SLOW],
            fast_time=kernel.time_constants[FAST],
            slow_time=kernel.time_constants[SLOW],
            nonlinear_time=kernel.time_constants[NONLINEAR],
            linear_time=kernel.time_constants[LINEAR],
            smoothness=kernel.smoothness,
            usual_variance=usual_variance,
            usual_novelty=self._gp.usual_novelty,
            **vars(self._gp.warp),
        )
        return nonlinear, (linear @ self.points).T, terms

    def _observations(self, lab: LabBuffer) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each result's point, its warped value, and the variance of its noise."""
        warp = self._gp.warp
        warped = warp.forward(lab.values)
        odds = lab.outlier_weight / (1 + 1e-6 - lab.outlier_weight)
        usual, squares = self._gp.kernel.noise, (warped - warp.forward(lab.expected)) ** 2
        noise = usual + odds * squares + self._gp.heavy_tail_share * np.maximum(squares - usual, 0)
        noise += lab.input_variance * warp.slope(lab.expected) ** 2
        return np.ascontiguousarray(lab.encoded[:, self._columns]), warped, noise

    def _covariance(self, first: int, end: int) -> np.ndarray:
        """Of the results from `first` to `end` with all before `end`."""
        sampled, segments = self._lab.sampled[:end], self._lab.segments[:end]
        gaps = np.abs(sampled[first:, None] - sampled) / self._interval
        covariance = self._gp.kernel.between(self.points[first:end], self.points[:end], gaps)
        if segments.any():
            covariance += self._gp.shift_variance * (
                (segments[first:, None] == segments) & (segments > 0)
            )
        return covariance
