"""A sparse linear regression with a drifting bias, quick enough to tune as lab results come."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.linalg import blas
from scipy.special import softmax

from plantsense.jobs.sensor.gp.kernel import decay, inverse_with_noise, noisy_cholesky
from plantsense.jobs.sensor.screening import change_correlations


class Observations(NamedTuple):
    """Results in order of time, which counts lab intervals."""

    signals: np.ndarray
    times: np.ndarray
    values: np.ndarray
    extra_noise: np.ndarray  # a variance, for outliers and imputed inputs


class Variances(NamedTuple):
    """Of the prior, in the units of the values."""

    slopes: np.ndarray
    bias: float
    noise: float


class RegressionFit(NamedTuple):
    intercept: float
    slopes: np.ndarray
    biases: np.ndarray  # at each result
    errors: np.ndarray  # of each result, when predicted from those before it


@dataclass(frozen=True)
class SparseRegression:
    """Each slope has a prior variance of its own (automatic relevance determination).

    Variances are shares of that of the results. Times count lab intervals.
    """

    signs: np.ndarray  # of the slopes: 1, -1, or zero where it is free
    level_variance: float = 4.0
    slopes_variance: float = 1.0  # of all the slopes together
    bias_variance: float = 0.1
    noise_variance: float = 0.2
    noise_prior_results: float = 4.0  # The other variances have the weight of one result.
    bias_time: float = 5.0
    forgetting_time: float = 100.0  # for the noise of an old result to grow by the factor e
    most_forgetting: float = 3.0  # in such factors
    correlation_power: float = 6.0  # how much a tag's prior grows with `change_correlations`
    iterations: int = 5

    def tune(self, data: Observations) -> Variances:
        """The variances with the highest marginal posterior, by MacKay's fixed-point updates."""
        x, y, (drift, ageing) = data.signals, data.values - data.values.mean(), self._by_time(data)
        scale, count = y.var() or 1.0, self.noise_prior_results
        shares = softmax(self.correlation_power * change_correlations(x, y))
        start = scale * np.array([self.slopes_variance, self.bias_variance, self.noise_variance])
        total, bias, noise = start
        slopes = total * shares
        for _ in range(self.iterations):
            covariance = (x * slopes) @ x.T + bias * drift + self.level_variance * scale
            inverse, _ = inverse_with_noise(covariance, noise * ageing + data.extra_noise)
            weights = inverse @ y
            # Each variance becomes a sum of squares over its effective number of parameters.
            squares = (slopes * (weights @ x)) ** 2
            effective = slopes * np.einsum("ij,ij->j", x, inverse @ x)
            total = (total * np.sum(squares / slopes) + start[0]) / (effective.sum() + 1)
            slopes = (squares + total * shares) / (effective + 1)
            square, effective = bias**2 * weights @ drift @ weights, bias * np.vdot(inverse, drift)
            bias = (square + start[1]) / (effective + 1)
            square, effective = noise**2 * ageing @ weights**2, noise * ageing @ inverse.diagonal()
            noise = (square + count * start[2]) / (effective + count)
        return Variances(slopes, bias, noise)

    def fit(self, data: Observations, prior: Variances) -> RegressionFit:
        """The posterior mean, without the signals whose slope would have the wrong sign."""
        x, mean, (drift, ageing) = data.signals, data.values.mean(), self._by_time(data)
        level = self.level_variance * data.values.var()
        covariance = (x * prior.slopes) @ x.T + prior.bias * drift + level
        factor = noisy_cholesky(covariance, prior.noise * ageing + data.extra_noise)
        innovations = blas.dtrsv(factor, data.values - mean, trans=1)
        weights = blas.dtrsv(factor, innovations)
        slopes = prior.slopes * (weights @ x)
        if (is_wrong := slopes * self.signs < 0).any():
            return self.fit(data, prior._replace(slopes=prior.slopes * ~is_wrong))
        # Scaled down where there is extra noise, since that error is not the regression's own.
        errors = innovations * np.sqrt(np.abs(factor.diagonal() ** 2 - data.extra_noise))
        return RegressionFit(
            mean + level * weights.sum(), slopes, prior.bias * drift @ weights, errors
        )

    def _by_time(self, data: Observations) -> tuple[np.ndarray, np.ndarray]:
        """The correlation of the bias between results, and the factor on the noise of each."""
        gaps = np.abs(data.times[:, None] - data.times)
        ageing = np.exp(np.minimum(gaps[-1] / self.forgetting_time, self.most_forgetting))
        return decay(gaps, self.bias_time), ageing
