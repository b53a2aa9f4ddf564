"""How the tags depend on each other and on the two rows before: a Gaussian over three rows."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from plantsense.jobs.monitor.drift import Drift
from plantsense.jobs.monitor.history import FOLDS, History, Moments, Piece
from plantsense.jobs.monitor.recursions import follow
from plantsense.modelfile.codec import stored_form
from plantsense.numerics.imputation import impute

LAGS = 2
_SMOOTHING = 8  # rows
_NOISE_KEPT = 0.05  # Smoothed rows are few in effect, so their relations lean on those of all rows.
_RIDGES = (1e-5, 1e-4, 1e-3, 1e-2, 1e-1, 1.0)


@stored_form("monitor recent rows", version=1)
@dataclass
class Recent:
    rows: np.ndarray
    absent: np.ndarray
    baselines: np.ndarray
    count: int = 0  # since the last break, up to LAGS

    @classmethod
    def start(cls, drift: Drift) -> Self:
        shape = (LAGS, len(drift.unexplained))
        return cls(np.zeros(shape), np.zeros(shape, bool), drift.start())

    def extend(self, drift: Drift, scaled: np.ndarray, absent: np.ndarray) -> "Windows":
        baselines = drift.baselines(self.baselines, scaled, absent)
        rows = scaled - baselines
        if not self.count:
            self.rows[:], self.absent[:] = rows[0], absent[0]
        rows, absent = np.concatenate([self.rows, rows]), np.concatenate([self.absent, absent])
        first = LAGS - self.count
        self.rows, self.absent = rows[-LAGS:].copy(), absent[-LAGS:].copy()
        self.count = min(self.count + len(scaled), LAGS)
        holes = _lagged(absent) if np.count_nonzero(absent) else None
        return Windows(_lagged(rows), holes, first, baselines)


class Windows(NamedTuple):
    """Each row followed by the two before it. The rows before `first` have no real past."""

    cells: np.ndarray
    absent: np.ndarray | None
    first: int
    baselines: np.ndarray  # taken off the rows


@stored_form("monitor relations", version=1)
@dataclass(frozen=True)
class Relations:
    mean: np.ndarray
    precision: np.ndarray  # of a window
    row_precision: np.ndarray  # of one row alone
    slow_precision: np.ndarray  # of a smoothed row

    def __post_init__(self) -> None:
        if self.precision.shape != self.mean.shape * 2:
            raise ValueError("The relations do not fit their mean.")

    def complete(self, windows: Windows) -> np.ndarray:
        """The windows less their mean, absent cells at their likeliest values. Works in place.

        An error computed from such cells is the average of what it could have been, so an
        outage makes it smaller and raises no alarm.
        """
        cells = windows.cells
        cells -= self.mean
        if windows.absent is not None:
            impute(cells, windows.absent, self.precision)
        return cells

    @cached_property
    def surprise(self) -> np.ndarray:
        """Turns a window into each tag's standardised error given all else in it."""
        return _errors(self.precision[:, : len(self.row_precision)])

    @cached_property
    def misfit(self) -> np.ndarray:
        """Turns a row into each tag's standardised error given the other tags."""
        return _errors(self.row_precision)

    @cached_property
    def slow_misfit(self) -> np.ndarray:
        return _errors(self.slow_precision)


@dataclass(frozen=True)
class Learned:
    """The relations of a whole history, and of the history without each of its folds."""

    windows: Moments
    smoothed: Moments
    related: np.ndarray
    ridge: float

    @classmethod
    def of(cls, history: History, drift: Drift, related: np.ndarray) -> Self:
        """Doubtful cells start at their held values, and are then imputed a few times over."""
        good = history.survey.good[related].min(initial=1)
        moments = _moments(history, drift, None)
        learned = cls(*moments, related, _best_ridge(moments[0], related))
        for _ in range(0 if good > 0.995 else 1 if good > 0.95 else 3):
            learned = cls(*_moments(history, drift, learned.whole), related, learned.ridge)
        return learned

    @cached_property
    def whole(self) -> Relations:
        return self._without(None)

    @cached_property
    def folds(self) -> list[Relations]:
        return [self._without(fold) for fold in range(FOLDS)]

    def surprise_spread(self) -> np.ndarray:
        """How large each tag's surprise is on rows held out, leaving aside its worst fold."""
        sums = [self.windows.squares(k, of.mean, of.surprise) for k, of in enumerate(self.folds)]
        squares = np.array(sums) / self.windows.counts.clip(1)[:, None]
        return np.sqrt(np.sort(squares, axis=0)[:-1].mean(axis=0).clip(1e-12))

    def _without(self, fold: int | None) -> Relations:
        (mean, covariance), tags = self.windows.gaussian(fold), len(self.related)
        row = covariance[:tags, :tags]
        slow = self.smoothed.gaussian(fold)[1] + _NOISE_KEPT * row
        return Relations(
            mean,
            _precision(covariance, self.related, self.ridge),
            _precision(row, self.related, self.ridge),
            _precision(slow, self.related, self.ridge / _SMOOTHING),
        )


def replay(
    history: History, drift: Drift, pieces: list[Piece]
) -> Iterator[tuple[Piece, np.ndarray, np.ndarray, Windows]]:
    """Each of some pieces of a history, with its scaled rows, doubtful cells and windows."""
    wanted = {piece.rows.start for piece in pieces}
    for piece in history.pieces:
        if piece.after_break:
            recent = Recent.start(drift)
        if piece.rows.start in wanted:
            scaled, doubtful = history.scaled(piece)
            yield piece, scaled, doubtful, recent.extend(drift, scaled, doubtful)
        else:
            recent.count = 0
            if len(drift.tags):
                drift.baselines(recent.baselines, *history.scaled(piece))


def _moments(history: History, drift: Drift, rough: Relations | None) -> tuple[Moments, Moments]:
    """Of the windows and of the smoothed rows. `rough` relations fill the doubtful cells."""
    tags = history.width
    of_windows, of_smoothed, unbounded = (
        Moments((LAGS + 1) * tags),
        Moments(tags),
        np.full(tags, np.inf),
    )
    for piece, _, doubtful, windows in replay(history, drift, history.sample):
        if windows.first:
            means = np.zeros((tags, 2))
        if rough is not None and windows.absent is not None:
            windows.cells[:] = rough.complete(windows) + rough.mean
        of_windows.add(piece.fold, windows.cells[windows.first :])
        rows, skipped = windows.cells[:, :tags].copy(), np.zeros_like(doubtful)
        of_smoothed.add(piece.fold, follow(rows, skipped, 1 / _SMOOTHING, unbounded, means))
    return of_windows, of_smoothed


def _best_ridge(moments: Moments, related: np.ndarray) -> float:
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
    return np.linalg.inv(covariance * np.outer(kept, kept) + np.diag(np.where(kept, ridge, 1.0)))


def _errors(precision: np.ndarray) -> np.ndarray:
    return precision / np.sqrt(precision.diagonal())


def _lagged(rows: np.ndarray) -> np.ndarray:
    return np.concatenate([rows[2:], rows[1:-1], rows[:-2]], axis=1)
