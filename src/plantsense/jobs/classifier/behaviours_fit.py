"""Learning each class as a few departures from one reference model.

A fault changes how a few tags behave. Wherever a class shows no clear departure it shares the
reference's terms, which then cancel exactly instead of adding noise to the evidence.
"""

from typing import NamedTuple

import numpy as np

from plantsense.jobs.classifier.behaviours import Behaviours
from plantsense.jobs.classifier.examples import Examples
from plantsense.jobs.classifier.regression import fit_chain
from plantsense.runtime.limits import MISSING

_DEPARTURE_COST = 8.0  # the log evidence that a class needs to get a term of its own
_ALIKE = 1.5  # a fault with errors under this many times normal's variance helps to learn normal
_TAG_FLOOR = 1e-6  # the least error variance, over the tag's variance
_CLASS_FLOOR = 1e-2  # and over the reference's error variance
_LEVEL_FLOOR = 0.5  # Levels wander slowly, so a few spells understate their spread.
_WILD_SPANS = 5.0


class _Moments(NamedTuple):
    rows: int
    mean: np.ndarray
    covariance: np.ndarray


class _Predictor(NamedTuple):
    weights: np.ndarray
    offsets: np.ndarray
    log_scale: float

    def squared_errors(self, moments: _Moments) -> tuple[np.ndarray, np.ndarray]:
        """The mean of each tag's error, and its variance."""
        variances = (self.weights * (moments.covariance @ self.weights)).sum(axis=0)
        return moments.mean @ self.weights + self.offsets, np.maximum(variances, 0)


def learn_behaviours(examples: Examples, lags: int) -> Behaviours:
    centre, scale = _scaling(examples)
    tags, scales = len(centre), np.tile(scale, lags + 1)
    classes = [_moments(examples, k, lags, centre, scale) for k in range(len(examples.classes))]
    reference = _reference(classes, examples.normal, tags)
    floor = _CLASS_FLOOR if lags else _LEVEL_FLOOR
    own = [_departure(reference, moments, floor) for moments in classes]
    return Behaviours(
        centre,
        np.stack([each.weights for each in own], axis=1) / scales[:, None, None],
        np.array([each.offsets for each in own]),
        np.array([each.log_scale for each in own]),
        _precision(classes, tags) / np.outer(scales, scales),
    )


def _precision(classes: list[_Moments], tags: int) -> np.ndarray:
    """Of a window of any class. The newest row is left open: the classes' own terms judge it."""
    square = np.mean([each.covariance + np.outer(each.mean, each.mean) for each in classes], axis=0)
    square += np.diag(_TAG_FLOOR * (1 + square.diagonal()))
    precision = np.diag(0.01 / square.diagonal())
    precision[:-tags, :-tags] = np.linalg.inv(square[:-tags, :-tags])
    return precision


def _scaling(examples: Examples) -> tuple[np.ndarray, np.ndarray]:
    """From normal rows if there are any, and untouched by a few glitches."""
    values, codes = examples.sample(20_000)
    usual = values if examples.normal is None else values[codes == examples.normal]
    usual = usual[_sane(usual)]
    spread, overall = usual.std(axis=0), values.std(axis=0)
    fallback = np.where(np.ptp(values, axis=0) > 0, overall, 1.0)
    return usual.mean(axis=0), np.where(np.ptp(usual, axis=0) > 0, spread, fallback)


def _sane(values: np.ndarray) -> np.ndarray:
    """The rows without a glitch, which would swamp a least-squares fit."""
    low, high = np.quantile(values[:: 1 + len(values) // 2000], [0.01, 0.99], axis=0)
    reach = _WILD_SPANS * (high - low)
    sane = ((low - reach <= values) & (values <= high + reach)).all(axis=1)
    return sane if sane.mean() > 0.5 else np.ones(len(values), bool)


def _moments(
    examples: Examples, code: int, lags: int, centre: np.ndarray, scale: np.ndarray
) -> _Moments:
    """Of the class's windows that lie within one spell and hold only real readings."""
    block, rows = examples.block, examples.of_class(code)
    spells = examples.spell_starts
    inside = rows - spells[np.searchsorted(spells, rows, "right") - 1] >= lags
    missing = block.quality[rows] == MISSING
    # A tag that is often unread would leave no rows, so its held values have to do.
    read = ~missing[:, missing.mean(axis=0) < 0.2].any(axis=1)
    sane = _sane(block.values[rows])
    for wanted in (sane & read, sane):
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
    return _Moments(len(ends), mean, windows.T @ windows / len(ends))


def _reference(classes: list[_Moments], normal: int | None, tags: int) -> _Predictor:
    """What the classes share: normal and the faults that are like it, or else all of them."""
    if normal is None:
        return _shared(classes, tags)
    first = _shared([classes[normal]], tags)
    errors = [first.squared_errors(moments) for moments in classes]
    alike = [np.mean(mean**2 + variance) < _ALIKE for mean, variance in errors]
    others = [moments for k, moments in enumerate(classes) if alike[k] and k != normal]
    return _shared([classes[normal], *others], tags) if others else first


def _shared(classes: list[_Moments], tags: int) -> _Predictor:
    """One predictor for the movements within these classes, centred on the first."""
    rows = sum(each.rows for each in classes)
    covariance = np.sum([each.rows / rows * each.covariance for each in classes], axis=0)
    newest = np.eye(len(covariance))[:, -tags:]
    chain = fit_chain(covariance, newest, rows, _TAG_FLOOR)
    scales = np.sqrt(chain.variances)
    weights = (newest - chain.coefficients) / scales
    return _Predictor(weights, -classes[0].mean @ weights, 0.0)


def _departure(reference: _Predictor, moments: _Moments, floor: float) -> _Predictor:
    """For each tag the best of: no change, its own mean, also its own spread, its own predictor."""
    mean, variance = reference.squared_errors(moments)
    variance += floor
    chain = fit_chain(moments.covariance, reference.weights, moments.rows, floor)
    rescaled = -moments.rows / 2 * (np.log(variance) + 1)
    evidence = [
        -moments.rows / 2 * (variance + mean**2),
        -moments.rows / 2 * variance - _DEPARTURE_COST,
        rescaled - 1.5 * _DEPARTURE_COST,
        rescaled + chain.gains - 2 * _DEPARTURE_COST,
    ]
    choice = np.argmax(evidence, axis=0)
    weights = reference.weights - chain.coefficients * (choice == 3)
    offsets = np.where(choice == 0, reference.offsets, -moments.mean @ weights)
    scales = np.sqrt(np.choose(choice, [1.0, 1.0, variance, chain.variances]))
    return _Predictor(weights / scales, offsets / scales, float(np.log(scales).sum()))
