"""Fitting the default model with the signs of some gains fixed, by backfitting."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import solve_triangular

from plantsense.jobs.sensor.delays import Delays, recency
from plantsense.jobs.sensor.gp.ensemble import GPEnsemble
from plantsense.jobs.sensor.gp.fitting import GPEnsembleFitter, accepted_data
from plantsense.jobs.sensor.gp.kernel import noisy_cholesky
from plantsense.jobs.sensor.gp.signed import SignedEnsemble, ramps
from plantsense.jobs.sensor.lab_rules import outlier_weights
from plantsense.jobs.sensor.lab_samples import LabSamples, SampleData

_KNOTS = np.array([-1.0, 0.0, 1.0])  # standard deviations
# The prior sizes of slopes, in standard deviations of the quality. A straight line is preferred.
_LINE_STD, _BEND_STD = 0.5, 0.02
_ROUNDS = 2


@dataclass
class SignedFitter:
    """With no sign to hold, it is the fitter of the `rest`."""

    rest: GPEnsembleFitter
    follows_analyser = True

    def delays(self, samples: LabSamples) -> Delays:
        return self.rest.delays(samples)

    def fit(
        self, samples: LabSamples, data: SampleData, typical: np.ndarray
    ) -> tuple[GPEnsemble | SignedEnsemble, np.ndarray]:
        signs = np.resize(samples.constraints.signs_of(samples.training.tags), typical.shape[1])
        if not signs.any():
            return self.rest.fit(samples, data, typical)
        columns, is_free = np.flatnonzero(signs), signs == 0
        sizes, tags = signs, len(samples.training.tags)
        if samples.are_few:  # Slopes of one sign would add up over the long delays by chance.
            sizes = signs * recency(self.rest.tap_delays, samples.period).repeat(tags)
        outlier_weight, ensemble = outlier_weights(data.median_residuals()), None
        for _ in range(_ROUNDS):
            accepted = accepted_data(data, outlier_weight)
            covariance, noise = _covariance(ensemble, accepted, is_free)
            slopes = _signed_slopes(accepted, sizes, noisy_cholesky(covariance, noise))
            residuals = data.values - ramps(data.delayed[:, columns], _KNOTS) @ slopes
            rest = data._replace(delayed=data.delayed * is_free, values=residuals)
            ensemble, outlier_weight = self.rest.fit(samples, rest, typical * is_free)
            ensemble = replace(ensemble, projection=ensemble.projection * is_free[:, None])
        assert ensemble is not None
        return SignedEnsemble(ensemble, columns, _KNOTS, slopes), outlier_weight


def _covariance(
    ensemble: GPEnsemble | None, data: SampleData, is_free: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Of all that the signed tags do not explain, and of the noise. At first, a linear guess."""
    if ensemble is None:
        free, variance = data.delayed * is_free, data.values.var()
        covariance = variance * (1 + free @ free.T / max(is_free.sum(), 1))
        return covariance, 0.05 * variance + data.input_variance
    gp = ensemble.gps[0]
    points = np.split(ensemble.encode(data.delayed), len(ensemble.gps), axis=1)[0]
    covariance = gp.kernel.between(points, points, np.abs(data.times[:, None] - data.times))
    variance = float(gp.warp.slope(np.array(gp.warp.location))) ** -2
    return variance * covariance, variance * gp.kernel.noise + data.input_variance


def _signed_slopes(data: SampleData, sizes: np.ndarray, factor: np.ndarray) -> np.ndarray:
    """Generalised least squares with bounds. `factor` is that of the residuals' covariance.

    `sizes` has each column's sign and relative prior size, and zero where the sign is free.
    """
    from scipy.optimize import nnls  # Slow to import, and a running sensor does without.

    signed = sizes != 0
    stds = data.values.std() * np.r_[_LINE_STD, np.full(2 * len(_KNOTS), _BEND_STD)]
    scales = np.outer(stds, sizes[signed]).ravel()
    terms = np.column_stack([ramps(data.delayed[:, signed], _KNOTS) * scales, data.values])
    whitened = solve_triangular(factor, terms - terms.mean(axis=0), trans=1)
    rows = np.vstack([whitened, np.eye(len(scales), len(scales) + 1)])
    return scales * nnls(rows[:, :-1], rows[:, -1], maxiter=30 * len(scales))[0]
