"""The likeliest values of absent cells, given the other cells of their row."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from plantsense.numerics.compiled import compiled
from plantsense.numerics.gaussian import ridge_precision


@compiled
def impute(rows: np.ndarray, absent: np.ndarray, precision: np.ndarray) -> None:
    """Set the absent cells to their conditional mean under a zero-mean Gaussian, in place."""
    width = rows.shape[1]
    cells, solved, factor = np.zeros(width, np.int64), np.zeros(width), np.zeros((0, 0))
    for row in range(rows.shape[0]):
        count, changed = 0, False
        for cell in range(width):
            if absent[row, cell]:
                changed |= cells[count] != cell
                cells[count], rows[row, cell] = cell, 0.0
                count += 1
        # An outage lasts for many rows, and one factor serves them all.
        if changed or count != len(factor):
            factor = _cholesky(precision, cells, count)
        for i in range(count):
            total = 0.0
            for cell in range(width):
                total -= precision[cells[i], cell] * rows[row, cell]
            for j in range(i):
                total -= factor[i, j] * solved[j]
            solved[i] = total / factor[i, i]
        for i in range(count - 1, -1, -1):
            solved[i] /= factor[i, i]
            rows[row, cells[i]] = solved[i]
            for j in range(i):
                solved[j] -= factor[i, j] * solved[i]


@compiled
def _cholesky(matrix: np.ndarray, cells: np.ndarray, count: int) -> np.ndarray:
    # Written out, because LAPACK under numba takes seconds to compile and imports SciPy.
    factor = np.zeros((count, count))
    for i in range(count):
        for j in range(i + 1):
            total = matrix[cells[i], cells[j]]
            for k in range(j):
                total -= factor[i, k] * factor[j, k]
            factor[i, j] = np.sqrt(total) if i == j else total / factor[j, j]
    return factor


@dataclass
class SeriesImputerState:
    last_row: np.ndarray
    last_variance: np.ndarray
    decayed_variance: np.ndarray


@dataclass(frozen=True)
class SeriesImputer:
    """Imputes standardised rows in time order, from their other cells and from the row before."""

    precision: np.ndarray  # of [this row, last row]; only the rows for the first half
    decay: np.ndarray  # of each column's variance in one row, as later filters keep an error
    sweeps: int = 4  # Gauss-Seidel passes over the absent cells, starting from the last row
    limit: float = 6.0  # on an imputed value

    @classmethod
    def fit(cls, pairs: np.ndarray, decay: np.ndarray) -> Self:
        """Each of `pairs` is a row, followed by the row before it."""
        count, width = pairs.shape
        precision = ridge_precision(pairs.T @ pairs / count, 1e-5 + 0.01 * width / count)
        return cls(precision[: width // 2], decay)

    def start(self) -> SeriesImputerState:
        """What came before the first row is unknown, so every column starts with variance 1."""
        width = len(self.decay)
        return SeriesImputerState(np.full(width, np.nan), np.ones(width), np.ones(width))

    def run(self, state: SeriesImputerState, rows: np.ndarray, absent: np.ndarray) -> np.ndarray:
        """Fill the absent cells in place, and return the error variance of every cell."""
        _impute_series(rows, absent, self.precision, self.sweeps, self.limit, state.last_row)
        return _error_variances(
            absent, self.precision, self.decay, state.last_variance, state.decayed_variance
        )


@compiled
def _impute_series(
    rows: np.ndarray,
    absent: np.ndarray,
    precision: np.ndarray,
    sweeps: int,
    limit: float,
    last: np.ndarray,
) -> None:
    width = rows.shape[1]
    pair, chosen = np.empty((1, 2 * width)), np.zeros((1, 2 * width), np.bool_)
    for row in range(len(rows)):
        count = 0
        for cell in range(width):
            before = rows[row, cell] if np.isnan(last[cell]) else last[cell]
            pair[0, cell], pair[0, width + cell] = (
                before if absent[row, cell] else rows[row, cell],
                before,
            )
            count += absent[row, cell]
        for _ in range(min(count, sweeps)):
            for cell in range(width):
                if absent[row, cell]:
                    chosen[0, cell] = True
                    impute(pair, chosen, precision)
                    chosen[0, cell], pair[0, cell] = False, min(max(pair[0, cell], -limit), limit)
        for cell in range(width):
            rows[row, cell] = last[cell] = pair[0, cell]


@compiled
def _error_variances(
    absent: np.ndarray,
    precision: np.ndarray,
    decay: np.ndarray,
    last: np.ndarray,
    decayed: np.ndarray,
) -> np.ndarray:
    variances, width = np.empty(absent.shape), absent.shape[1]
    for row in range(len(absent)):
        count = absent[row].sum()
        for cell in range(width):
            if absent[row, cell]:
                noise = 1 / precision[cell, cell]
                carried = (precision[cell, width + cell] * noise) ** 2 * last[cell]
                last[cell] = min(carried + count * noise, 1.0)
            else:
                last[cell] = 0.0
            variances[row, cell] = decayed[cell] = max(last[cell], decay[cell] * decayed[cell])
    return variances
