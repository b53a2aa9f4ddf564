"""How the tags depend on each other and on the two rows before: a Gaussian over three rows."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from plantsense.jobs.monitor.charts.drift import Drift, MovingMeans, follow
from plantsense.jobs.monitor.normal_data import FOLDS, FoldMoments, NormalData, Piece
from plantsense.numerics.gaussian import ridge_precision
from plantsense.numerics.imputation import impute

LAGS = 2
_SMOOTHING = 8  # rows
_NOISE_KEPT = (
    0.05  # Smoothed rows are few in effect, so their relations borrow from those of all rows.
)
_WORTH_A_RIDGE = 1.3  # the factor by which a larger ridge must lower a tag's squared errors
_RIDGES = (1e-5, 1e-4, 1e-3, 1e-2, 1e-1, 1.0)


@dataclass
class RecentRows:
    rows: np.ndarray
    absent: np.ndarray
    baselines: MovingMeans
    count: int = 0  # since the last break, up to LAGS

    @classmethod
    def start(cls, drift: Drift) -> Self:
        shape = (LAGS, len(drift.unexplained))
        return cls(np.zeros(shape), np.zeros(shape, bool), drift.start())

    def extend(self, drift: Drift, scaled: np.ndarray, absent: np.ndarray) -> "LaggedRows":
        baselines = drift.baselines(self.baselines, scaled, absent)
        rows = scaled - baselines if len(drift.tags) else scaled
        if not self.count:
            self.rows[:], self.absent[:] = rows[0], absent[0]
        rows, absent = np.concatenate([self.rows, rows]), np.concatenate([self.absent, absent])
        first = LAGS - self.count
        self.rows, self.absent = rows[-LAGS:].copy(), absent[-LAGS:].copy()
        self.count = min(self.count + len(scaled), LAGS)
        lagged_absent = _lagged(absent) if np.count_nonzero(absent) else None
        return LaggedRows(_lagged(rows), lagged_absent, first, baselines)


class LaggedRows(NamedTuple):
    """Each row followed by the two before it. The rows before `first` have no real past."""

    cells: np.ndarray
    absent: np.ndarray | None
    first: int
    baselines: np.ndarray  # taken off the rows


@dataclass(frozen=True)
class Relations:
    mean: np.ndarray
    precision: np.ndarray  # of a window
    row_precision: np.ndarray  # of one row alone
    slow_precision: np.ndarray  # of a smoothed row

    def __post_init__(self) -> None:
        if self.precision.shape != self.mean.shape * 2:
            raise ValueError("The relations do not fit their mean.")

    def complete(self, lagged: LaggedRows) -> np.ndarray:
        """The lagged less their mean, absent cells at their likeliest values. Works in place.

        An error computed from such cells is the average of what it could have been, so an
        outage makes it smaller and raises no alarm.
        """
        cells = lagged.cells
        cells -= self.mean
        if lagged.absent is not None:
            impute(cells, lagged.absent, self.precision)
        return cells

    @cached_property
    def innovation(self) -> np.ndarray:
        """Turns a window into each tag's standardised error given all else in it."""
        return _errors(self.precision[:, : len(self.row_precision)])

    @cached_property
    def residual(self) -> np.ndarray:
        """Turns a row into each tag's standardised error given the other tags."""
        return _errors(self.row_precision)

    @cached_property
    def slow_residual(self) -> np.ndarray:
        return _errors(self.slow_precision)


