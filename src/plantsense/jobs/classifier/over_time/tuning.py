"""Choosing the filter's weights and penalties on held-out rows."""

from dataclasses import dataclass, replace

import numpy as np

from plantsense.jobs.classifier.over_time.engine import ForwardFilter
from plantsense.jobs.classifier.over_time.recursions import NONE
from plantsense.jobs.classifier.over_time.settings import HMMSettings

_WEIGHTS = (0.0, 0.03, 0.1, 0.25, 0.5, 1.0)
_NORMAL_LEADS = (2.0, 0.6)  # tried after the filter's own
_LEAST_PENALTY = 0.1
_FALSE_ALARM_RATE = 0.005  # the share of held-out normal rows that may be called a fault
_SURE = 0.9
_PSEUDO_COUNT = 10  # rows that every class is taken to have got right
_LOSS_RATIO = 0.99  # A weight changes only if the loss falls below this share.


@dataclass
class HeldOutRun:
    """Consecutive rows, scored by emission models that were fitted without them."""

    codes: np.ndarray  # NONE for the lead-in rows
    logs: np.ndarray
    mean_squares: np.ndarray  # rows × residuals, under the true class


class FilterTuner:
    def __init__(self, runs: list[HeldOutRun], settings: HMMSettings) -> None:
        self._runs, self._settings = runs, settings
        codes = np.concatenate([run.codes for run in runs])
        self._scored = codes != NONE
        self._truth = codes[self._scored]
        self._counts = np.bincount(self._truth)

    def tune(self, best: ForwardFilter, models: list[int]) -> ForwardFilter:
        """Coordinate descent on the weights of these emission models, and then the penalties."""
        least = self._loss(best)
        for model in models * 2:
            for weight in _WEIGHTS:
                candidate = replace(best, weights=best.weights.copy())
                candidate.weights[model] = weight
                if not candidate.weights.any():
                    continue
                if (loss := self._loss(candidate)) < _LOSS_RATIO * least:
                    best, least = candidate, loss
        if best.normal == NONE:
            return best
        candidates = [best, *(replace(best, normal_lead=lead) for lead in _NORMAL_LEADS)]
        return min(map(self._penalised, candidates), key=self._loss)

    def calibration(self, tuned: ForwardFilter, counts: np.ndarray) -> np.ndarray:
        """When the filter is sure of a class, the shares of the true ones, if those have `counts`.

        The filter assumes that its emission models are right, so it is sure even of classes that
        look alike.
        """
        posteriors, codes = self._replay(tuned)
        sure, row_weights = posteriors.max(axis=1) > _SURE, counts / self._counts
        table = _PSEUDO_COUNT * np.diag(row_weights)
        np.add.at(table, (codes[sure], self._truth[sure]), row_weights[self._truth[sure]])
        return table / table.sum(axis=1, keepdims=True)

    def _loss(self, candidate: ForwardFilter) -> float:
        """The error rate, smoothed by the Brier score. Every class counts equally."""
        errors, codes = self._replay(candidate)
        errors[np.arange(len(errors)), self._truth] -= 1
        losses = (codes != self._truth) + np.einsum("rc,rc->r", errors, errors) / 4
        return float(losses @ (1 / self._counts[self._truth]))

    def _penalised(self, candidate: ForwardFilter) -> ForwardFilter:
        """Penalise the faults that normal rows are mistaken for, until they no longer are."""
        settled = self._settled_rows(candidate.normal)
        if not settled.any():
            return candidate
        faults = np.arange(len(candidate.initial)) != candidate.normal
        penalties = _LEAST_PENALTY * faults
        for _ in range(12):
            candidate = replace(candidate, penalties=penalties)
            codes = self._replay(candidate)[1][settled]
            shares = np.bincount(codes, minlength=len(faults)) / len(codes) * faults
            if shares.sum() <= _FALSE_ALARM_RATE:
                break
            penalties = np.where(shares > shares.max() / 4, 1.3 * penalties + 0.02, penalties)
        return candidate

    def _replay(self, candidate: ForwardFilter) -> tuple[np.ndarray, np.ndarray]:
        results = [
            candidate.run(run.logs, candidate.initial.copy(), NONE, self._settings)
            for run in self._runs
        ]
        posteriors, codes = map(np.concatenate, zip(*results, strict=True))
        return posteriors[self._scored], codes[self._scored]

    def _settled_rows(self, normal: int) -> np.ndarray:
        """Normal rows, apart from those just after a fault."""
        window = np.ones(self._settings.settled_rows)
        faulty = [np.convolve(run.codes != normal, window)[: len(run.codes)] for run in self._runs]
        return np.concatenate(faulty)[self._scored] == 0
