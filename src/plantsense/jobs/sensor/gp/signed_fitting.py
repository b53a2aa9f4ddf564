"""Fitting the default model with the signs of some gains fixed."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular

from plantsense.jobs.sensor.gp.ensemble import GPEnsemble
from plantsense.jobs.sensor.gp.fitting import GPEnsembleFitter, accepted_data
from plantsense.jobs.sensor.gp.kernel import noisy_cholesky
from plantsense.jobs.sensor.gp.signed import SignedEnsemble, ramps
from plantsense.jobs.sensor.gp.warp import OutputWarp
from plantsense.jobs.sensor.lab_samples import LabSamples, SampleData

_KNOTS = np.array([-1.0, 0.0, 1.0])  # standard deviations
# The prior sizes of slopes, in standard deviations of the quality. A straight line is preferred.
_LINE_STD, _BEND_STD = 0.5, 0.02


class SignedFit(NamedTuple):
    loss: float  # the negative log posterior
    warp: OutputWarp
    slopes: np.ndarray


@dataclass
class SignedFitter:
    """The `free` fit has all tags, and is the result if there is no sign to hold."""

    free: GPEnsembleFitter = field(default_factory=GPEnsembleFitter)
    rest: GPEnsembleFitter = field(default_factory=GPEnsembleFitter)

    def fit(
        self, samples: LabSamples, data: SampleData, typical: np.ndarray
    ) -> tuple[GPEnsemble | SignedEnsemble, np.ndarray]:
        signs = np.resize(samples.constraints.signs_of(samples.training.tags), typical.shape[1])
        free, outlier_weight = self.free.fit(samples, data, typical)
        if not signs.any():
            return free, outlier_weight
        columns, is_free = np.flatnonzero(signs), signs == 0
        sizes, tags = signs, len(samples.training.tags)
        if samples.are_few:  # Slopes of one sign would add up over the long delays by chance.
            sizes = signs * samples.tap_recency.repeat(tags)
        accepted, bent = accepted_data(data, outlier_weight), free.gps[0].warp
        # A GP can undo a needless warp, and a sum of ramps hardly can.
        warps = bent, replace(bent, skew=0.0).standardising(accepted.values)

        def fit_in_turn(factor: np.ndarray) -> tuple[SignedEnsemble, SampleData, np.ndarray]:
            fits = (_signed_fit(accepted, warp, sizes, factor) for warp in warps)
            _, warp, slopes = min(fits, key=lambda fit: fit.loss)
            rest = data._replace(
                delayed=data.delayed * is_free,
                values=warp.forward(data.values) - ramps(data.delayed[:, columns], _KNOTS) @ slopes,
                input_variance=data.input_variance * warp.slope(data.values) ** 2,
            )
            ensemble, weight = self.rest.fit(samples, rest, typical * is_free)
            ensemble = replace(ensemble, projection=ensemble.projection * is_free[:, None])
            return SignedEnsemble(ensemble, columns, _KNOTS, slopes, warp), rest, weight

        # Only a GP of the rest knows how much the ramps leave unexplained, so fit twice.
        first, rest, _ = fit_in_turn(_residual_factor(free, accepted, is_free))
        factor = _residual_factor(first.ensemble, accepted_data(rest, outlier_weight), is_free)
        inner = first.ensemble.gps[0].warp
        model, _, outlier_weight = fit_in_turn(factor / inner.slope(np.array(inner.location)))
        return model, outlier_weight


def _residual_factor(model: GPEnsemble, data: SampleData, is_free: np.ndarray) -> np.ndarray:
    """Of the covariance of all that the signed tags do not explain, as the first GP has it."""
    kernel = model.gps[0].kernel
    points = np.split(model.encode(data.delayed * is_free), len(model.gps), axis=1)[0]
    covariance = kernel.between(points, points, np.abs(data.times[:, None] - data.times))
    return noisy_cholesky(covariance, kernel.noise + data.input_variance / (data.values.var() or 1))


def _signed_fit(
    data: SampleData, warp: OutputWarp, sizes: np.ndarray, factor: np.ndarray
) -> SignedFit:
    """Generalised least squares with bounds. `factor` is that of the residuals' covariance.

    `sizes` has each column's sign and relative prior size, and zero where the sign is free.
    """
    from scipy.optimize import nnls  # Slow to import, and a running sensor does without.

    signed, warped = sizes != 0, warp.forward(data.values)
    stds = np.r_[_LINE_STD, np.full(2 * len(_KNOTS), _BEND_STD)]
    scales = np.outer(stds, sizes[signed]).ravel()
    terms = np.column_stack([ramps(data.delayed[:, signed], _KNOTS) * scales, warped])
    whitened = solve_triangular(factor, terms - terms.mean(axis=0), trans=1)
    rows = np.vstack([whitened, np.eye(len(scales), len(scales) + 1)])
    solution, norm = nnls(rows[:, :-1], rows[:, -1], maxiter=30 * len(scales))
    return SignedFit(norm**2 / 2 - np.log(warp.slope(data.values)).sum(), warp, scales * solution)