@dataclass(frozen=True)
class RelationsFit:
    """The relations of a whole history, and of the history without each of its folds."""

    lagged: FoldMoments
    smoothed: FoldMoments
    related: np.ndarray
    ridge: float
    by_tag: bool  # whether each tag's relation within a row has a ridge of its own

    @classmethod
    def of(cls, data: NormalData, drift: Drift, related: np.ndarray, by_tag: bool) -> Self:
        """Doubtful cells start at their held values, and are then imputed a few times over."""
        good = data.statistics.good[related].min(initial=1)
        moments = _moments(data, drift, None)
        learned = cls(*moments, related, _best_ridge(moments[0], related), by_tag)
        for _ in range(0 if good > 0.995 else 1 if good > 0.95 else 3):
            learned = cls(*_moments(data, drift, learned.whole), related, learned.ridge, by_tag)
        return learned

    @cached_property
    def whole(self) -> Relations:
        return self._without(None)

    @cached_property
    def folds(self) -> list[Relations]:
        return [self._without(fold) for fold in range(FOLDS)]

    def innovation_spread(self) -> np.ndarray:
        """How large each tag's innovation is on rows held out, leaving aside its worst fold."""
        sums = [self.lagged.squares(k, of.mean, of.innovation) for k, of in enumerate(self.folds)]
        squares = np.array(sums) / self.lagged.counts.clip(1)[:, None]
        return np.sqrt(np.sort(squares, axis=0)[:-1].mean(axis=0).clip(1e-12))

    def _row_precision(self, covariance: np.ndarray) -> np.ndarray:
        precision = _precision(covariance, self.related, self.ridge)
        for ridge in np.unique(self._tag_ridges) if self.by_tag else ():
            own = self._tag_ridges == ridge
            precision[:, own] = _precision(covariance, self.related, ridge)[:, own]
        return precision

    @cached_property
    def _tag_ridges(self) -> np.ndarray:
        """By the errors of all folds: one fold in which a relation fails sets its limit."""
        tags = len(self.related)
        squares = np.zeros((len(_RIDGES), tags))
        for fold in range(FOLDS):
            mean, covariance = self.lagged.gaussian(fold)
            for number, ridge in enumerate(_RIDGES):
                weights = np.zeros((len(mean), tags))
                weights[:tags] = _precision(covariance[:tags, :tags], self.related, ridge)
                squares[number] += self.lagged.squares(fold, mean, weights / weights.diagonal())
        is_sound = squares <= _WORTH_A_RIDGE * squares.min(axis=0)
        return np.maximum(np.array(_RIDGES)[is_sound.argmax(axis=0)], self.ridge)

    def _without(self, fold: int | None) -> Relations:
        (mean, covariance), tags = self.lagged.gaussian(fold), len(self.related)
        row = covariance[:tags, :tags]
        slow = self.smoothed.gaussian(fold)[1] + _NOISE_KEPT * row
        return Relations(
            mean,
            _precision(covariance, self.related, self.ridge),
            self._row_precision(row),
            _precision(slow, self.related, self.ridge / _SMOOTHING),
        )


def lagged_pieces(
    data: NormalData, drift: Drift, pieces: list[Piece]
) -> Iterator[tuple[Piece, np.ndarray, np.ndarray, LaggedRows]]:
    """Each of some pieces of a history, with its scaled rows, doubtful cells and lagged."""
    wanted = {piece.rows.start for piece in pieces}
    for piece in data.pieces:
        if piece.after_break:
            recent = RecentRows.start(drift)
        if piece.rows.start in wanted:
            scaled, doubtful = data.scaled(piece)
            yield piece, scaled, doubtful, recent.extend(drift, scaled, doubtful)
        else:
            recent.count = 0
            if len(drift.tags):
                drift.baselines(recent.baselines, *data.scaled(piece))


def _moments(
    data: NormalData, drift: Drift, rough: Relations | None
) -> tuple[FoldMoments, FoldMoments]:
    """Of the lagged and of the smoothed rows. `rough` relations fill the doubtful cells."""
    tags = data.width
    of_lagged, of_smoothed, unbounded = (
        FoldMoments((LAGS + 1) * tags),
        FoldMoments(tags),
        np.full(tags, np.inf),
    )
    for piece, _, doubtful, lagged in lagged_pieces(data, drift, data.sample):
        if lagged.first:
            means = MovingMeans.start(tags)
        if rough is not None and lagged.absent is not None:
            lagged.cells[:] = rough.complete(lagged) + rough.mean
        of_lagged.add(piece.fold, lagged.cells[lagged.first :])
        rows, skipped = lagged.cells[:, :tags].copy(), np.zeros_like(doubtful)
        of_smoothed.add(piece.fold, follow(rows, skipped, 1 / _SMOOTHING, unbounded, means))
    return of_lagged, of_smoothed


def _best_ridge(moments: FoldMoments, related: np.ndarray) -> float:
    """By the geometric mean of held-out errors, which no wild tag or day can dominate."""
    losses = np.zeros(len(_RIDGES))
    for fold in range(1, FOLDS, 2):
        mean, covariance = moments.gaussian(fold)
        for number, ridge in enumerate(_RIDGES):
            weights = _precision(covariance, related, ridge)[:, : len(related)]
            squares = moments.squares(fold, mean, weights / weights.diagonal())
            losses[number] += np.log(squares[related].clip(1e-12)).sum()
    return _RIDGES[losses.argmin()]


def _precision(covariance: np.ndarray, related: np.ndarray, ridge: float) -> np.ndarray:
    """Tags that are not `related` are made independent of everything."""
    kept = np.resize(related, len(covariance))
    return ridge_precision(covariance * np.outer(kept, kept), np.where(kept, ridge, 1.0))


def _errors(precision: np.ndarray) -> np.ndarray:
    return precision / np.sqrt(precision.diagonal())


def _lagged(rows: np.ndarray) -> np.ndarray:
    return np.concatenate([rows[2:], rows[1:-1], rows[:-2]], axis=1)
