"""Fitting a fixed model with a bias update: PLS, or any regressor of `methods`."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from plantsense import methods
from plantsense.jobs.sensor.bias_update import BiasUpdate, Line, biases
from plantsense.jobs.sensor.book import REJECTED, distrust_among, first_distrust
from plantsense.jobs.sensor.lessons import Lessons, Samples
from plantsense.jobs.sensor.screening import best_lags
from plantsense.jobs.sensor.taps import Lags
from plantsense.jobs.stored_estimator import StoredEstimator

Regression = Callable[[np.ndarray, np.ndarray], Line | StoredEstimator]
_GAINS = (0.05, 0.1, 0.2, 0.3, 0.5, 0.7, 1.0)
_MOST_COMPONENTS = 12
_FOLDS = 5


@dataclass
class BiasFitter:
    regression: Regression

    def taps(self, lessons: Lessons) -> Lags:
        return best_lags(lessons)

    def fit(
        self, lessons: Lessons, samples: Samples, typical: np.ndarray
    ) -> tuple[BiasUpdate, np.ndarray]:
        distrust = first_distrust(samples.values)
        trusted = samples.take(distrust < REJECTED)
        line = fit_pls(trusted.delayed, trusted.values)
        # A result is wrong only if it fits neither its neighbours nor the inputs.
        distrust = np.minimum(
            distrust, distrust_among(samples.values - line.predict(samples.delayed))
        )
        x, _, y, _ = samples.take(distrust < REJECTED)

        # The gain is the one that best corrects a model on results later than its own.
        cut = 2 * len(y) // 3
        errors = y[cut:] - BiasUpdate(self.regression(x[:cut], y[:cut]), 0, 0).encode(x[cut:])[:, 0]
        left = [errors - biases(errors, np.full(len(errors), gain))[:-1] for gain in _GAINS]
        variances = np.mean(np.square(left), axis=1)
        variance = max(float(variances.min()), 1e-12 * float(y.var()))
        return BiasUpdate(self.regression(x, y), _GAINS[variances.argmin()], variance), distrust


def published(name: str) -> Regression:
    return lambda x, y: StoredEstimator.of(getattr(methods, name)().fit(x, y))


def fit_pls(x: np.ndarray, y: np.ndarray) -> Line:
    """Partial least squares, with as many components as do best on held-out blocks of time."""
    folds = np.arange(len(y)) * _FOLDS // len(y)
    errors = np.zeros(_MOST_COMPONENTS)
    for fold in range(_FOLDS):
        intercepts, slopes = pls_path(x[folds != fold], y[folds != fold])
        errors += np.sum((x[folds == fold] @ slopes + intercepts - y[folds == fold, None]) ** 2, 0)
    intercepts, slopes = pls_path(x, y)
    best = errors.argmin()
    return Line(float(intercepts[best]), slopes[:, best].copy())


def pls_path(x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Intercepts and slopes for 1, 2, ... components, all from one pass.

    For one target, PLS is conjugate gradients on the normal equations, stopped early.
    """
    centred = x - x.mean(axis=0)
    gram, residual = centred.T @ centred, centred.T @ (y - y.mean())
    direction, floor = residual, 1e-20 * (residual @ residual)
    slopes = np.zeros((x.shape[1], _MOST_COMPONENTS))
    for component in range(min(_MOST_COMPONENTS, *x.shape)):
        size, bent = residual @ residual, gram @ direction
        if size <= floor:
            break
        step = size / (direction @ bent)
        slopes[:, component:] += step * direction[:, None]
        residual = residual - step * bent
        direction = residual + (residual @ residual) / size * direction
    return y.mean() - x.mean(axis=0) @ slopes, slopes
