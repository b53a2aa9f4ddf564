"""Fitting each class's autoregression as a few deviations from one reference model.

A fault changes how a few tags behave. Wherever a class shows no clear deviation it shares the
reference's terms, which then cancel exactly instead of adding noise to the evidence. A deviation is
clear only if it is larger than those that slow wandering causes from one run to the next.
"""

from typing import NamedTuple, Self

import numpy as np

from plantsense.jobs.classifier.examples import Examples
from plantsense.jobs.classifier.over_time.autoregression import ClassAutoregression
from plantsense.jobs.classifier.over_time.nested_ridge import NestedRidge, fit_nested_ridge
from plantsense.numerics.scaling import Scaler, glitch_bounds, mean_and_spread, varies
from plantsense.runtime.limits import MISSING

_TERM_COST = 8.0  # the log evidence that a class needs to get a term of its own
_ALIKE = 1.5  # a fault with errors under this many times normal's variance helps to learn normal
_TAG_FLOOR = 1e-6  # the least error variance, over the tag's variance
_CLASS_FLOOR = 1e-2  # and over the reference's error variance
_STATIC_FLOOR = 0.5  # without lags: levels drift slowly, so a few episodes understate the variance
_SHARED, _OWN_VARIANCE, _OWN_PREDICTOR = range(3)  # what a class may have, beside its own mean
_NORMAL_PIECES = 6
_FEWEST_OTHER_FAULTS = 3
_MOST_UNSEEN_WANDERING = 6.0  # times what the normal rows show
_CHI_SQUARE_MEDIAN = 0.455  # with one degree of freedom, over the mean
_CLEAR_GAIN = 16.0  # times the mean gain by wandering: four standard deviations
_CLEAR_PREDICTOR_GAIN = 4.0  # It has many degrees of freedom, so chance moves it less.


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


class _Gains(NamedTuple):
    """The log likelihood per row that each tag gains from each kind of term of its own."""

    mean: np.ndarray
    variance: np.ndarray
    predictor: np.ndarray


class _Deviations(NamedTuple):
    """How some rows differ from the reference."""

    moments: _WindowMoments
    variance: np.ndarray
    ridge: NestedRidge
    gains: _Gains

    @classmethod
    def of(cls, moments: _WindowMoments, reference: _WindowPredictor, floor: float) -> Self:
        mean, variance = reference.residual_moments(moments)
        variance += floor
        ridge = fit_nested_ridge(moments.covariance, reference.weights, moments.rows, floor)
        rescaled = (variance - 1 - np.log(variance)) / 2
        gains = _Gains(mean**2 / 2, rescaled, ridge.gains / moments.rows)
        return cls(moments, variance, ridge, gains)


def fit_autoregression(examples: Examples, lags: int) -> ClassAutoregression:
    centre, scale = _scaling(examples)
    tags, scales = len(centre), np.tile(scale, lags + 1)
    codes, normal = range(len(examples.classes)), examples.normal
    classes = [_moments(examples, examples.of_class(k), lags, centre, scale) for k in codes]
    reference = _reference(classes, normal, tags)
    floor = _CLASS_FLOOR if lags else _STATIC_FLOOR
    deviations = [_Deviations.of(moments, reference, floor) for moments in classes]
    by_chance = np.zeros((len(classes), len(_Gains._fields), tags))
    if normal is not None:
        rows = examples.of_class(normal)
        pieces = (
            _Deviations.of(_moments(examples, piece, lags, centre, scale), reference, floor)
            for piece in np.array_split(rows, min(_NORMAL_PIECES, len(rows)))
        )
        by_chance = _gains_by_wandering(deviations, normal, [*pieces])
        by_chance /= examples.occasions[:, None, None]
    usual_mean = classes[normal or 0].mean
    own = [
        _class_predictor(reference, usual_mean, deviations[k], _Gains(*by_chance[k])) for k in codes
    ]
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
    examples: Examples, rows: np.ndarray, lags: int, centre: np.ndarray, scale: np.ndarray
) -> _WindowMoments:
    """Of these rows' windows that lie within one episode and hold only real readings."""
    block, episodes = examples.block, examples.episode_starts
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


def _gains_by_wandering(
    classes: list[_Deviations], normal: int, pieces: list[_Deviations]
) -> np.ndarray:
    """Classes × kinds of term × tags: the mean gain of a run in which no fault moves the tag.

    Pieces of the normal rows understate it, as they are few and the reference learned from them.
    Most faults leave a tag alone, so the median of the other faults is a second estimate.
    """
    by_noise = np.array(_Gains(*np.array([[0.5], [0.5], [0.0]])))
    gains = [np.array(piece.gains) - by_noise / piece.moments.rows for piece in pieces]
    shown = np.maximum(np.mean(gains, axis=0), 0)
    most = _MOST_UNSEEN_WANDERING * _at_least_typical(shown)
    result = np.array([shown] * len(classes))
    for code in range(len(classes)):
        others = [each.gains for k, each in enumerate(classes) if k not in (code, normal)]
        if len(others) >= _FEWEST_OTHER_FAULTS:
            median = _at_least_typical(np.median(others, axis=0))
            result[code] = np.clip(median / _CHI_SQUARE_MEDIAN, shown, most)
    return result


def _at_least_typical(gains: np.ndarray) -> np.ndarray:
    """A tag whose gains were small in a few runs may wander like the median tag in the next."""
    return np.maximum(gains, np.median(gains, axis=1, keepdims=True))


def _class_predictor(
    reference: _WindowPredictor, usual_mean: np.ndarray, own: _Deviations, by_chance: _Gains
) -> _WindowPredictor:
    """For each tag the reference, or its own variance or predictor; and its own mean or not."""
    rows, mean = own.moments.rows, own.moments.mean
    rescaled = rows * (own.gains.variance - _CLEAR_GAIN * by_chance.variance)
    refitted = rows * (own.gains.predictor - _CLEAR_PREDICTOR_GAIN * by_chance.predictor)
    evidence = [
        np.zeros_like(rescaled),
        rescaled - 1.5 * _TERM_COST,
        np.maximum(rescaled, 0) + refitted - 2 * _TERM_COST,
    ]
    choice = np.argmax(evidence, axis=0)
    weights = reference.weights - own.ridge.coefficients * (choice == _OWN_PREDICTOR)
    variances = np.choose(choice, [1.0, own.variance, own.ridge.variances])
    shift = (mean - usual_mean) @ weights
    is_shifted = rows * (shift**2 / 2 - _CLEAR_GAIN * by_chance.mean) > _TERM_COST
    offsets = -usual_mean @ weights - shift * is_shifted
    scales = np.sqrt(variances + shift**2 * (~is_shifted & (choice != _SHARED)))
    return _WindowPredictor(weights / scales, offsets / scales, float(np.log(scales).sum()))
