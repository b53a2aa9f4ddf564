"""The likeliest values of absent cells, given the other cells of their row."""

import numpy as np

from plantsense.numerics.compiled import compiled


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
