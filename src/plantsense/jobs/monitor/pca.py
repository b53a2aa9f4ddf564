"""The classic monitor: Hotelling's T² and the squared prediction error of a PCA model."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np

from plantsense.jobs.monitor.alarms import (
    AlarmRule,
    HeldOutRows,
    OutputRule,
    allowed_share,
    calibrate,
    latch,
)
from plantsense.jobs.monitor.normal_data import FOLDS, FoldMoments, NormalData, TagScales
from plantsense.modelfile.codec import stored_form
from plantsense.numerics.imputation import impute
from plantsense.runtime.block import Block
from plantsense.runtime.outputs import Outputs

_VARIANCE_KEPT = 0.9


@dataclass(frozen=True)
class PrincipalComponents:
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


@stored_form("pca monitor", version=2)
@dataclass(frozen=True)
class PCAMonitor:
    """The score is the larger of the two statistics over its limit. The state is the alarm's."""

    scales: TagScales
    components: PrincipalComponents
    limits: np.ndarray
    rule: AlarmRule
    output_rule: OutputRule = field(default_factory=OutputRule)
    least_contribution: float = 0.5  # of the largest, for a tag to be a suspect

    def start(self) -> np.ndarray:
        return self.rule.start()

    def restart(self, state: np.ndarray) -> None:
        self.rule.restart(state)

    def run(self, state: np.ndarray, block: Block) -> Outputs:
        rows = self._rows(block)
        scores = (self.components.statistics(rows) / self.limits[:, None]).max(axis=0)
        # The statistics are squares, and an excursion is a distance.
        excursions = np.where(self.scales.absent(block).all(axis=1), np.nan, np.sqrt(scores))
        latch(self.rule, scores, excursions, state, alarms := np.empty(len(block)))
        suspects = np.full((len(block), min(self.output_rule.most_suspects, len(block.tags))), -1)
        if np.count_nonzero(alarms):
            shares = self.components.contributions(rows[alarms > 0]) / self.limits[:, None, None]
            suspects[alarms > 0] = self._largest(shares.sum(axis=0))
        weights = self.output_rule.weights(self.scales.spread)
        return self.output_rule.outputs(block, weights, scores, alarms, suspects)

    def expect(self, state: np.ndarray, block: Block) -> np.ndarray:
        """Each row as its components rebuild it."""
        loadings = self.components.loadings
        return self.scales.unscale(self._rows(block) @ loadings @ loadings.T + self.components.mean)

    def sensitivity(self) -> np.ndarray:
        """The smallest step, in each tag's units, that takes a statistic's mean to its limit."""
        tags, kept = self.components.loadings.shape
        usual = np.array([kept, self.components.noise * (tags - kept)])
        room = (self.limits - usual).clip(1e-12)[:, None]
        growth = self.components.contributions(np.eye(tags)).sum(axis=2).clip(1e-30)
        spread = self.scales.spread
        return np.sqrt(room / growth).min(axis=0) * np.where(spread > 0, spread, np.inf)

    def _largest(self, shares: np.ndarray) -> np.ndarray:
        order = np.argsort(-shares, axis=1, kind="stable")[:, : self.output_rule.most_suspects]
        ranked = np.take_along_axis(shares, order, axis=1)
        return np.where(ranked >= self.least_contribution * ranked[:, :1], order, -1)

    def _rows(self, block: Block) -> np.ndarray:
        return self.components.centred(
            self.scales.scaler.transform(block.values), self.scales.absent(block)
        )


def fit_pca(
    data: NormalData, false_alarms: float, rule: AlarmRule
) -> tuple[PCAMonitor, HeldOutRows]:
    """The limits come from rows held out: the textbook's assume independent Gaussian rows."""
    moments = FoldMoments(len(data.block.tags))
    for piece in data.pieces:
        moments.add(piece.fold, data.scaled(piece)[0])
    whole = PrincipalComponents.of(*moments.gaussian())
    folds = [
        PrincipalComponents.of(*moments.gaussian(k), len(whole.variances)) for k in range(FOLDS)
    ]
    found = []
    for piece in data.pieces:
        shares = folds[piece.fold].contributions(folds[piece.fold].centred(*data.scaled(piece)))
        rows = np.arange(piece.rows.start, piece.rows.stop)
        found.append((rows, shares.sum(axis=2).T, shares.argmax(axis=2).T))
    rows, statistics, tags = map(np.concatenate, zip(*found, strict=True))
    # With every component kept the prediction error is only rounding, and must set no limit.
    limits = calibrate(statistics, rule, allowed_share(len(data), false_alarms), low=1e-3)
    heights = statistics / limits
    held_out = HeldOutRows(
        rows, heights.max(axis=1), tags[np.arange(len(rows)), heights.argmax(axis=1)]
    )
    return PCAMonitor(data.statistics.scales, whole, limits, rule), held_out
