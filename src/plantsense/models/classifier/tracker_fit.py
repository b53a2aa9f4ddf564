"""Learning a tracker, with every setting taken from rows that its witnesses did not see."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from plantsense.dynamics.holding import FROZEN
from plantsense.dynamics.tracking import (
    MISFIT_RATE,
    MOST_EVIDENCE,
    MOST_MISFIT,
    SETTLED_ROWS,
    follow,
)
from plantsense.models.classifier.behaviours_fit import learn_behaviours
from plantsense.models.classifier.examples import Examples
from plantsense.models.classifier.importance import tag_weights
from plantsense.models.classifier.scorers import Scorer
from plantsense.models.classifier.tracker import Tracker, Trust, Witnesses

LAGS = 3
_ROWS_PER_CLASS = 10_000
_TRUSTS = (1.0, 0.5, 0.25, 0.1)
_CLEARINGS = (MOST_EVIDENCE, 2.0, 0.6)
_LEAST_HANDICAP = 0.1
_FAULT_TO_FAULT = 0.01  # the share of a fault's ends that lead straight to another fault
_FALSE_NAMES = 0.005  # the share of held-out normal rows that may be called a fault
_LEAST_LIMIT = 6.0
_LIMIT_MARGIN = 1.5

Learner = Callable[[Examples], Scorer]


@dataclass
class _Trial:
    """One stretch of held-out rows as the witnesses saw it. Lead-in rows have the code -1."""

    codes: np.ndarray
    behaviour: np.ndarray
    appearance: np.ndarray
    misfit: np.ndarray  # rows × tags: the running squared error of the true class


def learn_tracker(examples: Examples, learner: Learner | None, alone: bool = False) -> Tracker:
    """`learner` adds evidence from each row by itself, which names the class `alone` if asked."""
    first_belief, switches = _habits(examples)
    examples = examples.thinned(_ROWS_PER_CLASS)
    trials = [
        trial
        for train, test in examples.splits()
        for trial in _trials(_witnesses(train, learner), test)
    ]
    tuning = _Tuning(trials, first_belief, switches, examples.normal)
    pairs = [] if alone else list(product(_TRUSTS, [0.0]))
    trust = tuning.best([*pairs, *product([0.0] if alone else _TRUSTS, _TRUSTS if learner else ())])
    return Tracker(
        examples.classes,
        _witnesses(examples, learner if trust.appearance else None),
        trust,
        first_belief,
        switches,
        *_limits(trials, examples),
        tag_weights(examples),
    )


def _witnesses(examples: Examples, learner: Learner | None) -> Witnesses:
    classes = range(len(examples.classes))
    frozen = [
        (examples.block.quality[examples.of_class(k)] == FROZEN).mean(axis=0) for k in classes
    ]
    return Witnesses(
        learn_behaviours(examples, LAGS),
        learn_behaviours(examples, 0),
        learner(examples) if learner else None,
        np.log(examples.counts / examples.counts.sum() + 0.01),
        np.max(frozen, axis=0) > 0.2,
    )


def _habits(examples: Examples) -> tuple[np.ndarray, np.ndarray]:
    """The belief after a break, and how often each class gives way to each other."""
    count, normal = len(examples.classes), examples.normal
    starts = examples.spell_starts
    spells = np.bincount(examples.codes[starts[examples.used[starts]]], minlength=count)
    leaving = np.minimum(np.maximum(spells, 1) / examples.counts, 0.5)
    onward, first_belief = 1 - np.eye(count), np.ones(count)
    if normal is not None:
        onward[:, normal] *= max(count - 2, 1) / _FAULT_TO_FAULT
        first_belief[normal] = 10 * (count - 1)
    onward *= (leaving / onward.sum(axis=1))[:, None]
    return first_belief / first_belief.sum(), onward + np.diag(1 - leaving)


def _trials(witnesses: Witnesses, test: Examples) -> list[_Trial]:
    from scipy.signal import lfilter

    trials = []
    for rows in test.stretches():
        state, block, truth = witnesses.start(), test.block[rows], test.codes[rows]
        logs, own, done = [], [], 0
        for piece in witnesses.pieces(block):
            errors, piece_logs = witnesses.behaviour(state, piece)
            own.append(witnesses.own_errors(errors, piece, truth[done : done + len(piece)]))
            logs.append(piece_logs)
            done += len(piece)
        excess = np.minimum(np.vstack(own) ** 2, MOST_MISFIT) - 1
        excess[~test.used[rows]] = 0
        misfit = 1 + lfilter([MISFIT_RATE], [1, MISFIT_RATE - 1], excess, axis=0)
        codes = np.where(test.used[rows], truth, -1)
        trials.append(_Trial(codes, np.vstack(logs), witnesses.appearance(block), misfit))
    return trials


class _Tuning:
    """Replays the trials under different trusts."""

    def __init__(
        self, trials: list[_Trial], belief: np.ndarray, switches: np.ndarray, normal: int | None
    ) -> None:
        self.trials, self.belief, self.switches, self.normal = trials, belief, switches, normal
        codes = np.concatenate([trial.codes for trial in trials])
        self.scored = codes >= 0
        self.codes = codes[self.scored]
        self.quiet = np.concatenate([self._quiet(trial.codes) for trial in trials])[self.scored]

    def best(self, pairs: list[tuple[float, float]]) -> Trust:
        """From these trusts in the behaviours and in the scorer."""
        plain = Trust(0.0, 0.0, np.zeros(len(self.belief)), self.normal, _CLEARINGS[0])
        trusts = (replace(plain, behaviour=first, appearance=second) for first, second in pairs)
        trust = min(trusts, key=self._loss)
        if self.normal is None:
            return trust
        trusts = (self._keeping_normal(replace(trust, clearing=each)) for each in _CLEARINGS)
        return min(trusts, key=self._loss)

    def _loss(self, trust: Trust) -> float:
        """The Brier score, with every class counting equally."""
        beliefs, _ = self._replay(trust)
        beliefs[np.arange(len(beliefs)), self.codes] -= 1
        return float(np.square(beliefs).sum(axis=1) @ (1 / np.bincount(self.codes)[self.codes]))

    def _keeping_normal(self, trust: Trust) -> Trust:
        """Handicap the faults that normal rows are mistaken for, until they no longer are."""
        if not self.quiet.any():
            return trust
        faults = np.arange(len(self.belief)) != self.normal
        handicaps = _LEAST_HANDICAP * faults
        for _ in range(12):
            trust = replace(trust, handicaps=handicaps)
            named = self._replay(trust)[1][self.quiet]
            shares = np.bincount(named, minlength=len(faults)) / len(named) * faults
            if shares.sum() <= _FALSE_NAMES:
                break
            handicaps = np.where(shares > shares.max() / 4, 1.3 * handicaps + 0.02, handicaps)
        return trust

    def _quiet(self, codes: np.ndarray) -> np.ndarray:
        """Normal rows, apart from those just after a fault, where the plant is still settling."""
        upsets = np.convolve(codes != self.normal, np.ones(SETTLED_ROWS))
        return upsets[: len(codes)] == 0

    def _replay(self, trust: Trust) -> tuple[np.ndarray, np.ndarray]:
        evidence = (trust.evidence(trial.behaviour, trial.appearance) for trial in self.trials)
        runs = [follow(each, self.switches, self.belief.copy(), -1) for each in evidence]
        beliefs, named = (np.concatenate(parts)[self.scored] for parts in zip(*runs, strict=True))
        return beliefs, named


def _limits(trials: list[_Trial], examples: Examples) -> tuple[np.ndarray, np.ndarray]:
    """How badly each class may fit each tag, and which faults outgrow their own examples."""
    codes = np.concatenate([trial.codes for trial in trials])
    misfit = np.vstack([trial.misfit for trial in trials])
    own = [misfit[codes == code] for code in range(len(examples.classes))]
    highs = np.array([np.quantile(each, 0.98, axis=0) for each in own])
    limits = np.maximum(_LIMIT_MARGIN * highs, _LEAST_LIMIT)
    if examples.normal is None:
        return limits, np.zeros(len(own), bool)
    usual = limits[examples.normal]
    grows = np.array([(each[len(each) // 2 :] > usual).any(axis=1).mean() > 0.1 for each in own])
    return np.maximum(limits, usual), grows
