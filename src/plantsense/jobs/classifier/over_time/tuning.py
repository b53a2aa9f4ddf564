"""Choosing the filter's weights and penalties on held-out rows."""

from dataclasses import dataclass, replace

import numpy as np

from plantsense.jobs.classifier.over_time.engine import ForwardFilter
from plantsense.jobs.classifier.over_time.recursions import DYNAMIC, NONE
from plantsense.jobs.classifier.over_time.settings import HMMSettings

_WEIGHTS = (0.0, 0.03, 0.1, 0.25, 0.5, 1.0)
_DYNAMIC_WEIGHTS = (0.1, 0.25, 0.5, 1.0)  # never none: levels change most from run to run
_LEAST_PENALTY = 0.1
_FALSE_ALARM_RATE = 0.005  # the share of held-out normal rows that may be called a fault
_WINDOW_ROWS = 60
_FAINT = 2.0  # times the normal rows' usual mean square, under the normal model
_SPREADS = 2.3  # of the negative controls' evidence, from their median to their 85% point
_LOSS_RATIO = 0.99  # A weight changes only if the loss falls below this share.


@dataclass
class HeldOutRun:
    """Consecutive rows, scored by emission models that were fitted without them."""

    codes: np.ndarray  # NONE for the lead-in rows
    logs: np.ndarray
    mean_squares: np.ndarray  # rows × residuals, under the true class
    normal_squares: np.ndarray  # each row's mean square of the dynamic residuals under normal


class NegativeControls:
    """Windows of held-out rows that look normal: those of normal, and those of faint faults.

    A few normal runs do not show how far the plant wanders. But to each fault, the runs of the
    other faint faults are further runs without it, and it must not find evidence in them.
    """

    def __init__(self, runs: list[HeldOutRun], normal: int) -> None:
        windows = [
            (code, run.logs[:, rows].mean(axis=1), run.normal_squares[rows].mean())
            for run in runs
            for code in np.unique(run.codes[run.codes != NONE])
            for own in [np.flatnonzero(run.codes == code)]
            for rows in np.array_split(own, max(len(own) // _WINDOW_ROWS, 1))
        ]
        codes, logs, squares = map(np.array, zip(*windows, strict=True))
        is_normal = codes == normal
        kept = is_normal | (squares < _FAINT * np.median(squares[is_normal]))
        self._codes, self._logs, self._is_control = codes, logs - logs[:, :, [normal]], kept

    def penalty(self, fault: int, weights: np.ndarray) -> float:
        """The evidence per row that the fault seldom gets by chance."""
        return max(self._level(fault, weights, _SPREADS), 0.0)

    def is_within_chance(self, fault: int, weights: np.ndarray) -> bool:
        """Whether the fault's own evidence is too near what the controls reach."""
        own = self._logs[self._codes == fault, :, fault] @ weights
        return bool(len(own) and np.median(own) <= self._level(fault, weights, 2 * _SPREADS))

    def _level(self, fault: int, weights: np.ndarray, spreads: float) -> float:
        evidence = self._logs[self._is_control & (self._codes != fault), :, fault] @ weights
        median, high = np.quantile(evidence, [0.5, 0.85])
        return float(median + spreads * (high - median))


class FilterTuner:
    """`few_runs` are the faults whose examples, with normal's, cannot show what chance can do."""

    def __init__(
        self, runs: list[HeldOutRun], settings: HMMSettings, normal: int, few_runs: np.ndarray
    ) -> None:
        self._runs, self._settings, self._few_runs = runs, settings, few_runs
        self._controls = NegativeControls(runs, normal) if len(few_runs) else None
        codes = np.concatenate([run.codes for run in runs])
        self._scored = codes != NONE
        self._truth = codes[self._scored]
        self._counts = np.bincount(self._truth)

    def tune(
        self, best: ForwardFilter, models: list[int], leads: tuple[float, ...]
    ) -> ForwardFilter:
        """Coordinate descent on the weights of these emission models, and then the penalties.

        The normal `leads` are tried after the filter's own.
        """
        best = self._with_weights(best, best.weights)
        least = self._loss(best)
        for model in models * 2:
            for weight in _DYNAMIC_WEIGHTS if model == DYNAMIC else _WEIGHTS:
                weights = best.weights.copy()
                weights[model] = weight
                if not weights.any() or weight == best.weights[model]:
                    continue
                candidate = self._with_weights(best, weights)
                if (loss := self._loss(candidate)) < _LOSS_RATIO * least:
                    best, least = candidate, loss
        if best.normal == NONE:
            return best
        candidates = [best, *(replace(best, normal_lead=lead) for lead in leads)]
        return min(map(self._penalised, candidates), key=self._loss)

    def within_chance(self, tuned: ForwardFilter) -> list[int]:
        """The faults that look no more unusual than the plant's own wandering."""
        controls = self._controls
        return [
            k for k in self._few_runs if controls and controls.is_within_chance(k, tuned.weights)
        ]

    def _with_weights(self, candidate: ForwardFilter, weights: np.ndarray) -> ForwardFilter:
        penalties = np.zeros(len(candidate.initial))
        if controls := self._controls:
            penalties[self._few_runs] = [controls.penalty(k, weights) for k in self._few_runs]
        return replace(candidate, weights=weights, penalties=penalties)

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
        penalties = np.maximum(candidate.penalties, _LEAST_PENALTY * faults)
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
