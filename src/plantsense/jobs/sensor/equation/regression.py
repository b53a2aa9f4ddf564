"""Least squares on the errors that a bias update leaves (generalised least squares).

So a term must explain what the lab results alone do not, and slow drift cannot choose a tag.
"""

from itertools import product
from typing import NamedTuple

import numpy as np

from plantsense.jobs.sensor.equation.bias import BiasRule
from plantsense.jobs.sensor.equation.formula import NO_FACTOR, Term
from plantsense.numerics.gaussian import ridge_precision
from plantsense.numerics.scaling import robust_std

_SLOW_GAINS, _FAST_GAINS = (0.03, 0.07, 0.15, 0.3), (0.5, 0.75, 1.0)
_LEVEL_MEMORIES = 10  # The results must span so many time constants of the level.
_RECENT_SHARES = (0.1, 0.25, 0.4, 0.6, 0.8, 0.95)  # of the error that the level leaves
_FADE_TIMES = (0.5, 1.5, 4.0, 12.0)  # lab intervals
# The prior sizes of coefficients, in standard deviations of the quality and of the tags.
_LINEAR_STD, _PRODUCT_STD = 0.35, 0.1
_HUBER_LIMIT = 2.0  # standard deviations
_SHRINKING_ROUNDS = 10


def bias_rules(interval: float, results: int) -> list[BiasRule]:
    """Few results cannot show that the level stays put, so they are offered no very slow rule."""
    least = min(_LEVEL_MEMORIES / results, _SLOW_GAINS[-2])
    slow_gains = [gain for gain in _SLOW_GAINS if gain >= least]
    rules = [BiasRule(gain, 0.0, interval) for gain in (*slow_gains, *_FAST_GAINS)]
    for gain, share, fade in product(slow_gains, _RECENT_SHARES, _FADE_TIMES):
        rules.append(BiasRule(gain, share * (1 - gain), fade * interval))
    return rules


class RidgeFit(NamedTuple):
    basis: np.ndarray  # the rows of an orthonormal basis that belong to the results
    residuals: np.ndarray
    loss: float  # the sum of squares, with the penalty


class BiasedRegression:
    """A ridge regression of results on columns, with Huber's weights and a bias update."""

    def __init__(self, results: np.ndarray, times: np.ndarray, interval: float) -> None:
        self._results, self._times = results, times
        self._rules = bias_rules(interval, len(results))
        self._weights, self._variance = np.ones((len(results), 1)), float(results.var()) or 1.0
        self.adapt(np.empty((len(results), 0)))

    def adapt(self, columns: np.ndarray) -> None:
        """Choose the bias rule, the noise and the weights that suit these columns."""
        table = np.column_stack([_with_constant(columns), self._results])
        whitened = (self._weights * self._innovations(table, rule) for rule in self._rules)
        squares = np.array([_residual_squares(each) for each in whitened])
        self._rule = self._rules[squares.argmin()]
        self._noise = max(squares.min() / max(len(table) - len(table.T), 1), 1e-10 * self._variance)
        x, y = np.hsplit(self._innovations(table, self._rule), [-1])
        residuals = y - x @ np.linalg.lstsq(self._weights * x, self._weights * y)[0]
        limit = _HUBER_LIMIT * robust_std(residuals) or 1
        self._weights = np.sqrt(limit / np.maximum(np.abs(residuals), limit))
        self._target = (self._weights * y).ravel()

    def whitened(self, columns: np.ndarray) -> np.ndarray:
        return self._weights * self._innovations(columns, self._rule)

    def penalties(self, terms: list[Term]) -> np.ndarray:
        """They prevent large terms that cancel each other only in the training data."""
        stds = np.array([_LINEAR_STD if t.second == NO_FACTOR else _PRODUCT_STD for t in terms])
        return self._noise / (self._variance * stds**2)

    def fit(self, columns: np.ndarray, terms: list[Term]) -> RidgeFit:
        x, prior = self.whitened(_with_constant(columns)), np.r_[0, self.penalties(terms)]
        basis = np.linalg.qr(np.vstack([x, np.diag(np.sqrt(prior))])).Q[: len(x)]
        residuals = self._target - basis @ (basis.T @ self._target)
        return RidgeFit(basis, residuals, float(residuals @ self._target))

    def coefficients(
        self, columns: np.ndarray, terms: list[Term], signs: np.ndarray
    ) -> tuple[float, np.ndarray]:
        """The intercept and the slopes. A slope is shrunk as far as its evidence is weak, and is
        zero if it would not have its sign."""
        x, ridge = self.whitened(_with_constant(columns)), self.penalties(terms)
        gram, moments = x.T @ x, x.T @ self._target
        used, penalties = np.ones(len(gram), bool), np.r_[0, ridge]
        for _ in range(_SHRINKING_ROUNDS + len(terms)):
            inverse = ridge_precision(gram * np.outer(used, used), penalties)
            slopes = inverse @ (moments * used)
            if (agreement := slopes[1:] * signs).min() < 0:
                used[1 + agreement.argmin()] = False
            mean_squares = slopes**2 + self._noise * inverse.diagonal()
            penalties[1:] = np.maximum(self._noise / mean_squares[1:], ridge)
        return float(slopes[0]), np.where(agreement < 0, 0, slopes[1:])

    def _innovations(self, columns: np.ndarray, rule: BiasRule) -> np.ndarray:
        return rule.errors(columns, self._times, np.arange(len(columns)))


def _residual_squares(table: np.ndarray) -> float:
    """Of the last column, from a regression on the others."""
    return float(np.asarray(np.linalg.qr(table, "r"))[-1, -1] ** 2)


def _with_constant(columns: np.ndarray) -> np.ndarray:
    return np.column_stack([np.ones(len(columns)), columns])
