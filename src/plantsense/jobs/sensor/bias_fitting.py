"""Fitting a fixed model with a bias update: PLS, or any regressor of `methods`."""

from collections.abc import Callable

import numpy as np

from plantsense import methods
from plantsense.jobs.sensor.bias_update import BiasUpdate, LinearPredictor, biases
from plantsense.jobs.sensor.delays import LaggedTags
from plantsense.jobs.sensor.lab_rules import is_rejected, outlier_weights
from plantsense.jobs.sensor.lab_samples import LabSamples, SampleData
from plantsense.jobs.sensor.screening import best_lags
from plantsense.jobs.stored_estimator import StoredEstimator
from plantsense.numerics.splits import consecutive_folds

# From inputs, results and the sign that each input's slope must have, or zero.
Regression = Callable[[np.ndarray, np.ndarray, np.ndarray], LinearPredictor | StoredEstimator]
_GAINS = (0.05, 0.1, 0.2, 0.3, 0.5, 0.7, 1.0)
_MOST_COMPONENTS = 12
_FOLDS = 5


class BiasFitter:
    follows_analyser = True

    def __init__(self, regression: Regression) -> None:
        self._regression = regression
        self._signs = np.empty(0)

    def delays(self, samples: LabSamples) -> LaggedTags:
        lags = best_lags(samples)
        self._signs = samples.constraints.signs_of(samples.training.tags)[lags.tags]
        return lags

    def fit(
        self, samples: LabSamples, data: SampleData, typical: np.ndarray
    ) -> tuple[BiasUpdate, np.ndarray]:
        weight = outlier_weights(data.median_residuals())
        accepted = data.take(~is_rejected(weight))
        linear = fit_pls(accepted.delayed, accepted.values)
        # A result is wrong only if it fits neither its neighbours nor the inputs.
        weight = np.minimum(weight, outlier_weights(data.values - linear.predict(data.delayed)))
        x, y = data.delayed[~is_rejected(weight)], data.values[~is_rejected(weight)]

        # The gain is the one that best corrects a model on results later than its own.
        cut = 2 * len(y) // 3
        early, model = (self._regression(x[:end], y[:end], self._signs) for end in (cut, len(y)))
        errors = y[cut:] - BiasUpdate(early, 0, 0).encode(x[cut:])[:, 0]
        gains = _GAINS if samples.period else (0.0,)
        corrected = [errors - biases(errors, np.full(len(errors), gain))[:-1] for gain in gains]
        variances = np.mean(np.square(corrected), axis=1)
        variance = max(float(variances.min()), 1e-12 * float(y.var()))
        return BiasUpdate(model, gains[variances.argmin()], variance), weight


def published(name: str) -> Regression:
    return lambda x, y, signs: StoredEstimator.of(getattr(methods, name)().fit(x, y))


def fit_signed_pls(x: np.ndarray, y: np.ndarray, signs: np.ndarray) -> LinearPredictor:
    """While some slope has the wrong sign, the worst such term is taken out."""
    used = np.ones(len(signs))
    while (wrong := (fit := fit_pls(x * used, y)).slopes * signs).min() < 0:
        used[wrong.argmin()] = 0
    return fit


def fit_pls(x: np.ndarray, y: np.ndarray) -> LinearPredictor:
    """Partial least squares, with as many components as do best on held-out blocks of time."""
    folds = consecutive_folds(len(y), _FOLDS)
    errors = np.zeros(_MOST_COMPONENTS)
    for fold in range(_FOLDS):
        intercepts, slopes = pls_path(x[folds != fold], y[folds != fold])
        errors += np.sum((x[folds == fold] @ slopes + intercepts - y[folds == fold, None]) ** 2, 0)
    intercepts, slopes = pls_path(x, y)
    best = errors.argmin()
    return LinearPredictor(float(intercepts[best]), slopes[:, best].copy())


def pls_path(x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Intercepts and slopes for 1, 2, ... components, all from one pass.

    For one target, PLS is conjugate gradients on the normal equations, stopped early.
    Every fit tests PLS, and importing scikit-learn's would add 0.6 s to a command of 2.2 s.
    """
    centred = x - x.mean(axis=0)
    gram, residual = centred.T @ centred, centred.T @ (y - y.mean())
    direction, floor = residual, 1e-20 * (residual @ residual)
    slopes = np.zeros((x.shape[1], _MOST_COMPONENTS))
    for component in range(min(_MOST_COMPONENTS, *x.shape)):
        size, curvature = residual @ residual, gram @ direction
        if size <= floor:
            break
        step = size / (direction @ curvature)
        slopes[:, component:] += step * direction[:, None]
        residual = residual - step * curvature
        direction = residual + (residual @ residual) / size * direction
    return y.mean() - x.mean(axis=0) @ slopes, slopes
