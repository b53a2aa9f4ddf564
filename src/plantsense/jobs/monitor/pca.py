"""The classic monitor: Hotelling's T² and the squared prediction error of a PCA model."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from plantsense.jobs.monitor.alarms import (
    MOST_SUSPECTS,
    AlarmRule,
    HeldOut,
    answer,
    calibrate,
    evidence,
    tag_weights,
)
from plantsense.jobs.monitor.history import FOLDS, History, Moments, Scaling
from plantsense.modelfile.codec import stored_form
from plantsense.numerics.imputation import impute
from plantsense.runtime.block import Block
from plantsense.runtime.outputs import Outputs

_VARIANCE_KEPT = 0.9
_LISTED = 0.5  # of the largest contribution


@stored_form("principal components", version=1)
@dataclass(frozen=True)
class Components:
    mean: np.ndarray
    loadings: np.ndarray  # tags × components
    variances: np.ndarray
    noise: float  # the mean variance of the components left out

    @classmethod
    def of(cls, mean: np.ndarray, covariance: np.ndarray, count: int | None = None) -> Self:
        variances, axes = np.linalg.eigh(covariance)
        variances, axes = variances[::-1].clip(1e-9), axes[:, ::-1]
        if count is None:
            count = 1 + int(np.sum(variances.cumsum() < _VARIANCE_KEPT * variances.sum()))
        noise = variances[count:].mean() if count < len(mean) else 1.0
        return cls(mean, axes[:, :count].copy(), variances[:count], float(max(noise, 1e-6)))

    def centred(self, scaled: np.ndarray, absent: np.ndarray) -> np.ndarray:
        rows = scaled - self.mean
        if np.count_nonzero(absent):
            impute(rows, absent, self._precision)
        return rows

    def statistics(self, rows: np.ndarray) -> np.ndarray:
        """2 × rows: T², and the squared prediction error."""
        squares = (rows @ self.loadings) ** 2
        errors = np.einsum("ij,ij->i", rows, rows) - squares.sum(axis=1)
        return np.array([squares @ (1 / self.variances), errors.clip(0)])

    def contributions(self, rows: np.ndarray) -> np.ndarray:
        """2 × rows × tags: what each tag adds to T², and to the squared prediction error."""
        scores = rows @ self.loadings
        errors = rows - scores @ self.loadings.T
        return np.array([scores / np.sqrt(self.variances) @ self.loadings.T, errors]) ** 2

    @cached_property
    def _precision(self) -> np.ndarray:
        inside = (self.loadings * (1 / self.variances - 1 / self.noise)) @ self.loadings.T
        return inside + np.eye(len(self.mean)) / self.noise


@stored_form("pca monitor", version=1)
@dataclass(frozen=True)
class PCAMonitor:
    """The score is the larger of the two statistics over its limit. The state is the alarm's."""

    scaling: Scaling
    components: Components
    limits: np.ndarray
    rule: AlarmRule

    def start(self) -> np.ndarray:
        return self.rule.start()

    def restart(self, state: np.ndarray) -> None:
        self.rule.restart(state)

    def run(self, state: np.ndarray, block: Block) -> Outputs:
        rows = self._rows(block)
        scores = (self.components.statistics(rows) / self.limits[:, None]).max(axis=0)
        alarms = self.rule.apply(scores, state)
        suspects = np.full((len(block), min(MOST_SUSPECTS, len(block.tags))), -1)
        if np.count_nonzero(alarms):
            shares = self.components.contributions(rows[alarms > 0]) / self.limits[:, None, None]
            suspects[alarms > 0] = _largest(shares.sum(axis=0))
        return answer(block, tag_weights(self.scaling.spread > 0), scores, alarms, suspects)

    def expect(self, state: np.ndarray, block: Block) -> np.ndarray:
        """Each row as its components rebuild it."""
        loadings = self.components.loadings
        return self.scaling.undo(self._rows(block) @ loadings @ loadings.T + self.components.mean)

    def sensitivity(self) -> np.ndarray:
        """The smallest step, in each tag's units, that takes a statistic's mean to its limit."""
        tags, kept = self.components.loadings.shape
        usual = np.array([kept, self.components.noise * (tags - kept)])
        room = (self.limits - usual).clip(1e-12)[:, None]
        growth = self.components.contributions(np.eye(tags)).sum(axis=2).clip(1e-30)
        spread = self.scaling.spread
        return np.sqrt(room / growth).min(axis=0) * np.where(spread > 0, spread, np.inf)

    @property
    def wandering(self) -> np.ndarray:
        return np.empty(0, int)

    def _rows(self, block: Block) -> np.ndarray:
        return self.components.centred(self.scaling(block.values), self.scaling.absent(block))


def fit_pca(history: History, false_alarms: float, rule: AlarmRule) -> tuple[PCAMonitor, HeldOut]:
    """The limits come from rows held out: the textbook's assume independent Gaussian rows."""
    moments = Moments(len(history.block.tags))
    for piece in history.pieces:
        moments.add(piece.fold, history.scaled(piece)[0])
    whole = Components.of(*moments.gaussian())
    folds = [Components.of(*moments.gaussian(k), len(whole.variances)) for k in range(FOLDS)]
    found = []
    for piece in history.pieces:
        shares = folds[piece.fold].contributions(folds[piece.fold].centred(*history.scaled(piece)))
        rows = np.arange(piece.rows.start, piece.rows.stop)
        found.append((rows, shares.sum(axis=2).T, shares.argmax(axis=2).T))
    rows, statistics, tags = map(np.concatenate, zip(*found, strict=True))
    allowed = false_alarms * evidence(len(history), false_alarms)
    # With every component kept the prediction error is only rounding, and must set no limit.
    limits = calibrate(statistics, rule, allowed, low=1e-3)
    heights = statistics / limits
    held_out = HeldOut(
        rows, heights.max(axis=1), tags[np.arange(len(rows)), heights.argmax(axis=1)]
    )
    return PCAMonitor(history.survey.scaling, whole, limits, rule), held_out


def _largest(shares: np.ndarray) -> np.ndarray:
    order = np.argsort(-shares, axis=1, kind="stable")[:, :MOST_SUSPECTS]
    ranked = np.take_along_axis(shares, order, axis=1)
    return np.where(ranked >= _LISTED * ranked[:, :1], order, -1)
