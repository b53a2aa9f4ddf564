"""Stepwise selection of the terms of an equation."""

from itertools import combinations, product

import numpy as np

from plantsense.jobs.sensor.equation.candidates import Candidates
from plantsense.jobs.sensor.equation.formula import NO_FACTOR, Term, term_values
from plantsense.jobs.sensor.equation.regression import BiasedRegression, RidgeFit

_MOST_TAGS, _MOST_SIGNALS, _MOST_TERMS = 8, 12, 24
_RESULTS_PER_TERM = 8
_ALIKE_CANDIDATES = 25  # so many neighbouring dead times and filters count as one try
_PRODUCT_STRIDE = 13  # A new factor is tried only roughly, and is retuned if it is chosen.
# In chi-squared, as in Akaike's criterion. A choice among k tries costs 2 ln k more.
_TERM_COST = 2.0


class TermSearch:
    """A term's factors are columns of the candidates. `signs` has one entry for each tag."""

    def __init__(
        self, candidates: Candidates, regression: BiasedRegression, signs: np.ndarray
    ) -> None:
        self._values, self._tags = candidates.values, candidates.signals.tags
        self._regression, self._signs = regression, signs[self._tags]
        self._priors = candidates.priors
        self.terms: list[Term] = []
        # Most tags act without a dead time that the rows could show, so that is one try a tag.
        is_prompt = candidates.signals.lags == candidates.signals.lags.min()
        prompt_tries = len(np.unique(self._tags))
        tries = 1 + np.where(is_prompt, prompt_tries, len(is_prompt) / _ALIKE_CANDIDATES)
        self._tries = tries / self._priors

    @property
    def signals(self) -> list[int]:
        return sorted({factor for term in self.terms for factor in term} - {NO_FACTOR})

    def run(self, required: list[int]) -> None:
        """Find the `terms`. Each of the `required` tags gets at least one."""
        for tag in required:
            self._add([Term(k) for k in self._candidates_of(tag)], always=True)
        most = np.clip(len(self._values) // _RESULTS_PER_TERM, 2, _MOST_TERMS)
        while len(self.terms) < most and self._add(self._options(), always=not self.terms):
            pass

    def _options(self) -> list[Term]:
        signals, tags = self.signals, np.unique(self._tags[self.signals])
        allowed = np.flatnonzero(np.isin(self._tags, tags) | (len(tags) < _MOST_TAGS)).tolist()
        allowed = allowed if len(signals) < _MOST_SIGNALS else signals
        # A product could turn the sign of a gain, so a tag with a sign stays linear.
        squares = [Term(k, k) for k in allowed if not self._signs[k]]
        free = [k for k in signals if not self._signs[k]]
        others = [k for k in allowed[::_PRODUCT_STRIDE] if not self._signs[k] and k not in free]
        pairs = [*combinations(free, 2), *product(others, free)]
        return [*map(Term, allowed), *squares, *(Term(*pair) for pair in pairs)]

    def _add(self, options: list[Term], *, always: bool) -> bool:
        """Add the best option, if it lowers the loss by more than chance would."""
        fit, (first, second) = self._fit(self.terms), np.transpose(options)
        columns = self._regression.whitened(term_values(self._values, options))
        sizes = np.sum(columns**2, axis=0) - np.sum((fit.basis.T @ columns) ** 2, axis=0)
        moments = fit.residuals @ columns
        explained = moments**2 / (sizes + self._regression.penalties(options))
        taken = {frozenset(term) for term in self.terms}
        explained *= [frozenset(term) not in taken for term in options]
        explained *= moments * self._signs[first] >= 0
        tries = np.where(np.isin(first, self.signals), 1, self._tries[first])
        tries *= np.where(second == NO_FACTOR, 1, 1 + len(self.signals))
        margins = self._evidence(explained, fit) - _TERM_COST - 2 * np.log(tries)
        if margins.max() <= 0 and not always:
            return False
        self.terms.append(options[margins.argmax()])
        for signal in self.signals:
            self._retune(signal)
        self._regression.adapt(term_values(self._values, self.terms))
        return True

    def _retune(self, signal: int) -> None:
        """Give a signal the dead time and the filter time that suit the other terms best."""
        own, taken = [term for term in self.terms if signal in term], set(self.signals) - {signal}
        fit = self._fit([term for term in self.terms if term not in own])
        options = [k for k in self._candidates_of(self._tags[signal]) if k not in taken]
        groups = [_replaced(term, signal, option) for option in options for term in own]
        columns = self._regression.whitened(term_values(self._values, groups)).T
        shape = len(options), len(own), -1
        shared, columns = (columns @ fit.basis).reshape(shape), columns.reshape(shape)
        gram = columns @ columns.mT - shared @ shared.mT + np.diag(self._regression.penalties(own))
        moments = columns @ fit.residuals
        slopes = np.linalg.solve(gram, moments[..., None])[..., 0]
        has_sign = (slopes * self._signs[signal] >= 0).all(axis=1)
        if has_sign.any():
            evidence = self._evidence(np.sum(slopes * moments, axis=1), fit)
            evidence += 2 * np.log(self._priors[options])
            best = options[np.where(has_sign, evidence, -np.inf).argmax()]
            self.terms = [_replaced(term, signal, best) for term in self.terms]

    def _evidence(self, explained: np.ndarray, fit: RidgeFit) -> np.ndarray:
        """Twice the log likelihood ratio, for each amount by which the loss would fall."""
        freedom = len(fit.residuals) - len(self.terms) - 2
        return -freedom * np.log((1 - explained / (fit.loss or 1)).clip(min=1e-12))

    def _candidates_of(self, tag: int) -> list[int]:
        return np.flatnonzero(self._tags == tag).tolist()

    def _fit(self, terms: list[Term]) -> RidgeFit:
        return self._regression.fit(term_values(self._values, terms), terms)


def _replaced(term: Term, old: int, new: int) -> Term:
    return Term(*(new if factor == old else factor for factor in term))
