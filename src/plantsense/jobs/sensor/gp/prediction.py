"""The ensemble's estimate for each row.

Compiled, because as array operations these many small steps cost more than all else in a `step`.
"""

import math
from typing import NamedTuple

import numpy as np

from plantsense.numerics.compiled import compiled, vectorised

STEADY, DRIFTING = range(2)  # the two parts of a kernel term


class GPTerms(NamedTuple):
    """What `predict_rows` needs of one GP, as of a sample time. Times count lab intervals."""

    weight: float  # in the ensemble
    constant_bias: float
    fast_bias: float
    fast_bias_slope: float
    slow_bias: float
    fast_variance: float
    slow_variance: float
    fast_time: float
    slow_time: float
    nonlinear_time: float
    linear_time: float
    smoothness: float
    usual_variance: float
    usual_novelty: float
    location: float  # this and the rest are the `OutputWarp`
    width: float
    skew: float
    centre: float
    scale: float


GP_RECORD = np.dtype([(name, float) for name in GPTerms._fields])


@vectorised
def kernel_sums(distances: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The steady and the drifting weighted sum of `similarity`, in one pass over the distances.

    `distances` is GPs × rows × samples, and `weights` is GPs × 2 × samples.
    """
    gps, rows, samples = distances.shape
    if weights.shape != (gps, 2, samples):
        raise ValueError("weights do not match the samples")
    sums = np.empty((gps, rows, 2))
    for gp in range(gps):
        for row in range(rows):
            steady = drifting = 0.0
            for sample in range(samples):
                similarity = 1 / (1 + distances[gp, row, sample])
                steady += similarity * weights[gp, STEADY, sample]
                drifting += similarity * weights[gp, DRIFTING, sample]
            sums[gp, row, STEADY], sums[gp, row, DRIFTING] = steady, drifting
    return sums


@compiled
def predict_rows(
    gps: np.ndarray,
    ages: np.ndarray,
    nonlinear: np.ndarray,
    linear: np.ndarray,
    nearest: np.ndarray,
    max_drift_share: float,
    max_novelty: float,
    by_median: bool,
) -> tuple[np.ndarray, np.ndarray]:
    """The estimate and its variance, `ages` lab intervals after the last sample.

    `gps` are `GP_RECORD`s, and `nearest` are squared distances to the nearest sample.
    An exact variance costs the square of the stored results, for every row. This one is the
    GP's usual variance, raised for inputs far from every sample and for an old bias.
    """
    estimates, variances = np.zeros(len(ages)), np.zeros(len(ages))
    for k, gp in enumerate(gps):
        cosh, sinh = math.cosh(gp.skew), math.sinh(gp.skew)
        fast = math.exp(-1 / gp.fast_time) * (1 + gp.smoothness / gp.fast_time)
        usual_drift = gp.fast_variance * (1 - fast**2)
        usual_drift += gp.slow_variance * (1 - math.exp(-2 / gp.slow_time))
        due_to_drift = min(usual_drift, max_drift_share * gp.usual_variance)
        for row, age in enumerate(ages):
            fast, slow = math.exp(-age / gp.fast_time), math.exp(-age / gp.slow_time)
            mean = gp.constant_bias + (gp.fast_bias + gp.fast_bias_slope * age) * fast
            mean += gp.slow_bias * slow + nonlinear[k, row, STEADY] + linear[k, row, STEADY]
            mean += nonlinear[k, row, DRIFTING] * math.exp(-age / gp.nonlinear_time)
            mean += linear[k, row, DRIFTING] * math.exp(-age / gp.linear_time)

            fast *= 1 + gp.smoothness * age / gp.fast_time
            drift = gp.fast_variance * (1 - fast**2) + gp.slow_variance * (1 - slow**2)
            novelty = min((1 - 1 / (1 + nearest[k, row])) / gp.usual_novelty, max_novelty)
            variance = (gp.usual_variance - due_to_drift) * (1 + novelty) / 2
            variance = min(variance, gp.usual_variance + 1) + due_to_drift * drift / usual_drift

            # Three-point Gauss-Hermite quadrature through the inverse of the warp.
            first = second = median = 0.0
            for node in (-1, 0, 1):
                warped = (mean + node * math.sqrt(3 * variance)) * gp.scale + gp.centre
                value = gp.width * (warped * cosh + math.sqrt(1 + warped * warped) * sinh)
                if node == 0:
                    median = value
                weight = 1 / 6 if node else 2 / 3
                first, second = first + weight * value, second + weight * value * value
            estimates[row] += gp.weight * (gp.location + (median if by_median else first))
            variances[row] += gp.weight * (second - first * first)
    return estimates, variances
