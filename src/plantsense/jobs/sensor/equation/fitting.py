"""Fitting an equation and its bias update."""

from dataclasses import replace

import numpy as np

from plantsense.jobs.sensor.baselines import rmse
from plantsense.jobs.sensor.delays import FilteredTags
from plantsense.jobs.sensor.equation.bias import Bias, BiasRule
from plantsense.jobs.sensor.equation.candidates import Candidates
from plantsense.jobs.sensor.equation.formula import NO_FACTOR, Equation, Term, term_values
from plantsense.jobs.sensor.equation.regression import BiasedRegression, bias_rules
from plantsense.jobs.sensor.equation.search import TermSearch
from plantsense.jobs.sensor.lab_rules import is_rejected, outlier_weights
from plantsense.jobs.sensor.lab_samples import LabSamples, SampleData

_MOST_RESULTS = 1500
# A result is set aside if its error is beyond both of these.
_LIMIT_IN_ERRORS, _LIMIT_IN_STDS = 6.0, 1.5
_ESTIMATE_MARGIN = 0.5  # beyond the results, in ranges of them


class EquationFitter:
    follows_analyser = False  # The exported block has only its own bias update.

    def __init__(self) -> None:
        self._terms: list[Term] = []
        self._signs = np.empty(0)

    def delays(self, samples: LabSamples) -> FilteredTags:
        tags, constraints = samples.training.tags, samples.constraints
        nothing = np.zeros(len(samples))
        odd = SampleData(nothing, nothing, samples.values, nothing).median_residuals()
        searched = samples[_thinned(~is_rejected(outlier_weights(odd)))]
        candidates, signs = Candidates.of(searched, samples.horizon), constraints.signs_of(tags)
        search = TermSearch(candidates, _regression(searched), signs)
        search.run([tag for tag, name in enumerate(tags) if name in constraints.required])
        places = {signal: place for place, signal in enumerate(search.signals)}
        terms = [Term(*(places.get(factor, NO_FACTOR) for factor in t)) for t in search.terms]
        self._terms = sorted(terms, key=lambda term: (term.second != NO_FACTOR, term))
        signals = candidates.chosen(search.signals)
        self._signs = signs[signals.tags[[term.first for term in self._terms]]]
        return signals

    def fit(
        self, samples: LabSamples, data: SampleData, typical: np.ndarray
    ) -> tuple[Equation, np.ndarray]:
        columns = term_values(data.delayed, self._terms)
        weight = by_neighbours = outlier_weights(data.median_residuals())
        for _ in range(2):
            rows = _thinned(~is_rejected(weight))
            regression = _regression(samples[rows])
            regression.adapt(columns[rows])
            regression.adapt(columns[rows])  # again, now with the weights of these columns
            intercept, slopes = regression.coefficients(columns[rows], self._terms, self._signs)
            residuals = data.values - intercept - columns @ slopes
            # A result is wrong only if it fits neither its neighbours nor the inputs.
            by_inputs = outlier_weights(data._replace(values=residuals).median_residuals())
            weight = np.minimum(by_neighbours, by_inputs)
        accepted, residuals = samples[~is_rejected(weight)], residuals[~is_rejected(weight)]
        rule, error = _best_rule(accepted, residuals)
        bias = Bias(0.0)
        for time, residual in zip(accepted.sampled.tolist(), residuals.tolist(), strict=True):
            bias = rule.updated(bias, time, residual)
        low, high = _bounds(accepted)
        variance = max(error**2, 1e-12 * float(samples.values.var()))
        return Equation(intercept, self._terms, slopes, bias, rule, low, high, variance), weight


def _thinned(is_accepted: np.ndarray) -> np.ndarray:
    rows = np.flatnonzero(is_accepted)
    return rows[:: 1 + len(rows) // _MOST_RESULTS]


def _regression(samples: LabSamples) -> BiasedRegression:
    return BiasedRegression(samples.values, samples.sampled, samples.interval)


def _best_rule(samples: LabSamples, residuals: np.ndarray) -> tuple[BiasRule, float]:
    """The rule that does best when each result comes as late as it did, and its RMSE."""
    known = np.searchsorted(np.maximum.accumulate(samples.reported), samples.sampled, "right")
    known = np.minimum(known, np.arange(len(samples)))
    delay = float(np.median(samples.reported - samples.sampled))
    rules = bias_rules(max(samples.interval, delay), len(samples))
    errors = [rmse(rule.errors(residuals[:, None], samples.sampled, known)) for rule in rules]
    limit = max(_LIMIT_IN_ERRORS * min(errors), _LIMIT_IN_STDS * float(samples.values.std()))
    return replace(rules[np.argmin(errors)], error_limit=limit), min(errors)


def _bounds(samples: LabSamples) -> tuple[float, float]:
    low, high = float(samples.values.min()), float(samples.values.max())
    margin = _ESTIMATE_MARGIN * (high - low)
    is_nonnegative = low >= 0 and not samples.constraints.scale.is_log
    return max(low - margin, 0.0 if is_nonnegative else -np.inf), high + margin
