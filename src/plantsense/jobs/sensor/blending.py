"""The members' estimates of each row, aged, unwarped and averaged.

Compiled because as array operations these forty small steps cost more than all else in a `step`.
"""

import math

import numpy as np

from plantsense.jobs.sensor.kernel import CURVE_DRIFT, FAST, LINE_DRIFT, SLOW
from plantsense.jobs.sensor.posterior import Member
from plantsense.numerics.compiled import compiled, vectorised

_MOST_DUE_TO_DRIFT = 0.8
_MOST_NOVELTY = 30.0


def traits(member: Member, usual_variance: float, say: float) -> list[float]:
    """A row of the table that `blend` takes."""
    kernel, warp = member.kernel, member.warp
    shape = warp.knee, warp.width, warp.skew, warp.centre, warp.scale
    usual = usual_variance, member.usual_novelty, say
    return [*kernel.lifetimes, *kernel.drifts[[FAST, SLOW]], kernel.smooth, *shape, *usual]


@vectorised
def weigh(distances: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Two weighted sums of `Kernel.likeness`, and its largest, in one pass over the distances.

    `distances` is members × rows × samples, and `weights` is members × 2 × samples.
    """
    members, rows, samples = distances.shape
    if weights.shape != (members, 2, samples):
        raise ValueError("weights do not match the samples")
    sums = np.empty((members, rows, 3))
    for m in range(members):
        for row in range(rows):
            steady, drifting, largest = 0.0, 0.0, np.int64(0)
            for sample in range(samples):
                likeness = 1 / (1 + distances[m, row, sample])
                steady += likeness * weights[m, 0, sample]
                drifting += likeness * weights[m, 1, sample]
                # Positive floats are ordered as their bits are, whose maximum is vectorised.
                largest = max(largest, np.float64(likeness).view(np.int64))
            nearest = np.int64(largest).view(np.float64)
            sums[m, row, 0], sums[m, row, 1], sums[m, row, 2] = steady, drifting, nearest
    return sums


@compiled
def blend(
    ages: np.ndarray,
    curves: np.ndarray,
    lines: np.ndarray,
    biases: np.ndarray,
    members: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """The estimate and its variance, `ages` lab intervals after the last sample.

    An exact variance costs the square of the results remembered, for every row. This one is the
    member's usual variance, raised for inputs unlike any sample's and for a stale bias.
    """
    estimates, variances = np.zeros(len(ages)), np.zeros(len(ages))
    for m in range(len(members)):
        lives = members[m, :4]
        fast, slow, smooth, knee, width, skew, centre, scale, usual, novel, say = members[m, 4:]
        cosh, sinh = math.cosh(skew), math.sinh(skew)
        fast_left = math.exp(-1 / lives[FAST]) * (1 + smooth / lives[FAST])
        drift_in_one = fast * (1 - fast_left**2) + slow * (1 - math.exp(-2 / lives[SLOW]))
        due_to_drift = min(drift_in_one, _MOST_DUE_TO_DRIFT * usual)
        for row in range(len(ages)):
            age = ages[row]
            fast_left, slow_left = math.exp(-age / lives[FAST]), math.exp(-age / lives[SLOW])
            mean = biases[m, 0] + (biases[m, 1] + biases[m, 2] * age) * fast_left
            mean += biases[m, 3] * slow_left
            mean += curves[m, row, 0] + curves[m, row, 1] * math.exp(-age / lives[CURVE_DRIFT])
            mean += lines[m, row, 0] + lines[m, row, 1] * math.exp(-age / lives[LINE_DRIFT])

            fast_left *= 1 + smooth * age / lives[FAST]
            drift = fast * (1 - fast_left**2) + slow * (1 - slow_left**2)
            novelty = min((1 - curves[m, row, 2]) / novel, _MOST_NOVELTY)
            variance = min((usual - due_to_drift) * (1 + novelty) / 2, usual + 1)
            variance += due_to_drift * drift / drift_in_one

            # Three-point Gauss-Hermite quadrature through the inverse of the warp.
            first = second = 0.0
            for node in (-1, 0, 1):
                bent = (mean + node * math.sqrt(3 * variance)) * scale + centre
                value = width * (bent * cosh + math.sqrt(1 + bent * bent) * sinh)
                weight = 1 / 6 if node else 2 / 3
                first, second = first + weight * value, second + weight * value * value
            estimates[row] += say * (knee + first)
            variances[row] += say * (second - first * first)
    return estimates, variances
