"""Fitting each class's autoregression as a few deviations from one reference model.

A fault changes how a few tags behave. Wherever a class shows no clear deviation it shares the
reference's terms, which then cancel exactly instead of adding noise to the evidence.
"""

from typing import NamedTuple

import numpy as np

from plantsense.jobs.classifier.examples import Examples
from plantsense.jobs.classifier.over_time.autoregression import ClassAutoregression
from plantsense.jobs.classifier.over_time.nested_ridge import fit_nested_ridge
from plantsense.numerics.scaling import Scaler, glitch_bounds, mean_and_spread, varies
from plantsense.runtime.limits import MISSING

_TERM_COST = 8.0  # the log evidence that a class needs to get a term of its own
_ALIKE = 1.5  # a fault with errors under this many times normal's variance helps to learn normal
_TAG_FLOOR = 1e-6  # the least error variance, over the tag's variance
_CLASS_FLOOR = 1e-2  # and over the reference's error variance
_STATIC_FLOOR = 0.5  # without lags: levels drift slowly, so a few episodes understate the variance
_SHARED, _OWN_MEAN, _OWN_VARIANCE, _OWN_PREDICTOR = range(4)  # what a class may have for a tag


class _WindowMoments(NamedTuple):
    rows: int
    mean: np.ndarray
    covariance: np.ndarray


class _WindowPredictor(NamedTuple):
    weights: np.ndarray
    offsets: np.ndarray
    log_scale: float

    def residual_moments(self, moments: _WindowMoments) -> tuple[np.ndarray, np.ndarray]:
        """The mean of each tag's residual, and its variance."""
        variances = (self.weights * (moments.covariance @ self.weights)).sum(axis=0)
        return moments.mean @ self.weights + self.offsets, np.maximum(variances, 0)


def fit_autoregression(examples: Examples, lags: int) -> ClassAutoregression:
    centre, scale = _scaling(examples)
    tags, scales = len(centre), np.tile(scale, lags + 1)
    classes = [_moments(examples, k, lags, centre, scale) for k in range(len(examples.classes))]
    reference = _reference(classes, examples.normal, tags)
    floor = _CLASS_FLOOR if lags else _STATIC_FLOOR
    own = [_class_predictor(reference, moments, floor) for moments in classes]
    return ClassAutoregression(
        centre,
        np.stack([each.weights for each in own], axis=1) / scales[:, None, None],
        np.array([each.offsets for each in own]),
        np.array([each.log_scale for each in own]),
        _precision(classes, tags) / np.outer(scales, scales),
    )


def _precision(classes: list[_WindowMoments], tags: int) -> np.ndarray:
    """Of a window of any class. The newest row gets a vague prior: the classes' terms model it."""
    square = np.mean([each.covariance + np.outer(each.mean, each.mean) for each in classes], axis=0)
    square += np.diag(_TAG_FLOOR * (1 + square.diagonal()))
    precision = np.diag(0.01 / square.diagonal())
    precision[:-tags, :-tags] = np.linalg.inv(square[:-tags, :-tags])
    return precision


def _scaling(examples: Examples) -> tuple[np.ndarray, np.ndarray]:
    """From normal rows if there are any, and untouched by a few glitches."""
    values, codes = examples.sample()
    usual = values if examples.normal is None else values[codes == examples.normal]
    usual = usual[_without_glitches(usual)]
    centre, spread = mean_and_spread(usual)
    return centre, np.where(varies(spread, centre), spread, Scaler.fit(values).scale)


def _without_glitches(values: np.ndarray) -> np.ndarray:
    """The rows without a glitch, which would dominate a least-squares fit."""
    sample = values[:: 1 + len(values) // 2000]
    low, high = glitch_bounds(sample)
    # Where a tag is almost always constant, a single other value would decide its variance.
    constant = np.isinf(low)
    low[constant] = high[constant] = np.median(sample[:, constant], axis=0)
    clean: np.ndarray = np.all((low <= values) & (values <= high), axis=1)
    return clean if clean.mean() > 0.5 else np.ones(len(values), bool)


def _moments(
    examples: Examples, code: int, lags: int, centre: np.ndarray, scale: np.ndarray
) -> _WindowMoments:
    """Of the class's windows that lie within one episode and hold only real readings."""
    block, rows = examples.block, examples.of_class(code)
    episodes = examples.episode_starts
    inside = rows - episodes[np.searchsorted(episodes, rows, "right") - 1] >= lags
    missing = block.quality[rows] == MISSING
    # A tag that is often missing would leave no rows, so its held values are used.
    complete = ~missing[:, missing.mean(axis=0) < 0.2].any(axis=1)
    clean = _without_glitches(block.values[rows])
    for wanted in (clean & complete, clean):
        good = np.zeros(len(block), bool)
        good[rows[wanted]] = True
        ends = rows[inside][good[rows[inside, None] - np.arange(lags + 1)].all(axis=1)]
        if len(ends) > len(rows) / 4:
            break
    else:
        ends = rows
    cells = np.maximum(ends[:, None] + np.arange(-lags, 1), 0)
    windows = ((block.values[cells] - centre) / scale).reshape(len(ends), -1)
    mean = windows.mean(axis=0)
    windows -= mean
    return _WindowMoments(len(ends), mean, windows.T @ windows / len(ends))


def _reference(classes: list[_WindowMoments], normal: int | None, tags: int) -> _WindowPredictor:
    """What the classes share: normal and the faults that are like it, or else all of them."""
    if normal is None:
        return _shared(classes, tags)
    first = _shared([classes[normal]], tags)
    errors = [first.residual_moments(moments) for moments in classes]
    alike = [np.mean(mean**2 + variance) < _ALIKE for mean, variance in errors]
    others = [moments for k, moments in enumerate(classes) if alike[k] and k != normal]
    return _shared([classes[normal], *others], tags) if others else first


def _shared(classes: list[_WindowMoments], tags: int) -> _WindowPredictor:
    """One predictor for the movements within these classes, centred on the first."""
    rows = sum(each.rows for each in classes)
    covariance = np.sum([each.rows / rows * each.covariance for each in classes], axis=0)
    newest = np.eye(len(covariance))[:, -tags:]
    ridge = fit_nested_ridge(covariance, newest, rows, _TAG_FLOOR)
    scales = np.sqrt(ridge.variances)
    weights = (newest - ridge.coefficients) / scales
    return _WindowPredictor(weights, -classes[0].mean @ weights, 0.0)


def _class_predictor(
    reference: _WindowPredictor, moments: _WindowMoments, floor: float
) -> _WindowPredictor:
    """For each tag the best of: the reference, its own mean, variance too, or its own predictor."""
    mean, variance = reference.residual_moments(moments)
    variance += floor
    ridge = fit_nested_ridge(moments.covariance, reference.weights, moments.rows, floor)
    rescaled = -moments.rows / 2 * (np.log(variance) + 1)
    evidence = [
        -moments.rows / 2 * (variance + mean**2),
        -moments.rows / 2 * variance - _TERM_COST,
        rescaled - 1.5 * _TERM_COST,
        rescaled + ridge.gains - 2 * _TERM_COST,
    ]
    choice = np.argmax(evidence, axis=0)
    weights = reference.weights - ridge.coefficients * (choice == _OWN_PREDICTOR)
    offsets = np.where(choice == _SHARED, reference.offsets, -moments.mean @ weights)
    scales = np.sqrt(np.choose(choice, [1.0, 1.0, variance, ridge.variances]))
    return _WindowPredictor(weights / scales, offsets / scales, float(np.log(scales).sum()))
