"""Choosing how far to trust each witness, by replaying rows that they did not see."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from plantsense.jobs.classifier.recursions import MOST_EVIDENCE, SETTLED_ROWS, follow
from plantsense.jobs.classifier.tracker import Trust

_TRUSTS = (0.0, 0.03, 0.1, 0.25, 0.5, 1.0)
_CLEARINGS = (MOST_EVIDENCE, 2.0, 0.6)
_LEAST_HANDICAP = 0.1
_FALSE_NAMES = 0.005  # the share of held-out normal rows that may be called a fault
_FIRM = 0.9
_BENEFIT_OF_DOUBT = 10  # rows that every class is taken to have got right
_WORTH_A_CHANGE = 0.99


@dataclass
class Hearing:
    """One stretch of held-out rows as the witnesses saw it. Lead-in rows have the code -1."""

    codes: np.ndarray
    logs: np.ndarray
    misfit: np.ndarray  # rows × errors: the running square under the true class


@dataclass
class Tuning:
    hearings: list[Hearing]
    first_belief: np.ndarray
    switches: np.ndarray
    normal: int

    def best(self, first: np.ndarray, free: list[int]) -> Trust:
        """From the `first` weights, changing those of the `free` witnesses one at a time."""
        trust = Trust(first, np.zeros(len(self.first_belief)), self.normal, _CLEARINGS[0])
        least = self._loss(trust)
        for witness in free * 2:
            for weight in _TRUSTS:
                weights = np.where(np.arange(len(first)) == witness, weight, trust.weights)
                rival = replace(trust, weights=weights)
                if weights.any() and (loss := self._loss(rival)) < _WORTH_A_CHANGE * least:
                    trust, least = rival, loss
        if self.normal < 0:
            return trust
        trusts = (self._keeping_normal(replace(trust, clearing=each)) for each in _CLEARINGS)
        return min(trusts, key=self._loss)

    def reliability(self, trust: Trust, counts: np.ndarray) -> np.ndarray:
        """For a firm belief in each class, the shares of the true ones, if those have `counts`.

        The filter takes its witnesses at their word, and so is sure even where two classes look
        alike.
        """
        beliefs, named = self._replay(trust)
        firm = beliefs.max(axis=1) > _FIRM
        table = _BENEFIT_OF_DOUBT * np.diag(counts / self._counts)
        np.add.at(
            table, (named[firm], self._codes[firm]), (counts / self._counts)[self._codes[firm]]
        )
        return table / table.sum(axis=1, keepdims=True)

    def _loss(self, trust: Trust) -> float:
        """The share of wrong names, smoothed by the Brier score. Every class counts equally."""
        beliefs, named = self._replay(trust)
        beliefs[np.arange(len(beliefs)), self._codes] -= 1
        losses = (named != self._codes) + np.einsum("rc,rc->r", beliefs, beliefs) / 4
        return float(losses @ (1 / self._counts[self._codes]))

    def _keeping_normal(self, trust: Trust) -> Trust:
        """Handicap the faults that normal rows are mistaken for, until they no longer are."""
        if not self._quiet.any():
            return trust
        faults = np.arange(len(self.first_belief)) != self.normal
        handicaps = _LEAST_HANDICAP * faults
        for _ in range(12):
            trust = replace(trust, handicaps=handicaps)
            named = self._replay(trust)[1][self._quiet]
            shares = np.bincount(named, minlength=len(faults)) / len(named) * faults
            if shares.sum() <= _FALSE_NAMES:
                break
            handicaps = np.where(shares > shares.max() / 4, 1.3 * handicaps + 0.02, handicaps)
        return trust

    def _replay(self, trust: Trust) -> tuple[np.ndarray, np.ndarray]:
        evidence = (trust.evidence(hearing.logs) for hearing in self.hearings)
        runs = [follow(each, self.switches, self.first_belief.copy(), -1) for each in evidence]
        beliefs, named = (np.concatenate(parts)[self._scored] for parts in zip(*runs, strict=True))
        return beliefs, named

    @cached_property
    def _scored(self) -> np.ndarray:
        return np.concatenate([hearing.codes >= 0 for hearing in self.hearings])

    @cached_property
    def _codes(self) -> np.ndarray:
        return np.concatenate([hearing.codes for hearing in self.hearings])[self._scored]

    @cached_property
    def _counts(self) -> np.ndarray:
        return np.bincount(self._codes)

    @cached_property
    def _quiet(self) -> np.ndarray:
        """Normal rows, apart from those just after a fault, where the plant is still settling."""
        upsets = (hearing.codes != self.normal for hearing in self.hearings)
        recent = [np.convolve(each, np.ones(SETTLED_ROWS))[: len(each)] for each in upsets]
        return np.concatenate(recent)[self._scored] == 0
