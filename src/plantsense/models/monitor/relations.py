"""How the tags depend on each other and on the two rows before: a Gaussian over three rows."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from plantsense.core.storage import stored
from plantsense.dynamics.imputing import impute
from plantsense.models.monitor.drift import Drift
from plantsense.models.monitor.history import FOLDS, History, Moments, Piece

LAGS = 2
_RIDGES = (1e-5, 1e-4, 1e-3, 1e-2, 1e-1, 1.0)


@stored("monitor recent rows")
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


@stored("monitor relations")
@dataclass(frozen=True)
class Relations:
    mean: np.ndarray
    precision: np.ndarray  # of a window
    row_precision: np.ndarray  # of one row alone

    @classmethod
    def of(cls, moments: Moments, related: np.ndarray, ridge: float, without: int | None) -> Self:
        """Tags that are not `related` are made independent of everything."""
        mean, covariance = moments.gaussian(without)
        kept, tags = np.tile(related, LAGS + 1), len(related)
        covariance = covariance * np.outer(kept, kept) + np.diag(np.where(kept, ridge, 1.0))
        return cls(mean, np.linalg.inv(covariance), np.linalg.inv(covariance[:tags, :tags]))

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
        tags = len(self.row_precision)
        return self.precision[:, :tags] / np.sqrt(self.precision.diagonal()[:tags])

    @cached_property
    def misfit(self) -> np.ndarray:
        """Turns a row into each tag's standardised error given the other tags."""
        return self.row_precision / np.sqrt(self.row_precision.diagonal())


@dataclass(frozen=True)
class Learned:
    """The relations of a whole history, and what is needed to hold out each of its folds."""

    moments: Moments
    related: np.ndarray
    ridge: float

    @classmethod
    def of(cls, history: History, drift: Drift, related: np.ndarray) -> Self:
        """Doubtful cells start at their held values, and are then imputed a few times over."""
        good, learned = history.survey.good[related].min(initial=1), None
        for _ in range(1 if good == 1 else 2 if good > 0.95 else 4):
            moments = Moments((LAGS + 1) * len(related))
            for piece, _, _, windows in replay(history, drift):
                if learned is not None and windows.absent is not None:
                    whole = learned.whole
                    windows.cells[:] = whole.complete(windows) + whole.mean
                moments.add(piece.fold, windows.cells[windows.first :])
            learned = cls(moments, related, _best_ridge(moments, related))
        assert learned is not None
        return learned

    @cached_property
    def whole(self) -> Relations:
        return self.without(None)

    def without(self, fold: int | None) -> Relations:
        return Relations.of(self.moments, self.related, self.ridge, fold)

    def surprise_spread(self) -> np.ndarray:
        """How large each tag's surprise is on rows held out, leaving aside its worst fold."""
        squares = np.empty((FOLDS, len(self.related)))
        for fold in range(FOLDS):
            relations = self.without(fold)
            squares[fold] = self.moments.squares(fold, relations.mean, relations.surprise)
        squares /= self.moments.counts.clip(1)[:, None]
        return np.sqrt(np.sort(squares, axis=0)[:-1].mean(axis=0).clip(1e-12))


def replay(
    history: History, drift: Drift
) -> Iterator[tuple[Piece, np.ndarray, np.ndarray, Windows]]:
    """Each piece of a history, with its scaled rows, its doubtful cells and its windows."""
    for piece, scaled, doubtful in history.scaled():
        if piece.after_break:
            recent = Recent.start(drift)
        yield piece, scaled, doubtful, recent.extend(drift, scaled, doubtful)


def _best_ridge(moments: Moments, related: np.ndarray) -> float:
    """By the geometric mean of held-out errors, which no wild tag or day can dominate."""
    losses = np.zeros(len(_RIDGES))
    for fold in range(1, FOLDS, 2):
        for number, ridge in enumerate(_RIDGES):
            relations = Relations.of(moments, related, ridge, fold)
            errors = relations.surprise / relations.surprise.diagonal()
            squares = moments.squares(fold, relations.mean, errors)
            losses[number] += np.log(squares[related].clip(1e-12)).sum()
    return _RIDGES[losses.argmin()]


def _lagged(rows: np.ndarray) -> np.ndarray:
    return np.concatenate([rows[2:], rows[1:-1], rows[:-2]], axis=1)
