"""An LS-SVR's exact cross-validated error for many penalties C, at about the cost of one."""

import numpy as np
from scipy.linalg import blas, lapack

from plantsense.methods.validation import Folds
from plantsense.threads import one_thread

FEW_FOLDS = 7  # up to here, reducing each fold's kernel is faster than diagonalising the whole
WORKSPACE = 64  # per row, which lets LAPACK work in blocks
CACHED_ROWS = 900  # a larger kernel outgrows the cache
BAND = 48  # diagonals below the main one


def held_out_errors(
    kernel: np.ndarray, y: np.ndarray, penalties: np.ndarray, folds: Folds
) -> np.ndarray:
    """The mean squared error over all tested rows, for each penalty."""
    if len(folds) <= FEW_FOLDS and min(len(train) for train, _ in folds) > 1:
        with one_thread(len(y) > 200):
            residuals = [_refitted(kernel, y, penalties, *fold) for fold in folds]
    else:
        residuals = _downdated(kernel, y, penalties, folds)
    return np.square(np.vstack(residuals)).mean(axis=0)


def _refitted(
    kernel: np.ndarray, y: np.ndarray, penalties: np.ndarray, train: np.ndarray, test: np.ndarray
) -> np.ndarray:
    """One fold's residuals, (test, penalties). With `K = Q·B·Q'`, each C is a banded solve."""
    own = kernel.take(train, axis=0).take(train, axis=1).T
    width, reduce = (BAND, _to_band) if len(train) > CACHED_ROWS else (1, _to_tridiagonal)
    packed, scales = reduce(own)
    reflectors = np.asfortranarray(packed[width:, :-width])
    band = np.zeros((width + 1, len(train)), order="F")
    for below, diagonal in enumerate(band):
        diagonal[: len(train) - below] = packed.diagonal(-below)

    def rotated(columns: np.ndarray, transposed: bool) -> np.ndarray:
        how = "T" if transposed else "N"
        workspace = columns.shape[1]  # too thin to gain from blocks
        rest = lapack.dormqr("L", how, reflectors, scales, columns[width:], workspace)[0]
        return np.vstack([columns[:width], rest])

    right_sides = rotated(np.column_stack([y[train], np.ones(len(train))]), transposed=True)
    solved, failed = zip(
        *(_solved(band, penalty, right_sides) for penalty in penalties), strict=True
    )
    for_y, for_ones = np.transpose(solved)
    bias = (right_sides[:, 1] @ for_y) / (right_sides[:, 1] @ for_ones)
    alphas = rotated(for_y - bias * for_ones, transposed=False)
    residuals = y[test, None] - kernel[test].take(train, axis=1) @ alphas - bias
    return np.where(failed, np.inf, residuals)


def _solved(band: np.ndarray, penalty: float, right_sides: np.ndarray) -> tuple[np.ndarray, bool]:
    """The solution, and whether the penalty is so large that rounding leaves none."""
    shifted = band.copy("F")
    shifted[0] += 1 / penalty
    _, solution, info = lapack.dpbsv(shifted, right_sides, lower=1, overwrite_ab=1)
    return solution, info != 0


def _to_tridiagonal(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """B with Q's reflectors below it, in place of the matrix, and the reflectors' scales."""
    packed, *_, scales, _ = lapack.dsytrd(
        matrix, lower=1, lwork=WORKSPACE * len(matrix), overwrite_a=1
    )
    return packed, scales


def _to_band(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The same for a wider B. It is all matrix products, which do not wait on memory."""
    rest, scales = matrix, []
    for end in range(BAND, len(matrix), BAND):
        count, columns = min(BAND, len(matrix) - end), slice(end - BAND, end)
        packed, factor, _ = lapack.dgeqrt(count, rest[BAND:, :BAND])
        matrix[columns, columns], matrix[end:, columns] = rest[:BAND, :BAND], packed
        scales.append(factor.diagonal())
        vectors = np.tril(packed[:, :count], -1) + np.eye(len(packed), count)
        rest, scaled = np.asfortranarray(rest[BAND:, BAND:]), vectors @ np.triu(factor)
        update = blas.dsymm(1.0, rest, scaled, lower=1)
        update -= vectors @ (scaled.T @ update / 2)
        rest = blas.dsyr2k(-1.0, vectors, update, 1.0, rest, lower=1, overwrite_c=1)
    matrix[-len(rest) :, -len(rest) :] = rest
    return matrix, np.concatenate(scales)


def _downdated(
    kernel: np.ndarray, y: np.ndarray, penalties: np.ndarray, folds: Folds
) -> list[np.ndarray]:
    """Every fold's residuals from one eigendecomposition.

    With `α = H·y` fitted on all rows, a model fitted without the rows I has there the residuals
    `H[I, I]⁻¹ α[I]`.
    """
    values, vectors = np.linalg.eigh(kernel)
    gains = 1 / (np.maximum(values, 0) + 1 / penalties[:, None])
    for_y, for_ones = (gains * (side @ vectors) @ vectors.T for side in (y, np.ones(len(y))))
    total = for_ones.sum(axis=1)
    alphas = for_y - for_ones * (for_y.sum(axis=1) / total)[:, None]
    residuals = []
    for train, test in folds:
        out = np.setdiff1d(np.arange(len(y)), train)
        held, fold_residuals = vectors[out], np.empty((len(out), len(penalties)))
        for k, gain in enumerate(gains):
            half = held * np.sqrt(gain)
            block = half @ half.T - np.outer(for_ones[k, out], for_ones[k, out] / total[k])
            fold_residuals[:, k] = np.linalg.solve(block, alphas[k, out])
        residuals.append(fold_residuals[out.searchsorted(test)])
    return residuals
